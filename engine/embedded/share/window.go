package share

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/engine/embedded/settings"
)

// Unstarted is the offset of a group that has yet to choose its start in a partition.
const Unstarted = -1

// window is a group's place in one partition.
type window struct {
	// next is the first offset that has not entered, or Unstarted.
	next int64
	// slots has the unfinished offsets below next, in order. All others are finished.
	slots []slot
	// entered counts the offsets that have entered. Those that hold nothing to
	// deliver never do, so that a gap does not make the window look full.
	entered int64
}

// slot is one unfinished offset.
type slot struct {
	offset int64
	lot    *lot
	// lock is set exactly while the state is locked.
	lock       *lock
	deliveries int16
	state      state
}

// state is how far a record has come. The values are stored.
type state int8

const (
	available state = iota
	// rejected and exhausted records wait for their dead letters to be written.
	rejected
	exhausted
	locked
	// finished marks a slot for sweep.
	finished
)

func (s state) isDead() bool { return s == rejected || s == exhausted }

// lot is consecutive offsets that entered together. It is Kafka's unit of redelivery.
type lot struct {
	first, size int64
	// rank is window.entered as of before it.
	rank int64
}

// lock is one member's hold on some records.
type lock struct {
	worker   Worker
	deadline time.Time
}

// Worker is a member, as of one of its sessions.
type Worker struct {
	Member string
	// session rises with each session that is opened.
	session uint64
}

// start is the first unfinished offset.
func (w *window) start() int64 {
	if len(w.slots) > 0 {
		return w.slots[0].offset
	}
	return w.next
}

// width counts the offsets that have entered since the first unfinished one, which Kafka calls in flight.
func (w *window) width() int {
	if len(w.slots) == 0 {
		return 0
	}
	first := w.slots[0]
	return int(w.entered - first.lot.rank - (first.offset - first.lot.first))
}

// enter adds the offsets from first up to end as one lot, and returns their slots.
func (w *window) enter(first, end int64) []slot {
	l := &lot{first: first, size: end - first, rank: w.entered}
	before := len(w.slots)
	w.slots = slices.Grow(w.slots, int(l.size))
	for offset := first; offset < end; offset++ {
		w.slots = append(w.slots, slot{offset: offset, lot: l})
	}
	w.entered += l.size
	w.next = end
	return w.slots[before:]
}

// find returns the index of the first slot at or after an offset.
func (w *window) find(offset int64) int {
	i, _ := slices.BinarySearchFunc(w.slots, offset, func(s slot, offset int64) int { return cmp.Compare(s.offset, offset) })
	return i
}

// between returns the slots from first up to end.
func (w *window) between(first, end int64) []slot { return w.slots[w.find(first):w.find(end)] }

// sweep removes the finished slots.
func (w *window) sweep() {
	w.slots = slices.DeleteFunc(w.slots, func(s slot) bool { return s.state == finished })
	if cap(w.slots) > 4*len(w.slots)+freeSlots {
		w.slots = slices.Clone(w.slots)
	}
}

// skip gives up the offsets from first up to end, which hold nothing to deliver, and
// reports whether that changed anything. A member keeps those that it has locked.
func (w *window) skip(first, end int64) (changed bool) {
	slots := w.between(first, end)
	for i := range slots {
		if slots[i].state == available {
			slots[i].state, changed = finished, true
		}
	}
	if first <= w.next && w.next < end {
		w.next, changed = end, true
	}
	return changed
}

// giveUp ends a record's deliveries, for a cause that isDead.
func (s *slot) giveUp(cause state, c *settings.Share) {
	s.lock, s.state = nil, finished
	if c.DeadLetterTopic != "" {
		s.state = cause
	}
}

// release ends a delivery that did not finish its record.
func (s *slot) release(c *settings.Share) {
	s.lock, s.state = nil, available
	if int(s.deliveries) >= c.DeliveryLimit {
		s.giveUp(exhausted, c)
	}
}

// releaseIf releases the records whose locks have ended, and reports whether there were any.
func (w *window) releaseIf(c *settings.Share, ended func(*lock) bool) (changed bool) {
	for i := range w.slots {
		if s := &w.slots[i]; s.state == locked && ended(s.lock) {
			s.release(c)
			changed = true
		}
	}
	return changed
}

// takeBack undoes an acquisition that its member will never hear of.
func (w *window) takeBack(l *lock) {
	for i := range w.slots {
		if s := &w.slots[i]; s.lock == l {
			s.lock, s.state = nil, available
			s.deliveries--
		}
	}
}

// firstDeadline is when the next lock ends, or zero if there is none.
func (w *window) firstDeadline() (first time.Time) {
	var seen *lock
	for _, s := range w.slots {
		if s.lock == nil || s.lock == seen {
			continue
		}
		seen = s.lock
		if first.IsZero() || seen.deadline.Before(first) {
			first = seen.deadline
		}
	}
	return first
}
