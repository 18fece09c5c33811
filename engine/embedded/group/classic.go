package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// classicState is where a classic group is in a rebalance. The values are stored.
type classicState int8

const (
	// empty has no members. A join leads to preparing.
	empty classicState = iota
	// preparing gathers joins. Heartbeats and syncs get REBALANCE_IN_PROGRESS,
	// and commits succeed. Once all have joined, or the time is up, it leads to
	// completing, or to empty if nobody is left.
	preparing
	// completing awaits the leader's assignment. Heartbeats succeed, syncs wait,
	// and commits get REBALANCE_IN_PROGRESS. The assignment leads to stable, and
	// a change of members back to preparing.
	completing
	// stable serves the assignment. A change of members, or a join of the
	// leader, leads to preparing.
	stable
)

func (s classicState) String() string {
	return [...]string{"Empty", "PreparingRebalance", "CompletingRebalance", "Stable"}[s]
}

// newMemberTimeout is how long a first join may wait. Its client may have given
// up and joined under another id, and would otherwise be kept for ever.
const newMemberTimeout = 5 * time.Minute

type classicGroup struct {
	state        classicState
	protocolType string
	// protocol is the one chosen for this generation.
	protocol string
	// leader is the id of a member, or empty until the next election.
	leader string
	// invited has the ids given out with MEMBER_ID_REQUIRED, and when each lapses.
	invited map[string]time.Time
	// joining counts the members whose join awaits its answer.
	joining int
	// joinBy, while preparing, is when the wait for joins ends.
	joinBy time.Time
	// initial marks a rebalance that began in the empty state and is waiting out
	// the initial delay. The wait is renewed if a member arrived during it, for
	// at most delayLeft more.
	initial, arrived bool
	delayLeft        time.Duration
	// subscription is the topics that this generation consumes, or nil if its
	// metadata does not tell.
	subscription map[string]bool
}

type classicMember struct {
	// assignment is opaque, and never modified in place.
	assignment []byte
	// join and sync are the member's requests that await their answers.
	join, sync *call
	// isNew holds until the member's first join is answered.
	isNew bool
}

func (s *machine) enter(g *group, state classicState) {
	g.state, g.since = state, s.now
	s.touchGroup(g)
}

// rebalanceTimeout is the longest that any member asked for.
func (g *group) rebalanceTimeout() (longest time.Duration) {
	for _, m := range g.members {
		longest = max(longest, m.rebalanceTimeout)
	}
	return longest
}

func (g *group) allJoined() bool { return g.joining == len(g.members) && len(g.invited) == 0 }

// rebalance follows a change of members: it starts a rebalance, or completes
// the one under way if nobody else is awaited.
func (s *machine) rebalance(g *group) {
	if g.state != preparing {
		s.prepare(g)
	}
	if !g.initial && g.allJoined() {
		s.completeJoin(g)
	}
}

func (s *machine) prepare(g *group) {
	for _, m := range g.sortedMembers() {
		m.syncBy = time.Time{}
		if g.state == completing {
			s.setAssignment(g, m, nil)
			s.answerSync(g, m, kerr.RebalanceInProgress)
		}
	}
	wait := g.rebalanceTimeout()
	if g.state == empty {
		delay := s.config.InitialRebalanceDelay
		g.initial, g.arrived, g.delayLeft = true, false, max(wait-delay, 0)
		wait = delay
	}
	s.enter(g, preparing)
	g.joinBy = s.after(g, wait)
	if g.initial && wait == 0 {
		s.completeJoin(g)
	}
}

// completeJoin starts the next generation with those who have joined. Static
// members keep their place until their sessions end.
func (s *machine) completeJoin(g *group) {
	if g.state != preparing {
		return
	}
	g.joinBy, g.initial = time.Time{}, false
	for _, m := range g.members {
		if m.join == nil && m.instanceID == nil {
			s.removeClassic(g, m, "it did not join the rebalance in time")
		}
	}
	members := g.sortedMembers()
	if len(members) > 0 && !g.electLeader(members) {
		// Only absent static members remain; a join or their sessions end this.
		g.joinBy = s.after(g, max(g.rebalanceTimeout(), time.Second))
		return
	}
	g.epoch++
	g.protocol = g.chooseProtocol()
	s.noteSubscription(g)
	if len(members) == 0 {
		s.enter(g, empty)
		return
	}
	s.enter(g, completing)
	syncBy := s.after(g, g.rebalanceTimeout())
	for _, m := range members {
		s.answerJoin(g, m, g.joinResponse(m))
		s.keepAlive(g, m)
		m.isNew, m.syncBy = false, syncBy
	}
}

