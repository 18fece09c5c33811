package avro

import (
	"fmt"
	"strconv"
	"sync"

	"github.com/twmb/avro"

	"github.com/sluice/sluice/registry/format"
)

// decoder is the library's view of a schema, made for the first record.
type decoder struct {
	mu    sync.Mutex
	plain *avro.Schema
	// metered is the schema again, spending budget on each value that it decodes.
	// Nulls and empty records take no bytes, so a record's size bounds nothing.
	metered *avro.Schema
	budget  format.Budget
}

// Decode gives Avro's JSON encoding, except that a union is its bare value.
func (s *schema) Decode(payload []byte) ([]byte, error) {
	d := &s.decoder
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.metered == nil {
		if err := d.compile(s.root); err != nil {
			return nil, err
		}
	}
	d.budget = format.Budget{}
	var value any
	// Without its tag, the JSON encoder would guess which branch a union's value is of.
	rest, err := d.metered.Decode(payload, &value, avro.TaggedUnions())
	if err != nil {
		return nil, err
	}
	if len(rest) > 0 {
		return nil, fmt.Errorf("%d bytes follow the value", len(rest))
	}
	return d.plain.EncodeJSON(value)
}

func (d *decoder) compile(root *node) (err error) {
	p := printer{defined: map[*node]bool{}}
	p.typ(layout(root, map[*node]*node{}), "")
	anyName := avro.WithLaxNames(func(string) error { return nil })
	d.plain, err = avro.Parse(string(p.text), anyName)
	if err != nil {
		return err
	}
	d.metered, err = avro.Parse(string(p.text), anyName, avro.CustomType{Decode: d.spend})
	return err
}

// layout copies only what decides the bytes and the JSON of a value, since the
// library refuses much of the rest. Types get numbers for names.
func layout(n *node, copies map[*node]*node) *node {
	if copies[n] != nil {
		return copies[n]
	}
	bare := &node{kind: n.kind, symbols: n.symbols, size: n.size}
	if n.isNamed() {
		bare.name.short = "T" + strconv.Itoa(len(copies))
		copies[n] = bare
	}
	if n.element != nil {
		bare.element = layout(n.element, copies)
	}
	for _, branch := range n.branches {
		bare.branches = append(bare.branches, layout(branch, copies))
	}
	for _, f := range n.fields {
		bare.fields = append(bare.fields, &field{name: f.name, typ: layout(f.typ, copies)})
	}
	return bare
}

func (d *decoder) spend(value any, node *avro.SchemaNode) (any, error) {
	text := 0
	for i := range node.Fields {
		text += len(node.Fields[i].Name) + len(`"":null,`)
	}
	if symbol, ok := value.(string); ok {
		text += len(symbol)
	}
	if err := d.budget.Spend(text); err != nil {
		return nil, err
	}
	return nil, avro.ErrSkipCustomType
}
