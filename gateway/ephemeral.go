package gateway

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/gateway/internal/audit"
	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/store/disk"
)

// ephemeral runs a Server that keeps its data in memory. A reset does not undo changes one
// by one: it replaces the service and its files, so no part can be forgotten. Only what
// keeps clients from being misled is carried over.
type ephemeral struct {
	server       *Server
	lineage      embedded.Lineage
	schemaIDs    registry.PastIDs
	schemaParses registry.PastParses

	// mu is held while a service starts or ends.
	mu    sync.Mutex
	files *disk.RAM
	// current is nil after a crash, and once the server has stopped.
	current   *service
	discarded []discarded
	// reserved is set after a crash. Its functions release the ports.
	reserved []func()
	// failure is why a service could not start, which stops the server.
	failure error
}

var (
	errNotEphemeral = errors.New("the server is not ephemeral: it has a data directory, a bucket or an upstream cluster")
	errNotServing   = errors.New("the server has crashed or stopped")
)

// run serves until life ends.
func (e *ephemeral) run(life, starting context.Context) error {
	e.mu.Lock()
	e.files = e.newFiles()
	_ = e.start(starting, e.server.newService()) // A failure ends life, and is returned below.
	e.hintAtMappedPort()
	e.mu.Unlock()
	<-life.Done()

	e.mu.Lock()
	defer e.mu.Unlock()
	e.releasePorts()
	e.closeDiscarded()
	if e.current == nil {
		return e.failure
	}
	last := e.current
	e.current, e.files = nil, nil
	return last.close()
}

func (e *ephemeral) newFiles() *disk.RAM {
	return disk.NewRAM(int64(e.server.config.Storage.EphemeralBytes))
}

// start stops the server if the service cannot start.
func (e *ephemeral) start(ctx context.Context, next *service) error {
	if err := next.start(ctx); err != nil {
		e.failure = errors.Join(err, next.close())
		e.server.stop()
		return e.failure
	}
	e.current = next
	e.schemaParses.Freeze()
	e.server.markStarted()
	return nil
}

// Reset returns an ephemeral server to how it started, on the same addresses. The
// connections of Kafka and native clients are closed, and new ones wait until it is done.
func (s *Server) Reset() error {
	if s.ephemeral == nil {
		return errNotEphemeral
	}
	return s.ephemeral.reset()
}

// Reset implements front.Controls.
func (e *ephemeral) Reset(entry audit.Entry) error { return e.reset(entry) }

func (e *ephemeral) reset(entries ...audit.Entry) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	old := e.current
	if old == nil {
		return errNotServing
	}
	if err := e.server.keepSockets(); err != nil {
		return fmt.Errorf("reset: %w", err)
	}
	old.http.Pause()
	defer old.http.Resume()
	e.discard()

	e.files = e.newFiles()
	next := e.server.newService()
	next.pausedHTTP = old.http
	defer e.server.dropSockets()
	if err := e.start(context.Background(), next); err != nil {
		return fmt.Errorf("reset: %w", err)
	}
	next.backend.Audit.Commit(entries...)
	return nil
}

// openEphemeral is openEngine for an ephemeral server.
func (s *service) openEphemeral() error {
	files := s.server.ephemeral.files
	opts := embedded.OptionsFrom(&s.config)
	opts.Logger, opts.Store.OnSync, opts.Lineage = s.logger, s.metrics.Synced, &s.server.ephemeral.lineage
	// In memory a checkpoint is cheap, and the journal's two files would take room from the records.
	opts.Store.JournalBytes = min(opts.Store.JournalBytes, max(int64(s.config.Storage.EphemeralBytes)/256, 1<<20))
	e, err := embedded.Open(files, opts)
	if err != nil {
		return err
	}
	s.engine = e
	s.role.engine.Store(e)
	s.onClose(e.Close)
	s.watchEmbedded(e, files.Space)
	return nil
}
