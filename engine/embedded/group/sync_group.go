package group

// SyncGroup, versions 0 to 5.

import (
	"bytes"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *machine) syncGroup(from *call, req *kmsg.SyncGroupRequest) {
	if err := s.sync(from, req); err != nil {
		s.reply(from, &kmsg.SyncGroupResponse{ErrorCode: err.Code}, membershipOf(req.Group))
	}
}

// sync returns an error to answer with, or takes on answering.
func (s *machine) sync(from *call, req *kmsg.SyncGroupRequest) *kerr.Error {
	if req.Version >= 5 && (req.ProtocolType == nil || req.Protocol == nil) {
		return kerr.InconsistentGroupProtocol
	}
	g, m, err := s.classicCaller(req.Group, req.MemberID, req.InstanceID, req.Generation)
	switch {
	case err != nil:
		return err
	case g.isConsumer:
		return s.syncConsumerGroup(from, g, m, req)
	case !agrees(req.ProtocolType, g.protocolType) || g.protocol != "" && !agrees(req.Protocol, g.protocol):
		return kerr.InconsistentGroupProtocol
	case g.state == preparing:
		return kerr.RebalanceInProgress
	}
	assigns := g.state == completing && g.leader == m.id
	if assigns {
		if err := s.checkAssignments(g, req.GroupAssignment); err != nil {
			return err
		}
	}
	s.answerSync(g, m, kerr.RebalanceInProgress)
	m.sync, m.syncBy = from, time.Time{}
	switch {
	case assigns:
		s.assign(g, req.GroupAssignment)
	case g.state == stable:
		s.answerSync(g, m, nil)
	}
	return nil
}

// agrees reports whether an optional field is absent or as expected.
func agrees(given *string, want string) bool { return given == nil || *given == want }

func (s *machine) checkAssignments(g *group, assignments []kmsg.SyncGroupRequestGroupAssignment) *kerr.Error {
	growth := 0
	for _, m := range g.members {
		growth -= len(m.assignment)
	}
	for _, a := range assignments {
		if len(a.MemberAssignment) > s.config.MaxMemberBytes {
			return kerr.MessageTooLarge
		}
		growth += len(a.MemberAssignment)
	}
	if p := s.checkRoom(g.id, copies*growth); p != nil {
		return p.Err
	}
	return nil
}

// assign takes the leader's assignment. A member that it leaves out gets nothing.
func (s *machine) assign(g *group, assignments []kmsg.SyncGroupRequestGroupAssignment) {
	byMember := make(map[string][]byte, len(g.members))
	for _, a := range assignments {
		byMember[a.MemberID] = a.MemberAssignment
	}
	s.enter(g, stable)
	for _, m := range g.sortedMembers() {
		s.setAssignment(g, m, bytes.Clone(byMember[m.id]))
		s.answerSync(g, m, nil)
	}
}
