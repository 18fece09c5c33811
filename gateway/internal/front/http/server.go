// Package http is the front end on the HTTP port: health checks, metrics, the
// schema registry and the console. It keeps other sites' pages out, and asks the
// same users and ACLs as the wire protocols do.
package http

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/gateway/internal/front"
	"github.com/sluice/sluice/internal/greeting"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/registry/rest"
)

// Server is the HTTP front end.
type Server struct {
	*front.Backend
	server    *http.Server // nil if there is no listener.
	accepting *sync.WaitGroup
	relay     *relay // nil unless the server is ephemeral.
	// paused is set by Pause, after which the port is the successor's.
	paused bool

	connections                                 *connections
	registryWorkers, consoleWorkers, bodyMemory *pool

	// serving is set from Open to Drain.
	serving atomic.Bool
	// waiting is set from Wait to Open.
	waiting atomic.Pointer[error]
	// work is held for reading by the requests that use the engine.
	work sync.RWMutex
}

// Start serves on the listener, which is nil if the port is off. It comes before
// recovery, so that a long one does not look like death. Until Open, only the
// health checks and the metrics are answered.
func Start(backend *front.Backend, listener net.Listener, maxConnections int) *Server {
	s := newServer(backend, newConnections(maxConnections, backend.Config.Limits.MaxHTTPClients))
	if listener == nil {
		return s
	}
	server := &http.Server{
		ErrorLog:          slog.NewLogLogger(s.Logger.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: headerTime, ReadTimeout: transferTime, WriteTimeout: transferTime, IdleTimeout: 20 * time.Second,
		MaxHeaderBytes: 16 << 10, ConnContext: s.connections.accept, ConnState: s.connections.noteState,
	}
	if s.Controls == nil {
		server.Handler = s.handler()
	} else {
		s.relay = new(relay)
		s.relay.passTo(s)
		server.Handler = s.relay
	}
	s.server, s.accepting = server, new(sync.WaitGroup)
	logger := s.Logger // The port may outlast s, and must not keep its data in memory.
	s.accepting.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("the HTTP server stopped", "error", err)
		}
	})
	return s
}

func newServer(backend *front.Backend, connections *connections) *Server {
	s := &Server{
		Backend: backend, connections: connections,
		registryWorkers: newPool("http_registry_workers", registryWorkers),
		consoleWorkers:  newPool("http_console_workers", consoleWorkers),
		bodyMemory:      newPool("http_body_bytes", bodyBytes),
	}
	s.Metrics.Gauge("sluice_ready", "1 while the server takes writes.", func() float64 {
		if s.ready() != nil {
			return 0
		}
		return 1
	})
	return s
}

func (s *Server) handler() http.Handler {
	return logPanics(s.Logger, rest.JSONErrors(sameOrigin(s.httpHosts(), s.routes())))
}

// routes keeps the health checks outside every limit and queue.
func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.metricsHandler())
	s.routeConsole(mux)
	s.routeSessions(mux)
	s.routeSchemas(mux)
	s.routeControls(mux)
	s.routeFaults(mux)
	limited := s.connections.limitClients(mux)

	health := http.NewServeMux()
	health.HandleFunc("GET /healthz", s.answerAlive)
	health.HandleFunc("GET /readyz", s.answerReady)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" || r.URL.Path == "/readyz" {
			health.ServeHTTP(w, r)
		} else {
			limited.ServeHTTP(w, r)
		}
	})
}

// answerAlive also lets the command line see whose port this is.
func (s *Server) answerAlive(w http.ResponseWriter, _ *http.Request) {
	s.whileServing(func() { w.Header().Set(greeting.Header, s.Greeting().Fingerprint) })
	answerHealth(w, nil)
}

// answerReady passes a gateway whose state is read-only, since it still carries records, and says so.
func (s *Server) answerReady(w http.ResponseWriter, _ *http.Request) {
	problem := s.ready()
	if problem == nil {
		if limitation := s.State.Unwritable(); limitation != nil {
			w.Header().Set("Connection", "close")
			fmt.Fprintln(w, "serving records, but", limitation)
			return
		}
	}
	answerHealth(w, problem)
}

func answerHealth(w http.ResponseWriter, problem error) {
	// A connection that stayed open could be closed to make room, just as the next check was sent.
	w.Header().Set("Connection", "close")
	if problem != nil {
		http.Error(w, problem.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// Limits returns the limits that the port's clients share.
func (s *Server) Limits() []*limit.Limit {
	return []*limit.Limit{s.connections.clients, s.registryWorkers.limit, s.consoleWorkers.limit, s.bodyMemory.limit}
}

// Wait gives the reason why Open may be long in coming, which is that this server does not lead.
func (s *Server) Wait(reason error) { s.waiting.Store(&reason) }

// Open lets requests use the backend, which must be complete.
func (s *Server) Open() {
	s.serving.Store(true)
	s.waiting.Store(nil)
}

// Close closes the listener and its connections.
func (s *Server) Close() error {
	if s.server == nil || s.paused {
		return nil
	}
	defer s.accepting.Wait()
	return s.server.Close()
}

// whileServing runs work that needs the engine, unless the server is starting
// or stopping, or cannot tell who its users are. Close waits for it.
func (s *Server) whileServing(work func()) bool {
	if !s.work.TryRLock() {
		return false
	}
	defer s.work.RUnlock()
	serving := s.serving.Load() && s.State.Unreadable() == nil
	if serving {
		work()
	}
	return serving
}

// Drain cuts requests short, and waits until none uses the engine.
func (s *Server) Drain() (err error) {
	s.serving.Store(false)
	if s.server != nil && !s.paused {
		err = s.server.Close()
	}
	s.work.Lock()
	defer s.work.Unlock()
	return err
}

func (s *Server) ready() error {
	if reason := s.waiting.Load(); reason != nil {
		return *reason
	}
	if !s.serving.Load() {
		return errors.New("starting or stopping")
	}
	return cmp.Or(s.Engine.Ready(), s.State.Err())
}
