package avro

import (
	"bytes"
	"errors"
)

// blankComments turns the comments that Java allows in a schema into spaces.
// Line breaks stay, so that errors name the right line.
func blankComments(source string) (string, error) {
	text := []byte(source)
	inString := false
	for i := 0; i < len(text); i++ {
		rest := text[i:]
		switch {
		case rest[0] == '"':
			inString = !inString
		case inString && rest[0] == '\\':
			i++
		case inString:
		case bytes.HasPrefix(rest, []byte("//")):
			length := bytes.IndexAny(rest, "\r\n")
			if length < 0 {
				length = len(rest)
			}
			blank(rest[:length])
		case bytes.HasPrefix(rest, []byte("/*")):
			length := bytes.Index(rest[2:], []byte("*/"))
			if length < 0 {
				return "", errors.New("a comment has no end")
			}
			blank(rest[:length+len("/**/")])
		}
	}
	return string(text), nil
}

func blank(text []byte) {
	for i, c := range text {
		if c != '\n' {
			text[i] = ' '
		}
	}
}
