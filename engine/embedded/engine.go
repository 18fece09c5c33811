// Package embedded is the engine that keeps the logs itself. It gives the store
// the semantics of a one-broker Kafka cluster: each API has a file here, and
// groups and transactions have their coordinators in sub-packages.
//
// Produce is asynchronous, and usually runs on the caller's event loop, as does a small
// OffsetCommit. Every other request runs on a goroutine of its own, and may block there.
package embedded

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/engine/embedded/group"
	"github.com/sluice/sluice/engine/embedded/share"
	"github.com/sluice/sluice/engine/embedded/txn"
	"github.com/sluice/sluice/internal/lane"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/store/disk"
)

// Engine implements engine.Engine on a data directory.
type Engine struct {
	opts     Options
	fs       disk.FS
	store    *store.Store
	versions kafkawire.Versions
	node     node
	catalog  catalog
	configs  configs
	groups   *group.Coordinator
	txns     *txn.Coordinator
	shares   *share.Coordinator
	// callbacks runs what the coordinators do once a commit has ended. That takes their
	// locks, which a listing or an expiry can hold for long, so the committer must not.
	callbacks lane.Lane

	offsetsTopics offsetsTopics

	// shareAdminMu keeps members from joining while a share group is deleted, or its offsets are changed.
	shareAdminMu sync.RWMutex
	// tenantPrefix is nil unless UseTenants was called.
	tenantPrefix func(full string) string
	// admitDeadLetters is nil unless LimitDeadLetters has set it.
	admitDeadLetters   func(topic string, bytes int) error
	deadLetterWarnings rate.Sometimes
	// closing is set by BeginClose.
	closing atomic.Bool
	// discarded is closed by Discard. It is nil without a Lineage.
	discarded chan struct{}

	// adminMu is held from deciding on a change of topics until it is in the catalog.
	adminMu                          commitLock
	topicHolders, groupConfigHolders holdings
	// codecSlots bounds how many batches are decompressed at once, and so their
	// memory. recompressSlots does that for the requests that a codec may enlarge.
	codecSlots, recompressSlots chan struct{}
	// streamMu lets one batch at a time be checked as a stream. That can take seconds,
	// so it holds no codec slot, for which ordinary batches would have to wait.
	streamMu         sync.Mutex
	cachedPartitions cachedPartitions
	limits           engineLimits
}

// commitLock is a mutex that is held while a commit is awaited. It is a channel because the
// simulation, which drives commits itself, cannot tell that a goroutine waits for a sync.Mutex.
type commitLock chan struct{}

func (l commitLock) Lock()   { l <- struct{}{} }
func (l commitLock) Unlock() { <-l }

// codecBytes is how much may be decompressed at once.
const codecBytes = 128 << 20

// wholeBytes is the most that one batch may take of that. A larger one is streamed.
func (o *Options) wholeBytes() int { return min(o.MaxDecompressedBytes, kafkawire.MaxWholeBytes) }

// Open recovers the data in fs, or starts afresh if there is none.
func Open(fs disk.FS, opts Options) (*Engine, error) {
	return OpenContext(context.Background(), fs, opts)
}

// OpenContext is Open, which stops waiting for a bucket or another server when ctx ends.
func OpenContext(ctx context.Context, fs disk.FS, opts Options) (*Engine, error) {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.Store.Logger, opts.Store.Inspect = opts.Logger, opts.Inspect
	if opts.Inspect {
		const never = 100 * 365 * 24 * time.Hour
		opts.Store.RetentionInterval, opts.Groups.OffsetRetention, opts.Groups.OffsetRetentionCheckInterval = never, never, never
	}
	s, err := store.OpenContext(ctx, fs, opts.Store)
	if err != nil {
		return nil, err
	}
	slots := min(runtime.GOMAXPROCS(0), codecBytes/opts.wholeBytes())
	e := &Engine{opts: opts, fs: fs, store: s, adminMu: make(commitLock, 1), codecSlots: make(chan struct{}, slots), recompressSlots: make(chan struct{}, slots)}
	e.limits = e.newLimits()
	if opts.Lineage != nil {
		e.discarded = make(chan struct{})
	}
	defer context.AfterFunc(ctx, s.BeginClose)() // Loading writes, and so may wait for the bucket.
	if err := e.load(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	// The next restore must find the cluster's id and the gap, whatever its machine's clock says.
	if s.Created() || e.Rollback().WentBack() {
		s.AwaitShipped(ctx)
	}
	return e, nil
}

func (e *Engine) load() error {
	clusterID, err := e.loadClusterID()
	if err != nil {
		return err
	}
	e.versions, e.node = versionsOf(clusterID), e.findNode()
	e.versions.NodeID = e.node.id
	if err := e.loadConfigs(); err != nil {
		return err
	}
	for _, t := range e.store.Topics() {
		if err := e.publish(t); err != nil {
			return fmt.Errorf("topic %q: %w", t.Name, err)
		}
	}
	e.loadHoldings()
	wentBack, err := e.beginRun()
	if err != nil {
		return err
	}
	e.rememberNode()
	if err := e.openCoordinators(); err != nil {
		return err
	}
	if err := e.openShares(wentBack); err != nil || !wentBack {
		return err
	}
	return e.fenceProducers()
}

const clusterIDKey = "cluster-id"

func (e *Engine) loadClusterID() (string, error) {
	id := e.store.Get(clusterIDKey)
	if id != nil {
		return string(id), nil
	}
	random := newID()
	id = base64.RawURLEncoding.AppendEncode(nil, random[:])
	if l := e.opts.Lineage; l != nil {
		l.clusterID = cmp.Or(l.clusterID, string(id))
		id = []byte(l.clusterID)
	}
	return string(id), e.store.Apply(context.Background(), &store.Change{Records: []store.Record{{Key: clusterIDKey, Value: id}}})
}

// newID returns a random id whose text form, which tools take as an argument,
// does not start with a dash.
func newID() (id [16]byte) {
	rand.Read(id[:])
	id[0] = id[0]&0x7f | 0x04
	return id
}

// Versions implements engine.Engine.
func (e *Engine) Versions() kafkawire.Versions { return e.versions }

// Ready implements engine.Engine.
func (e *Engine) Ready() error { return e.store.Ready() }

// Deposed is closed once another server leads the bucket, or may. Ready then says why.
func (e *Engine) Deposed() <-chan struct{} { return e.store.Deposed() }

// BucketStatus is zero without a bucket.
func (e *Engine) BucketStatus() store.BucketStatus { return e.store.BucketStatus() }

// BeginClose bounds how long requests wait for the bucket from now on.
func (e *Engine) BeginClose() {
	e.closing.Store(true)
	e.store.BeginClose()
}

// Close implements engine.Engine.
func (e *Engine) Close() error {
	e.BeginClose()
	if e.shares != nil {
		e.shares.Close()
	}
	if e.txns != nil {
		e.txns.Close()
	}
	if e.groups != nil {
		e.groups.Close()
	}
	return e.store.Close()
}

// TopicStats is the size of a topic.
type TopicStats struct {
	Name                          string
	Partitions, OfflinePartitions int
	Bytes                         int64
}

// EachTopic walks every partition, and shows visit the topics in no order.
func (e *Engine) EachTopic(visit func(TopicStats)) {
	for _, t := range e.catalog.unsorted() {
		stats := TopicStats{Name: t.Name, Partitions: len(t.Logs)}
		for _, l := range t.Logs {
			stats.Bytes += l.Size()
			if _, err := l.Bounds(); err != nil {
				stats.OfflinePartitions++
			}
		}
		visit(stats)
	}
}
