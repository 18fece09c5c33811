//go:build interop

package avro

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// generator writes one of a pair of schemas. Both draw the same numbers from
// choices, so they have one shape, but the second now and then chooses otherwise.
type generator struct {
	choices *rand.Rand
	// changes is nil for the first of a pair.
	changes *rand.Rand
	// defined lists the full names that may be used anywhere, and open those of the
	// records under way, which may be used where a value can end: in an array.
	defined, open []string
}

// choose returns a number below n. It uses one of choices whatever it returns.
func (g *generator) choose(n int) int {
	choice := int(g.choices.Uint64() % uint64(n))
	if g.changes != nil && g.changes.IntN(14) == 0 {
		return g.changes.IntN(n)
	}
	return choice
}

func (g *generator) pick(options ...string) string { return options[g.choose(len(options))] }

// part runs write on choices of its own, so that a change within leaves the rest as it is.
func (g *generator) part(write func() string) string {
	outer := g.choices
	g.choices = rand.New(rand.NewPCG(outer.Uint64(), 0))
	defer func() { g.choices = outer }()
	return write()
}

// sometimes returns an attribute once in n times, and else nothing.
func (g *generator) sometimes(n int, key string, values ...string) string {
	if len(values) == 0 {
		values = []string{""}
	}
	value := g.pick(values...)
	if g.choose(n) > 0 || value == "" {
		return ""
	}
	return fmt.Sprintf("%q: %s", key, value)
}

// object joins attributes in some order, with spaces or comments between them.
func (g *generator) object(attributes ...string) string {
	attributes = append(attributes,
		g.sometimes(6, "doc", `""`, `"é <b> \"/*\" \u0001\n"`, `null`),
		g.sometimes(8, "connect.name", `"x"`, `{"z": 1.50, "a": [1e10, -0, 0.00001, null]}`, `1234567890123456789`))
	attributes = slices.DeleteFunc(attributes, func(a string) bool { return a == "" })
	turn := g.choose(len(attributes))
	return "{" + strings.Join(slices.Concat(attributes[turn:], attributes[:turn]), g.pick(",", ", ", ", /* , */ ", ", // }\r\n")) + "}"
}

func (g *generator) typ(space string, depth int, inUnion bool) string {
	return g.part(func() string {
		kinds := []string{"plain", "plain", "plain", "logical", "enum", "fixed", "use"}
		if depth > 0 {
			kinds = append(kinds, "record", "record", "array", "map", "recursive")
		}
		if depth > 0 && !inUnion {
			kinds = append(kinds, "union", "union", "nullable", "nullable")
		}
		return g.ofKind(g.pick(kinds...), space, depth)
	})
}

func (g *generator) ofKind(kind, space string, depth int) string {
	switch kind {
	case "logical":
		// No two valid decimals differ in scale, the one change that only Java allows.
		return g.object(g.pick(`"type": "bytes"`, `"type": "int"`, `"type": "long"`, `"type": "string"`),
			`"logicalType": `+g.pick(`"decimal"`, `"decimal"`, `"date"`, `"timestamp-millis"`, `"uuid"`, `"unknown"`, `7`),
			g.sometimes(1, "precision", "1", "10", "12", "-1", `"10"`), g.sometimes(1, "scale", "2", "2", "127"))
	case "record", "enum", "fixed":
		return g.named(kind, space, depth)
	case "use":
		return g.use(g.defined, space)
	case "recursive":
		return g.object(`"type": "array"`, `"items": `+g.use(slices.Concat(g.open, g.defined[:1]), space))
	case "array":
		return g.object(`"type": "array"`, `"items": `+g.typ(space, depth-1, false))
	case "map":
		return g.object(`"type": "map"`, `"values": `+g.typ(space, depth-1, false))
	case "nullable":
		return `["null", ` + g.typ(space, depth-1, true) + `]`
	case "union":
		branches := make([]string, 1+g.choose(3))
		for i := range branches {
			branches[i] = g.typ(space, depth-1, true)
		}
		return "[" + strings.Join(branches, ", ") + "]"
	}
	plain := g.pick(`"null"`, `"boolean"`, `"int"`, `"int"`, `"long"`, `"float"`, `"double"`, `"bytes"`, `"string"`)
	if g.choose(4) == 0 {
		return g.object(`"type": ` + plain)
	}
	return plain
}

