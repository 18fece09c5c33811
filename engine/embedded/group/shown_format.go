package group

// The layouts are those of Kafka's group coordinator. Offsets and classic groups have
// version 3, the newest that every monitor reads.

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/offsetstopic"
)

// maxShownBytes keeps a record within what consumers fetch by default. Kafka
// fails the rebalance of a group whose record is larger.
const maxShownBytes = 1_000_000

// encoder writes one group's state as Kafka's records.
type encoder struct {
	topics Topics
	group  string
	// tenant is the prefix to take off all names. Topics without it are left out.
	tenant string
	// put borrows its arguments. A nil value is a tombstone.
	put        func(key, value []byte)
	key, value []byte
	// lastTopic saves a look-up for each partition. An id never changes its name.
	lastTopic Topic
}

func (e *encoder) keyOf(kind offsetstopic.Kind) []byte {
	e.key = offsetstopic.AppendKey(e.key[:0], kind, e.group[len(e.tenant):])
	return e.key
}

func (e *encoder) tombstone(kind offsetstopic.Kind) { e.put(e.keyOf(kind), nil) }

func (e *encoder) offset(p partition, o *offset) {
	if e.lastTopic.ID != p.Topic {
		e.lastTopic, _ = e.topics.ByID(p.Topic)
	}
	topic, ours := strings.CutPrefix(e.lastTopic.Name, e.tenant)
	if !ours || topic == "" {
		return
	}
	e.key = kbin.AppendInt32(kbin.AppendString(e.keyOf(offsetstopic.Offset), topic), p.Index)
	if o == nil {
		e.put(e.key, nil)
		return
	}
	v := kmsg.OffsetCommitValue{Version: 3, Offset: o.offset, LeaderEpoch: o.leaderEpoch, Metadata: *o.metadata, CommitTimestamp: o.committedAt}
	if o.expiresAt != noExpiry { // Only version 1 has room for it.
		v.Version, v.ExpireTimestamp = 1, o.expiresAt
	}
	e.value = v.AppendTo(e.value[:0])
	e.put(e.key, e.value)
}

// classicGroup leaves out the members of a group that is too large for a record.
func (e *encoder) classicGroup(g *group) {
	v := kmsg.GroupMetadataValue{
		Version: 3, ProtocolType: g.protocolType, Generation: g.epoch, Protocol: orNull(g.protocol), Leader: orNull(g.leader),
		CurrentStateTimestamp: g.since.UnixMilli(),
	}
	const fixedBytes = 22
	size := 0
	for _, m := range g.sortedMembers() {
		subscription, assignment := m.metadata(g.protocol), m.assignment
		size += fixedBytes + len(m.id) + len(orEmpty(m.instanceID)) + len(m.clientID) + len(m.clientHost) + len(subscription) + len(assignment)
		if size > maxShownBytes {
			v.Members = nil
			break
		}
		if e.tenant != "" {
			subscription, assignment = e.shortSubscription(subscription), e.shortAssignment(assignment)
		}
		v.Members = append(v.Members, kmsg.GroupMetadataValueMember{
			MemberID: m.id, InstanceID: m.instanceID, ClientID: m.clientID, ClientHost: m.clientHost,
			RebalanceTimeoutMillis: int32(m.rebalanceTimeout.Milliseconds()), SessionTimeoutMillis: int32(m.sessionTimeout.Milliseconds()),
			Subscription: subscription, Assignment: assignment,
		})
	}
	e.put(e.keyOf(offsetstopic.ClassicGroup), v.AppendTo(nil))
}

// shorten takes the tenant's prefix off each item's name, and drops those without it.
func shorten[T any](tenant string, items []T, name func(*T) *string) (kept []T) {
	for _, item := range items {
		short, ours := strings.CutPrefix(*name(&item), tenant)
		if ours {
			*name(&item) = short
			kept = append(kept, item)
		}
	}
	return kept
}

func (e *encoder) shortNames(names []string) []string {
	return shorten(e.tenant, names, func(name *string) *string { return name })
}

