package torture

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// history is what the clients sent, were told and read.
type history struct {
	mu sync.Mutex
	// clock counts acknowledgements, and so dates them.
	clock        int
	ticks        []time.Time // When the clock left each of its values.
	writes       []*write
	transactions []*transaction
	progress     map[string]int // Acknowledgements, by writer or queue worker.
	readers      map[string]*reading
	deliveries   []*delivery
	// undone has the spans of the clock that a restore, a repair or a takeover may have taken back.
	undone [][2]int
	// waits says that only acks=1 writes which nobody has read may be taken back, and no worker's verdict.
	waits bool
}

func (h *history) tick() int {
	h.clock++
	h.ticks = append(h.ticks, time.Now())
	return h.clock
}

func (h *history) mayBeUndone(at int) bool {
	return slices.ContainsFunc(h.undone, func(span [2]int) bool { return span[0] < at && at <= span[1] })
}

// write is one record, whose value starts with its index in writes.
type write struct {
	writer    string
	partition int32
	value     string
	mayRepeat bool // Its writer is not idempotent.
	acksOne   bool
	txn       *transaction
	ackedAt   int
	offset    int64
}

type transaction struct {
	writes      []int
	commitAsked bool
	committedAt int
}

// reading is what one consumer got from each partition, in order.
type reading struct {
	committed  bool
	partitions [partitions][]sighting
}

type sighting struct {
	offset int64
	write  int // -1 for a value that nobody sent.
}

func (h *history) locked(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f()
}

func (h *history) newWrite(w *write, padding int) []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	if w.txn != nil {
		w.txn.writes = append(w.txn.writes, len(h.writes))
	}
	w.value = fmt.Sprint(len(h.writes), " ", strings.Repeat(string(rune('a'+len(h.writes)%26)), padding))
	h.writes = append(h.writes, w)
	return []byte(w.value)
}

func (h *history) acked(w *write, offset int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.progress[w.writer]++
	w.ackedAt, w.offset = h.tick(), offset
}

func (h *history) saw(r *reading, partition int32, offset int64, value []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r.partitions[partition] = append(r.partitions[partition], sighting{offset, h.writeWith(partition, value)})
}

// writeWith returns the index of the write that sent value to the partition, or -1. The caller holds mu.
func (h *history) writeWith(partition int32, value []byte) int {
	number, _, _ := strings.Cut(string(value[:min(len(value), 20)]), " ")
	id, err := strconv.Atoi(number)
	if err != nil || id >= len(h.writes) || h.writes[id].value != string(value) || h.writes[id].partition != partition {
		return -1
	}
	return id
}

// anomalies compares the history with the log as it ends up, read once in full
// and once committed. The log owes what was acknowledged up to a time on the clock.
func (h *history) anomalies(all, committed *reading, upTo int, readers map[string]*reading) (found []string) {
	report := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	owed := func(at int, acksOne bool) bool {
		return 0 < at && at <= upTo && (h.waits && !acksOne || !h.mayBeUndone(at))
	}
	stored, visible := [partitions]map[int64]int{}, map[int]bool{}
	for p := range partitions {
		stored[p] = map[int64]int{}
		seen, latest := map[int]bool{}, map[string]int{}
		for _, s := range all.partitions[p] {
			stored[p][s.offset] = s.write
			if s.write < 0 {
				report("garbage: offset %d of partition %d holds what nobody sent there", s.offset, p)
				continue
			}
			switch w := h.writes[s.write]; {
			case w.mayRepeat:
			case seen[s.write]:
				report("duplicate: write %d of %s is at offset %d of partition %d again", s.write, w.writer, s.offset, p)
			case w.ackedAt > 0 && s.write < latest[w.writer]:
				report("reordered: write %d of %s follows its write %d", s.write, w.writer, latest[w.writer])
			default:
				seen[s.write], latest[w.writer] = true, max(s.write, latest[w.writer])
			}
		}
		for _, s := range committed.partitions[p] {
			visible[s.write] = true
		}
	}
	for id, w := range h.writes {
		if got, ok := stored[w.partition][w.offset]; owed(w.ackedAt, w.acksOne) && (!ok || got != id || w.txn == nil && !visible[id]) {
			report("lost: write %d of %s was acknowledged at offset %d of partition %d", id, w.writer, w.offset, w.partition)
		}
	}
	for _, txn := range h.transactions {
		shown := slices.DeleteFunc(slices.Clone(txn.writes), func(id int) bool { return !visible[id] })
		switch {
		case len(shown) > 0 && !txn.commitAsked:
			report("aborted read: writes %v were never committed", shown)
		case len(shown) > 0 && len(shown) < len(txn.writes):
			report("torn: of the transaction %v, only %v can be read", txn.writes, shown)
		case len(shown) == 0 && owed(txn.committedAt, false):
			report("lost: the committed transaction %v", txn.writes)
		}
	}
	for name, r := range readers {
		for p, got := range r.partitions {
			want := all.partitions[p]
			if r.committed {
				want = committed.partitions[p]
			}
			got = slices.DeleteFunc(slices.Clone(got), func(s sighting) bool {
				return len(h.undone) > 0 && !h.waits && s.write >= 0 && h.wasUndone(s, stored[p], visible, r.committed)
			})
			for i, s := range got {
				if i < len(want) && s == want[i] {
					continue
				}
				if final, ok := stored[p][s.offset]; !ok || final != s.write {
					report("two values: %s read write %d at offset %d of partition %d, where it no longer is", name, s.write, s.offset, p)
				} else if r.committed && !visible[s.write] {
					report("aborted read: %s got write %d", name, s.write)
				} else {
					report("reordered: %s skipped or repeated records at offset %d of partition %d", name, s.offset, p)
				}
				break
			}
		}
	}
	return found
}