func (g *generator) use(names []string, space string) string {
	name := g.pick(names...)
	if slices.Contains(g.open, space+"."+name) {
		return `"int"` // The name would mean the record itself, whose values would have no end.
	}
	if g.choose(2) == 0 {
		name = strings.TrimPrefix(name, space+".")
	}
	return `"` + name + `"`
}

func (g *generator) named(kind, space string, depth int) string {
	// Names repeat across namespaces, but seldom within one.
	short := g.pick("A", "B", "Ç") + fmt.Sprint(len(g.open), g.pick("", "x", "y", "z", "w", "v"))
	own := g.pick(space, space, "a", "a.b", "")
	full := strings.TrimPrefix(own+"."+short, ".")
	if kind != "record" && slices.Contains(g.defined, full) {
		return `"int"` // We take an enum or a fixed again if it is the same, and Java only if it has no properties.
	}
	attributes := []string{fmt.Sprintf(`"name": %q, "namespace": %q`, short, own), fmt.Sprintf(`"type": %q`, kind)}
	if g.choose(2) == 0 && own != "" {
		attributes[0] = fmt.Sprintf(`"name": %q`, full)
	}
	suffix := strings.TrimLeft(short, "ABÇ")
	attributes = append(attributes, g.sometimes(3, "aliases", `[]`, `["A`+suffix+`", "B`+suffix+`"]`, `["a.Ç`+suffix+`", "a.A`+suffix+`"]`))
	switch kind {
	case "record":
		g.open = append(g.open, full)
		attributes = append(attributes, `"fields": `+g.part(func() string { return g.fields(own, depth) }))
		g.open = g.open[:len(g.open)-1]
	case "enum":
		attributes = append(attributes, g.sometimes(1, "symbols", `["X"]`, `["X", "Y"]`, `["Z", "Y", "X"]`), g.sometimes(3, "default", `"X"`, `"X"`, `"Y"`))
	case "fixed":
		attributes = append(attributes, g.sometimes(1, "size", "0", "4", "4", "16"))
	}
	g.defined = append(g.defined, full)
	return g.object(attributes...)
}

func (g *generator) fields(space string, depth int) string {
	var fields []string
	for _, name := range []string{"a", "b", "c", "d"} {
		field := g.part(func() string {
			if g.choose(3) == 0 {
				return ""
			}
			name := g.pick(name, name, name+"2")
			aliases := g.sometimes(4, "aliases", `[]`, `["`+name[:1]+`"]`, `["`+name[:1]+`2"]`, `["b", "old", "b"]`)
			order := g.sometimes(8, "order", `"ascending"`, `"DESCENDING"`, `"ignore"`)
			typ := g.typ(space, depth-1, false)
			return g.object(`"name": "`+name+`"`, `"type": `+typ, aliases, order, g.sometimes(2, "default", g.defaultsFor(typ)...))
		})
		if field != "" {
			fields = append(fields, field)
		}
	}
	return "[" + strings.Join(fields, ", ") + "]"
}

// defaultsFor returns values that mostly fit a type, where its text shows which do.
func (g *generator) defaultsFor(typ string) []string {
	for _, c := range [][]string{
		{`["null"`, `null`}, {`"null"`, `null`}, {`"boolean"`, `true`}, {`"int"`, `1`, `-7`}, {`"long"`, `1`, `4294967296`},
		{`"float"`, `1`, `0.10`, `"NaN"`}, {`"double"`, `1e3`, `"2.5"`}, {`"bytes"`, `"\u00ff"`}, {`"string"`, `""`},
	} {
		if strings.HasPrefix(typ, c[0]) && g.choose(30) > 0 {
			return c[1:]
		}
	}
	if g.choose(12) == 0 {
		return []string{`null`, `"X"`, `1`, `1.5`, `4294967296`, `[]`, `{}`, `{"a": 1}`}
	}
	return nil
}

// source is a schema and the one reference that it may use.
type source struct {
	Text      string `json:"text"`
	Reference string `json:"reference"`
}

func generatePair(seed, number uint64) (pair [2]source) {
	for i, changes := range []*rand.Rand{nil, rand.New(rand.NewPCG(seed, ^number))} {
		g := generator{choices: rand.New(rand.NewPCG(seed, number)), changes: changes, defined: []string{"a.Shared"}}
		pair[i].Reference = `{"type": "record", "name": "a.Shared", "fields": [{"name": "n", "type": ` + g.pick(`"int"`, `"long"`) + `}]}`
		pair[i].Text = g.ofKind(g.pick("record", "record", "record", "record", "union", "map"), "", 1+g.choices.IntN(4))
	}
	return pair
}
