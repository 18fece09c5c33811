package schemas

import (
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/e2e/harness"
)

var (
	anInt  = body(`"int"`, "")
	aLong  = body(`"long"`, "")
	aFixed = body(`{"type":"fixed","name":"F","size":1}`, "")
	usesF  = body(`["null","F"]`, `,"references":[{"name":"F","subject":"f","version":-1}]`)
)

func TestVersionsAndDeletions(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	converse(t, s, []step{
		{"GET /subjects", "", `[]`},
		{"POST /subjects/a/versions", anInt, `{"id":1}`},
		{"POST /subjects/a/versions", body(` {"type": "int"}`, `,"metadata":null,"ruleSet":null,"references":[]`), `{"id":1}`},
		{"POST /subjects/a/versions", aLong, `{"id":2}`},
		{"POST /subjects/dir%2Fb.proto/versions/", "\ufeff" + anInt + "\r\n", `{"id":1}`},
		{"GET /subjects/", "", `["a","dir/b.proto"]`},
		{"GET /subjects?offset=1&limit=5", "", `["dir/b.proto"]`},
		{"GET /subjects/a/versions/latest", "", `{"subject":"a","version":2,"id":2,"schema":"\"long\""}`},
		{"GET /subjects/a/versions/1/schema", "", `"int"`},
		{"GET /schemas/ids/1/subjects", "", `["a","dir/b.proto"]`},
		{"GET /schemas?latestOnly=true&subjectPrefix=a", "", `[{"subject":"a","version":2,"id":2,"schema":"\"long\""}]`},
		{"POST /subjects/a", aFixed, "!40403"},
		{"POST /subjects/c", anInt, "!40401"},
		{"GET /subjects/a/versions/3", "", "!40402"},
		{"GET /subjects/a/versions/0", "", "!42202 The specified version '0' is not a valid version id"},

		{"DELETE /subjects/a/versions/2?permanent=true", "", "!40407"},
		{"DELETE /subjects/a/versions/latest", "", `2`},
		{"DELETE /subjects/a/versions/2", "", "!40406"},
		{"GET /subjects/a/versions", "", `[1]`},
		{"GET /schemas/ids/2", "", `{"schema":"\"long\""}`},
		{"POST /subjects/a", aLong, "!40403"},
		{"POST /subjects/a?deleted=True", aLong, `{"subject":"a","version":2,"id":2,"schema":"\"long\"","deleted":true}`},
		{"POST /subjects/a/versions", aLong, `{"id":2}`},
		{"GET /subjects/a/versions?deleted=true", "", `[1,3]`},
		{"DELETE /subjects/a?permanent=true", "", "!40405"},
		{"DELETE /subjects/a", "", `[1,3]`},
		{"DELETE /subjects/a", "", "!40404"},
		{"GET /subjects?deletedOnly=true", "", `["a"]`},
		{"DELETE /subjects/a?permanent=true", "", `[1,3]`},
	})
	s.Crash(t)
	converse(t, s, []step{
		{"GET /subjects?deleted=true", "", `["dir/b.proto"]`},
		{"GET /schemas/ids/1/versions", "", `[{"subject":"dir/b.proto","version":1}]`},
		{"GET /schemas/ids/2", "", "!40403"},
		{"POST /subjects/a/versions", aLong, `{"id":3}`},
	})
}

