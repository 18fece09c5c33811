package group

// LeaveGroup, versions 0 to 5.

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *machine) leaveGroup(req *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	if req.Group == "" {
		return &kmsg.LeaveGroupResponse{ErrorCode: kerr.InvalidGroupID.Code}
	}
	leavers := req.Members
	if req.Version < 3 {
		leavers = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}
	resp := new(kmsg.LeaveGroupResponse)
	g := s.groups[req.Group]
	left := false
	var fenced []*member
	for _, l := range leavers {
		var m *member
		var err *kerr.Error
		switch {
		case g == nil || g.isShare:
			err = kerr.UnknownMemberID
		case s.uninvite(g, l.MemberID):
			left = true
		default:
			m, err = g.leaver(l)
		}
		if m != nil && g.isConsumer {
			fenced = append(fenced, m)
		} else if m != nil {
			s.removeClassic(g, m, "")
			left = true
		}
		resp.Members = append(resp.Members, kmsg.LeaveGroupResponseMember{MemberID: l.MemberID, InstanceID: l.InstanceID, ErrorCode: code(err)})
	}
	if len(fenced) > 0 {
		s.fence(g, "", fenced...)
	} else if left && g.state != empty {
		s.rebalance(g)
	}
	if req.Version < 3 {
		resp.ErrorCode, resp.Members = resp.Members[0].ErrorCode, nil
	}
	return resp
}

// leaver finds who is to leave. Tools remove a static member by its instance id alone.
func (g *group) leaver(l kmsg.LeaveGroupRequestMember) (*member, *kerr.Error) {
	if m := g.staticMember(l.InstanceID); m != nil && l.MemberID == "" {
		return m, nil
	}
	return g.identify(l.MemberID, l.InstanceID)
}
