package schemas

import (
	"crypto/md5"
	"fmt"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

// guidOf is for a canonical text with no references, metadata or rules.
func guidOf(text string) string {
	sum := md5.Sum([]byte(text))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:])
}

const (
	asJSON     = `,"schemaType":"JSON"`
	asProtobuf = `,"schemaType":"PROTOBUF"`
)

func TestGUIDsAndFullAnswers(t *testing.T) {
	guid, s := guidOf(`"int"`), harness.Start(t, harness.Options{})
	whole := `"guid":"` + guid + `","schemaType":"AVRO","schema":"\"int\""`
	registered := `{"subject":null,"id":1,"version":1,` + whole + `}`
	converse(t, s, []step{
		{"POST /subjects/a/versions", body(`{"type": "int"}`, ""), registered},
		{"POST /subjects/a/versions", anInt, registered},
		{"POST /subjects/:.eu:b/versions", aLong, `{"id":1}`},
		{"POST /subjects/:.eu:c/versions", anInt, `{"id":2,"guid":"` + guid + `"}`},
	})
	s.Crash(t)
	converse(t, s, []step{
		{"POST /subjects/a", anInt, `{"subject":"a","id":1,"version":1,` + whole + `}`},
		{"GET /subjects/a/versions/1", "", `{"subject":"a","id":1,"version":1,"deleted":false,` + whole + `}`},
		{"GET /schemas/ids/1?fetchMaxId=true", "", `{"subject":"a","id":null,"maxId":1,` + whole + `}`},
		{"GET /schemas/guids/" + guid, "", `{"subject":null,"id":null,` + whole + `}`},
		{"GET /schemas/guids/" + guidOf(`"long"`), "", `{"schema":"\"long\""}`},
		{"GET /schemas/guids/" + guid + "/ids", "", `[{"context":".","id":1},{"context":".eu","id":2}]`},
		{"GET /schemas/guids/" + guidOf(""), "", "!40403"},
		{"GET /schemas/guids/nonsense/ids", "", `[]`},
	})
}

func TestNormalize(t *testing.T) {
	ordered, reversed := `{"title":"T","type":"string"}`, `{"type":"string","title":"T"}`
	twoReferences := func(first, second string) string {
		return body(`["F","G"]`, fmt.Sprintf(`,"references":[{"name":%q,"subject":%[1]q,"version":1},{"name":%q,"subject":%[2]q,"version":1}]`, first, second))
	}
	converse(t, harness.Start(t, harness.Options{}), []step{
		{"POST /subjects/plain/versions", body(`{ "type": "string", "title": "T" }`, asJSON), `{"id":1}`},
		{"GET /schemas/ids/1/schema", "", reversed},
		{"POST /subjects/plain", body(ordered, asJSON), "!40403"},
		{"POST /subjects/plain/versions", body(ordered, asJSON), `{"id":2,"version":2}`},

		{"POST /subjects/asked/versions?normalize=true", body(reversed, asJSON), `{"id":2,"guid":"` + guidOf(ordered) + `"}`},
		{"POST /subjects/asked?normalize=true", body(reversed, asJSON), `{"id":2}`},
		{"POST /subjects/asked", body(reversed, asJSON), `{"id":2}`},

		{"PUT /config/set", `{"normalize":true}`, `{"normalize":true}`},
		{"POST /subjects/set/versions", body(reversed, asJSON), `{"id":2}`},
		{"PUT /config", `{"normalize":true}`, `{"normalize":true}`},
		{"POST /subjects/plain", body(reversed, asJSON), `{"id":2}`},

		{"POST /subjects/F/versions", aFixed, `{"id":3}`},
		{"POST /subjects/G/versions", body(`{"type":"fixed","name":"G","size":1}`, ""), `{"id":4}`},
		{"POST /subjects/u/versions", twoReferences("G", "F"), `{"id":5,"references":[{"name":"F"},{"name":"G"}]}`},
		{"POST /subjects/u/versions", twoReferences("F", "G"), `{"id":5}`},
	})
}

func TestFormats(t *testing.T) {
	const resolved = `["null",{"type":"fixed","name":"F","size":1}]`
	s := harness.Start(t, harness.Options{})
	converse(t, s, []step{
		{"POST /subjects/f/versions", aFixed, `{"id":1}`},
		{"POST /subjects/u/versions", usesF, `{"id":2}`},
		{"GET /schemas/ids/2/schema?format=resolved", "", resolved},
		{"GET /subjects/u/versions/1?format=resolved", "", body(resolved, "")},
		{"GET /subjects/u/versions/1?format=serialized", "", body(`["null","F"]`, "")},
		{"POST /subjects/u", body(resolved, ""), body(`["null","F"]`, `,"id":2,"references":[{"name":"F"}]`)},
		{"POST /subjects/u/versions", body(resolved, ""), `{"id":2,"version":1}`},
		{"POST /subjects/p/versions", body(`syntax="proto3"; /* Gone. */ message M{int32 n=1;}`, asProtobuf), `{"id":3}`},
		{"GET /schemas/ids/3", "", body("syntax = \"proto3\";\n\nmessage M {\n  int32 n = 1;\n}\n", "")},
	})
	descriptor := send(t, s, "GET /schemas/ids/3/schema?format=serialized", "")
	converse(t, s, []step{{"POST /subjects/p?format=serialized", body(descriptor, asProtobuf), body(descriptor, `,"id":3`)}})
}

func TestWhatWasImportedCanBeUsedAndChanged(t *testing.T) {
	odd := func(more string) string {
		return `{"type":"record","name":"V","namespace":"shop-db","fields":[{"name":"a","type":"int"}` + more + `]}`
	}
	s := harness.Start(t, harness.Options{})
	converse(t, s, []step{
		{"POST /subjects/odd-value/versions", body(odd(""), ""), "!42201 Invalid schema"},
		{"PUT /mode", `{"mode":"IMPORT"}`, `{"mode":"IMPORT"}`},
		{"POST /subjects/odd-value/versions", body(odd(""), `,"id":7`), `{"id":7}`},
		{"DELETE /mode", "", `{"mode":"IMPORT"}`},
		{"POST /subjects/odd-value", body(odd(""), ""), `{"id":7}`},
		{"POST /subjects/odd-value/versions", body(odd(""), ""), `{"id":7}`},
		{"POST /subjects/odd-value/versions", body(odd(`,{"name":"b","type":"int"}`), ""), "!409"},
		{"POST /subjects/odd-value/versions", body(odd(`,{"name":"b","type":"int","default":0}`), ""), `{"id":8}`},
	})
	run(t, s, `{"value_base64":"AAAAAAcO"}`, "produce", "odd", "--json")
	if got := run(t, s, "", "consume", "odd", "--decode").Stdout; got != "{\"a\":7}\n" {
		t.Errorf("got %q", got)
	}
}
