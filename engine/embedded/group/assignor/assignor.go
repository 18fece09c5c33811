// Package assignor divides partitions among the members of a KIP-848 or share group.
// Its functions are pure: equal input gives equal output.
package assignor

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
)

// Partition names a partition by its topic's id.
type Partition struct {
	Topic [16]byte
	Index int32
}

// Compare orders partitions by topic, then by index.
func (p Partition) Compare(q Partition) int {
	return cmp.Or(bytes.Compare(p.Topic[:], q.Topic[:]), cmp.Compare(p.Index, q.Index))
}

// Topic is a topic that exists.
type Topic struct {
	ID         [16]byte
	Partitions int32
}

// Member is one member's input.
type Member struct {
	ID string
	// InstanceID is empty unless the member is static.
	InstanceID string
	// Topics is the distinct topics that the member subscribes to.
	Topics []Topic
	// Previous is what the last assignment gave the member.
	Previous []Partition
}

// Func gives every partition of a subscribed topic to exactly one of its
// subscribers. The result has each member's sorted partitions at its index.
type Func func(members []Member) [][]Partition

// Default is the assignor of a group whose members name none.
const Default = "uniform"

// ByName has the assignors that a member may ask for.
var ByName = map[string]Func{Default: Uniform, "range": Range}

// audience is a topic and the indexes of its subscribers, in rising order.
type audience struct {
	Topic
	members []int
}

// audiences lists the subscribed topics in the order of their ids.
func audiences(members []Member) []*audience {
	byID := map[[16]byte]*audience{}
	for i, m := range members {
		for _, t := range m.Topics {
			a := byID[t.ID]
			if a == nil {
				a = &audience{Topic: t}
				byID[t.ID] = a
			}
			a.members = append(a.members, i)
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b *audience) int { return bytes.Compare(a.ID[:], b.ID[:]) })
}

// Range gives each subscriber of a topic one run of its partitions, so members
// with equal subscriptions get the same indexes of equally large topics. Static
// members come first, by instance id, and so keep their runs across restarts.
func Range(members []Member) [][]Partition {
	result := make([][]Partition, len(members))
	for _, a := range audiences(members) {
		slices.SortFunc(a.members, func(i, j int) int {
			x, y := members[i], members[j]
			if (x.InstanceID == "") != (y.InstanceID == "") {
				return cmp.Compare(y.InstanceID, x.InstanceID)
			}
			return cmp.Or(cmp.Compare(x.InstanceID, y.InstanceID), cmp.Compare(x.ID, y.ID))
		})
		next := int32(0)
		for rank, i := range a.members {
			left := int32(len(a.members) - rank)
			for end := next + (a.Partitions-next+left-1)/left; next < end; next++ {
				result[i] = append(result[i], Partition{a.ID, next})
			}
		}
	}
	return result
}
