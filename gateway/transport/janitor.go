package transport

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const (
	janitorInterval = 250 * time.Millisecond
	// lingerTime is how long a client has to read a last reply, and how long a
	// request may go on waiting once its client has stopped sending for good.
	lingerTime = 5 * time.Second
	// graceTime is how long a connection may sit on memory that others wait for.
	graceTime = 2 * time.Second
	// slowestRate, in bytes a second, is the slowest transfer that is not a stall.
	slowestRate = 32 << 10
)

func (s *Server) transferTime(bytes int) time.Duration {
	return s.opts.StallTimeout + time.Duration(bytes/slowestRate)*time.Second
}

// keepWatch stands in for the deadlines that event loops lack.
func (s *Server) keepWatch() {
	tick := time.NewTicker(janitorInterval)
	defer tick.Stop()
	for {
		select {
		case <-s.stop:
			return
		case now := <-tick.C:
			s.sweep(now)
		}
	}
}

type hoarder struct {
	conn  *Conn
	bytes int64
	// arriving is the size of the frame that it has begun, if any.
	arriving int
	// awaiting says that nothing but the budget keeps it from going on.
	awaiting bool
	// throttled says that its requests are waiting for a quota, or are delayed on purpose.
	throttled bool
}

// closeFirst puts clients that are over their quotas before all others, so that
// nobody pays for them, and those that only wait for memory last. Within each kind,
// the largest holders come first, and then those that want the most.
func closeFirst(a, b hoarder) int {
	return cmp.Or(cmp.Compare(b.blame(), a.blame()), cmp.Compare(b.bytes, a.bytes), cmp.Compare(b.arriving, a.arriving))
}

func (h hoarder) blame() int {
	switch {
	case h.throttled:
		return 2
	case h.awaiting:
		return 0
	}
	return 1
}

// closable returns the hoarders in the order in which to close them. It spares the last
// that only waits: with the others gone, that one may overdraw the budget.
func closable(hoarders []hoarder) []hoarder {
	slices.SortFunc(hoarders, closeFirst)
	if last := len(hoarders) - 1; hoarders[last].blame() == 0 {
		return hoarders[:last]
	}
	return hoarders
}

func (s *Server) sweep(now time.Time) {
	var hoarders []hoarder
	for _, c := range s.snapshot() {
		if h := c.inspect(now); h.bytes > 0 {
			hoarders = append(hoarders, h)
		}
	}
	// While no client is holding the line up, those in it only need patience.
	if !slices.ContainsFunc(hoarders, func(h hoarder) bool { return !h.awaiting }) {
		return
	}
	free, wanted := s.budget.state()
	// Replies are charged after the fact, and can overdraw with nobody waiting.
	if wanted == 0 && free > -s.opts.MemoryBytes {
		return
	}
	for _, h := range closable(hoarders) {
		if free >= wanted {
			break
		}
		h.conn.Abort(fmt.Errorf("%w: it had held %d bytes for over %v", ErrPressure, h.bytes, graceTime))
		free += h.bytes
	}
}

// inspect closes the connection if its time is up. Otherwise it returns the
// memory that the client, rather than the disk, has kept it holding.
func (c *Conn) inspect(now time.Time) hoarder {
	c.mu.Lock()
	defer c.advanceAndUnlock()
	if c.progressed {
		c.progressed, c.quietSince = false, now
	}
	quiet, busy := now.Sub(c.quietSince), len(c.inbox)+len(c.serving) > 0
	delayed := c.delayed.Load()
	storing := len(c.serving) > 0 && c.serving[0].pipelined && !c.writing && !delayed
	switch {
	case c.state >= closed || storing:
	case quiet > lingerTime && (c.state == lingering || c.endsWhenIdleLocked() && len(c.serving) > 0 && !c.writing):
		c.closeLocked()
	case c.arriving > 0 && !busy && c.awaiting == 0 && quiet > c.server.transferTime(c.arriving):
		c.abortLocked(fmt.Errorf("%w: a request of %d bytes did not arrive in time", ErrStalled, c.arriving))
	case c.arriving == 0 && !busy && c.idleTimeout > 0 && quiet > c.idleTimeout:
		c.abortLocked(ErrIdle)
	case quiet > graceTime && c.held > freeBytes:
		awaiting := c.awaiting > 0 && !busy || len(c.serving) > 0 && c.serving[0].awaiting
		throttled := c.muted != nil && len(c.inbox) > 0 || c.postponedLocked() || delayed
		return hoarder{conn: c, bytes: c.held, arriving: c.arriving, awaiting: awaiting, throttled: throttled}
	}
	return hoarder{}
}
