package schemas

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func withProperties(schema, properties string) string {
	return body(schema, `,"metadata":{"properties":{`+properties+`}}`)
}

func TestSettingsAreChangedOneByOne(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	rules := `{"domainRules":[{"name":"r","kind":"CONDITION","mode":"WRITE","type":"CEL"}]}`
	rest := `"validateFields":false,"validateRules":true,"compatibilityPolicy":"STRICT","compatibilityGroup":"major",` +
		`"defaultMetadata":{"sensitive":["a"]},"overrideMetadata":{"sensitive":["b"]},"defaultRuleSet":` + rules + `,"overrideRuleSet":` + rules
	converse(t, s, []step{
		{"PUT /config/a", `{"normalize":true}`, `{"normalize":true,"compatibility":null}`},
		{"GET /config/a", "", `{"normalize":true,"compatibilityLevel":"BACKWARD"}`},
		{"PUT /config/a", `["FULL"]`, "!400 a JSON array where an object was expected"},
		{"PUT /config/a", `{"compatibility":null,"compatibilityLevel":"NONE"}`, `{"compatibility":"NONE"}`},
		{"PUT /config/a", `{"compatibility":"FULL","compatibilityLevel":"NONE"}`, `{"compatibility":"FULL"}`},
		{"PUT /config/a", `{` + rest + `}`, `{` + rest + `}`},
		{"PUT /config/a", `{"colour":"red"}`, "!42205 colour"},
		{"PUT /config/a", `{"normalize":"often"}`, "!400"},
		{"PUT /config/a", `{"compatibilityPolicy":"LENIENT"}`, "!42203 STRICT"},
		{"PUT /config/a", `{"defaultRuleSet":{"domainRules":[{"name":"r"}]}}`, "!42210 needs a type"},
		{"PUT /config/a", `{"defaultRuleSet":{"domainRules":[{"name":"` + strings.Repeat("é", 64) + `"}]}}`, "!42210 needs a type"},
		{"PUT /config/a", `{"defaultRuleSet":{"domainRules":[{"name":"` + strings.Repeat("é", 65) + `"}]}}`, "!42210 needs a name"},
	})
	s.Crash(t)
	converse(t, s, []step{
		{"GET /config/a", "", `{"normalize":true,"compatibilityLevel":"FULL",` + rest + `}`},
		{"PUT /config/a", `{"normalize":null}`, `{"normalize":null,"compatibility":"FULL"}`},
		{"DELETE /config/a", "", `{"compatibilityLevel":"FULL","compatibilityGroup":"major"}`},
		{"GET /config/a", "", "!40408"},
	})
}

func TestMetadataAndRules(t *testing.T) {
	rule := func(phase, fields string) string { return body(`"long"`, `,"ruleSet":{"`+phase+`":[`+fields+`]}`) }
	converse(t, harness.Start(t, harness.Options{}), []step{
		{"POST /subjects/a/versions", anInt, `{"id":1,"metadata":null}`},
		{"POST /subjects/a/versions", withProperties(`"int"`, `"owner":"x"`), `{"id":2,"version":2}`},
		{"POST /subjects/a/versions", anInt, `{"id":1}`},
		{"POST /subjects/a/versions", aLong, `{"id":3,"metadata":{"properties":{"owner":"x"}}}`},
		{"POST /subjects/a/versions", aLong, `{"id":3}`},
		{"POST /subjects/a", aLong, `{"id":3}`},
		{"POST /subjects/a", withProperties(`"long"`, `"owner":"y"`), "!40403"},
		{"POST /subjects/a/versions", `{"metadata":{"properties":{"owner":"y"}}}`, `{"id":4,"schema":"\"long\""}`},
		{"GET /subjects/a/metadata?key=owner&value=x", "", `{"version":3}`},
		{"GET /subjects/a/metadata?key=owner&value=z", "", "!40403"},

		{"POST /subjects/a/versions", rule("domainRules", `{"name":"r","type":"ENCRYPT","tags":["PII"]}`), `{"id":5}`},
		{"GET /schemas/ids/5", "", `{"metadata":{"properties":{"owner":"y"}},"ruleSet":{"domainRules":[{"name":"r","kind":"TRANSFORM","mode":"WRITEREAD","tags":["PII"]}]}}`},
		{"GET /schemas?ruleType=ENCRYPT", "", `[{"id":5}]`},
		{"POST /subjects/a/versions", rule("migrationRules", `{"name":"r","type":"T"}`), "!42210 UPGRADE"},
		{"POST /subjects/a/versions", rule("domainRules", `{"name":"1","type":"T"}`), "!42210 needs a name"},
		{"POST /subjects/a/versions", rule("domainRules", `{"name":"r","type":"T"},{"name":"r","type":"T"}`), "!42210 another"},
		{"POST /subjects/a/versions", body(`"double"`, `,"metadata":{},"ruleSet":{}`), `{"metadata":{"properties":null},"ruleSet":{"domainRules":null}}`},

		{"PUT /config/b", `{"defaultMetadata":{"properties":{"p":"default","q":"default"}},"overrideMetadata":{"properties":{"r":"override"}}}`, `{}`},
		{"POST /subjects/b/versions", withProperties(`"int"`, `"q":"own","r":"own"`), `{"id":7,"metadata":{"properties":{"p":"default","q":"own","r":"override"}}}`},
		{"POST /subjects/b/versions", withProperties(`"int"`, `"q":"own","r":"own"`), `{"id":7}`},
		{"POST /subjects/b", anInt, `{"id":7}`},
	})
}

