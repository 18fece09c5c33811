package store

import (
	"slices"
	"time"

	"github.com/sluice/sluice/kafkawire"
)

// Policy says how a log is cut into segments, and how long they are kept.
type Policy struct {
	// A segment ends before it would pass either of these.
	SegmentBytes int64
	SegmentAge   time.Duration

	// Delete drops whole segments from the start of the log: those whose newest
	// record is older than Retention, and those that the log can lose and still
	// hold RetentionBytes. A negative value is no limit.
	Delete         bool
	Retention      time.Duration
	RetentionBytes int64
	// ByArrival counts Retention from when records arrived, whatever their timestamps.
	ByArrival bool

	// Compact drops records that a later one of the same key has replaced, those
	// of aborted transactions and those without a key. A tombstone goes
	// DeleteRetention after it is first compacted.
	Compact         bool
	DeleteRetention time.Duration
	// A log is compacted once more than MinCleanableRatio of its closed segments'
	// bytes are dirty, or a dirty record is older than MaxCompactionLag (0 is no
	// limit). Segments with a record younger than MinCompactionLag are left out.
	MinCleanableRatio                  float64
	MinCompactionLag, MaxCompactionLag time.Duration

	// Evictable lets segments that the bucket has leave the disk, unless Compact is set.
	// They do when BucketOptions.LocalBytes needs the room, and by these two, which are
	// for the disk what Retention and RetentionBytes are for the log.
	Evictable           bool
	LocalRetention      time.Duration
	LocalRetentionBytes int64

	// Internal marks a log of the server's own, such as that of committed offsets. Downloads do not
	// yield to its writes, or a cold reader would be slowed by its own commits.
	Internal bool
}

var defaultPolicy = Policy{SegmentBytes: 1 << 30, SegmentAge: 7 * 24 * time.Hour}

// SetPolicy replaces the log's policy, which is not stored. Until it is called,
// the log keeps everything. The policy must not be modified afterwards.
func (l *Log) SetPolicy(p *Policy) { l.policy.Store(p) }

func (l *Log) currentPolicy() *Policy {
	if p := l.policy.Load(); p != nil {
		return p
	}
	return &defaultPolicy
}

// needsRoll ages a segment by the clock and by its records' timestamps, so that
// a backfill of old records ends up in segments that can expire.
func (l *Log) needsRoll(b kafkawire.Batch, nowMs int64) bool {
	seg, p := l.active(), l.currentPolicy()
	if seg == nil || seg.size == 0 {
		return seg == nil
	}
	if seg.evicted {
		return true
	}
	if seg.end < l.next {
		return true // A gap lies between.
	}
	age := nowMs - seg.createdMs
	if seg.firstTimestamp >= 0 {
		age = max(age, b.MaxTimestamp()-seg.firstTimestamp)
	}
	return seg.size+int64(len(b)) > l.store.segmentBytes(p) || age > p.SegmentAge.Milliseconds()
}

// lateGrace is how long a batch stays that had expired when it arrived. Kafka looks
// for expired segments this often, and programs have come to rely on the delay.
const lateGrace = 5 * time.Minute

// hasExpired reports whether a client's batch is older than the policy keeps any.
func (p *Policy) hasExpired(b kafkawire.Batch, nowMs int64) bool {
	if !p.Delete || p.ByArrival || p.Retention < 0 || b.Control() {
		return false
	}
	stamp := b.MaxTimestamp()
	if !b.LogAppendTime() {
		stamp = min(stamp, b.BaseTimestamp())
	}
	return stamp >= 0 && nowMs-stamp > p.Retention.Milliseconds()
}

func (l *Log) arrivedLate(nowMs int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lateMs = nowMs
	l.noteChange()
}

func (l *Log) tooOldLocked(seg *segment, p *Policy, nowMs int64) bool {
	if p.Retention < 0 {
		return false
	}
	if p.ByArrival {
		return nowMs-seg.modifiedMs > p.Retention.Milliseconds()
	}
	// If the segment holds a late batch, that came no later than either of these.
	inGrace := l.lateMs >= seg.createdMs && nowMs-min(l.lateMs, seg.modifiedMs) < lateGrace.Milliseconds()
	return !inGrace && nowMs-seg.newest() > p.Retention.Milliseconds()
}

// retainFrom returns the offset that the policy would have the log start at, and
// what goes with that. No segment does if the start stays.
func (l *Log) retainFrom(nowMs int64) (offset int64, going expiry) {
	p, size := l.currentPolicy(), l.Size()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, seg := range l.segments {
		size -= seg.size
		tooOld := l.tooOldLocked(seg, p, nowMs)
		tooMuch := p.RetentionBytes >= 0 && size >= p.RetentionBytes
		if !p.Delete || seg.end > l.durable || !tooOld && !tooMuch {
			break
		}
		offset = seg.end
		going.add(expiry{segments: 1, bytes: seg.size, byAge: tooOld, bySize: !tooOld})
	}
	if offset <= l.start {
		return l.start, expiry{}
	}
	return offset, going
}

// applyRetention submits the trims that are due, and frees what is idle. Calls must not overlap.
func (s *Store) applyRetention() {
	if s.trimming.Swap(true) {
		return // The last pass is still at work, and this one would repeat it.
	}
	now, producerExpiry := s.nowMs(), s.producerExpiry()
	var trims []Trim
	going := map[*Log]expiry{}
	for l := range s.allLogs {
		if offset, x := l.retainFrom(now); x.segments > 0 {
			trims, going[l] = append(trims, Trim{l, offset}), x
		}
		l.expireProducers(now-producerExpiry.Milliseconds(), now)
		l.mu.Lock()
		for _, seg := range l.segments {
			seg.coolLocked(now)
		}
		l.mu.Unlock()
	}
	s.trimInTurn(slices.Collect(slices.Chunk(trims, stepItems)), going)
}

// trimInTurn submits each change once the one before is done, so that writers get
// in between. They are small, so that each fits the room kept for a full disk. If
// one is refused, the next pass finds the same work.
func (s *Store) trimInTurn(changes [][]Trim, going map[*Log]expiry) {
	if len(changes) == 0 {
		s.trimming.Store(false)
		return
	}
	s.Submit(&Change{Trims: changes[0], Done: func(err error) {
		for _, t := range changes[0] {
			if err == nil {
				s.expired.add(t.Log.topic, going[t.Log])
			}
		}
		s.trimInTurn(changes[1:], going)
	}})
}
