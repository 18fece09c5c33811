package group

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Estimates of what things take in memory, in bytes, apart from the strings
// and byte fields that clients choose.
const (
	groupCost     = 1024
	memberCost    = 768
	pendingCost   = 128
	offsetCost    = 224
	partitionCost = 128
	elementCost   = 64
)

// maxString is the longest string that Kafka's protocol can carry. Nothing
// longer is kept, so every reply can be encoded.
const maxString = math.MaxInt16

func tooLong(strings ...*string) bool {
	for _, s := range strings {
		if s != nil && len(*s) > maxString {
			return true
		}
	}
	return false
}

// hasRoom reports whether the state may grow by so many bytes.
func (s *machine) hasRoom(growth int) bool {
	return growth <= 0 || s.used+int64(growth) <= s.config.MaxStateBytes
}

func (s *machine) outOfRoom() *problem {
	return problemf(kerr.GroupMaxSizeReached, "groups and offsets have reached their limit of %d bytes", s.config.MaxStateBytes)
}

func (s *machine) hasRoomForGroup(id string) bool {
	return len(s.groups) < s.config.MaxGroups && s.hasRoom(groupCost+len(id))
}

// hasRoomForMember reports whether a member may change from one profile to
// another, or be added with it if m is nil.
func (s *machine) hasRoomForMember(m *member, next profile) bool {
	if m == nil {
		return s.hasRoom(memberCost + next.size())
	}
	return s.hasRoom(next.size() - m.profile.size())
}

// replyBudget bounds a reply whose request names the same things over and over.
// One that names everything once stays well within it.
type replyBudget int64

func (s *machine) newReplyBudget() replyBudget { return replyBudget(2*s.used + 1<<20) }

func (b *replyBudget) spend(bytes int64) bool {
	*b -= replyBudget(bytes)
	return *b >= 0
}

func protocolsSize(protocols []kmsg.JoinGroupRequestProtocol) (size int) {
	for _, p := range protocols {
		size += elementCost + len(p.Name) + len(p.Metadata)
	}
	return size
}

func namesSize(names []string) (size int) {
	for _, name := range names {
		size += elementCost + len(name)
	}
	return size
}

func (p *profile) size() int {
	return len(p.clientID) + len(p.clientHost) + len(orEmpty(p.rack)) + len(p.regex) +
		protocolsSize(p.protocols) + namesSize(p.topics) + namesSize(p.matched)
}

// size charges for a target in full from the start, so that reaching it needs no room.
func (m *member) size() int {
	return memberCost + len(m.id) + len(orEmpty(m.instanceID)) + m.profile.size() + len(m.assignment) +
		partitionCost*max(len(m.target), len(m.assigned)+len(m.revoking))
}

func subscriptionSize(topics map[string]bool) (size int) {
	for name := range topics {
		size += elementCost + len(name)
	}
	return size
}
