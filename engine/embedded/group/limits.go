package group

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Estimates of what things take in memory, in bytes, apart from the strings
// and byte fields that clients choose.
const (
	groupCost     = 1024
	memberCost    = 768
	pendingCost   = 128
	offsetCost    = 224
	partitionCost = 64
	elementCost   = 64
)

// maxString is the longest string that the older, non-flexible versions can
// carry. Nothing longer is kept, so every reply can be encoded at any version.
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

func (s *machine) hasRoomForGroup(id string) bool {
	return len(s.groups) < s.config.MaxGroups && s.hasRoom(groupCost+len(id))
}

// hasRoomForMember reports whether a member, or a new one if m is nil, may have
// a subscription of that size.
func (s *machine) hasRoomForMember(m *member, subscription int) bool {
	if m == nil {
		return subscription <= s.config.MaxMemberBytes && s.hasRoom(memberCost+subscription)
	}
	return subscription <= s.config.MaxMemberBytes && s.hasRoom(subscription-m.subscriptionSize())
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

func (m *member) subscriptionSize() int {
	if m.isClassic() {
		return protocolsSize(m.protocols)
	}
	return namesSize(m.topics) + len(m.regex)
}

func (m *member) size() int {
	return memberCost + len(m.id) + len(m.clientID) + len(m.clientHost) + len(orEmpty(m.instanceID)) + len(orEmpty(m.rack)) +
		protocolsSize(m.protocols) + len(m.assignment) + namesSize(m.topics) + len(m.regex) + namesSize(m.matched) +
		partitionCost*(len(m.target)+2*len(m.assigned)+2*len(m.revoking))
}
