package embedded_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/store/disk"
)

// groupProbe has the topic t, and a KIP-848 group g whose member a owns it.
type groupProbe struct{ transactionProbe }

func openGroupProbe(t *testing.T, fs disk.FS) groupProbe {
	p := groupProbe{openTransactionProbe(t, fs)}
	t.Cleanup(func() { _ = p.Close() })
	p.ask(&kmsg.CreateTopicsRequest{Version: 4, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 2, ReplicationFactor: 1}}})
	if err := p.heartbeat("a", 0); err != nil {
		t.Fatal(err)
	}
	return p
}

func (p groupProbe) heartbeat(member string, epoch int32) error {
	return kerr.ErrorForCode(p.ask(&kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: "g", MemberID: member, MemberEpoch: epoch, RebalanceTimeoutMillis: 60_000,
		SubscribedTopicNames: []string{"t"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{}, RackID: new(strings.Repeat("r", 8000)),
	}).(*kmsg.ConsumerGroupHeartbeatResponse).ErrorCode)
}

func (p groupProbe) commit(offset int64) error {
	return kerr.ErrorForCode(p.ask(&kmsg.OffsetCommitRequest{Version: 9, Group: "g", MemberID: "a", Generation: 2, Topics: []kmsg.OffsetCommitRequestTopic{{
		Topic: "t", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, Metadata: new(strings.Repeat("m", 4000))}},
	}}}).(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode)
}

func (p groupProbe) committed() int64 {
	resp := p.ask(&kmsg.OffsetFetchRequest{Version: 7, Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "t", Partitions: []int32{0}}}})
	return resp.(*kmsg.OffsetFetchResponse).Topics[0].Partitions[0].Offset
}

func (p groupProbe) describe() kmsg.ConsumerGroupDescribeResponseGroup {
	return p.ask(&kmsg.ConsumerGroupDescribeRequest{Groups: []string{"g"}}).(*kmsg.ConsumerGroupDescribeResponse).Groups[0]
}

func TestGroupsStandStillOnAFullDisk(t *testing.T) {
	mem := disk.NewMem()
	p := openGroupProbe(t, mem)
	mem.SetCapacity(mem.Used())
	var err error
	acked := int64(-1)
	for err == nil && acked < 100_000 {
		if err = p.commit(acked + 1); err == nil {
			acked++
		}
	}
	if !errors.Is(err, kerr.CoordinatorNotAvailable) || p.committed() != acked {
		t.Fatalf("after offset %d was acknowledged: error %v, and offset %d is served", acked, err, p.committed())
	}
	if err := p.heartbeat("b", 0); !errors.Is(err, kerr.CoordinatorNotAvailable) {
		t.Fatalf("a join got %v", err)
	}
	if err, g := p.heartbeat("a", 2), p.describe(); err != nil || g.State != "Stable" || len(g.Members) != 1 {
		t.Fatalf("a heartbeat got %v, and the group is %s with %d members", err, g.State, len(g.Members))
	}
}

func TestAJoinWhoseSyncFailedIsNeverShown(t *testing.T) {
	mem := disk.NewMem()
	p := openGroupProbe(t, mem)
	mem.SetHook(func(op disk.Op, _ string) error {
		if op == disk.OpSync {
			return errors.New("broken disk")
		}
		return nil
	})
	if err := p.heartbeat("b", 0); !errors.Is(err, kerr.CoordinatorNotAvailable) {
		t.Fatalf("the join got %v", err)
	}
	for range 3 {
		if g := p.describe(); g.ErrorCode != kerr.CoordinatorNotAvailable.Code {
			t.Fatalf("the group is shown with %d members and code %d", len(g.Members), g.ErrorCode)
		}
	}
}
