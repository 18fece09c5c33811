package transport

import (
	"slices"
	"sync"
)

// budget bounds the memory of all connections' requests and unsent replies.
//
// Frames take their share as they arrive, so unfinished ones could hold it all
// and wait on each other for ever. Hence one frame at a time may overdraw.
type budget struct {
	mu        sync.Mutex
	free      int64
	overdrawn bool
	waiters   []*waiter // First come, first served.
	// Some memory is in use before anyone can be asked. unplanned is how much of
	// it is held; while nothing is free, that may not pass maxUnplanned.
	unplanned, maxUnplanned int64
}

// grant is one holder's share. Its budget's lock guards it while a waiter has it.
type grant struct {
	bytes     int64
	unplanned int64 // Part of bytes.
	overdraws bool
}

type waiter struct {
	grant   *grant
	bytes   int64
	granted chan struct{}
}

func (b *budget) raiseLocked(g *grant, bytes int64) bool {
	if more := bytes - g.bytes; more > b.free && !g.overdraws {
		if b.overdrawn {
			return false
		}
		b.overdrawn, g.overdraws = true, true
	}
	b.free, g.bytes = b.free-(bytes-g.bytes), bytes
	return true
}

// raise grows g to that many bytes if it can do so at once.
func (b *budget) raise(g *grant, bytes int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return g.bytes >= bytes || (len(b.waiters) == 0 || g.overdraws) && b.raiseLocked(g, bytes)
}

// await is raise for a caller that can wait, until cancel is closed.
func (b *budget) await(g *grant, bytes int64, cancel <-chan struct{}) {
	w := &waiter{g, bytes, make(chan struct{})}
	b.mu.Lock()
	b.waiters = append(b.waiters, w)
	b.serveLocked()
	b.mu.Unlock()
	select {
	case <-w.granted:
	case <-cancel:
		b.mu.Lock()
		defer b.mu.Unlock()
		b.waiters = slices.DeleteFunc(b.waiters, func(other *waiter) bool { return other == w })
		b.serveLocked()
	}
}

func (b *budget) serveLocked() {
	for len(b.waiters) > 0 && b.raiseLocked(b.waiters[0].grant, b.waiters[0].bytes) {
		close(b.waiters[0].granted)
		b.waiters[0], b.waiters = nil, b.waiters[1:]
	}
}

// resize sets g to the memory that its holder turns out to use. If it reports
// false, the holder must give that memory up.
func (b *budget) resize(g *grant, bytes int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	more, others := bytes-g.bytes, b.unplanned-g.unplanned
	b.free, g.bytes, g.unplanned = b.free-more, bytes, max(g.unplanned+more, 0)
	b.unplanned = others + g.unplanned
	if g.overdraws && (bytes == 0 || b.free >= 0) {
		b.overdrawn, g.overdraws = false, false
	}
	b.serveLocked()
	return more <= 0 || b.free >= 0 || others == 0 || b.unplanned <= b.maxUnplanned
}

func (b *budget) release(g *grant) {
	if g.bytes != 0 {
		b.resize(g, 0)
	}
}

// state returns the bytes left, which may be negative, and how many more are waited for.
func (b *budget) state() (free, wanted int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, w := range b.waiters {
		wanted += w.bytes - w.grant.bytes
	}
	return b.free, wanted
}
