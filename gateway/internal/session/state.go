package session

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/sluice/sluice/engine/state"
)

const (
	keyPrefix = state.SessionKeys
	// statePatience is how long a request waits for the state before it goes on without.
	statePatience = 5 * time.Second
	retryInterval = 2 * time.Second
)

// DeleteAll ends every session of a state that no Table has open.
func DeleteAll(ctx context.Context, s *state.Store) error {
	return s.Update(ctx, func(tx *state.Txn) error {
		for _, e := range tx.List(keyPrefix) {
			tx.Delete(e.Key)
		}
		return nil
	})
}

func (t *Table) apply(changes []state.Entry) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range changes {
		if c.Value == nil {
			delete(t.byKey, c.Key)
			continue
		}
		s := Session{revoked: t.byKey[c.Key].revoked}
		if err := json.Unmarshal(c.Value, &s); err != nil {
			return fmt.Errorf("key %q: %w", c.Key, err)
		}
		t.byKey[c.Key] = s
	}
	return nil
}

// save brings the state in line with memory. It takes no request's context, since a logout must not
// depend on the page staying open. Once it has failed, nobody waits for the state until a retry succeeds.
func (t *Table) save() {
	if t.isRetrying.Load() {
		return
	}
	err := t.write()
	if err == nil || t.ctx.Err() != nil || t.isRetrying.Swap(true) {
		return
	}
	t.logger.Warn("logins to the console and logouts hold only on this server until they can be stored", "error", err)
	go t.retry()
}

func (t *Table) retry() {
	for {
		select {
		case <-time.After(retryInterval):
		case <-t.ctx.Done():
			return
		}
		if t.write() == nil {
			t.logger.Info("the console's sessions are stored again")
			t.isRetrying.Store(false)
			t.save() // What changed during that write was left to this goroutine.
			return
		}
	}
}

func (t *Table) write() error {
	ctx, cancel := context.WithTimeout(t.ctx, statePatience)
	defer cancel()
	select {
	case t.writing <- struct{}{}:
		defer func() { <-t.writing }()
		return t.state.Update(ctx, t.putChanges)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// putChanges runs once the state has been read to its end. So it neither
// stores a session that another gateway has ended, nor takes one that is used there for idle.
func (t *Table) putChanges(tx *state.Txn) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for key, s := range t.byKey {
		switch {
		case !s.isLive(t.Lifetimes, now):
			tx.Delete(key)
		case s.unsaved:
			value, err := json.Marshal(s)
			if err != nil {
				return err
			}
			tx.Put(key, value)
		}
	}
	return nil
}

// catchUp reads what other gateways have stored. Anybody can bring it about, so
// all who wait for it share one read.
func (t *Table) catchUp() {
	if t.isRetrying.Load() {
		return
	}
	asked := time.Now()
	t.syncing.Lock()
	defer t.syncing.Unlock()
	if t.synced.After(asked) {
		return
	}
	t.synced = time.Now()
	ctx, cancel := context.WithTimeout(t.ctx, statePatience)
	defer cancel()
	_ = t.state.Sync(ctx) // If it fails, what is known here has to do.
}
