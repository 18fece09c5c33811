package assignor

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func topic(id byte, partitions int32) Topic { return Topic{[16]byte{id}, partitions} }

func TestRangeGivesRunsToStaticMembersFirst(t *testing.T) {
	both := []Topic{topic(1, 5), topic(2, 2)}
	got := Range([]Member{
		{ID: "a", Topics: both},
		{ID: "b", InstanceID: "y", Topics: both},
		{ID: "c", InstanceID: "x", Topics: both[:1]},
		{ID: "d"},
	})
	p := func(id byte, index int32) Partition { return Partition{[16]byte{id}, index} }
	want := [][]Partition{{p(1, 4), p(2, 1)}, {p(1, 2), p(1, 3), p(2, 0)}, {p(1, 0), p(1, 1)}, nil}
	if !slices.EqualFunc(got, want, slices.Equal) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// TestProperties lets members come and go, and topics grow, under each assignor.
func TestProperties(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		equal := seed%2 == 0
		topics := []Topic{topic(1, 1+r.Int32N(30)), topic(2, 1+r.Int32N(5)), topic(3, 1+r.Int32N(12))}
		var members []Member
		for round := range 20 {
			if i := r.IntN(3 * (len(members) + 1)); i < len(members) {
				members = slices.Delete(members, i, i+1)
			} else {
				members = append(members, Member{ID: fmt.Sprint(round)})
			}
			topics[r.IntN(len(topics))].Partitions += r.Int32N(2)
			for i := range members {
				members[i].Topics = slices.DeleteFunc(slices.Clone(topics), func(Topic) bool { return !equal && r.IntN(3) == 0 })
			}
			fail := func(err error) {
				if err != nil {
					t.Fatalf("seed %d, round %d: %v", seed, round, err)
				}
			}
			fail(checkComplete(members, Range(members)))
			result := Uniform(members)
			fail(checkComplete(members, result))
			fail(checkLevel(members, result))
			if equal {
				fail(checkFewestMoves(members, result))
			}
			for i := range members {
				members[i].Previous = result[i]
			}
			if again := Uniform(members); !slices.EqualFunc(again, result, slices.Equal) {
				fail(fmt.Errorf("with nothing changed, %v became %v", result, again))
			}
		}
	}
}

func subscribes(m Member, p Partition) bool {
	return slices.ContainsFunc(m.Topics, func(t Topic) bool { return t.ID == p.Topic && p.Index < t.Partitions })
}

func checkComplete(members []Member, result [][]Partition) error {
	owners := map[Partition]int{}
	for i, partitions := range result {
		if !slices.IsSortedFunc(partitions, Partition.Compare) {
			return fmt.Errorf("%v is not sorted", partitions)
		}
		for _, p := range partitions {
			owners[p]++
			if !subscribes(members[i], p) {
				return fmt.Errorf("member %d got %v unasked", i, p)
			}
		}
	}
	for _, m := range members {
		for _, t := range m.Topics {
			for index := range t.Partitions {
				if p := (Partition{t.ID, index}); owners[p] != 1 {
					return fmt.Errorf("%v has %d owners", p, owners[p])
				}
			}
		}
	}
	return nil
}

// checkLevel looks for a move that would narrow a gap.
func checkLevel(members []Member, result [][]Partition) error {
	for from, partitions := range result {
		for to, m := range members {
			if len(partitions)-len(result[to]) > 1 && slices.ContainsFunc(partitions, func(p Partition) bool { return subscribes(m, p) }) {
				return fmt.Errorf("member %d has %d partitions and member %d only %d", from, len(partitions), to, len(result[to]))
			}
		}
	}
	return nil
}

// checkFewestMoves counts the most that any even assignment could leave in place.
func checkFewestMoves(members []Member, result [][]Partition) error {
	if len(members) == 0 {
		return nil
	}
	total := len(slices.Concat(result...))
	share, spare := total/len(members), total%len(members)
	kept, possible := 0, 0
	for i, m := range members {
		possible += min(len(m.Previous), share)
		if len(m.Previous) > share && spare > 0 {
			possible, spare = possible+1, spare-1
		}
		for _, p := range result[i] {
			if slices.Contains(m.Previous, p) {
				kept++
			}
		}
	}
	if kept != possible {
		return fmt.Errorf("%d partitions stayed, and %d could have", kept, possible)
	}
	return nil
}
