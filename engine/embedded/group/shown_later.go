package group

// Showing every offset would slow commits that come as fast as the server can take them.
// So only so many are shown at once. The groups that commit beyond that are
// shown a moment later, with just their latest offsets, as compaction would leave them.

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/engine/embedded/ledger"
)

const (
	// Up to shownBurst offsets are shown at once, and then one for each shownEvery.
	shownBurst = 10_000
	shownEvery = time.Second / 2000
	// showInterval is how long the others are put off.
	showInterval = 250 * time.Millisecond
)

// backlog is what display has put off.
type backlog struct {
	// paidUntil runs ahead of the clock by shownEvery for each offset that is shown at once.
	paidUntil time.Time
	// from has the lowest sequence that each group has yet to show.
	from map[string]int64
	// schedule has takeBacklog called after showInterval.
	schedule func()
	// stored is closed once all that has been put off so far is stored, or has failed.
	stored chan struct{}
}

// putsOff decides on one commit of a group. Tombstones are never put off.
func (b *backlog) putsOff(now time.Time, writes []*write) bool {
	owed := max(b.paidUntil.Sub(now), 0)
	id := writes[0].key.group
	lowest, behind := b.from[id]
	if !behind && owed < shownBurst*shownEvery {
		b.paidUntil = now.Add(owed + time.Duration(min(len(writes), shownBurst))*shownEvery)
		return false
	}
	for _, w := range writes {
		if w.after != nil && w.key.producer == noProducer && (!behind || w.after.sequence < lowest) {
			lowest, behind = w.after.sequence, true
		}
	}
	if !behind {
		return true
	}
	if b.from == nil {
		b.stored = make(chan struct{})
		b.schedule()
	}
	put(&b.from, id, lowest)
	return true
}

// takeBacklog returns the batches that were put off.
func (d *display) takeBacklog() []ledger.Record {
	for _, id := range slices.Sorted(maps.Keys(d.backlog.from)) {
		g, from := d.machine.groups[id], d.backlog.from[id]
		if g == nil {
			continue
		}
		var due []partition
		for p, o := range g.offsets {
			if o.sequence >= from {
				due = append(due, p)
			}
		}
		slices.SortFunc(due, partition.Compare)
		d.show(id, func() {
			for _, p := range due {
				d.offset(p, g.offsets[p])
			}
		})
	}
	d.backlog.from = nil
	return d.after(nil)
}

func (c *Coordinator) showLater() {
	time.AfterFunc(showInterval, func() {
		c.step(nil, func(*machine) {
			stored := c.display.backlog.stored
			if c.closed {
				close(stored)
				return
			}
			c.ledger.Commit(c.display.takeBacklog(), func(error) { close(stored) })
		})
	})
}

// AwaitShown returns once the offsets topic has been given every commit so far, or ctx has ended.
func (c *Coordinator) AwaitShown(ctx context.Context) {
	c.mu.Lock()
	stored := c.display.backlog.stored
	c.mu.Unlock()
	if stored == nil {
		return
	}
	select {
	case <-stored:
	case <-ctx.Done():
	}
}
