package group

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"hash/fnv"
	"iter"
	"slices"
	"time"

	"github.com/sluice/sluice/engine/embedded/group/assignor"
)

// A KIP-848 group converges in three steps. A change of members, subscriptions
// or topics raises the group's epoch. A later heartbeat computes a target for
// every member, at that epoch. Each member then moves to its target at its own
// pace, and takes on the target's epoch once it has given up what it must.
type consumerGroup struct {
	// targetEpoch is the group epoch that the members' targets were computed for.
	targetEpoch int32
	// targetTime is when that was last tried, or zero if it never was.
	targetTime time.Time
	// topicsHash sums up the subscribed topics as of the group's epoch, and
	// topicsVersion says when it was last compared with them.
	topicsHash    uint64
	topicsVersion uint64
	// subscribers counts the members that subscribe to each topic name.
	subscribers map[string]int
	// assignors counts the members that ask for each assignor.
	assignors map[string]int
	// owners has the member that is assigned, or still revoking, each partition.
	owners map[partition]*member
}

// Member epochs with a meaning of their own.
const (
	joinEpoch  = 0
	leaveEpoch = -1
	// awayEpoch is that of a static member that has left and will be back.
	awayEpoch = -2
)

type consumerMember struct {
	epoch, previousEpoch int32
	progress             progress
	// matchedVersion and matchedAt say when regex was last matched.
	matchedVersion uint64
	matchedAt      time.Time
	// mayDescribe is Client.MayDescribe of the last heartbeat. It holds once matchedAt is set.
	mayDescribe func(topic string) bool
	// target is sorted.
	target []partition
	// assigned is what the member may consume, and revoking what it was told to
	// give up. Each partition has the epoch at which the member got it.
	assigned, revoking map[partition]int32
	// complyBy, if set, is when the member must have revoked its partitions or,
	// if it is classic, have rejoined.
	complyBy time.Time
}

// becomeConsumer makes an empty group a KIP-848 one. Epochs start at 1, because
// 0 is that of a joining member.
func (s *machine) becomeConsumer(g *group) {
	s.resetMembership(g)
	g.isConsumer, g.epoch, g.targetEpoch = true, 1, 1
	s.touchGroup(g)
}

func (s *machine) consumerMemberID() string {
	id := s.newID()
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// stateName is the state that the admin APIs show.
func (g *group) stateName() string {
	switch {
	case !g.isConsumer && !g.isShare:
		return g.state.String()
	case len(g.members) == 0:
		return "Empty"
	case g.isShare:
		return "Stable"
	case g.epoch > g.targetEpoch:
		return "Assigning"
	}
	for _, m := range g.members {
		if !g.isReconciled(m) {
			return "Reconciling"
		}
	}
	return "Stable"
}

// subscribed yields each topic name that the member subscribes to, once.
func (m *member) subscribed() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, name := range m.topics {
			if !yield(name) {
				return
			}
		}
		for _, name := range m.matched {
			if _, named := slices.BinarySearch(m.topics, name); !named && !yield(name) {
				return
			}
		}
	}
}

func (g *group) countSubscription(m *member, delta int) {
	if m.assignor != "" {
		count(&g.assignors, m.assignor, delta)
	}
	for name := range m.subscribed() {
		count(&g.subscribers, name, delta)
	}
}

func sortedNames(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// hashTopics changes when a subscribed topic appears, grows or goes.
func (s *machine) hashTopics(g *group) (sum uint64) {
	for name := range g.subscribers {
		if t, ok := s.topics.ByName(name); ok {
			h := fnv.New64a()
			h.Write(binary.BigEndian.AppendUint32(nil, uint32(t.Partitions)))
			h.Write(t.ID[:])
			sum += h.Sum64()
		}
	}
	return sum
}

// advanceEpoch raises the group's epoch if the caller changed its members or
// subscriptions, or if its topics changed.
func (s *machine) advanceEpoch(g *group, changed bool) {
	if !changed && g.topicsVersion == s.topicsVersion {
		return
	}
	g.topicsVersion = s.topicsVersion
	if hash := s.hashTopics(g); changed || hash != g.topicsHash {
		g.topicsHash = hash
		g.epoch++
		s.touchGroup(g)
	}
}

// assignorName is the assignor that most members ask for.
func (g *group) assignorName() string {
	return cmp.Or(mostVoted(g.assignors), assignor.Default)
}

// retarget computes new targets if they are behind the group's epoch, and the
// last ones are old enough.
func (s *machine) retarget(g *group) {
	if g.targetEpoch >= g.epoch || s.awaitsMatches(g) {
		return
	}
	// A stored time may lie ahead if the clock was set back.
	if age := s.now.Sub(g.targetTime); age >= 0 && age < s.timing(g).assignment {
		return
	}
	added := 0
	topics := make(map[string]assignor.Topic, len(g.subscribers))
	for name := range g.subscribers {
		if t, ok := s.topics.ByName(name); ok {
			topics[name] = assignor.Topic{ID: t.ID, Partitions: t.Partitions}
			added += int(t.Partitions)
		}
	}
	for _, m := range g.members {
		added -= len(m.target)
	}
	if s.checkRoom(g.id, added*partitionCost) != nil {
		// The members keep what they have, and a later heartbeat tries again.
		g.targetTime = s.now
		s.touchGroup(g)
		return
	}
	members := g.sortedMembers()
	input := make([]assignor.Member, len(members))
	for i, m := range members {
		input[i] = assignor.Member{ID: m.id, InstanceID: orEmpty(m.instanceID), Previous: m.target}
		for name := range m.subscribed() {
			if t, ok := topics[name]; ok {
				input[i].Topics = append(input[i].Topics, t)
			}
		}
	}
	assign := assignor.ByName[g.assignorName()]
	if g.isShare {
		assign = assignor.Shared
	}
	for i, target := range assign(input) {
		if m := members[i]; !slices.Equal(m.target, target) {
			m.target = target
			s.touch(g, m)
		}
	}
	g.targetEpoch, g.targetTime = g.epoch, s.now
	s.touchGroup(g)
}

// fence removes members, which may be named twice, from a KIP-848 or share group.
// If only classic members remain, the group becomes a classic one.
func (s *machine) fence(g *group, reason string, members ...*member) {
	for _, m := range members {
		if g.members[m.id] == m {
			s.logRemoval(g, m, reason)
			s.detach(g, m)
		}
	}
	if len(g.members) > 0 && g.classicMembers == len(g.members) {
		s.downgrade(g, true)
		return
	}
	g.since = s.now
	s.advanceEpoch(g, true)
	if len(g.members) == 0 {
		// There is nothing to assign, and the next member need not wait.
		g.targetEpoch, g.targetTime = g.epoch, time.Time{}
	}
}

func (s *machine) tickConsumer(g *group) {
	for _, m := range g.sortedMembers() {
		switch {
		case !g.isConsumer:
			return
		case s.due(m.expires):
			s.fence(g, "its session timed out", m)
		case s.due(m.complyBy) || s.due(m.syncBy):
			s.fence(g, "it did not follow the rebalance in time", m)
		}
	}
}
