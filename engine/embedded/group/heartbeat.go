package group

// Heartbeat, versions 0 to 4.

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *machine) heartbeat(req *kmsg.HeartbeatRequest) *kerr.Error {
	g, m, err := s.classicCaller(req.Group, req.MemberID, req.InstanceID, req.Generation)
	if err != nil {
		return err
	}
	s.keepAlive(g, m)
	switch {
	case g.isConsumer && g.mustRejoin(m):
		return s.askToRejoin(g, m)
	case g.state == preparing:
		return kerr.RebalanceInProgress
	}
	return nil
}

// classicCaller finds the classic member behind a heartbeat or a sync, in
// either kind of group, and checks its generation.
func (s *machine) classicCaller(groupID, memberID string, instanceID *string, generation int32) (*group, *member, *kerr.Error) {
	if groupID == "" {
		return nil, nil, kerr.InvalidGroupID
	}
	g := s.groups[groupID]
	if g == nil {
		return nil, nil, kerr.UnknownMemberID
	}
	m, err := g.identify(memberID, instanceID)
	switch {
	case err != nil:
		return nil, nil, err
	case !m.isClassic():
		return nil, nil, kerr.UnknownMemberID
	case g.isConsumer && generation != m.epoch, !g.isConsumer && generation != g.epoch:
		return nil, nil, kerr.IllegalGeneration
	}
	return g, m, nil
}
