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
	const nullable = `["null","string"]`
	decimal := func(precision, scale int) string {
		return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, scale)
	}
	language.Compare(t, []formattest.Change{
		{"a new nullable field without a default", record(id), record(id, field("x", nullable)), "x: reader field has no default"},
		{"a new null field without a default", record(id), record(id, field("x", `"null"`)), "x: reader field has no default"},
		{"a renamed nullable field", record(field("x", nullable)), record(field("y", nullable)), "y: reader field has no default"},
		{"a field that matches two", record(id, field("x", `"int"`)), `["null",` + record(field("id", `"int","aliases":["x"]`)) + `]`, "matches both"},
		{"another namespace", record(id), strings.Replace(record(id), `"R"`, `"n.R"`, 1), ""},
		{"another name", record(id), strings.Replace(record(id), `"R"`, `"S"`, 1), "no alias"},
		{"another name with an alias", record(id), `["null",` + strings.Replace(record(id), `"R"`, `"S","aliases":["R"]`, 1) + `]`, ""},
		{"a wider decimal", decimal(10, 2), decimal(12, 2), ""},
		{"a narrower decimal", decimal(12, 2), decimal(10, 2), ""},
		{"another scale", decimal(10, 2), decimal(12, 4), "changes its value"},
		{"an invalid decimal is bytes", decimal(10, 2), decimal(1, 4), ""},
		{"another logical type", `{"type":"int","logicalType":"date"}`, `{"type":"long","logicalType":"timestamp-millis"}`, ""},
		{"types that double at each level", doubling(""), doubling(`,"default":{}`), ""},
		{"a new field with a default", record(id), record(id, field("x", `"string","default":""`)), ""},
		{"a new field without one", record(id), record(id, field("x", `"string"`)), "x: reader field has no default"},
		{"a new record with a default", record(), record(field("x", `{"type":"record","name":"X","fields":[`+field("n", `"int","default":1`)+`]},"default":{}`)), ""},
		{"a dropped field", record(id, field("x", `"string"`)), record(id), ""},
		{"a promotion", record(id), record(field("id", `"double"`)), ""},
		{"a nested narrowing", nested(`"long"`), nested(`"int"`), "in.zip: written as long, read as int"},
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
		"{\n\"type\":\n}": "line 3",
		`"int" /* and`:    "no end",
		record(field("a", `"int"`), field("a", `"int"`)): "two fields",
		`["int",["long"]]`:                                "another union",
		record(field("r", `"R","default":{}`)):            "is not a value of its type",
		record(field("a", `"array","items":"int"`)):       "an object of its own",
		`"int" "int"`:                                     "text follows",
		record(field("when", `"date"`)):                   "date",
		record(field("n", `"int","default":"no"`)):        `"n"`,
		record(field(strings.Repeat("a", 2000), `"int"`)): "longer than",
		strings.Repeat(`{"type":"array","items":`, 200) + `"int"` + strings.Repeat("}", 200): "nested more than",
	})
}

func TestWhatJavaAccepts(t *testing.T) {
	for _, text := range []string{
		`{"type":"bytes","logicalType":"decimal","precision":64,"scale":127}`,
		`{"type":"fixed","name":"F","size":1,"logicalType":"decimal","precision":"many"}`,
		`{"type":"string","logicalType":"date","size":3}`,
		record(field("a", `"int","aliases":["b"]`), field("b", `"int"`)),
		"// One.\r\n" + record(field("a", `/* Two. */ "int","doc":"a \" // b"`)) + " // Three.",
		record(field("a", `["null","string"],"default":"of the second branch"`)),
		record(field("a", `{"type":"fixed","name":"F","size":4},"default":""`)),
		record(field("early", `"E"`), field("late", `{"type":"enum","name":"E","symbols":[]}`)),
	} {
		language.Parse(t, text)
	}
}

func TestWhatARegistryMayHold(t *testing.T) {
	for text, words := range map[string]string{
		strings.Replace(record(field("a", `"int"`)), `"R"`, `"R","namespace":"shop-db.1"`, 1): `"shop-db"`,
		strings.Replace(record(field("a", `"int"`)), `"R"`, `"a b"`, 1):                       `"a b"`,
		record(field("a", `"int","default":null`)):                                            "its default null",
		record(field("a", `"int","default":"1"`)):                                             `its default "1"`,
		record(field("a", `"int","order":"up"`)):                                              "order",
	} {
		old := language.Tolerates(t, text, words)
		formattest.Decodes(t, old, "\x02", `{"a":1}`)
		narrow := strings.Replace(text, `"int"`, `"boolean"`, 1)
		if err := language.Tolerates(t, strings.Replace(text, `"int"`, `"long"`, 1), words).Reads(old); err != nil {
			t.Errorf("%s: %v", text, err)
		}
		if language.Tolerates(t, narrow, words).Reads(old) == nil {
			t.Errorf("%s is said to read an int", narrow)
		}
	}
	odd := record(field("my-field", `{"type":"enum","name":"E","symbols":["1st","n/a"]}`))
	formattest.Decodes(t, language.Tolerates(t, odd, "my-field"), "\x02", `{"my-field":"n/a"}`)
	language.Parse(t, `["null","R"]`, formattest.Reference("R", odd))
}

