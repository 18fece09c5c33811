package schemas

import (
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestContextsHaveSubjectsAndIDsOfTheirOwn(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	converse(t, s, []step{
		{"POST /subjects/:.:a/versions", anInt, `{"id":1}`},
		{"POST /subjects/:.eu:b/versions", aLong, `{"id":1}`},
		{"POST /contexts/eu/subjects/f/versions", aFixed, `{"id":2}`},
		{"POST /contexts/.eu/subjects/u/versions", usesF, `{"id":3,"references":[{"subject":"f"}]}`},
		{"POST /subjects/u/versions", usesF, "!42201 does not exist"},
		{"POST /subjects/v/versions", body(`"F"`, `,"references":[{"name":"F","subject":":.eu:f","version":1}]`), `{"id":2}`},
	})
	s.Crash(t)
	converse(t, s, []step{
		{"GET /contexts", "", `[".",".eu"]`},
		{"GET /subjects", "", `[":.eu:b",":.eu:f",":.eu:u","a","v"]`},
		{"GET /subjects?subjectPrefix=:.:", "", `["a","v"]`},
		{"GET /subjects?subjectPrefix=:.eu:f", "", `[":.eu:f"]`},
		{"GET /subjects?subjectPrefix=:*:u", "", `[":.eu:u"]`},
		{"GET /contexts/:.eu:/subjects", "", `[":.eu:b",":.eu:f",":.eu:u"]`},
		{"GET /schemas", "", `[{"subject":"a"},{"subject":"v"}]`},
		{"GET /schemas?subjectPrefix=:*:&limit=1", "", `[{"subject":":.eu:b"}]`},

		{"GET /schemas/ids/1/schema", "", `"int"`},
		{"GET /schemas/ids/1/schema?subject=:.eu:", "", `"long"`},
		{"GET /contexts/eu/schemas/ids/1/schema", "", `"long"`},
		{"GET /schemas/ids/1/schema?subject=b", "", `"long"`},
		{"GET /schemas/ids/1/schema?subject=unrelated", "", `"int"`},
		{"GET /schemas/ids/1?subject=:.eu:f", "", "!40403"},
		{"GET /schemas/ids/3", "", "!40403"},
		{"GET /schemas/ids/3?subject=:*:&referenceFormat=qualified", "", `{"references":[{"subject":":.eu:f"}]}`},
		{"GET /schemas/ids/1/versions?subject=b", "", `[{"subject":":.eu:b","version":1}]`},

		{"GET /subjects/b/versions/latest", "", `{"subject":":.eu:b"}`},
		{"GET /subjects/:*:b/versions/1", "", `{"subject":":.eu:b"}`},
		{"POST /subjects/u", usesF, `{"subject":":.eu:u","id":3}`},
		{"GET /subjects/b/versions", "", "!40401"},
		{"DELETE /subjects/b", "", "!40401"},
		{"GET /subjects/:.eu:f/versions/1/referencedby", "", `[2,3]`},
		{"DELETE /subjects/:.eu:f", "", "!42206"},

		{"POST /subjects/:.tmp:a/versions", anInt, `{"id":1}`},
		{"DELETE /subjects/:.tmp:a", "", `[1]`},
		{"DELETE /contexts/.tmp", "", "!42211"},
		{"DELETE /subjects/:.tmp:a?permanent=true", "", `[1]`},
		{"GET /contexts?contextPrefix=.t", "", `[".tmp"]`},
		{"DELETE /contexts/.tmp", "", ""},
		{"GET /contexts", "", `[".",".eu"]`},
		{"POST /subjects/:.tmp:a/versions", aLong, `{"id":2}`},
	})
}

func TestContextsHaveSettingsOfTheirOwn(t *testing.T) {
	converse(t, harness.Start(t, harness.Options{}), []step{
		{"PUT /config/:.:", `{"compatibility":"NONE"}`, `{"compatibility":"NONE"}`},
		{"GET /config", "", `{"compatibilityLevel":"NONE"}`},
		{"GET /config/:.eu:", "", "!40408"},
		{"GET /config/:.eu:a?defaultToGlobal=true", "", `{"compatibilityLevel":"BACKWARD"}`},
		{"PUT /config/:.__GLOBAL:", `{"compatibility":"FULL"}`, `{"compatibility":"FULL"}`},
		{"GET /config/:.eu:a?defaultToGlobal=true", "", `{"compatibilityLevel":"FULL"}`},
		{"PUT /contexts/eu/config", `{"compatibility":"FORWARD"}`, `{"compatibility":"FORWARD"}`},
		{"POST /subjects/:.eu:a/versions", aLong, `{"id":1}`},
		{"POST /subjects/:.eu:a/versions", anInt, `{"id":2}`},

		{"PUT /mode/:.eu:", `{"mode":"IMPORT"}`, "!42205 force=true"},
		{"PUT /mode/:.new:", `{"mode":"IMPORT"}`, `{"mode":"IMPORT"}`},
		{"POST /subjects/:.new:a/versions", body(`"int"`, `,"id":900`), `{"id":900}`},
		{"POST /subjects/a/versions", anInt, `{"id":1}`},
		{"PUT /mode", `{"mode":"READONLY"}`, `{"mode":"READONLY"}`},
		{"POST /subjects/:.eu:b/versions", anInt, `{"id":2}`},
		{"PUT /mode", `{"mode":"READONLY_OVERRIDE"}`, `{"mode":"READONLY_OVERRIDE"}`},
		{"POST /subjects/:.eu:c/versions", anInt, "!42205 READONLY_OVERRIDE"},
	})
}

func TestAliases(t *testing.T) {
	converse(t, harness.Start(t, harness.Options{}), []step{
		{"POST /subjects/:.eu:real/versions", anInt, `{"id":1}`},
		{"PUT /config/short", `{"alias":":.eu:real"}`, `{"alias":":.eu:real"}`},
		{"PUT /config/:.eu:near", `{"alias":"real"}`, `{"alias":"real"}`},
		{"PUT /config", `{"alias":"real"}`, "!42205 Only a subject"},
		{"POST /subjects/short/versions", aLong, `{"id":2,"version":2}`},
		{"GET /subjects/:.eu:near/versions", "", `[1,2]`},
		{"POST /subjects/short", anInt, `{"subject":":.eu:real","version":1}`},
		{"GET /schemas/ids/2/schema?subject=short", "", `"long"`},
		{"POST /compatibility/subjects/short/versions", anInt, `{"is_compatible":false}`},
		{"GET /subjects", "", `[":.eu:real"]`},
		{"GET /schemas?aliases=true&latestOnly=true", "", `[{"subject":":.eu:real","version":2,"aliases":["short"]}]`},
		{"DELETE /subjects/short/versions/2", "", `2`},
		{"PUT /config/loop", `{"alias":"loop"}`, `{"alias":"loop"}`},
		{"GET /subjects/loop/versions", "", "!40401"},
		{"DELETE /config/short", "", `{"alias":":.eu:real"}`},
		{"GET /subjects/short/versions", "", "!40401"},
	})
}
