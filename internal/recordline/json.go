package recordline

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"
)

// Line is a record as a JSON object. Bytes that are not UTF-8 go in the _base64 fields.
type Line struct {
	Topic     string  `json:"topic"`
	Partition *uint32 `json:"partition"`
	Offset    uint64  `json:"offset"`

	Timestamp json.RawMessage `json:"timestamp"`
	Key       json.RawMessage `json:"key,omitempty"`
	KeyBase64 []byte          `json:"key_base64,omitempty"`
	Field
	Headers []Header `json:"headers,omitempty"`
}

// Field is a key, a value or a header's value. One of its two forms is set, or
// neither if it is not given.
type Field struct {
	Value       json.RawMessage `json:"value,omitempty"`
	ValueBase64 []byte          `json:"value_base64,omitempty"`
}

// Header is one header of a record.
type Header struct {
	Key string `json:"key"`
	Field
}

// FieldOf takes nil for null.
func FieldOf(b []byte) Field {
	if b == nil {
		return Field{Value: []byte("null")}
	}
	if !utf8.Valid(b) {
		return Field{ValueBase64: b}
	}
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(string(b)) // A string always encodes.
	return Field{Value: quoted.Bytes()}
}

// IsGiven reports whether the line has the field, if only as null.
func (f Field) IsGiven() bool { return f.Value != nil || f.ValueBase64 != nil }

// IsJSON reports whether the field is neither null nor in base64.
func (f Field) IsJSON() bool { return f.Value != nil && string(f.Value) != "null" }

// Bytes takes a string as its text, null as nil, and any other JSON value as it is written.
func (f Field) Bytes() []byte {
	if !f.IsJSON() {
		return f.ValueBase64
	}
	var text string
	if f.Value[0] != '"' || json.Unmarshal(f.Value, &text) != nil {
		return f.Value
	}
	return append([]byte{}, text...)
}

// KeyField returns the line's key.
func (l *Line) KeyField() Field { return Field{l.Key, l.KeyBase64} }

// Time returns the line's timestamp, or zero if it has none.
func (l *Line) Time() (at time.Time, err error) {
	var milliseconds *int64
	switch {
	case l.Timestamp == nil:
	case json.Unmarshal(l.Timestamp, &milliseconds) == nil:
		if milliseconds != nil {
			at = time.UnixMilli(*milliseconds)
		}
	case json.Unmarshal(l.Timestamp, &at) != nil:
		err = fmt.Errorf("the timestamp %s is neither Unix milliseconds nor like \"2026-01-31T12:00:00Z\"", l.Timestamp)
	}
	return at, err
}

// ErrShape is part of the error for a line that is not such an object.
var ErrShape = errors.New(`a line is like {"key": "k", "value": "v"}`)

// Parse reads a line, which must have a value.
func Parse(text []byte) (*Line, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("it is not UTF-8; save the file as UTF-8")
	}
	var l Line
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&l); err != nil {
		return nil, fmt.Errorf("%s; %w", strings.TrimPrefix(err.Error(), "json: "), ErrShape)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more after the record; put one on each line, with no commas between")
	}
	if !l.IsGiven() {
		return nil, fmt.Errorf(`it has no "value", which may be null; %w`, ErrShape)
	}
	twice := l.hasBothForms() || l.KeyField().hasBothForms()
	for _, h := range l.Headers {
		twice = twice || h.hasBothForms()
	}
	if twice {
		return nil, errors.New("a field and its _base64 form are both given")
	}
	return &l, nil
}

func (f Field) hasBothForms() bool { return f.Value != nil && f.ValueBase64 != nil }
