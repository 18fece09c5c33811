package schemas

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

var asMover = []string{"--from-user", "mover", "--from-password-file", "-"}

// otherwiseWritten stands for a canonical form that differs from ours.
const otherwiseWritten = `{"type": "double"}`

func TestImportFromConfluent(t *testing.T) {
	source := &confluent{
		versions: []held{
			{"a-user", 1, 2, body(`["null","F"]`, references("F", "z/f.avsc", 3)), false},
			{"gone", 1, 7, body(`"string"`, ""), true},
			{"numbers", 1, 3, anInt, true},
			{"numbers", 2, 4, withProperties(`"long"`, `"owner":"x"`), false},
			{"numbers", 5, 8, body(otherwiseWritten, `,"guid":"`+guidOf(otherwiseWritten)+`"`), false},
			{"odd", 1, 5, body(record("a-b.R", field("n", `"int","default":"none"`)), ""), false},
			{"z/f.avsc", 3, 9, aFixed, false},
			{":.eu:numbers", 1, 3, body(`{"type":"string"}`, asJSON), false},
		},
		configs: map[string]string{
			"":        `{"compatibilityLevel":"FULL","normalize":true}`,
			":.eu:":   `{"compatibilityLevel":"FORWARD"}`,
			"numbers": `{"compatibilityLevel":"NONE","compatibilityGroup":"major"}`,
		},
		maxID: 40,
	}
	args, s := slices.Concat(source.start(t), asMover), harness.Start(t, harness.Options{})
	for range 2 {
		if got := run(t, s, password, args...).Stderr; !strings.Contains(got, "8 version(s), 2 of them soft-deleted, of 6 subject(s) in 2 context(s)") {
			t.Errorf("it said %s", got)
		}
		converse(t, s, []step{
			{"GET /subjects", "", `[":.eu:numbers","a-user","numbers","odd","z/f.avsc"]`},
			{"GET /subjects/numbers/versions", "", `[2,5]`},
			{"GET /subjects/numbers/versions?deleted=true", "", `[1,2,5]`},
			{"GET /schemas/ids/7/schema", "", `"string"`},
			{"GET /schemas/ids/4", "", `{"metadata":{"properties":{"owner":"x"}}}`},
			{"GET /schemas/ids/3?subject=:.eu:", "", `{"schemaType":"JSON"}`},
			{"GET /schemas/guids/" + guidOf(otherwiseWritten), "", body(otherwiseWritten, "")},
			{"POST /subjects/numbers", body(`"double"`, ""), `{"id":8}`},
			{"GET /config", "", source.configs[""]},
			{"GET /config/:.eu:", "", source.configs[":.eu:"]},
			{"GET /config/numbers", "", source.configs["numbers"]},
			{"GET /mode", "", `{"mode":"READWRITE"}`},
			{"GET /mode/:.eu:", "", "!40409"},
		})
	}

	source.versions[3].deleted = true
	source.versions = append(source.versions, held{"numbers", 6, 41, body(`"float"`, ""), false})
	source.configs["numbers"], source.maxID = `{"compatibilityLevel":"FULL"}`, 50
	run(t, s, password, append(source.start(t), "--from-token-file", "-")...)
	converse(t, s, []step{
		{"GET /subjects/numbers/versions", "", `[5,6]`},
		{"GET /config/numbers", "", `{"compatibilityLevel":"FULL","compatibilityGroup":null}`},
		{"POST /subjects/new/versions", body(`"bytes"`, ""), `{"id":51}`},
	})
}

