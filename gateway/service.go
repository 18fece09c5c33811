package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/engine/state/hidden"
	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/auth/sso"
	"github.com/sluice/sluice/gateway/bounds"
	"github.com/sluice/sluice/gateway/internal/filter/records"
	"github.com/sluice/sluice/gateway/internal/front"
	"github.com/sluice/sluice/gateway/internal/front/http"
	"github.com/sluice/sluice/gateway/internal/front/kafka"
	"github.com/sluice/sluice/gateway/internal/front/native"
	"github.com/sluice/sluice/gateway/metrics"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/gateway/tenant"
	"github.com/sluice/sluice/gateway/transport"
	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/store/disk"
	"github.com/sluice/sluice/translate"
)

// drainTime is how long Close lets clients take to read their last replies.
const drainTime = 5 * time.Second

// service is a Server's parts, from one opening of the data until it is closed. A server
// that loses the lead on a bucket starts over with a new one, so that nothing is stale.
type service struct {
	server  *Server
	config  config.Config
	logger  *slog.Logger
	metrics *metrics.Metrics
	backend *front.Backend

	listeners    []listener
	httpListener net.Listener
	releasePorts []func()
	role         role
	engine       engine.Engine
	dataDir      *disk.Dir      // nil in front of a cluster.
	keeper       *hidden.Keeper // nil on the embedded engine.
	sockets      *socketPool    // nil on the embedded engine.
	state        *state.Store
	tenants      *tenant.Table
	acls         *acl.Table
	users        *auth.Users
	quotas       *quota.Table
	bounds       *bounds.Table
	schemas      *registry.Registry
	validation   records.Topics
	translator   *translate.Translator
	transport    *transport.Server
	http         *http.Server

	// clusterCreates reports whether the cluster creates topics on first use. It is nil without one.
	clusterCreates func() bool

	// These are for an ephemeral server. pausedHTTP has the HTTP port, until a start after a
	// reset takes it over. recovering is set after a crash. muted silences the logger.
	pausedHTTP *http.Server
	recovering bool
	muted      *atomic.Bool

	// undo holds what close has to do, in the order in which it was started.
	undo []func() error
}

// start returns once clients are served. Whether or not it fails, close must follow.
func (s *service) start(ctx context.Context) (err error) {
	cfg := &s.config
	s.backend = &front.Backend{Config: &s.config, Logger: s.logger, Metrics: s.metrics, Faults: s.server.faults}
	if s.server.ephemeral != nil {
		s.backend.Controls = s.server.ephemeral
	}
	if s.backend.Issuer, err = sso.New(cfg.Auth.OIDC, s.logger); err != nil {
		return err
	}
	if s.server.bucket != nil {
		s.metrics.Bucket(s.readBucket)
	}
	// Loading the state writes, and so may wait for the bucket.
	defer context.AfterFunc(ctx, s.beginClose)()
	openEngine := func() error { return s.openEngine(ctx) }
	serveClients := func() error { return s.serveClients(ctx) }
	// Ports come first: a start that is going to fail should not touch the data.
	for _, step := range []func() error{s.listen, s.serveHTTP, openEngine, s.openState, s.openValidation, s.openPolicy, s.openSessions, s.openSchemas, s.guardState, s.openAudit, s.listenLate, serveClients} {
		if err := step(); err != nil {
			return err
		}
	}
	if s.server.bucket != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	s.onClose(s.http.Drain)
	s.http.Open()
	s.logger.Info("serving", "listen", s.server.Addr(), "http", s.server.HTTPAddr(), s.whereTheDataIs(), "logins", cfg.Logins())
	return nil
}

func (s *service) whereTheDataIs() slog.Attr {
	switch {
	case len(s.config.Upstream) > 0:
		return slog.Any("upstream", s.config.Upstream)
	case s.config.Ephemeral:
		return slog.Bool("ephemeral", true)
	case s.server.bucket != nil:
		return slog.Group("", "data_dir", s.config.DataDir, "bucket", s.server.bucket.URL(""))
	}
	return slog.String("data_dir", s.config.DataDir)
}

func (s *service) onClose(undo func() error) { s.undo = append(s.undo, undo) }

func (s *service) serveHTTP() error {
	if s.pausedHTTP != nil {
		s.http, s.pausedHTTP = s.pausedHTTP.Successor(s.backend), nil
	} else {
		s.http = http.Start(s.backend, s.httpListener, s.httpConnectionLimit())
	}
	s.watchLimits(s.http.Limits()...)
	s.onClose(s.http.Close)
	return nil
}

