package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/state/hidden"
)

// Topic holds the state of the embedded engine, and of a cluster's default fleet.
// It is also the transactional id of its writers.
const Topic = engine.StateName

// SessionKeys starts the keys of the console's sessions, which are not worth taking to another server.
const SessionKeys = "session/"

// ErrUnreadable marks a state that is damaged, gone or of a newer format. It
// lasts until the Store is closed, and the gateway must not serve meanwhile.
var ErrUnreadable = errors.New("the gateway's state is unreadable")

// Options configures a Store. Only Engine is required.
type Options struct {
	// Engine is the engine itself, with no guard around it.
	Engine engine.Engine
	// Shared says that other gateways may write too. The topic is then created by
	// Open and followed. Otherwise the first write creates it, and nothing runs
	// in the background.
	Shared bool
	// Fleet chooses the topic.
	Fleet hidden.Fleet
	// Unfit, if set, returns an error while the topic must not be written to.
	Unfit func() error
	// Timeout bounds a read to the end, and an Update. The default is 30 s.
	Timeout time.Duration
	// TransactionTimeout is how long a writer that died leaves its transaction
	// open. The default is 10 s.
	TransactionTimeout time.Duration
	Logger             *slog.Logger
}

// Entry is a key and its value. In a notification, a nil Value is a deletion.
// Nobody modifies a Value.
type Entry struct {
	Key   string
	Value []byte
}

// Store is the state. Its methods may be called concurrently.
type Store struct {
	options   Options
	topic     *hidden.Topic
	ctx       context.Context
	cancel    context.CancelFunc
	following sync.WaitGroup
	failure   atomic.Pointer[error]
	// noTransactions is what Unwritable returns.
	noTransactions atomic.Pointer[error]

	// turn is held by the one Sync or Update that uses client and exists.
	turn   chan struct{}
	client *engine.Client
	exists bool

	// replayMu is held while changes are applied and announced, and while an
	// Update decides.
	replayMu sync.Mutex
	replayed replayed
	watchers []watcher

	mu     sync.RWMutex
	values map[string][]byte
}

type watcher struct {
	prefix string
	apply  func([]Entry) error
}

// Open returns once the state has been read to its end.
func Open(ctx context.Context, o Options) (*Store, error) {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.Timeout = cmp.Or(o.Timeout, 30*time.Second)
	o.TransactionTimeout = cmp.Or(o.TransactionTimeout, 10*time.Second)
	if o.Unfit == nil {
		o.Unfit = func() error { return nil }
	}
	s := &Store{options: o, topic: o.Fleet.State(), turn: make(chan struct{}, 1), client: newClient(o.Engine), values: map[string][]byte{}}
	s.replayed.open = map[int64]transaction{}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	err := s.withTurn(ctx, func(ctx context.Context) (err error) {
		if o.Shared {
			err = s.create(ctx)
		} else {
			s.exists, err = s.topic.Exists(ctx, s.client)
		}
		if err != nil {
			return err
		}
		return s.readToEnd(ctx)
	})
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("read users, ACLs, quotas and schemas from %s: %w", s.topic.Name, err)
	}
	if o.Shared {
		s.following.Go(s.follow)
		if !s.probe(ctx) {
			s.following.Go(s.keepProbing)
		}
	}
	return s, nil
}

// newClient retries until its context ends. Every request of the state is safe to
// repeat, since its batches carry sequence numbers.
func newClient(e engine.Engine) *engine.Client { return &engine.Client{Engine: e, ID: "sluice-state"} }

// create needs the turn.
func (s *Store) create(ctx context.Context) error {
	if s.exists {
		return nil
	}
	err := s.topic.Create(ctx, s.client)
	s.exists = err == nil
	return err
}

// Close ends the calls under way and waits for them. The engine is closed afterwards.
func (s *Store) Close() {
	s.cancel()
	s.following.Wait()
	s.turn <- struct{}{}
	s.client.Close()
	<-s.turn
}

// Err returns nil while the Store is up to date. Otherwise it says why not: an
// ErrUnreadable, or a failure to follow the topic or an unfit topic, which may pass.
func (s *Store) Err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return s.options.Unfit()
}

// Unreadable returns Err if that is an ErrUnreadable, and otherwise nil.
func (s *Store) Unreadable() error {
	if err := s.failure.Load(); err != nil && errors.Is(*err, ErrUnreadable) {
		return *err
	}
	return nil
}

// setFailure reports whether the Store went from working to failing, or back.
func (s *Store) setFailure(err error) bool {
	next := &err
	if err == nil {
		next = nil
	}
	for {
		last := s.failure.Load()
		if last != nil && errors.Is(*last, ErrUnreadable) {
			return false
		}
		if s.failure.CompareAndSwap(last, next) {
			return (last == nil) != (next == nil)
		}
	}
}

func (s *Store) giveUp(why error) error {
	err := fmt.Errorf("%w: %w", ErrUnreadable, why)
	s.setFailure(err)
	return err
}

// Get returns a key's value, or nil if it has none. The caller does not modify it.
func (s *Store) Get(key string) []byte {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.values[key]
}

// List returns the entries whose keys start with prefix, sorted by key. It
// looks at every key, so keep an index with Watch for what is asked often.
func (s *Store) List(prefix string) (entries []Entry) {
	s.mu.RLock()
	for key, value := range s.values {
		if strings.HasPrefix(key, prefix) {
			entries = append(entries, Entry{key, value})
		}
	}
	s.mu.RUnlock()
	return sorted(entries)
}

func sorted(entries []Entry) []Entry {
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
	return entries
}

// Watch calls apply with the entries under prefix, and then with the changes that
// each transaction makes under it. The calls never overlap each other or an
// Update's decision, and those for an Update come before it returns. apply may
// call Get and List only. An error from it makes the state unreadable.
func (s *Store) Watch(prefix string, apply func([]Entry) error) error {
	s.replayMu.Lock()
	defer s.replayMu.Unlock()
	if err := apply(s.List(prefix)); err != nil {
		return s.giveUp(err)
	}
	s.watchers = append(s.watchers, watcher{prefix, apply})
	return nil
}

// Sync returns once every Update that finished before the call, on any gateway,
// is visible here.
func (s *Store) Sync(ctx context.Context) error {
	if !s.options.Shared {
		return s.Unreadable()
	}
	return s.withTurn(ctx, func(ctx context.Context) error { return s.readToEnd(ctx) })
}

func (s *Store) withTurn(ctx context.Context, job func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := cmp.Or(s.Unreadable(), s.ctx.Err()); err != nil {
		return err
	}
	return job(ctx)
}