func TestReferences(t *testing.T) {
	converse(t, harness.Start(t, harness.Options{}), []step{
		{"POST /subjects/u/versions", usesF, "!42201 does not exist"},
		{"POST /subjects/f/versions", aFixed, `{"id":1}`},
		{"POST /subjects/u/versions", body(`{}`, `,"schemaType":"JSON","references":[{"name":"F","subject":"f","version":1}]`), "!42201 is AVRO"},
		{"POST /subjects/u/versions", usesF, `{"id":2}`},
		{"GET /schemas/ids/2", "", `{"references":[{"name":"F","subject":"f","version":1}],"schema":"[\"null\",\"F\"]"}`},
		{"GET /subjects/f/versions/1/referencedby", "", `[2]`},
		{"DELETE /subjects/f", "", "!42206 [2]"},
		{"DELETE /subjects/u", "", `[1]`},
		{"DELETE /subjects/f/versions/1", "", `1`},
		{"POST /subjects/u/versions", usesF, "!42201 deleted"},
		{"DELETE /subjects/f?permanent=true", "", "!42206"},
		{"DELETE /subjects/u?permanent=true", "", `[1]`},
		{"DELETE /subjects/f?permanent=true", "", `[1]`},
	})
}

func TestLevelsAndChecks(t *testing.T) {
	converse(t, harness.Start(t, harness.Options{}), []step{
		{"GET /config", "", `{"compatibilityLevel":"BACKWARD"}`},
		{"POST /compatibility/subjects/a/versions/latest", anInt, `{"is_compatible":true}`},
		{"POST /subjects/a/versions", aLong, `{"id":1}`},
		{"POST /compatibility/subjects/a/versions/1", anInt, `{"is_compatible":false}`},
		{"POST /compatibility/subjects/a/versions/2", anInt, "!40402"},
		{"POST /subjects/a/versions", anInt, "!409 written as long, read as int"},
		{"POST /subjects/a/versions", body(`{}`, `,"schemaType":"json"`), "!409 version 1 is AVRO"},
		{"GET /config/a", "", "!40408"},
		{"PUT /config/a", `{"compatibility":"sideways"}`, "!42203 FULL_TRANSITIVE"},
		{"PUT /config", `{"compatibility":"forward"}`, `{"compatibility":"FORWARD"}`},
		{"GET /config/a?defaultToGlobal=true", "", `{"compatibilityLevel":"FORWARD"}`},
		{"POST /compatibility/subjects/a/versions?verbose=true", anInt, `{"is_compatible":true,"messages":[]}`},
		{"PUT /config/a", `{"compatibility":"FULL"}`, `{"compatibility":"FULL"}`},
		{"POST /subjects/a/versions", anInt, "!409 FULL"},
		{"POST /subjects/a/versions", anInt, `!409 Schema being registered is incompatible with an earlier schema for subject "a"`},
		{"POST /compatibility/subjects/a/versions/latest", body(`"nope"`, ""), "!42201 Invalid schema"},
		{"POST /compatibility/subjects/a/versions/latest?verbose=true", body(`"nope"`, ""), `{"is_compatible":false}`},
		{"DELETE /config/a", "", `{"compatibilityLevel":"FULL"}`},
		{"POST /subjects/a/versions", anInt, `{"id":2}`},
	})
}

func TestModes(t *testing.T) {
	converse(t, harness.Start(t, harness.Options{}), []step{
		{"POST /subjects/a/versions", body(`"long"`, `,"id":70`), "!42205 not in IMPORT mode"},
		{"PUT /mode", `{"mode":"IMPORT"}`, `{"mode":"IMPORT"}`},
		{"POST /subjects/a/versions", aLong, "!42205 must bring its id"},
		{"POST /subjects/a/versions", body(`"long"`, `,"id":70,"version":4`), `{"id":70}`},
		{"POST /subjects/a/versions", body(`"long"`, `,"id":70,"version":4`), `{"id":70}`},
		{"POST /subjects/a/versions", body(`"int"`, `,"id":70,"version":5`), "!42205 a different schema"},
		{"POST /subjects/a/versions", body(`"int"`, `,"id":9,"version":4`), "!42205 has the id 70"},
		{"POST /subjects/a/versions", body(`"int"`, `,"id":9,"version":7`), `{"id":9}`},
		{"POST /subjects/b/versions", body(`"int"`, `,"id":12`), `{"id":12}`},
		{"POST /subjects/a/versions", body(`"null"`, `,"id":3,"version":1,"deleted":true`), `{"id":3}`},
		{"DELETE /mode", "", `{"mode":"IMPORT"}`},
		{"POST /subjects/b/versions", anInt, `{"id":12}`},
		{"POST /subjects/a/versions", body(`"double"`, ""), `{"id":71}`},
		{"GET /subjects/a/versions", "", `[4,7,8]`},
		{"PUT /mode/a", `{"mode":"IMPORT"}`, "!42205 force=true"},
		{"PUT /mode/a", `{"mode":"frozen"}`, "!42204"},
		{"GET /mode/a", "", "!40409"},
		{"PUT /mode/a", `{"mode":"READONLY"}`, `{"mode":"READONLY"}`},
		{"POST /subjects/a/versions", aLong, `{"id":70}`},
		{"POST /subjects/a/versions", aFixed, "!42205 READONLY"},
		{"DELETE /subjects/a", "", "!42205 READONLY"},
		{"PUT /mode/a?force=true", `{"mode":"IMPORT"}`, `{"mode":"IMPORT"}`},
		{"PUT /mode", `{"mode":"READONLY_OVERRIDE"}`, `{"mode":"READONLY_OVERRIDE"}`},
		{"DELETE /subjects/a", "", "!42205 READONLY_OVERRIDE"},
	})
}

