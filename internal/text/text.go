// Package text reads files that people have typed.
package text

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader gives r as UTF-8 with no byte order mark. A mark may announce
// UTF-16; without one, the bytes pass unchanged.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// maxFileBytes is far more than any password or set of certificates takes.
const maxFileBytes = 4 << 20

// ReadFile returns a small file as NewReader gives it.
func ReadFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(NewReader(f), maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is over %d bytes", path, maxFileBytes)
	}
	return data, err
}

// blankEnds matches the lines of white space before and after a text. Spaces on the line of a password are part of it.
var blankEnds = regexp.MustCompile(`^\s*[\r\n]|[\r\n]\s*$`)

// ReadPassword returns the one line of a file, without the blank lines around it.
func ReadPassword(path string) (string, error) {
	data, err := ReadFile(path)
	password := strings.Trim(blankEnds.ReplaceAllString(string(data), ""), "\r\n")
	if err == nil && (password == "" || strings.ContainsAny(password, "\r\n\x00")) {
		return "", fmt.Errorf("%s must hold a password, as one line of text", path)
	}
	return password, err
}
