package transport

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/buffers"
	"github.com/sluice/sluice/internal/lane"
	"github.com/sluice/sluice/kafkawire"
)

// HeadBytes is how much of a frame Handler.Admit sees, unless the frame is shorter.
const HeadBytes = 3

// Handler speaks a protocol on one connection. No method may block. Admit and
// Serve are each called in order, but may overlap each other and Close.
type Handler interface {
	// Admit judges a frame by its size and first bytes, before it takes memory.
	// A refusal is sent in the frame's turn, and ends the connection.
	Admit(size int, head []byte) (pipelined bool, refusal *Reply)
	// Serve leads to exactly one call of x.Reply, on any goroutine.
	Serve(x *Exchange)
	// Close is called once. It must cut short the exchanges that are waiting.
	Close()
}

// Exchange is one request and its reply.
type Exchange struct {
	// Frame, without its length prefix, is borrowed until Reply.
	Frame []byte

	conn      *Conn
	pipelined bool
	answered  bool
	retired   bool
	awaiting  bool
	postponed bool
	reply     Reply
	// cost is the memory that the exchange stands for, and grant the part of it
	// that the server's budget covers.
	cost  int64
	grant grant
	// reserved is the part of cost that is for a reply yet to be built.
	reserved int64
}

// Reply is handed over, with its data and its spans.
type Reply struct {
	// Data is a whole frame, or empty if nothing is to be sent.
	Data    []byte
	Splices []kafkawire.Splice
	// Close, if set, is why the connection ends after this reply.
	Close error
}

// Size counts the bytes to send.
func (r *Reply) Size() int {
	n := len(r.Data)
	for _, s := range r.Splices {
		n += s.Len()
	}
	return n
}

// Reply answers the exchange. It does not block, and serves no other frame, so any
// goroutine may call it.
func (x *Exchange) Reply(r Reply) {
	c := x.conn
	c.mu.Lock()
	defer c.advanceAndUnlock()
	if x.answered { // Its handler panicked, and was answered for.
		releaseSpans(r.Splices)
		return
	}
	x.answered, x.reply = true, r
	if r.Close != nil {
		x.pipelined = false // After a failure, something may still be using the frame.
		c.refuseLocked()
	}
	c.flushLocked()
	if !x.retired {
		// The reply has to wait, and its request's memory is no longer the point.
		x.freeFrame()
		x.setCostLocked(int64(cap(r.Data)))
	}
	c.pumpElsewhereLocked()
}

// Go runs a part of Serve that may block. As in Serve, a panic costs only the connection.
func (x *Exchange) Go(work func()) { go x.Do(work) }

// Do runs work now, and answers the exchange for it if it panics.
func (x *Exchange) Do(work func()) { lane.Do(x.conn.server.opts.Logger, work, x.Fail) }

// Fail closes the connection in place of a reply.
func (x *Exchange) Fail(why error) { x.Reply(Reply{Close: why}) }

// Postpone stands in for Reply during Serve, which is called again for the same
// frame after d. The frames behind it wait too. If the client has stopped
// sending or the server is stopping, the frame is dropped with them instead.
// It must come before Charge, so that a frame is charged once.
func (x *Exchange) Postpone(d time.Duration) {
	c := x.conn
	c.mu.Lock()
	defer c.advanceAndUnlock()
	c.serving, c.inbox = c.serving[:len(c.serving)-1], slices.Insert(c.inbox, 0, x)
	x.postponed = true
	if c.endsWhenIdleLocked() || c.state >= lingering {
		c.refuseLocked()
	} else {
		c.muteLocked(d)
	}
}

// freeFrame leaves all but pipelined frames to the collector, since what a
// handler makes of them may alias them.
func (x *Exchange) freeFrame() {
	if x.pipelined {
		buffers.Put(x.Frame)
	}
	x.Frame = nil
}

// retireLocked ends an exchange, sent or not.
func (x *Exchange) retireLocked() {
	x.freeFrame()
	x.conn.held, x.cost = x.conn.held-x.cost, 0
	x.conn.server.budget.release(&x.grant)
	buffers.Put(x.reply.Data)
	if splices := x.reply.Splices; len(splices) > 0 {
		go releaseSpans(splices) // The last release of a deleted segment removes its file.
	}
	x.reply, x.retired, x.conn.progressed = Reply{}, true, true
}

func releaseSpans(splices []kafkawire.Splice) {
	for _, s := range splices {
		s.Release()
	}
}
