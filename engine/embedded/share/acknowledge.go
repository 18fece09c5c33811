package share

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/settings"
)

// What a member can say of a record, as Kafka numbers it.
const (
	// ackGap says that the offset held no record.
	ackGap = iota
	ackAccept
	ackRelease
	ackReject
	ackRenew
)

// Acknowledgement covers the offsets from First to Last, with one type for all or one for each.
type Acknowledgement struct {
	First, Last int64
	Types       []int8
}

func (a Acknowledgement) typeOf(offset int64) int8 {
	if len(a.Types) == 1 {
		return a.Types[0]
	}
	return a.Types[offset-a.First]
}

// CheckAcknowledgements finds the faults that need no state to be seen.
// mayRenew says that the request was marked as one that renews.
func CheckAcknowledgements(acks []Acknowledgement, mayRenew bool) error {
	previous := int64(-1)
	for _, a := range acks {
		switch {
		case a.First > a.Last || a.First < previous:
			return engine.Errorf(kerr.InvalidRequest, "the acknowledgement of offsets %d to %d is out of order", a.First, a.Last)
		case len(a.Types) == 0 || len(a.Types) > 1 && a.Last-a.First != int64(len(a.Types)-1):
			return engine.Errorf(kerr.InvalidRequest, "the acknowledgement of offsets %d to %d has %d types; give one for all, or one for each", a.First, a.Last, len(a.Types))
		case slices.Min(a.Types) < ackGap || slices.Max(a.Types) > ackRenew:
			return engine.Errorf(kerr.InvalidRequest, "the acknowledgement of offsets %d to %d has an unknown type", a.First, a.Last)
		case slices.Max(a.Types) == ackRenew && !mayRenew:
			return engine.Errorf(kerr.InvalidRequest, "a request that renews locks must say so, which it can from version 2")
		}
		previous = a.Last
	}
	return nil
}

// acknowledge applies all of a member's checked acknowledgements, or none. renewed is the member's
// lock as from now. It reports whether anything but a lock's deadline changed.
func (w *window) acknowledge(acks []Acknowledgement, renewed *lock, c *settings.Share) (changed bool, err error) {
	previous := int64(-1)
	for _, a := range acks {
		if err := w.checkHeld(a, previous, renewed.worker.Member, c); err != nil {
			return false, err
		}
		previous = a.Last
	}
	for _, a := range acks {
		slots := w.slots[w.find(a.First):]
		for i := 0; i < len(slots) && slots[i].offset <= a.Last; i++ {
			s := &slots[i]
			switch a.typeOf(s.offset) {
			case ackRenew:
				s.lock = renewed
				continue
			case ackRelease:
				s.release(c)
			case ackReject:
				s.giveUp(rejected, c)
			default:
				s.lock, s.state = nil, finished
			}
			changed = true
		}
	}
	return changed, nil
}

// checkHeld says why a member cannot acknowledge some offsets. As in Kafka, those before
// the window's start pass, so that retention cannot make an acknowledgement fail.
func (w *window) checkHeld(a Acknowledgement, previous int64, member string, c *settings.Share) error {
	first := max(a.First, w.start())
	switch {
	case first > a.Last:
		return nil
	case first == previous:
		return engine.Errorf(kerr.InvalidRecordState, "offset %d is acknowledged twice", first)
	case len(w.slots) > 0 && a.Last >= w.next:
		return engine.Errorf(kerr.InvalidRequest, "offset %d has not been delivered", a.Last)
	}
	slots := w.slots[w.find(first):]
	for i := 0; int64(i) <= a.Last-first; i++ {
		offset := first + int64(i)
		if i >= len(slots) || slots[i].offset != offset || slots[i].state != locked || slots[i].lock.worker.Member != member {
			return engine.Errorf(kerr.InvalidRecordState, "this member does not hold offset %d; its lock may have run out", offset)
		}
		if !c.MayRenew && a.typeOf(offset) == ackRenew {
			return engine.Errorf(kerr.InvalidRecordState, "the group's share.renew.acknowledge.enable is false")
		}
	}
	return nil
}