func (s *service) stateOptions() state.Options {
	o := state.Options{Engine: s.engine, Shared: len(s.config.Upstream) > 0, Logger: s.logger}
	if o.Shared {
		o.Fleet, o.Unfit = s.fleet(), s.keeper.Err
	} else {
		o.TransactionTimeout = min(10*time.Second, time.Duration(s.config.Transactions.MaxTimeout))
	}
	return o
}

func (s *service) openState() (err error) {
	if s.state, err = state.Open(context.Background(), s.stateOptions()); err != nil {
		return err
	}
	s.onClose(func() error { s.state.Close(); return nil })
	return nil
}

func (s *service) serveClients(ctx context.Context) (err error) {
	limits := s.config.Limits
	s.translator = translate.New(translate.Options{
		Engine: s.engine, LeadersMove: len(s.config.Upstream) > 0, Fleet: s.fleet(), Logger: s.logger,
		MaxRequestBytes: int(limits.MaxNativeRequestBytes), MaxDecompressedBytes: int(limits.MaxDecompressedBytes),
		FreeBytes: func() int64 { return int64(limits.RequestMemory) - s.transport.MemoryInUse() },
	})
	s.onClose(func() error { s.translator.Close(); return nil })
	s.translator.Resume()

	shared := s.newTransportLimits()
	if err := s.openBounds(shared.connections); err != nil {
		return err
	}

	b := s.backend
	b.Engine, b.State, b.Translator = s.engine, s.state, s.translator
	b.Tenants, b.Users, b.ACLs, b.Quotas = s.tenants, s.users, s.acls, s.quotas
	s.tenants.OnChange(b.EndOutdatedLogins)
	// A new tenant is not to be shown the names of an earlier one that had its prefix.
	s.tenants.OnCreate(func(t *tenant.Tenant) {
		s.metrics.Forget(t.Holds)
		s.quotas.ForgetUsage(t)
	})
	b.Filters, b.Addr, b.HTTPAddr = s.filters(), s.server.Addr(), s.server.HTTPAddr()

	options := transport.Options{
		MaxConnections: int(shared.connections.Max), MemoryBytes: shared.memory.Max,
		IdleTimeout: time.Duration(limits.IdleTimeout), StallTimeout: time.Duration(limits.StallTimeout),
		Logger: s.logger,
		OnClose: func(c *transport.Conn, why error) {
			shared.noteClose(c, why)
			s.backend.ReportClose(c, why)
		},
	}
	if s.sockets != nil {
		options.OutOfFiles = s.sockets.isNearlyFull
	}
	if s.transport, err = transport.Start(options); err != nil {
		return err
	}
	if s.sockets != nil {
		s.sockets.clients.Store(s.transport)
	}
	s.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), drainTime)
		defer cancel()
		if s.whyDeposed() != nil {
			cancel() // The sooner its clients are dropped, the sooner they look for the leader.
		}
		return s.transport.Shutdown(ctx)
	})
	s.watchLimits(shared.connections, shared.memory, s.translator.ProducerLimit, s.schemas.Limit)
	s.watchLimits(s.tenants.Limit, s.users.Limit, s.acls.Limit, s.quotas.EntityLimit, s.quotas.BucketLimit)
	s.metrics.Gauge("sluice_request_memory_bytes", "Memory held by requests and unsent replies, of limits.request_memory.",
		func() float64 { return float64(s.transport.MemoryInUse()) })
	if err := s.applyFile(ctx); err != nil {
		return err
	}
	handlers := front.Handlers{Kafka: kafka.NewHandler, Native: native.NewHandler}
	for _, l := range s.listeners {
		s.transport.Serve(l, func(conn *transport.Conn) transport.Handler {
			return b.Accept(conn, *l.port.advertised.Load(), handlers)
		})
	}
	return nil
}

// beginClose bounds how long anything waits for the bucket.
func (s *service) beginClose() {
	if e := s.role.engine.Load(); e != nil {
		e.BeginClose()
	}
}

func (s *service) close() (err error) {
	if !s.backend.Discarded.Load() { // By now the faults are its successor's.
		defer s.server.ClearFaults()
	}
	s.beginClose()
	for _, undo := range slices.Backward(s.undo) {
		err = errors.Join(err, undo())
	}
	return err
}
