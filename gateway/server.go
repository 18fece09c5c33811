// Package gateway is the Sluice server, as the binary runs it and as a program
// can: Start it with a configuration, and Close it.
//
// It only puts the parts together: the listeners and their front ends, one list of
// filters, and the engine behind them.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/internal/filter/faults"
	"github.com/sluice/sluice/gateway/metrics"
	"github.com/sluice/sluice/internal/certs"
	"github.com/sluice/sluice/statefile"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/store/bucket/s3"
)

// Server is a running gateway.
type Server struct {
	config config.Config
	logger *slog.Logger
	// ports has the main listener first, and that for HTTP last.
	ports  []*port
	bucket *s3.Bucket // nil without one.
	// secrets are kept from one service to the next.
	secrets auth.Secrets
	// ephemeral is nil unless the configuration asks for it.
	ephemeral *ephemeral
	// stateFile is nil unless the configuration names one.
	stateFile *statefile.File
	// faults is nil unless they are allowed. Each service clears them as it ends.
	faults *faults.Table
	// certificates has a *certs.Source for each use.
	certificates sync.Map

	stop context.CancelFunc
	// started is closed by markStarted, which lets Start return.
	started     chan struct{}
	markStarted func()
	// err is set before done is closed.
	done chan struct{}
	err  error
}

// Start returns once the server is serving or, with bucket.failover, following.
// A nil logger discards the logs.
func Start(cfg config.Config, logger *slog.Logger) (*Server, error) {
	return StartContext(context.Background(), cfg, logger)
}

// StartContext is Start, which stops waiting for an upstream cluster or a bucket when ctx ends.
func StartContext(ctx context.Context, cfg config.Config, logger *slog.Logger) (*Server, error) {
	s, err := newServer(cfg, logger)
	if err != nil {
		return nil, err
	}
	if cfg.Bucket.URL != "" {
		if s.bucket, err = s3.Open(ctx, cfg.Bucket); err != nil {
			return nil, err
		}
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	// ctx can end a start only until this function returns.
	starting, stopStarting := context.WithCancel(life)
	defer context.AfterFunc(ctx, stopStarting)()
	go func() {
		defer close(s.done)
		defer stop()
		s.err = s.run(life, starting)
		if s.bucket != nil {
			s.bucket.Close()
		}
	}()
	select {
	case <-s.started:
		return s, nil
	case <-s.done:
		return nil, s.err
	}
}

func newServer(cfg config.Config, logger *slog.Logger) (*Server, error) {
	if err := errors.Join(cfg.Validate(), embedded.CheckConfig(&cfg)); err != nil {
		return nil, err
	}
	password, err := cfg.ReadAdminPassword()
	if err != nil {
		return nil, err
	}
	cfg.AdminPassword = config.Secret(password)
	s := &Server{config: cfg, logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), started: make(chan struct{}), done: make(chan struct{})}
	s.faults = faults.NewTable(cfg.AllowFaults, cfg.Logins(), s.logger)
	s.markStarted = sync.OnceFunc(func() { close(s.started) })
	if s.secrets, err = auth.NewSecrets(password); err != nil {
		return nil, err
	}
	if cfg.Ephemeral {
		s.ephemeral = &ephemeral{server: s}
	}
	if s.stateFile, err = readStateFile(&cfg); err != nil {
		return nil, err
	}
	s.ports, err = planPorts(&cfg)
	if len(cfg.Upstream) > 0 {
		err = errors.Join(err, checkProxy(&cfg, s.ports))
	}
	return s, err
}

// run serves until life ends. With failover, it starts over each time that it loses the lead.
func (s *Server) run(life, starting context.Context) error {
	if s.ephemeral != nil {
		return s.ephemeral.run(life, starting)
	}
	for {
		current := s.newService()
		err := current.start(starting)
		if err == nil {
			s.markStarted()
			select {
			case <-life.Done():
			case <-current.deposed():
			}
		}
		// Whatever else has failed in a deposed service has failed for that reason.
		deposed := current.whyDeposed()
		if deposed == nil && errors.Is(err, store.ErrDeposed) {
			deposed = err
		}
		closeErr := current.close()
		switch {
		case life.Err() != nil: // Close has cut short any start.
			return closeErr
		case deposed == nil:
			return errors.Join(err, closeErr)
		case !s.config.Bucket.Failover:
			return errors.Join(deposed, closeErr)
		}
		s.logger.Warn("lost the lead, dropped all clients, and will follow", "cause", errors.Join(deposed, closeErr))
	}
}

func (s *Server) newService() *service {
	next := &service{server: s, config: s.config, logger: s.logger, metrics: metrics.New()}
	if s.ephemeral != nil {
		next.muted = new(atomic.Bool)
		next.logger = slog.New(mutable{s.logger.Handler(), next.muted})
	}
	return next
}

func (s *Server) hasStarted() bool {
	select {
	case <-s.started:
		return true
	default:
		return false
	}
}

// Done is closed once the server has stopped. It stops by itself only if another has
// taken its bucket, or if it cannot take over as a follower. Close then returns the cause.
func (s *Server) Done() <-chan struct{} { return s.done }

// Addr returns the address of the main listener, with the port that it got.
func (s *Server) Addr() string { return s.ports[0].addr.Load().String() }

// ListenerAddrs returns the addresses of the configuration's further Listeners, in their order.
func (s *Server) ListenerAddrs() (addresses []string) {
	for _, p := range s.ports[1:] {
		if !p.isHTTP {
			addresses = append(addresses, p.addr.Load().String())
		}
	}
	return addresses
}

// HTTPAddr returns the address of the HTTP listener, or "" if there is none.
func (s *Server) HTTPAddr() string {
	if last := s.ports[len(s.ports)-1]; last.isHTTP {
		return last.addr.Load().String()
	}
	return ""
}

// ReloadCertificates reads every certificate's files again, and logs the outcome. A
// server also does so by itself, within a second of needing a certificate.
func (s *Server) ReloadCertificates() {
	for _, certificate := range s.certificates.Range {
		certificate.(*certs.Source).Reload()
	}
}

// Close stops taking requests, answers those under way, makes everything acknowledged
// durable, hands a bucket over and releases the data directory. It is safe to repeat.
func (s *Server) Close() error {
	s.stop()
	<-s.done
	return s.err
}