func TestTheFirstVersionOfATypeHolds(t *testing.T) {
	user := func(name, common string) format.Reference {
		text := `{"type":"record","name":"` + name + `","fields":[{"name":"c","type":"R"}]}`
		return formattest.Reference(name, text, formattest.Reference("R", common))
	}
	s := language.Parse(t, `["A","B"]`, user("A", record(field("x", `"int"`))), user("B", record()))
	formattest.Decodes(t, s, "\x02\x04", `{"B":{"c":{"x":2}}}`)
}

func TestReferencesDoNotOutliveTheirSchema(t *testing.T) {
	shared := &format.Source{Text: `{"type":"enum","name":"a.E","symbols":["X","Y"]}`}
	middle := &format.Source{Text: `{"type":"record","name":"M","fields":[{"name":"e","type":"a.E"}]}`, References: []format.Reference{{Name: "a.E", Source: shared}}}
	text := record(field("m", `"M"`), field("e", `"a.E"`))
	s := language.Parse(t, text, format.Reference{Name: "M", Source: middle}, format.Reference{Name: "a.E", Source: shared})
	formattest.Decodes(t, s, "\x02\x00", `{"m":{"e":"Y"},"e":"X"}`)
	language.Refuses(t, map[string]string{text: `"M"`})
}

func TestALongChainOfReferences(t *testing.T) {
	last := &format.Source{Text: `{"type":"record","name":"T0","fields":[]}`}
	for i := 1; i < 900; i++ {
		below := fmt.Sprint("T", i-1)
		last = &format.Source{
			Text:       fmt.Sprintf(`{"type":"record","name":"T%d","fields":[%s]}`, i, field("a", `"`+below+`"`)),
			References: []format.Reference{{Name: below, Source: last}},
		}
	}
	s := language.Parse(t, last.Text, last.References...)
	if err := s.Reads(language.Parse(t, formattest.Text(t, s, format.Canonical), last.References...)); err != nil {
		t.Error(err)
	}
}

func TestDefaultsThatTakeTooLongToCheck(t *testing.T) {
	twin := `{"type":"record","name":"S","fields":[` + field("r", `["R","S"]`) + `]}`
	value := strings.Repeat(`{"r":`, 60) + "0" + strings.Repeat("}", 60)
	language.Refuses(t, map[string]string{record(field("r", `["R",`+twin+`],"default":`+value)): "steps to check"})
}

func TestDecode(t *testing.T) {
	s := language.Parse(t, record(field("s", `["null","string"]`), field("at", `{"type":"long","logicalType":"timestamp-millis"}`),
		field("d", `{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}`)))
	formattest.Decodes(t, s, "\x02\x04hi\x06\x02A", `{"s":"hi","at":3,"d":0.65}`)
	formattest.CannotDecode(t, s, "\x02\x04h", "string")
	formattest.CannotDecode(t, s, "\x00\x06\x02Aextra", "5 bytes follow")

	formattest.Decodes(t, language.Parse(t, `[`+record()+`,{"type":"map","values":"int"}]`), "\x02\x02\x02k\x02\x00", `{"map":{"k":1}}`)

	formattest.Decodes(t, language.Parse(t, `{"type":"array","items":"float"}`), "\x01\x08\x00\x00\xc0\x7f\x02\xcd\xcc\xcc\x3d\x00", `["NaN",0.1]`)
	formattest.Decodes(t, language.Parse(t, `"string"`), "\x04\xff\n", `"`+"\uFFFD"+`\n"`)
	formattest.CannotDecode(t, s, "\x04", "s: union: the index 2")
	formattest.CannotDecode(t, s, "\x02\x01", "negative")
	formattest.CannotDecode(t, language.Parse(t, `"int"`), "\x80\x80\x80\x80\x10", "out of range")
	formattest.CannotDecode(t, language.Parse(t, record(field("r", `"R"`))), "", "nested more than")
	formattest.CannotDecode(t, language.Parse(t, `{"type":"array","items":"null"}`), strings.Repeat("\xff", 9)+"\x01\x00", "more than")

	formattest.CannotDecode(t, language.Parse(t, doubling("")), "", "more than")
	formattest.CannotDecode(t, language.Parse(t, `{"type":"array","items":"boolean"}`), "\x80\x80\x20"+strings.Repeat("\x00", 1<<18+1), "more than")
}

func TestHasField(t *testing.T) {
	s := language.Parse(t, record(field("top", `{"type":"record","name":"In","fields":[`+field("nested", `"int"`)+`]}`)))
	if !s.HasField("top") || s.HasField("nested") || language.Parse(t, `"int"`).HasField("top") {
		t.Error("only the fields of the outer record count")
	}
}
