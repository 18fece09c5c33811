package faults

import (
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/internal/fault"
)

// Kafka has no request that starts a rebalance, so one member is made to cause it.

type member struct{ group, id string }

const (
	leavingEpoch = -1
	// revokeTime is how long a member has to give up its partitions. It is the clients' default rebalance timeout.
	revokeTime = 5 * time.Minute
)

// canRebalance is false for the heartbeats that join or leave, and for those of a member that is rebalancing already.
func (t *Table) canRebalance(body kmsg.Request) bool {
	switch req := body.(type) {
	case *kmsg.HeartbeatRequest:
		return true
	case *kmsg.ConsumerGroupHeartbeatRequest:
		t.mu.RLock()
		defer t.mu.RUnlock()
		_, revoking := t.revoking[member{req.Group, req.MemberID}]
		return req.MemberEpoch > 0 && !revoking
	case *kmsg.ShareGroupHeartbeatRequest:
		return req.MemberEpoch > 0
	}
	return false
}

// rebalance tells a classic member to join again. The newer protocols have no such answer, so their member is
// taken out of its group and fenced, and then joins again. A consumer first gets to commit and give up its partitions.
func (c call) rebalance() {
	switch req := c.request.Body.(type) {
	case *kmsg.HeartbeatRequest:
		c.table.expectRejoin(member{strings.Clone(req.Group), strings.Clone(req.MemberID)})
		answerWith(&c.request, kerr.RebalanceInProgress)
	case *kmsg.ConsumerGroupHeartbeatRequest:
		deadline := time.Now()
		if c.holdsPartitions(req) { // Otherwise it would have no change to confirm.
			deadline = deadline.Add(revokeTime)
		}
		c.table.expectRevoking(member{strings.Clone(req.Group), strings.Clone(req.MemberID)}, deadline)
	case *kmsg.ShareGroupHeartbeatRequest:
		answerWith(&c.request, kerr.FencedMemberEpoch)
		c.request.Body = &kmsg.ShareGroupHeartbeatRequest{Version: req.Version, GroupID: req.GroupID, MemberID: req.MemberID, MemberEpoch: leavingEpoch}
	}
	c.forward(&c.request, c.newest)
}

// answerWith gives the request, as it is now, an error in place of the engine's answer.
func answerWith(r *engine.Request, answer *kerr.Error) {
	body := r.Body
	amend(r, func(result *engine.Result) {
		if result.Response != nil {
			result.Response, result.Injected = api.For(body).Refuse(body, api.Refusal{Code: answer.Code}), true
		}
	})
}

func (t *Table) expectRejoin(m member) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.rejoining) >= maxRemembered { // These are members that never came back.
		clear(t.rejoining)
	}
	t.rejoining[m] = true
}

// markRejoin makes the join that follows a forced rebalance differ from the member's last one, for
// a coordinator answers a follower's unchanged join without a rebalance. The difference is one more
// protocol, which no other member has and this one likes least, so that it is never chosen.
func (t *Table) markRejoin(r *engine.Request, req *kmsg.JoinGroupRequest) *engine.Request {
	m := member{req.Group, req.MemberID}
	t.mu.Lock()
	expected := t.rejoining[m]
	delete(t.rejoining, m)
	t.mu.Unlock()
	if !expected || len(req.Protocols) == 0 {
		return r
	}
	marked, next := *req, *r
	extra := kmsg.JoinGroupRequestProtocol{Name: "sluice-fault-" + fault.NewID(), Metadata: req.Protocols[0].Metadata}
	marked.Protocols = append(slices.Clone(req.Protocols), extra)
	next.Body = &marked
	return &next
}
