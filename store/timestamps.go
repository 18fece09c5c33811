package store

import (
	"github.com/sluice/sluice/kafkawire"
)

// Stamped is a record's offset and timestamp.
type Stamped struct{ Offset, Timestamp int64 }

// NotFound is the result of a search that no record answers.
var NotFound = Stamped{-1, -1}

// FindTime returns the first durable record stamped at or after timestamp.
func (l *Log) FindTime(timestamp int64) (Stamped, error) {
	for offset := int64(0); ; {
		l.mu.Lock()
		bounds, err := l.boundsLocked()
		var seg *segment
		offset = max(offset, bounds.Start)
		if err == nil && offset < bounds.End {
			seg = l.holdSegmentLocked(offset, func(seg *segment) bool { return seg.maxTimestamp >= timestamp })
		}
		l.mu.Unlock()
		if seg == nil {
			return NotFound, err
		}
		var found Stamped
		found, offset, err = seg.findTime(timestamp, offset, bounds.End)
		seg.release()
		if err != nil || found != NotFound {
			return found, err
		}
	}
}

// FindLatest returns the first of the durable records with the highest timestamp.
func (l *Log) FindLatest() (Stamped, error) {
	bounds, err := l.Bounds()
	l.mu.Lock()
	high := int64(-1)
	for _, seg := range l.segments {
		high = max(high, seg.maxTimestamp)
	}
	l.mu.Unlock()
	if err != nil || high < 0 || bounds.Start == bounds.End {
		return NotFound, err
	}
	best, err := l.FindTime(high)
	// The segments' maximum may belong to a record that is trimmed or not yet
	// durable. Then search for the highest time that some record reaches.
	for low, high := int64(0), high-1; err == nil && best.Timestamp < high && low <= high; {
		middle := low + (high-low)/2
		var found Stamped
		found, err = l.FindTime(middle)
		if found == NotFound {
			high = middle - 1
		} else {
			best, low = found, found.Timestamp+1
		}
	}
	return best, err
}

// findTime searches the offsets in [from, limit), and also returns where the segment ends.
func (seg *segment) findTime(timestamp, from, limit int64) (found Stamped, end int64, err error) {
	if seg.evicted && seg.log.store.cache != nil {
		searches := seg.log.store.cache.searches
		searches <- struct{}{}
		defer func() { <-searches }()
	}
	v, err := seg.view()
	if err != nil {
		return NotFound, 0, err
	}
	found = NotFound
	for position := int64(0); found == NotFound && err == nil; {
		at, size, seekErr := v.seek(position,
			func(e indexEntry) bool { return e.maxTimestamp < timestamp || e.offset <= from },
			func(b kafkawire.Batch, _ int64) bool { return b.MaxTimestamp() >= timestamp && b.NextOffset() > from })
		if seekErr != nil || size == 0 || at.offset >= limit {
			return NotFound, v.end, seekErr
		}
		position = at.position + size
		err = seg.searchBatch(at.position, size, func(r kafkawire.Record) bool {
			if r.Timestamp >= timestamp && r.Offset >= from {
				found = Stamped{r.Offset, r.Timestamp}
			}
			return found == NotFound
		})
	}
	return found, v.end, err
}

// searchBatch visits a batch's records. Any batch may be huge, so only one at a time is in memory.
// An evicted one is downloaded beforehand and kept at hand, so that no other search waits for the bucket.
func (seg *segment) searchBatch(position, size int64, visit func(kafkawire.Record) bool) error {
	search := func() error {
		seg.log.store.searchMu.Lock()
		defer seg.log.store.searchMu.Unlock()
		b := make(kafkawire.Batch, size)
		if err := seg.readAt(b, position); err != nil {
			return err
		}
		return scanStored(b, visit)
	}
	if !seg.evicted {
		return search()
	}
	return seg.usePieceAt(position, func(*cached, int64) error { return search() })
}