// wasUndone reports whether a reader saw what has rightly gone since, and left its offset empty.
func (h *history) wasUndone(s sighting, stored map[int64]int, visible map[int]bool, committed bool) bool {
	w := h.writes[s.write]
	if _, taken := stored[s.offset]; !taken {
		return w.ackedAt == 0 || w.offset != s.offset || h.mayBeUndone(w.ackedAt)
	}
	commitUndone := w.txn != nil && w.txn.commitAsked && (w.txn.committedAt == 0 || h.mayBeUndone(w.txn.committedAt))
	return committed && commitUndone && stored[s.offset] == s.write && !visible[s.write]
}

func TestCheckerFindsEachAnomaly(t *testing.T) {
	log := func(committed bool, writes ...int) *reading {
		r := &reading{committed: committed}
		for offset, id := range writes {
			if id != -2 { // Hidden from this reader.
				r.partitions[0] = append(r.partitions[0], sighting{int64(offset), id})
			}
		}
		return r
	}
	committed, aborted := &transaction{writes: []int{2, 3}, commitAsked: true}, &transaction{writes: []int{4}}
	h := &history{transactions: []*transaction{committed, aborted}, writes: []*write{
		{ackedAt: 1}, {ackedAt: 2, offset: 1}, {txn: committed}, {txn: committed}, {txn: aborted},
	}}
	sound, stable := log(false, 0, 1, 2, 3, 4), log(true, 0, 1, 2, 3)
	for want, c := range map[string]struct{ all, committed, live *reading }{
		"":             {sound, stable, stable},
		"lost":         {log(false, 0), log(true, 0), log(true)},
		"duplicate":    {log(false, 0, 1, 1), log(true, 0, 1, 1), log(true)},
		"reordered":    {log(false, 1, 0), log(true, 1, 0), log(true)},
		"garbage":      {log(false, 0, 1, -1), log(true, 0, 1), log(true)},
		"torn":         {sound, log(true, 0, 1, -2, 3), log(true)},
		"aborted read": {sound, stable, log(true, 0, 1, 2, 3, 4)},
		"two values":   {sound, stable, log(false, 0, 1, 4)},
	} {
		found := h.anomalies(c.all, c.committed, 2, map[string]*reading{"reader": c.live})
		if want == "" && len(found) > 0 || want != "" && (len(found) == 0 || !strings.HasPrefix(found[0], want)) {
			t.Errorf("want %q, got %q", want, found)
		}
	}
}

func TestCheckerExcusesOnlyWhatMayBeUndone(t *testing.T) {
	empty, sawIt := &reading{}, &reading{}
	sawIt.partitions[0] = []sighting{{0, 0}}
	for _, c := range []struct {
		name           string
		ackedAt        int
		waits, acksOne bool
		live           *reading
		want           int
	}{
		{name: "before the span", ackedAt: 1, live: empty, want: 1},
		{name: "in the span, and read", ackedAt: 2, live: sawIt},
		{name: "after the span", ackedAt: 3, live: empty, want: 1},
		{name: "waited for", ackedAt: 2, waits: true, live: empty, want: 1},
		{name: "not waited for", ackedAt: 2, waits: true, acksOne: true, live: empty},
		{name: "not waited for, but read", ackedAt: 2, waits: true, acksOne: true, live: sawIt, want: 1},
	} {
		h := &history{undone: [][2]int{{1, 2}}, waits: c.waits, writes: []*write{{ackedAt: c.ackedAt, acksOne: c.acksOne}}}
		if found := h.anomalies(empty, empty, 3, map[string]*reading{"reader": c.live}); len(found) != c.want {
			t.Errorf("the loss of a write that was %s gave %q", c.name, found)
		}
	}
}
