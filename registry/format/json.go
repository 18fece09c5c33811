package format

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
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
	decoder *json.Decoder
	paths   Paths
	visit   func(key string, value any) error
}

func (r *reader) value(key string, depth, parentBytes int) (any, error) {
	if depth > MaxDepth {
		return nil, ErrTooDeep
	}
	pathBytes, err := r.paths.Add(parentBytes, key)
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
