package ephemeral

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
)

// topicsWithSchemas is a state file of that many topics, each with a schema and a record.
func topicsWithSchemas(count int) string {
	var file strings.Builder
	for i := range count {
		fmt.Fprintf(&file, "[[topics]]\nname = 'topic%d'\npartitions = 3\nseed = 'orders.txt'\n", i)
		fmt.Fprintf(&file, "[[schemas]]\nsubject = 'topic%d-value'\ntype = 'avro'\n", i)
		fmt.Fprintf(&file, `text = '{"type": "record", "name": "Event%d", "fields": [{"name": "id", "type": "long"}]}'`+"\n", i)
	}
	return file.String()
}

// BenchmarkReset times a reset after a test's work, while its client is still connected.
// In the same run it times what a reset saves: ending the process and starting another.
func BenchmarkReset(b *testing.B) {
	for _, topics := range []int{0, 10, 50} {
		b.Run(fmt.Sprintf("%d topics", topics), func(b *testing.B) {
			server := harness.Start(b, harness.Options{Ephemeral: true, Args: []string{"--apply", stateFile(b, topicsWithSchemas(topics))}})
			afterWork := func(step func()) float64 {
				client := server.Kafka(b, kgo.AllowAutoTopicCreation(), kgo.ProducerLinger(0), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics(topic),
					kgo.MetadataMinAge(10*time.Millisecond))
				defer client.Close()
				produce(b, client, slices.Repeat([]string{"order"}, 100)...)
				harness.Poll(b, client, 100)
				began := time.Now()
				step()
				return time.Since(began).Seconds() * 1000
			}
			var resets, restarts []float64
			for b.Loop() {
				resets = append(resets, afterWork(func() { reset(b, server) }))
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
