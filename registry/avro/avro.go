// Package avro parses Avro schemas, and compares them by the specification's
// rules of schema resolution.
package avro

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/twmb/avro"

	"github.com/sluice/sluice/registry/format"
)

type schema struct {
	source *format.Source
	parsed *avro.Schema
	doc    any

	mu sync.Mutex
	// metered is the schema again, spending budget on each value that it decodes.
	// Nulls and empty records take no bytes, so a record's size bounds nothing.
	metered *avro.Schema
	budget  format.Budget
}

// Parse checks a schema. It may use the named types of its references.
func Parse(source *format.Source) (format.Schema, error) {
	doc, err := format.ReadJSON(source.Text, func(key string, value any) (err error) {
		if name, ok := value.(string); ok && (key == "name" || key == "namespace") {
			_, err = new(format.Paths).Add(0, name)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	parsed, err := compile(source)
	if err != nil {
		return nil, err
	}
	return &schema{source: source, parsed: parsed, doc: doc}, nil
}

func compile(source *format.Source, opts ...avro.SchemaOpt) (*avro.Schema, error) {
	opts = append(opts, avro.WithLaxNames(avro.JavaNaming))
	var names avro.SchemaCache
	seen := map[*format.Source]bool{}
	var parse func(*format.Source) (*avro.Schema, error)
	parse = func(s *format.Source) (*avro.Schema, error) {
		for _, ref := range s.References {
			if seen[ref.Source] {
				continue
			}
			seen[ref.Source] = true
			if _, err := parse(ref.Source); err != nil {
				return nil, fmt.Errorf("reference %q: %w", ref.Name, err)
			}
		}
		return names.Parse(s.Text, opts...)
	}
	return parse(source)
}

func (s *schema) Reads(writer format.Schema) error {
	err := avro.CheckCompatibility(writer.(*schema).parsed, s.parsed)
	e, ok := errors.AsType[*avro.CompatibilityError](err)
	switch {
	case !ok:
		return err
	case e.WriterType == "":
		return fmt.Errorf("%s: %s", strings.TrimPrefix(e.Path, "."), e.Detail)
	}
	return fmt.Errorf("%s: %s (written as %s, read as %s)", strings.TrimPrefix(e.Path, "."), e.Detail, e.WriterType, e.ReaderType)
}

// Decode gives Avro's JSON encoding, except that a union is its bare value.
func (s *schema) Decode(payload []byte) (text []byte, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.metered == nil {
		if s.metered, err = compile(s.source, avro.CustomType{Decode: s.spend}); err != nil {
			return nil, err
		}
	}
	s.budget = format.Budget{}
	var value any
	rest, err := s.metered.Decode(payload, &value)
	if err != nil {
		return nil, err
	}
	if len(rest) > 0 {
		return nil, fmt.Errorf("%d bytes follow the value", len(rest))
	}
	return s.parsed.EncodeJSON(value)
}

func (s *schema) spend(value any, node *avro.SchemaNode) (any, error) {
	text := 0
	for i := range node.Fields {
		text += len(node.Fields[i].Name) + len(`"":null,`)
	}
	if symbol, ok := value.(string); ok {
		text += len(symbol)
	}
	if err := s.budget.Spend(text); err != nil {
		return nil, err
	}
	return nil, avro.ErrSkipCustomType
}
