package group

// A classic group becomes a KIP-848 group when the first new member joins, and
// a classic one again when the last leaves. In between the coordinator assigns,
// and classic members learn their part through joins that nobody leads.

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// upgrade converts a classic group that is in use, each member keeping its
// partitions. It changes nothing unless it succeeds.
func (s *machine) upgrade(g *group) *engine.CodedError {
	refuse := func(why string) *engine.CodedError {
		return engine.Errorf(kerr.GroupIDNotFound, "classic group %q cannot become a consumer group: %s", g.id, why)
	}
	if g.protocolType != consumerProtocolType {
		return refuse("its members are not consumers")
	}
	members := g.sortedMembers()
	converted := make([]member, len(members))
	growth := 0
	protocol := g.chooseProtocol()
	taken := map[partition]bool{}
	for i, m := range members {
		sub, ok := parseSubscription(m.metadata(protocol))
		var assignment kmsg.ConsumerMemberAssignment
		if len(m.assignment) > 0 {
			_, versioned := protocolVersion(m.assignment)
			ok = ok && versioned && assignment.ReadFrom(m.assignment) == nil
		}
		if !ok {
			return refuse("a subscription or an assignment is malformed")
		}
		if len(assignment.UserData) > 0 {
			return refuse("its assignor keeps data of its own, which would be lost")
		}
		c := &converted[i]
		c.id, c.instanceID, c.profile = m.id, m.instanceID, m.profile
		c.epoch, c.previousEpoch, c.rack, c.topics = g.epoch, g.epoch, orNull(orEmpty(sub.Rack)), sortedNames(sub.Topics)
		for _, t := range assignment.Topics {
			c.target = s.appendNamed(c.target, t.Topic, t.Partitions)
		}
		slices.SortFunc(c.target, partition.Compare)
		c.target = slices.Compact(c.target)
		for _, p := range c.target {
			if taken[p] {
				return refuse("a partition is assigned to two members")
			}
			taken[p] = true
			put(&c.assigned, p, g.epoch)
		}
		growth += c.size() - m.cost
		if p := s.checkRoom(g.id, growth); p != nil {
			return p
		}
	}

	s.releaseAll(g, kerr.RebalanceInProgress)
	epoch := max(g.epoch, 1)
	s.resetMembership(g)
	g.isConsumer, g.epoch, g.targetEpoch = true, epoch, epoch
	for _, m := range converted {
		s.reseat(g, &m)
	}
	g.topicsHash = s.hashTopics(g)
	return nil
}

// downgrade converts a KIP-848 group whose members are all classic.
func (s *machine) downgrade(g *group, rebalance bool) {
	members, epoch, protocol := g.sortedMembers(), g.epoch, g.chooseProtocol()
	s.resetMembership(g)
	g.epoch, g.protocolType, g.protocol, g.leader = epoch, consumerProtocolType, protocol, members[0].id
	for _, m := range members {
		m.assignment = s.encodeAssignment(m.metadata(protocol), m.target)
		m.consumerMember, m.rack, m.assignor, m.topics = consumerMember{}, nil, "", nil
		s.reseat(g, m)
	}
	s.noteSubscription(g)
	s.enter(g, stable)
	if rebalance {
		s.rebalance(g)
	}
}

// reseat attaches a member to a group whose membership was reset.
func (s *machine) reseat(g *group, m *member) {
	m.cost, m.syncBy = 0, time.Time{}
	s.attach(g, m)
	s.keepAlive(g, m)
}

