package group

// A share group's members are kept here, since groups of all kinds have one set of
// names and limits. What they have been delivered is the share package's.
//
// Members and subscriptions raise the group's epoch, and targets follow it, as in a
// KIP-848 group. But no partition has an owner, so a member takes its target at once.

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/group/assignor"
	"github.com/sluice/sluice/internal/limit"
)

const shareProtocolType = "share"

// findShareGroup returns a share group, or says why there is none.
func (s *machine) findShareGroup(id string) (*group, *engine.CodedError) {
	switch g := s.groups[id]; {
	case g == nil:
		return nil, noSuchGroup(id)
	case !g.isShare:
		return nil, engine.Errorf(kerr.GroupIDNotFound, "group %q is not a share group", id)
	default:
		return g, nil
	}
}

func isShareGroup(id string) *engine.CodedError {
	return engine.Errorf(kerr.GroupIDNotFound, "group %q is a share group", id)
}

// addShareGroup makes an empty share group. Epochs start at 1, because 0 is that of a joining member.
func (s *machine) addShareGroup(id string) *group {
	g := s.addGroup(id)
	g.isShare, g.epoch, g.targetEpoch = true, 1, 1
	s.touchGroup(g)
	return g
}

// followTarget gives a member the part of its target that it subscribes to, at the target's epoch.
func (s *machine) followTarget(g *group, m *member) {
	subscribed := s.subscribedIDs(m)
	assigned := make(map[partition]int32, len(m.target))
	for _, p := range m.target {
		if subscribed[p.Topic] {
			assigned[p] = 0
		}
	}
	if m.epoch != g.targetEpoch {
		m.previousEpoch, m.epoch = m.epoch, g.targetEpoch
	} else if maps.Equal(m.assigned, assigned) {
		return
	}
	g.disclaim(m)
	m.assigned = assigned
	s.touch(g, m)
}

func (s *machine) tickShare(g *group) {
	for _, m := range g.sortedMembers() {
		if s.due(m.expires) {
			s.fence(g, "its session timed out", m)
		}
	}
}

// shareGroupDescribe serves version 1.
func (s *machine) shareGroupDescribe(req *kmsg.ShareGroupDescribeRequest) *kmsg.ShareGroupDescribeResponse {
	resp := new(kmsg.ShareGroupDescribeResponse)
	budget := s.newReplyBudget()
	for _, id := range req.GroupIDs {
		d := kmsg.NewShareGroupDescribeResponseGroup()
		d.GroupID = id
		g, code, message := budget.admit(id, s.findShareGroup)
		d.ErrorCode, d.ErrorMessage = code, message
		if g != nil {
			d.GroupState, d.GroupEpoch, d.AssignmentEpoch, d.Assignor = g.stateName(), g.epoch, g.targetEpoch, assignor.SharedName
			for _, m := range g.sortedMembers() {
				d.Members = append(d.Members, s.describeShareMember(m))
			}
			if req.IncludeAuthorizedOperations {
				d.AuthorizedOperations = allOperations
			}
		}
		resp.Groups = append(resp.Groups, d)
	}
	return resp
}

func (s *machine) describeShareMember(m *member) kmsg.ShareGroupDescribeResponseGroupMember {
	d := kmsg.ShareGroupDescribeResponseGroupMember{
		MemberID: m.id, RackID: m.rack, MemberEpoch: m.epoch, ClientID: m.clientID, ClientHost: m.clientHost,
		SubscribedTopicNames: slices.Clone(m.topics),
	}
	for _, t := range s.describeAssignment(sortedPartitions(m.assigned)).TopicPartitions {
		d.Assignment.TopicPartitions = append(d.Assignment.TopicPartitions,
			kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition{TopicID: t.TopicID, Topic: t.Topic, Partitions: t.Partitions})
	}
	return d
}

// IsShareGroup reports whether a share group of that name exists.
func (c *Coordinator) IsShareGroup(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.machine.groups[id]
	return g != nil && g.isShare
}

// CheckIdleShareGroup says why a group's offsets cannot be changed now, or returns nil.
// With create, a group that does not exist is made, and is durable when it returns.
func (c *Coordinator) CheckIdleShareGroup(holder limit.Holder, id string, create bool) error {
	var p *engine.CodedError
	stored := make(chan bool, 1)
	from := &call{deliver: func(r kmsg.Response) { stored <- r != nil }}
	c.step(nil, func(s *machine) {
		s.holders.asking = holder
		p = s.checkIdleShareGroup(id, create)
		s.holders.asking = limit.Holder{}
		s.reply(from, new(kmsg.AlterShareGroupOffsetsResponse), membershipOf(id))
	})
	if !<-stored {
		return kerr.CoordinatorNotAvailable
	}
	if p != nil {
		return p
	}
	return nil
}

func (s *machine) checkIdleShareGroup(id string, create bool) *engine.CodedError {
	if id == "" || tooLong(&id) {
		return engine.Errorf(kerr.InvalidGroupID, "a group's id has 1 to %d bytes", maxString)
	}
	if create && s.groups[id] == nil {
		if p := s.checkRoomForGroup(id); p != nil {
			return p
		}
		s.addShareGroup(id)
	}
	g, p := s.findShareGroup(id)
	if p == nil && !g.isEmpty() {
		return engine.Errorf(kerr.NonEmptyGroup, "group %q has members; stop them first", id)
	}
	return p
}
