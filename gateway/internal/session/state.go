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
)

func put(tx *state.Txn, key string, s Session) error {
	value, err := json.Marshal(s)
	tx.Put(key, value)
	return err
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

// store goes on if its client leaves, since a logout must not depend on the page staying open.
func (t *Table) store(ctx context.Context, change func(*state.Txn) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statePatience)
	defer cancel()
	var err error
	select {
	case t.writing <- struct{}{}:
		err = t.state.Update(ctx, change)
		<-t.writing
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		t.logger.Warn("a change to a console session was not stored, and holds only on this server until it stops", "error", err)
	}
}

// catchUp reads what other gateways have stored. Anybody can bring it about, so
// all who wait for it share one read.
func (t *Table) catchUp(ctx context.Context) {
	asked := time.Now()
	t.syncing.Lock()
	defer t.syncing.Unlock()
	if t.synced.After(asked) {
		return
	}
	t.synced = time.Now()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statePatience)
	defer cancel()
	_ = t.state.Sync(ctx) // If it fails, what is known here has to do.
}
