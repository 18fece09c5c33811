package console

import (
	"cmp"
	"context"
	"net/http"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/internal/lag"
)

type topicSummary struct {
	Name       string `json:"name"`
	Partitions int    `json:"partitions"`
	// Offsets counts those held, which include the markers of transactions and what compaction has removed.
	Offsets     int64 `json:"offsets"`
	Unavailable int   `json:"unavailable"`
}

func summaryOfTopic(name string, t lag.Topic) topicSummary {
	summary := topicSummary{Name: name, Partitions: len(t.Partitions), Offsets: t.Backlog}
	for _, p := range t.Partitions {
		if p.Err != nil {
			summary.Unavailable++
		}
	}
	return summary
}

// listTopics asks for the offsets of only the topics on the page.
func listTopics(r *http.Request, admin *kadm.Client) (any, error) {
	all, err := admin.ListTopics(r.Context())
	if err != nil {
		return nil, err
	}
	page := pageOf(r, all.Names(), func(name string) string { return name })
	shown := kadm.TopicDetails{}
	for _, name := range page.Rows {
		shown[name] = all[name]
	}
	var rows []topicSummary
	err = lag.EachTopic(r.Context(), admin, shown, func(name string, t lag.Topic) { rows = append(rows, summaryOfTopic(name, t)) })
	return withRows(page, rows), err
}

func describeTopic(r *http.Request, admin *kadm.Client) (any, error) {
	name := r.URL.Query().Get("name")
	_, offsets, err := lookUpTopic(r.Context(), admin, name)
	return summaryOfTopic(name, offsets), err
}

type partition struct {
	Index int   `json:"index"`
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	// Offsets counts those between them, apart from the gap of a restore.
	Offsets int64  `json:"offsets"`
	Error   string `json:"error,omitempty"`
}

// listPartitions shows one partition's failure beside it.
func listPartitions(r *http.Request, admin *kadm.Client) (any, error) {
	_, offsets, err := lookUpTopic(r.Context(), admin, r.URL.Query().Get("name"))
	list := make([]partition, len(offsets.Partitions))
	for i, p := range offsets.Partitions {
		list[i] = partition{Index: i, Start: p.Start, End: p.End, Offsets: p.Lag(-1)}
		if p.Err != nil {
			list[i].Error = failureOf(p.Err).message
		}
	}
	return pageOf(r, list, func(p partition) string { return strconv.Itoa(p.Index) }), err
}

func lookUpTopic(ctx context.Context, admin *kadm.Client, name string) (id kadm.TopicID, offsets lag.Topic, err error) {
	if name == "" {
		return id, offsets, fail(http.StatusBadRequest, "This link names no topic.")
	}
	details, err := admin.ListTopicsWithInternal(ctx, name)
	err = cmp.Or(err, details.Error())
	if err == nil {
		err = lag.EachTopic(ctx, admin, details, func(_ string, t lag.Topic) { offsets = t })
	}
	return details[name].ID, offsets, about(err, "topic", name)
}
