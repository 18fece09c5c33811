package share

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/ledger"
	"github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/store"
)

// retryInterval is the wait after a write has failed, as it does on a full disk.
const retryInterval = time.Second

// errReplaced is for a request that overlapped the reset or deletion of its group's offsets. Clients retry it.
var errReplaced = engine.Errorf(kerr.NotLeaderForPartition, "the group's offsets were changed meanwhile")

// Partition is one group's state in one partition. It is safe for concurrent use.
type Partition struct {
	c      *Coordinator
	key    Key
	log    *store.Log
	holder limit.Holder

	// reading is held from planning a read until its records are acquired, so that
	// members do not all read the same batches. Acknowledgements do not need it.
	reading sync.Mutex
	// begun says that the group is known to have a durable start.
	begun atomic.Bool

	mu sync.Mutex
	window
	// charged is how many slots are counted against the memory limit.
	charged int
	// submitted counts the entries that were handed to the ledger. unstored says
	// that the last of them is not durable, and failed that it never will be.
	submitted        uint64
	unstored, failed bool
	// outdated says that the window has changed since that entry, and is to be stored when it ends.
	outdated bool
	// used is set by the first fetch since the start.
	used bool
	// burying says that a goroutine is writing dead letters.
	burying  bool
	watchers map[chan<- struct{}]struct{}
	timer    *time.Timer
	// alarm is when timer fires, or zero if it is not set.
	alarm time.Time
	// dropped is set once another state, or none, has taken this one's place.
	dropped bool
}

// Place returns the partition's name.
func (p *Partition) Place() Place { return p.key.Place }

// Log returns the partition's records.
func (p *Partition) Log() *store.Log { return p.log }

// Watch has ch signalled, without blocking, whenever there may be more to acquire.
func (p *Partition) Watch(ch chan<- struct{}) {
	p.log.Watch(ch)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watchers == nil {
		p.watchers = map[chan<- struct{}]struct{}{}
	}
	p.watchers[ch] = struct{}{}
}

// Unwatch undoes Watch.
func (p *Partition) Unwatch(ch chan<- struct{}) {
	p.log.Unwatch(ch)
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.watchers, ch)
}

func (p *Partition) wakeLocked() {
	for ch := range p.watchers {
		select {
		case ch <- struct{}{}:
		default:
		}
	}
}

// Acknowledge applies all or none of a member's acknowledgements: one or more, which have passed
// CheckAcknowledgements. It does not block. It calls done once, when they are durable or have
// failed; after a failed write they may still take effect.
func (p *Partition) Acknowledge(w Worker, acks []Acknowledgement, c *settings.Share, done func(error)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dropped {
		done(errReplaced)
		return
	}
	renewed := &lock{w, time.Now().Add(c.LockDuration)}
	changed, err := p.acknowledge(acks, renewed, c)
	switch {
	case err != nil:
		done(err)
	case changed:
		p.changedLocked(done)
	case acks[0].First < p.start() && p.unstored:
		// These offsets may lie before the start only by a change that is not yet durable.
		p.storeLocked(done)
	default:
		done(nil)
	}
	p.wakeByLocked(renewed.deadline)
}

// release frees what a member acquired in a session that has ended, or in earlier ones.
func (p *Partition) release(w Worker, c *settings.Share) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.dropped && p.releaseIf(c, func(l *lock) bool { return l.worker.Member == w.Member && l.worker.session <= w.session }) {
		p.changedLocked(nil)
	}
}

// changedLocked follows every change of the window that a restart must find.
func (p *Partition) changedLocked(done func(error)) {
	p.sweep()
	p.chargeLocked()
	if done == nil && p.unstored && !p.failed {
		// Nobody waits for this change, so nothing else would keep such entries from piling up.
		p.outdated = true
	} else {
		p.storeLocked(done)
	}
	p.buryLocked()
	p.wakeLocked()
}

// storeLocked commits the window. done may be nil.
func (p *Partition) storeLocked(done func(error)) {
	p.submitted++
	p.unstored, p.failed, p.outdated = true, false, false
	number := p.submitted
	p.c.opts.Ledger.Commit([]ledger.Record{{Key: p.key.encode(), Value: p.encode()}}, func(err error) {
		p.mu.Lock()
		if number == p.submitted {
			p.unstored, p.failed = err != nil, err != nil
			if p.outdated && !p.failed && !p.dropped {
				p.storeLocked(nil)
			}
		}
		if p.failed {
			p.wakeByLocked(time.Now().Add(retryInterval))
		}
		p.mu.Unlock()
		if done != nil {
			done(err)
		}
	})
}

// wakeByLocked sees to it that tick is called by a deadline, unless that is zero.
func (p *Partition) wakeByLocked(deadline time.Time) {
	if p.dropped || deadline.IsZero() || !p.alarm.IsZero() && !deadline.Before(p.alarm) {
		return
	}
	p.alarm = deadline
	if p.timer == nil {
		p.timer = time.AfterFunc(time.Until(deadline), p.tick)
	} else {
		p.timer.Reset(time.Until(deadline))
	}
}

// tick ends the locks that have run out, and tries failed writes again.
func (p *Partition) tick() {
	c := p.c.opts.Settings(p.key.Group)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.alarm = time.Time{}
	if p.dropped {
		return
	}
	now := time.Now()
	if p.releaseIf(&c, func(l *lock) bool { return !now.Before(l.deadline) }) || p.failed {
		p.changedLocked(nil)
	}
	p.buryLocked()
	p.wakeByLocked(p.firstDeadline())
}

// drop ends the partition's use. It writes nothing more.
func (p *Partition) drop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropped, p.slots = true, nil
	p.chargeLocked()
	if p.timer != nil {
		p.timer.Stop()
	}
	p.wakeLocked()
}
