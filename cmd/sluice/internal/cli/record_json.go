package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/client"
)

// jsonRecord is a line of consume's output and of produce's input. Bytes that
// are not UTF-8 go in the _base64 field. Produce ignores the first three fields,
// so that records can be piped from one topic into another.
type jsonRecord struct {
	Topic     string `json:"topic"`
	Partition uint32 `json:"partition"`
	Offset    uint64 `json:"offset"`

	Timestamp json.RawMessage `json:"timestamp"`
	Key       json.RawMessage `json:"key,omitempty"`
	KeyBase64 []byte          `json:"key_base64,omitempty"`
	jsonValue
	Headers []jsonHeader `json:"headers,omitempty"`
}

type jsonValue struct {
	Value       json.RawMessage `json:"value,omitempty"`
	ValueBase64 []byte          `json:"value_base64,omitempty"`
}

type jsonHeader struct {
	Key string `json:"key"`
	jsonValue
}

func encodeBytes(b []byte) jsonValue {
	if b == nil {
		return jsonValue{Value: []byte("null")}
	}
	if !utf8.Valid(b) {
		return jsonValue{ValueBase64: b}
	}
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(string(b)) // A string always encodes.
	return jsonValue{Value: quoted.Bytes()}
}

// bytes takes a string as its text, and any other JSON value as it is written.
func (v jsonValue) bytes() ([]byte, error) {
	switch {
	case v.ValueBase64 != nil && v.Value != nil:
		return nil, errors.New("a field and its _base64 form are both given")
	case v.Value == nil || string(v.Value) == "null":
		return v.ValueBase64, nil
	case v.Value[0] != '"':
		return v.Value, nil
	}
	var s string
	err := json.Unmarshal(v.Value, &s)
	return append([]byte{}, s...), err
}

func encodeRecord(r *client.Record) jsonRecord {
	key := encodeBytes(r.Key)
	j := jsonRecord{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: fmt.Append(nil, r.Timestamp.UnixMilli()),
		Key: key.Value, KeyBase64: key.ValueBase64, jsonValue: encodeBytes(r.Value),
	}
	for _, h := range r.Headers {
		j.Headers = append(j.Headers, jsonHeader{h.Key, encodeBytes(h.Value)})
	}
	return j
}

const recordShape = `with --json, a line is like {"key": "k", "value": "v"}; to send each line as it is, leave --json out`

// decodeRecord fills in what the line gives, over what m has from the flags.
func decodeRecord(line []byte, m *client.Message) error {
	if !utf8.Valid(line) {
		return errors.New("it is not UTF-8; save the file as UTF-8")
	}
	var j jsonRecord
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&j); err != nil {
		return fmt.Errorf("%s; %s", strings.TrimPrefix(err.Error(), "json: "), recordShape)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is more after the record; put one on each line, with no commas between")
	}
	if j.Value == nil && j.ValueBase64 == nil {
		return errors.New(`it has no "value", which may be null; ` + recordShape)
	}
	var keyErr, valueErr error
	if j.Key != nil || j.KeyBase64 != nil {
		m.Key, keyErr = jsonValue{j.Key, j.KeyBase64}.bytes()
	}
	m.Value, valueErr = j.bytes()
	err := errors.Join(keyErr, valueErr)
	for _, h := range j.Headers {
		value, headerErr := h.bytes()
		m.Headers, err = append(m.Headers, client.Header{Key: h.Key, Value: value}), errors.Join(err, headerErr)
	}
	var milliseconds *int64
	if j.Timestamp != nil && json.Unmarshal(j.Timestamp, &milliseconds) != nil {
		if json.Unmarshal(j.Timestamp, &m.Timestamp) != nil {
			return fmt.Errorf("the timestamp %s is neither Unix milliseconds nor like \"2026-01-31T12:00:00Z\"", j.Timestamp)
		}
	} else if milliseconds != nil {
		m.Timestamp = time.UnixMilli(*milliseconds)
	}
	return err
}
