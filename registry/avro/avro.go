// Package avro parses, prints and compares Avro schemas as Apache Avro's Java
// library does, since that is what Confluent's registry and serializers run. It
// also decodes and encodes records.
//
// It uses no Go library, because a schema's identity is the text that Java prints,
// and what is valid or compatible must be what Java says. e2e/avro holds this
// package against Java.
package avro

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/registry/format"
)

type schema struct {
	root *node
	// doc is the JSON of the text.
	doc any
	// referenced holds the types that the canonical text names without defining them.
	referenced map[*node]bool
}

// node is a type. Every use of a named type is the same node, so nodes form cycles.
type node struct {
	// kind is a primitive's name, or record, enum, fixed, array, map or union.
	kind string
	// properties are the attributes that Avro does not reserve, logical types among them.
	properties format.Object

	// For named types.
	name    name
	aliases []name
	doc     *string

	isError bool
	fields  []*field
	byName  map[string]*field

	symbols       []string
	defaultSymbol *string

	size     int     // Of a fixed.
	element  *node   // Of an array or a map.
	branches []*node // Of a union.
}

type field struct {
	name         string
	typ          *node
	doc          *string
	hasDefault   bool
	defaultValue any
	// order is empty if it is ascending.
	order      string
	aliases    []string
	properties format.Object
}

// name is a full name. space is empty for the null namespace.
type name struct{ space, short string }

// qualify reads a name that is written within a namespace.
func qualify(text, space string) name {
	if dot := strings.LastIndexByte(text, '.'); dot >= 0 {
		return name{text[:dot], text[dot+1:]}
	}
	return name{space, text}
}

func (n name) String() string {
	if n.space == "" {
		return n.short
	}
	return n.space + "." + n.short
}

var primitives = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}

func (n *node) isNamed() bool { return n.kind == "record" || n.kind == "enum" || n.kind == "fixed" }

// String names a type in a message.
func (n *node) String() string {
	if n.isNamed() {
		return n.kind + " " + n.name.String()
	}
	return n.kind
}

// Parse checks a schema. It may use the named types of its references. Where
// several of those define one name, the first definition holds, depth first.
func Parse(source *format.Source, strictness format.Strictness) (format.Schema, error) {
	p := parser{types: map[name]*node{}}
	s := &schema{referenced: map[*node]bool{}}
	if err := s.addReferences(&p, source, map[*format.Source]bool{}); err != nil {
		return nil, err
	}
	// Java writes out the types that are nested in a reference. It can read that
	// back only for enums and fixed, so records are always left as names.
	for _, n := range p.types {
		if n.kind == "record" {
			s.referenced[n] = true
		}
	}
	p.strict = strictness == format.Strict
	var err error
	s.doc, s.root, err = p.parse(source.Text)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *schema) addReferences(p *parser, source *format.Source, seen map[*format.Source]bool) error {
	for _, ref := range source.References {
		if seen[ref.Source] {
			continue
		}
		seen[ref.Source] = true
		if err := s.addReferences(p, ref.Source, seen); err != nil {
			return err
		}
		_, top, err := p.parse(ref.Source.Text)
		if err != nil {
			return fmt.Errorf("reference %q: %w", ref.Name, err)
		}
		s.referenced[top] = true
	}
	return nil
}

func (s *schema) HasField(name string) bool { return s.root.byName[name] != nil }
