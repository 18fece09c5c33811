package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/store/bucket"
	"github.com/sluice/sluice/store/disk"
)

// Options tune a store. A zero field takes its default, which is
// that of the configuration unless it is given here.
type Options struct {
	// JournalBytes is how much journal starts a checkpoint. More makes
	// checkpoints rarer and recovery longer.
	JournalBytes int64
	// CheckpointInterval is the longest that a change waits for a checkpoint (1 minute).
	CheckpointInterval time.Duration
	// RetentionInterval is how often policies are applied.
	RetentionInterval time.Duration
	// ProducerExpiry is how long a partition remembers a silent producer.
	ProducerExpiry time.Duration
	// MaxProducers bounds the producers that the partitions remember, all
	// together. At the limit, new ones are refused until others have
	// been silent for expiryAtLimit.
	MaxProducers int
	// MaxAborted bounds the aborted transactions that the partitions list, all
	// together. At the limit, new transactions are refused until
	// some have left their logs.
	MaxAborted int
	// DirectBytes is the size from which a batch skips the journal and costs a
	// sync of its own segment instead (128 KiB).
	DirectBytes int
	// TailBytes is how much may wait in memory before it is written to the segments
	// (16 MiB). At twice that, writers wait.
	TailBytes int64
	// OpenFiles bounds the segment files kept open while idle (512).
	OpenFiles int
	// CompactionKeys bounds the distinct keys that a pass of compaction holds in
	// memory (131,072). A pass with more sorts them in a scratch file.
	CompactionKeys int
	// OnSync is told how long each commit's sync took.
	OnSync func(time.Duration)
	Logger *slog.Logger
	Bucket BucketOptions
	// Inspect opens a store without the bucket that it has evicted segments to. Reading those fails.
	Inspect bool

	// indexBytes is the distance between index entries; blockBytes is the unit
	// of the journal. Both are part of the format, and only tests change them.
	indexBytes, blockBytes int64
	now                    func() time.Time
	// stepBytes is how much of the queue the writer takes at a time. Clients are
	// thus answered as a backlog is written, and can send more meanwhile.
	stepBytes int
	// journalSlack is how far past twice JournalBytes the journal may grow during a
	// slow checkpoint, before writers wait for that.
	journalSlack int64
	// Past loadedIndexEntries, an index that was read in is freed after each use.
	loadedIndexEntries int64
	// pieceBytes is the most of a segment that is shipped and downloaded as one.
	pieceBytes int64
	// openBucket gives a backup its bucket, once it is known to need one.
	openBucket func() (bucket.Bucket, error)
	// A test that must be repeatable works on one file at a time, and has the store
	// handed to drive in place of its goroutines.
	parallelFiles int
	drive         func(*Store)
}

func (o Options) withDefaults() Options {
	defaults := config.Default()
	o.JournalBytes = cmp.Or(o.JournalBytes, int64(defaults.Storage.JournalBytes))
	o.CheckpointInterval = cmp.Or(o.CheckpointInterval, time.Minute)
	o.RetentionInterval = cmp.Or(o.RetentionInterval, time.Duration(defaults.Storage.RetentionInterval))
	o.ProducerExpiry = cmp.Or(o.ProducerExpiry, time.Duration(defaults.Transactions.ProducerExpiry))
	o.DirectBytes = cmp.Or(o.DirectBytes, 128<<10)
	o.TailBytes = cmp.Or(o.TailBytes, 16<<20)
	o.OpenFiles = cmp.Or(o.OpenFiles, 512)
	o.CompactionKeys = cmp.Or(o.CompactionKeys, 1<<17)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.indexBytes = cmp.Or(o.indexBytes, 64<<10)
	o.blockBytes = cmp.Or(o.blockBytes, 4096)
	o.stepBytes = cmp.Or(o.stepBytes, 8<<20)
	o.journalSlack = cmp.Or(o.journalSlack, 1<<30)
	o.loadedIndexEntries = cmp.Or(o.loadedIndexEntries, 1<<19)
	o.MaxProducers = cmp.Or(o.MaxProducers, defaults.Limits.MaxProducers)
	o.MaxAborted = cmp.Or(o.MaxAborted, defaults.Limits.MaxAbortedTransactions)
	o.parallelFiles = cmp.Or(o.parallelFiles, 16)
	o.pieceBytes = cmp.Or(o.pieceBytes, 4<<20)
	o.Bucket = o.Bucket.withDefaults()
	if bound := o.Bucket.LocalBytes; bound > 0 {
		// The journal's two files take about four times this, and so a quarter of the bound.
		o.JournalBytes = min(o.JournalBytes, max(bound/16, 1<<20))
	}
	if o.now == nil {
		o.now = time.Now
	}
	return o
}

