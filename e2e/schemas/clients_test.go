package schemas

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/nativewire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func dial(s *harness.Server) *sr.Client {
	return must(sr.NewClient(sr.URLs(s.HTTPAddr), sr.HTTPClient(&http.Client{Timeout: harness.Patience})))
}

func user(more string) string {
	return `{"type":"record","name":"User","doc":"a user","fields":[{"name":"name","type":"string"}` + more + `]}`
}

func unspaced(text string) string { return strings.Join(strings.Fields(text), "") }

const withAge = `,{"name":"age","type":"int","default":-1}`

func TestFranzGoEvolvesEachLanguage(t *testing.T) {
	s, ctx := harness.Start(t, harness.Options{}), harness.Context(t)
	registry := dial(s)
	proto := func(fields string) string { return `syntax = "proto3"; message User { ` + fields + ` }` }
	object := func(age string) string { return `{"additionalProperties":false,"properties":{` + age + `}}` }
	for language, texts := range map[sr.SchemaType][3]string{
		sr.TypeAvro:     {user(""), user(withAge), user(`,{"name":"age","type":"boolean"}`)},
		sr.TypeProtobuf: {proto(""), proto("int32 age = 1;"), proto("string age = 1;")},
		sr.TypeJSON:     {object(""), object(`"age":{"type":"integer"}`), object(`"age":{"type":"string"}`)},
	} {
		subject := "users/" + language.String()
		for i, text := range texts[:2] {
			schema := sr.Schema{Schema: text, Type: language}
			created, found := must(registry.CreateSchema(ctx, subject, schema)), must(registry.LookupSchema(ctx, subject, schema))
			byID := must(registry.SchemaByID(ctx, created.ID))
			if created.Version != i+1 || found.ID != created.ID || unspaced(byID.Schema) != unspaced(text) || byID.Type != language {
				t.Errorf("created %+v, found %+v, and by id %+v", created, found, byID)
			}
		}
		broken := sr.Schema{Schema: texts[2], Type: language}
		if check := must(registry.CheckCompatibility(sr.WithParams(ctx, sr.Verbose), subject, -1, broken)); check.Is || !strings.Contains(fmt.Sprint(check.Messages), "age") {
			t.Errorf("%v: the check gave %+v", language, check)
		}
		_, err := registry.CreateSchema(ctx, subject, broken)
		if refusal, ok := errors.AsType[*sr.ResponseError](err); !ok || refusal.SchemaError() != sr.ErrIncompatibleSchema {
			t.Errorf("%v: got %v", language, err)
		}
		set := registry.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatNone}, subject)[0]
		must(registry.CreateSchema(ctx, subject, broken))
		if reset := registry.ResetCompatibility(ctx, subject)[0]; set.Err != nil || reset.Err != nil || reset.Level != sr.CompatNone {
			t.Errorf("set %+v, and reset %+v", set, reset)
		}
	}
	if all := must(registry.AllSchemas(ctx)); len(all) != 9 {
		t.Errorf("there are %d versions", len(all))
	}
}

func TestBothAPIsShareSchemasAndIDs(t *testing.T) {
	s, ctx := harness.Start(t, harness.Options{}), harness.Context(t)
	registry := dial(s)
	sdk := must(client.Dial(ctx, client.Config{Addresses: []string{s.Addr}}))
	defer sdk.Close()

	first := must(registry.CreateSchema(ctx, "users-value", sr.Schema{Schema: user("")}))
	var serde sr.Serde
	serde.Register(first.ID, map[string]any{}, sr.EncodeFn(func(v any) ([]byte, error) { return avro.MustParse(user("")).Encode(v) }))
	kafka := s.Kafka(t, kgo.AllowAutoTopicCreation(), kgo.ConsumeTopics("users"))
	must(kafka.ProduceSync(ctx, &kgo.Record{Topic: "users", Value: serde.MustEncode(map[string]any{"name": "zoë"})}).First())
	second := must(sdk.RegisterSchema(ctx, "users-value", user(withAge)))
	if again := must(sdk.RegisterSchema(ctx, "elsewhere", user(""))); int(again) != first.ID {
		t.Errorf("one schema has the ids %d and %d", first.ID, again)
	}
	s.Crash(t)

	id, payload, err := serde.DecodeID(harness.Poll(t, kafka, 1)[0].Value)
	writer, reader := must(sdk.Schema(ctx, int32(must(id, err)))), must(registry.SchemaByVersion(ctx, "users-value", -1))
	var got map[string]any
	must(must(avro.Resolve(avro.MustParse(writer), avro.MustParse(reader.Schema.Schema))).Decode(payload, &got))
	if fmt.Sprint(got) != "map[age:-1 name:zoë]" || reader.ID != int(second) || writer != user("") {
		t.Errorf("read %v with %+v, written with %s", got, reader, writer)
	}

	base := harness.Dial(t, s.Addr)
	for schema, want := range map[string]error{`"int"`: client.ErrIncompatible, `syntax = "proto3";`: client.ErrInvalid} {
		if _, err := sdk.RegisterSchema(ctx, "users-value", schema); !errors.Is(err, want) {
			t.Errorf("%s: got %v", schema, err)
		}
		refusal := harness.Native[*nativewire.Error](base, &nativewire.RegisterSchema{Subject: "users-value", Schema: schema})
		if !strings.HasPrefix(refusal.Message, "Failed to register schema: ") {
			t.Errorf("%s: got %q", schema, refusal.Message)
		}
	}
	_, err = sdk.Schema(ctx, 99)
	refusal := harness.Native[*nativewire.Error](base, &nativewire.GetSchema{ID: 99})
	if !errors.Is(err, client.ErrNotFound) || refusal.Message != "Failed to get schema: Schema ID 99 not found" {
		t.Errorf("got %v and %q", err, refusal.Message)
	}
}
