//go:build interop

package differential

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

// walk is a random conversation about a few topics. Its handles may be stale,
// and its partitions, offsets and sequences often wrong.
type walk struct {
	*Conversation
	topics    []topic
	producers []kafkawire.Producer
	// sequences holds what each producer should send to a partition next.
	sequences map[sequenceKey]int32
	ends      map[string]int64
	trimmed   map[string]bool
}

type sequenceKey struct {
	producer  int
	partition string
}

func TestRandomLogConversations(t *testing.T) {
	t.Parallel()
	for i := range 12 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			compare(t, func(c *Conversation) {
				w := &walk{
					Conversation: c,
					topics:       []topic{createTopic(c, "a", 2), createTopic(c, "b", 1)},
					producers:    []kafkawire.Producer{idempotentProducer(c), idempotentProducer(c)},
					sequences:    make(map[sequenceKey]int32), ends: make(map[string]int64), trimmed: make(map[string]bool),
				}
				for range 400 {
					w.step()
				}
			})
		})
	}
}

func (w *walk) step() {
	c, slot := w.Conversation, w.Rand.IntN(len(w.topics))
	t, partition := w.topics[slot], oneOf[int32](c, 0, 0, 0, 0, 0, 1, 1, 2, -1)
	offset := w.ends[fmt.Sprint(t.name, partition)] + 2
	offset = oneOf(c, offset-int64(c.Rand.IntN(12)), c.Rand.Int64N(offset))
	switch n := c.Rand.IntN(100); {
	case n < 40:
		w.produce(t, partition)
	case n < 62:
		req := alsoFetch(fetchRequest(t, partition, offset), w.topics[1-slot], 0, int64(c.Rand.IntN(20)))
		req.IsolationLevel, req.MaxBytes = oneOf[int8](c, 0, 1), oneOf[int32](c, 1, 1<<20)
		req.Topics[0].Partitions[0].CurrentLeaderEpoch = oneOf[int32](c, -1, -1, 0, 0, 0, 1)
		Ask(c.Conn, anyVersion(c, kmsg.Fetch, 0), req)
	case n < 80:
		timestamp := oneOf(c, -1, -2, -3, -4, c.Past+c.Rand.Int64N(1100), c.Past+c.Rand.Int64N(1100))
		if timestamp == -3 && w.trimmed[t.name] {
			timestamp = -2 // Kafka could answer with a deleted record.
		}
		Ask(c.Conn, anyVersion(c, kmsg.ListOffsets, 0), listOffsetsRequest(t, partition, timestamp))
	case n < 84:
		Ask(c.Conn, anyVersion(c, kmsg.OffsetForLeaderEpoch, 0), epochRequest(t, partition, -1, oneOf[int32](c, 0, 0, 1)))
	case n < 88 && slot == 0:
		w.trimmed[t.name] = true
		Ask(c.Conn, anyVersion(c, kmsg.DeleteRecords, 0), deleteRecordsRequest(t, partition, offset/2))
	case n < 91:
		Ask(c.Conn, anyVersion(c, kmsg.Metadata, 4), metadataRequest(t.name))
	case n < 93:
		Ask(c.Conn, anyVersion(c, kmsg.CreatePartitions, 0), growRequest(grow(t, c.Rand.Int32N(4))))
	case n < 96:
		config := oneOf(c, "max.message.bytes=120", "max.message.bytes=100000", "message.timestamp.after.max.ms=0", "retention.ms=-1", "retention.ms=-5", "min.insync.replicas=2")
		Ask(c.Conn, anyVersion(c, kmsg.IncrementalAlterConfigs, 0), editConfigsRequest(t.resource(), oneOf(c, opSet, opSet, opDelete), config))
	case n < 97:
		Ask(c.Conn, anyVersion(c, kmsg.DescribeConfigs, 0), describeConfigsRequest(t.resource(), "retention.ms", "max.message.bytes"))
	default:
		w.replace(slot)
	}
}

// replace deletes a topic, creates it, or both.
func (w *walk) replace(slot int) {
	c, name := w.Conversation, w.topics[slot].name
	if c.Rand.IntN(3) == 0 {
		Ask(c.Conn, anyVersion(c, kmsg.DeleteTopics, 0), &kmsg.DeleteTopicsRequest{
			TopicNames: []string{name}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &name}}, TimeoutMillis: 60_000,
		})
	}
	if c.Rand.IntN(5) > 0 {
		Ask(c.Conn, anyVersion(c, kmsg.CreateTopics, 0), createRequest(newTopic(name, 1+c.Rand.Int32N(2), 1)))
		if found := Ask(c.Conn, 12, metadataRequest(name)).Topics[0]; found.ErrorCode == 0 {
			w.topics[slot].id = found.TopicID
		}
	}
}

func (w *walk) produce(t topic, partition int32) {
	c, producer := w.Conversation, kafkawire.NoProducer
	key := sequenceKey{c.Rand.IntN(2 * len(w.producers)), fmt.Sprint(t.name, partition)}
	if key.producer < len(w.producers) {
		if c.Rand.IntN(20) == 0 {
			w.producers[key.producer].Epoch++
		}
		producer = w.producers[key.producer]
		producer.Epoch = max(0, producer.Epoch-oneOf[int16](c, 0, 0, 0, 0, 0, 0, 0, 1))
		next := w.sequences[key]
		producer.BaseSequence = oneOf(c, next, next, next, next, 0, max(0, next-2), next+1)
	}
	records := make([]kafkawire.Record, 1+c.Rand.IntN(3))
	for i := range records {
		records[i] = kafkawire.Record{
			Timestamp: c.Past + c.Rand.Int64N(1000),
			Key:       oneOf(c, nil, []byte{}, []byte("key")),
			Value:     oneOf(c, nil, []byte{}, fmt.Append(nil, c.Rand.Uint64())),
		}
	}
	batch := kafkawire.BuildBatch(nil, producer, records...)
	data := []byte(compressed(c, batch, oneOf(c, codecs...)))
	if c.Rand.IntN(15) == 0 {
		data = oneOf(c, badBatches(c)...)
	}
	req := produceRequest(t, partition, data)
	req.Acks = oneOf[int16](c, -1, -1, 1)
	if got := Ask(c.Conn, anyVersion(c, kmsg.Produce, 3), req).Topics[0].Partitions[0]; got.ErrorCode == 0 {
		w.sequences[key] = producer.BaseSequence + int32(len(records))
		w.ends[key.partition] = got.BaseOffset + int64(len(records))
	}
}
