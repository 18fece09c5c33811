package faults

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/internal/fault"
)

// Kafka has no request that starts a rebalance, so one member is made to cause it.

type member struct{ group, id string }

// isMembersHeartbeat is false for the heartbeats that join or leave.
func isMembersHeartbeat(body kmsg.Request) bool {
	switch req := body.(type) {
	case *kmsg.HeartbeatRequest:
		return true
	case *kmsg.ConsumerGroupHeartbeatRequest:
		return req.MemberEpoch > 0
	case *kmsg.ShareGroupHeartbeatRequest:
		return req.MemberEpoch > 0
	}
	return false
}

// rebalance tells a classic member to join again. The newer protocols have no such answer, so their
// member is taken out of its group and fenced, as after a session timeout, and then joins again.
func (c call) rebalance() {
	const leaving = -1
	heartbeat, answer := c.request.Body, kerr.FencedMemberEpoch
	switch req := heartbeat.(type) {
	case *kmsg.HeartbeatRequest:
		c.table.expectRejoin(member{strings.Clone(req.Group), strings.Clone(req.MemberID)})
		answer = kerr.RebalanceInProgress
	case *kmsg.ConsumerGroupHeartbeatRequest:
		c.request.Body = &kmsg.ConsumerGroupHeartbeatRequest{
			Version: req.Version, Group: req.Group, MemberID: req.MemberID, InstanceID: req.InstanceID, MemberEpoch: leaving, RebalanceTimeoutMillis: -1,
		}
	case *kmsg.ShareGroupHeartbeatRequest:
		c.request.Body = &kmsg.ShareGroupHeartbeatRequest{Version: req.Version, GroupID: req.GroupID, MemberID: req.MemberID, MemberEpoch: leaving}
	}
	c.amend(func(result *engine.Result) {
		if result.Response != nil {
			result.Response, result.Injected = api.For(heartbeat).Refuse(heartbeat, api.Refusal{Code: answer.Code}), true
		}
	})
	c.next.Submit(&c.request)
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