// joinConsumerGroup serves a classic join to a KIP-848 group. It never waits.
func (s *machine) joinConsumerGroup(g *group, j *joinRequest) *kmsg.JoinGroupResponse {
	id := j.MemberID
	if id == "" {
		id = s.consumerMemberID()
	}
	known := g.returning(id, j.InstanceID)
	switch {
	case known == nil && len(g.members) >= s.config.MaxGroupSize:
		return joinError("", kerr.GroupMaxSizeReached)
	case j.ProtocolType != consumerProtocolType || !g.sharesProtocol(j.Protocols):
		return joinError("", kerr.InconsistentGroupProtocol)
	case j.MemberID == "" && j.InstanceID == nil && j.Version >= 4:
		return joinError(id, kerr.MemberIDRequired)
	case j.MemberID != "" && j.InstanceID != nil:
		if _, err := g.identify(id, j.InstanceID); err != nil {
			return joinError("", err)
		}
	}
	sub, ok := parseSubscription(j.Protocols[0].Metadata)
	if !ok {
		return joinError("", kerr.InconsistentGroupProtocol)
	}
	p := j.profile(nil)
	p.topics, p.rack = sortedNames(sub.Topics), orNull(orEmpty(sub.Rack))
	if known != nil {
		p.assignor, p.rack = known.assignor, cmp.Or(p.rack, known.rack)
		if j.RebalanceTimeoutMillis == -1 {
			p.rebalanceTimeout = known.rebalanceTimeout
		}
	}
	if full := s.checkRoomForMember(g.id, known, p); full != nil {
		return joinError("", full.Err)
	}

	replacesLast := j.InstanceID != nil && known != nil && !known.isClassic() && g.classicMembers == len(g.members)-1
	m := known
	if j.MemberID == "" || m == nil {
		m = s.seat(g, id, j.InstanceID)
	}
	r := report{given: true}
	for _, t := range sub.OwnedPartitions {
		r.owned = s.appendNamed(r.owned, t.Topic, t.Partitions)
	}
	resubscribed := s.update(g, m, p)
	s.advanceEpoch(g, resubscribed)
	if !replacesLast {
		s.retarget(g)
	}
	if !replacesLast || g.targetEpoch == g.epoch {
		s.reconcile(g, m, r, resubscribed)
	}
	resp := &kmsg.JoinGroupResponse{Generation: m.epoch, ProtocolType: new(consumerProtocolType), Protocol: new(m.protocols[0].Name), MemberID: m.id}
	if replacesLast {
		// The targets become the assignment, which is safe only once all hold theirs.
		s.downgrade(g, g.stateName() != "Stable")
		return resp
	}
	s.keepAlive(g, m)
	m.complyBy, m.syncBy = time.Time{}, s.after(g, m.rebalanceTimeout)
	return resp
}

// syncConsumerGroup answers a classic member's sync with what it may consume now.
func (s *machine) syncConsumerGroup(from *call, g *group, m *member, req *kmsg.SyncGroupRequest) *kerr.Error {
	switch {
	case !agrees(req.ProtocolType, consumerProtocolType) || !agrees(req.Protocol, m.protocols[0].Name):
		return kerr.InconsistentGroupProtocol
	case m.epoch < g.targetEpoch && m.progress != unrevoked:
		return s.askToRejoin(g, m)
	}
	m.syncBy = time.Time{}
	s.keepAlive(g, m)
	s.reply(from, &kmsg.SyncGroupResponse{
		ProtocolType: req.ProtocolType, Protocol: req.Protocol,
		MemberAssignment: s.encodeAssignment(m.protocols[0].Metadata, sortedPartitions(m.assigned)),
	}, membershipOf(g.id))
	return nil
}

// mustRejoin reports whether a join would bring a classic member nearer its target.
func (g *group) mustRejoin(m *member) bool {
	if m.epoch < g.targetEpoch || m.progress == unrevoked {
		return true
	}
	return m.progress == unreleased && !slices.ContainsFunc(m.target, func(p partition) bool {
		return !has(m.assigned, p) && g.owners[p] != nil
	})
}

func (s *machine) askToRejoin(g *group, m *member) *kerr.Error {
	if m.complyBy.IsZero() {
		m.complyBy = s.after(g, m.rebalanceTimeout)
	}
	return kerr.RebalanceInProgress
}
