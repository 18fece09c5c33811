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

func TestSubjectsFollowTheACLsOfTheirTopics(t *testing.T) {
	s, ctx := harness.Start(t, harness.Options{Env: []string{"SLUICE_ADMIN_PASSWORD=" + password}}), harness.Context(t)
	admin := kadm.NewClient(s.Kafka(t, kgo.SASL(scram.Auth{User: "admin", Pass: password}.AsSha256Mechanism())))
	for user, op := range map[string]kadm.ACLOperation{"writer": kadm.OpWrite, "reader": kadm.OpRead, "owner": kadm.OpAll} {
		must(admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: user, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}}))
		must(admin.CreateACLs(ctx, kadm.NewACLs().Allow("User:"+user).Topics("orders").ResourcePatternType(kadm.ACLPatternLiteral).Operations(op)))
	}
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
