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
	"github.com/sluice/sluice/registry/rest"
)

// MaxConnections bounds the connections of the HTTP port.
const MaxConnections = 64

// Server is the HTTP front end.
type Server struct {
	*front.Backend
	listener  net.Listener
	server    *http.Server // nil if there is no listener.
	accepting sync.WaitGroup

	// serving is set from Open to Drain.
	serving atomic.Bool
	// work is held for reading by the requests that use the engine.
	work sync.RWMutex
}

// Start serves on the listener, which is nil if the port is off. It comes before
// recovery, so that a long one does not look like death. Until Open, only the
// health checks and the metrics are answered.
func Start(backend *front.Backend, listener net.Listener) *Server {
	s := &Server{Backend: backend, listener: listener}
	s.Metrics.Gauge("sluice_ready", "1 while the server takes writes.", func() float64 {
		if s.ready() != nil {
			return 0
		}
		return 1
	})
	if s.listener == nil {
		return s
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := s.ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	mux.Handle("GET /metrics", s.metricsHandler())
	s.Metrics.Lag(s.measureLag)
	s.routeConsole(mux)
	s.routeSchemas(mux)
	s.server = &http.Server{
		Handler: rest.JSONErrors(SameOrigin(s.httpHosts(), mux)), ErrorLog: slog.NewLogLogger(s.Logger.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 20 * time.Second,
		MaxHeaderBytes: 64 << 10,
	}
	LimitConnections(s.server, MaxConnections)
	s.accepting.Go(func() {
		if err := s.server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			s.Logger.Error("the HTTP server stopped", "error", err)
		}
	})
	return s
}

// Open lets requests use the backend, which must be complete.
func (s *Server) Open() { s.serving.Store(true) }

// Close closes the listener and its connections.
func (s *Server) Close() error {
	if s.server == nil {
		return nil
	}
	defer s.accepting.Wait()
	return s.server.Close()
}

// whileServing runs work that needs the engine, unless the server is starting
// or stopping. Close waits for it.
func (s *Server) whileServing(work func()) bool {
	if !s.work.TryRLock() {
		return false
	}
	defer s.work.RUnlock()
	serving := s.serving.Load()
	if serving {
		work()
	}
	return serving
}

// Drain cuts requests short, and waits until none uses the engine.
func (s *Server) Drain() (err error) {
	s.serving.Store(false)
	if s.server != nil {
		err = s.server.Close()
	}
	s.work.Lock()
	defer s.work.Unlock()
	return err
}

func (s *Server) ready() error {
	if !s.serving.Load() {
		return errors.New("starting or stopping")
	}
	return cmp.Or(s.Engine.Ready(), s.State.Err())
}
