package group

// JoinGroup, versions 0 to 9. A join that a later one of the same member
// overtakes is answered with REBALANCE_IN_PROGRESS; Kafka never answers it.

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// joinRequest is a JoinGroup request that owns its protocols.
type joinRequest struct {
	kmsg.JoinGroupRequest
	from *call
}

func (s *machine) joinGroup(from *call, req *kmsg.JoinGroupRequest) {
	j := &joinRequest{*req, from}
	if req.Version == 0 {
		j.RebalanceTimeoutMillis = req.SessionTimeoutMillis
	}
	if resp := s.join(j); resp != nil {
		s.replyJoin(from, req.Group, resp)
	}
}

// join returns the answer, or nil if the member is to wait for it.
func (s *machine) join(j *joinRequest) *kmsg.JoinGroupResponse {
	refuse := func(err *kerr.Error) *kmsg.JoinGroupResponse { return joinError(j.MemberID, err) }
	session := engine.Millis(j.SessionTimeoutMillis)
	switch {
	case j.Group == "" || tooLong(&j.Group):
		return refuse(kerr.InvalidGroupID)
	case session < s.config.MinSessionTimeout || session > s.config.MaxSessionTimeout:
		return refuse(kerr.InvalidSessionTimeout)
	case protocolsSize(j.Protocols) > s.config.MaxMemberBytes:
		return refuse(kerr.MessageTooLarge)
	case tooLong(&j.MemberID, j.InstanceID, &j.ProtocolType) || !j.ownProtocols():
		return refuse(kerr.InvalidRequest)
	}
	g := s.groups[j.Group]
	switch {
	case g != nil && g.isShare:
		return refuse(kerr.InconsistentGroupProtocol)
	case g != nil && g.isConsumer && len(g.members) > 0:
		return s.joinConsumerGroup(g, j)
	case (g == nil || g.isConsumer) && j.MemberID != "":
		return refuse(kerr.UnknownMemberID)
	case g == nil && s.checkRoomForGroup(j.Group) != nil:
		return joinError("", kerr.PolicyViolation)
	case g == nil:
		g = s.addGroup(j.Group)
	case g.isConsumer:
		s.resetMembership(g)
		s.touchGroup(g)
	}

	known := g.members[j.MemberID]
	if j.MemberID == "" {
		known = g.staticMember(j.InstanceID)
	}
	switch {
	case !s.admits(g, known):
		return s.refuseJoin(g, j, kerr.GroupMaxSizeReached)
	case s.checkRoomForMember(g.id, known, j.profile(known)) != nil:
		return s.refuseJoin(g, j, kerr.PolicyViolation)
	case g.state == empty && (j.ProtocolType == "" || len(j.Protocols) == 0),
		g.state != empty && (j.ProtocolType != g.protocolType || !g.sharesProtocol(j.Protocols)):
		return refuse(kerr.InconsistentGroupProtocol)
	case j.MemberID == "":
		return s.joinWithoutID(g, known, j)
	}
	if _, ok := g.invited[j.MemberID]; ok {
		if j.InstanceID != nil {
			// Static members are never invited. Kafka has no better code for it.
			return joinError("", kerr.UnknownServerError)
		}
		s.uninvite(g, j.MemberID)
		s.addClassic(g, j.MemberID, j)
		return nil
	}
	m, err := g.identify(j.MemberID, j.InstanceID)
	if err != nil {
		return refuse(err)
	}
	// An unchanged member is taken to have missed its answer. The leader of a
	// stable group is the exception: rejoining is how it asks for a rebalance.
	if sameProtocols(m.protocols, j.Protocols) && (g.state == completing || g.state == stable && g.leader != m.id) {
		return g.joinResponse(m)
	}
	s.rejoin(g, m, m.id, j)
	s.await(g, m, j.from)
	return nil
}

// ownProtocols copies the protocols out of the frame, keeping the first of each
// name. It reports whether the names are of a legal length.
func (j *joinRequest) ownProtocols() bool {
	seen := make(map[string]bool, len(j.Protocols))
	own := make([]kmsg.JoinGroupRequestProtocol, 0, len(j.Protocols))
	for _, p := range j.Protocols {
		if tooLong(&p.Name) {
			return false
		}
		if !seen[p.Name] {
			seen[p.Name] = true
			own = append(own, kmsg.JoinGroupRequestProtocol{Name: p.Name, Metadata: bytes.Clone(p.Metadata)})
		}
	}
	j.Protocols = own
	return true
}

func sameProtocols(a, b []kmsg.JoinGroupRequestProtocol) bool {
	return slices.EqualFunc(a, b, func(a, b kmsg.JoinGroupRequestProtocol) bool {
		return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
	})
}

// admits applies the limit on a classic group's size. During a rebalance only
// those who have joined count, so a group that is over the limit shrinks.
func (s *machine) admits(g *group, known *member) bool {
	if g.state == preparing {
		return known != nil && known.join != nil || g.joining < s.config.MaxGroupSize
	}
	return known != nil || len(g.members) < s.config.MaxGroupSize
}

// refuseJoin also keeps a rebalance from waiting for the member.
func (s *machine) refuseJoin(g *group, j *joinRequest, err *kerr.Error) *kmsg.JoinGroupResponse {
	wasAwaited := s.uninvite(g, j.MemberID)
	if wasAwaited && g.state == preparing {
		s.rebalance(g)
	}
	return joinError("", err)
}

