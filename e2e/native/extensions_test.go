package native

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
	wire "github.com/sluice/sluice/nativewire"
)

func TestWholeRecordsCrossProtocols(t *testing.T) {
	s := start(t)
	s.CreateTopic(t, "t", 1)
	c := harness.Dial(t, s.Addr)
	headers := []wire.Header{{Key: "a", Value: []byte("1")}, {Key: "a"}, {Key: "\xff", Value: []byte{}}}
	kafkaHeaders := []kgo.RecordHeader{{Key: "a", Value: []byte("1")}, {Key: "a"}, {Key: "\xff", Value: []byte{}}}
	answers(t, c, &wire.PublishBatch{Topic: "t", Durability: wire.Buffered, Records: []wire.NewRecord{
		{Timestamp: wire.Some(int64(5000)), Key: []byte{}, Headers: headers},
		{Timestamp: wire.Some(int64(4000)), Value: []byte{}},
	}}, &wire.BatchPublished{})

	kafka := s.Kafka(t, kgo.ConsumeTopics("t"), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	seen := harness.Poll(t, kafka, 2)
	equal(t, []any{seen[0].Key, seen[0].Value, seen[0].Headers, seen[1].Key, seen[1].Value, seen[1].Timestamp.UnixMilli()},
		[]any{[]byte{}, []byte(nil), kafkaHeaders, []byte(nil), []byte{}, int64(4000)})
	long := []byte(strings.Repeat("z", 1000))
	check(t, kafka.ProduceSync(harness.Context(t), &kgo.Record{Topic: "t", Key: long, Headers: kafkaHeaders, Timestamp: time.UnixMilli(6000)}).FirstErr())

	id := harness.Native[*wire.TopicDescribed](c, &wire.DescribeTopic{Topic: "t"}).TopicID
	answers(t, c, &wire.Read{MaxBytes: 1 << 20, Positions: []wire.Position{{Topic: "t", Offset: 1}}}, &wire.RecordsRead{Partitions: []wire.PartitionRecords{{
		Next: wire.Position{Topic: "t", TopicID: id, Offset: 3}, Latest: 3,
		Records: []wire.Record{{Offset: 1, Timestamp: 4000, Value: []byte{}}, {Offset: 2, Timestamp: 6000, Key: long, Headers: headers}},
	}}})
}

func TestReadWaitsAndKeepsToItsLimit(t *testing.T) {
	s := start(t)
	s.CreateTopic(t, "t", 2)
	reader, writer := harness.Dial(t, s.Addr), harness.Dial(t, s.Addr)
	req := &wire.Read{MaxWaitMs: 3_600_000, MaxBytes: 250, Positions: []wire.Position{{Topic: "t"}, {Topic: "t", Partition: 1}}}
	reader.Send(wire.AppendRequest(nil, req))
	batch := &wire.PublishBatch{Topic: "t", Partition: 1, Durability: wire.Sync}
	for _, size := range []int{100, 100, 1000, 100} {
		batch.Records = append(batch.Records, wire.NewRecord{Value: make([]byte, size)})
	}
	harness.Native[*wire.BatchPublished](writer, batch)

	got := reader.ReadNative().(*wire.RecordsRead)
	for _, want := range []int{2, 1} {
		equal(t, []int{len(got.Partitions[0].Records), len(got.Partitions[1].Records)}, []int{0, want})
		req.Positions[1] = got.Partitions[1].Next
		got = harness.Native[*wire.RecordsRead](reader, req)
	}

	old := req.Positions[1]
	harness.Native[*wire.TopicDeleted](writer, &wire.DeleteTopic{Name: "t"})
	s.CreateTopic(t, "t", 2)
	req.Positions = []wire.Position{old, {Topic: "t", Offset: 1}, {Topic: "missing"}}
	got = harness.Native[*wire.RecordsRead](reader, req)
	for i, want := range []wire.Code{wire.CodeUnknownTopicID, wire.CodeOffsetOutOfRange, wire.CodeUnknownTopicOrPartition} {
		code, _ := (&wire.Error{Message: got.Partitions[i].Error.Value}).Split()
		equal(t, code, want)
	}
	refuses(t, reader, &wire.StoreOffsets{Group: "g", Positions: []wire.Position{old}}, "UNKNOWN_TOPIC_ID: ")
}

func TestAStableOffsetWaitsForItsTransaction(t *testing.T) {
	s := start(t)
	s.CreateTopic(t, "t", 1)
	c, waiter := harness.Dial(t, s.Addr), harness.Dial(t, s.Addr)
	id := harness.Native[*wire.ProducerIDInitialized](c, &wire.InitProducer{TransactionalID: wire.Some("x"), TimeoutMs: longMs})
	txn := wire.Transaction{TransactionalID: "x", ProducerID: id.ProducerID, ProducerEpoch: id.ProducerEpoch}
	answers(t, c, &wire.StoreOffsets{Group: "g", Transaction: wire.Some(txn), Positions: []wire.Position{{Topic: "t", Offset: 4}}}, &wire.Ok{})

	fetch := &wire.FetchOffsets{Group: wire.Some("g"), Partitions: []wire.TopicPartition{{Topic: "t"}}}
	equal(t, harness.Native[*wire.OffsetsFetched](c, fetch).Partitions[0].Stored.Valid, false)
	fetch.Stable = true
	waiter.Send(wire.AppendRequest(nil, fetch))
	answers(t, c, &wire.EndTransaction{Transaction: txn, Commit: true}, &wire.Ok{})
	equal(t, waiter.ReadNative().(*wire.OffsetsFetched).Partitions[0].Stored, wire.Some(uint64(4)))
}
