package assignor

import (
	"cmp"
	"slices"
)

// SharedName is what Kafka calls the assignor of share groups.
const SharedName = "simple"

// Shared divides partitions among the members of a share group, several of which may
// read one partition. Every partition gets a member and every member a partition, with
// as little sharing as that allows. Members with equal subscriptions divide all of their
// topics together, and others each topic by itself.
func Shared(members []Member) [][]Partition {
	result := make([][]Partition, len(members))
	topics := audiences(members)
	alike := !slices.ContainsFunc(topics, func(a *audience) bool { return len(a.members) < len(members) })
	previous := map[Partition][]int{}
	for i, m := range members {
		for _, p := range m.Previous {
			previous[p] = append(previous[p], i)
		}
	}
	var pool []Partition
	for i, a := range topics {
		for index := range a.Partitions {
			pool = append(pool, Partition{a.ID, index})
		}
		if alike && i < len(topics)-1 {
			continue
		}
		for at, readers := range divide(pool, a.members, previous) {
			for _, member := range readers {
				result[member] = append(result[member], pool[at])
			}
		}
		pool = pool[:0]
	}
	return result
}

// divide returns the members that read each partition of a pool. Each partition has the
// same number of seats, and the members' parts of all seats differ by at most one.
func divide(pool []Partition, members []int, previous map[Partition][]int) [][]int {
	if len(pool) == 0 {
		return nil
	}
	seats := (len(members) + len(pool) - 1) / len(pool)
	least, extra := seats*len(pool)/len(members), seats*len(pool)%len(members)
	held := make(map[int]int, len(members))
	for _, member := range members {
		held[member] = 0
	}
	readers := make([][]int, len(pool))
	hasRoom := func(member int) bool {
		count, subscribes := held[member]
		return subscribes && (count < least || count == least && extra > 0)
	}
	seat := func(member, at int) {
		if held[member] == least {
			extra--
		}
		held[member]++
		readers[at] = append(readers[at], member)
	}
	for at, p := range pool {
		for _, member := range previous[p] {
			if len(readers[at]) < seats && hasRoom(member) {
				seat(member, at)
			}
		}
	}

	// The members take turns, those with the least first, and every partition's
	// first seat is filled before any second one.
	queue := slices.SortedStableFunc(slices.Values(members), func(a, b int) int { return cmp.Compare(held[a], held[b]) })
	for level := range seats {
		for at := range pool {
			for tries := len(queue); len(readers[at]) == level && tries > 0; tries-- {
				member := queue[0]
				queue = queue[1:]
				if !hasRoom(member) {
					continue
				}
				if !slices.Contains(readers[at], member) {
					seat(member, at)
				}
				queue = append(queue, member)
			}
		}
	}
	return readers
}
