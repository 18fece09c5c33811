package ephemeral

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/sluice/sluice/e2e/harness"
)

// eventSchemas take a number, which makes each schema a new one.
var eventSchemas = []struct{ language, text string }{
	{"avro", `{"type": "record", "name": "Event%d", "fields": [{"name": "id", "type": "long"}, {"name": "name", "type": "string"}]}`},
	{"protobuf", `syntax = "proto3"; message Event%d { int64 id = 1; string name = 2; }`},
	{"json", `{"type": "object", "title": "Event%d", "properties": {"id": {"type": "integer"}, "name": {"type": "string"}}}`},
}

// projectFile has four users with ACLs, and that many topics, each with a schema and 50 records.
func projectFile(b *testing.B, topics int) string {
	var file strings.Builder
	for i := range 4 {
		fmt.Fprintf(&file, "[[users]]\nname = 'user%d'\npassword_file = 'password'\n", i)
		fmt.Fprintf(&file, "[[acls]]\nprincipal = 'user%d'\ntopic = 'topic0'\ngroup = 'billing'\noperations = ['read']\n", i)
	}
	for i := range topics {
		schema := eventSchemas[i%len(eventSchemas)]
		fmt.Fprintf(&file, "[[topics]]\nname = 'topic%d'\npartitions = 3\nseed = {file = 'events.json', value_schema = 'topic%[1]d-value'}\n", i)
		fmt.Fprintf(&file, "[[schemas]]\nsubject = 'topic%d-value'\ntype = '%s'\ntext = '%s'\n", i, schema.language, fmt.Sprintf(schema.text, i))
	}
	path := stateFile(b, file.String())
	for name, content := range map[string]string{"password": password, "events.json": strings.Repeat(`{"id": 1, "name": "first"}`+"\n", 50)} {
		must(b, os.WriteFile(filepath.Join(filepath.Dir(path), name), []byte(content), 0o600))
	}
	return path
}

// BenchmarkReset times a reset with logins on, after a test's work, while its client is still connected.
// In the same run it times what a reset saves: ending the process and starting another.
func BenchmarkReset(b *testing.B) {
	for _, topics := range []int{0, 20, 50} {
		b.Run(fmt.Sprintf("%d topics", topics), func(b *testing.B) {
			server := harness.Start(b, harness.Options{Ephemeral: true, Env: withLogins, Args: []string{"--apply", projectFile(b, topics)}})
			afterWork := func(step func()) float64 {
				client := server.Kafka(b, kgo.AllowAutoTopicCreation(), kgo.ProducerLinger(0), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics(topic),
					kgo.MetadataMinAge(10*time.Millisecond), kgo.SASL(plain.Auth{User: "admin", Pass: password}.AsMechanism()))
				defer client.Close()
				produce(b, client, slices.Repeat([]string{"order"}, 100)...)
				harness.Poll(b, client, 100)
				began := time.Now()
				step()
				return time.Since(began).Seconds() * 1000
			}
			resetAsAdmin := func() {
				if status, answer := call(b, "POST", "http://"+server.HTTPAddr+"/api/reset", "", "Authorization", basic("admin")); status != http.StatusNoContent {
					b.Fatalf("the reset got %d: %s", status, answer)
				}
			}
			var resets, restarts []float64
			for b.Loop() {
				resets = append(resets, afterWork(resetAsAdmin))
				restarts = append(restarts, afterWork(func() { server.Crash(b) }))
			}
			slices.Sort(resets)
			slices.Sort(restarts)
			middle := len(resets) / 2
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(resets[middle], "median-ms")
			b.ReportMetric(slices.Max(resets), "slowest-ms")
			b.ReportMetric(restarts[middle]/resets[middle], "times-faster-than-restart")
		})
	}
}
