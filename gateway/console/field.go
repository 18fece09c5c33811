package console

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The kinds of field.
const (
	nullField    = "null"
	textField    = "text"
	jsonField    = "JSON"
	binaryField  = "binary"
	integerField = "integer"
	// decodedField is the JSON that a schema made of the bytes.
	decodedField = "decoded"
)

// field is a key, a value or a header's value, as a person can best read it. It
// reaches the browser as text, whose JSON parser would round long numbers.
type field struct {
	Kind string `json:"kind"`
	// Text is in hexadecimal for a binary field.
	Text string `json:"text"`
	// Bytes is the size as stored, and Cut says that Text is only the start.
	Bytes  int        `json:"bytes"`
	Cut    bool       `json:"cut,omitempty"`
	Schema *schemaRef `json:"schema,omitempty"`
	// Problem says why the bytes were not decoded, if they were meant to be.
	Problem string `json:"problem,omitempty"`
	// Doubt says what else the bytes could be.
	Doubt string `json:"doubt,omitempty"`
}

// forSearch is a limit that cuts no text, and spells out no binary field, since that is searched as bytes.
const forSearch = math.MaxInt

// plainField reads bytes that have no schema, and keeps limit bytes of text.
func plainField(data []byte, isKey bool, limit int) field {
	f := field{Kind: kindOf(data, isKey), Bytes: len(data)}
	switch f.Kind {
	case binaryField:
		if limit == forSearch {
			break
		}
		shown := data[:min(len(data), limit/len("00 "))]
		f.Text, f.Cut = fmt.Sprintf("% x", shown), len(shown) < len(data)
	case integerField:
		f.Text = strconv.FormatInt(integerOf(data), 10)
	default:
		f.Text, f.Cut = cut(data, limit)
	}
	return f
}

func kindOf(data []byte, isKey bool) string {
	trimmed := bytes.TrimSpace(data)
	switch {
	case data == nil:
		return nullField
	case len(trimmed) > 0 && (trimmed[0] == '{' || trimmed[0] == '[') && utf8.Valid(trimmed) && json.Valid(trimmed):
		return jsonField
	case isText(data):
		return textField
	case isInteger(data, isKey):
		return integerField
	}
	return binaryField
}

const escape = 0x1b

// isText lets a terminal's escape sequences pass, and one odd byte in sixteen, as
// in a line of Latin-1. The browser makes those visible.
func isText(data []byte) bool {
	odd := 0
	for rest := data; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		rest = rest[size:]
		isSequence := r == escape && bytes.HasPrefix(rest, []byte("["))
		if r == utf8.RuneError && size == 1 || unicode.IsControl(r) && !strings.ContainsRune("\t\n\r", r) && !isSequence {
			odd++
		}
	}
	return 16*odd <= len(data)
}

// isInteger goes by the sizes that Kafka's serializers for integers write. That is enough for
// a key, but other bytes of such a size must also start as a number that is not huge does.
func isInteger(data []byte, isKey bool) bool {
	return (len(data) == 4 || len(data) == 8) && (isKey || data[0] == 0 || data[0] == 0xff && data[1] == 0xff)
}

func integerOf(data []byte) int64 {
	if len(data) == 4 {
		return int64(int32(binary.BigEndian.Uint32(data)))
	}
	return int64(binary.BigEndian.Uint64(data))
}

// cut does not end within a character.
func cut(text []byte, limit int) (start string, isCut bool) {
	if len(text) <= limit {
		return string(text), false
	}
	end := limit
	for end > max(limit-utf8.UTFMax, 0) && !utf8.RuneStart(text[end]) {
		end--
	}
	return string(text[:end]), true
}
