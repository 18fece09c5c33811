package jsonschema_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/registry/format"
	"github.com/sluice/sluice/registry/internal/formattest"
	"github.com/sluice/sluice/registry/jsonschema"
)

var language = formattest.Language(jsonschema.Parse)

const (
	str       = `{"type":"string"}`
	undecided = "cannot be decided"
	draft2020 = `"$schema":"https://json-schema.org/draft/2020-12/schema"`
)

func open(properties string) string { return `{"type":"object","properties":{` + properties + `}}` }

func closed(properties string) string {
	return `{"type":"object","additionalProperties":false,"properties":{` + properties + `}}`
}

func TestCompatibility(t *testing.T) {
	tagged := func(tag, more string) string {
		return `{"type":"object","required":["kind"],"additionalProperties":false,"properties":{"kind":{"const":"` + tag + `"}` + more + `}}`
	}
	tree := func(leaf string) string { return closed(`"kids":{"type":"array","items":{"$ref":"#"}},"v":` + leaf) }
	language.Compare(t, []formattest.Change{
		{"annotations", `{"type":"string","title":"a"}`, `{"type":"string","description":"b","format":"email"}`, ""},
		{"a property joins a closed object", closed(`"a":` + str), closed(`"a":` + str + `,"b":` + str), ""},
		{"a property joins an open object", open(``), open(`"b":` + str), "/b: the reader restricts this property"},
		{"a property leaves an open object", open(`"b":` + str), open(``), ""},
		{"a property leaves a closed object", closed(`"b":` + str), closed(``), "/b: the writer may have a value"},
		{"an object closes", open(``), closed(``), "/(other properties): "},
		{"a new requirement", open(``), `{"required":["id"]}`, "/id: the reader requires"},
		{"integer to number", `{"type":"integer"}`, `{"type":["number","null"]}`, ""},
		{"number to integer", open(`"a":` + open(`"n":{"type":"number"}`)), open(`"a":` + open(`"n":{"type":"integer"}`)), "/a/n: the writer allows the type number"},
		{"a longer enum", `{"enum":["a",1]}`, `{"enum":["b",1.0,"a"]}`, ""},
		{"a shorter enum", `{"enum":["a","b"]}`, `{"enum":["a"]}`, `allows "b"`},
		{"an enum within a pattern", `{"enum":["ab","ac"]}`, `{"type":"string","pattern":"^a","maxLength":2}`, ""},
		{"looser bounds", `{"type":"integer","exclusiveMinimum":0,"multipleOf":4}`, `{"minimum":1,"multipleOf":2}`, ""},
		{"a tighter bound", `{"maximum":3}`, `{"maximum":2.5}`, "maximum 2.5"},
		{"draft 4's bounds", `{"$schema":"http://json-schema.org/draft-04/schema#","minimum":1,"exclusiveMinimum":true}`, `{"exclusiveMinimum":1}`, ""},
		{"another pattern", `{"pattern":"^a+$"}`, `{"pattern":"^a*$"}`, undecided},
		{"a look-ahead that stays", `{"pattern":"^(?!x)","maxLength":1}`, `{"pattern":"^(?!x)"}`, ""},
		{"a tuple across drafts", `{"items":[` + str + `],"additionalItems":false}`, `{` + draft2020 + `,"prefixItems":[` + str + `,false]}`, ""},
		{"items", `{"items":{"type":"number"}}`, `{"items":` + str + `}`, "/(items): "},
		{"a nullable object evolves", `{"oneOf":[{"type":"null"},` + closed(``) + `]}`, `{"oneOf":[{"type":"null"},` + closed(`"a":`+str) + `]}`, ""},
		{"a tagged union grows", `{"oneOf":[` + tagged("a", "") + `]}`, `{"oneOf":[` + tagged("a", `,"x":`+str) + `,` + tagged("b", "") + `]}`, ""},
		{"an ambiguous union grows", `{"oneOf":[` + open(`"a":`+str) + `]}`, `{"oneOf":[` + open(`"a":`+str) + `,` + open(`"b":`+str) + `]}`, undecided},
		{"a union shrinks", `{"anyOf":[{"type":"null"},` + str + `]}`, `{"anyOf":[` + str + `]}`, "type null"},
		{"a condition that stays", `{"if":{"required":["a"]},"then":{"required":["b"]},"maxProperties":3}`, `{"if":{"required":["a"]},"then":{"required":["b"]}}`, ""},
		{"a new condition", `{}`, `{"if":{"required":["a"]},"then":{"required":["b"]}}`, undecided},
		{"a recursive schema widens", tree(`{"type":"integer"}`), tree(`{"type":"number"}`), ""},
		{"a recursive schema narrows", tree(`{"type":"number"}`), tree(`{"type":"integer"}`), "/v: "},
		{"a reference to itself", `{"$ref":"#"}`, str, undecided},
		{"a billion combinations", `{"allOf":[` + strings.Repeat(`{"anyOf":[{"minimum":1},{"minimum":2}]},`, 30) + `true]}`, `{"minimum":0}`, "too complex"},
	})
}

func TestAWideSchemaCanBeCompared(t *testing.T) {
	var properties strings.Builder
	for i := range jsonschema.MaxSubschemas - 10 {
		fmt.Fprintf(&properties, `"p%d":{"type":"string","maxLength":9},`, i)
	}
	text := closed(properties.String() + `"last":true`)
	language.Compare(t, []formattest.Change{{"longer strings", text, strings.ReplaceAll(text, ":9}", ":10}"), ""}})
}

func TestInvalidSchemas(t *testing.T) {
	language.Refuses(t, map[string]string{
		open(`"age":{"type":"int"}`):  "/properties/age/type",
		`{"$ref":"#/definitions/no"}`: "definitions/no",
		`{"pattern":"(a"}`:            "missing closing )",
		`{"minimum":1e999999}`:        "400 digits",
		`[]`:                          "array",
		`{"anyOf":[` + strings.Repeat(`{},`, jsonschema.MaxSubschemas) + `{}]}`: "more than 5000",
	})
}

func TestNothingIsFetched(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		t.Error("the schema was fetched")
		fmt.Fprint(w, str)
	}))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "s.json")
	if err := os.WriteFile(path, []byte(str), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, place := range []string{server.URL + "/s.json", "file://" + path, path} {
		language.Refuses(t, map[string]string{`{"$ref":"` + place + `"}`: "not among the schema's references"})
	}
	language.Refuses(t, map[string]string{`{"$schema":"` + server.URL + `"}`: "not among", `{"$schema":"file://` + path + `"}`: "not among"})
}

func TestAChangeInAReferenceCounts(t *testing.T) {
	for _, id := range []string{``, `"$id":"https://example.com/a/root.json",`} {
		using := func(leaf string) format.Schema {
			middle := &format.Source{Text: `{"$ref":"leaf.json"}`, References: []format.Reference{{Name: "leaf.json", Source: &format.Source{Text: leaf}}}}
			return language.Parse(t, `{`+id+`"properties":{"x":{"$ref":"sub/middle.json"}}}`, format.Reference{Name: "sub/middle.json", Source: middle})
		}
		if err := using(str).Reads(using(`{"type":"null"}`)); err == nil || !strings.HasPrefix(err.Error(), "/x: ") {
			t.Errorf("got %v", err)
		}
	}
}
