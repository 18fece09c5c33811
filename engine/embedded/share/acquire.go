package share

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/embedded/settings"
)

// Acquired is a range of offsets that a member has locked.
type Acquired = kmsg.ShareFetchResponseTopicPartitionAcquiredRecord

// Demand is how many records a member asks for, and how.
type Demand struct {
	Records int
	// Exact is Kafka's record_limit mode. Otherwise a batch is acquired whole,
	// even if that makes more than Records.
	Exact bool
	// BatchSize is the size of the ranges that new records are divided into, between batches.
	BatchSize int
}

// extent is the offsets of a stored batch that has something to deliver, or a run of the records in a compacted one.
type extent struct{ first, end int64 }

// plan returns the offsets, from first up to end, that are worth reading for a demand.
// room is how many may enter. There are none if the window is full, and all are locked.
func (w *window) plan(d Demand, c *settings.Share, room int) (first, end int64) {
	first, wanted := w.next, d.Records
	var last *lot
	for _, s := range w.slots {
		if s.state != available {
			continue
		}
		if wanted <= 0 && (d.Exact || s.lot != last) {
			break
		}
		first, end, last = min(first, s.offset), s.offset+1, s.lot
		wanted--
	}
	if fresh := min(wanted, c.MaxLocks-w.width(), room); fresh > 0 {
		end = w.next + int64(fresh)
	}
	return first, max(first, end)
}

// acquisition is one member's turn at a window.
type acquisition struct {
	Demand
	config *settings.Share
	lock   *lock
	// room is how many offsets may still enter.
	room int

	ranges []Acquired
	count  int
}

// acquire locks available records of the extents, oldest first, and then new ones. The
// extents are all that there is to deliver from where plan began up to their end.
func (w *window) acquire(a *acquisition, extents []extent) {
	if len(extents) == 0 {
		return
	}
	if free := a.config.MaxLocks - w.width(); free > 0 {
		a.Records = min(a.Records, free)
	} else {
		a.room = 0
	}
	rest := w.between(extents[0].first, extents[len(extents)-1].end)
	for len(rest) > 0 && a.count < a.Records {
		size := slices.IndexFunc(rest, func(s slot) bool { return s.lot != rest[0].lot })
		if size < 0 {
			size = len(rest)
		}
		if a.redeliver(rest[:size]) {
			return
		}
		rest = rest[size:]
	}
	w.deliverNew(a, extents)
}

// redeliver takes the available records of one lot, and reports whether the turn ends with them.
//
// A record that crashes its worker takes its neighbours with it. So, as in Kafka, records that
// have used half of their deliveries go out by themselves, in parts that halve with each further
// one, and a record's last delivery is alone.
func (a *acquisition) redeliver(slots []slot) (ends bool) {
	limit := a.config.DeliveryLimit
	suspectFrom := max(2, (limit+1)/2)
	isSuspect := func(s slot) bool { return s.state == available && int(s.deliveries) >= suspectFrom }
	suspect := slices.ContainsFunc(slots, isSuspect)
	if suspect && a.count > 0 {
		return true
	}
	firstRange, taken, part := len(a.ranges), int64(0), int64(-1)
	for i := range slots {
		s := &slots[i]
		if s.state != available {
			continue
		}
		isLast := limit > 2 && int(s.deliveries) >= limit-1
		if isLast && taken > 0 {
			break
		}
		if part < 0 && isSuspect(*s) {
			part = max(1, s.lot.size>>(int(s.deliveries)-suspectFrom+1))
		}
		a.take(s, firstRange)
		taken++
		if isLast || part >= 0 && taken >= part || a.Exact && a.count == a.Records {
			break
		}
	}
	return suspect
}

// take locks one record. It extends the last range if it can, unless that is before firstRange.
func (a *acquisition) take(s *slot, firstRange int) {
	s.lock, s.state = a.lock, locked
	s.deliveries++
	a.count++
	if n := len(a.ranges); n > firstRange {
		if last := &a.ranges[n-1]; last.LastOffset+1 == s.offset && last.DeliveryCount == s.deliveries {
			last.LastOffset++
			return
		}
	}
	a.ranges = append(a.ranges, Acquired{FirstOffset: s.offset, LastOffset: s.offset, DeliveryCount: s.deliveries})
}

// deliverNew lets whole batches enter until the demand is met, or as much of one as there is room for.
func (w *window) deliverNew(a *acquisition, extents []extent) {
	var open extent // The lot that is being gathered.
	closeLot := func() {
		if open.first == open.end {
			return
		}
		slots, firstRange := w.enter(open.first, open.end), len(a.ranges)
		for i := 0; i < len(slots) && (!a.Exact || a.count < a.Records); i++ {
			a.take(&slots[i], firstRange)
		}
	}
	wanted := int64(a.Records - a.count)
	for _, e := range extents {
		if wanted <= 0 || a.room <= 0 {
			break
		}
		first := max(e.first, w.next)
		end := min(e.end, first+int64(a.room))
		if first >= end {
			continue
		}
		if first != open.end || !a.Exact && open.end-open.first >= int64(a.BatchSize) {
			closeLot()
			open.first = first
		}
		open.end = end
		wanted -= end - first
		a.room -= int(end - first)
	}
	closeLot()
}
