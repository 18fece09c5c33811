package jsonschema

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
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
	switch g.IntN(16) {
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
		s[pick(g, "allOf", "anyOf", "oneOf")] = []any{sub(), sub()}
	case 14:
		s[pick(g, "not", "if", "then", "else")] = sub()
	case 15:
		s[pick(g, "dependencies", "dependentRequired")], s["uniqueItems"] = map[string]any{"a": []any{g.name()}}, g.IntN(2) == 0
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

// The library's validator is the oracle: where a reader is called compatible, no
// value may satisfy the writer and fail the reader.
func TestCompatibleMeansNoCounterexample(t *testing.T) {
	g := generator{Rand: rand.New(rand.NewPCG(1, 1))}
	values := make([]any, 300)
	for i := range values {
		values[i] = g.value(2)
	}
	proofs := 0
	for seed := range uint64(1500) {
		g := generator{rand.New(rand.NewPCG(seed, 2)), seed%2 == 0}
		doc := map[string]any{}
		var texts [2][]byte
		var pair []*schema
		for range 3 {
			g.addKeyword(doc, 2)
		}
		for i, doc := range []map[string]any{doc, g.mutate(doc)} {
			if g.modern {
				doc["$schema"] = "https://json-schema.org/draft/2020-12/schema"
			}
			texts[i], _ = json.Marshal(doc)
			if s, err := Parse(&format.Source{Text: string(texts[i])}, format.Strict); err == nil {
				pair = append(pair, s.(*schema))
			}
		}
		for i := 0; i < 2 && len(pair) == 2; i++ {
			reader, writer := pair[i], pair[1-i]
			if reader.Reads(writer) != nil {
				continue
			}
			proofs++
			for _, v := range values {
				if reader.root.Validate(v) != nil && writer.root.Validate(v) == nil {
					t.Fatalf("seed %d: %s is said to read %s, but refuses %s", seed, texts[i], texts[1-i], spell(v))
				}
			}
		}
	}
	if proofs < 1000 {
		t.Errorf("only %d pairs were found compatible", proofs)
	}
}