// Store is an open data directory. Its methods are safe for concurrent use.
type Store struct {
	fs    disk.FS
	opts  Options
	files *fileCache
	table table
	// Without a bucket these are nil. A store that only reads one has no shipper.
	shipper *shipper
	cache   *pieceCache

	// searchMu is held while a search by time has a batch in memory.
	searchMu sync.Mutex
	// These two are told of refusals.
	producerLimit, abortedLimit *limit.Limit
	// readOnly is for looking at a directory that may be in use. Nothing is written.
	readOnly    bool
	loadedIndex atomic.Int64
	// These say what Open found: no store, one in format 1, an incomplete last commit,
	// and files that it did without because they are kept twice.
	created, format1, cutCommit bool
	damagedCopies               []error

	// failed is set for good by a failed sync; stalled, until writes work again.
	failed, stalled atomic.Pointer[error]

	queueMu sync.Mutex
	queue   []*Change
	closed  bool

	// writeMu makes its holder the writer.
	writeMu   sync.Mutex
	journal   *journal
	logs      map[int64]*Log
	nextLogID int64
	unsynced  commit
	staged    int64  // Counts the changes that have joined a commit.
	census    census // Of all logs.
	holders   holders
	refusals  map[refusalKey]refusal
	dirty     map[*segment]struct{} // Appended to since the last checkpoint.
	tails     []*segment            // Those that may have a tail.
	dropped   []*segment            // Out of their logs, and waiting for reclaim.
	// replaced has the segments that compaction has dropped. They wait for a checkpoint
	// first, so that damage to the journal cannot cost their records.
	replaced      []*segment
	replacedBytes int64
	// changed queues the parts for the next checkpoint.
	changed changeQueue
	// Changing these takes writeMu too.
	tailBytes atomic.Int64
	epochs    atomic.Pointer[Epochs]

	topicsMu sync.Mutex // Changing topics takes writeMu as well.
	topics   map[TopicID]*Topic

	syncMu  sync.Mutex
	flushMu sync.Mutex // Held by flushTails.
	// rewriteMu is held while segments of a new generation are written, so that their names are free.
	rewriteMu sync.Mutex

	checkpointMu sync.Mutex
	// head is the latest checkpoint's. While headUnsaved, one of its files may hold
	// another. bodyStale says that the next checkpoint must start a new body.
	head                   head
	headUnsaved, bodyStale bool

	trimming atomic.Bool // Set from the start of a pass of retention until its trims are done.
	expired  retentionLog

	wakeCommitter, wakeWriter                    signal
	wakeCheckpointer, wakeFlusher, wakeReclaimer signal

	stop     context.CancelFunc
	stopping <-chan struct{}
	workers  sync.WaitGroup
}

// signal wakes one goroutine; wake-ups that it has not yet seen count as one.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Open recovers the store in fs, or starts a new one if fs is empty. The caller
// keeps other processes out of fs until after Close.
func Open(fs disk.FS, opts Options) (*Store, error) {
	return OpenContext(context.Background(), fs, opts)
}

