package embedded_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/offsetstopic"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/disk"
)

// shownOffset returns the last commit in the offsets topic.
func (p groupProbe) shownOffset() int64 {
	shown := kmsg.OffsetCommitValue{Offset: -1}
	for next, end := int64(0), int64(1); next < end; {
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.FetchOffset, asked.PartitionMaxBytes = next, 1<<20
		fetched := &p.ask(&kmsg.FetchRequest{Version: 6, ReplicaID: -1, MaxBytes: 1 << 20, Topics: []kmsg.FetchRequestTopic{
			{Topic: offsetstopic.Name, Partitions: []kmsg.FetchRequestTopicPartition{asked}},
		}}).(*kmsg.FetchResponse).Topics[0].Partitions[0]
		var err error
		end = fetched.HighWatermark
		next, err = kafkawire.Visible(fetched, next, kafkawire.MaxWholeBytes, func(r kafkawire.Record) bool {
			if kind, _, _ := offsetstopic.ParseKey(r.Key); kind == offsetstopic.Offset && shown.ReadFrom(r.Value) != nil {
				p.t.Errorf("the record at %d is malformed", r.Offset)
			}
			return true
		})
		if err != nil {
			p.t.Fatal(err)
		}
	}
	return shown.Offset
}

func TestTheOffsetsTopicCatchesUpAfterAFullDisk(t *testing.T) {
	t.Parallel()
	mem := disk.NewMem()
	p := openGroupProbe(t, mem)
	if err := p.commit(0); err != nil || p.shownOffset() != 0 {
		t.Fatal(err, p.shownOffset())
	}
	// A large batch stalls the store, and leaves room in the journal.
	mem.SetCapacity(mem.Used())
	large := kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{Value: make([]byte, 200<<10), Timestamp: -1})
	p.ask(&kmsg.ProduceRequest{Version: 7, Acks: -1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: large}}},
	}})
	if err := p.commit(1); err != nil || p.Ready() == nil || p.shownOffset() != 0 {
		t.Fatalf("a commit got %v on a disk that says %v, and %d is shown", err, p.Ready(), p.shownOffset())
	}
	mem.SetCapacity(1 << 30)
	for p.Ready() != nil {
		time.Sleep(10 * time.Millisecond)
	}
	if p.shownOffset() != 1 {
		t.Fatalf("%d is shown", p.shownOffset())
	}
}
