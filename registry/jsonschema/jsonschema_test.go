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

func oneOf(branches ...string) string { return `{"oneOf":[` + strings.Join(branches, ",") + `]}` }

func TestCompatibility(t *testing.T) {
	tagged := func(tag, more string) string {
		return `{"type":"object","required":["kind"],"additionalProperties":false,"properties":{"kind":{"const":"` + tag + `"}` + more + `}}`
	}
	tree := func(leaf string) string { return closed(`"kids":{"type":"array","items":{"$ref":"#"}},"v":` + leaf) }
	requiring := func(name, object string) string { return `{"required":["` + name + `"],` + object[1:] }
	sealed := func(properties string) string {
		return `{` + draft2020 + `,"unevaluatedProperties":false,"allOf":[` + open(properties) + `]}`
	}
	dynamic := func(leaf string) string {
		return `{` + draft2020 + `,"$dynamicAnchor":"n","properties":{"next":{"$dynamicRef":"#n"},"v":{"type":"` + leaf + `"}}}`
	}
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
		{"an ambiguous union grows", oneOf(open(`"a":` + str)), oneOf(open(`"a":`+str), open(`"b":`+str)), ""},
		{"a branch gains a property", oneOf(closed(`"a":`+str), closed(`"b":`+str)), oneOf(closed(`"a":`+str+`,"z":`+str), closed(`"b":`+str)), ""},
		{"an open branch gains a property", oneOf(open(`"a":`+str), open(`"b":`+str)), oneOf(open(`"a":`+str+`,"z":`+str), open(`"b":`+str)), "no one branch"},
		{"a branch goes", oneOf(closed(`"a":`+str), closed(`"b":`+str)), oneOf(closed(`"a":` + str)), "/b: "},
		{"an object becomes a branch", closed(`"a":` + str), oneOf(closed(`"b":`+str), closed(`"a":`+str)), ""},
		{"anyOf becomes oneOf", `{"anyOf":[` + open(`"a":`+str) + `,` + open(`"b":`+str) + `]}`, oneOf(open(`"a":`+str), open(`"b":`+str)), "two branches"},
		{"a new required property with a default", closed(``), requiring("b", closed(`"b":{"type":"string","default":""}`)), ""},
		{"a default beside a $ref", closed(``), requiring("b c", closed(`"a":`+str+`,"b c":{"$ref":"#/properties/a","default":""}`)), ""},
		{"one without a default", closed(``), requiring("b", closed(`"b":`+str)), "/b: the reader requires"},
		{"a property with a default becomes required", open(`"b":{}`), requiring("b", open(`"b":{"default":null}`)), ""},
		{"a narrower not", `{"not":{"type":"number"}}`, `{"not":{"type":"integer"}}`, ""},
		{"a wider not", `{"not":{"type":"integer"}}`, `{"not":{"type":"number"}}`, undecided},
		{"fewer dependencies", `{"dependencies":{"a":["b","c"],"d":["e"]}}`, `{"dependencies":{"a":["b"]}}`, ""},
		{"more dependencies", `{"dependencies":{"a":["b"]}}`, `{"dependencies":{"a":["b","c"]}}`, "/a: "},
		{"a looser dependent schema", `{"dependencies":{"a":{"maxProperties":2}}}`, `{"dependencies":{"a":{"maxProperties":3}}}`, ""},
		{"a looser then", `{"if":` + str + `,"then":{"maxLength":1}}`, `{"if":` + str + `,"then":{"maxLength":2}}`, ""},
		{"a looser contains", `{"contains":{"type":"integer"}}`, `{"contains":{"type":"number"}}`, ""},
		{"unevaluated properties beside allOf", sealed(`"a":{"type":"integer"}`), sealed(`"a":{"type":"number"}`), ""},
		{"a property becomes unevaluated", sealed(`"a":` + str), sealed(``), undecided},
		{"a dynamic reference widens", dynamic("integer"), dynamic("number"), ""},
		{"a dynamic reference narrows", dynamic("number"), dynamic("integer"), "/v: "},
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

func TestAWideUnionCanBeCompared(t *testing.T) {
	branches := make([]string, 300)
	for i := range branches {
		branches[i] = closed(fmt.Sprintf(`"id":%s,"p%d":%[1]s`, str, i))
	}
	before := oneOf(branches...)
	branches[150] = closed(`"id":` + str + `,"p150":` + str + `,"more":` + str)
	language.Compare(t, []formattest.Change{{"one branch grows", before, oneOf(branches...), ""}})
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
		language.Tolerates(t, `{"$ref":"`+place+`"}`, "not among the schema's references")
	}
	language.Parse(t, `{"$schema":"`+server.URL+`"}`)
	language.Parse(t, `{"$schema":"file://`+path+`"}`)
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

func TestTexts(t *testing.T) {
	const text = "{\"type\": \"number\",\r\n" + `"title": "<\u00e9\/>", "enum": [1.50, 1e3, {"b": 0, "a": 0}]}`
	language.Prints(t, format.Canonical, text, `{"type":"number","title":"<é/>","enum":[1.50,1E+3,{"b":0,"a":0}]}`)
	language.Prints(t, format.Normalized, text, `{"enum":[1.50,1E+3,{"a":0,"b":0}],"title":"<é/>","type":"number"}`)
	if got := language.LegacyIdentity(t, text); got != `{"enum":[1.50,1e3,{"a":0,"b":0}],"title":"\u003cé/\u003e","type":"number"}` {
		t.Errorf("the legacy identity is %s", got)
	}
}

func TestHasField(t *testing.T) {
	s := language.Parse(t, open(`"top":`+open(`"nested":true`)))
	if !s.HasField("top") || s.HasField("nested") || language.Parse(t, "true").HasField("top") {
		t.Error("only the properties of the outer object count")
	}
}

func TestWhatARegistryMayHold(t *testing.T) {
	for fault, words := range map[string]string{
		`"required":["n","n"]`:                                     "required",
		`"examples":"one"`:                                         "examples",
		`"patternProperties":{"x*+":{}}`:                           "x*+",
		`"definitions":{"x":{"type":"text","required":true}}`:      "/definitions/x",
		`"definitions":{"x":{"$id":"a"},"y":{"$id":"a"}}`:          "duplicate",
		`"propertyNames":{"$ref":"https://example.com/name.json"}`: "not among",
	} {
		version := func(typ string) string {
			return `{` + fault + `,"$defs":{"a/b c":{"type":"` + typ + `"}},"properties":{"n":{"$ref":"#/$defs/a~1b%20c"}}}`
		}
		integer, number := language.Tolerates(t, version("integer"), words), language.Tolerates(t, version("number"), words)
		if err := number.Reads(integer); err != nil {
			t.Errorf("%s: %v", fault, err)
		}
		if integer.Reads(number) == nil {
			t.Errorf("%s: an integer is said to read a number", fault)
		}
		language.Parse(t, `{"$ref":"old.json"}`, formattest.Reference("old.json", version("integer")))
	}
}

func TestTwoReferencesReachVersionsOfAThird(t *testing.T) {
	user := func(name, common string) format.Reference {
		return formattest.Reference(name, `{"$ref":"common.json"}`, formattest.Reference("common.json", common))
	}
	s := language.Parse(t, open(`"a":{"$ref":"a.json"},"b":{"$ref":"b.json"}`), user("a.json", str), user("b.json", `{"type":"null"}`))
	if err := s.Reads(language.Parse(t, open(`"a":`+str+`,"b":`+str))); err != nil {
		t.Errorf("the first version does not hold: %v", err)
	}
}

func TestAReferenceMayBeNamedFromTheOutermostSchema(t *testing.T) {
	middle := formattest.Reference("sub/middle.json", `{"$ref":"leaf.json"}`, formattest.Reference("sub/leaf.json", str))
	if err := language.Parse(t, `{"$ref":"sub/middle.json"}`, middle).Reads(language.Parse(t, str)); err != nil {
		t.Error(err)
	}
}
