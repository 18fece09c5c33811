package differential

import (
	"math"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
)

func batchesIn(c *Conversation, p kmsg.FetchResponseTopicPartition) (batches []kafkawire.Batch) {
	for data := p.RecordBatches; len(data) > 0; {
		b, rest, err := kafkawire.NextBatch(data)
		if err != nil || b == nil || b.CheckCRC() != nil {
			c.Fatalf("%s: fetched a broken batch: %v", callers(), err)
		}
		batches, data = append(batches, b), rest
	}
	return batches
}

func storedBatches(c *Conversation, t topic, offset int64) []kafkawire.Batch {
	return batchesIn(c, fetch(c, t, 0, offset).Topics[0].Partitions[0])
}

func offsetAndTime(c *Conversation, t topic, timestamp int64) []int64 {
	p := Peek(c.Conn, newest(kmsg.ListOffsets), listOffsetsRequest(t, 0, timestamp)).Topics[0].Partitions[0]
	expect(c, p.ErrorCode, 0)
	return []int64{p.Offset, p.Timestamp}
}

func TestRuleBadBatchesAreRefused(t *testing.T) {
	check(t, func(c *Conversation) {
		t := createTopic(c, "t", 1)
		for _, batch := range badBatches(c) {
			want := kerr.InvalidRecord
			if b, err := kafkawire.SoleBatch(batch); err == nil && b.CheckCRC() != nil {
				want = kerr.CorruptMessage
			}
			expect(c, produce(c, t, 0, batch).ErrorCode, want)
		}
		expect(c, Peek(c.Conn, 6, produceRequest(t, 0, compressed(c, plainBatch(c, 1), kafkawire.Zstd))).Topics[0].Partitions[0].ErrorCode, kerr.UnsupportedCompressionType)
		expect(c, offsetAndTime(c, t, -1), []int64{0, -1})
	})
}

func TestRuleBatchesAreStoredAsSent(t *testing.T) {
	check(t, func(c *Conversation) {
		t := createTopic(c, "t", 1)
		batch := kafkawire.BuildBatch(nil, kafkawire.NoProducer,
			kafkawire.Record{Timestamp: c.Past},
			kafkawire.Record{Timestamp: c.Past, Key: []byte{}, Value: []byte{}, Headers: []kafkawire.RecordHeader{{Key: "b"}, {Key: "a", Value: []byte{}}, {Key: "b"}}})
		sent := []kafkawire.Batch{
			amended(c, batch, func(b *kmsg.RecordBatch) {
				b.Attributes, b.Records = int16(kafkawire.Snappy), snappy.Encode(nil, b.Records)
			}),
			amended(c, batch, func(b *kmsg.RecordBatch) {
				b.Attributes, b.Records = int16(kafkawire.Snappy), xerial.Encode(nil, b.Records)
			}),
		}
		for _, codec := range codecs {
			sent = append(sent, compressed(c, batch, codec))
		}
		for i, b := range sent {
			offset := produce(c, t, 0, b).BaseOffset
			expect(c, offset, 2*i)
			b.Place(offset, 0)
			expect(c, storedBatches(c, t, offset), []kafkawire.Batch{b})
		}
	})
}

func TestRuleLZ4IsWrittenInIndependentBlocks(t *testing.T) {
	check(t, func(c *Conversation) {
		t := createTopic(c, "t", 1, "compression.type=lz4")
		produce(c, t, 0, sized(c, 300_000))
		b := storedBatches(c, t, 0)[0]
		expect(c, b.Codec(), kafkawire.LZ4)
		const flagsAt, independent = kafkawire.BatchHeaderBytes + 4, 0x20
		expect(c, b[flagsAt]&independent, independent)
	})
}

func TestRuleTimestamps(t *testing.T) {
	check(t, func(c *Conversation) {
		t := createTopic(c, "created", 1)
		unset := amended(c, timed(c.Past, c.Past+9, -1), func(b *kmsg.RecordBatch) { b.MaxTimestamp = -1 })
		answer := produce(c, t, 0, unset)
		expect(c, []int64{answer.BaseOffset, answer.LogAppendTime}, []int64{0, -1})
		expect(c, storedBatches(c, t, 0)[0].MaxTimestamp(), c.Past+9)

		t = createTopic(c, "stamped", 1, "message.timestamp.type=LogAppendTime")
		answer = produce(c, t, 0, unset)
		b := storedBatches(c, t, 0)[0]
		expect(c, answer.LogAppendTime >= c.began.UnixMilli(), true)
		expect(c, []any{b.LogAppendTime(), b.MaxTimestamp()}, []any{true, answer.LogAppendTime})
	})
}

