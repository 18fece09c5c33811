package group

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/limit"
)

// Estimates of what things take in memory, in bytes, with the ledger's copy and
// apart from the strings and byte fields that clients choose.
const (
	groupCost     = 1024
	memberCost    = 768
	pendingCost   = 128
	offsetCost    = 224
	partitionCost = 128
	elementCost   = 64
)

// copies is how often a client's bytes are counted. They are held here and in the
// ledger, and for a while also in a checkpoint and in the buffers of a commit.
const copies = 4

// shortText is the part of an offset's group name, and of its metadata, that is
// counted only once. The offsets of a group share the name, and mostly the
// metadata, so of these only the ledger has a copy for each.
const shortText = 64

func textCost(length int) int { return length + (copies-1)*max(length-shortText, 0) }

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

// The limits that all groups share are refused with POLICY_VIOLATION, as the limit
// on partitions is. GROUP_MAX_SIZE_REACHED would blame a group that may be empty.

// checkRoom refuses to let the state grow past its limit for a group, or past the share of the group's holder.
func (s *machine) checkRoom(groupID string, growth int) *engine.CodedError {
	if s.hasRoom(growth) {
		return shareProblem(s.holders.bytes.Check(s.memoryLimit, s.holderOf(groupID), int64(growth), s.config.MaxStateBytes-s.used))
	}
	s.memoryLimit.Refused("group", fmt.Sprintf("%.255s", groupID))
	return engine.Errorf(kerr.PolicyViolation, "groups and offsets fill this server's %d bytes for them (limits.group_memory)", s.config.MaxStateBytes)
}

func (s *machine) checkRoomForGroup(id string) *engine.CodedError {
	if len(s.groups) >= s.config.MaxGroups {
		s.groupLimit.Refused("group", fmt.Sprintf("%.255s", id))
		return engine.Errorf(kerr.PolicyViolation, "this server has its limit of %d groups (limits.max_groups)", s.config.MaxGroups)
	}
	free := s.config.MaxGroups - len(s.groups)
	if err := s.holders.groups.Check(s.groupLimit, s.holders.asking, 1, int64(free)); err != nil {
		return shareProblem(err)
	}
	return s.checkRoom(id, groupCost+copies*len(id))
}

// checkRoomForMember checks that a member may change from one profile to another,
// or be added with it if m is nil.
func (s *machine) checkRoomForMember(groupID string, m *member, next profile) *engine.CodedError {
	if m == nil {
		return s.checkRoom(groupID, memberCost+copies*next.size())
	}
	return s.checkRoom(groupID, copies*(next.size()-m.profile.size()))
}

// Limits returns the limits that all groups share.
func (c *Coordinator) Limits() []*limit.Limit {
	return []*limit.Limit{c.machine.groupLimit, c.machine.memoryLimit}
}

func (c *Coordinator) stateBytes() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machine.used
}

func (c *Coordinator) groupCount() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.machine.groups)
}

// replyBudget bounds a reply whose request names the same things over and over.
// One that names everything once stays within it.
type replyBudget int64

func (s *machine) newReplyBudget() replyBudget { return replyBudget(s.used + 1<<20) }

func (b *replyBudget) spend(bytes int64) bool {
	*b -= replyBudget(bytes)
	return *b >= 0
}

// listedGroupBytes is a group's entry in a ListGroups reply, apart from its id.
const listedGroupBytes = 128

// ListingBytes estimates the memory of a reply that lists all groups.
func (c *Coordinator) ListingBytes() (bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, g := range c.machine.groups {
		bytes += listedGroupBytes + len(id) + len(g.protocolType)
	}
	return bytes
}

// MemberBytes estimates the memory of a reply that describes the groups.
func (c *Coordinator) MemberBytes(groups []string) int {
	return c.replyBytes(groups, func(g *group) int64 { return g.cost })
}

// OffsetBytes estimates the memory of a reply with all offsets of the groups.
func (c *Coordinator) OffsetBytes(groups []string) int {
	return c.replyBytes(groups, func(g *group) int64 { return g.offsetBytes })
}

func (c *Coordinator) replyBytes(groups []string, sizeOf func(*group) int64) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	var bytes int64
	for _, id := range groups {
		if g := c.machine.groups[id]; g != nil {
			bytes += sizeOf(g)
		}
	}
	// A reply holds only one of the copies that the state is counted with.
	return int(min(bytes, int64(c.machine.newReplyBudget())) / copies)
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
	chosen := len(m.id) + len(orEmpty(m.instanceID)) + m.profile.size() + len(m.assignment)
	return memberCost + copies*chosen + partitionCost*max(len(m.target), len(m.assigned)+len(m.revoking))
}

func subscriptionSize(topics map[string]bool) (size int) {
	for name := range topics {
		size += elementCost + len(name)
	}
	return size
}
