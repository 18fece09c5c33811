package client

import (
	"cmp"
	"maps"
	"time"
)

type trigger int

const (
	byDefault trigger = iota
	never
	onInterval
	onCount
	onBatch
	onPoll
)

// CommitPolicy says when a consumer stores its offsets by itself. Under every
// policy but [CommitDisabled] and [CommitOnPoll], a delivery counts as handled when
// the consumer is asked for the next one, so a crash repeats records and never
// loses one. The zero policy is CommitInterval(time.Second).
type CommitPolicy struct {
	trigger  trigger
	count    int
	interval time.Duration
}

// CommitDisabled stores only what Commit, CommitThrough, StoreOffset or a
// transaction says. Use it when records are handled on other goroutines.
func CommitDisabled() CommitPolicy { return CommitPolicy{trigger: never} }

// CommitEachRecord stores each record before the next is delivered.
func CommitEachRecord() CommitPolicy { return CommitEvery(1) }

// CommitEvery stores whenever n more records have been handled.
func CommitEvery(n int) CommitPolicy { return CommitPolicy{trigger: onCount, count: n} }

// CommitEachBatch stores when all that one read brought from a partition has
// been handled.
func CommitEachBatch() CommitPolicy { return CommitPolicy{trigger: onBatch} }

// CommitInterval stores what has been handled, in the background, every d.
func CommitInterval(d time.Duration) CommitPolicy {
	return CommitPolicy{trigger: onInterval, interval: d}
}

// CommitOnPoll stores a batch before any of it is delivered. No record is then
// delivered twice, and a crash loses the rest of the batch.
func CommitOnPoll() CommitPolicy { return CommitPolicy{trigger: onPoll} }

// WithInterval also stores what has been handled every d.
func (p CommitPolicy) WithInterval(d time.Duration) CommitPolicy {
	p.trigger, p.interval = cmp.Or(p.trigger, onInterval), d
	return p
}

func (p CommitPolicy) automatic() bool { return p.trigger != never }

func (p CommitPolicy) check() error {
	switch {
	case p.trigger == onCount && p.count < 1:
		return invalid("CommitEvery takes at least 1, not %d", p.count)
	case p.interval < 0 || p.trigger == onInterval && p.interval == 0:
		return invalid("a commit interval must be positive, not %v", p.interval)
	case p.trigger == never && p.interval > 0:
		return invalid("CommitDisabled cannot have an interval")
	}
	return nil
}

type origin int

const (
	atNext origin = iota
	atFirst
	atLast
	atEnd
	atOffset
	atTime
	atOffsets
)

// Start says where a consumer begins in each partition. A standalone consumer
// always begins there. A group's stored offset comes first, so for a group it
// applies only where there is none. The zero Start is [StartNext]. A Start also
// says where [Consumer.Seek] goes.
type Start struct {
	origin origin
	offset uint64
	time   time.Time
	// offsets is a pointer, so that Starts can be compared.
	offsets *map[TopicPartition]uint64
}

// StartNext begins after the stored offset, or at the first record if there is none.
func StartNext() Start { return Start{} }

// StartFirst begins at the first record that is retained.
func StartFirst() Start { return Start{origin: atFirst} }

// StartLast begins at the last record that is there now.
func StartLast() Start { return Start{origin: atLast} }

// StartEnd begins after the last record, and so sees only new ones.
func StartEnd() Start { return Start{origin: atEnd} }

// StartOffset begins at the record with that offset, or the first after it.
func StartOffset(offset uint64) Start { return Start{origin: atOffset, offset: offset} }

// StartAt is StartOffset with an offset for each partition. Any other begins at its first record.
func StartAt(offsets map[TopicPartition]uint64) Start {
	return Start{origin: atOffsets, offsets: new(maps.Clone(offsets))}
}

// StartTime begins at the first record stamped at or after t.
func StartTime(t time.Time) Start { return Start{origin: atTime, time: t} }
