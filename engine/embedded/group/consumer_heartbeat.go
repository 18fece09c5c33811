package group

// ConsumerGroupHeartbeat, versions 0 and 1. A regex is matched within the
// heartbeat that brings it; Kafka matches it afterwards, so that its partitions
// come a heartbeat later.

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/group/assignor"
)

func (s *machine) consumerHeartbeat(from *call, req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	resp := new(kmsg.ConsumerGroupHeartbeatResponse)
	p := checkHeartbeat(req)
	switch {
	case p != nil:
	case req.MemberEpoch < 0:
		p = s.consumerLeave(req, resp)
	default:
		p = s.consumerStay(from, req, resp)
	}
	if p != nil {
		resp.ErrorCode, resp.ErrorMessage = p.Err.Code, &p.Message
	}
	return resp
}

// blank is false of null.
func blank(s *string) bool {
	return s != nil && strings.TrimFunc(*s, func(r rune) bool { return r <= ' ' }) == ""
}

func checkHeartbeat(req *kmsg.ConsumerGroupHeartbeatRequest) *engine.CodedError {
	joining := req.MemberEpoch == joinEpoch
	switch {
	case tooLong(&req.Group, &req.MemberID, req.InstanceID, req.RackID, req.SubscribedTopicRegex, req.ServerAssignor):
		return engine.Errorf(kerr.InvalidRequest, "a string in the request is longer than %d bytes", maxString)
	case blank(&req.MemberID) && (req.Version >= 1 || req.MemberEpoch > 0 || req.MemberEpoch == leaveEpoch):
		return engine.Errorf(kerr.InvalidRequest, "the member id is blank")
	case blank(&req.Group):
		return engine.Errorf(kerr.InvalidRequest, "the group id is blank")
	case blank(req.InstanceID):
		return engine.Errorf(kerr.InvalidRequest, "the instance id is blank; send null for none")
	case blank(req.RackID):
		return engine.Errorf(kerr.InvalidRequest, "the rack id is blank; send null for none")
	case joining && req.RebalanceTimeoutMillis == -1:
		return engine.Errorf(kerr.InvalidRequest, "a joining member must give its rebalance timeout")
	case joining && (req.Topics == nil || len(req.Topics) > 0):
		return engine.Errorf(kerr.InvalidRequest, "a joining member must report an empty list of owned partitions")
	case joining && req.SubscribedTopicNames == nil && req.SubscribedTopicRegex == nil:
		return engine.Errorf(kerr.InvalidRequest, "a joining member must give topic names or a regex")
	case req.MemberEpoch == awayEpoch && req.InstanceID == nil:
		return engine.Errorf(kerr.InvalidRequest, "only a member with an instance id can leave with epoch %d", awayEpoch)
	case req.MemberEpoch < awayEpoch:
		return engine.Errorf(kerr.InvalidRequest, "member epoch %d has no meaning", req.MemberEpoch)
	case req.ServerAssignor != nil && assignor.ByName[*req.ServerAssignor] == nil:
		return engine.Errorf(kerr.UnsupportedAssignor, "there is no assignor %q; choose from %s",
			*req.ServerAssignor, strings.Join(slices.Sorted(maps.Keys(assignor.ByName)), ", "))
	}
	return nil
}

// findConsumerGroup returns a KIP-848 group, or says why there is none.
func (s *machine) findConsumerGroup(id string) (*group, *engine.CodedError) {
	switch g := s.groups[id]; {
	case g == nil:
		return nil, noSuchGroup(id)
	case g.isShare:
		return nil, isShareGroup(id)
	case !g.isConsumer:
		return nil, engine.Errorf(kerr.GroupIDNotFound, "group %q uses the classic protocol", id)
	default:
		return g, nil
	}
}

func noSuchGroup(id string) *engine.CodedError {
	return engine.Errorf(kerr.GroupIDNotFound, "there is no group %q", id)
}

// invitingToRejoin has a member join again if a reset may have taken its group. To
// librdkafka, a group that is not found is fatal.
func (s *machine) invitingToRejoin(id string, p *engine.CodedError) *engine.CodedError {
	if s.config.MayBeReset && s.groups[id] == nil {
		return engine.Errorf(kerr.UnknownMemberID, "there is no group %q; join again", id)
	}
	return p
}

// consumerCaller finds the sender of a heartbeat that is not a join.
func (s *machine) consumerCaller(req *kmsg.ConsumerGroupHeartbeatRequest) (*group, *member, *engine.CodedError) {
	g, p := s.findConsumerGroup(req.Group)
	if p != nil {
		return nil, nil, s.invitingToRejoin(req.Group, p)
	}
	m, err := g.identify(req.MemberID, req.InstanceID)
	switch err {
	case nil:
		return g, m, nil
	case kerr.FencedInstanceID:
		return nil, nil, engine.Errorf(err, "another member has taken over instance id %q", *req.InstanceID)
	}
	return nil, nil, engine.Errorf(err, "group %q has no such member", req.Group)
}

