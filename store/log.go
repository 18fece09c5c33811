package store

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/kafkawire"
)

// Log is one partition.
type Log struct {
	store     *Store
	id        int64
	topic     string
	partition int32
	policy    atomic.Pointer[Policy]
	offline   atomic.Pointer[error]

	// These belong to the writer. counted is the log's part of the store's census.
	inCommit       bool
	queued         queueMarks
	counted        census
	firstRefusedMs int64
	preplaced      *preplacement
	// syncing belongs to the holder of syncMu.
	syncing visible
	// rewriteAfterMs belongs to the holder of rewriteMu.
	rewriteAfterMs int64
	// No producer was last seen before earliestSeenMs, which belongs to retention.
	earliestSeenMs int64

	// The writer changes these with mu held, and reads them without it.
	mu        sync.Mutex
	segments  []*segment
	producers producers
	deleted   bool
	start     int64
	next      int64
	cleaned   int64 // Below it, compaction has left each key once.
	lateMs    int64 // When a batch last arrived that had already expired.
	epochs    []epochStart

	// These take mu always. Readers stop at durable, so that none sees a record
	// that a crash could erase; promised is how far Buffered appends reach.
	durable, stable, promised int64
	watchers                  map[chan<- struct{}]struct{}
	version                   atomic.Uint64
}

// Bounds are a log's offsets as readers see them: Start <= Stable <= End.
type Bounds struct {
	// Start is the first offset kept.
	Start int64
	// Stable is the first offset of the oldest open transaction, or End.
	Stable int64
	// End is the first offset that is not yet durable.
	End int64
}

// Bounds also returns ErrDeleted, or the damage that took the log offline.
func (l *Log) Bounds() (Bounds, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.boundsLocked()
}

func (l *Log) boundsLocked() (Bounds, error) {
	start := min(l.start, l.durable)
	b := Bounds{Start: start, Stable: max(l.stable, start), End: l.durable}
	if l.deleted {
		return b, ErrDeleted
	}
	return b, load(&l.offline)
}

// HasUnsynced reports whether the log has acknowledged records that are not yet
// durable. A reader that must find them applies an empty Change first.
func (l *Log) HasUnsynced() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.promised > l.durable
}

// Size returns the bytes in the log's segments, evicted ones included.
func (l *Log) Size() (bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, seg := range l.segments {
		bytes += seg.size
	}
	return bytes
}

// Watch has ch signalled, without blocking, whenever Bounds may have changed.
func (l *Log) Watch(ch chan<- struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watchers == nil {
		l.watchers = map[chan<- struct{}]struct{}{}
	}
	l.watchers[ch] = struct{}{}
}

// Unwatch undoes Watch.
func (l *Log) Unwatch(ch chan<- struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.watchers, ch)
}

// Version changes whenever the watchers are signalled, and takes no lock. While it is what
// it was before a Read, so are that Read's Bounds.
func (l *Log) Version() uint64 { return l.version.Load() }

func (l *Log) notifyLocked() {
	l.version.Add(1)
	for ch := range l.watchers {
		select {
		case ch <- struct{}{}:
		default:
		}
	}
}

// takeOffline refuses reads and appends until a restart finds the files sound.
func (l *Log) takeOffline(damage error) {
	if !l.offline.CompareAndSwap(nil, &damage) {
		return
	}
	l.store.opts.Logger.Error("partition is offline", "topic", l.topic, "partition", l.partition, "error", damage)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.notifyLocked()
}

// active returns the segment that takes appends, or nil if there is none yet.
func (l *Log) active() *segment {
	if len(l.segments) == 0 {
		return nil
	}
	return l.segments[len(l.segments)-1]
}

func (l *Log) roll(nowMs int64) {
	seg := l.newSegment(newSummary(l.next, 0, nowMs))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = append(l.segments, seg)
	seg.noteChange()
}

// append takes a batch at the log's end. Of one that is already placed in the
// segment's file, it needs only the header.
func (l *Log) append(b kafkawire.Batch, placed bool, nowMs int64) {
	seg := l.active()
	l.mu.Lock()
	seg.append(b, placed, nowMs)
	l.advanceLocked(b, nowMs)
	l.mu.Unlock()

	l.store.dirty[seg] = struct{}{}
	seg.noteChange()
	l.joinCommit()
	seg.limitTail()
}

// advanceLocked moves the log's end past a batch that its last segment has taken.
func (l *Log) advanceLocked(b kafkawire.Batch, nowMs int64) {
	if id := b.ProducerID(); id >= 0 {
		p, aborted := l.record(b, nowMs)
		l.noteProducerChange(id, p)
		if aborted != nil {
			l.store.noteChange(abortedPart{l, *aborted}, new(queueMarks))
		}
	}
	l.noteEpochLocked(b)
	l.recount()
	l.next = b.NextOffset()
	l.noteChange()
}

// joinCommit has the next sync show readers the log's present end.
func (l *Log) joinCommit() {
	if !l.inCommit {
		l.inCommit = true
		l.store.unsynced.logs = append(l.store.unsynced.logs, l)
	}
}

// promise notes that the log's present end is about to be acknowledged.
func (l *Log) promise(buffered bool) {
	if buffered {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.promised = l.next
	}
}

// markSyncing notes what the sync that is about to start will make durable.
func (l *Log) markSyncing() {
	l.inCommit, l.syncing = false, l.written()
}

// visible is how far readers may go.
type visible struct{ end, stable int64 }

// written is for the writer.
func (l *Log) written() visible { return visible{l.next, l.producers.stable(l.next)} }

func (l *Log) publish(to visible) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.durable, l.stable = to.end, to.stable
	l.notifyLocked()
}

// trim keeps an empty segment: the next one would have the same file name.
func (l *Log) trim(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.start = l.pastGapLocked(max(l.start, offset))
	n := 0
	for n < len(l.segments) && l.segments[n].end <= offset && l.segments[n].base < l.next {
		l.segments[n].drop(&l.store.dropped)
		n++
	}
	l.segments = slices.Delete(l.segments, 0, n)
	l.forgetAborted(l.start)
	l.forgetEpochsLocked()
	l.recount()
	l.noteChange()
	l.notifyLocked()
}

func (l *Log) delete() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deleted = true
	for _, seg := range l.segments {
		seg.drop(&l.store.dropped)
	}
	l.releaseAll()
	l.segments, l.producers = nil, producers{}
	l.recount()
	l.notifyLocked()
}
