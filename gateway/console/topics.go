package console

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/internal/gap"
	"github.com/sluice/sluice/internal/lag"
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

// topics describes the named topics, or the first maxRows.
func topics(ctx context.Context, admin *kadm.Client, maxRows int, names ...string) ([]topic, error) {
	details, err := admin.ListTopics(ctx, names...)
	if err := cmp.Or(err, details.Error()); err != nil {
		return nil, err
	}
	for _, name := range details.Names()[min(len(details), maxRows):] {
		delete(details, name)
	}
	var list []topic
	err = lag.EachTopic(ctx, admin, details, func(name string, t lag.Topic) { list = append(list, topic{name, partitionsOf(t)}) })
	return list, err
}

// partitionsOf shows one partition's failure beside it.
func partitionsOf(t lag.Topic) []partition {
	list := make([]partition, len(t.Partitions))
	for i, p := range t.Partitions {
		list[i] = partition{Index: int32(i), Start: p.Start, End: p.End, Skipped: gap.Overlap(p.Gaps, gap.Range{Start: p.Start, End: p.End})}
		if p.Err != nil {
			list[i].Error = p.Err.Error()
		}
	}
	return list
}
