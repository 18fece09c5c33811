package avro_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/sluice/sluice/registry/format"
	"github.com/sluice/sluice/registry/internal/formattest"
)

const untidy = `{"fields": [
	{"type": {"type": "string"}, "name": "s", "aliases": [], "order": "ascending", "doc": "<é>\u0001"},
	{"name": "d", "z": {"b": 1e7, "a": 0.50}, "default": 1, "y": 2, "type": "double", "aliases": ["y", "x", "y"]},
	{"name": "f", "type": {"type": "fixed", "name": "F", "namespace": "a", "size": 8, "scale": 2, "connect": 1, "precision": 4, "logicalType": "decimal"}},
	{"name": "g", "type": "a.F"}
], "aliases": ["b.Old", "a.Old"], "doc": "", "name": "a.R", "type": "record"}`

func TestCanonicalText(t *testing.T) {
	language.Prints(t, format.Canonical, `{"type": "int"}`, `"int"`)
	language.Prints(t, format.Canonical, untidy, `{"type":"record","name":"R","namespace":"a","doc":"","fields":[`+
		`{"name":"s","type":"string","doc":"<é>\u0001"},`+
		`{"name":"d","type":"double","default":1,"aliases":["y","x"],"z":{"b":1.0E7,"a":0.5},"y":2},`+
		`{"name":"f","type":{"type":"fixed","name":"F","size":8,"scale":2,"connect":1,"precision":4,"logicalType":"decimal"}},`+
		`{"name":"g","type":"F"}],"aliases":["b.Old","Old"]}`)
}

func TestNormalizedText(t *testing.T) {
	language.Prints(t, format.Normalized, untidy, `{"type":"record","name":"R","namespace":"a","fields":[`+
		`{"name":"s","type":"string","doc":"<é>\u0001"},`+
		`{"name":"d","type":"double","default":1.0,"aliases":["x","y"],"y":2,"z":{"a":0.5,"b":1.0E7}},`+
		`{"name":"f","type":{"type":"fixed","name":"F","size":8,"logicalType":"decimal","precision":4,"scale":2,"connect":1}},`+
		`{"name":"g","type":"F"}],"aliases":["Old","b.Old"]}`)
}

func TestAReferenceWrittenOut(t *testing.T) {
	const inner = `{"type":"record","name":"In","namespace":"n","fields":[]}`
	text := record(field("a", `"n.In"`), field("b", `"n.In"`))
	whole := record(field("a", inner), field("b", `"n.In"`))
	language.Prints(t, format.Canonical, text, text, formattest.Reference("n.In", inner))
	referring := language.Parse(t, text, formattest.Reference("n.In", inner))
	if got := formattest.Text(t, referring, format.Resolved); got != whole {
		t.Errorf("resolved, it is %s", got)
	}
	want, err := referring.LookupKey()
	if err != nil {
		t.Fatal(err)
	}
	for asked, found := range map[string]bool{whole: true, strings.Replace(whole, `"fields":[]`, `"doc":"d","fields":[]`, 1): false} {
		if key, err := language.Parse(t, asked).LookupKey(); err != nil || bytes.Equal(key, want) != found {
			t.Errorf("%s: got the key %s and error %v", asked, key, err)
		}
	}
}

func TestLegacyIdentity(t *testing.T) {
	got := language.LegacyIdentity(t, record(field("a", `{"type":"string"},"aliases":[],"doc":"<"`), field("r", `["null","R"]`)))
	want := `{"fields":[{"aliases":[],"doc":"\u003c","name":"a","type":"string"},{"name":"r","type":["null",".R"]}],"name":".R","type":"record"}`
	if got != want {
		t.Errorf("got %s", got)
	}
}
