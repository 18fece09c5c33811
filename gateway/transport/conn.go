package transport

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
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
	// wake tells a detached reader to look again; inputStopped is closed when the state leaves open.
	wake         chan struct{}
	inputStopped chan struct{}
	// inputEnded is set only while it has been asked for and is still open.
	inputEnded chan struct{}
	spared     atomic.Bool
	delayed    atomic.Bool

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

	state         state
	reader        readerState
	handlerClosed bool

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

// Spare keeps the connection open through the server's Dismiss.
func (c *Conn) Spare() { c.spared.Store(true) }

// SetDelayed says whether the requests under way are being held back on purpose. Meanwhile
// the connection is closed if its client has gone, or others need its memory.
func (c *Conn) SetDelayed(delayed bool) { c.delayed.Store(delayed) }

// Mute holds back the requests that have not started, for that long from now.
func (c *Conn) Mute(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state < closed {
		c.muteLocked(d)
	}
}

// detachLocked moves the connection off its event loop. The reader follows in OnClose.
func (c *Conn) detachLocked() bool {
	if c.stream != nil || c.state >= closed {
		return c.state < closed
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
		defer c.advanceAndUnlock()
		if c.muted != timer {
			return
		}
		c.muted = nil
		// Trying a postponed request again is no progress. If it were, the request
		// could sit on memory that others wait for, out of the janitor's sight.
		if !c.postponedLocked() {
			c.progressed = true
		}
		c.pumpLocked()
	})
	c.muted = timer
}

func (c *Conn) postponedLocked() bool { return len(c.inbox) > 0 && c.inbox[0].postponed }

// nextIsDueLocked reports whether the turn of the first frame in the inbox has come.
func (c *Conn) nextIsDueLocked() bool {
	if len(c.inbox) == 0 || c.muted != nil || c.writing {
		return false
	}
	n := len(c.serving)
	return n == 0 || c.inbox[0].pipelined && c.serving[n-1].pipelined
}

// pumpLocked serves the frames whose turn has come. It lets go of mu meanwhile.
func (c *Conn) pumpLocked() {
	if c.pumping {
		return
	}
	c.pumping = true
	for c.nextIsDueLocked() {
		x := c.inbox[0]
		c.inbox, c.serving = pop(c.inbox), append(c.serving, x)
		if x.answered {
			c.flushLocked()
			continue
		}
		c.mu.Unlock()
		x.Do(func() { c.handler.Serve(x) })
		c.mu.Lock()
	}
	c.pumping = false
}

// pumpElsewhereLocked is pumpLocked for a caller whose goroutine is not the
// connection's to use, such as the store's committer. A stream of pipelined frames
// never needs it, since each is served as it arrives.
func (c *Conn) pumpElsewhereLocked() {
	if c.pumping || !c.nextIsDueLocked() {
		return
	}
	go func() {
		c.mu.Lock()
		defer c.advanceAndUnlock()
		c.pumpLocked()
	}()
}

// pop drops the first of a queue, and keeps the room of one that it empties.
func pop(queue []*Exchange) []*Exchange {
	queue[0] = nil
	if len(queue) == 1 {
		return queue[:0]
	}
	return queue[1:]
}
