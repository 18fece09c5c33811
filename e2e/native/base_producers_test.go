package native

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
	wire "github.com/sluice/sluice/nativewire"
)

// baseProducer makes the base protocol's requests for partition 0 of topic "t".
type baseProducer wire.ProducerIDInitialized

func initProducer(c *harness.Conn, known wire.Option[uint64]) baseProducer {
	return baseProducer(*harness.Native[*wire.ProducerIDInitialized](c, &wire.InitProducerID{ProducerID: known}))
}

func (p baseProducer) publish(sequence int32, value string) wire.Request {
	return &wire.IdempotentPublish{Topic: "t", Partition: at(0), Value: []byte(value), ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Sequence: sequence}
}

func (p baseProducer) publishIn(txn string, sequence int32, value string) wire.Request {
	return &wire.TransactionalPublish{TxnID: txn, Topic: "t", Partition: at(0), Value: []byte(value), ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Sequence: sequence}
}

func (p baseProducer) begin(txn string, timeoutMs uint64) wire.Request {
	return &wire.BeginTransaction{TxnID: txn, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, TimeoutMs: wire.Some(timeoutMs)}
}

func (p baseProducer) add(txn string, partitions ...uint32) wire.Request {
	req := &wire.AddPartitionsToTxn{TxnID: txn, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch}
	for _, partition := range partitions {
		req.Partitions = append(req.Partitions, wire.TopicPartition{Topic: "t", Partition: partition})
	}
	return req
}

func (p baseProducer) commit(txn string) wire.Request {
	return &wire.CommitTransaction{TxnID: txn, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch}
}

func (p baseProducer) abort(txn string) wire.Request {
	return &wire.AbortTransaction{TxnID: txn, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch}
}

// open begins a transaction and writes one record in it.
func (p baseProducer) open(c *harness.Conn, txn string, timeoutMs uint64, sequence int32, value string) {
	harness.Native[*wire.TransactionStarted](c, p.begin(txn, timeoutMs))
	harness.Native[*wire.PartitionsAddedToTxn](c, p.add(txn, 0))
	harness.Native[*wire.TransactionalPublished](c, p.publishIn(txn, sequence, value))
}

const longMs = 600_000

func TestSequencesSurviveACrash(t *testing.T) {
	s := start(t)
	c := harness.Dial(t, s.Addr)
	p := initProducer(c, wire.Some(uint64(12345)))
	refuses(t, c, p.publish(1, "x"), "OUT_OF_ORDER_SEQUENCE: ")

	// Nothing may slip in behind a first record that is refused.
	c.Send(wire.AppendRequest(wire.AppendRequest(nil, p.publish(0, string(make([]byte, 2<<20)))), p.publish(1, "x")))
	for _, want := range []wire.Code{wire.CodeMessageTooLarge, wire.CodeOutOfOrderSequence} {
		code, _ := c.ReadNative().(*wire.Error).Split()
		equal(t, code, want)
	}
	var frames []byte
	for i, v := range numbers(0, 50) {
		frames = wire.AppendRequest(frames, p.publish(int32(i), v))
	}
	c.Send(frames)
	for offset := range uint64(50) {
		equal(t, c.ReadNative(), wire.Response(&wire.IdempotentPublished{Offset: offset}))
	}

	for range 2 {
		answers(t, c, p.publish(47, "x"), &wire.IdempotentPublished{Offset: 47, Duplicate: true})
		for _, sequence := range []int32{-1, 3, 51} {
			refuses(t, c, p.publish(sequence, "x"), "OUT_OF_ORDER_SEQUENCE: ")
		}
		s.Crash(t)
		c = harness.Dial(t, s.Addr)
	}
	answers(t, c, p.publish(50, "50"), &wire.IdempotentPublished{Offset: 50})

	next := initProducer(c, wire.Some(p.ProducerID))
	equal(t, next, baseProducer{p.ProducerID, 1})
	refuses(t, c, p.publish(51, "x"), "PRODUCER_FENCED: ")
	refuses(t, c, baseProducer{p.ProducerID, 2}.publish(0, "x"), "PRODUCER_FENCED: ")
	refuses(t, c, next.publish(51, "x"), "OUT_OF_ORDER_SEQUENCE: ")
	answers(t, c, next.publish(0, "51"), &wire.IdempotentPublished{Offset: 51})
	equal(t, consumed(c, "t", 0), numbers(0, 52))
}

