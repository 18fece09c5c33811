package session

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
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

	syncing sync.Mutex
	synced  time.Time

	mu    sync.Mutex
	byKey map[string]Session
}

// Open loads the sessions, and follows them from then on.
func Open(s *state.Store, lifetimes Lifetimes, logger *slog.Logger) (*Table, error) {
	t := &Table{Lifetimes: lifetimes, state: s, logger: logger, writing: make(chan struct{}, 1), byKey: map[string]Session{}}
	t.Limit = limit.New("console_sessions", maxSessions, t.countLive)
	return t, s.Watch(keyPrefix, t.apply)
}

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
func (t *Table) Start(ctx context.Context, secret string, s Session) error {
	key, now := keyOf(secret), time.Now()
	s.Started, s.Used = now, now
	ended, err := t.add(key, s)
	if err != nil {
		return err
	}
	t.store(ctx, func(tx *state.Txn) error {
		for _, old := range ended {
			tx.Delete(old)
		}
		return put(tx, key, s)
	})
	return nil
}

// add returns the keys of the sessions that it has removed: those that are over, and any that made room.
func (t *Table) add(key string, added Session) (ended []string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var shares limit.Shares
	var own []string
	for other, s := range t.byKey {
		if !s.isLive(t.Lifetimes, added.Started) {
			ended = append(ended, other)
			continue
		}
		shares.Add(s.Holder, 1)
		if s.User == added.User {
			own = append(own, other)
		}
	}
	full := shares.Check(t.Limit, added.Holder, 1, int64(maxSessions-len(t.byKey)+len(ended)))
	if full != nil && len(own) == 0 {
		return nil, fmt.Errorf("%w: %w", ErrNoRoom, full)
	}
	if full != nil || len(own) >= maxPerUser {
		ended = append(ended, slices.MinFunc(own, func(a, b string) int { return t.byKey[a].Used.Compare(t.byKey[b].Used) }))
	}
	for _, old := range ended {
		delete(t.byKey, old)
	}
	t.byKey[key] = added
	return ended, nil
}

// Find returns the first of the secrets whose session has not expired, or "".
// Finding a session is no use of it, so a page that only polls does not keep it alive.
func (t *Table) Find(ctx context.Context, secrets []string) (string, Session) {
	secret, s := t.findHere(secrets)
	if secret != "" || len(secrets) == 0 {
		return secret, s
	}
	t.catchUp(ctx) // Another gateway may have started it a moment ago.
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
func (t *Table) Use(ctx context.Context, secret string) {
	key, now := keyOf(secret), time.Now()
	t.mu.Lock()
	s, exists := t.byKey[key]
	isDue := exists && s.isLive(t.Lifetimes, now) && now.Sub(s.Used) >= t.UseInterval()/2
	if isDue {
		s.Used = now
		t.byKey[key] = s
	}
	t.mu.Unlock()
	if !isDue {
		return
	}
	t.store(ctx, func(tx *state.Txn) error {
		if tx.Get(key) == nil {
			return nil // Another gateway has ended it, or it was never stored.
		}
		return put(tx, key, s)
	})
}

// End removes a session.
func (t *Table) End(ctx context.Context, secret string) {
	key := keyOf(secret)
	t.revoke(func(other string, _ Session) bool { return other == key })
	t.store(ctx, func(tx *state.Txn) error {
		tx.Delete(key)
		return nil
	})
}

// EndUser ends the sessions of a full name. It does not block, and leaves their removal to the next Start.
func (t *Table) EndUser(name string) {
	t.revoke(func(_ string, s Session) bool { return s.User == name })
}

func (t *Table) revoke(chosen func(key string, s Session) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, s := range t.byKey {
		if chosen(key, s) {
			s.revoked = true
			t.byKey[key] = s
		}
	}
}
