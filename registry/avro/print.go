package avro

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/sluice/sluice/registry/format"
)

// Text writes what Java's Schema.toString does: attributes in a fixed order, names
// as short as they can be, and nothing that is implied.
func (s *schema) Text(form format.Form) (string, error) {
	p := printer{normalize: form == format.Normalized, defined: map[*node]bool{}}
	if form != format.Resolved {
		maps.Copy(p.defined, s.referenced)
	}
	p.typ(s.root, "")
	return string(p.text), nil
}

// LookupKey is the schema both resolved and normalized.
func (s *schema) LookupKey() ([]byte, error) {
	p := printer{normalize: true, defined: map[*node]bool{}}
	p.typ(s.root, "")
	return p.text, nil
}

// spell writes a value for a message.
func spell(value any) string {
	var p printer
	p.value(value)
	return string(p.text)
}

// verbatim is a float that is already spelled in JSON, perhaps as a string.
type verbatim string

type printer struct {
	text      []byte
	normalize bool
	// defined holds the named types that need only their names from here on.
	defined map[*node]bool
}

func (p *printer) raw(text string) { p.text = append(p.text, text...) }

func (p *printer) value(value any) {
	if text, ok := value.(verbatim); ok {
		p.raw(string(text))
		return
	}
	p.text = format.JSONStyle{SortKeys: p.normalize, Fraction: asDouble}.Append(p.text, value)
}

func asDouble(n json.Number) string {
	f, _ := n.Float64()
	if math.IsInf(f, 0) {
		return string(n)
	}
	return format.JavaFloat(f, 64)
}

// attribute writes a member of an object that already has one.
func (p *printer) attribute(key string, value any) {
	p.raw(",")
	p.value(key)
	p.raw(":")
	p.value(value)
}

func printList[T any](p *printer, items []T, printItem func(T)) {
	p.raw("[")
	for i, item := range items {
		if i > 0 {
			p.raw(",")
		}
		printItem(item)
	}
	p.raw("]")
}

func (p *printer) typ(n *node, space string) {
	switch {
	case n.kind == "union":
		printList(p, n.branches, func(branch *node) { p.typ(branch, space) })
	case n.isNamed() && p.defined[n]:
		p.value(n.name.within(space))
	case n.isNamed():
		p.defined[n] = true
		p.definition(n, space)
	case n.element == nil && len(n.properties.Keys) == 0:
		p.value(n.kind)
	default:
		p.raw(`{"type":`)
		p.value(n.kind)
		if n.element != nil {
			p.raw(`,"` + definingKeys[n.kind] + `":`)
			p.typ(n.element, space)
		}
		p.properties(n.properties, leadingKeys(n))
		p.raw("}")
	}
}

// within returns the shortest way to write a name inside a namespace.
func (n name) within(space string) string {
	isKind := slices.Contains(unnamed, n.short) || slices.Contains([]string{"record", "enum", "fixed", "union"}, n.short)
	if n.space == space && !isKind {
		return n.short
	}
	return n.String()
}

func (p *printer) definition(n *node, space string) {
	p.raw(`{"type":`)
	if n.isError && !p.normalize {
		p.value("error")
	} else {
		p.value(n.kind)
	}
	p.attribute("name", n.name.short)
	if n.name.space != space {
		p.attribute("namespace", n.name.space)
	}
	if n.doc != nil && (*n.doc != "" || !p.normalize) {
		p.attribute("doc", *n.doc)
	}
	p.raw(`,"` + definingKeys[n.kind] + `":`)
	switch n.kind {
	case "record":
		printList(p, n.fields, func(f *field) { p.field(f, n.name.space) })
	case "enum":
		printList(p, n.symbols, func(symbol string) { p.value(symbol) })
	case "fixed":
		p.raw(strconv.Itoa(n.size))
	}
	if n.defaultSymbol != nil {
		p.attribute("default", *n.defaultSymbol)
	}
	p.properties(n.properties, leadingKeys(n))
	p.typeAliases(n)
	p.raw("}")
}

func (p *printer) typeAliases(n *node) {
	if len(n.aliases) == 0 {
		return
	}
	aliases := n.aliases
	if p.normalize {
		aliases = slices.SortedFunc(slices.Values(aliases), compareNames)
	}
	p.raw(`,"aliases":`)
	printList(p, aliases, func(alias name) {
		if alias.space == "" && n.name.space != "" {
			// Java drops this dot, and so moves the alias into the type's namespace.
			p.value("." + alias.short)
		} else {
			p.value(alias.within(n.name.space))
		}
	})
}

// compareNames orders full names, and does not spell out a namespace that they share.
func compareNames(a, b name) int {
	if a.space == b.space {
		return format.CompareUTF16(a.short, b.short)
	}
	return format.CompareUTF16(a.space+"."+a.short, b.space+"."+b.short)
}

func (p *printer) field(f *field, space string) {
	p.raw(`{"name":`)
	p.value(f.name)
	p.raw(`,"type":`)
	p.typ(f.typ, space)
	if f.doc != nil {
		p.attribute("doc", *f.doc)
	}
	value, aliases := f.defaultValue, f.aliases
	if p.normalize {
		value = normalDefault(f.typ, value)
		aliases = slices.SortedFunc(slices.Values(aliases), format.CompareUTF16)
	}
	if f.hasDefault {
		p.attribute("default", value)
	}
	if f.order != "" {
		p.attribute("order", f.order)
	}
	if len(aliases) > 0 {
		p.raw(`,"aliases":`)
		printList(p, aliases, func(alias string) { p.value(alias) })
	}
	p.properties(f.properties, nil)
	p.raw("}")
}

// leadingKeys returns the properties that come first when they are normalized.
func leadingKeys(n *node) []string {
	switch logical := n.logicalType(); {
	case logical == "":
		return nil
	case logical != "decimal":
		return []string{"logicalType"}
	case n.count("scale") == 0:
		return []string{"logicalType", "precision"}
	}
	return []string{"logicalType", "precision", "scale"}
}

func (p *printer) properties(properties format.Object, leading []string) {
	keys := properties.Keys
	if p.normalize {
		keys = distinct(slices.Concat(leading, slices.SortedFunc(slices.Values(keys), format.CompareUTF16)))
	}
	for _, key := range keys {
		p.attribute(key, properties.Values[key])
	}
}