func TestTransactionRules(t *testing.T) {
	s := start(t, "SLUICE_TRANSACTIONS_MAX_TIMEOUT=14m")
	s.CreateTopic(t, "t", 2)
	c := harness.Dial(t, s.Addr)
	p := initProducer(c, wire.Option[uint64]{})
	refuses(t, c, p.commit("a"), "INVALID_TXN_ID: ")
	refuses(t, c, p.begin("a", 840_001), "TRANSACTION_ERROR: a timeout of 840001 ms is above the limit of 840000 ms")
	for range 2 {
		answers(t, c, p.begin("a", longMs), &wire.TransactionStarted{TxnID: "a"})
	}
	refuses(t, c, p.begin("b", longMs), "CONCURRENT_TRANSACTIONS: ")
	answers(t, c, p.commit("a"), &wire.TransactionCommitted{TxnID: "a"})

	answers(t, c, p.publish(0, "before"), &wire.IdempotentPublished{})
	harness.Native[*wire.TransactionStarted](c, p.begin("a", longMs))
	refuses(t, c, p.publishIn("a", 1, "x"), "PARTITION_NOT_IN_TXN: ")
	refuses(t, c, p.add("a", 0, 9), "UNKNOWN_TOPIC_OR_PARTITION: ")
	answers(t, c, p.add("a", 0, 0), &wire.PartitionsAddedToTxn{TxnID: "a", PartitionCount: 1})
	answers(t, c, p.add("a", 1, 0), &wire.PartitionsAddedToTxn{TxnID: "a", PartitionCount: 2})
	refuses(t, c, p.publish(1, "x"), "INVALID_TXN_STATE: ")
	refuses(t, c, p.publishIn("b", 1, "x"), "INVALID_TXN_ID: ")
	for range 2 {
		answers(t, c, p.publishIn("a", 1, "inside"), &wire.TransactionalPublished{Offset: 1, Sequence: 1})
	}
	offsets := &wire.AddOffsetsToTxn{TxnID: "a", ProducerID: p.ProducerID, GroupID: "g", Offsets: []wire.TxnOffset{{Topic: "t", Offset: 7}}}
	answers(t, c, offsets, &wire.OffsetsAddedToTxn{TxnID: "a"})

	s.Crash(t)
	c = harness.Dial(t, s.Addr)
	stored := &wire.GetOffset{ConsumerGroup: "g", Topic: "t"}
	answers(t, c, stored, &wire.Offset{})
	equal(t, consumed(c, "t", 0), []string{"before"})
	for range 2 {
		answers(t, c, p.commit("a"), &wire.TransactionCommitted{TxnID: "a"})
	}
	refuses(t, c, p.abort("a"), "INVALID_TXN_STATE: ")
	refuses(t, c, p.publishIn("a", 2, "x"), "INVALID_TXN_STATE: ")
	answers(t, c, stored, &wire.Offset{Offset: wire.Some(uint64(7))})

	p.open(c, "fenced", longMs, 2, "x")
	p = initProducer(c, wire.Some(p.ProducerID))
	harness.Native[*wire.IdempotentPublished](c, p.publish(0, "after"))
	equal(t, consumed(c, "t", 0), []string{"before", "inside", "after"})
}

func TestAnOverdueTransactionIsAbortedAfterARestartToo(t *testing.T) {
	s := start(t)
	s.CreateTopic(t, "t", 1)
	c := harness.Dial(t, s.Addr)
	p := initProducer(c, wire.Option[uint64]{})
	p.open(c, "slow", 3000, 0, "x")
	harness.Native[*wire.Published](c, &wire.Publish{Topic: "t", Value: []byte("behind")})
	s.Crash(t)
	c = harness.Dial(t, s.Addr)
	harness.Eventually(t, "the abort", func() bool { return len(consumed(c, "t", 0)) > 0 })
	refuses(t, c, p.commit("slow"), "TRANSACTION_TIMED_OUT")

	p.open(c, "slow", longMs, 1, "again")
	harness.Native[*wire.TransactionCommitted](c, p.commit("slow"))
	equal(t, consumed(c, "t", 0), []string{"behind", "again"})
}

func TestTransactionsHoldAcrossProtocols(t *testing.T) {
	s := start(t)
	s.CreateTopic(t, "t", 1)
	c, ctx := harness.Dial(t, s.Addr), harness.Context(t)
	p, kafka := initProducer(c, wire.Option[uint64]{}), s.Kafka(t, kgo.TransactionalID("k"), kgo.DefaultProduceTopic("t"))
	for i, commit := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		word := []string{"aborted", "committed"}[i]
		p.open(c, word, longMs, int32(i), "native "+word)
		check(t, kafka.BeginTransaction())
		check(t, kafka.ProduceSync(ctx, kgo.StringRecord("kafka "+word)).FirstErr())
		equal(t, consumed(c, "t", 0), nil)
		if commit {
			harness.Native[*wire.TransactionCommitted](c, p.commit(word))
		} else {
			harness.Native[*wire.TransactionAborted](c, p.abort(word))
		}
		check(t, kafka.EndTransaction(ctx, commit))
	}
	want := []string{"native committed", "kafka committed"}
	harness.Eventually(t, "the markers", func() bool { return len(consumed(c, "t", 0)) >= 2 })
	equal(t, consumed(c, "t", 0), want)
	seen := harness.Poll(t, s.Kafka(t, kgo.ConsumeTopics("t"), kgo.FetchIsolationLevel(kgo.ReadCommitted())), 2)
	equal(t, []string{string(seen[0].Value), string(seen[1].Value)}, want)
}
