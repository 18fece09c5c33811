package gateway

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
)

// Crash does to an ephemeral server what SIGKILL does to one with a data directory. Its
// connections are cut with no answer, and nothing more reaches its files. Its ports refuse
// connections until Restart.
func (s *Server) Crash() error {
	e := s.ephemeral
	if e == nil {
		return errNotEphemeral
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	old := e.current
	if old == nil {
		return errNotServing
	}
	// The clients go first, or they would be told that the files have failed.
	old.muted.Store(true)
	old.beginClose()
	old.transport.Abort()
	e.closeDiscarded()
	_ = old.http.Close()
	e.current, e.files = nil, e.files.Kill()
	_ = old.close() // This only ends its goroutines. Every write fails.

	for _, p := range s.ports {
		release, err := p.reserve()
		if err != nil {
			return err
		}
		e.reserved = append(e.reserved, release)
	}
	return nil
}

// Restart recovers a server from its Crash, on the same addresses.
func (s *Server) Restart() error {
	e := s.ephemeral
	if e == nil {
		return errNotEphemeral
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.reserved == nil {
		return errors.New("the server has not crashed, or has stopped since")
	}
	defer e.releasePorts() // A port that is only reserved can be listened on.
	next := s.newService()
	next.recovering = true
	return e.start(context.Background(), next)
}

func (e *ephemeral) releasePorts() {
	for _, release := range e.reserved {
		release()
	}
	e.reserved = nil
}

// mutable passes records on until muted is set. A service that has lost its files would only report that.
type mutable struct {
	slog.Handler
	muted *atomic.Bool
}

func (h mutable) Handle(ctx context.Context, r slog.Record) error {
	if h.muted.Load() {
		return nil
	}
	return h.Handler.Handle(ctx, r)
}

func (h mutable) WithAttrs(attrs []slog.Attr) slog.Handler {
	return mutable{h.Handler.WithAttrs(attrs), h.muted}
}

func (h mutable) WithGroup(name string) slog.Handler {
	return mutable{h.Handler.WithGroup(name), h.muted}
}
