package schemas

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func record(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func field(name, rest string) string { return fmt.Sprintf(`{"name":%q,"type":%s}`, name, rest) }

func decimal(precision, scale int) string {
	return record("R", field("n", fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, scale)))
}

func proto(text string) string { return body("syntax = \"proto3\";\n"+text, asProtobuf) }

func closed(names ...string) string {
	return `{"type":"object","additionalProperties":false,"properties":{"` + strings.Join(names, `":{"type":"string"},"`) + `":{"type":"string"}}}`
}

// references takes a name, a subject and a version for each.
func references(all ...any) string {
	list := strings.Repeat(`,{"name":%q,"subject":%q,"version":%d}`, len(all)/3)
	return fmt.Sprintf(`,"references":[`+list[1:]+`]`, all...)
}

// Each case has the outcome that it has in Confluent Schema Registry 8.1.0. It runs in a context of its own.
func TestWhatConfluentsClientsSend(t *testing.T) {
	const register, lookUp = "POST /subjects/s/versions", "POST /subjects/s"
	accepted := func(bodies ...string) (steps []step) {
		for i, body := range bodies {
			steps = append(steps, step{register, body, fmt.Sprintf(`{"version":%d}`, i+1)})
		}
		return steps
	}
	found := func(stored, asked string) []step { return append(accepted(stored), step{lookUp, asked, `{"id":1}`}) }
	a, inner := field("a", `"int"`), record("n.Inner", field("x", `"int"`))

	s := harness.Start(t, harness.Options{})
	for name, steps := range map[string][]step{
		"avro nullable field without a default": append(accepted(body(record("R", a), "")),
			step{"POST /compatibility/subjects/s/versions/latest", body(record("R", a, field("b", `["null","string"]`)), ""), `{"is_compatible":false}`}),
		"avro decimal with a scale above its precision": accepted(body(decimal(64, 127), "")),
		"avro decimal whose precision grows":            accepted(body(decimal(10, 2), ""), body(decimal(12, 2), "")),
		"avro alias that is the name of a field":        accepted(body(record("R", field("a", `"int","aliases":["b"]`), field("b", `"int"`)), "")),
		"avro lookup without an empty list of aliases":  found(body(record("R", field("a", `"int","aliases":[]`)), ""), body(record("R", a), "")),
		"avro lookup with a reference written out": {
			{"POST /subjects/inner/versions", body(inner, ""), `{"id":1}`},
			{register, body(record("n.Outer", field("i", `"n.Inner"`)), references("n.Inner", "inner", 1)), `{"id":2}`},
			{lookUp, body(record("n.Outer", field("i", inner)), ""), `{"id":2}`},
		},
		"avro references to two versions of a third": {
			{"POST /subjects/common/versions", body(record("n.common"), ""), `{"version":1}`},
			{"POST /subjects/common/versions", body(record("n.common", field("x", `"int","default":0`)), ""), `{"version":2}`},
			{"POST /subjects/a/versions", body(record("n.a", field("c", `"n.common"`)), references("n.common", "common", 1)), `{"version":1}`},
			{"POST /subjects/b/versions", body(record("n.b", field("c", `"n.common"`)), references("n.common", "common", 2)), `{"version":1}`},
			{register, body(`["n.a","n.b"]`, references("n.a", "a", 1, "n.b", "b", 1)), `{"version":1}`},
		},
		"avro import of a namespace with a hyphen": {
			{"PUT /mode/s", `{"mode":"IMPORT"}`, `{"mode":"IMPORT"}`},
			{register, body(record("shop-db.orders.Value", a), `,"id":5,"version":1`), `{"id":5}`},
		},
		"protobuf map as Java prints it": accepted(proto(`message Order { repeated LabelsEntry labels = 1;
			message LabelsEntry { option map_entry = true; string key = 1; string value = 2; } }`)),
		"protobuf field_meta without its import": accepted(proto(
			`message Row { int32 n = 1 [(confluent.field_meta) = { params: [{ key: "connect.type", value: "int16" }] }]; }`)),
		"protobuf lookup with the oneof last": found(
			proto(`message Pay { oneof how { string card = 1; string iban = 2; } int64 cents = 3; }`),
			proto(`message Pay { int64 cents = 3; oneof how { string card = 1; string iban = 2; } }`)),
		"json required property with a default": accepted(body(closed("a"), asJSON), body(
			`{"type":"object","additionalProperties":false,"required":["b"],"properties":{"a":{"type":"string"},"b":{"type":"string","default":"x"}}}`, asJSON)),
		"json branch of a oneOf that gains a property": accepted(
			body(`{"oneOf":[`+closed("a")+`,`+closed("b")+`]}`, asJSON), body(`{"oneOf":[`+closed("a", "z")+`,`+closed("b")+`]}`, asJSON)),
		"full answer to registering": {{register, body(record("R"), ""), body(record("R"), `,"version":1,"guid":"`+guidOf(record("R"))+`"`)}},
		"normalize alone":            {{"PUT /config/s", `{"normalize":true}`, `{"normalize":true}`}},
		"level under both names":     {{"PUT /config/s", `{"compatibility":"FULL","compatibilityLevel":"FULL"}`, `{"compatibility":"FULL"}`}},
		"default context by name":    {{"POST /subjects/:.:s/versions", anInt, `{"id":1}`}, {"GET /subjects/:.:s/versions", "", `[1]`}},
		"verbose check of an invalid schema": append(accepted(anInt),
			step{"POST /compatibility/subjects/s/versions/latest?verbose=true", body(`"nope"`, ""), `{"is_compatible":false}`}),
	} {
		t.Run(name, func(t *testing.T) {
			for i := range steps {
				steps[i][0] = strings.Replace(steps[i][0], " ", " /contexts/"+strings.ReplaceAll(name, " ", "-"), 1)
			}
			converse(t, s, steps)
		})
	}
}