func TestRuleTheSizeLimitIsOnTheBatchAsSent(t *testing.T) {
	check(t, func(c *Conversation) {
		t := createTopic(c, "t", 1)
		largest := 1_114_112 - (len(sized(c, 1_100_000)) - 1_100_000)
		expect(c, produce(c, t, 0, sized(c, largest)).ErrorCode, 0)
		expect(c, produce(c, t, 0, sized(c, largest+1)).ErrorCode, kerr.MessageTooLarge)
		expect(c, produce(c, t, 0, compressed(c, sized(c, 2*largest), kafkawire.Gzip)).ErrorCode, 0)
	})
}

func TestRuleFetchBoundsAndLimits(t *testing.T) {
	check(t, func(c *Conversation) {
		t := filled(c, "t", 2)
		expect(c, storedBatches(c, t, 5)[0].BaseOffset(), 3)

		req := alsoFetch(fetchRequest(t, 0, 0), t, 1, 0)
		req.MaxBytes, req.Topics[0].Partitions[0].PartitionMaxBytes = 1, 1
		got := Peek(c.Conn, 11, req).Topics[0].Partitions
		expect(c, []int{len(batchesIn(c, got[0])), len(batchesIn(c, got[1]))}, []int{1, 0})

		Peek(c.Conn, 2, deleteRecordsRequest(t, 0, 2))
		for offset, code := range map[int64]any{1: kerr.OffsetOutOfRange, 2: 0, 9: 0, 10: kerr.OffsetOutOfRange} {
			expect(c, fetch(c, t, 0, offset).Topics[0].Partitions[0].ErrorCode, code)
		}
		expect(c, len(storedBatches(c, t, 9)), 0)
	})
}

func TestRuleFetchWaitsForBytesTimeOrAnError(t *testing.T) {
	check(t, func(c *Conversation) {
		t, batch := createTopic(c, "t", 1), sized(c, 100)
		req := fetchRequest(t, 0, 0)
		req.MinBytes, req.MaxWaitMillis = int32(2*len(batch)), 50
		began := time.Now()
		Peek(c.Conn, 11, req)
		expect(c, time.Since(began) >= 50*time.Millisecond, true)

		req.MaxWaitMillis = math.MaxInt32
		pending := Start(c.Dial(), 11, req)
		produce(c, t, 0, batch)
		produce(c, t, 0, batch)
		expect(c, len(batchesIn(c, pending.Wait().Topics[0].Partitions[0])), 2)

		expect(c, Peek(c.Conn, 11, fetchWaiting(t, 1, 0)).Topics[0].Partitions[0].ErrorCode, kerr.UnknownTopicOrPartition)
		expect(c, Peek(c.Conn, 11, alsoFetch(fetchWaiting(t, 0, 1000), t, 1, 0)).Topics[0].Partitions[0].ErrorCode, kerr.OffsetOutOfRange)
	})
}

func fetchWaiting(t topic, partition int32, offset int64) *kmsg.FetchRequest {
	req := fetchRequest(t, partition, offset)
	req.MinBytes, req.MaxWaitMillis = math.MaxInt32, math.MaxInt32
	return req
}

func TestRuleAFetchSessionCarriesOnlyWhatChanged(t *testing.T) {
	check(t, func(c *Conversation) {
		t := createTopic(c, "t", 1000)
		req := fetchRequest(t, 0, 0)
		for partition := range int32(999) {
			alsoFetch(req, t, 1+partition, 0)
		}
		req.SessionEpoch = 0
		full := Peek(c.Conn, 11, req)
		expect(c, len(full.Topics[0].Partitions), 1000)

		req.Topics, req.SessionID, req.SessionEpoch = nil, full.SessionID, 1
		expect(c, len(Peek(c.Conn, 11, req).AppendTo(nil)), 14)
		expect(c, Peek(c.Conn, 11, req).ErrorCode, kerr.InvalidFetchSessionEpoch)
		produce(c, t, 777, plainBatch(c, 1))
		req.SessionEpoch = 2
		changed := Peek(c.Conn, 11, req).Topics[0].Partitions
		expect(c, []any{len(changed), changed[0].Partition, len(batchesIn(c, changed[0]))}, []any{1, 777, 1})
		req.SessionID ^= 1
		expect(c, Peek(c.Conn, 11, req).ErrorCode, kerr.FetchSessionIDNotFound)
		deleteTopic(c, t)
	})
}