// electLeader makes sure that the leader is a member that has joined, and
// reports whether there is one.
func (g *group) electLeader(members []*member) bool {
	if m := g.members[g.leader]; m != nil && m.join != nil {
		return true
	}
	for _, m := range members {
		if m.join != nil {
			g.leader = m.id
			return true
		}
	}
	return false
}

// chooseProtocol lets each member vote for its favourite among the protocols
// that all offer.
func (g *group) chooseProtocol() string {
	votes := map[string]int{}
	for _, m := range g.members {
		for _, p := range m.protocols {
			if g.supporters[p.Name] == len(g.members) {
				votes[p.Name]++
				break
			}
		}
	}
	return mostVoted(votes)
}

// metadata returns what a member sent for a protocol.
func (m *member) metadata(protocol string) []byte {
	for _, p := range m.protocols {
		if p.Name == protocol {
			return p.Metadata
		}
	}
	return nil
}

func (s *machine) setAssignment(g *group, m *member, assignment []byte) {
	if len(assignment) > 0 || len(m.assignment) > 0 {
		m.assignment = assignment
		s.touch(g, m)
	}
}

// answerJoin answers the member's join, if one is waiting.
func (s *machine) answerJoin(g *group, m *member, resp *kmsg.JoinGroupResponse) {
	if m.join != nil {
		s.replyJoin(m.join, g.id, resp)
		m.join = nil
		g.joining--
	}
}

// answerSync answers the member's sync, if one is waiting.
func (s *machine) answerSync(g *group, m *member, err *kerr.Error) {
	if m.sync == nil {
		return
	}
	resp := &kmsg.SyncGroupResponse{ErrorCode: code(err)}
	if err == nil {
		resp.ProtocolType, resp.Protocol, resp.MemberAssignment = new(g.protocolType), new(g.protocol), m.assignment
	}
	s.reply(m.sync, resp, membershipOf(g.id))
	m.sync = nil
	s.keepAlive(g, m)
}

// release refuses whatever a member is waiting for.
func (s *machine) release(g *group, m *member, memberID string, err *kerr.Error) {
	s.answerJoin(g, m, joinError(memberID, err))
	s.answerSync(g, m, err)
}

func (s *machine) releaseAll(g *group, err *kerr.Error) {
	for _, m := range g.sortedMembers() {
		s.release(g, m, m.id, err)
	}
}

// removeClassic takes a member out of a classic group. The caller rebalances.
func (s *machine) removeClassic(g *group, m *member, reason string) {
	s.logRemoval(g, m, reason)
	s.release(g, m, "", kerr.UnknownMemberID)
	s.detach(g, m)
	if g.leader == m.id {
		g.leader = ""
	}
}

func (s *machine) logRemoval(g *group, m *member, reason string) {
	if reason != "" {
		s.log.Info("member removed from its group", "group", g.id, "member", m.id, "reason", reason)
	}
}

func (s *machine) uninvite(g *group, memberID string) bool {
	_, ok := g.invited[memberID]
	if ok {
		delete(g.invited, memberID)
		s.charge(g, -pendingCost-len(memberID))
	}
	return ok
}

func (s *machine) tickClassic(g *group) {
	lapsed, removed := false, false
	for id, deadline := range g.invited {
		if s.due(deadline) {
			lapsed = s.uninvite(g, id)
		}
	}
	for _, m := range g.sortedMembers() {
		switch {
		case s.due(m.syncBy):
			s.removeClassic(g, m, "it did not ask for its assignment in time")
			removed = true
		case !s.due(m.expires):
		case !m.isNew && (m.join != nil || m.sync != nil):
			// A member that is waiting for us cannot heartbeat. The answer
			// restarts its session.
			m.expires = time.Time{}
		default:
			s.removeClassic(g, m, "its session timed out")
			removed = true
		}
	}
	if removed || lapsed && g.state == preparing {
		s.rebalance(g)
	}
	switch {
	case !s.due(g.joinBy):
	case g.initial && g.arrived && g.delayLeft > 0:
		wait := min(s.config.InitialRebalanceDelay, g.delayLeft)
		g.arrived, g.delayLeft, g.joinBy = false, g.delayLeft-wait, s.after(g, wait)
	default:
		s.completeJoin(g)
	}
}
