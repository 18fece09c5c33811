package group

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/limit"
)

// group is one group id: its members, under either protocol, and its offsets.
// A group changes protocol in place, so both kinds are one type.
type group struct {
	id string
	membership
	offsets map[partition]*offset
	// pending has the offsets of open transactions, by producer id.
	pending map[partition]map[int64]*offset
	// offsetBytes is what both kinds add to machine.used.
	offsetBytes int64
	// used is all that the group adds to it, which counts against holder.
	used   int64
	holder limit.Holder

	// alarm is no later than any deadline in the group, or zero if none is set.
	alarm      time.Time
	alarmIndex int
}

// membership is all of a group but its offsets. The zero value is an empty
// classic group that nobody has joined, as a commit of offsets makes one.
type membership struct {
	// isConsumer marks a KIP-848 group, which may have classic members too.
	isConsumer bool
	// isShare marks a share group, which never changes its kind and has no offsets here.
	isShare bool
	// epoch is the generation of a classic group, or the group epoch.
	epoch int32
	// since is when a classic group entered its state, or when a KIP-848 group
	// last lost a member.
	since   time.Time
	members map[string]*member
	// static has the members that gave an instance id, by that id.
	static map[string]*member
	// supporters counts the members that offer each classic protocol.
	supporters     map[string]int
	classicMembers int
	// cost is what the members add to machine.used.
	cost int64

	classicGroup
	consumerGroup
}

// member is a member of either kind of group.
type member struct {
	id         string
	instanceID *string
	profile
	// expires is when the session ends unless the member is heard from.
	expires time.Time
	// syncBy, if set, is when a classic member must have sent its SyncGroup.
	syncBy time.Time
	// cost is what the member adds to machine.used.
	cost int

	classicMember
	consumerMember
}

// profile is what a member tells of itself. Its slices are never modified.
type profile struct {
	clientID, clientHost string
	rebalanceTimeout     time.Duration

	// protocols and sessionTimeout are set only if the member speaks the
	// classic protocol. Protocol names are distinct.
	protocols      []kmsg.JoinGroupRequestProtocol
	sessionTimeout time.Duration

	// The rest is set only in a KIP-848 or share group.
	rack            *string
	assignor, regex string
	// topics is subscribed by name, and matched through regex. Both are sorted.
	topics, matched []string
}

func (m *member) isClassic() bool { return len(m.protocols) > 0 }

// addGroup makes an empty group, which is stored once it has something to store.
func (s *machine) addGroup(id string) *group {
	g := &group{id: id}
	s.groups[id] = g
	s.use(g, int64(groupCost+copies*len(id)))
	s.setHolder(g, s.holders.asking)
	return g
}

// forgetGroup takes a group with neither members nor offsets out of memory.
func (s *machine) forgetGroup(g *group) {
	s.resetMembership(g)
	delete(s.groups, g.id)
	s.setHolder(g, limit.Holder{})
	s.use(g, -int64(groupCost+copies*len(g.id)))
}

// deleteGroup removes a group with neither members nor offsets for good.
func (s *machine) deleteGroup(g *group) {
	if !g.isBare() {
		s.touchGroup(g)
	}
	s.forgetGroup(g)
}

// isEmpty is false of a classic group that has no members but still gathers joins.
func (g *group) isEmpty() bool { return len(g.members) == 0 && g.state == empty }

// isBare reports whether the group has no membership worth a record.
func (g *group) isBare() bool { return !g.isConsumer && !g.isShare && g.protocolType == "" }

// resetMembership leaves a group only its offsets.
func (s *machine) resetMembership(g *group) {
	s.use(g, -g.cost)
	g.membership = membership{}
	s.clearAlarm(g)
}

// touchGroup notes that the group's own record must be stored again.
func (s *machine) touchGroup(g *group) { s.touchID(g.id) }

func (s *machine) touchID(groupID string) {
	if s.changed[groupID] == nil {
		s.changed[groupID] = map[string]struct{}{}
	}
}

// touch notes that a member must be stored again. It follows every change of a
// field that is stored.
func (s *machine) touch(g *group, m *member) {
	s.touchGroup(g)
	s.changed[g.id][m.id] = struct{}{}
	size := m.size()
	s.charge(g, size-m.cost)
	m.cost = size
}

func (s *machine) charge(g *group, bytes int) {
	g.cost += int64(bytes)
	s.use(g, int64(bytes))
}

// attach enters a member in its group and in the group's indexes. Its id,
// instance id and profile may change only while it is detached.
func (s *machine) attach(g *group, m *member) {
	put(&g.members, m.id, m)
	if m.instanceID != nil {
		put(&g.static, *m.instanceID, m)
	}
	g.countProtocols(m, +1)
	g.countSubscription(m, +1)
	g.claim(m)
	s.touch(g, m)
}

// detach is the reverse of attach.
func (s *machine) detach(g *group, m *member) {
	s.touch(g, m)
	s.charge(g, -m.cost)
	m.cost = 0
	g.disclaim(m)
	g.countSubscription(m, -1)
	g.countProtocols(m, -1)
	if m.instanceID != nil {
		delete(g.static, *m.instanceID)
	}
	delete(g.members, m.id)
}

func (g *group) countProtocols(m *member, delta int) {
	if m.isClassic() {
		g.classicMembers += delta
	}
	for _, p := range m.protocols {
		count(&g.supporters, p.Name, delta)
	}
}

// sharesProtocol reports whether every classic member offers one of these.
func (g *group) sharesProtocol(protocols []kmsg.JoinGroupRequestProtocol) bool {
	return slices.ContainsFunc(protocols, func(p kmsg.JoinGroupRequestProtocol) bool {
		return g.supporters[p.Name] == g.classicMembers
	})
}

// identify finds the member that a request speaks for.
func (g *group) identify(memberID string, instanceID *string) (*member, *kerr.Error) {
	m := g.members[memberID]
	if instanceID != nil {
		m = g.static[*instanceID]
	}
	switch {
	case m == nil:
		return nil, kerr.UnknownMemberID
	case m.id != memberID:
		return nil, kerr.FencedInstanceID
	}
	return m, nil
}

// staticMember returns the holder of an instance id, if there are both.
func (g *group) staticMember(instanceID *string) *member {
	if instanceID == nil {
		return nil
	}
	return g.static[*instanceID]
}

// sortedMembers keeps the order of map iteration out of results.
func (g *group) sortedMembers() []*member {
	return slices.SortedFunc(maps.Values(g.members), func(a, b *member) int { return cmp.Compare(a.id, b.id) })
}

// put sets an entry of a map that is made on first use.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// count adds to a counter, and drops it at zero.
func count(m *map[string]int, key string, delta int) {
	if n := (*m)[key] + delta; n != 0 {
		put(m, key, n)
	} else {
		delete(*m, key)
	}
}

// mostVoted returns the name with the highest count; of several, the first in
// alphabetical order.
func mostVoted(votes map[string]int) (winner string) {
	best := 0
	for name, n := range votes {
		if n > best || n == best && name < winner {
			winner, best = name, n
		}
	}
	return winner
}

func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