func (s *machine) consumerLeave(req *kmsg.ConsumerGroupHeartbeatRequest, resp *kmsg.ConsumerGroupHeartbeatResponse) *engine.CodedError {
	g, m, p := s.consumerCaller(req)
	if p != nil {
		return p
	}
	resp.MemberID, resp.MemberEpoch = new(m.id), req.MemberEpoch
	if req.MemberEpoch == leaveEpoch {
		s.fence(g, "", m)
		return nil
	}
	// The partitions wait for the next incarnation, which may commit them at any epoch.
	kept := make(map[partition]int32, len(m.assigned))
	for p := range m.assigned {
		kept[p] = 0
	}
	s.hold(g, m, holding{awayEpoch, m.progress, kept, nil})
	return nil
}

// consumerStay serves a join or an ordinary heartbeat.
func (s *machine) consumerStay(from *call, req *kmsg.ConsumerGroupHeartbeatRequest, resp *kmsg.ConsumerGroupHeartbeatResponse) *engine.CodedError {
	r := report{given: req.Topics != nil}
	for _, t := range req.Topics {
		r.owned = appendPartitions(r.owned, t.TopicID, t.Partitions)
	}
	var g *group
	var m *member
	var p *engine.CodedError
	if req.MemberEpoch == joinEpoch {
		g, m, p = s.consumerJoin(from, req)
	} else {
		g, m, p = s.consumerCaller(req)
		if p == nil {
			p = checkEpoch(m, req.MemberEpoch, r)
		}
		if p == nil {
			p = s.checkSubscription(from, m, req)
		}
	}
	if p != nil {
		return p
	}

	before, assignorBefore := m.assigned, g.assignorName()
	resubscribed := s.update(g, m, heartbeatProfile(from, m, req))
	peersResubscribed := s.noteMatch(g, m, from)
	s.advanceEpoch(g, resubscribed || peersResubscribed || g.assignorName() != assignorBefore)
	s.retarget(g)
	s.reconcile(g, m, r, resubscribed)
	s.keepAlive(g, m)

	resp.MemberID, resp.MemberEpoch = new(m.id), m.epoch
	resp.HeartbeatIntervalMillis = int32(s.timing(g).heartbeat.Milliseconds())
	// A member that sends everything may have lost the last answer.
	full := req.RebalanceTimeoutMillis != -1 && r.given && (req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil)
	if full || !maps.Equal(before, m.assigned) {
		resp.Assignment = new(kmsg.ConsumerGroupHeartbeatResponseAssignment)
		for topic, indexes := range byTopic(sortedPartitions(m.assigned)) {
			resp.Assignment.Topics = append(resp.Assignment.Topics, kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: topic, Partitions: indexes})
		}
	}
	return nil
}

// checkEpoch also accepts the previous epoch, whose successor's answer may have
// been lost, as long as the member uses nothing that is no longer its own.
func checkEpoch(m *member, epoch int32, r report) *engine.CodedError {
	if epoch == m.epoch || epoch < m.epoch && epoch == m.previousEpoch && r.within(m.assigned) {
		return nil
	}
	return engine.Errorf(kerr.FencedMemberEpoch, "the member's epoch is %d, not %d; give up all partitions and join again", m.epoch, epoch)
}

// checkSubscription vets what a member, or a new one if m is nil, subscribes to.
func (s *machine) checkSubscription(from *call, m *member, req *kmsg.ConsumerGroupHeartbeatRequest) *engine.CodedError {
	if from.match != nil && from.match.err != nil {
		return engine.Errorf(kerr.InvalidRegularExpression, "the subscription is not an RE2 expression: %.200v", from.match.err)
	}
	for _, name := range req.SubscribedTopicNames {
		if tooLong(&name) {
			return engine.Errorf(kerr.InvalidRequest, "a topic name is longer than %d bytes", maxString)
		}
	}
	size := namesSize(req.SubscribedTopicNames) + len(orEmpty(req.SubscribedTopicRegex))
	if size > s.config.MaxMemberBytes {
		return engine.Errorf(kerr.InvalidRequest, "the subscription takes %d bytes, and the limit is %d", size, s.config.MaxMemberBytes)
	}
	return s.checkRoomForMember(req.Group, m, heartbeatProfile(from, m, req))
}

// returning finds the member that a join continues, if any.
func (g *group) returning(memberID string, instanceID *string) *member {
	if m := g.staticMember(instanceID); m != nil {
		return m
	}
	return g.members[memberID]
}