func TestRuleLeaderEpochs(t *testing.T) {
	check(t, func(c *Conversation) {
		t := filled(c, "t", 1)
		epoch := Peek(c.Conn, 12, metadataRequest(t.name)).Topics[0].Partitions[0].LeaderEpoch
		for current, code := range map[int32]any{-2: kerr.FencedLeaderEpoch, -1: 0, epoch: 0, epoch + 1: kerr.UnknownLeaderEpoch} {
			expect(c, Peek(c.Conn, 4, epochRequest(t, 0, current, epoch)).Topics[0].Partitions[0].ErrorCode, code)
			req := fetchRequest(t, 0, 0)
			if current >= -1 {
				req.Topics[0].Partitions[0].CurrentLeaderEpoch = current
				expect(c, Peek(c.Conn, 11, req).Topics[0].Partitions[0].ErrorCode, code)
			}
		}
		end := Peek(c.Conn, 4, epochRequest(t, 0, -1, epoch)).Topics[0].Partitions[0]
		expect(c, []any{end.LeaderEpoch, end.EndOffset}, []any{epoch, 9})
	})
}

func TestRuleListOffsets(t *testing.T) {
	check(t, func(c *Conversation) {
		t, p := createTopic(c, "t", 1), c.Past
		produce(c, t, 0, timed(p, p+1))
		produce(c, t, 0, compressed(c, timed(p+10, p+30, p+20), kafkawire.Gzip))
		Peek(c.Conn, 2, deleteRecordsRequest(t, 0, 1))
		for timestamp, want := range map[int64][]int64{
			-1: {5, -1}, -2: {1, -1}, -3: {3, p + 30}, -4: {1, -1}, -5: {-1, -1},
			0: {1, p + 1}, p + 11: {3, p + 30}, p + 31: {-1, -1},
		} {
			expect(c, offsetAndTime(c, t, timestamp), want)
		}

		id := new(c.Name("open"))
		producer := Peek(c.Conn, 2, &kmsg.InitProducerIDRequest{TransactionalID: id, TransactionTimeoutMillis: 600_000})
		write := produceRequest(t, 0, batchOf(c, kafkawire.Producer{ID: producer.ProducerID, Epoch: producer.ProducerEpoch, Transactional: true}, 2))
		write.TransactionID = id
		expect(c, Peek(c.Conn, 12, write).Topics[0].Partitions[0].ErrorCode, 0)
		req := listOffsetsRequest(t, 0, -1)
		req.IsolationLevel = 1
		expect(c, Peek(c.Conn, 2, req).Topics[0].Partitions[0].Offset, 5)
		expect(c, offsetAndTime(c, t, -1), []int64{7, -1})
	})
}

func TestRuleIdempotence(t *testing.T) {
	checkAlone(t, harness.Options{}, func(c *Conversation, crash func()) {
		t, p := createTopic(c, "t", 1), idempotentProducer(c)
		send := func(epoch int16, sequence int32) kmsg.ProduceResponseTopicPartition {
			return produce(c, t, 0, batchOf(c, kafkawire.Producer{ID: p.ID, Epoch: epoch, BaseSequence: sequence}, 2))
		}
		// The producer starts in mid-sequence, and wraps inside its second batch.
		sequences := []int32{math.MaxInt32 - 2, math.MaxInt32, 1, 3, 5}
		for range 3 {
			for i, sequence := range sequences {
				expect(c, send(0, sequence).BaseOffset, 2*i)
			}
			crash()
		}
		expect(c, offsetAndTime(c, t, -1), []int64{10, -1})
		expect(c, send(0, 8).ErrorCode, kerr.OutOfOrderSequenceNumber)
		expect(c, send(1, 7).ErrorCode, kerr.OutOfOrderSequenceNumber)
		expect(c, send(1, 0).BaseOffset, 10)
		expect(c, send(0, 7).ErrorCode, kerr.InvalidProducerEpoch)

		p = idempotentProducer(c)
		expect(c, send(0, math.MaxInt32-1).BaseOffset, 12)
		expect(c, send(0, 0).BaseOffset, 14)
	})
}
