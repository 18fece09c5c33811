//go:build interop

package differential

import (
	"encoding/binary"
	"math"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

// producing compares every version of Produce that carries v2 batches.
func producing(t *testing.T, converse func(c *Conversation, version int16, send func(topic, []byte))) {
	compareFrom(t, kmsg.Produce, 3, func(c *Conversation, version int16) {
		converse(c, version, func(t topic, batch []byte) { Ask(c.Conn, version, produceRequest(t, 0, batch)) })
	})
}

func TestProduceBelowV3(t *testing.T) {
	compare(t, func(c *Conversation) {
		t := createTopic(c, "t", 1)
		for version := range int16(3) {
			Try(c.Conn, version, produceRequest(t, 0, plainBatch(c, 1)))
		}
		fetch(c, t, 0, 0)
	})
}

func TestProduce(t *testing.T) {
	producing(t, func(c *Conversation, version int16, send func(topic, []byte)) {
		t := createTopic(c, "t", 2)
		varied := kafkawire.BuildBatch(nil, kafkawire.NoProducer,
			kafkawire.Record{Timestamp: c.Past + 5},
			kafkawire.Record{Timestamp: c.Past + 9, Key: []byte{}, Value: []byte{}},
			kafkawire.Record{Timestamp: c.Past, Value: []byte("v"), Headers: []kafkawire.RecordHeader{
				{Key: "b", Value: []byte("1")}, {Key: "a"}, {Key: "b", Value: []byte{}}, {Key: ""},
			}})
		for _, codec := range codecs {
			send(t, compressed(c, varied, codec))
			send(t, amended(c, compressed(c, varied, codec), func(b *kmsg.RecordBatch) { b.MaxTimestamp = -1 }))
		}
		send(t, amended(c, varied, func(b *kmsg.RecordBatch) {
			b.Attributes, b.Records = int16(kafkawire.Snappy), snappy.Encode(nil, b.Records)
		}))
		send(t, amended(c, varied, func(b *kmsg.RecordBatch) { b.PartitionLeaderEpoch = 7 }))
		send(t, timed(-1, -1))

		req := produceRequest(t, 1, plainBatch(c, 2))
		for _, req.Acks = range []int16{1, 2, -2} {
			Ask(c.Conn, version, req)
		}
		req = produceRequest(t, 0, plainBatch(c, 1))
		for _, partition := range []int32{2, -1, 1} {
			req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: partition, Records: plainBatch(c, 1)})
		}
		req.Topics = append(req.Topics, produceRequest(missingTopic(c), 0, plainBatch(c, 1)).Topics...)
		req.Topics = append(req.Topics, produceRequest(topic{name: c.Name("bad name")}, 0, plainBatch(c, 1)).Topics...)
		Ask(c.Conn, version, req)
		req.Acks = 5
		Ask(c.Conn, version, req)
		Ask(c.Conn, version, &kmsg.ProduceRequest{Acks: -1})
		fetch(c, t, 0, 0)
		fetch(c, t, 1, 0)
	})
}

func TestProduceWithoutAcks(t *testing.T) {
	producing(t, func(c *Conversation, version int16, _ func(topic, []byte)) {
		t := createTopic(c, "t", 1)
		req := produceRequest(t, 0, plainBatch(c, 2))
		req.Acks = 0
		Start(c.Conn, version, req)
		produce(c, t, 0, plainBatch(c, 1))

		req.Topics[0].Partitions[0].Partition = 1
		Try(c.Conn, version, req)
		fetch(c, t, 0, 0)
	})
}

func TestPipelinedRequestsAreAnsweredInOrder(t *testing.T) {
	compare(t, func(c *Conversation) {
		t := createTopic(c, "t", 1)
		poll := fetchRequest(t, 0, 0)
		poll.MinBytes, poll.MaxWaitMillis = 1, 100
		polled := Start(c.Conn, 11, poll)
		versions := Start(c.Conn, 0, kmsg.NewPtrApiVersionsRequest())
		metadata := Start(c.Conn, 0, metadataRequest(t.name))
		var produced []*Pending[*kmsg.ProduceResponse]
		for range 10 {
			req := produceRequest(t, 0, plainBatch(c, 2))
			req.Acks = oneOf[int16](c, 1, -1)
			produced = append(produced, Start(c.Conn, 7, req))
		}
		end := Start(c.Conn, 1, listOffsetsRequest(t, 0, -1))
		polled.Wait()
		versions.Wait()
		metadata.Wait()
		for _, p := range produced {
			p.Wait()
		}
		end.Wait()
	})
}

func TestProduceBadBatches(t *testing.T) {
	producing(t, func(c *Conversation, _ int16, send func(topic, []byte)) {
		t := createTopic(c, "t", 1)
		send(t, plainBatch(c, 1))
		for _, batch := range badBatches(c) {
			send(t, batch)
		}
		// For these two, Kafka would fail a request's other partitions as well.
		tiny := plainBatch(c, 1)
		binary.BigEndian.PutUint32(tiny[8:], 5)
		send(t, tiny)
		send(t, amended(c, plainBatch(c, 1), func(b *kmsg.RecordBatch) { b.Magic = 3 }))
		fetch(c, t, 0, 0)
	})
}

