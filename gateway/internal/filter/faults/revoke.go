package faults

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// A member of the consumer protocol that is fenced cannot commit what it has handled, as it could
// in a real rebalance. So it is shown an empty assignment first, while the coordinator still counts
// the partitions as its own, and is fenced only when it reports that it has given them up.

// holdsPartitions asks the coordinator, since a heartbeat lists partitions only when they have changed.
func (c *call) holdsPartitions(req *kmsg.ConsumerGroupHeartbeatRequest) bool {
	if req.Topics != nil {
		return listsPartitions(req)
	}
	describe := &kmsg.ConsumerGroupDescribeRequest{Groups: []string{req.Group}}
	result, err := engine.Call(context.Background(), c.next, c.request.ClientID, describe)
	if err != nil {
		return false
	}
	for _, group := range result.Response.(*kmsg.ConsumerGroupDescribeResponse).Groups {
		for _, m := range group.Members {
			if m.MemberID == req.MemberID {
				return len(m.Assignment.TopicPartitions) > 0
			}
		}
	}
	return false
}

func listsPartitions(req *kmsg.ConsumerGroupHeartbeatRequest) bool {
	return slices.ContainsFunc(req.Topics, func(t kmsg.ConsumerGroupHeartbeatRequestTopic) bool { return len(t.Partitions) > 0 })
}

func (t *Table) expectRevoking(m member, deadline time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.revoking) >= maxRemembered { // These are members that never came back.
		clear(t.revoking)
	}
	t.revoking[m] = deadline
}

// steerRevoking takes a heartbeat one step through its member's forced rebalance, if there is one. That
// goes on after the fault is cleared, or the member would never hear of its partitions again.
func (t *Table) steerRevoking(r engine.Request, req *kmsg.ConsumerGroupHeartbeatRequest) *engine.Request {
	m := member{req.Group, req.MemberID}
	t.mu.Lock()
	defer t.mu.Unlock()
	deadline, revoking := t.revoking[m]
	hasRevoked := req.Topics != nil && !listsPartitions(req)
	switch {
	case !revoking:
	case req.MemberEpoch <= 0: // It joins or leaves by itself.
		delete(t.revoking, m)
	case hasRevoked || !time.Now().Before(deadline):
		delete(t.revoking, m)
		answerWith(&r, kerr.FencedMemberEpoch)
		r.Body = &kmsg.ConsumerGroupHeartbeatRequest{
			Version: req.Version, Group: req.Group, MemberID: req.MemberID, InstanceID: req.InstanceID, MemberEpoch: leavingEpoch, RebalanceTimeoutMillis: -1,
		}
	default:
		amend(&r, func(result *engine.Result) {
			if resp, ok := result.Response.(*kmsg.ConsumerGroupHeartbeatResponse); ok && resp.ErrorCode == 0 {
				resp.Assignment = new(kmsg.ConsumerGroupHeartbeatResponseAssignment)
			}
		})
	}
	return &r
}
