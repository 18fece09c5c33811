package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/internal/lane"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/kafkawire"
)

// Options configure an engine.
type Options struct {
	Account
	// FetchMemory bounds the fetched bytes that are held for all clients
	// together. The default is that of the configuration.
	FetchMemory int64
	// MaxConnections bounds the connections to brokers that clients can cause. 0 is no bound.
	MaxConnections int
	// OtherConnections, if set, counts connections of other kinds against MaxConnections.
	OtherConnections func() int
	Logger           *slog.Logger
}

// ErrRefused marks a failure that waiting does not mend: the cluster and the
// account do not accept each other.
var ErrRefused = errors.New("refused")

// errUnreachable is all that clients learn, since the cause names an address.
var errUnreachable = errors.New("the Kafka cluster behind this gateway cannot be reached")

// Engine implements engine.Engine on a Kafka cluster.
type Engine struct {
	opts Options
	// ctx ends at Close, and every connection with it.
	ctx      context.Context
	cancel   context.CancelFunc
	watching sync.WaitGroup

	brokers         brokers
	routes          routes
	coordinators    coordinators
	shareSessions   shareSessions
	memory          *fetchMemory
	connectionLimit *limit.Limit

	versions  atomic.Pointer[kafkawire.Versions]
	clusterID atomic.Pointer[string]
	// failure is why the watcher's last round failed, if it did.
	failure     atomic.Pointer[error]
	connections atomic.Int64
	// createsTopics says that the cluster creates a topic on first use.
	createsTopics atomic.Bool
}

// Open returns once the cluster has answered. Until then it logs why not, and
// gives up only if ctx ends or the error is ErrRefused.
func Open(ctx context.Context, opts Options) (*Engine, error) {
	e := newEngine(opts)
	w := &watcher{Engine: e}
	for {
		err := w.refresh(ctx)
		if err == nil {
			e.opts.Logger.Info("connected to the upstream cluster", "cluster_id", *e.clusterID.Load())
			e.watching.Go(w.run)
			e.watching.Go(func() { lane.Do(e.opts.Logger, func() { e.checkSeeds(e.ctx) }, nil) })
			return e, nil
		}
		if !errors.Is(err, ErrRefused) && ctx.Err() == nil {
			w.report(err)
			if sleep(ctx, watchInterval) {
				continue
			}
		}
		e.cancel()
		return nil, fmt.Errorf("upstream cluster: %w", errors.Join(err, ctx.Err()))
	}
}

// Check reaches the cluster once, and says why it could not.
func Check(ctx context.Context, account Account) error {
	e := newEngine(Options{Account: account})
	defer e.cancel()
	return (&watcher{Engine: e}).refresh(ctx)
}

func newEngine(opts Options) *Engine {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.FetchMemory = cmp.Or(opts.FetchMemory, int64(config.Default().Cluster.FetchMemory))
	e := &Engine{opts: opts, memory: newFetchMemory(opts.FetchMemory)}
	e.ctx, e.cancel = context.WithCancel(context.Background())
	e.connectionLimit = limit.New("upstream_connections", int64(cmp.Or(opts.MaxConnections, math.MaxInt)), e.countedConnections)
	e.createsTopics.Store(true)
	if opts.ClusterID != "" {
		e.clusterID.Store(&opts.ClusterID)
	}
	e.brokers.byID = map[int32]*broker{}
	for _, address := range opts.Seeds {
		e.brokers.seeds = append(e.brokers.seeds, e.newBroker(-1, address))
	}
	e.shareSessions.byKey = map[shareKey]*shareSession{}
	e.routes.topics = map[topicKey]*topicRoute{}
	return e
}

// Versions implements engine.Engine. It follows the cluster through upgrades.
func (e *Engine) Versions() kafkawire.Versions { return *e.versions.Load() }

// Ready implements engine.Engine.
func (e *Engine) Ready() error {
	failure := e.failure.Load()
	switch {
	case failure == nil:
		return nil
	case errors.Is(*failure, errOtherCluster):
		return fmt.Errorf("%w, and a broker with another cluster id is refused; the log says which", errUnreachable)
	}
	return fmt.Errorf("%w; the log says why", errUnreachable)
}

// Close implements engine.Engine.
func (e *Engine) Close() error {
	e.cancel()
	e.watching.Wait()
	return nil
}

// Limits returns the bounds that all clients share.
func (e *Engine) Limits() []*limit.Limit { return []*limit.Limit{e.memory.shown, e.connectionLimit} }

// Connections counts those to brokers.
func (e *Engine) Connections() int { return int(e.connections.Load()) }

// countedConnections is what stands against Options.MaxConnections.
func (e *Engine) countedConnections() int64 {
	if e.opts.OtherConnections == nil {
		return e.connections.Load()
	}
	return e.connections.Load() + int64(e.opts.OtherConnections())
}

// Stats is what an engine holds.
type Stats struct{ Brokers, Connections, FetchBytes int64 }

// Stats returns the present figures.
func (e *Engine) Stats() Stats {
	return Stats{Brokers: int64(len(e.brokers.live())), Connections: e.connections.Load(), FetchBytes: e.memory.used.Load()}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// signal wakes the receiver of a channel with room for one, unless that is to wake already.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// inParallel runs job for each item, and waits. A job's panic is raised again on
// the caller's goroutine, where it costs only the caller's request.
func inParallel[T any](items []T, job func(int, T)) {
	var running sync.WaitGroup
	var panicked atomic.Pointer[string]
	run := func(i int) {
		defer func() {
			if value := recover(); value != nil {
				panicked.Store(new(fmt.Sprintf("%v\n%s", value, debug.Stack())))
			}
		}()
		job(i, items[i])
	}
	for i := range items {
		if i == len(items)-1 {
			run(i)
		} else {
			running.Go(func() { run(i) })
		}
	}
	running.Wait()
	if report := panicked.Load(); report != nil {
		panic(*report)
	}
}
