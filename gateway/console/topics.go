package console

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/internal/gap"
)

type topic struct {
	Name       string      `json:"name"`
	Partitions []partition `json:"partitions"`
}

type partition struct {
	Index int32 `json:"index"`
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	// Skipped counts the offsets between them that lie in the gap of a restore.
	Skipped int64  `json:"skipped,omitempty"`
	Error   string `json:"error,omitempty"`
}

// topics describes the named topics, or all.
func topics(ctx context.Context, admin *kadm.Client, names ...string) ([]topic, error) {
	details, err := admin.ListTopics(ctx, names...)
	if err = cmp.Or(err, details.Error()); err != nil || len(details) == 0 {
		return nil, err
	}
	// One partition's failure is shown beside it.
	starts, _ := admin.ListStartOffsets(ctx, details.Names()...)
	ends, err := admin.ListEndOffsets(ctx, details.Names()...)
	if len(ends) == 0 {
		return nil, err
	}
	var stretches []gap.Stretch
	ends.Each(func(end kadm.ListedOffset) {
		stretches = append(stretches, gap.Stretch{Start: starts[end.Topic][end.Partition].Offset, End: end})
	})
	gaps, err := gap.Find(ctx, admin, stretches)
	if err != nil {
		return nil, err
	}
	var list []topic
	for _, d := range details.Sorted() {
		t := topic{Name: d.Topic}
		for _, p := range d.Partitions.Sorted() {
			start, hasStart := starts.Lookup(d.Topic, p.Partition)
			end, hasEnd := ends.Lookup(d.Topic, p.Partition)
			described := partition{Index: p.Partition, Start: start.Offset, End: end.Offset}
			described.Skipped = gaps.Within(gap.Stretch{Start: start.Offset, End: end})
			if err := cmp.Or(start.Err, end.Err); err != nil {
				described = partition{Index: p.Partition, Error: err.Error()}
			} else if !hasStart || !hasEnd {
				described = partition{Index: p.Partition, Error: "its offsets could not be listed"}
			}
			t.Partitions = append(t.Partitions, described)
		}
		list = append(list, t)
	}
	return list, nil
}
