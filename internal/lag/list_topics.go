package lag

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/internal/gap"
)

var errNotListed = errors.New("its offsets could not be listed")

// EachTopic lists the offsets of the topics, a few thousand partitions at a time, and
// shows them to visit in the order of their names. A partition may fail alone.
func EachTopic(ctx context.Context, admin *kadm.Client, topics kadm.TopicDetails, visit func(name string, t Topic)) error {
	partitionCount := func(name string) int { return len(topics[name].Partitions) }
	return inPieces(topics.Names(), partitionsPerRequest, partitionCount, func(names []string) error {
		starts, _ := admin.ListStartOffsets(ctx, names...) // A failure shows in its partitions.
		ends, err := admin.ListEndOffsets(ctx, names...)
		if len(ends) == 0 && err != nil {
			return err
		}
		// A commit can lie before the start, so the search goes as far back as it can.
		var stretches []gap.Stretch
		ends.Each(func(end kadm.ListedOffset) {
			stretches = append(stretches, gap.Stretch{End: end, First: starts[end.Topic][end.Partition].Offset})
		})
		gaps, err := gap.Find(ctx, admin, stretches)
		if err != nil {
			return err
		}
		for _, name := range names {
			partitions := make([]Partition, partitionCount(name))
			for i := range partitions {
				partitions[i] = partitionOf(gap.Partition{Topic: name, Index: int32(i)}, starts, ends, gaps)
			}
			visit(name, NewTopic(partitions))
		}
		return nil
	})
}

func partitionOf(p gap.Partition, starts, ends kadm.ListedOffsets, gaps gap.Gaps) Partition {
	start, hasStart := starts.Lookup(p.Topic, p.Index)
	end, hasEnd := ends.Lookup(p.Topic, p.Index)
	if !hasStart || !hasEnd {
		return Partition{Err: errNotListed}
	}
	if err := cmp.Or(start.Err, end.Err); err != nil {
		return Partition{Err: err}
	}
	return Partition{Start: start.Offset, End: end.Offset, Gaps: gaps[p]}
}