func TestAVersionNumberMakesRegisteringConditional(t *testing.T) {
	converse(t, harness.Start(t, harness.Options{}), []step{
		{"POST /subjects/a/versions", body(`"int"`, `,"version":2`), "!42201 next version is 1"},
		{"POST /subjects/a/versions", body(`"int"`, `,"version":1`), `{"id":1,"metadata":{"properties":{"confluent:version":"1"}}}`},
		{"POST /subjects/a/versions", body(`"int"`, `,"version":-1`), `{"id":1}`},
		{"POST /subjects/a/versions", anInt, `{"id":1}`},
		{"POST /subjects/a", anInt, `{"id":1}`},
		{"POST /subjects/a/versions", body(`"int"`, `,"version":2`), `{"id":2,"version":2}`},
		{"POST /subjects/a/versions", aLong, `{"id":3,"metadata":{"properties":{"confluent:version":"3"}}}`},
	})
}

func TestCompatibilityGroups(t *testing.T) {
	converse(t, harness.Start(t, harness.Options{}), []step{
		{"PUT /config/a", `{"compatibilityGroup":"major"}`, `{"compatibilityGroup":"major"}`},
		{"POST /subjects/a/versions", withProperties(`"int"`, `"major":"1"`), `{"version":1}`},
		{"POST /subjects/a/versions", body(`"string"`, ""), "!409"},
		{"POST /compatibility/subjects/a/versions/latest", withProperties(`"string"`, `"major":2`), `{"is_compatible":true}`},
		{"POST /subjects/a/versions", withProperties(`"string"`, `"major":2`), `{"version":2}`},
		{"POST /subjects/a/versions", withProperties(`"bytes"`, `"major":"1"`), "!409 version 1"},
		{"POST /subjects/a/versions", withProperties(`"long"`, `"major":"1"`), `{"version":3}`},
	})
}

func TestReservedFields(t *testing.T) {
	const record = `{"type":"record","name":"R","fields":[{"name":"x","type":"int"}]}`
	converse(t, harness.Start(t, harness.Options{}), []step{
		{"POST /subjects/unchecked/versions", withProperties(record, `"confluent:reserved":"x"`), `{"id":1}`},
		{"PUT /config", `{"validateFields":true}`, `{"validateFields":true}`},
		{"POST /subjects/a/versions", withProperties(record, `"confluent:reserved":"y, x"`), `!409 has the field "x"`},
		{"POST /subjects/a/versions", withProperties(record, `"confluent:reserved":"y"`), `{"id":2}`},
		{"POST /compatibility/subjects/a/versions", withProperties(record, `"confluent:reserved":"z"`), `{"is_compatible":false}`},
	})
}

func TestAnotherSettingLeavesTheLevelInherited(t *testing.T) {
	converse(t, harness.Start(t, harness.Options{}), []step{
		{"PUT /config/:.__GLOBAL:", `{"compatibility":"FULL"}`, `{"compatibility":"FULL"}`},
		{"PUT /config", `{"validateFields":true}`, `{"compatibility":null}`},
		{"PUT /config/a", `{"normalize":true}`, `{"compatibility":null}`},
		{"POST /subjects/a/versions", anInt, `{"version":1}`},
		{"POST /subjects/a/versions", aLong, "!409 FULL"},
		{"PUT /config", `{"compatibility":"NONE"}`, `{"compatibility":"NONE"}`},
		{"GET /config/a", "", `{"normalize":true,"validateFields":null,"compatibilityLevel":"NONE"}`},
		{"POST /subjects/a/versions", aLong, `{"version":2}`},
	})
}
