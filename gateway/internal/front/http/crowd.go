package http

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
)

type connKey struct{}

// crowd holds a server's connections.
type crowd struct {
	limit int

	mu sync.Mutex
	// waiting are those with no request in a handler, longest-waiting first.
	waiting []net.Conn
	serving int
}

// LimitConnections makes room for each connection past the limit by closing the
// one that has gone longest without a whole request. Refusing new ones instead
// would let anyone who can connect keep the health checks out.
func LimitConnections(server *http.Server, limit int) {
	c, next := &crowd{limit: limit}, server.Handler
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		c.admit(conn)
		return context.WithValue(ctx, connKey{}, conn)
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			c.move(conn, 0, false)
		}
	}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := r.Context().Value(connKey{}).(net.Conn)
		c.move(conn, +1, false)
		defer c.move(conn, -1, true)
		next.ServeHTTP(w, r)
	})
}

func (c *crowd) admit(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting = append(c.waiting, conn); len(c.waiting)+c.serving > c.limit {
		go c.waiting[0].Close() // With TLS, this can wait for the peer.
		c.waiting = slices.Delete(c.waiting, 0, 1)
	}
}

func (c *crowd) move(conn net.Conn, serving int, waits bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.serving += serving
	if c.waiting = slices.DeleteFunc(c.waiting, func(other net.Conn) bool { return other == conn }); waits {
		c.waiting = append(c.waiting, conn)
	}
}
