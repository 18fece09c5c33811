package share

import (
	"time"

	"github.com/sluice/sluice/internal/lane"
)

// DeadRecord is one that its group has given up on.
type DeadRecord struct {
	Offset     int64
	Deliveries int16
	// Rejected is false of a record that was delivered too often.
	Rejected bool
}

// buryLocked has the dead letters written that are due, unless that is under way.
// A record is finished only after its letter is durable, so a kill can repeat a letter but not lose one.
func (p *Partition) buryLocked() {
	if p.burying || p.dropped {
		return
	}
	var dead []DeadRecord
	for _, s := range p.slots {
		if s.state.isDead() {
			dead = append(dead, DeadRecord{s.offset, s.deliveries, s.state == rejected})
		}
	}
	if len(dead) == 0 {
		return
	}
	p.burying = true
	p.c.writers.Go(func() {
		written := 0
		lane.Do(p.c.opts.Logger, func() { written = p.c.opts.Bury(p.key, dead) }, func(error) {})
		p.buried(dead[:written])
	})
}

func (p *Partition) buried(dead []DeadRecord) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.burying = false
	switch {
	case p.dropped:
	case len(dead) == 0:
		p.wakeByLocked(time.Now().Add(retryInterval))
	default:
		for _, d := range dead {
			p.slots[p.find(d.Offset)].state = finished
		}
		p.changedLocked(nil)
	}
}
