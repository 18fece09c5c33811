package store

import (
	"cmp"
	"errors"
	"fmt"
	"sort"

	"github.com/sluice/sluice/kafkawire"
)

// Query says what to read from a log.
type Query struct {
	Offset   int64
	MaxBytes int
	// Until, if it is past Offset, leaves out the batches that start at or after it, other than the first.
	Until int64
	// AtLeastOne returns the first batch even if it is larger than MaxBytes.
	AtLeastOne bool
	// Committed stops at the last stable offset, and lists aborted transactions.
	Committed bool
	// SkipEmpty never starts with a batch that has no records.
	SkipEmpty bool
	// NoWait returns only what is at hand of an evicted segment; see Slice.Downloading.
	NoWait bool
}

// Slice is what a read found.
type Slice struct {
	Bounds
	// Span is nil if no batch was found or fitted. Otherwise the caller releases it.
	Span *Span
	// Aborted lists the aborted transactions that overlap Span, by first offset.
	Aborted []Aborted
	// More says that visible batches follow, which waiting would not bring in.
	More bool
	// Downloading says that the batches are on their way from the bucket. The log's
	// watchers are told when they have come, but a later Read may have to ask for them again.
	Downloading bool
}

// Read returns whole, durable batches of one segment, starting with the one that
// holds the offset or, in a gap, the next. If none follows the gap, an empty batch
// takes the reader to its end. Read sets Bounds even with an error.
func (l *Log) Read(q Query) (Slice, error) {
	for {
		slice, err := l.read(q)
		if !q.SkipEmpty || slice.Span == nil {
			return slice, err
		}
		header, err := slice.Span.firstHeader()
		if err == nil && header.RecordCount() > 0 {
			return slice, nil
		}
		slice.Span.Release()
		if err != nil {
			return Slice{Bounds: slice.Bounds}, err
		}
		q.Offset = header.NextOffset()
	}
}

func (l *Log) read(q Query) (Slice, error) {
	l.mu.Lock()
	bounds, err := l.boundsLocked()
	slice, limit := Slice{Bounds: bounds}, bounds.End
	if q.Committed {
		limit = bounds.Stable
	}
	if err == nil && (q.Offset < bounds.Start && l.pastGapLocked(q.Offset) < bounds.Start || q.Offset > l.next) {
		err = fmt.Errorf("%w: %d is not within [%d, %d]", ErrOutOfRange, q.Offset, bounds.Start, bounds.End)
	}
	if err != nil || q.Offset >= limit {
		l.mu.Unlock()
		return slice, err
	}
	seg := l.holdSegmentLocked(q.Offset, func(*segment) bool { return true })
	// Taken together with the segment, this list fits it even if it is rewritten.
	aborted := l.producers.aborted
	l.mu.Unlock()
	if seg == nil {
		slice.Span = l.bridge(q, limit)
		return slice, nil
	}

	start, end, err := seg.locate(q, limit)
	if errors.Is(err, errDownloading) {
		seg.release()
		slice.Downloading = true
		return slice, nil
	}
	slice.More = err == nil && end.offset < limit
	if err != nil || start == end.position {
		seg.release()
		if err == nil && !slice.More {
			slice.Span = l.bridge(q, limit)
		}
		return slice, err
	}
	slice.Span = &Span{seg: seg, position: start, size: end.position - start}
	if q.Committed {
		slice.Aborted = overlapping(aborted, q.Offset, end.offset)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	seg.lastStart, seg.lastEnd = boundary{q.Offset, start}, end
	return slice, nil
}

// bridge returns an empty batch that ends at limit, if the query has room for it.
func (l *Log) bridge(q Query, limit int64) *Span {
	if q.MaxBytes < kafkawire.BatchHeaderBytes && !q.AtLeastOne {
		return nil
	}
	b := emptyBatch(limit-1, l.EpochAt(limit-1), -1)
	return &Span{unstored: b, size: int64(len(b))}
}

// holdSegmentLocked holds the first wanted segment that has a batch ending after offset.
func (l *Log) holdSegmentLocked(offset int64, wanted func(*segment) bool) *segment {
	first := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].end > offset })
	for _, seg := range l.segments[first:] {
		if seg.size > 0 && wanted(seg) {
			return seg.holdLocked()
		}
	}
	return nil
}

// locate finds the verified bytes that answer a query.
func (seg *segment) locate(q Query, limit int64) (start int64, end boundary, err error) {
	v, err := seg.view()
	if err == nil && seg.evicted {
		err = v.narrowToCached(q)
	}
	if err != nil {
		return 0, end, err
	}
	if start, err = v.positionOf(q.Offset); err != nil {
		return 0, end, err
	}
	full := start + int64(q.MaxBytes)
	end = (boundary{v.end, v.size})
	until := limit
	if q.Until > q.Offset {
		until = min(q.Until, limit)
	}
	if v.end > until || v.size > full {
		end, _, err = v.seek(start,
			func(e indexEntry) bool { return e.offset <= until && e.position <= full },
			func(b kafkawire.Batch, position int64) bool {
				if b.NextOffset() > limit || position > start && b.BaseOffset() >= until {
					return true
				}
				return position+int64(b.Size()) > full && (position > start || !q.AtLeastOne)
			})
	}
	return start, end, cmp.Or(err, v.verify(start, end.position))
}

// positionOf finds the first batch that ends after an offset.
func (v *view) positionOf(offset int64) (int64, error) {
	for _, known := range []boundary{v.lastEnd, v.lastStart} {
		if known.position > 0 && known.offset == offset {
			return known.position, nil
		}
	}
	first, _, err := v.seek(0,
		func(e indexEntry) bool { return e.offset <= offset },
		func(b kafkawire.Batch, _ int64) bool { return b.NextOffset() > offset })
	return first.position, err
}
