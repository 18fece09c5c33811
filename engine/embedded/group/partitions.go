package group

import (
	"iter"
	"maps"
	"slices"

	"github.com/sluice/sluice/engine/embedded/group/assignor"
)

type partition = assignor.Partition

func sortedPartitions[V any](set map[partition]V) []partition {
	return slices.SortedFunc(maps.Keys(set), partition.Compare)
}

func appendPartitions(to []partition, topic [16]byte, indexes []int32) []partition {
	for _, index := range indexes {
		to = append(to, partition{Topic: topic, Index: index})
	}
	return to
}

// byTopic yields each topic of a sorted list with its partitions' indexes.
func byTopic(partitions []partition) iter.Seq2[[16]byte, []int32] {
	return func(yield func([16]byte, []int32) bool) {
		for rest := partitions; len(rest) > 0; {
			topic := rest[0].Topic
			var indexes []int32
			for ; len(rest) > 0 && rest[0].Topic == topic; rest = rest[1:] {
				indexes = append(indexes, rest[0].Index)
			}
			if !yield(topic, indexes) {
				return
			}
		}
	}
}
