package embedded_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/disk"
)

// transactionProbe runs one transactional id against two partitions and a group.
type transactionProbe struct {
	t *testing.T
	*embedded.Engine
}

func openTransactionProbe(t *testing.T, fs disk.FS) transactionProbe {
	e, err := embedded.Open(fs, embedded.DefaultOptions())
	if err != nil {
		t.Fatal(err)
	}
	return transactionProbe{t, e}
}

func (p transactionProbe) ask(req kmsg.Request) kmsg.Response {
	session := p.Open(engine.Peer{})
	defer session.Close()
	result, err := engine.Call(p.t.Context(), session, "", req)
	if err != nil {
		p.t.Fatal(err)
	}
	return result.Response
}

// observe shows the coordinator's state, each partition's stable offset, and the group's offset.
func (p transactionProbe) observe() string {
	seen := p.ask(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"x"}}).(*kmsg.DescribeTransactionsResponse).TransactionStates[0].State
	stable := p.ask(&kmsg.ListOffsetsRequest{Version: 2, ReplicaID: -1, IsolationLevel: 1, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: -1, CurrentLeaderEpoch: -1}, {Partition: 1, Timestamp: -1, CurrentLeaderEpoch: -1}},
	}}}).(*kmsg.ListOffsetsResponse).Topics[0].Partitions
	offset := p.ask(&kmsg.OffsetFetchRequest{Version: 7, Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "t", Partitions: []int32{0}}}})
	return fmt.Sprint(seen, " ", stable[0].Offset, stable[1].Offset, offset.(*kmsg.OffsetFetchResponse).Topics[0].Partitions[0].Offset)
}

// TestEndTxnIsAtomicUnderPowerLoss cuts the power before each disk call of a
// commit, and after its acknowledgement.
func TestEndTxnIsAtomicUnderPowerLoss(t *testing.T) {
	const open, committed = "Ongoing 0 0 -1", "CompleteCommit 2 2 7"
	mem, id := disk.NewMem(), "x"
	p := openTransactionProbe(t, mem)
	defer p.Close()
	p.ask(&kmsg.CreateTopicsRequest{Version: 4, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 2, ReplicationFactor: 1}}})
	producer := p.ask(&kmsg.InitProducerIDRequest{TransactionalID: &id, TransactionTimeoutMillis: 900_000}).(*kmsg.InitProducerIDResponse).ProducerID
	for partition := range int32(2) {
		batch := kafkawire.BuildBatch(nil, kafkawire.Producer{ID: producer, Transactional: true}, kafkawire.Record{})
		p.ask(&kmsg.ProduceRequest{Version: 12, TransactionID: &id, Acks: 1, Topics: []kmsg.ProduceRequestTopic{{
			Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}},
		}}})
	}
	p.ask(&kmsg.TxnOffsetCommitRequest{Version: 5, TransactionalID: id, ProducerID: producer, Group: "g", Generation: -1, Topics: []kmsg.TxnOffsetCommitRequestTopic{{
		Topic: "t", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 7}},
	}}})

	var mu sync.Mutex
	var cuts []*disk.Mem
	rng := rand.New(rand.NewPCG(1, 1))
	mem.SetHook(func(disk.Op, string) error {
		mu.Lock()
		defer mu.Unlock()
		for range 10 {
			cuts = append(cuts, mem.CutPower(rng))
		}
		return nil
	})
	p.ask(&kmsg.EndTxnRequest{Version: 5, TransactionalID: id, ProducerID: producer, Commit: true})
	mem.SetHook(nil)
	mu.Lock()
	defer mu.Unlock()

	var outcomes []string
	for _, after := range append(cuts, mem.CutPower(rng)) {
		recovered := openTransactionProbe(t, after)
		outcomes = append(outcomes, recovered.observe())
		recovered.Close()
	}
	if last := outcomes[len(outcomes)-1]; last != committed {
		t.Errorf("an acknowledged commit was recovered as %q", last)
	}
	if got := slices.Compact(slices.Sorted(slices.Values(outcomes))); !slices.Equal(got, []string{committed, open}) {
		t.Errorf("power cuts led to %q", got)
	}
}
