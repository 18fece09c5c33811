package ephemeral

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
)

// A reset keeps the file's schemas parsed and its seeds encoded, which must not show.
func TestWhatAResetKeepsOfSchemasDoesNotShow(t *testing.T) {
	t.Parallel()
	const outer = `{"type": "record", "name": "Outer", "fields": [{"name": "inner", "type": "Inner"}]}`
	file := stateFile(t, `
		topics = [{name = "orders", partitions = 1, seed = {file = "orders.json", value_schema = "outer"}}]
		[[schemas]]
		subject = "inner"
		type = "avro"
		text = '{"type": "enum", "name": "Inner", "symbols": ["A", "B"]}'
		[[schemas]]
		subject = "outer"
		type = "avro"
		text = '`+outer+`'
		references = [{name = "Inner", subject = "inner"}]`)
	must(t, os.WriteFile(filepath.Join(filepath.Dir(file), "orders.json"), []byte(`{"inner": "B"}`), 0o600))
	server := harness.Start(t, harness.Options{Ephemeral: true, Args: []string{"--apply", file}})
	reset(t, server)
	if got := harness.Poll(t, server.Kafka(t, kgo.ConsumeTopics(topic)), 1)[0].Value; string(got) != "\x00\x00\x00\x00\x02\x02" {
		t.Errorf("the seed is %q", got)
	}

	expect := func(want int, method, path, body string) {
		t.Helper()
		if status, answer := call(t, method, "http://"+server.HTTPAddr+path, body, "Content-Type", "application/json"); status != want {
			t.Fatalf("%s %s got %d: %s", method, path, status, answer)
		}
	}
	for _, subject := range []string{"outer", "inner"} {
		expect(http.StatusOK, "DELETE", "/subjects/"+subject, "")
		expect(http.StatusOK, "DELETE", "/subjects/"+subject+"?permanent=true", "")
	}
	// The same text and reference as in the file now lead to a schema without that name.
	expect(http.StatusOK, "POST", "/subjects/inner/versions", `{"schema": "\"string\""}`)
	again := fmt.Sprintf(`{"schema": %q, "references": [{"name": "Inner", "subject": "inner", "version": 1}]}`, outer)
	expect(http.StatusUnprocessableEntity, "POST", "/subjects/outer/versions", again)
}
