package schemas

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
)

// run runs a command that must succeed.
func run(t *testing.T, s *harness.Server, stdin string, args ...string) harness.Outcome {
	t.Helper()
	outcome := harness.Run(t, s.Command(t, nil, args...), stdin)
	if outcome.Code != 0 {
		t.Fatalf("%v ended with %d: %s", args, outcome.Code, outcome.Stderr)
	}
	return outcome
}

func TestTheConsoleAndTheCommandLineDecodeRecords(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	guidHeader := func(key, subject, schema, indexes string) kgo.RecordHeader {
		var registered struct{ GUID string }
		must(0, json.Unmarshal([]byte(send(t, s, "POST /subjects/"+subject+"/versions", schema)), &registered))
		return kgo.RecordHeader{Key: key, Value: fmt.Appendf(nil, "\x01%s%s", must(hex.DecodeString(strings.ReplaceAll(registered.GUID, "-", ""))), indexes)}
	}
	converse(t, s, []step{
		{"POST /subjects/other/versions", body(`"string"`, ""), `{"id":1}`},
		{"POST /subjects/:.eu:f/versions", body(record("F", field("n", `"int"`)), ""), `{"id":1}`},
		{"POST /subjects/:.eu:t-value/versions", body(record("R", field("f", `"F"`)), references("F", "f", 1)), `{"id":2}`},
		{"POST /subjects/decoy/versions", anInt, `{"id":2}`},
	})
	key := guidHeader("__key_schema_id", "t-key", aLong, "")
	second := guidHeader("__value_schema_id", "p", proto(`message A {} message B { int32 b = 1; }`), "\x02\x02")
	referring := guidHeader("__value_schema_id", ":.eu:t-value", body(record("R", field("f", `"F"`)), references("F", "f", 1)), "")
	s.CreateTopic(t, "t", 1)
	must(s.Kafka(t, kgo.DefaultProduceTopic("t")).ProduceSync(harness.Context(t),
		&kgo.Record{Key: []byte("plain"), Value: []byte("\x00\x00\x00\x00\x02\x0e")},
		&kgo.Record{Key: []byte("\x54"), Value: []byte("\x08\x07"), Headers: []kgo.RecordHeader{key, second}},
		&kgo.Record{Value: []byte("\x10"), Headers: []kgo.RecordHeader{referring}},
		&kgo.Record{Value: []byte("\x00\x00\x00\x00\x63?")},
	).First())

	printed := run(t, s, "", "consume", "t", "--decode", "-K", "=")
	if want := "plain={\"f\":{\"n\":7}}\n42={\"b\":7}\n={\"f\":{\"n\":8}}\n=\x00\x00\x00\x00\x63?\n"; printed.Stdout != want || !strings.Contains(printed.Stderr, "offset 3") {
		t.Errorf("got %q, and the messages %q", printed.Stdout, printed.Stderr)
	}
	if got := run(t, s, "", "consume", "t", "--decode", "--json").Stdout; !strings.Contains(got, `"key":42,"value":{"b":7}`) {
		t.Errorf("got %s", got)
	}
	if got := run(t, s, "", "consume", "t", "--max", "1").Stdout; got != "\x00\x00\x00\x00\x02\x0e\n" {
		t.Errorf("without --decode, got %q", got)
	}
	converse(t, s, []step{{"GET /console/api/records?topic=t&partition=0&offset=0", "", `{"records":[
		{"key":{"kind":"text"},"value":{"schema":{"id":2,"subject":":.eu:t-value"},"text":"{\"f\":{\"n\":7}}"}},
		{"key":{"schema":{"id":3},"text":"42"},"value":{"schema":{"id":4},"text":"{\"b\":7}"}},
		{"key":{"kind":"null"},"value":{"kind":"decoded","bytes":1}},
		{"value":{"kind":"binary","problem":"It names schema 99, which is not in the registry."}}]}`}})
}
