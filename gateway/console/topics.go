package console

import (
	"cmp"
	"context"
	"net/http"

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

type topicSummary struct {
	Name       string `json:"name"`
	Partitions int    `json:"partitions"`
	// Offsets counts those held, which include the markers of transactions and what compaction has removed.
	Offsets     int64 `json:"offsets"`
	Unavailable int   `json:"unavailable"`
}

// listTopics asks for the offsets of only the topics on the page.
func listTopics(r *http.Request, admin *kadm.Client) (any, error) {
	all, err := admin.ListTopics(r.Context())
	if err != nil {
		return nil, err
	}
	page := pageOf(r, all.Sorted(), func(t kadm.TopicDetail) string { return t.Topic })
	shown := kadm.TopicDetails{}
	for _, t := range page.Rows {
		shown[t.Topic] = t
	}
	var rows []topicSummary
	err = lag.EachTopic(r.Context(), admin, shown, func(name string, t lag.Topic) {
		row := topicSummary{Name: name, Partitions: len(t.Partitions), Offsets: t.Backlog}
		for _, p := range t.Partitions {
			if p.Err != nil {
				row.Unavailable++
			}
		}
		rows = append(rows, row)
	})
	return withRows(page, rows), err
}

func describeTopic(r *http.Request, admin *kadm.Client) (any, error) {
	name := r.URL.Query().Get("name")
	_, offsets, err := lookUpTopic(r.Context(), admin, name)
	return topic{name, partitionsOf(offsets)}, err
}

func lookUpTopic(ctx context.Context, admin *kadm.Client, name string) (id kadm.TopicID, offsets lag.Topic, err error) {
	details, err := admin.ListTopicsWithInternal(ctx, name)
	err = cmp.Or(err, details.Error())
	if err == nil {
		err = lag.EachTopic(ctx, admin, details, func(_ string, t lag.Topic) { offsets = t })
	}
	return details[name].ID, offsets, about(err, "topic", name)
}

// partitionsOf shows one partition's failure beside it.
func partitionsOf(t lag.Topic) []partition {
	list := make([]partition, len(t.Partitions))
	for i, p := range t.Partitions {
		list[i] = partition{Index: int32(i), Start: p.Start, End: p.End, Skipped: gap.Overlap(p.Gaps, gap.Range{Start: p.Start, End: p.End})}
		if p.Err != nil {
			list[i].Error = failureOf(p.Err).message
		}
	}
	return list
}
