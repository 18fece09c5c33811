package transport

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/panjf2000/gnet/v2"
	"golang.org/x/sys/unix"
)

const (
	// Reading stops while a connection has this many exchanges or bytes.
	maxExchanges = 1024
	maxHeldBytes = 16 << 20
	// freeBytes of each connection's exchanges need no budget, so that heartbeats
	// and small writes get through whatever other clients are doing. It is also
	// how much may wait in the inbox.
	freeBytes = 16 << 10
)

// stream is a connection that goroutines serve.
type stream interface {
	io.ReadWriteCloser
	SetWriteDeadline(time.Time) error
}

// Conn is one client's connection.
type Conn struct {
	Local, Remote netip.AddrPort

	server  *Server
	handler Handler
	in      incoming
	secured *tls.ConnectionState
	// wake tells a detached reader to look again; refusing is closed with refused.
	wake     chan struct{}
	refusing chan struct{}

	mu sync.Mutex
	// fd is written to directly while mu is held. It is -1 once closed, and under TLS.
	fd     int
	loop   gnet.Conn // Nil once gnet has let go.
	stream stream    // Nil until detached.

	inbox, serving []*Exchange
	held           int64 // The cost of those, and of the frame that is arriving.
	pumping        bool
	writing        bool // A goroutine is sending the first of serving.
	awaiting       int  // How many of its reader and its handler wait for the budget.
	muted          *time.Timer

	// A connection ends in steps. Once refused, it drops its input. Once it has
	// answered the rest, it closes; but after a last word to a client that may
	// still be sending, it lingers first, because closing on unread bytes resets
	// the connection and can destroy that reply.
	refused, lingering, ended, closed, handlerClosed, removed bool
	enrolled, readerDone                                      bool

	// The janitor's notes.
	idleTimeout time.Duration
	progressed  bool
	quietSince  time.Time
	arriving    int // The size of the frame that is under way, or 0.
}

// SetIdleTimeout closes the connection after that long with no request. With 0 it stays open.
func (c *Conn) SetIdleTimeout(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idleTimeout = d
}

// Mute holds back the requests that have not started, for that long from now.
func (c *Conn) Mute(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.muteLocked(d)
	}
}

// Abort closes the connection now. It does not block.
func (c *Conn) Abort(why error) {
	c.mu.Lock()
	defer c.unlock()
	c.abortLocked(why)
}

func (c *Conn) abortLocked(why error) {
	if !c.closed && why != nil {
		c.server.opts.OnClose(c, why)
	}
	c.closeLocked()
}

func (c *Conn) closeLocked() {
	if c.closed {
		return
	}
	c.closed, c.fd = true, -1
	c.refuseLocked()
	if c.muted != nil {
		c.muted.Stop()
	}
	if c.loop != nil {
		_ = c.loop.Close() // This only queues the close.
	}
	if c.stream != nil {
		go c.stream.Close() // This waits for reads and writes to return.
	}
	c.flushLocked()
}

// refuseLocked drops the requests that have not started, and those to come.
func (c *Conn) refuseLocked() {
	for _, x := range c.inbox {
		x.retireLocked()
	}
	c.inbox = nil
	c.stopInputLocked()
}

func (c *Conn) stopInputLocked() {
	if !c.refused {
		c.refused = true
		close(c.refusing)
	}
}

// drain closes the connection once the requests under way are answered.
func (c *Conn) drain() {
	c.mu.Lock()
	defer c.unlock()
	c.refuseLocked()
	c.ended = true
	c.closeHandlerLocked()
}

func (c *Conn) closeHandlerLocked() {
	if !c.handlerClosed {
		c.handlerClosed = true
		c.mu.Unlock()
		defer c.mu.Lock()
		c.handler.Close()
	}
}

// unlock releases mu, after taking the steps that the new state calls for.
func (c *Conn) unlock() {
	if c.ended && len(c.inbox)+len(c.serving) == 0 {
		c.closeLocked()
	}
	if c.closed {
		c.closeHandlerLocked()
	}
	remove := c.closed && c.readerDone && len(c.serving) == 0 && !c.removed
	c.removed = c.removed || remove
	detached := c.stream != nil
	c.mu.Unlock()
	if remove {
		c.server.remove(c)
	} else if detached {
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
}

// detachLocked moves the connection off its event loop. The reader follows in OnClose.
func (c *Conn) detachLocked() bool {
	if c.stream != nil || c.closed {
		return !c.closed
	}
	fd, err := unix.FcntlInt(uintptr(c.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		c.abortLocked(fmt.Errorf("no descriptor to carry on with: %w", err))
		return false
	}
	// The socket is non-blocking, so Go's poller takes it on.
	c.fd, c.stream = fd, os.NewFile(uintptr(fd), c.Remote.String())
	if c.loop != nil {
		_ = c.loop.Close()
	}
	return true
}

func (c *Conn) muteLocked(d time.Duration) {
	if c.muted != nil {
		c.muted.Stop()
	}
	var timer *time.Timer
	timer = time.AfterFunc(d, func() {
		c.mu.Lock()
		defer c.unlock()
		if c.muted == timer {
			c.muted, c.progressed = nil, true
			c.pumpLocked()
		}
	})
	c.muted = timer
}

// pumpLocked serves the frames whose turn has come. It lets go of mu meanwhile.
func (c *Conn) pumpLocked() {
	if c.pumping {
		return
	}
	c.pumping = true
	for len(c.inbox) > 0 && c.muted == nil && !c.writing {
		x := c.inbox[0]
		if n := len(c.serving); n > 0 && (!x.pipelined || !c.serving[n-1].pipelined) {
			break
		}
		c.inbox, c.serving = pop(c.inbox), append(c.serving, x)
		if x.answered {
			c.flushLocked()
			continue
		}
		c.mu.Unlock()
		c.serve(x)
		c.mu.Lock()
	}
	c.pumping = false
}

// pop drops the first of a queue, and keeps the room of one that it empties.
func pop(queue []*Exchange) []*Exchange {
	if queue[0] = nil; len(queue) == 1 {
		return queue[:0]
	}
	return queue[1:]
}

func (c *Conn) serve(x *Exchange) {
	defer x.survivePanic()
	c.handler.Serve(x)
}
