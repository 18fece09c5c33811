package group

// ShareGroupHeartbeat, version 1. A group's first member is given partitions in the
// answer to its join; Kafka sets them up afterwards, so that they come a heartbeat later.

import (
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// MaxShareMemberID is the longest id of a share group's member, in bytes: a UUID's text.
const MaxShareMemberID = 36

func (s *machine) shareHeartbeat(from *call, req *kmsg.ShareGroupHeartbeatRequest) *kmsg.ShareGroupHeartbeatResponse {
	resp := new(kmsg.ShareGroupHeartbeatResponse)
	p := checkShareHeartbeat(req)
	switch {
	case p != nil:
	case req.MemberEpoch == leaveEpoch:
		p = s.shareLeave(req, resp)
	default:
		p = s.shareStay(from, req, resp)
	}
	if p != nil {
		resp.ErrorCode, resp.ErrorMessage = p.Err.Code, &p.Message
	}
	return resp
}

func checkShareHeartbeat(req *kmsg.ShareGroupHeartbeatRequest) *engine.CodedError {
	switch {
	case tooLong(&req.GroupID, req.RackID):
		return engine.Errorf(kerr.InvalidRequest, "a string in the request is longer than %d bytes", maxString)
	case blank(&req.MemberID) || len(req.MemberID) > MaxShareMemberID:
		return engine.Errorf(kerr.InvalidRequest, "the member id is blank, or longer than %d bytes", MaxShareMemberID)
	case blank(&req.GroupID):
		return engine.Errorf(kerr.InvalidRequest, "the group id is blank")
	case blank(req.RackID):
		return engine.Errorf(kerr.InvalidRequest, "the rack id is blank; send null for none")
	case req.MemberEpoch == joinEpoch && len(req.SubscribedTopicNames) == 0:
		return engine.Errorf(kerr.InvalidRequest, "a joining member must give topic names")
	case req.MemberEpoch < leaveEpoch:
		return engine.Errorf(kerr.InvalidRequest, "member epoch %d has no meaning", req.MemberEpoch)
	}
	return nil
}

// shareCaller finds the sender of a heartbeat that is not a join.
func (s *machine) shareCaller(req *kmsg.ShareGroupHeartbeatRequest) (*group, *member, *engine.CodedError) {
	g, p := s.findShareGroup(req.GroupID)
	if p != nil {
		return nil, nil, s.invitingToRejoin(req.GroupID, p)
	}
	m := g.members[req.MemberID]
	switch {
	case m == nil:
		return nil, nil, engine.Errorf(kerr.UnknownMemberID, "group %q has no such member", req.GroupID)
	case req.MemberEpoch != leaveEpoch && req.MemberEpoch != m.epoch && req.MemberEpoch != m.previousEpoch:
		return nil, nil, engine.Errorf(kerr.FencedMemberEpoch, "the member's epoch is %d, not %d; join again", m.epoch, req.MemberEpoch)
	}
	return g, m, nil
}

func (s *machine) shareLeave(req *kmsg.ShareGroupHeartbeatRequest, resp *kmsg.ShareGroupHeartbeatResponse) *engine.CodedError {
	g, m, p := s.shareCaller(req)
	if p != nil {
		return p
	}
	resp.MemberID, resp.MemberEpoch = new(m.id), leaveEpoch
	s.fence(g, "", m)
	return nil
}

// shareJoiner checks that a member may join. It returns the group and the member as far as they exist.
func (s *machine) shareJoiner(req *kmsg.ShareGroupHeartbeatRequest) (*group, *member, *engine.CodedError) {
	if s.groups[req.GroupID] == nil {
		return nil, nil, s.checkRoomForGroup(req.GroupID)
	}
	g, p := s.findShareGroup(req.GroupID)
	if p != nil {
		return nil, nil, p
	}
	m := g.members[req.MemberID]
	if m == nil && len(g.members) >= s.config.MaxShareGroupSize {
		return nil, nil, engine.Errorf(kerr.GroupMaxSizeReached, "a share group has at most %d members", s.config.MaxShareGroupSize)
	}
	return g, m, nil
}

// shareStay serves a join or an ordinary heartbeat. It changes nothing unless it succeeds.
func (s *machine) shareStay(from *call, req *kmsg.ShareGroupHeartbeatRequest, resp *kmsg.ShareGroupHeartbeatResponse) *engine.CodedError {
	find := s.shareCaller
	if req.MemberEpoch == joinEpoch {
		find = s.shareJoiner
	}
	g, m, p := find(req)
	if p != nil {
		return p
	}
	// What a member tells of itself is a part of what a KIP-848 member does, with the same rules.
	told := &kmsg.ConsumerGroupHeartbeatRequest{
		Group: req.GroupID, RackID: req.RackID, RebalanceTimeoutMillis: -1, SubscribedTopicNames: req.SubscribedTopicNames,
	}
	if p := s.checkSubscription(from, m, told); p != nil {
		return p
	}
	if g == nil {
		g = s.addShareGroup(req.GroupID)
	}
	if m == nil {
		m = s.seat(g, req.MemberID, nil)
	}

	before := m.assigned
	resubscribed := s.update(g, m, heartbeatProfile(from, m, told))
	s.advanceEpoch(g, resubscribed)
	s.retarget(g)
	if resubscribed || m.epoch != g.targetEpoch {
		s.followTarget(g, m)
	}
	s.keepAlive(g, m)

	resp.MemberID, resp.MemberEpoch = new(m.id), m.epoch
	resp.HeartbeatIntervalMillis = int32(s.timing(g).heartbeat.Milliseconds())
	// A member that sends its subscription may have lost the last answer.
	if req.SubscribedTopicNames != nil || !maps.Equal(before, m.assigned) {
		resp.Assignment = new(kmsg.ShareGroupHeartbeatResponseAssignment)
		for topic, indexes := range byTopic(sortedPartitions(m.assigned)) {
			resp.Assignment.TopicPartitions = append(resp.Assignment.TopicPartitions,
				kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition{TopicID: topic, Partitions: indexes})
		}
	}
	return nil
}
