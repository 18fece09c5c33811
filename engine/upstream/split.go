package upstream

import "slices"

// opener gives the key and the partitions of a topic, in a request or a response.
type opener[T, P any] func(*T) (topicKey, *[]P)

// portion is the part of a request that has one destination.
type portion[T any] struct {
	destination
	items []T
}

// portionFor finds or adds a destination's portion. Destinations are few.
func portionFor[T any](portions *[]portion[T], to destination) *portion[T] {
	i := slices.IndexFunc(*portions, func(s portion[T]) bool { return s.destination == to })
	if i < 0 {
		i, *portions = len(*portions), append(*portions, portion[T]{destination: to})
	}
	return &(*portions)[i]
}

// splitTopics deals partitions out, keeping their order within each portion.
func splitTopics[T, P any](topics []T, open opener[T, P], where func(topicKey, *P) destination) (portions []portion[T]) {
	for i := range topics {
		key, partitions := open(&topics[i])
		for j := range *partitions {
			s := portionFor(&portions, where(key, &(*partitions)[j]))
			var dealt *[]P
			if n := len(s.items); n > 0 {
				if last, ofLast := open(&s.items[n-1]); last == key {
					dealt = ofLast
				}
			}
			if dealt == nil {
				s.items = append(s.items, topics[i])
				_, dealt = open(&s.items[len(s.items)-1])
				*dealt = nil
			}
			*dealt = append(*dealt, (*partitions)[j])
		}
	}
	return portions
}

// mergeTopics joins, in place, the entries that are for one topic.
func mergeTopics[T, P any](topics []T, open opener[T, P]) []T {
	if len(topics) < 2 {
		return topics
	}
	merged, index := topics[:0], map[topicKey]int{}
	for i := range topics {
		key, partitions := open(&topics[i])
		if at, seen := index[key]; seen {
			_, into := open(&merged[at])
			*into = append(*into, *partitions...)
		} else {
			index[key], merged = len(merged), append(merged, topics[i])
		}
	}
	return merged
}

func mapped[A, B any](from []A, convert func(A) B) []B {
	to := make([]B, len(from))
	for i, a := range from {
		to[i] = convert(a)
	}
	return to
}

// sift returns copies of the items that keep accepts, and answers for the rest.
func sift[T, A any](items []T, keep func(T) bool, refuse func(T) A) (kept []T, refused []A) {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) }),
		mapped(slices.DeleteFunc(slices.Clone(items), keep), refuse)
}
