package registry_test

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/store/disk"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newEngine(t *testing.T) engine.Engine {
	e := must(embedded.Open(disk.NewMem(), embedded.DefaultOptions()))
	t.Cleanup(func() { e.Close() })
	return e
}

func gateway(t *testing.T, e engine.Engine, maxBytes int64) registry.Access {
	s := must(state.Open(t.Context(), state.Options{Engine: e, Shared: true}))
	t.Cleanup(s.Close)
	return must(registry.Open(s, maxBytes)).As(nil)
}

func under(subject, text string, references ...registry.Reference) registry.Registration {
	return registry.Registration{Subject: subject, Schema: registry.Schema{Text: text, References: references}}
}

func record(fields string) string { return `{"type":"record","name":"R","fields":[` + fields + `]}` }

func levelOf(level registry.Level) registry.ConfigChange {
	return registry.ConfigChange{"compatibilityLevel": fmt.Appendf(nil, "%q", level)}
}

func code[T any](_ T, err error) registry.Code {
	if err == nil {
		return 0
	}
	return registry.CodeOf(err)
}

func TestGatewaysNeverShareAnID(t *testing.T) {
	e := newEngine(t)
	gateways := []registry.Access{gateway(t, e, 1<<20), gateway(t, e, 1<<20), gateway(t, e, 1<<20)}
	var all sync.WaitGroup
	for g, a := range gateways {
		all.Go(func() {
			for i := range 10 {
				text := record(fmt.Sprintf(`{"name":"f%d_%d","type":"int","default":0}`, g, i))
				id := must(a.Register(t.Context(), under("s", text))).ID
				if got := must(gateways[(g+1)%3].ByID(t.Context(), id, "")).Text; got != text {
					t.Errorf("id %d is %s here, and %s on the next gateway", id, text, got)
				}
			}
		})
	}
	all.Wait()
	versions := must(gateway(t, e, 1<<20).Versions(t.Context(), "s", registry.Live))
	for i, v := range versions {
		if want := int32(i + 1); v.Number != want || v.ID != want || len(versions) != 30 {
			t.Fatalf("version %d of %d has the id %d", v.Number, len(versions), v.ID)
		}
	}
}

// Each schema can follow the first, and neither can follow the other.
func TestRacingVersionsAreComparedWithEachOther(t *testing.T) {
	e := newEngine(t)
	gateways := []registry.Access{gateway(t, e, 1<<20), gateway(t, e, 1<<20)}
	for round := range 10 {
		subject := fmt.Sprint("s", round)
		must(gateways[0].Register(t.Context(), under(subject, record(""))))
		var all sync.WaitGroup
		codes := make([]registry.Code, 2)
		for g, field := range []string{`"int","default":0`, `"string","default":""`} {
			all.Go(func() {
				codes[g] = code(gateways[g].Register(t.Context(), under(subject, record(`{"name":"x","type":`+field+`}`))))
			})
		}
		all.Wait()
		slices.Sort(codes)
		if codes[0] != 0 || codes[1] != registry.CodeIncompatible {
			t.Fatalf("got the codes %v", codes)
		}
	}
}

func TestLevels(t *testing.T) {
	a := gateway(t, newEngine(t), 1<<20)
	// Each change is named for what its third version cannot do.
	changes := map[string][3]string{
		"read the second":       {`"int"`, `"long"`, `"int"`},
		"be read by the second": {`"long"`, `"int"`, `"long"`},
		"read the first":        {`"long"`, `"int"`, `{"type":"int","note":1}`},
		"be read by the first":  {`"int"`, `"long"`, `{"type":"long","note":1}`},
	}
	for level, refused := range map[registry.Level][]string{
		"NONE":                nil,
		"BACKWARD":            {"read the second"},
		"BACKWARD_TRANSITIVE": {"read the second", "read the first"},
		"FORWARD":             {"be read by the second"},
		"FORWARD_TRANSITIVE":  {"be read by the second", "be read by the first"},
		"FULL":                {"read the second", "be read by the second"},
		"FULL_TRANSITIVE":     {"read the second", "be read by the second", "read the first", "be read by the first"},
	} {
		for name, types := range changes {
			subject := string(level) + " " + name
			version := func(i int) registry.Registration {
				return under(subject, record(fmt.Sprintf(`{"name":"x","doc":"%d","type":%s}`, i, types[i])))
			}
			must(a.SetConfig(t.Context(), subject, levelOf("none")))
			must(a.Register(t.Context(), version(0)))
			must(a.Register(t.Context(), version(1)))
			must(a.SetConfig(t.Context(), subject, levelOf(level)))
			reasons := must(a.Check(t.Context(), subject, registry.AsRegistering, version(2).Schema))
			got := code(a.Register(t.Context(), version(2)))
			if want := slices.Contains(refused, name); want != (len(reasons) > 0) || want != (got == registry.CodeIncompatible) {
				t.Errorf("%s: got the code %d and the reasons %q", subject, got, reasons)
			}
		}
	}
}

