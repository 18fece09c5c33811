package store

import (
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
	age := nowMs - seg.createdMs
	if seg.firstTimestamp >= 0 {
		age = max(age, b.MaxTimestamp()-seg.firstTimestamp)
	}
	return seg.size+int64(len(b)) > p.SegmentBytes || age > p.SegmentAge.Milliseconds()
}

// retainFrom returns the offset that the policy would have the log start at.
func (l *Log) retainFrom(nowMs int64) (offset int64, moves bool) {
	p, size := l.currentPolicy(), l.Size()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, seg := range l.segments {
		size -= seg.size
		tooOld := p.Retention >= 0 && nowMs-seg.newest() > p.Retention.Milliseconds()
		tooMuch := p.RetentionBytes >= 0 && size >= p.RetentionBytes
		if !p.Delete || seg.end > l.durable || !tooOld && !tooMuch {
			break
		}
		offset = seg.end
	}
	return offset, offset > l.start
}

// applyRetention submits the trims that are due, and frees what is idle.
func (s *Store) applyRetention() {
	now, expiry := s.nowMs(), s.producerExpiry()
	var trims []Trim
	for _, t := range s.Topics() {
		for _, l := range t.Logs {
			if offset, moves := l.retainFrom(now); moves {
				trims = append(trims, Trim{l, offset})
			}
			s.writeMu.Lock()
			l.mu.Lock()
			l.producers.expire(now - expiry.Milliseconds())
			l.recount()
			for _, seg := range l.segments {
				seg.coolLocked(now)
			}
			l.mu.Unlock()
			s.writeMu.Unlock()
		}
	}
	// Small changes, so that each fits the room kept for a full disk. If one is
	// refused, the next pass finds the same work.
	for len(trims) > 0 {
		n := min(len(trims), 256)
		s.Submit(&Change{Trims: trims[:n], Done: func(error) {}})
		trims = trims[n:]
	}
}
