//go:build interop

package ecosystem

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/internal/serializers"
)

// Each driver checks that it reads what it wrote, with and without registering.
// Every record names the city Oslo, which Sluice's own decoding must find too.
// The topics hold each record to its schema.
func TestConfluentSerializers(t *testing.T) {
	for _, client := range serializers.Clients {
		t.Run(client, func(t *testing.T) {
			driver, s := must(serializers.Install(t.Context(), client)), harness.Start(t, harness.Options{})
			for _, topic := range []string{"avro-payload", "avro-header", "json-payload", "json-header", "protobuf-payload", "protobuf-header"} {
				t.Run(topic, func(t *testing.T) {
					language, idPlace, _ := strings.Cut(topic, "-")
					s.CreateTopic(t, topic, 1, "confluent.value.schema.validation", "true")
					output(t, driver.Command(harness.Context(t), s.Addr, "http://"+s.HTTPAddr, topic, language, idPlace))

					printed := output(t, s.Command(t, nil, "consume", topic, "--decode", "--json"))
					lines := strings.Split(strings.TrimSpace(printed), "\n")
					wrong := func(line string) bool {
						return !strings.Contains(line, `:"Oslo"`) || strings.Contains(line, "__value_schema_id") != (idPlace == "header")
					}
					if len(lines) < 3 || slices.ContainsFunc(lines, wrong) {
						t.Errorf("the records decode to %s", printed)
					}
				})
			}
		})
	}
}