func TestProduceUnderTopicRules(t *testing.T) {
	producing(t, func(c *Conversation, version int16, send func(topic, []byte)) {
		small := createTopic(c, "small", 1, "max.message.bytes=1000", "max.decompressed.message.bytes=5000")
		overhead := len(sized(c, 900)) - 900
		send(small, sized(c, 1000-overhead))
		send(small, sized(c, 1001-overhead))
		for size := 4988; size < 4995; size++ {
			send(small, compressed(c, sized(c, size), kafkawire.Gzip))
		}

		keyless := kafkawire.BuildBatch(nil, kafkawire.NoProducer,
			kafkawire.Record{Timestamp: c.Past, Key: []byte{}}, kafkawire.Record{Timestamp: c.Past}, kafkawire.Record{Timestamp: c.Past})
		day := (24 * time.Hour).Milliseconds()
		strict := createTopic(c, "strict", 1, "cleanup.policy=compact", "message.timestamp.before.max.ms=7200000")
		for _, codec := range codecs[:2] {
			send(strict, compressed(c, keyless, codec))
			send(strict, compressed(c, timed(c.Past, c.Past-day, -1, c.Past+day), codec))
			send(strict, compressed(c, timed(c.Past, -1), codec))
			send(strict, compressed(c, kafkawire.BuildBatch(nil, kafkawire.NoProducer,
				kafkawire.Record{Timestamp: c.Past}, kafkawire.Record{Timestamp: 5, Key: []byte("k")}), codec))
		}

		stamped := createTopic(c, "stamped", 1, "message.timestamp.type=LogAppendTime")
		for _, codec := range codecs[:2] {
			send(stamped, compressed(c, timed(c.Past+day, 5, -1), codec))
		}

		replicated := createTopic(c, "replicated", 1, "min.insync.replicas=2")
		send(replicated, plainBatch(c, 1))
		req := produceRequest(replicated, 0, plainBatch(c, 1))
		req.Acks = 1
		Ask(c.Conn, version, req)

		for _, t := range []topic{small, strict, stamped, replicated} {
			fetch(c, t, 0, 0)
		}
	})
}

func TestProduceAtTheEdges(t *testing.T) {
	compare(t, func(c *Conversation) {
		t := createTopic(c, "segment", 1, "segment.bytes=1048576", "max.message.bytes=2000000")
		produce(c, t, 0, sized(c, 1_100_000))
		produce(c, t, 0, sized(c, 1_000_000))

		t = createTopic(c, "odd", 1)
		for _, codec := range codecs[:2] {
			produce(c, t, 0, compressed(c, amended(c, plainBatch(c, 2), func(b *kmsg.RecordBatch) { b.Attributes = 0x08 }), codec))
		}
		fetch(c, t, 0, 0)
	})
}

func TestTopicCompression(t *testing.T) {
	compare(t, func(c *Conversation) {
		for _, stored := range codecs {
			t := createTopic(c, stored.String(), 1, "compression.type="+stored.String(), "max.message.bytes=2000")
			for _, sent := range codecs {
				produce(c, t, 0, compressed(c, plainBatch(c, 3), sent))
			}
			produce(c, t, 0, compressed(c, sized(c, 5000), kafkawire.Gzip))
			Ask(c.Conn, 6, produceRequest(t, 0, plainBatch(c, 1)))
			Ask(c.Conn, 9, fetchRequest(t, 0, 0))
			Ask(c.Conn, 10, fetchRequest(t, 0, 0))
		}
	})
}

func TestIdempotentProduce(t *testing.T) {
	producing(t, func(c *Conversation, _ int16, send func(topic, []byte)) {
		t, p := createTopic(c, "t", 1), idempotentProducer(c)
		at := func(epoch int16, sequence int32, count int) kafkawire.Batch {
			return batchOf(c, kafkawire.Producer{ID: p.ID, Epoch: epoch, BaseSequence: sequence}, count)
		}
		for sequence := int32(0); sequence < 14; sequence += 2 {
			send(t, at(0, sequence, 2))
		}
		for sequence := int32(0); sequence < 14; sequence += 2 {
			send(t, at(0, sequence, 2))
		}
		send(t, at(0, 12, 1))
		send(t, at(0, 15, 1))
		send(t, at(1, 14, 1))
		send(t, at(1, 0, 1))
		send(t, at(0, 14, 1))
		send(t, at(0, 12, 2))

		p = idempotentProducer(c)
		send(t, at(3, math.MaxInt32-1, 2))
		send(t, at(3, 0, 1))
		p = idempotentProducer(c)
		send(t, at(0, math.MaxInt32-1, 4))
		send(t, at(0, math.MaxInt32-1, 4))
		send(t, at(0, 2, 1))
		fetch(c, t, 0, 0)

		empty := createTopic(c, "empty", 1, "message.timestamp.type=LogAppendTime")
		send(empty, at(0, 5, 1))
		send(empty, at(0, 0, 1))
		send(empty, at(0, 0, 1))
	})
}

// Kafka has no error code of its own for these, so only the refusal is compared.
func TestProduceLZ4ThatJavaCannotRead(t *testing.T) {
	compare(t, func(c *Conversation) {
		t := createTopic(c, "t", 1)
		const linked, skippable = "\x04\x22\x4d\x18\x40\x40\xc0", "\x50\x2a\x4d\x18\x00\x00\x00\x00"
		for start, replaces := range map[string]int{linked: 7, skippable: 0} {
			batch := amended(c, compressed(c, plainBatch(c, 3), kafkawire.LZ4), func(b *kmsg.RecordBatch) {
				b.Records = append([]byte(start), b.Records[replaces:]...)
			})
			if Peek(c.Conn, 9, produceRequest(t, 0, batch)).Topics[0].Partitions[0].ErrorCode == 0 {
				c.Fatalf("a frame that starts with %q was taken", start)
			}
		}
		fetch(c, t, 0, 0)
	})
}