func TestAnImportThatIsNotWholeFails(t *testing.T) {
	fails := func(s *harness.Server, args []string, password string, code int, words ...string) {
		t.Helper()
		got := harness.Run(t, s.Command(t, nil, args...), password)
		missing := slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(got.Stderr, w) })
		if got.Code != code || missing || strings.Contains(got.Stderr, "horse") {
			t.Errorf("%v ended with %d: %s", args, got.Code, got.Stderr)
		}
	}
	source := &confluent{versions: []held{
		{"clash", 1, 1, aLong, false},
		{"fine", 1, 2, aFixed, false},
		{"dangling", 1, 3, body(`"G"`, references("G", "removed", 1)), true},
		{"misnamed", 1, 4, body(`"null"`, `,"guid":"`+guidOf("other")+`"`), false},
		{"unknown", 1, 5, body(`<a/>`, `,"schemaType":"XML"`), false},
	}}
	anonymous, s := source.start(t), harness.Start(t, harness.Options{})
	args := slices.Concat(anonymous, asMover)
	converse(t, s, []step{{"POST /subjects/own/versions", anInt, `{"id":1}`}})

	fails(s, args, "wrong horse", harness.ExitDenied, "read the source")
	fails(s, slices.Concat(anonymous[:4], asMover), password, harness.ExitFailure, "certificate")
	fails(s, []string{"schema", "import", "--from", "mover:horse@nowhere"}, "", harness.ExitUsage, "https://")
	fails(s, []string{"schema", "import", "--from", strings.Replace(anonymous[3], "//", "//mover:horse@", 1)}, "", harness.ExitFailure, "certificate")
	fails(s, []string{"schema", "import", "--from", anonymous[3] + "/contexts/.eu"}, "", harness.ExitUsage, "all contexts")
	fails(s, args, password, harness.ExitFailure, "4 fault(s)", "id 1 belongs to a different schema", `"removed"`, "has the GUID", "XML")
	converse(t, s, []step{
		{"GET /subjects", "", `["fine","misnamed","own"]`},
		{"POST /subjects/new/versions", body(`"bytes"`, ""), `{"id":6}`},
		{"PUT /mode", `{"mode":"READONLY"}`, `{"mode":"READONLY"}`},
	})
	fails(s, args, password, harness.ExitFailure, "READONLY")

	short := &confluent{versions: []held{{"a", 1, 1, anInt, false}, {"a", 2, 2, aLong, false}}, unlisted: 1}
	fails(s, slices.Concat(short.start(t), asMover), password, harness.ExitFailure, `version 2 of "a"`)

	changing, pages := &confluent{versions: []held{{"a", 1, 1, anInt, false}}}, 0
	changing.onListing = func() {
		pages++
		changing.versions[0].deleted = pages > 4
	}
	fails(harness.Start(t, harness.Options{}), slices.Concat(changing.start(t), asMover), password, harness.ExitFailure, "changed meanwhile")
}

func TestImportFromAnotherSluice(t *testing.T) {
	source, target := harness.Start(t, harness.Options{}), harness.Start(t, harness.Options{})
	converse(t, source, []step{
		{"POST /subjects/:.eu:f/versions", aFixed, `{"id":1}`},
		{"POST /subjects/u/versions", body(`"F"`, references("F", ":.eu:f", 1)), `{"id":1}`},
		{"POST /subjects/p/versions", proto(`message M { int32 n = 1; }`), `{"id":2}`},
		{"POST /subjects/hidden/versions", body(`"int"`, `,"version":1,"ruleSet":{"encodingRules":[{"name":"r","type":"T"}]}`), `{"id":3}`},
		{"POST /subjects/removed/versions", aLong, `{"id":4}`},
		{"DELETE /subjects/removed", "", `[1]`},
		{"DELETE /subjects/removed?permanent=true", "", `[1]`},
		{"DELETE /subjects/u", "", `[1]`},
		{"PUT /config/hidden", `{"alias":"p"}`, `{}`},
		{"PUT /config/short", `{"alias":":.eu:f"}`, `{}`},
		{"PUT /config/:.__GLOBAL:", `{"defaultMetadata":{"sensitive":["x"]}}`, `{}`},
		{"PUT /mode", `{"mode":"READONLY_OVERRIDE"}`, `{}`},
	})
	for range 2 {
		got := run(t, target, "", "schema", "import", "--from", "http://"+source.HTTPAddr, "--json").Stdout
		if got != `{"contexts":2,"subjects":4,"versions":4,"deleted":1,"faults":[]}`+"\n" {
			t.Errorf("it printed %s", got)
		}
	}
	times := regexp.MustCompile(`"ts":\d+`)
	for _, path := range []string{"/schemas?subjectPrefix=:*:&deleted=true&aliases=true", "/schemas/ids/1?fetchMaxId=true", "/config/:.__GLOBAL:"} {
		want, got := send(t, source, "GET "+path, ""), send(t, target, "GET "+path, "")
		if times.ReplaceAllString(got, "") != times.ReplaceAllString(want, "") {
			t.Errorf("%s is\n%s\nand was\n%s", path, got, want)
		}
	}
}

func TestAnImportKeepsALevelThatTheFallbackWouldWeaken(t *testing.T) {
	source := &confluent{
		versions: []held{{"a", 1, 1, anInt, false}},
		configs:  map[string]string{"": `{"compatibilityLevel":"BACKWARD"}`, ":.__GLOBAL:": `{"compatibilityLevel":"NONE"}`},
	}
	s := harness.Start(t, harness.Options{})
	run(t, s, password, slices.Concat(source.start(t), asMover)...)
	converse(t, s, []step{
		{"GET /config/:.__GLOBAL:", "", `{"compatibilityLevel":"NONE"}`},
		{"POST /subjects/a/versions", body(`"string"`, ""), "!409 BACKWARD"},
	})
}
