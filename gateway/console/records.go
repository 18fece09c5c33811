package console

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/gateway/console/internal/pager"
	"github.com/sluice/sluice/kafkawire"
)

const (
	pageRecords = 50
	// tailRecords shows this many of the records that arrive between two looks, and counts the rest.
	tailedRecords = 200
)

// recordPage has the oldest record first. Older and Newer are the cursors at its two ends.
type recordPage struct {
	Records  []record `json:"records"`
	Older    string   `json:"older"`
	Newer    string   `json:"newer"`
	HasOlder bool     `json:"hasOlder"`
	HasNewer bool     `json:"hasNewer"`
	// Skipped counts the records that a tail has left out. An estimate may be too high.
	Skipped    int64 `json:"skipped"`
	IsEstimate bool  `json:"isEstimate"`
	omissions
}

// omissions says what an answer could not include.
type omissions struct {
	Held     []held    `json:"held,omitempty"`
	Problems []problem `json:"problems,omitempty"`
}

type problem struct {
	Partition int32  `json:"partition"`
	Error     string `json:"error"`
}

func (t *reading) omissions() omissions {
	o := omissions{Held: t.held}
	for _, p := range t.Partitions {
		if errors.Is(p.Err, kerr.OffsetOutOfRange) {
			o.Problems = append(o.Problems, problem{p.Index, "Its oldest records were deleted while they were being read."})
		} else if p.Err != nil {
			o.Problems = append(o.Problems, problem{p.Index, failureOf(p.Err).message})
		}
	}
	return o
}

// listRecords answers with the page before or after a cursor, or from an offset or
// a time in milliseconds on. Without any of those, it is the newest page.
func listRecords(ctx context.Context, t *reading) (any, error) {
	offset, byOffset, offsetErr := t.number("offset")
	milli, byTime, timeErr := t.number("time")
	from, isForward, err := t.Ends(), true, cmp.Or(offsetErr, timeErr)
	switch {
	case err != nil:
	case t.query.Has("before"):
		from, err = t.cursor(t.query.Get("before"))
		isForward = false
	case t.query.Has("after"):
		from, err = t.cursor(t.query.Get("after"))
	case byTime:
		from = t.atTime(ctx, milli)
	case byOffset:
		for partition := range from {
			from[partition] = offset
		}
	default:
		isForward = false
	}
	if err != nil {
		return nil, err
	}
	if isForward {
		return t.load(ctx, t.After(ctx, from, pageRecords)), nil
	}
	return t.load(ctx, t.Before(ctx, from, nil, pageRecords)), nil
}

// tailRecords answers with what has arrived after a cursor.
func tailRecords(ctx context.Context, t *reading) (any, error) {
	seen, err := t.cursor(t.query.Get("after"))
	// All that a topic holds is new if it has been made again.
	if err != nil && !errors.Is(err, errRecreated) {
		return nil, err
	}
	found := t.Before(ctx, t.Ends(), seen, tailedRecords)
	skipped, isExact := t.Count(ctx, seen, found.Older)
	page := t.load(ctx, found)
	page.Skipped, page.IsEstimate = skipped, !isExact

	// A partition that has failed is read again from the same place next time.
	for _, p := range t.Partitions {
		if p.Err != nil {
			found.Newer[p.Index] = seen[p.Index]
			page.Records = slices.DeleteFunc(page.Records, func(r record) bool { return r.Partition == p.Index })
		}
	}
	page.Newer = t.Format(found.Newer)
	return page, nil
}

func (t *reading) load(ctx context.Context, found pager.Page) *recordPage {
	loaded := make([]*record, len(found.Refs))
	t.Load(ctx, found.Refs, func(i int, r kafkawire.Record) {
		shown := t.fields.show(ctx, found.Refs[i].Partition.Index, r, inList)
		loaded[i] = &shown
	})
	page := &recordPage{
		Records: []record{}, omissions: t.omissions(),
		Older: t.Format(found.Older), Newer: t.Format(found.Newer), HasOlder: found.HasOlder, HasNewer: found.HasNewer,
	}
	for _, r := range loaded {
		if r != nil {
			page.Records = append(page.Records, *r)
		}
	}
	return page
}