// OpenContext is Open, which stops waiting for a bucket or another server when ctx ends.
// With a bucket that holds a history, it restores that to an empty fs.
func OpenContext(ctx context.Context, fs disk.FS, opts Options) (*Store, error) {
	s := newStore(fs, opts)
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.closeFiles())
	}
	s.loadHolders()
	if opts.drive != nil {
		opts.drive(s)
	} else {
		s.startWorkers()
	}
	// Readers could otherwise see what the last run wrote and did not ship.
	if s.waitsForBucket() {
		if err := s.shipper.awaitShipped(ctx); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

func (s *Store) start(ctx context.Context) error {
	if s.opts.Bucket.Bucket != nil {
		return s.startWithBucket(ctx)
	}
	if s.opts.Inspect {
		return s.recover(admitAny)
	}
	return s.recover(s.checkNothingEvicted)
}

func (s *Store) startWorkers() {
	ctx, stop := context.WithCancel(context.Background())
	s.stop, s.stopping = stop, ctx.Done()
	s.workers.Go(func() { s.onSignal(s.wakeCommitter, s.commitNext) })
	s.workers.Go(func() { s.onSignal(s.wakeWriter, s.writeAhead) })
	s.startHousekeeping()
	if s.shipper != nil {
		s.shipper.startWorkers()
	}
}

// CutLastCommit reports whether Open dropped a last commit that was incomplete.
func (s *Store) CutLastCommit() bool { return s.cutCommit }

// Created reports whether Open started a new store.
func (s *Store) Created() bool { return s.created }

// open starts no goroutine, so that tests can take every step themselves.
func open(fs disk.FS, opts Options) (*Store, error) {
	s := newStore(fs, opts)
	if err := s.recover(admitAny); err != nil {
		return nil, errors.Join(err, s.closeFiles())
	}
	s.loadHolders()
	return s, nil
}

func newStore(fs disk.FS, opts Options) *Store {
	opts = opts.withDefaults()
	s := &Store{
		fs: fs, opts: opts, files: newFileCache(fs, opts.OpenFiles),
		table:  table{entries: map[string][]byte{}},
		topics: map[TopicID]*Topic{}, logs: map[int64]*Log{}, dirty: map[*segment]struct{}{},
		changed: changeQueue{mark: forCheckpoint}, refusals: map[refusalKey]refusal{}, holders: holders{byProducer: map[int64]*holding{}},
		wakeCommitter: make(signal, 1), wakeWriter: make(signal, 1),
		wakeCheckpointer: make(signal, 1), wakeFlusher: make(signal, 1), wakeReclaimer: make(signal, 1),
		stop: func() {},
	}
	s.epochs.Store(new(Epochs))
	s.makeLimits()
	return s
}

func (s *Store) onSignal(wake signal, step func()) {
	for {
		select {
		case <-wake:
			step()
		case <-s.stopping:
			return
		}
	}
}

// Close finishes the queued changes, makes them durable and records the logs'
// ends. It ships what the bucket lacks, and gives up the lead. Spans must have been released.
func (s *Store) Close() error {
	s.BeginClose()
	s.queueMu.Lock()
	s.closed = true
	s.queueMu.Unlock()
	s.stop()
	if s.shipper != nil {
		s.shipper.endChores()
	}
	s.workers.Wait()
	s.commit()
	if s.shipper != nil {
		s.shipper.close()
	}
	s.expired.write(s.opts.Logger)
	s.seal()    // After the checkpoint, a seal would leave a commit to replay.
	s.reclaim() // The checkpoint may need the room.
	err := s.checkpoint()
	s.reclaim()
	if errors.Is(err, ErrUnwritable) {
		s.opts.Logger.Warn("stopping without a checkpoint; the journal holds every change", "error", err)
		s.seal()
		err = load(&s.failed)
	}
	if errors.Is(err, ErrDeposed) {
		err = nil // The journal holds every change, as after a kill.
	}
	return errors.Join(err, s.closeFiles())
}

func (s *Store) closeFiles() error {
	if s.cache != nil {
		s.cache.close()
	}
	s.files.close()
	if s.journal == nil {
		return nil
	}
	return s.journal.close()
}

// Err returns nil while the store takes appends, and the reason otherwise.
func (s *Store) Err() error { return cmp.Or(load(&s.failed), load(&s.stalled)) }

// Ready is Err for a health check, which also minds the bucket and the lease.
func (s *Store) Ready() error {
	s.checkLease()
	return cmp.Or(s.Err(), s.bucketAway())
}

func load(p *atomic.Pointer[error]) error {
	if err := p.Load(); err != nil {
		return *err
	}
	return nil
}

// fail refuses all further changes. After a failed sync the kernel may have
// dropped the bytes, so a second one could succeed without them.
func (s *Store) fail(cause error) error {
	err := fmt.Errorf("%w: %w", ErrFailed, cause)
	if s.failed.CompareAndSwap(nil, &err) {
		s.opts.Logger.Error("storage failed", "error", err)
	}
	return load(&s.failed)
}

// stall refuses appends until the housekeeper finds that writes work again. It
// is for failures that lost nothing, such as a full disk.
func (s *Store) stall(cause error) error {
	if errors.Is(cause, ErrFailed) || errors.Is(cause, ErrUnwritable) || errors.Is(cause, ErrDeposed) {
		return cause
	}
	err := fmt.Errorf("%w: %w", ErrUnwritable, cause)
	if s.stalled.Swap(&err) == nil {
		s.opts.Logger.Error("refusing writes until the disk takes them again; reads and deletions go on", "error", cause)
	}
	return err
}

// syncer syncs one file. The kernel reports a write-back error to only one
// caller, so callers take turns, and the first error fails the store.
type syncer struct{ mu sync.Mutex }

func (y *syncer) sync(s *Store, f disk.File) error {
	y.mu.Lock()
	defer y.mu.Unlock()
	if err := f.Sync(); err != nil {
		return s.fail(err)
	}
	return load(&s.failed)
}

func (s *Store) nowMs() int64 { return s.opts.now().UnixMilli() }
