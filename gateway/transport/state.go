package transport

import (
	"crypto/tls"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/internal/lane"
)

// state is where a connection is in its life. It only ever moves down this list,
// and may skip steps.
type state uint8

const (
	// open takes requests and answers them. If the client ends its input, the
	// connection is closed once what it sent has been answered.
	open state = iota
	// refusing drops its input, because a last reply is on its way. Once that has
	// been sent it is lingering.
	refusing
	// draining drops its input, because the server is stopping. It is closed once
	// the requests under way have been answered.
	draining
	// lingering has sent its last reply, and is closed when the client ends its
	// input or lingerTime has passed. Closing on unread bytes would reset the
	// connection, which can destroy that reply.
	lingering
	// closed has no socket. It is removed once its reader has finished and its
	// handler has answered everything.
	closed
	// removed is no longer known to the server.
	removed
)

// readerState is how far the connection's reader has got, which the client decides.
type readerState uint8

const (
	readerPending readerState = iota // No event loop has taken the connection.
	readerStarted
	readerFinished
)

// enterLocked moves to a later state, and ignores an earlier one.
func (c *Conn) enterLocked(next state) {
	if c.state == open && next > open {
		close(c.inputStopped)
	}
	c.state = max(c.state, next)
	c.reportInputEndLocked()
}

// endsWhenIdleLocked reports whether nothing but unanswered requests keeps the connection open.
func (c *Conn) endsWhenIdleLocked() bool { return c.state == draining || c.reader == readerFinished }

// Abort closes the connection now. It does not block.
func (c *Conn) Abort(why error) {
	c.mu.Lock()
	defer c.advanceAndUnlock()
	c.abortLocked(why)
}

// hangUp is Abort, which does not wait for an event loop to tell the client.
func (c *Conn) hangUp() {
	c.mu.Lock()
	defer c.advanceAndUnlock()
	if c.fd >= 0 {
		_ = unix.Shutdown(c.fd, unix.SHUT_WR) // The client may have gone.
	}
	c.closeLocked()
}

func (c *Conn) abortLocked(why error) {
	if c.state < closed && why != nil {
		c.server.opts.OnClose(c, why)
	}
	c.closeLocked()
}

func (c *Conn) closeLocked() {
	if c.state >= closed {
		return
	}
	c.enterLocked(closed)
	c.fd = -1
	c.dropInboxLocked()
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
	c.enterLocked(refusing)
	c.dropInboxLocked()
}

func (c *Conn) dropInboxLocked() {
	for _, x := range c.inbox {
		x.retireLocked()
	}
	c.inbox = nil
}

// lingerLocked follows a last reply.
func (c *Conn) lingerLocked(why error) {
	if c.state == draining {
		c.closeLocked()
		return
	}
	c.server.opts.OnClose(c, why)
	c.enterLocked(lingering)
	c.dropInboxLocked()
	if tc, secure := c.stream.(*tls.Conn); secure {
		go tc.CloseWrite() //nolint:errcheck // If it fails, the janitor closes the connection.
	} else if c.fd < 0 || unix.Shutdown(c.fd, unix.SHUT_WR) != nil {
		c.closeLocked()
	}
}

// drain closes the connection once the requests under way are answered.
func (c *Conn) drain() {
	c.mu.Lock()
	defer c.advanceAndUnlock()
	if c.state == lingering {
		c.closeLocked()
	}
	c.enterLocked(draining)
	c.dropInboxLocked()
	c.closeHandlerLocked()
}

// closeHandlerLocked lets go of mu meanwhile.
func (c *Conn) closeHandlerLocked() {
	if c.handlerClosed {
		return
	}
	c.handlerClosed = true
	c.mu.Unlock()
	defer c.mu.Lock()
	lane.Do(c.server.opts.Logger, c.handler.Close, nil)
}

// advanceAndUnlock takes the steps that wait for a condition and not for an
// event: closing once idle, and removal once nothing uses the connection. Whatever
// may have met such a condition releases mu this way.
func (c *Conn) advanceAndUnlock() {
	if c.endsWhenIdleLocked() && len(c.inbox)+len(c.serving) == 0 {
		c.closeLocked()
	}
	if c.state == closed {
		c.closeHandlerLocked()
	}
	unused := c.state == closed && c.reader == readerFinished && len(c.serving) == 0
	if unused {
		c.enterLocked(removed)
	}
	detached := c.stream != nil
	c.mu.Unlock()
	if unused {
		c.server.remove(c)
	} else if detached {
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
}
