package avro_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/registry/avro"
	"github.com/sluice/sluice/registry/format"
	"github.com/sluice/sluice/registry/internal/formattest"
)

var language = formattest.Language(avro.Parse)

func record(fields ...string) string {
	return `{"type":"record","name":"R","fields":[` + strings.Join(fields, ",") + `]}`
}

func field(name, rest string) string { return `{"name":"` + name + `","type":` + rest + `}` }

func TestCompatibility(t *testing.T) {
	id := field("id", `"int"`)
	enum := func(rest string) string { return record(field("e", `{"type":"enum","name":"E","symbols":`+rest+`}`)) }
	nested := func(t string) string {
		return record(field("in", `{"type":"record","name":"In","fields":[`+field("zip", t)+`]}`))
	}
	language.Compare(t, []formattest.Change{
		{"a new field with a default", record(id), record(id, field("x", `"string","default":""`)), ""},
		{"a new field without one", record(id), record(id, field("x", `"string"`)), "x: reader field has no default"},
		{"a new record with a default", record(), record(field("x", `{"type":"record","name":"X","fields":[`+field("n", `"int","default":1`)+`]},"default":{}`)), ""},
		{"a dropped field", record(id, field("x", `"string"`)), record(id), ""},
		{"a promotion", record(id), record(field("id", `"double"`)), ""},
		{"a nested narrowing", nested(`"long"`), nested(`"int"`), "in.zip: incompatible types (written as long, read as int)"},
		{"a renaming with an alias", record(id), record(field("key", `"int","aliases":["id"]`)), ""},
		{"a wider union", record(id), record(field("id", `["null","int"]`)), ""},
		{"a narrower union", record(field("id", `["null","int"]`)), record(id), "id: "},
		{"a dropped symbol", enum(`["A","B"]`), enum(`["A"]`), `"B"`},
		{"a dropped symbol with a default", enum(`["A","B"]`), enum(`["A"],"default":"A"`), ""},
		{"a recursive type", record(field("next", `["null","R"]`)), record(field("next", `["null","R","int"]`)), ""},
	})
}

// doubling returns records of which each holds the one below twice, and none takes a byte.
func doubling(more string) string {
	text := `{"type":"record","name":"L0","fields":[]}`
	for i := 1; i <= 36; i++ {
		text = fmt.Sprintf(`{"type":"record","name":"L%d","fields":[%s,%s]}`, i, field("a", text+more), field("b", fmt.Sprintf(`"L%d"`, i-1)+more))
	}
	return text
}

func TestInvalidSchemas(t *testing.T) {
	language.Refuses(t, map[string]string{
		"{\n\"type\":\n}":                                 "line 3",
		doubling(`,"default":{}`):                         "endless or larger",
		record(field("r", `"R","default":{}`)):            "endless or larger",
		record(field("a", `"array","items":"int"`)):       "an object of its own",
		`"int" "int"`:                                     "text follows",
		record(field("when", `"date"`)):                   "date",
		record(field("n", `"int","default":"no"`)):        `"n"`,
		record(field(strings.Repeat("a", 2000), `"int"`)): "longer than",
		strings.Repeat(`{"type":"array","items":`, 200) + `"int"` + strings.Repeat("}", 200): "nested more than",
	})
}

func TestIdentity(t *testing.T) {
	short := `{"type":"record","name":"R","namespace":"a","fields":[{"name":"e","type":{"type":"fixed","name":"F","size":1}},
		{"name":"f","type":"F"},{"name":"s","type":"string"}]}`
	long := `{"name":"a.R","type":"record","fields":[{"name":"e","type":{"type":"fixed","name":"F","namespace":"a","size":1}},
		{"name":"f","type":"a.F"},{"type":{"type":"string"},"name":"s"}]}`
	if language.Identity(t, short) != language.Identity(t, long) {
		t.Error("two spellings of one schema differ")
	}
	for _, more := range []string{`,"default":""`, `,"doc":"d"`, `,"aliases":["t"]`} {
		if language.Identity(t, short) == language.Identity(t, strings.Replace(short, `"string"`, `"string"`+more, 1)) {
			t.Errorf("%s makes no difference", more)
		}
	}
}

func TestReferencesDoNotOutliveTheirSchema(t *testing.T) {
	shared := &format.Source{Text: `{"type":"enum","name":"a.E","symbols":["X","Y"]}`}
	middle := &format.Source{Text: `{"type":"record","name":"M","fields":[{"name":"e","type":"a.E"}]}`, References: []format.Reference{{Name: "a.E", Source: shared}}}
	text := record(field("m", `"M"`), field("e", `"a.E"`))
	s := language.Parse(t, text, format.Reference{Name: "M", Source: middle}, format.Reference{Name: "a.E", Source: shared})
	formattest.Decodes(t, s, "\x02\x00", `{"m":{"e":"Y"},"e":"X"}`)
	language.Refuses(t, map[string]string{text: `"M"`})
}

func TestALongChainOfReferencesIsRefused(t *testing.T) {
	last := &format.Source{Text: `{"type":"record","name":"T0","fields":[]}`}
	for i := 1; i < 900; i++ {
		below := fmt.Sprint("T", i-1)
		last = &format.Source{
			Text:       fmt.Sprintf(`{"type":"record","name":"T%d","fields":[%s]}`, i, field("a", `"`+below+`"`)),
			References: []format.Reference{{Name: below, Source: last}},
		}
	}
	if _, err := avro.Parse(last, format.Strict); err == nil || !strings.Contains(err.Error(), "more than 8 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestDecode(t *testing.T) {
	s := language.Parse(t, record(field("s", `["null","string"]`), field("at", `{"type":"long","logicalType":"timestamp-millis"}`),
		field("d", `{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}`)))
	formattest.Decodes(t, s, "\x02\x04hi\x06\x02A", `{"s":"hi","at":3,"d":"A"}`)
	formattest.CannotDecode(t, s, "\x02\x04h", "string")
	formattest.CannotDecode(t, s, "\x00\x06\x02Aextra", "5 bytes follow")

	formattest.CannotDecode(t, language.Parse(t, doubling("")), "", "more than")
	formattest.CannotDecode(t, language.Parse(t, `{"type":"array","items":"boolean"}`), "\x80\x80\x20"+strings.Repeat("\x00", 1<<18+1), "more than")
}