// shortSubscription, like shortAssignment, leaves alone what lacks a consumer's layout.
func (e *encoder) shortSubscription(data []byte) []byte {
	s, ok := parseSubscription(data)
	if !ok {
		return data
	}
	s.Topics = e.shortNames(s.Topics)
	s.OwnedPartitions = shorten(e.tenant, s.OwnedPartitions, func(t *kmsg.ConsumerMemberMetadataOwnedPartition) *string { return &t.Topic })
	return s.AppendTo(nil)
}

func (e *encoder) shortAssignment(data []byte) []byte {
	var a kmsg.ConsumerMemberAssignment
	if a.ReadFrom(data) != nil {
		return data
	}
	a.Topics = shorten(e.tenant, a.Topics, func(t *kmsg.ConsumerMemberAssignmentTopic) *string { return &t.Topic })
	return a.AppendTo(nil)
}

// The values of a KIP-848 group have version 0, and end each structure with its tagged fields.
const noTags = 0

func versionZero() []byte { return []byte{0, 0} }

// consumerGroup writes a KIP-848 group and some of its members, or tombstones if g is nil.
func (e *encoder) consumerGroup(g *group, members []string) {
	for _, id := range members {
		var m *member
		if g != nil {
			m = g.members[id]
		}
		e.consumerMember(id, m)
	}
	if g == nil {
		e.tombstone(offsetstopic.TargetEpoch)
		e.tombstone(offsetstopic.GroupEpoch)
		return
	}
	e.put(e.keyOf(offsetstopic.GroupEpoch), append(kbin.AppendInt32(versionZero(), g.epoch), noTags))
	e.put(e.keyOf(offsetstopic.TargetEpoch), append(kbin.AppendInt32(versionZero(), g.targetEpoch), noTags))
}

func (e *encoder) consumerMember(id string, m *member) {
	var profile, target, holding []byte
	if m != nil {
		profile = e.memberProfile(m)
		target = append(appendShownPartitions(versionZero(), m.target), noTags)
		holding = kbin.AppendInt32(kbin.AppendInt32(versionZero(), m.epoch), m.previousEpoch)
		holding = append(holding, byte(m.progress)) // The values are Kafka's too.
		holding = appendShownPartitions(holding, sortedPartitions(m.assigned))
		holding = append(appendShownPartitions(holding, sortedPartitions(m.revoking)), noTags)
	}
	e.put(kbin.AppendString(e.keyOf(offsetstopic.Member), id), profile)
	e.put(kbin.AppendString(e.keyOf(offsetstopic.MemberTarget), id), target)
	e.put(kbin.AppendString(e.keyOf(offsetstopic.MemberHolding), id), holding)
}

func (e *encoder) memberProfile(m *member) []byte {
	v := kbin.AppendCompactNullableString(versionZero(), m.instanceID)
	v = kbin.AppendCompactNullableString(v, m.rack)
	v = kbin.AppendCompactString(kbin.AppendCompactString(v, m.clientID), m.clientHost)
	names := e.shortNames(m.topics)
	v = kbin.AppendCompactArrayLen(v, len(names))
	for _, name := range names {
		v = kbin.AppendCompactString(v, name)
	}
	regex := &m.regex
	if e.tenant != "" { // It was rewritten for full names, and only the gateway can undo that.
		regex = nil
	}
	v = kbin.AppendCompactNullableString(v, regex)
	v = kbin.AppendInt32(v, int32(m.rebalanceTimeout.Milliseconds()))
	return append(kbin.AppendCompactNullableString(v, orNull(m.assignor)), noTags)
}

func appendShownPartitions(dst []byte, sorted []partition) []byte {
	var list []byte
	topics := 0
	for id, indexes := range byTopic(sorted) {
		list = kbin.AppendCompactArrayLen(kbin.AppendUuid(list, id), len(indexes))
		for _, index := range indexes {
			list = kbin.AppendInt32(list, index)
		}
		list = append(list, noTags)
		topics++
	}
	return slices.Concat(kbin.AppendCompactArrayLen(dst, topics), list)
}
