package assignor

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// TestSharedLeavesNobodyOut changes a group at random, and checks each assignment.
func TestSharedLeavesNobodyOut(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		topics := []Topic{{[16]byte{1}, 1 + rng.Int32N(9)}, {[16]byte{2}, 1 + rng.Int32N(4)}}
		alike := seed%2 == 0
		var members []Member
		for range 12 {
			members = slices.DeleteFunc(members, func(Member) bool { return rng.IntN(5) == 0 })
			for range 1 + rng.IntN(4) {
				subscribed := topics
				if !alike {
					subscribed = topics[rng.IntN(2):]
				}
				members = append(members, Member{Topics: subscribed})
			}
			result, readers := Shared(members), map[Partition]int{}
			least, most := len(result[0]), 0
			for i, partitions := range result {
				if len(partitions) == 0 || !slices.IsSortedFunc(partitions, Partition.Compare) || len(slices.Compact(slices.Clone(partitions))) != len(partitions) {
					t.Fatalf("seed %d: a member got %v", seed, partitions)
				}
				for _, p := range partitions {
					readers[p]++
					if !slices.ContainsFunc(members[i].Topics, func(t Topic) bool { return t.ID == p.Topic }) {
						t.Fatalf("seed %d: a member got %v, to which it does not subscribe", seed, p)
					}
				}
				least, most = min(least, len(partitions)), max(most, len(partitions))
				members[i].Previous = partitions
			}
			total := 0
			for _, a := range audiences(members) {
				total += int(a.Partitions)
			}
			if len(readers) != total || alike && most > least+1 {
				t.Fatalf("seed %d: %d of %d partitions are read, and members have from %d to %d", seed, len(readers), total, least, most)
			}
			if again := Shared(members); !reflect.DeepEqual(again, result) {
				t.Fatalf("seed %d: with no change, %v became %v", seed, result, again)
			}
		}
	}
}
