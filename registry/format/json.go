package format

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// ReadJSON parses a schema that is written in JSON, and checks it against the
// limits. Numbers stay json.Numbers. visit sees each value with its key, which is
// empty at the top and in an array.
func ReadJSON(text string, visit func(key string, value any) error) (doc any, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&doc); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("line %d: %w", 1+strings.Count(text[:max(syntax.Offset-1, 0)], "\n"), err)
		}
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("it is not JSON: text follows the first value")
	}
	w := walk{visit: visit}
	return doc, w.value("", doc, 0, 0)
}

type walk struct {
	paths Paths
	visit func(key string, value any) error
}

func (w *walk) value(key string, value any, depth, parentBytes int) error {
	if depth > MaxDepth {
		return ErrTooDeep
	}
	length, err := w.paths.Add(parentBytes, key)
	if err == nil {
		err = w.visit(key, value)
	}
	if err != nil {
		return err
	}
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			if err := w.value(key, child, depth+1, length); err != nil {
				return err
			}
		}
	case []any:
		for _, child := range value {
			if err := w.value("", child, depth+1, length); err != nil {
				return err
			}
		}
	}
	return nil
}
