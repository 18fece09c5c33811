package torture

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// delivery is one record in the hands of one queue worker. A worker knows of the
// server's doings only within bounds, so each event has a time before it and one after.
type delivery struct {
	worker    string
	partition int32
	sighting
	// The server gave the record out between asked and taken.
	asked, taken time.Time
	// last says that the verdict was to finish or reject it, and not to release it.
	last bool
	// The verdict was sent after decided. confirmed is zero unless the server said that it took it,
	// which proves that the worker had the lock from taken until decided.
	decided, confirmed time.Time
	// clock has the history's clock at decided and at confirmed.
	clock [2]int
}

func (d *delivery) isConfirmed() bool { return !d.confirmed.IsZero() }

type place struct {
	partition int32
	sighting
}

func (h *history) deliveriesByPlace() map[place][]*delivery {
	byPlace := map[place][]*delivery{}
	for _, d := range h.deliveries {
		at := place{d.partition, d.sighting}
		byPlace[at] = append(byPlace[at], d)
	}
	return byPlace
}

// skipped lists the committed records that no worker has tried to finish or reject.
func (h *history) skipped(committed *reading) (places []place) {
	byPlace := h.deliveriesByPlace()
	for p, sightings := range committed.partitions {
		for _, s := range sightings {
			at := place{int32(p), s}
			if !slices.ContainsFunc(byPlace[at], func(d *delivery) bool { return d.last }) {
				places = append(places, at)
			}
		}
	}
	return places
}

// queueAnomalies compares what the workers were given with what they were told, and with the committed log.
func (h *history) queueAnomalies(committed *reading) (found []string) {
	report := func(kind string, at place, format string, args ...any) {
		found = append(found, fmt.Sprintf("%s: offset %d of partition %d ", kind, at.offset, at.partition)+fmt.Sprintf(format, args...))
	}
	for at, deliveries := range h.deliveriesByPlace() {
		if at.write < 0 {
			report("garbage", at, "gave %s what nobody sent there", deliveries[0].worker)
			continue
		}
		if txn := h.writes[at.write].txn; txn != nil && !txn.commitAsked {
			report("aborted read", at, "went to %s", deliveries[0].worker)
		}
		for _, holder := range deliveries {
			for _, other := range deliveries {
				switch {
				case other == holder || !holder.isConfirmed():
				case heldTogether(holder, other):
					report("held twice", at, "went to %s while %s had it", other.worker, holder.worker)
				case cameBack(holder, other) && !h.verdictMayBeUndone(holder):
					report("returned", at, "went to %s after %s had acknowledged it", other.worker, holder.worker)
				}
			}
		}
	}
	for _, at := range h.skipped(committed) {
		report("skipped", at, "was never acknowledged, and is not delivered")
	}
	return found
}

// heldTogether reports whether other's lock began, or went on, during that of a confirmed holder.
func heldTogether(holder, other *delivery) bool {
	surelyHad := other.asked.After(holder.taken) || other.isConfirmed() && other.taken.After(holder.taken)
	return surelyHad && other.taken.Before(holder.decided)
}

// cameBack reports whether other had the record after a confirmed holder had ended it.
func cameBack(holder, other *delivery) bool {
	return holder.last && (other.asked.After(holder.confirmed) || other.isConfirmed() && other.taken.After(holder.decided))
}

// verdictMayBeUndone excuses none with bucket.wait, where a verdict is in the bucket when it is answered.
func (h *history) verdictMayBeUndone(d *delivery) bool {
	return !h.waits && slices.ContainsFunc(h.undone, func(span [2]int) bool { return span[0] <= d.clock[1] && d.clock[0] <= span[1] })
}

func TestQueueCheckerFindsEachAnomaly(t *testing.T) {
	// A delivery's times are asked, taken, decided and confirmed, which is 0 for never.
	had := func(last bool, times ...int64) *delivery {
		d := &delivery{last: last, asked: time.Unix(times[0], 0), taken: time.Unix(times[1], 0), decided: time.Unix(times[2], 0), clock: [2]int{5, 5}}
		if times[3] > 0 {
			d.confirmed = time.Unix(times[3], 0)
		}
		return d
	}
	const finished, released = true, false
	for _, c := range []struct {
		name, want string
		deliveries []*delivery
		undone     [][2]int
		waits      bool
	}{
		{name: "released and then finished", deliveries: []*delivery{had(released, 1, 2, 3, 6), had(finished, 1, 4, 5, 6)}},
		{name: "again after a lost answer", deliveries: []*delivery{had(finished, 1, 2, 3, 0), had(finished, 4, 5, 6, 7)}},
		{name: "noticed late by an earlier holder", deliveries: []*delivery{had(finished, 1, 8, 9, 0), had(finished, 2, 3, 4, 5)}},
		{name: "again after a restore", deliveries: []*delivery{had(finished, 1, 2, 3, 4), had(finished, 5, 6, 7, 8)}, undone: [][2]int{{5, 6}}},
		{name: "again in spite of bucket.wait", want: "returned", deliveries: []*delivery{had(finished, 1, 2, 3, 4), had(finished, 5, 6, 7, 0)}, undone: [][2]int{{5, 6}}, waits: true},
		{name: "again after a later backup", want: "returned", deliveries: []*delivery{had(finished, 1, 2, 3, 4), had(finished, 5, 6, 7, 0)}, undone: [][2]int{{6, 7}}},
		{name: "finished twice", want: "returned", deliveries: []*delivery{had(finished, 1, 2, 3, 4), had(finished, 1, 6, 7, 8)}},
		{name: "given out meanwhile", want: "held twice", deliveries: []*delivery{had(finished, 1, 2, 7, 8), had(released, 3, 4, 5, 0)}},
		{name: "two locks confirmed", want: "held twice", deliveries: []*delivery{had(released, 1, 2, 5, 6), had(finished, 1, 3, 7, 8)}},
		{name: "only released", want: "skipped", deliveries: []*delivery{had(released, 1, 2, 3, 4)}},
		{name: "never delivered", want: "skipped", undone: [][2]int{{0, 9}}},
	} {
		h, log := &history{writes: []*write{{}}, deliveries: c.deliveries, undone: c.undone, waits: c.waits}, &reading{}
		log.partitions[0] = []sighting{{}}
		found := h.queueAnomalies(log)
		if c.want == "" && len(found) > 0 || c.want != "" && (len(found) != 1 || !strings.HasPrefix(found[0], c.want)) {
			t.Errorf("%s: want %q, got %q", c.name, c.want, found)
		}
	}
}
