package store

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/kafkawire"
)

// LeaderEpoch is the leader epoch of every batch. It never has to change,
// since a log never loses a record that anyone has read.
const LeaderEpoch = 0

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
	counted        census
	firstRefusedMs int64
	preplaced      *preplacement
	// syncing belongs to the holder of syncMu.
	syncing struct{ end, stable int64 }
	// compactAfterMs belongs to the compactor.
	compactAfterMs int64

	// The writer changes these with mu held, and reads them without it.
	mu        sync.Mutex
	segments  []*segment
	producers producers
	deleted   bool
	start     int64
	next      int64
	cleaned   int64 // Below it, compaction has left each key once.

	// These take mu always. Readers stop at durable, so that none sees a record
	// that a crash could erase; promised is how far Buffered appends reach.
	durable, stable, promised int64
	watchers                  map[chan<- struct{}]struct{}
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

// Unsettled reports whether the log has acknowledged records that are not yet
// durable. A reader that must find them applies an empty Change first.
func (l *Log) Unsettled() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.promised > l.durable
}

// Size returns the bytes in the log's segments.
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

func (l *Log) notifyLocked() {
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
}

// append takes a batch at the log's end. Of one that is already placed in the
// segment's file, it needs only the header.
func (l *Log) append(b kafkawire.Batch, placed bool, nowMs int64) {
	s, seg := l.store, l.active()
	l.mu.Lock()
	seg.append(b, placed, nowMs)
	l.producers.record(b, nowMs)
	l.recount()
	l.next = b.NextOffset()
	l.mu.Unlock()

	s.dirty[seg] = struct{}{}
	if !l.inCommit {
		l.inCommit, s.unsynced.logs = true, append(s.unsynced.logs, l)
	}
	if (len(seg.tail) >= flushBytes || s.tailBytes > s.opts.TailBytes) && load(&s.stalled) == nil && !s.readOnly {
		if err := seg.flush(); err != nil {
			_ = s.stall(err) // This batch is safe in the journal; later ones are refused.
		}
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
	l.inCommit, l.syncing.end, l.syncing.stable = false, l.next, l.producers.stable(l.next)
}

func (l *Log) publish() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.durable, l.stable = l.syncing.end, l.syncing.stable
	l.notifyLocked()
}

// trim keeps an empty segment: the next one would have the same file name.
func (l *Log) trim(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.start = max(l.start, offset)
	n := 0
	for n < len(l.segments) && l.segments[n].end <= offset && l.segments[n].base < l.next {
		l.segments[n].drop()
		n++
	}
	l.segments = slices.Delete(l.segments, 0, n)
	l.producers.forgetAborted(l.start)
	l.recount()
	l.notifyLocked()
}

func (l *Log) delete() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, seg := range l.segments {
		seg.drop()
	}
	l.segments, l.producers, l.deleted = nil, producers{}, true
	l.recount()
	l.notifyLocked()
}
