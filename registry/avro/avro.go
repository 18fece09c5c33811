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

// maxInlinedBytes bounds the library's work, which copies a type into each schema that uses it.
const maxInlinedBytes = 8 << 20

type schema struct {
	// parts lists each source after those that it refers to, and so the schema itself last.
	parts  []format.Reference
	parsed *avro.Schema
	doc    any

	mu sync.Mutex
	// metered is the schema again, spending budget on each value that it decodes.
	// Nulls and empty records take no bytes, so a record's size bounds nothing.
	metered *avro.Schema
	budget  format.Budget
}

// Parse checks a schema. It may use the named types of its references.
func Parse(source *format.Source, _ format.Strictness) (_ format.Schema, err error) {
	s := new(schema)
	s.add(format.Reference{Source: source}, map[*format.Source]bool{})
	docs := make([]any, len(s.parts))
	inlined := 0
	for i, part := range s.parts {
		var own schema
		own.add(part, map[*format.Source]bool{})
		for _, used := range own.parts {
			inlined += len(used.Source.Text)
		}
		if inlined > maxInlinedBytes {
			return nil, fmt.Errorf("it and its references have more than %d MiB, when each is counted with all that it refers to", maxInlinedBytes>>20)
		}
		if docs[i], err = format.ReadJSON(part.Source.Text, checkName); err != nil {
			return nil, err
		}
	}
	if err := checkDefaults(docs); err != nil {
		return nil, err
	}
	s.doc = docs[len(docs)-1]
	if s.parsed, err = s.compile(); err != nil {
		return nil, err
	}
	return s, nil
}

func checkName(key string, value any) (err error) {
	if name, ok := value.(string); ok && (key == "name" || key == "namespace") {
		_, err = new(format.Paths).Add(0, name)
	}
	return err
}

func (s *schema) add(part format.Reference, seen map[*format.Source]bool) {
	if !seen[part.Source] {
		seen[part.Source] = true
		for _, ref := range part.Source.References {
			s.add(ref, seen)
		}
		s.parts = append(s.parts, part)
	}
}

func (s *schema) compile(opts ...avro.SchemaOpt) (parsed *avro.Schema, err error) {
	opts = append(opts, avro.WithLaxNames(avro.JavaNaming))
	var names avro.SchemaCache
	for _, part := range s.parts {
		if parsed, err = names.Parse(part.Source.Text, opts...); err != nil && part.Name != "" {
			return nil, fmt.Errorf("reference %q: %w", part.Name, err)
		}
	}
	return parsed, err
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
		if s.metered, err = s.compile(avro.CustomType{Decode: s.spend}); err != nil {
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