// consumerJoin finds or makes the group and the member. It changes nothing
// unless it succeeds.
func (s *machine) consumerJoin(from *call, req *kmsg.ConsumerGroupHeartbeatRequest) (*group, *member, *engine.CodedError) {
	g := s.groups[req.Group]
	var known *member
	if g != nil {
		known = g.returning(req.MemberID, req.InstanceID)
		holder := g.staticMember(req.InstanceID)
		switch {
		case g.isShare:
			return nil, nil, isShareGroup(g.id)
		case known == nil && len(g.members) >= s.config.MaxGroupSize:
			return nil, nil, engine.Errorf(kerr.GroupMaxSizeReached, "a group has at most %d members", s.config.MaxGroupSize)
		case holder != nil && !holder.isClassic() && holder.epoch != awayEpoch:
			return nil, nil, engine.Errorf(kerr.UnreleasedInstanceID, "instance id %q belongs to member %q, which has not left", *req.InstanceID, holder.id)
		}
	} else if p := s.checkRoomForGroup(req.Group); p != nil {
		return nil, nil, p
	}
	if p := s.checkSubscription(from, known, req); p != nil {
		return nil, nil, p
	}
	switch {
	case g == nil:
		g = s.addGroup(req.Group)
		s.becomeConsumer(g)
	case g.isConsumer:
	case g.isEmpty():
		s.becomeConsumer(g)
	default:
		if p := s.upgrade(g); p != nil {
			return nil, nil, p
		}
	}
	id := req.MemberID
	if id == "" {
		id = s.consumerMemberID()
	}
	return g, s.seat(g, id, req.InstanceID), nil
}

// seat returns the member for a join: the holder of its instance id, under the
// new member id; or the member of that id; or a new one.
func (s *machine) seat(g *group, id string, instanceID *string) *member {
	holder, namesake := g.staticMember(instanceID), g.members[id]
	m := namesake
	switch {
	case holder != nil:
		if namesake != nil && namesake != holder {
			s.detach(g, namesake)
			s.advanceEpoch(g, true)
		}
		m = holder
		s.detach(g, m)
		m.id, m.epoch, m.previousEpoch = id, joinEpoch, joinEpoch
		m.complyBy, m.syncBy = time.Time{}, time.Time{}
	case namesake == nil:
		m = &member{id: id, instanceID: instanceID}
		m.previousEpoch = -1
	case instanceID == nil:
		return m
	default:
		s.detach(g, m)
		m.instanceID = instanceID
	}
	s.attach(g, m)
	return m
}

// heartbeatProfile applies a heartbeat, whose null fields mean "unchanged", to
// the profile of a member, or of a new one if m is nil.
func heartbeatProfile(from *call, m *member, req *kmsg.ConsumerGroupHeartbeatRequest) (p profile) {
	if m != nil {
		p = m.profile
	}
	p.clientID, p.clientHost, p.protocols, p.sessionTimeout = from.client.ID, from.client.Host, nil, 0
	if req.RackID != nil {
		p.rack = req.RackID
	}
	if req.ServerAssignor != nil {
		p.assignor = *req.ServerAssignor
	}
	if req.RebalanceTimeoutMillis != -1 {
		p.rebalanceTimeout = engine.Millis(req.RebalanceTimeoutMillis)
	}
	if req.SubscribedTopicNames != nil {
		p.topics = sortedNames(req.SubscribedTopicNames)
	}
	if !agrees(req.SubscribedTopicRegex, p.regex) {
		p.regex, p.matched = *req.SubscribedTopicRegex, nil
	}
	if from.match != nil && from.match.pattern == p.regex {
		p.matched = from.match.topics
	}
	return p
}

// update gives a member its new profile, and reports whether that changed what
// it subscribes to. A heartbeat that changes nothing stores nothing.
func (s *machine) update(g *group, m *member, p profile) (resubscribed bool) {
	resubscribed = !slices.Equal(m.topics, p.topics) || !slices.Equal(m.matched, p.matched) || m.regex != "" && p.regex == ""
	if !resubscribed && m.clientID == p.clientID && m.clientHost == p.clientHost && orEmpty(m.rack) == orEmpty(p.rack) &&
		m.assignor == p.assignor && m.regex == p.regex && m.rebalanceTimeout == p.rebalanceTimeout &&
		m.sessionTimeout == p.sessionTimeout && sameProtocols(m.protocols, p.protocols) {
		return false
	}
	if m.isClassic() {
		m.complyBy, m.syncBy = time.Time{}, time.Time{}
	}
	s.detach(g, m)
	if m.regex != p.regex {
		m.matchedVersion = 0
	}
	m.profile = p
	s.attach(g, m)
	return resubscribed
}
