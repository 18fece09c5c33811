package pager

import (
	"context"
	"slices"
)

// pageBytes ends a page of large records early.
const pageBytes = 8 << 20

// Page is the records between two cursors.
type Page struct {
	// Refs has the oldest first.
	Refs               []Ref
	Older, Newer       Cursor
	HasOlder, HasNewer bool
}

// After returns the first records after a cursor.
func (t *Topic) After(ctx context.Context, from Cursor, most int) Page {
	page := Page{Older: Cursor{}}
	var streams []*stream
	for _, p := range t.Partitions {
		page.Older[p.Index] = from.In(p)
		page.HasOlder = page.HasOlder || p.Err == nil && from.In(p) > p.Start
		streams = append(streams, &stream{Partition: p, edge: from.In(p), stop: p.End})
	}
	page.Refs, page.Newer, page.HasNewer = t.merge(ctx, streams, most)
	return page
}

// Before returns the last records before a cursor, going back no further than floor, which may be nil.
func (t *Topic) Before(ctx context.Context, from, floor Cursor, most int) Page {
	page := Page{Newer: Cursor{}}
	var streams []*stream
	for _, p := range t.Partitions {
		edge := max(from.In(p), floor.In(p))
		page.Newer[p.Index] = edge
		page.HasNewer = page.HasNewer || p.Err == nil && edge < p.End
		streams = append(streams, &stream{Partition: p, backward: true, edge: edge, stop: floor.In(p), width: 4})
	}
	page.Refs, page.Older, page.HasOlder = t.merge(ctx, streams, most)
	slices.Reverse(page.Refs)
	return page
}

// merge takes records from the streams in the order of time, and returns where that left them.
func (t *Topic) merge(ctx context.Context, streams []*stream, most int) (taken []Ref, reached Cursor, hasMore bool) {
	for _, s := range streams {
		t.fill(ctx, s)
	}
	for bytes := 0; len(taken) < most && bytes < pageBytes; {
		s := nearest(streams)
		if s == nil {
			break
		}
		taken = append(taken, s.ahead[0])
		bytes += s.ahead[0].bytes
		s.ahead = s.ahead[1:]
		t.fill(ctx, s)
	}
	reached = Cursor{}
	for _, s := range streams {
		reached[s.Index] = s.position()
		hasMore = hasMore || len(s.ahead) > 0 || s.hasUnread()
	}
	return taken, reached, hasMore
}

// nearest returns the stream whose record comes next, or nil. Of records with one timestamp,
// the lower partition's count as older in both directions.
func nearest(streams []*stream) (best *stream) {
	for _, s := range streams {
		if len(s.ahead) == 0 {
			continue
		}
		if best == nil || (s.ahead[0].Timestamp >= best.ahead[0].Timestamp) == s.backward {
			best = s
		}
	}
	return best
}
