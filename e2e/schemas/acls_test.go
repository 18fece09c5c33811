package schemas

import (
	"errors"
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
)

const password = "correct horse"

func as(user string) func(*http.Request) {
	return func(r *http.Request) { r.SetBasicAuth(user, password) }
}

// startWithUsers gives three users rights to the topic orders, and to no other.
func startWithUsers(t *testing.T) *harness.Server {
	s, ctx := harness.Start(t, harness.Options{Env: []string{"SLUICE_ADMIN_PASSWORD=" + password}}), harness.Context(t)
	admin := kadm.NewClient(s.Kafka(t, kgo.SASL(scram.Auth{User: "admin", Pass: password}.AsSha256Mechanism())))
	for user, op := range map[string]kadm.ACLOperation{"writer": kadm.OpWrite, "reader": kadm.OpRead, "owner": kadm.OpAll} {
		must(admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: user, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}}))
		must(admin.CreateACLs(ctx, kadm.NewACLs().Allow("User:"+user).Topics("orders").ResourcePatternType(kadm.ACLPatternLiteral).Operations(op)))
	}
	return s
}

func TestSubjectsFollowTheACLsOfTheirTopics(t *testing.T) {
	s, ctx := startWithUsers(t), harness.Context(t)
	converse(t, s, []step{{"GET /subjects", "", "!401 Basic"}, {"POST /subjects/orders-value/versions", anInt, "!401 Basic"}})
	converse(t, s, []step{{"POST /subjects/f/versions", aFixed, `{"id":1}`}}, as("admin"))
	converse(t, s, []step{
		{"POST /subjects/orders-value/versions", anInt, `{"id":2}`},
		{"POST /subjects/orders-key/versions", aLong, `{"id":3}`},
		{"POST /subjects/orders-key-value/versions", aLong, "!40301"},
		{"POST /subjects/orders-value/versions", usesF, `!40301 read the subject "f"`},
		{"DELETE /subjects/orders-key", "", "!40301"},
		{"PUT /config/orders-value", `{"compatibility":"NONE"}`, "!40301"},
	}, as("writer"))
	converse(t, s, []step{
		{"GET /subjects", "", `["orders-key","orders-value"]`},
		{"GET /schemas?subjectPrefix=f", "", `[]`},
		{"GET /schemas/ids/2/schema", "", `"int"`},
		{"GET /schemas/ids/1", "", "!40301"},
		{"GET /schemas/ids/1/subjects", "", "!40301"},
		{"GET /subjects/f/versions/1", "", "!40301"},
		{"GET /subjects/missing/versions", "", "!40301"},
		{"POST /subjects/f", aFixed, "!40301"},
		{"POST /compatibility/subjects/f/versions/1", aFixed, "!40301"},
		{"POST /subjects/orders-value/versions", aLong, "!40301"},
	}, as("reader"))
	converse(t, s, []step{
		{"DELETE /subjects/orders-key", "", `[1]`},
		{"PUT /config/orders-value", `{"compatibility":"FULL"}`, `{"compatibility":"FULL"}`},
		{"PUT /config", `{"compatibility":"NONE"}`, "!40301"},
		{"PUT /mode/orders-key", `{"mode":"IMPORT"}`, "!40301 the whole registry"},
	}, as("owner"))

	sdk := must(client.Dial(ctx, client.Config{Addresses: []string{s.Addr}, User: "reader", Password: password}))
	defer sdk.Close()
	_, getting := sdk.Schema(ctx, 1)
	_, registering := sdk.RegisterSchema(ctx, "orders-value", `"int"`)
	if must(sdk.Schema(ctx, 2)) != `"int"` || !errors.Is(getting, client.ErrUnauthorized) || !errors.Is(registering, client.ErrUnauthorized) {
		t.Errorf("got %v and %v", getting, registering)
	}
}

func TestACLsHoldThroughContextsAliasesAndGUIDs(t *testing.T) {
	s, secret := startWithUsers(t), guidOf(`"string"`)
	converse(t, s, []step{
		{"POST /subjects/secret/versions", body(`"string"`, ""), `{"id":1}`},
		{"POST /subjects/:.hidden:secret/versions", body(`"string"`, ""), `{"id":1}`},
		{"POST /subjects/:.eu:f/versions", aFixed, `{"id":1}`},
		{"POST /subjects/:.eu:orders-value/versions", usesF, `{"id":2}`},
		{"POST /subjects/:.eu:a-secret/versions", usesF, `{"id":2}`},
		{"POST /subjects/:.eu:user/versions", body(`"int"`, references("unused", "orders-value", 1)), `{"id":3}`},
		{"PUT /config/orders-key", `{"alias":"secret"}`, `{}`},
		{"PUT /config/:.eu:secret-alias", `{"alias":"orders-value"}`, `{}`},
	}, as("admin"))
	converse(t, s, []step{
		{"GET /contexts", "", `[".",".eu"]`},
		{"GET /subjects?subjectPrefix=:*:", "", `[":.eu:orders-value"]`},
		{"GET /schemas?subjectPrefix=:*:&aliases=true", "", `[{"subject":":.eu:orders-value","aliases":null}]`},
		{"GET /contexts/hidden/schemas", "", `[]`},
		{"GET /schemas/ids/2?subject=:.eu:", "", `{"subject":":.eu:orders-value"}`},
		{"GET /schemas/ids/2/subjects?subject=orders-value", "", `[":.eu:orders-value"]`},
		{"GET /subjects/orders-value/versions/1/referencedby", "", `[]`},
		{"GET /schemas/ids/2?subject=orders-value&format=resolved", "", "!40301"},
		{"GET /schemas/guids/" + secret, "", "!40301"},
		{"GET /schemas/guids/" + secret + "/ids", "", `[]`},
		{"GET /schemas/ids/1?subject=:*:", "", "!40301"},
		{"GET /schemas/ids/1?subject=:.hidden:", "", "!40301"},
		{"GET /schemas/ids/1?subject=:.hidden:secret", "", "!40301"},
		{"GET /schemas/ids/1?subject=orders-key", "", "!40301"},
		{"GET /subjects/:.:secret/versions", "", "!40301"},
		{"GET /subjects/:*:secret/versions/1", "", "!40301"},
		{"GET /subjects/:.orders:secret/versions", "", "!40301"},
		{"GET /subjects/:.eu:secret-alias/versions", "", "!40301"},
		{"GET /config/:.eu:secret-alias", "", "!40301"},
		{"GET /subjects/orders-key/versions/1", "", "!40301"},
		{"GET /subjects/orders-key/metadata", "", "!40301"},
		{"POST /subjects/orders-key", anInt, "!40301"},
		{"POST /subjects/orders-key/versions", anInt, "!40301"},
		{"POST /compatibility/subjects/orders-key/versions?verbose=true", anInt, "!40301"},
		{"DELETE /subjects/orders-key", "", "!40301"},
		{"PUT /config/orders-value", `{"alias":":.hidden:secret"}`, "!40301"},
		{"POST /subjects/:.hidden:orders/versions", body(`"int"`, references("s", "secret", 1)), "!40301"},
		{"PUT /config/:.eu:", `{"compatibility":"NONE"}`, "!40301"},
		{"PUT /contexts/eu/mode", `{"mode":"READONLY"}`, "!40301"},
		{"DELETE /contexts/hidden", "", "!40301"},
		{"POST /subjects/:.own:orders-value/versions", anInt, `{"id":1}`},
	}, as("owner"))
}