func TestBadRequests(t *testing.T) {
	converse(t, harness.Start(t, harness.Options{}), []step{
		{"POST /subjects/a/versions", `{"schema":`, "!400 not the JSON"},
		{"POST /subjects/a/versions", `{"schema":{"type":"int"}}`, "!400 must be a string"},
		{"POST /subjects/a/versions", `{}`, "!42201 empty"},
		{"POST /subjects/a/versions", body(`"int"`, `,"schemaType":"XML"`), "!42201 AVRO, JSON or PROTOBUF"},
		{"POST /subjects/a/versions", body(`"int"`, `,"metadata":{"properties":{"a":[]}}`), "!400 must be a string"},
		{"POST /subjects/a/versions", body(`"int"`, `,"metadata":{"sensitive":["`+strings.Repeat("x", 1<<18)+`"]}`), "!42209 metadata"},
		{"POST /subjects/a/versions", body(`"int"`, `,"propagateSchemaTags":true`), "!400 tags"},
		{"POST /subjects/a/versions", body(`"int"`+strings.Repeat(" ", 1<<20), ""), "!42209 the limit is 1048576"},
		{"POST /subjects/a%0Ab/versions", anInt, "!42208"},
		{"POST /subjects/:.other:/versions", anInt, "!42208 needs a name"},
		{"POST /subjects/:*:a/versions", anInt, "!42208 cannot hold subjects"},
		{"POST /subjects/:.__GLOBAL:a/versions", anInt, "!42208 cannot hold subjects"},
		{"GET /contexts/a:b/subjects", "", "!400 colon"},
		{"GET /exporters", "", "!404 does not offer"},
		{"GET /subjects/a/nothing", "", "!404 does not offer"},
		{"PUT /subjects/a", "", "!405 does not offer PUT"},
	})
}

func TestWhatToolsAskFirst(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	cluster := must(kadm.NewClient(s.Kafka(t)).BrokerMetadata(harness.Context(t))).Cluster
	converse(t, s, []step{
		{"GET /", "", `{}`},
		{"GET /v1/metadata/id", "", `{"scope":{"path":[],"clusters":{"kafka-cluster":"` + cluster + `"}}}`},
		{"GET /v1/metadata/version", "", `{"version":"8.1.0"}`},
	})
	asBrowser := func(r *http.Request) { r.Header.Set("Accept", "text/html,*/*;q=0.8") }
	if page := send(t, s, "GET /", "", asBrowser); !strings.Contains(page, "<html") {
		t.Errorf("a browser got %s", page)
	}
	converse(t, s, []step{{"GET /subjects", "", "!403 http_hosts"}}, func(r *http.Request) { r.Host = "other.example" })
}
