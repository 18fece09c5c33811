package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// Object is a JSON object that keeps the order of its keys, which is part of a
// schema's canonical text.
type Object struct {
	Keys   []string
	Values map[string]any
}

// Set gives a key a value. A key that is there already keeps its place.
func (o *Object) Set(key string, value any) {
	if o.Values == nil {
		o.Values = map[string]any{}
	}
	if _, known := o.Values[key]; !known {
		o.Keys = append(o.Keys, key)
	}
	o.Values[key] = value
}

// ReadJSON parses a schema that is written in JSON, and checks it against the
// limits. Objects become *Objects, and numbers json.Numbers. visit sees each value
// with its key, which is empty at the top and in an array.
func ReadJSON(text string, visit func(key string, value any) error) (doc any, err error) {
	if err := checkSyntax(text); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	r := reader{decoder: json.NewDecoder(strings.NewReader(text)), visit: visit}
	r.decoder.UseNumber()
	return r.value("", 0, 0)
}

// CheckRecord returns nil if a text is one JSON value, in UTF-8.
func CheckRecord(text []byte) error {
	if !utf8.Valid(text) {
		return errors.New("it is not UTF-8")
	}
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return fmt.Errorf("it is not JSON: %w", err)
	}
	return nil
}

// ReadRecord is ReadJSON for a record, which has none of a schema's limits. Package
// encoding/json bounds its depth.
func ReadRecord(text []byte) (any, error) {
	if err := CheckRecord(text); err != nil {
		return nil, err
	}
	r := reader{decoder: json.NewDecoder(bytes.NewReader(text)), isRecord: true, visit: func(string, any) error { return nil }}
	r.decoder.UseNumber()
	return r.value("", 0, 0)
}

func checkSyntax(text string) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", 1+strings.Count(text[:max(syntax.Offset-1, 0)], "\n"), err)
	}
	if err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("text follows the first value")
	}
	return nil
}

type reader struct {
	decoder  *json.Decoder
	isRecord bool
	paths    Paths
	visit    func(key string, value any) error
}

func (r *reader) value(key string, depth, parentBytes int) (any, error) {
	pathBytes, err := r.checkLimits(key, depth, parentBytes)
	if err != nil {
		return nil, err
	}
	var value any
	value, err = r.decoder.Token()
	switch value {
	case json.Delim('{'):
		value, err = r.object(depth, pathBytes)
	case json.Delim('['):
		value, err = r.array(depth, pathBytes)
	}
	if err != nil {
		return nil, err
	}
	return value, r.visit(key, value)
}

func (r *reader) checkLimits(key string, depth, parentBytes int) (pathBytes int, err error) {
	switch {
	case r.isRecord:
		return 0, nil
	case depth > MaxDepth:
		return 0, ErrTooDeep
	}
	return r.paths.Add(parentBytes, key)
}

func (r *reader) object(depth, pathBytes int) (*Object, error) {
	object := new(Object)
	for r.decoder.More() {
		key, err := r.decoder.Token()
		if err != nil {
			return nil, err
		}
		value, err := r.value(key.(string), depth+1, pathBytes)
		if err != nil {
			return nil, err
		}
		if _, repeated := object.Values[key.(string)]; repeated && r.isRecord {
			return nil, fmt.Errorf("an object has the key %.100q twice", key)
		}
		object.Set(key.(string), value)
	}
	_, err := r.decoder.Token()
	return object, err
}

func (r *reader) array(depth, pathBytes int) ([]any, error) {
	items := []any{}
	for r.decoder.More() {
		item, err := r.value("", depth+1, pathBytes)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := r.decoder.Token()
	return items, err
}

// Unordered returns a copy of a value in which each *Object is a map, as package
// encoding/json would have decoded it.
func Unordered(value any) any {
	switch value := value.(type) {
	case *Object:
		members := make(map[string]any, len(value.Keys))
		for key, member := range value.Values {
			members[key] = Unordered(member)
		}
		return members
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = Unordered(item)
		}
		return items
	}
	return value
}
