// Package offsetstopic knows Kafka's topic of committed offsets and group
// metadata: where a group's records go, and which names a record tells.
package offsetstopic

import (
	"math"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Name is the topic's.
const Name = "__consumer_offsets"

// Kind is the number that starts a record's key. The group's id follows it in every kind.
type Kind int16

// The kinds of record of classic and KIP-848 groups. Kafka has more.
const (
	LegacyOffset  Kind = 0
	Offset        Kind = 1
	ClassicGroup  Kind = 2
	GroupEpoch    Kind = 3
	Member        Kind = 5
	TargetEpoch   Kind = 6
	MemberTarget  Kind = 7
	MemberHolding Kind = 8
)

// Partition returns where Kafka keeps a group's records, which is by Java's hash of its id.
func Partition(group string, partitions int) int32 {
	var hash int32
	for _, r := range group {
		if utf16.RuneLen(r) == 2 {
			high, low := utf16.EncodeRune(r)
			hash, r = 31*hash+high, low
		}
		hash = 31*hash + r
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % int32(partitions)
}

// AppendKey appends what every key starts with.
func AppendKey(dst []byte, kind Kind, group string) []byte {
	return kbin.AppendString(kbin.AppendInt16(dst, int16(kind)), group)
}

// ParseKey reads what every key starts with.
func ParseKey(key []byte) (kind Kind, group string, ok bool) {
	r := kbin.Reader{Src: key}
	kind, group = Kind(r.Int16()), r.String()
	return kind, group, r.Ok()
}

// Topics is the topics that a record tells of.
type Topics struct {
	Names []string
	IDs   [][16]byte
}

// TopicsIn reports false if it cannot tell, as for a kind of record that it does not know.
func TopicsIn(key, value []byte) (found Topics, ok bool) {
	k, v := kbin.Reader{Src: key}, kbin.Reader{Src: value}
	kind := Kind(k.Int16())
	k.Span(int(k.Int16()))
	switch kind {
	case LegacyOffset, Offset:
		found.Names = []string{k.String()}
		return found, k.Ok()
	case GroupEpoch, TargetEpoch:
		return found, true
	case ClassicGroup, Member, MemberTarget, MemberHolding:
	default:
		return found, false
	}
	if value == nil {
		return found, true
	}
	if kind == ClassicGroup {
		return classicTopics(value)
	}
	if version := v.Int16(); version != 0 {
		return found, false
	}
	switch kind {
	case Member:
		for range 4 { // The ids of its instance, rack and client, and its host.
			v.CompactNullableString()
		}
		for n := v.CompactArrayLen(); n > 0; n-- {
			found.Names = append(found.Names, v.CompactString())
		}
		if regex := v.CompactNullableString(); regex != nil && *regex != "" { // It may spell out any name.
			return found, false
		}
	case MemberTarget:
		found.readPartitions(&v)
	default:
		v.Span(4 + 4 + 1) // Two epochs and a state.
		found.readPartitions(&v)
		found.readPartitions(&v)
	}
	return found, v.Ok()
}

func (t *Topics) readPartitions(r *kbin.Reader) {
	for n := r.CompactArrayLen(); n > 0; n-- {
		t.IDs = append(t.IDs, r.Uuid())
		r.Span(4 * max(int(r.CompactArrayLen()), 0))
		kmsg.SkipTags(r)
	}
}

// classicTopics looks into the subscriptions and assignments of consumers. Other
// protocols' are opaque, and whoever may describe the group is shown them.
func classicTopics(value []byte) (found Topics, ok bool) {
	var group kmsg.GroupMetadataValue
	if group.ReadFrom(value) != nil {
		return found, false
	}
	if group.ProtocolType != "consumer" {
		return found, true
	}
	for _, m := range group.Members {
		var subscription kmsg.ConsumerMemberMetadata
		var assignment kmsg.ConsumerMemberAssignment
		// Some clients cut these short, and the names come first.
		_, _ = subscription.ReadFrom(m.Subscription), assignment.ReadFrom(m.Assignment)
		found.Names = append(found.Names, subscription.Topics...)
		for _, t := range subscription.OwnedPartitions {
			found.Names = append(found.Names, t.Topic)
		}
		for _, t := range assignment.Topics {
			found.Names = append(found.Names, t.Topic)
		}
	}
	return found, true
}
