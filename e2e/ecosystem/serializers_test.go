//go:build interop

package ecosystem

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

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
					if idPlace == "payload" {
						encodesAlike(t, s, topic, client)
					}
				})
			}
		})
	}
}

// encodesAlike gives produce what consume prints for a topic's first record, and expects
// the serializer's own bytes.
func encodesAlike(t *testing.T, s *harness.Server, topic, client string) {
	reader := s.Kafka(t, kgo.ConsumeTopics(topic))
	want := harness.Poll(t, reader, 1)[0].Value
	if strings.HasPrefix(topic, "json") { // Python puts spaces in it.
		compact := bytes.NewBuffer(slices.Clone(want[:5]))
		must(0, json.Compact(compact, want[5:]))
		want = compact.Bytes()
	}
	args := []string{"produce", topic + "-copy", "--value-schema", fmt.Sprint(binary.BigEndian.Uint32(want[1:]))}
	if strings.HasPrefix(topic, "protobuf") && client != "go" {
		args = append(args, "--value-message", "User")
	}
	produce := s.Command(t, nil, args...)
	produce.Stdin = strings.NewReader(output(t, s.Command(t, nil, "consume", topic, "--decode", "--max", "1")))
	output(t, produce)
	if got := harness.Poll(t, s.Kafka(t, kgo.ConsumeTopics(topic+"-copy")), 1)[0].Value; !bytes.Equal(got, want) {
		t.Errorf("the serializer wrote %q, and produce %q", want, got)
	}
}
