// Package recordline reads and writes records as lines of text.
package recordline

import (
	"bufio"
	"bytes"
	"io"
)

// MaxBytes bounds a line.
const MaxBytes = 16 << 20

// NewScanner ends a line at LF, CRLF or CR, without waiting to see what follows a CR.
func NewScanner(r io.Reader) *bufio.Scanner {
	scanner, afterCR := bufio.NewScanner(r), false
	scanner.Buffer(make([]byte, 64<<10), MaxBytes)
	scanner.Split(func(data []byte, atEOF bool) (advance int, line []byte, _ error) {
		if afterCR && len(data) > 0 && data[0] == '\n' {
			advance, data = 1, data[1:]
		}
		afterCR = afterCR && len(data)+advance == 0
		if end := bytes.IndexAny(data, "\r\n"); end >= 0 {
			afterCR = data[end] == '\r'
			return advance + end + 1, data[:end], nil
		}
		if atEOF && len(data) > 0 {
			return advance + len(data), data, nil
		}
		return advance, nil, nil
	})
	return scanner
}