// joinWithoutID serves a first join. holder is the member that has its instance id.
func (s *machine) joinWithoutID(g *group, holder *member, j *joinRequest) *kmsg.JoinGroupResponse {
	id := s.classicMemberID(j)
	switch {
	case holder != nil:
		return s.replaceStatic(g, holder, id, j)
	case j.InstanceID == nil && j.Version >= 4:
		if len(g.invited) >= s.config.MaxGroupSize {
			return joinError("", kerr.GroupMaxSizeReached)
		}
		put(&g.invited, id, s.after(g, engine.Millis(j.SessionTimeoutMillis)))
		s.charge(g, pendingCost+len(id))
		return joinError(id, kerr.MemberIDRequired)
	}
	s.addClassic(g, id, j)
	return nil
}

// classicMemberID is the instance id or client id, and a random UUID.
func (s *machine) classicMemberID(j *joinRequest) string {
	prefix := j.from.client.ID
	if j.InstanceID != nil {
		prefix = *j.InstanceID
	}
	u := s.newID()
	suffix := fmt.Sprintf("-%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
	if room := maxString - len(suffix); len(prefix) > room {
		prefix = strings.ToValidUTF8(prefix[:room], "")
	}
	return prefix + suffix
}

func (s *machine) addClassic(g *group, id string, j *joinRequest) {
	m := &member{id: id, instanceID: j.InstanceID, profile: j.profile(nil)}
	m.isNew, m.expires = true, s.after(g, newMemberTimeout)
	if len(g.members) == 0 {
		g.protocolType, g.leader = j.ProtocolType, id
	}
	g.arrived = true
	s.attach(g, m)
	s.await(g, m, j.from)
}

// profile is that of a member of a classic group after this join, or of a new
// one if m is nil. As in Kafka, the client stays the one that joined first.
func (j *joinRequest) profile(m *member) profile {
	p := profile{
		clientID: j.from.client.ID, clientHost: j.from.client.Host, protocols: j.Protocols,
		sessionTimeout: engine.Millis(j.SessionTimeoutMillis), rebalanceTimeout: engine.Millis(j.RebalanceTimeoutMillis),
	}
	if m != nil {
		p.clientID, p.clientHost = m.clientID, m.clientHost
	}
	return p
}

// rejoin gives a member what it sent with its latest join, and perhaps a new id.
func (s *machine) rejoin(g *group, m *member, id string, j *joinRequest) {
	s.detach(g, m)
	if g.leader == m.id {
		g.leader = id
	}
	m.id, m.profile = id, j.profile(m)
	s.attach(g, m)
}

// await leaves a join waiting for the rebalance that it causes or takes part in.
func (s *machine) await(g *group, m *member, from *call) {
	s.answerJoin(g, m, joinError(m.id, kerr.RebalanceInProgress))
	m.join = from
	g.joining++
	s.rebalance(g)
}

// replaceStatic hands a static member's place to its new incarnation (KIP-345).
func (s *machine) replaceStatic(g *group, m *member, id string, j *joinRequest) *kmsg.JoinGroupResponse {
	formerLeader := g.leader
	s.release(g, m, m.id, kerr.FencedInstanceID)
	s.rejoin(g, m, id, j)
	s.keepAlive(g, m)
	m.isNew, m.syncBy = false, time.Time{}
	if g.state != stable || g.chooseProtocol() != g.protocol {
		s.await(g, m, j.from)
		return nil
	}
	// The assignment stands, so a leader must not make another. From v9 it can
	// be told so (KIP-814); before, it must not learn that it leads.
	resp := g.joinResponse(m)
	if j.Version >= 9 {
		resp.SkipAssignment = g.leader == m.id
	} else {
		resp.LeaderID, resp.Members = formerLeader, nil
	}
	return resp
}

func (g *group) joinResponse(m *member) *kmsg.JoinGroupResponse {
	resp := &kmsg.JoinGroupResponse{
		Generation: g.epoch, ProtocolType: new(g.protocolType), Protocol: new(g.protocol), LeaderID: g.leader, MemberID: m.id,
	}
	if g.leader == m.id {
		for _, each := range g.sortedMembers() {
			resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{
				MemberID: each.id, InstanceID: each.instanceID, ProtocolMetadata: each.metadata(g.protocol),
			})
		}
	}
	return resp
}

func joinError(memberID string, err *kerr.Error) *kmsg.JoinGroupResponse {
	return &kmsg.JoinGroupResponse{ErrorCode: err.Code, Generation: -1, MemberID: memberID}
}

// joinAt fits a response to a version: no protocol is null from v7, and the
// empty string before.
func joinAt(version int16, resp *kmsg.JoinGroupResponse) *kmsg.JoinGroupResponse {
	resp.Version = version
	resp.Protocol = orNull(orEmpty(resp.Protocol))
	if resp.Protocol == nil && version < 7 {
		resp.Protocol = new("")
	}
	return resp
}

func (s *machine) replyJoin(to *call, groupID string, resp *kmsg.JoinGroupResponse) {
	s.reply(to, joinAt(to.version, resp), membershipOf(groupID))
}
