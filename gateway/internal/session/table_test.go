package session

import (
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/store/disk"
)

// newState returns a state that cannot be written while isAway is set.
func newState(t *testing.T, isAway *atomic.Bool) *state.Store {
	e, err := embedded.Open(disk.NewMem(), embedded.DefaultOptions())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { e.Close() })
	s, err := state.Open(t.Context(), state.Options{Engine: e, Unfit: func() error {
		if isAway.Load() {
			return errors.New("away")
		}
		return nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func open(t *testing.T, s *state.Store) *Table {
	table, err := Open(s, Lifetimes{Idle: time.Hour, Total: 12 * time.Hour}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(table.Close)
	return table
}

func started(user, tenant string, ago time.Duration) Session {
	at := time.Now().Add(-ago)
	return Session{Holder: limit.Holder{User: user, Tenant: tenant}, Started: at, Used: at}
}

func has(table *Table, secret string) bool {
	found, _ := table.Find([]string{secret})
	return found != ""
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for ", what)
		}
	}
}

func TestLoginsAndLogoutsAreStoredOnceTheStateIsBack(t *testing.T) {
	t.Parallel()
	var isAway atomic.Bool
	s := newState(t, &isAway)
	here, elsewhere := open(t, s), open(t, s)
	before := here.Start("old", started("alice", "", 0))
	isAway.Store(true)
	here.End("old")
	if err := errors.Join(before, here.Start("new", started("alice", "", 0))); err != nil {
		t.Fatal(err)
	}
	if has(here, "old") || !has(here, "new") || !has(elsewhere, "old") {
		t.Fatal("the changes do not hold on their own server alone")
	}
	isAway.Store(false)
	await(t, "the other server to learn of both", func() bool { return !has(elsewhere, "old") && has(elsewhere, "new") })
}

// A user may come back with the very same credentials, as from an exported file.
func TestADeletedUsersSessionsLeaveTheState(t *testing.T) {
	t.Parallel()
	s := newState(t, new(atomic.Bool))
	table := open(t, s)
	if err := errors.Join(table.Start("a", started("alice", "", 0)), table.Start("b", started("bob", "", 0))); err != nil {
		t.Fatal(err)
	}
	table.EndUser("alice")
	await(t, "alice's session to go", func() bool { return s.Get(keyOf("a")) == nil })
	if !has(open(t, s), "b") {
		t.Error("bob's session has ended too")
	}
}

func TestAUserPushesOutOnlyItsOwnSessions(t *testing.T) {
	t.Parallel()
	table := open(t, newState(t, new(atomic.Bool)))
	table.byKey[keyOf("bob's")] = started("bob", "", 59*time.Minute)
	table.byKey[keyOf("expired")] = started("bob", "", 61*time.Minute)
	for i := range maxPerUser + 2 {
		if err := table.add(keyOf(fmt.Sprint(i)), started("alice", "", time.Duration(100-i)*time.Millisecond)); err != nil {
			t.Fatal(err)
		}
	}
	for secret, want := range map[string]bool{"expired": false, "0": false, "1": false, "2": true, "bob's": true} {
		if has(table, secret) != want {
			t.Errorf("the session %q is live: %v", secret, !want)
		}
	}
	if len(table.byKey) > maxPerUser+2 {
		t.Errorf("%d sessions are in memory", len(table.byKey))
	}
}

func TestATenantLeavesRoomForOthers(t *testing.T) {
	t.Parallel()
	table := open(t, newState(t, new(atomic.Bool)))
	for i := range limit.TenantShare(maxSessions) + 10 {
		table.byKey[keyOf(fmt.Sprint(i))] = started(fmt.Sprint("acme.", i), "acme", time.Minute)
	}
	before := table.countLive()
	if err := table.add("new", started("acme.new", "acme", 0)); !errors.Is(err, ErrNoRoom) {
		t.Errorf("a further member got %v", err)
	}
	if err := table.add("again", started("acme.7", "acme", 0)); err != nil || has(table, "7") {
		t.Errorf("a member who has a session kept it, or got %v", err)
	}
	if err := table.add("outside", started("admin", "", 0)); err != nil || table.countLive() != before+1 {
		t.Errorf("an outsider ended a session, or got %v", err)
	}
}
