package transport

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// flushLocked sends the replies whose turn has come, as far as the socket takes
// them at once, and leaves the rest to a goroutine.
func (c *Conn) flushLocked() {
	for !c.writing && len(c.serving) > 0 && c.serving[0].answered {
		r, sent := &c.serving[0].reply, 0
		if len(r.Data) > 0 && c.state < lingering {
			if len(r.Splices) == 0 && c.fd >= 0 {
				// An error is met again, and dealt with, by the goroutine.
				n, _ := unix.Write(c.fd, r.Data)
				sent = max(n, 0)
			}
			if sent < len(r.Data) {
				if c.detachLocked() {
					c.writing = true
					go c.writeDetached(*r, sent)
				}
				return // If it could not detach, closing has retired the replies.
			}
		}
		c.sentLocked()
	}
}

// sentLocked retires the first reply.
func (c *Conn) sentLocked() {
	x := c.serving[0]
	why := x.reply.Close
	c.serving = pop(c.serving)
	x.retireLocked()
	if why != nil && c.state < lingering {
		c.lingerLocked(why)
	}
}

func (c *Conn) writeDetached(r Reply, sent int) {
	err := c.stream.SetWriteDeadline(time.Now().Add(c.server.transferTime(r.Size())))
	for _, s := range r.Splices {
		if err == nil {
			_, err = c.stream.Write(r.Data[sent:s.At])
		}
		sent = s.At
		if err == nil {
			_, err = s.WriteTo(c.stream)
		}
	}
	if err == nil && sent < len(r.Data) {
		_, err = c.stream.Write(r.Data[sent:])
	}
	releaseSpans(r.Splices)

	c.mu.Lock()
	defer c.advanceAndUnlock()
	c.serving[0].reply.Splices = nil
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.abortLocked(fmt.Errorf("%w: it did not read a reply of %d bytes in time", ErrStalled, r.Size()))
	case err != nil:
		c.closeLocked()
	}
	c.writing = false
	c.sentLocked()
	c.flushLocked()
	c.pumpLocked()
}
