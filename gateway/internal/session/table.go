package session

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/internal/limit"
)

const (
	maxSessions = 10_000
	// maxPerUser is where a user's new session ends the one of its own that has been idle longest.
	maxPerUser = 16
)

// ErrNoRoom refuses a login that is sound.
var ErrNoRoom = errors.New("no more sessions are taken")

// Table is the sessions. Its methods may be called concurrently, and may block.
type Table struct {
	// Limit shows maxSessions.
	Limit *limit.Limit
	Lifetimes

	state  *state.Store
	logger *slog.Logger
	// writing lets one write at a time wait for the state, so that logins cannot crowd out other changes.
	writing chan struct{}
	// isRetrying is set from a write that fails to the next that succeeds.
	isRetrying atomic.Bool
	// ctx ends at Close.
	ctx    context.Context
	cancel context.CancelFunc

	syncing sync.Mutex
	synced  time.Time

	mu    sync.Mutex
	byKey map[string]Session
}

// Open loads the sessions, and follows them from then on.
func Open(s *state.Store, lifetimes Lifetimes, logger *slog.Logger) (*Table, error) {
	t := &Table{Lifetimes: lifetimes, state: s, logger: logger, writing: make(chan struct{}, 1), byKey: map[string]Session{}}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.Limit = limit.New("console_sessions", maxSessions, t.countLive)
	return t, s.Watch(keyPrefix, t.apply)
}

// Close gives up on what has not been stored.
func (t *Table) Close() { t.cancel() }

func (t *Table) countLive() (count int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for _, s := range t.byKey {
		if s.isLive(t.Lifetimes, now) {
			count++
		}
	}
	return count
}

// Start gives a secret its session. It fails if there is no room without ending another user's.
func (t *Table) Start(secret string, s Session) error {
	now := time.Now()
	s.Started, s.Used, s.unsaved = now, now, true
	if err := t.add(keyOf(secret), s); err != nil {
		return err
	}
	t.save()
	return nil
}

func (t *Table) add(key string, added Session) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var shares limit.Shares
	var own []string
	room := int64(maxSessions)
	for other, s := range t.byKey {
		if !s.isLive(t.Lifetimes, added.Started) {
			// One that is stored stays in memory until its deletion is.
			if t.state.Get(other) == nil {
				delete(t.byKey, other)
			}
			continue
		}
		room--
		shares.Add(s.Holder, 1)
		if s.User == added.User {
			own = append(own, other)
		}
	}
	full := shares.Check(t.Limit, added.Holder, 1, room)
	if full != nil && len(own) == 0 {
		return fmt.Errorf("%w: %w", ErrNoRoom, full)
	}
	if full != nil || len(own) >= maxPerUser {
		t.revoke(slices.MinFunc(own, func(a, b string) int { return t.byKey[a].Used.Compare(t.byKey[b].Used) }))
	}
	t.byKey[key] = added
	return nil
}

// Find returns the first of the secrets whose session has not expired, or "".
// Finding a session is no use of it, so a page that only polls does not keep it alive.
func (t *Table) Find(secrets []string) (string, Session) {
	secret, s := t.findHere(secrets)
	if secret != "" || len(secrets) == 0 {
		return secret, s
	}
	t.catchUp() // Another gateway may have started it a moment ago.
	return t.findHere(secrets)
}

func (t *Table) findHere(secrets []string) (string, Session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, secret := range secrets {
		s, exists := t.byKey[keyOf(secret)]
		if exists && s.isLive(t.Lifetimes, time.Now()) {
			return secret, s
		}
	}
	return "", Session{}
}

// Use starts a session's idle time anew.
func (t *Table) Use(secret string) {
	key, now := keyOf(secret), time.Now()
	t.mu.Lock()
	s, exists := t.byKey[key]
	isDue := exists && s.isLive(t.Lifetimes, now) && now.Sub(s.Used) >= t.UseInterval()/2
	if isDue {
		s.Used, s.unsaved = now, true
		t.byKey[key] = s
	}
	t.mu.Unlock()
	if isDue {
		t.save()
	}
}

// End ends the sessions of those secrets that have one.
func (t *Table) End(secrets ...string) {
	var keys []string
	for _, secret := range secrets {
		keys = append(keys, keyOf(secret))
	}
	if t.revokeIf(func(key string, _ Session) bool { return slices.Contains(keys, key) }) {
		t.save()
	}
}

// EndUser ends the sessions of a full name. It does not block.
func (t *Table) EndUser(name string) {
	if t.revokeIf(func(_ string, s Session) bool { return s.User == name }) {
		go t.save()
	}
}

func (t *Table) revokeIf(chosen func(key string, s Session) bool) (found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, s := range t.byKey {
		if chosen(key, s) {
			t.revoke(key)
			found = true
		}
	}
	return found
}

// revoke needs the lock.
func (t *Table) revoke(key string) {
	s := t.byKey[key]
	s.revoked = true
	t.byKey[key] = s
}