func TestAFullRegistryRefusesUntilSomethingIsRemoved(t *testing.T) {
	a, ctx := gateway(t, newEngine(t), 50_000), t.Context()
	large := func(subject string) registry.Registration {
		return under(subject, `{"type":"int","note":"`+strings.Repeat(subject, 20_000)+`"}`)
	}
	must(a.Register(ctx, large("a")))
	if _, err := a.Register(ctx, large("b")); err == nil || !strings.Contains(err.Error(), "limits.schema_memory") {
		t.Fatalf("got %v", err)
	}
	must(a.DeleteSubject(ctx, "a", false))
	must(a.DeleteSubject(ctx, "a", true))
	if id := must(a.Register(ctx, large("b"))).ID; id != 2 {
		t.Errorf("got the id %d", id)
	}
}

func TestDecode(t *testing.T) {
	a, ctx := gateway(t, newEngine(t), 1<<20), t.Context()
	for i, c := range []struct {
		language                 registry.Type
		schema, indexes, payload string
	}{
		{registry.Avro, record(`{"name":"n","type":"int"}`), "", "\x0e"},
		{registry.Protobuf, `syntax = "proto3"; message M { int32 n = 1; }`, "\x00", "\x08\x07"},
		{registry.JSON, `{"type":"object"}`, "", `{ "n": 7 }`},
	} {
		v := must(a.Register(ctx, registry.Registration{Subject: string(c.language), Schema: registry.Schema{Type: c.language, Text: c.schema}}))
		id, guid := "\x00\x00\x00\x00"+string(rune(i+1)), "\x01"+string(must(hex.DecodeString(strings.ReplaceAll(v.GUID, "-", ""))))
		for _, name := range []string{id, guid} {
			inData, _ := registry.Unframe(nil, []byte(name+c.indexes+c.payload))
			inHeader, _ := registry.Unframe([]byte(name+c.indexes), []byte(c.payload))
			for _, frame := range []registry.Frame{inData, inHeader} {
				if got := must(a.Decode(ctx, frame, "")); string(got.JSON) != `{"n":7}` || got.Type != c.language || got.ID != v.ID {
					t.Errorf("%s: got %s", c.language, got.JSON)
				}
				if got := code(a.As(func(registry.Action, string) bool { return false }).Decode(ctx, frame, "")); got != registry.CodeForbidden {
					t.Errorf("%s: a user without rights got the code %d", c.language, got)
				}
				frame.Payload = frame.Payload[:len(frame.Payload)-1]
				if got := code(a.Decode(ctx, frame, "")); got != registry.CodeBadRequest {
					t.Errorf("%s: a cut record gave the code %d", c.language, got)
				}
			}
		}
	}
	for _, c := range [][2][]byte{{nil, []byte("plain text")}, {nil, {0, 0, 0, 0}}, {{1, 2, 3}, {0, 0, 0, 0, 1}}, {{0, 0, 0, 0, 1}, nil}} {
		if frame, ok := registry.Unframe(c[0], c[1]); ok {
			t.Errorf("the header %q and the data %q gave %v", c[0], c[1], frame)
		}
	}
}
