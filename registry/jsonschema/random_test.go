package jsonschema

import (
	"encoding/json"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/registry/format"
)

type generator struct {
	*rand.Rand
	modern bool
}

func pick[T any](g generator, options ...T) T { return options[g.IntN(len(options))] }

func (g generator) name() string { return pick(g, "a", "b", "ab") }

func (g generator) value(depth int) any {
	switch n := g.IntN(4); {
	case n == 0 && depth > 0:
		items := []any{}
		for range g.IntN(3) {
			items = append(items, g.value(depth-1))
		}
		return items
	case n == 1 && depth > 0:
		members := map[string]any{}
		for range g.IntN(3) {
			members[pick(g, g.name(), g.name(), "c")] = g.value(depth - 1)
		}
		return members
	}
	return pick[any](g, nil, true, false, "", "a", "ab", "b", json.Number("0"), json.Number("1"), json.Number("2"), json.Number("1.5"), json.Number("-1"))
}

func (g generator) schema(depth int) any {
	if depth < 0 || g.IntN(10) == 0 {
		return g.IntN(3) > 0
	}
	s := map[string]any{}
	for range 1 + g.IntN(3) {
		g.addKeyword(s, depth)
	}
	return s
}

func (g generator) addKeyword(s map[string]any, depth int) {
	sub := func() any { return g.schema(depth - 1) }
	below := func() any { return pick(g, sub(), sub(), sub(), any(map[string]any{"$ref": "#"})) }
	switch g.IntN(19) {
	case 0, 1:
		s["type"] = (kind(g.IntN(7))).typeName()
	case 2:
		s["enum"] = []any{g.value(1), "other"}
	case 3:
		s["const"] = g.value(1)
	case 4:
		s[pick(g, "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")] = pick(g, 0.5, 1, 2)
	case 5:
		s[pick(g, "min", "max")+pick(g, "Length", "Items", "Properties", "Contains")] = g.IntN(3)
	case 6:
		s["pattern"] = pick(g, "^a", "b")
	case 7:
		s["required"] = []any{g.name()}
	case 8, 9:
		s["properties"] = map[string]any{"a": below(), g.name(): below()}
	case 10:
		s["patternProperties"] = map[string]any{pick(g, "^a", "b"): below()}
	case 11:
		s[pick(g, "additionalProperties", "additionalProperties", "items", "additionalItems", "contains", "propertyNames", "unevaluatedProperties", "unevaluatedItems")] = below()
	case 12:
		s[map[bool]string{true: "prefixItems", false: "items"}[g.modern]] = []any{below()}
	case 13:
		s[pick(g, "allOf", "anyOf")] = []any{sub(), sub()}
		if g.IntN(3) == 0 { // In an object of its own, it can be renamed to anyOf.
			s["allOf"] = []any{map[string]any{"oneOf": []any{sub(), sub()}}}
		}
	case 14:
		s[pick(g, "not", "if", "then", "else")] = sub()
	case 15:
		s[pick(g, "dependencies", "dependentRequired")], s["uniqueItems"] = map[string]any{g.name(): []any{g.name()}}, g.IntN(2) == 0
	case 16:
		s[pick(g, "dependencies", "dependentSchemas")] = map[string]any{"a": sub()}
	case 17:
		s["if"], s["then"], s["else"] = sub(), sub(), sub()
	case 18:
		s["allOf"], s["unevaluatedProperties"] = []any{map[string]any{"properties": map[string]any{g.name(): sub()}}}, sub()
	}
}

// mutate returns a copy of s with a keyword added or removed, at some depth.
func (g generator) mutate(s map[string]any) map[string]any {
	if s["$ref"] != nil && !g.modern {
		return s // Draft 7 ignores what stands beside a $ref, but the validator heeds a const there.
	}
	s = maps.Clone(s)
	if len(s) == 0 || g.IntN(4) == 0 {
		g.addKeyword(s, 1)
		return s
	}
	key := pick(g, slices.Sorted(maps.Keys(s))...)
	if inner, ok := s[key].(map[string]any); ok && g.IntN(3) > 0 {
		s[key] = g.mutate(inner)
	} else if list, ok := s[key].([]any); ok && len(list) > 0 && g.IntN(3) > 0 {
		s[key] = append(slices.Clone(list[g.IntN(2):]), g.schema(1))
	} else {
		delete(s, key)
	}
	return s
}

// pair returns a schema and a change of it.
func pair(seed uint64) (texts [2]string) {
	g := generator{rand.New(rand.NewPCG(seed, 2)), seed%2 == 0}
	doc := map[string]any{}
	for range 3 {
		g.addKeyword(doc, 2)
	}
	for i, doc := range []map[string]any{doc, g.mutate(doc)} {
		if g.modern {
			doc["$schema"] = "https://json-schema.org/draft/2020-12/schema"
		}
		text, _ := json.Marshal(doc)
		texts[i] = string(text)
	}
	return texts
}

var seeds = flag.Uint64("seeds", 1500, "how many random pairs of schemas to compare")

// The library's validator is the oracle: where a reader is called compatible, no
// value may satisfy the writer and fail the reader. Overlap in a oneOf is overlooked
// on purpose, so the validator is given anyOf in its place.
func TestCompatibleMeansNoCounterexample(t *testing.T) {
	g := generator{Rand: rand.New(rand.NewPCG(1, 1))}
	values := make([]any, 300)
	for i := range values {
		values[i] = g.value(2)
	}
	validator := func(text string) *node {
		s, err := compile(&format.Source{Text: strings.ReplaceAll(text, "oneOf", "anyOf")})
		if err != nil {
			t.Fatal(err)
		}
		return s.root
	}
	var proofs uint64
	for seed := range *seeds {
		texts := pair(seed)
		first, firstErr := compile(&format.Source{Text: texts[0]})
		second, secondErr := compile(&format.Source{Text: texts[1]})
		if firstErr != nil || secondErr != nil {
			continue
		}
		validators := [2]*node{validator(texts[0]), validator(texts[1])}
		for i, err := range []error{first.Reads(second), second.Reads(first)} {
			if err != nil {
				continue
			}
			proofs++
			for _, v := range values {
				if validators[i].Validate(v) != nil && validators[1-i].Validate(v) == nil {
					t.Fatalf("seed %d: %s is said to read %s, but refuses %s", seed, texts[i], texts[1-i], spell(v))
				}
			}
		}
	}
	if proofs < *seeds*2/3 {
		t.Errorf("only %d pairs were found compatible", proofs)
	}
}

// An imported version may be built leniently, and the next compiled by the library.
func TestTheBuilderAgreesWithTheLibrary(t *testing.T) {
	var compared uint64
	for seed := range *seeds {
		source := &format.Source{Text: pair(seed)[0]}
		compiled, err := compile(source)
		if err != nil {
			continue
		}
		d, err := readDocuments(source)
		if err != nil {
			t.Fatal(err)
		}
		b := builder{documents: d, nodes: map[*format.Object]*node{}}
		if !newComparison().same(compiled.root, b.node(d.docs[source])) {
			t.Fatalf("seed %d: they differ on %s", seed, source.Text)
		}
		compared++
	}
	if compared < *seeds/2 {
		t.Errorf("only %d schemas were valid", compared)
	}
}
