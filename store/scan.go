package store

import (
	"sort"

	"github.com/sluice/sluice/internal/buffers"
	"github.com/sluice/sluice/kafkawire"
)

const (
	headerWindowBytes = 8 << 10
	wholeWindowBytes  = 256 << 10
)

// scan visits the batches between two boundaries until visit returns false. If
// whole is set it reads them in full and checks them; otherwise it shows only
// their headers. A batch is valid during its visit. The caller holds the segment.
func (seg *segment) scan(from, to int64, whole bool, visit func(b kafkawire.Batch, position int64) bool) error {
	windowBytes := int64(headerWindowBytes)
	if whole {
		windowBytes = wholeWindowBytes
	}
	var window []byte
	defer func() { buffers.Put(window) }()
	windowAt := from
	view := func(position, n int64) (kafkawire.Batch, error) {
		if position+n > windowAt+int64(len(window)) {
			size := int(min(max(n, windowBytes), to-position))
			if whole {
				seg.readAheadAt(position)
			}
			window, windowAt = buffers.Grow(window[:0], size)[:size], position
			err := seg.readAt(window, position)
			if isDamage(err) && int64(size) > n { // It may lie beyond the bytes that are wanted.
				window = window[:n]
				err = seg.readAt(window, position)
			}
			if err != nil {
				return nil, err
			}
		}
		return window[position-windowAt:][:n], nil
	}

	for position := from; position < to; {
		if to-position < kafkawire.BatchHeaderBytes {
			return seg.damaged(position, "a batch is cut short")
		}
		b, err := view(position, kafkawire.BatchHeaderBytes)
		if err != nil {
			return err
		}
		size := int64(b.Size())
		if size < kafkawire.BatchHeaderBytes || size > min(to-position, MaxBatchBytes) || b.Magic() != 2 {
			return seg.damaged(position, "a batch's header makes no sense")
		}
		if whole {
			if b, err = view(position, size); err != nil {
				return err
			}
			if err := b.CheckCRC(); err != nil {
				return seg.damaged(position, "%v", err)
			}
		}
		if !visit(b, position) {
			break
		}
		position += size
	}
	return nil
}

// MaxBatchBytes is the largest batch that may be appended.
const MaxBatchBytes = 256 << 20

// boundary is the start of a batch, or the end of the segment. Every batch
// before position ends at or before offset, and every other after it.
type boundary struct{ offset, position int64 }

// view is a held segment as it was at one moment, with its whole index.
type view struct {
	seg *segment
	summary
	index              []indexEntry
	trustedFrom        int64
	lastStart, lastEnd boundary
}

// holdLocked keeps the segment's files and index until release.
func (seg *segment) holdLocked() *segment {
	seg.readers++
	seg.lastRead = seg.log.store.nowMs()
	return seg
}

func (seg *segment) view() (*view, error) {
	if seg.evicted {
		return seg.evictedView()
	}
	if err := seg.loadIndex(); err != nil {
		return nil, err
	}
	seg.log.mu.Lock()
	defer seg.log.mu.Unlock()
	return &view{seg, seg.summary, seg.index, seg.trustedFrom, seg.lastStart, seg.lastEnd}, nil
}

// lastEntry returns the number of the last index entry that passes a test which
// the entries fail from some point on, or 0.
func (v *view) lastEntry(passes func(indexEntry) bool) int {
	return max(sort.Search(len(v.index), func(i int) bool { return !passes(v.index[i]) })-1, 0)
}

// stretch returns index entry i, and the entry or the end that follows it.
func (v *view) stretch(i int) (from, to indexEntry) {
	if i+1 < len(v.index) {
		return v.index[i], v.index[i+1]
	}
	return v.index[i], indexEntry{v.end, v.size, v.maxTimestamp, v.digest}
}

// verify checks the stretches that overlap [from, to), unless this process has
// lately written or checked them. Sendfile never looks at what it sends, and
// many clients check no CRC.
func (v *view) verify(from, to int64) error {
	seg, to := v.seg, min(to, v.trustedFrom)
	if from >= to {
		return nil
	}
	for i := v.lastEntry(func(e indexEntry) bool { return e.position <= from }); i < len(v.index) && v.index[i].position < to; i++ {
		seg.log.mu.Lock()
		done := seg.verified.Bit(i) == 1
		seg.log.mu.Unlock()
		if done {
			continue
		}
		start, end := v.stretch(i)
		digest := start.digest
		err := seg.scan(start.position, end.position, true, func(b kafkawire.Batch, _ int64) bool {
			digest = extendDigest(digest, b)
			return true
		})
		if err == nil {
			err = seg.checkDigest(start.position, end.position, digest, end.digest)
		}
		if err != nil {
			return err
		}
		seg.log.mu.Lock()
		seg.verified.SetBit(&seg.verified, i, 1)
		seg.log.mu.Unlock()
	}
	return nil
}

// seek returns the first batch at or after from that stop accepts, as its
// boundary and size; or the end of the segment and 0. No batch before an index
// entry that skip accepts may be one that stop would.
func (v *view) seek(from int64, skip func(indexEntry) bool, stop func(header kafkawire.Batch, position int64) bool) (boundary, int64, error) {
	for i := v.lastEntry(func(e indexEntry) bool { return e.position <= from || skip(e) }); i < len(v.index); i++ {
		start, end := v.stretch(i)
		if err := v.verify(start.position, end.position); err != nil {
			return boundary{}, 0, err
		}
		var found boundary
		var size int64
		err := v.seg.scan(max(from, start.position), end.position, false, func(b kafkawire.Batch, position int64) bool {
			if stop(b, position) {
				found, size = boundary{b.BaseOffset(), position}, int64(b.Size())
			}
			return size == 0
		})
		if err != nil || size > 0 {
			return found, size, err
		}
	}
	return boundary{v.end, v.size}, 0, nil
}
