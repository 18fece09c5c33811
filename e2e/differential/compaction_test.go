//go:build interop

package differential

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

// TestCompaction writes a log and only then has it compacted, so that both
// servers make one pass over the same segments.
func TestCompaction(t *testing.T) {
	compare(t, func(c *Conversation) {
		a := createTopic(c, "a", 1, "segment.ms=600000", "min.cleanable.dirty.ratio=0")
		write := func(producer kafkawire.Producer, count int, timestamp int64) {
			records := make([]kafkawire.Record, count)
			for i := range records {
				records[i] = kafkawire.Record{Timestamp: timestamp + int64(i), Key: fmt.Appendf(nil, "k%d", c.Rand.IntN(25)), Value: oneOf(c, nil, []byte{}, []byte("v"))}
			}
			produce(c, a, 0, kafkawire.BuildBatch(nil, producer, records...))
		}
		// With the clock's time in the first batch, no marker starts a segment.
		now := c.Past + 3_600_000
		produce(c, a, 0, kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{Timestamp: now, Value: []byte("no key")}))
		idempotent, x := idempotentProducer(c), newTransactor(c, "x")
		for range 12 {
			switch c.Rand.IntN(3) {
			case 0:
				write(idempotent, 2, c.Past)
				idempotent.BaseSequence += 2
			case 1:
				x.produce(newest(kmsg.Produce), a.at(0))
				x.end(newest(kmsg.EndTxn), c.Rand.IntN(2) == 0)
			}
			write(kafkawire.NoProducer, 1+c.Rand.IntN(5), c.Past)
		}
		write(kafkawire.NoProducer, 1, now+1_200_000)

		Ask(c.Conn, 1, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: a.name,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "cleanup.policy", Value: new("compact")}},
		}}})
		Until(c.Conn, newest(kmsg.Fetch), fetchRequest(a, 0, 0), func(resp *kmsg.FetchResponse) bool {
			return kafkawire.Batch(resp.Topics[0].Partitions[0].RecordBatches).BaseOffset() > 0
		})
		for _, timestamp := range []int64{-1, -2, -3, c.Past + 1} {
			Ask(c.Conn, newest(kmsg.ListOffsets), listOffsetsRequest(a, 0, timestamp))
		}
		describeProducers(c, a, 0)
	})
}
