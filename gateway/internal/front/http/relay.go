package http

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/gateway/internal/front"
)

// handOverTime is how long a reset waits for a request under way before it closes its connection.
const handOverTime = 500 * time.Millisecond

// relay lets an ephemeral server's port and connections outlast a reset. It passes each
// request to the Server of the moment, and holds it back while there is none.
type relay struct {
	// mu is held for reading by each request, and for writing from Pause to Resume.
	mu      sync.RWMutex
	server  *Server
	handler http.Handler
	// paused ends at Pause.
	paused context.Context
	pause  context.CancelFunc
}

func (r *relay) passTo(s *Server) {
	r.server, r.handler = s, s.handler()
	r.paused, r.pause = context.WithCancel(context.Background())
}

type sequelKey struct{}

// afterRequest has the relay call sequel, which answers, once the request no longer holds up a reset.
func afterRequest(req *http.Request, sequel func(http.ResponseWriter)) {
	*req.Context().Value(sequelKey{}).(*func(http.ResponseWriter)) = sequel
}

func (r *relay) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var sequel func(http.ResponseWriter)
	r.pass(context.WithValue(req.Context(), sequelKey{}, &sequel), w, req)
	if sequel != nil {
		sequel(w)
	}
}

func (r *relay) pass(ctx context.Context, w http.ResponseWriter, req *http.Request) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The console's pages wait for records, and a reset should not wait with them.
	if strings.HasPrefix(req.URL.Path, "/console/") {
		defer context.AfterFunc(r.paused, cancel)()
	}
	r.handler.ServeHTTP(w, req.WithContext(ctx))
}

// Pause waits for the requests under way, and holds back new ones until Resume.
// Meanwhile Drain and Close leave the port open. It is for a Backend with Controls.
func (s *Server) Pause() {
	if s.server == nil {
		return
	}
	s.relay.pause()
	impatience := time.AfterFunc(handOverTime, s.connections.closeServed)
	s.relay.mu.Lock()
	impatience.Stop()
	s.paused = true
}

// Successor is Start on the port of a Server that is paused.
func (s *Server) Successor(backend *front.Backend) *Server {
	next := newServer(backend, s.connections)
	if s.server != nil {
		next.server, next.accepting, next.relay = s.server, s.accepting, s.relay
		s.relay.passTo(next)
	}
	return next
}

// Resume passes the requests to the successor, and closes the port if there is none.
func (s *Server) Resume() {
	if !s.paused {
		return
	}
	defer s.relay.mu.Unlock()
	if s.relay.server == s {
		s.server.Close()
	}
}

// closeServed closes the connections on which a request is under way.
func (c *connections) closeServed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.open {
		if conn.inIdle == nil {
			go conn.Close() // With TLS, this can wait for the peer.
		}
	}
}
