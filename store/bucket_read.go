package store

import (
	"errors"
	"fmt"
	"iter"
	"sort"

	"github.com/sluice/sluice/store/chain"
)

const (
	// A reader gets this many pieces ahead, up to a quarter of the largest one's size at first.
	readAheadPieces = 2 * downloadPieces
	// Once they are seen to read in order, the readers share the room of aheadPieces of the largest.
	// That is more than are in flight, so that downloads go on while those that have come are sent.
	aheadPieces = downloadPieces + 8
)

var errDownloading = errors.New("the batches are being downloaded")

func (seg *segment) damagedInBucket(position int64, problem string) error {
	s := seg.log.store
	if s.cache == nil {
		return ErrNeedsBucket
	}
	what := fmt.Sprintf("%s, at byte %d of the segment that partition %d of %s has from offset %d",
		problem, position, seg.log.partition, seg.log.topic, seg.base)
	return &chain.DamageError{URL: s.cache.bucket.URL(""), Problem: what}
}

func (seg *segment) lacking(position int64) error {
	if p := seg.log.store.shipper; p != nil && p.writer.Load() == nil {
		return fmt.Errorf("%w, and has not since the start", ErrUnreachable)
	}
	return seg.damagedInBucket(position, "no object is known to hold the records")
}

func (seg *segment) wanted(pieces []piece, i int) *wantedPiece {
	return &wantedPiece{pieces[i], seg.log, endOf(pieces[:i], seg.base)}
}

// evictedView has an index entry for each piece. Pieces are verified as they are downloaded.
func (seg *segment) evictedView() (*view, error) {
	seg.log.mu.Lock()
	v, pieces := &view{seg: seg, summary: seg.summary, lastEnd: seg.lastEnd}, seg.pieces
	seg.log.mu.Unlock()
	for i := range len(pieces) + 1 {
		if start := endOf(pieces[:i], seg.base); start.position < v.size {
			v.index = append(v.index, start)
		}
	}
	return v, nil
}

// narrowToCached ends an evicted segment's view where the pieces at hand do, from the one
// that a query starts in. It waits for that one, or else returns errDownloading.
func (v *view) narrowToCached(q Query) error {
	seg, cache, pieces := v.seg, v.seg.log.store.cache, v.seg.currentPieces()
	first := sort.Search(len(pieces), func(i int) bool { return pieces[i].end.offset > q.Offset })
	if first == len(pieces) {
		return seg.lacking(endOf(pieces, seg.base).position)
	}
	if q.MaxBytes == 0 && !q.AtLeastOne {
		return errDownloading // Nothing would fit, so nothing is asked for.
	}
	atHand, err := cache.ask(seg.wanted(pieces, first), true)
	if err != nil {
		return err
	}
	seg.readAhead(pieces, first, v.lastEnd.position > 0 && v.lastEnd.offset == q.Offset)
	if !atHand && q.NoWait {
		return errDownloading
	}
	if err := cache.use(seg.wanted(pieces, first), func(*cached) error { return nil }); err != nil {
		return err
	}
	last := first
	for last+1 < len(pieces) && pieces[last].end.position-pieces[first].end.position < int64(q.MaxBytes) {
		if atHand, _ := cache.ask(seg.wanted(pieces, last+1), false); !atHand {
			break
		}
		last++
	}
	v.index = v.index[:0]
	for i := first; i <= last; i++ {
		v.index = append(v.index, endOf(pieces[:i], seg.base))
	}
	if end := pieces[last].end; end.position < v.size {
		v.end, v.size = end.offset, end.position
	}
	return nil
}

// readAhead asks for the pieces that follow one, in this segment and the next ones.
func (seg *segment) readAhead(pieces []piece, current int, inOrder bool) {
	s := seg.log.store
	room, readers := s.opts.pieceBytes/4, int64(s.cache.noteReader(seg.log))
	if inOrder || s.readOnly || seg.followsCached(pieces, current) {
		room = max(aheadPieces*s.opts.pieceBytes/readers, s.opts.pieceBytes)
	}
	asked := 0
	for w := range seg.piecesAfter(pieces, current) {
		room -= w.length
		asked++
		if room < 0 || asked > readAheadPieces {
			return
		}
		_, _ = s.cache.ask(w, false) // Whoever reads the piece learns of a failure.
	}
}

// followsCached reports whether the piece before one has been asked for lately.
func (seg *segment) followsCached(pieces []piece, i int) bool {
	if i == 0 {
		before := seg.neighbour(-1)
		if before == nil {
			return false
		}
		pieces = before.currentPieces()
		i = len(pieces)
	}
	return i > 0 && seg.log.store.cache.has(&pieces[i-1])
}

// neighbour returns the segment so many places after this one in its log, or nil.
func (seg *segment) neighbour(places int) *segment {
	l := seg.log
	l.mu.Lock()
	defer l.mu.Unlock()
	i := places + sort.Search(len(l.segments), func(i int) bool { return l.segments[i].base >= seg.base })
	if seg.dropped || i < 0 || i >= len(l.segments) {
		return nil
	}
	return l.segments[i]
}

func (seg *segment) piecesAfter(pieces []piece, current int) iter.Seq[*wantedPiece] {
	return func(yield func(*wantedPiece) bool) {
		for {
			for i := current + 1; i < len(pieces); i++ {
				if !yield(seg.wanted(pieces, i)) {
					return
				}
			}
			seg = seg.neighbour(1)
			if seg == nil || !seg.evicted {
				return
			}
			pieces, current = seg.currentPieces(), -1
		}
	}
}

// usePieceAt hands a job the piece that holds a position, and how far into it that lies.
func (seg *segment) usePieceAt(position int64, job func(e *cached, within int64) error) error {
	pieces := seg.currentPieces()
	i := pieceAt(pieces, position)
	if i == len(pieces) {
		return seg.lacking(position)
	}
	within := position - pieces[i].start()
	return seg.log.store.cache.use(seg.wanted(pieces, i), func(e *cached) error { return job(e, within) })
}

func (seg *segment) readEvicted(p []byte, position int64) error {
	for len(p) > 0 {
		var n int64
		err := seg.usePieceAt(position, func(e *cached, within int64) error {
			n = min(int64(len(p)), e.length-within)
			return seg.log.store.cache.readAt(e, p[:n], within)
		})
		if err != nil {
			return err
		}
		p, position = p[n:], position+n
	}
	return nil
}

func (seg *segment) sendEvicted(socket int, position, n int64) (sent int, err error) {
	err = seg.usePieceAt(position, func(e *cached, within int64) error {
		sent, err = seg.log.store.cache.send(e, socket, within, min(n, e.length-within))
		return err
	})
	return sent, err
}

// readAheadAt is for a job that reads the whole of a segment, and has got to a position.
func (seg *segment) readAheadAt(position int64) {
	if !seg.evicted {
		return
	}
	pieces := seg.currentPieces()
	if i := pieceAt(pieces, position); i < len(pieces) {
		_, _ = seg.log.store.cache.ask(seg.wanted(pieces, i), true) // Reading it reports a failure.
		seg.readAhead(pieces, i, false)
	}
}
