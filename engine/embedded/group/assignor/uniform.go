package assignor

import (
	"cmp"
	"container/heap"
	"slices"
)

// maxPasses bounds the work on unequal subscriptions, where a move in one topic
// can make room for a move in another.
const maxPasses = 16

// Uniform evens out the number of partitions per member, and moves few. With
// equal subscriptions, the numbers differ by at most one and no assignment that
// even moves fewer.
func Uniform(members []Member) [][]Partition {
	topics := audiences(members)
	b := keepPrevious(members, topics)
	if slices.ContainsFunc(topics, func(a *audience) bool { return len(a.members) < len(members) }) {
		b.balanceUnequal(topics)
	} else if len(topics) > 0 {
		b.balanceEqual(topics)
	}
	result := make([][]Partition, len(members))
	for _, a := range topics {
		for index, owner := range b.owners[a.ID] {
			result[owner] = append(result[owner], Partition{a.ID, int32(index)})
		}
	}
	return result
}

const nobody = -1

// board is an assignment in the making.
type board struct {
	// owners has, for each partition of a topic, a member's index or nobody.
	owners map[[16]byte][]int
	// load is the number of partitions of each member.
	load []int
}

// keepPrevious starts from what is still valid of the previous assignment.
func keepPrevious(members []Member, topics []*audience) *board {
	b := &board{owners: make(map[[16]byte][]int, len(topics)), load: make([]int, len(members))}
	for _, a := range topics {
		b.owners[a.ID] = slices.Repeat([]int{nobody}, int(a.Partitions))
	}
	subscribed := map[[16]byte]bool{}
	for i, m := range members {
		clear(subscribed)
		for _, t := range m.Topics {
			subscribed[t.ID] = true
		}
		for _, p := range m.Previous {
			if owners := b.owners[p.Topic]; subscribed[p.Topic] && p.Index >= 0 && int(p.Index) < len(owners) && owners[p.Index] == nobody {
				b.give(&owners[p.Index], i)
			}
		}
	}
	return b
}

// give changes the owner of the partition whose entry in owners is slot.
func (b *board) give(slot *int, to int) {
	if *slot != nobody {
		b.load[*slot]--
	}
	*slot = to
	if to != nobody {
		b.load[to]++
	}
}

// balanceEqual fixes each member's share first. The remainder goes to those
// who hold most already, which spares a move each.
func (b *board) balanceEqual(topics []*audience) {
	total := 0
	for _, a := range topics {
		total += int(a.Partitions)
	}
	ranking := slices.Clone(topics[0].members)
	slices.SortStableFunc(ranking, func(i, j int) int { return cmp.Compare(b.load[j], b.load[i]) })
	share := make([]int, len(ranking))
	for rank, i := range ranking {
		share[i] = total / len(ranking)
		if rank < total%len(ranking) {
			share[i]++
		}
	}
	taker := 0
	for _, a := range slices.Backward(topics) {
		owners := b.owners[a.ID]
		for index, owner := range slices.Backward(owners) {
			if owner != nobody && b.load[owner] > share[owner] {
				b.give(&owners[index], nobody)
			}
		}
	}
	for _, a := range topics {
		owners := b.owners[a.ID]
		for index, owner := range owners {
			if owner == nobody {
				for b.load[taker] >= share[taker] {
					taker++
				}
				b.give(&owners[index], taker)
			}
		}
	}
}

// balanceUnequal gives each free partition to its least loaded subscriber, then
// moves partitions for as long as a move narrows a gap. Topics with few
// subscribers go first, since they leave the least choice.
func (b *board) balanceUnequal(topics []*audience) {
	topics = slices.Clone(topics)
	slices.SortStableFunc(topics, func(x, y *audience) int { return cmp.Compare(len(x.members), len(y.members)) })
	for _, a := range topics {
		takers := b.queue(a.members, +1)
		owners := b.owners[a.ID]
		for index, owner := range owners {
			if owner == nobody {
				b.give(&owners[index], takers.members[0])
				heap.Fix(takers, 0)
			}
		}
	}
	for range maxPasses {
		moved := false
		for _, a := range topics {
			moved = b.level(a) || moved
		}
		if !moved {
			return
		}
	}
}

// level moves a topic's partitions from its most loaded owners to its least
// loaded subscribers, and reports whether it moved any.
func (b *board) level(a *audience) (moved bool) {
	owners := b.owners[a.ID]
	held := map[int][]int{}
	var holders []int
	for index, owner := range owners {
		if held[owner] == nil {
			holders = append(holders, owner)
		}
		held[owner] = append(held[owner], index)
	}
	givers, takers := b.queue(holders, -1), b.queue(a.members, +1)
	for givers.Len() > 0 {
		from, to := givers.members[0], takers.members[0]
		if b.load[from]-b.load[to] < 2 {
			break
		}
		last := len(held[from]) - 1
		// Each queue is mended after each of the two changes of load.
		b.give(&owners[held[from][last]], nobody)
		givers.fix(from)
		takers.fix(from)
		b.give(&owners[held[from][last]], to)
		givers.fix(to)
		takers.fix(to)
		held[from] = held[from][:last]
		if last == 0 {
			heap.Remove(givers, givers.position[from])
		}
		moved = true
	}
	return moved
}

// queue is a heap of members by load: lightest first if sign is +1, and
// heaviest first if it is -1.
type queue struct {
	members  []int
	position map[int]int
	load     []int
	sign     int
}

func (b *board) queue(members []int, sign int) *queue {
	q := &queue{position: make(map[int]int, len(members)), load: b.load, sign: sign}
	for _, m := range members {
		q.Push(m)
	}
	heap.Init(q)
	return q
}

func (q *queue) fix(member int) {
	if i, ok := q.position[member]; ok {
		heap.Fix(q, i)
	}
}

func (q *queue) Len() int { return len(q.members) }

func (q *queue) Less(i, j int) bool {
	x, y := q.members[i], q.members[j]
	return cmp.Or(q.sign*cmp.Compare(q.load[x], q.load[y]), cmp.Compare(x, y)) < 0
}

func (q *queue) Swap(i, j int) {
	q.members[i], q.members[j] = q.members[j], q.members[i]
	q.position[q.members[i]], q.position[q.members[j]] = i, j
}

func (q *queue) Push(member any) {
	q.position[member.(int)] = len(q.members)
	q.members = append(q.members, member.(int))
}

func (q *queue) Pop() any {
	last := q.members[len(q.members)-1]
	q.members = q.members[:len(q.members)-1]
	delete(q.position, last)
	return last
}
