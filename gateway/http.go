package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/sluice/sluice/gateway/web"
	"github.com/sluice/sluice/registry/rest"
)

const maxHTTPConnections = 64

// serveHTTP starts before recovery, so that a long one does not look like death.
func (s *Server) serveHTTP() error {
	s.metrics.Gauge("sluice_ready", "1 while the server takes writes.", func() float64 {
		if s.ready() != nil {
			return 0
		}
		return 1
	})
	if s.httpListener == nil {
		return nil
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
	s.metrics.Lag(s.measureLag)
	s.routeConsole(mux)
	s.routeSchemas(mux)
	s.http = &http.Server{
		Handler: rest.JSONErrors(web.SameOrigin(s.httpHosts(), mux)), ErrorLog: slog.NewLogLogger(s.logger.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 20 * time.Second,
		MaxHeaderBytes: 64 << 10,
	}
	web.LimitConnections(s.http, maxHTTPConnections)
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := s.http.Serve(s.httpListener); !errors.Is(err, http.ErrServerClosed) {
			s.logger.Error("the HTTP server stopped", "error", err)
		}
	})
	s.onClose(func() error {
		defer serving.Wait()
		return s.http.Close()
	})
	return nil
}

// whileServing runs work that needs the engine, unless the server is starting
// or stopping. Close waits for it.
func (s *Server) whileServing(work func()) bool {
	if !s.httpWork.TryRLock() {
		return false
	}
	defer s.httpWork.RUnlock()
	serving := s.serving.Load()
	if serving {
		work()
	}
	return serving
}

// endHTTPWork cuts requests short, and waits until none uses the engine.
func (s *Server) endHTTPWork() (err error) {
	if s.http != nil {
		err = s.http.Close()
	}
	s.httpWork.Lock()
	defer s.httpWork.Unlock()
	return err
}

func (s *Server) ready() error {
	if !s.serving.Load() {
		return errors.New("starting or stopping")
	}
	return cmp.Or(s.engine.Ready(), s.state.Err())
}
