package transport

import (
	"fmt"
	"slices"
)

// raiseLocked grows an exchange's cost, if the connection's allowance or the
// budget has the room now.
func (x *Exchange) raiseLocked(cost int64) bool {
	c := x.conn
	free := x.grant.bytes == 0 && c.held-x.cost+cost <= freeBytes
	if !free && !c.server.budget.raise(&x.grant, cost) {
		return false
	}
	c.held, x.cost = c.held-x.cost+cost, cost
	return true
}

// awaitLocked lets go of the connection's lock until the budget covers cost or the
// connection ends. That time is not held against the client.
func (x *Exchange) awaitLocked(cost int64) {
	c := x.conn
	c.awaiting, x.awaiting = c.awaiting+1, true
	c.mu.Unlock()
	c.server.budget.await(&x.grant, cost, c.inputStopped)
	c.mu.Lock()
	c.awaiting, x.awaiting, c.progressed = c.awaiting-1, false, true
}

// setCostLocked sets an exchange's cost to memory that is already in use, and
// closes the connection if the server cannot bear that.
func (x *Exchange) setCostLocked(cost int64) {
	c := x.conn
	c.held, x.cost = c.held-x.cost+cost, cost
	if c.held <= freeBytes {
		c.server.budget.release(&x.grant)
	} else if !c.server.budget.resize(&x.grant, cost) {
		c.abortLocked(fmt.Errorf("%w: it needed %d bytes that there was no room for", ErrPressure, cost))
	}
}

// Charge accounts, during Serve, for what a pipelined frame takes once decoded.
// It reports false if the connection is closed, as it may be for lack of room.
func (x *Exchange) Charge(bytes int) bool {
	c := x.conn
	c.mu.Lock()
	defer c.advanceAndUnlock()
	x.setCostLocked(x.cost + int64(bytes))
	return c.state < closed
}

// Reserve has the request under way hold that many bytes for its reply, in all,
// until it is answered. It reports false if there is no room now or, with wait,
// if the connection ends first. Pipelined requests reserve nothing.
func (c *Conn) Reserve(bytes int, wait bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.serving) == 0 || c.serving[0].pipelined || c.serving[0].answered || int64(bytes) <= c.serving[0].reserved {
		return true
	}
	x := c.serving[0]
	cost := x.cost - x.reserved + int64(bytes)
	granted := x.raiseLocked(cost)
	if !granted && wait {
		x.awaitLocked(cost)
		granted = x.raiseLocked(cost)
	}
	if granted {
		x.reserved = int64(bytes)
	}
	return granted
}

// keepPendingLocked keeps what an event loop has read and the connection cannot
// take yet. That is outside the budget, which waiting connections must not use
// up, and so has a limit of its own.
func (c *Conn) keepPendingLocked(data []byte) {
	s := c.server
	c.in.pending = slices.Clone(data)
	if s.pendingBytes.Add(int64(len(data))) > s.opts.MemoryBytes/2 && len(data) > scratchBytes {
		c.abortLocked(fmt.Errorf("%w: too many connections are waiting with requests", ErrPressure))
	}
}

func (c *Conn) dropPending() {
	if c.in.pending != nil {
		c.server.pendingBytes.Add(-int64(len(c.in.pending)))
		c.in.pending = nil
	}
}
