package transport

import (
	"fmt"
	"log/slog"

	"github.com/panjf2000/gnet/v2"
	"golang.org/x/sys/unix"
)

// events connects gnet's event loops to connections.
type events struct{ gnet.BuiltinEventEngine }

func (*events) OnOpen(gc gnet.Conn) ([]byte, gnet.Action) {
	c := gc.Context().(*Conn)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loop, c.fd, c.reader = gc, gc.Fd(), readerStarted
	if c.state >= closed {
		c.fd = -1
		return nil, gnet.Close
	}
	return nil, gnet.None
}

// OnTraffic always empties gnet's buffer, which has no bound of its own.
func (*events) OnTraffic(gc gnet.Conn) gnet.Action {
	c := gc.Context().(*Conn)
	data, _ := gc.Next(-1)
	if rest := c.consume(data); len(rest) > 0 || c.in.wants > 0 {
		c.mu.Lock()
		defer c.advanceAndUnlock()
		c.keepPendingLocked(rest)
		c.detachLocked()
		return gnet.Close
	}
	c.midFrame()
	// The rest of a large frame skips gnet's buffer. The end of the stream and
	// errors are left for gnet to meet.
	for room := c.directRoom(); room != nil; room = c.directRoom() {
		n, _ := unix.Read(gc.Fd(), room)
		if n <= 0 {
			break
		}
		c.filled(n)
	}
	return gnet.None
}

// OnClose runs while gnet's descriptor is still open.
func (*events) OnClose(gc gnet.Conn, _ error) gnet.Action {
	c := gc.Context().(*Conn)
	c.mu.Lock()
	c.loop = nil
	if c.stream == nil && len(c.inbox)+len(c.serving) == 0 {
		c.closeLocked()
	}
	carryOn := c.detachLocked()
	c.advanceAndUnlock()
	if carryOn {
		go c.readDetached()
	} else {
		c.endInput()
	}
	return gnet.None
}

// gnetLogger passes on gnet's errors. gnet keeps one logger for the whole
// process, so this cannot be a server's own.
type gnetLogger struct{}

func (gnetLogger) Debugf(string, ...any) {}
func (gnetLogger) Infof(string, ...any)  {}
func (gnetLogger) Warnf(string, ...any)  {}

func (gnetLogger) Errorf(format string, args ...any) {
	slog.Error("event loop", "error", fmt.Sprintf(format, args...))
}

func (l gnetLogger) Fatalf(format string, args ...any) { l.Errorf(format, args...) }
