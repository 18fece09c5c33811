package session

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/limit"
)

func newTable() *Table {
	t := &Table{Lifetimes: Lifetimes{Idle: time.Hour, Total: 12 * time.Hour}, byKey: map[string]Session{}}
	t.Limit = limit.New("console_sessions", maxSessions, t.countLive)
	return t
}

func started(user, tenant string, ago time.Duration) Session {
	at := time.Now().Add(-ago)
	return Session{Holder: limit.Holder{User: user, Tenant: tenant}, Started: at, Used: at}
}

func TestAUserPushesOutOnlyItsOwnSessions(t *testing.T) {
	table := newTable()
	table.byKey["bob's"] = started("bob", "", 59*time.Minute)
	table.byKey["expired"] = started("bob", "", 61*time.Minute)
	var ended []string
	for i := range maxPerUser + 2 {
		more, err := table.add(fmt.Sprint(i), started("alice", "", time.Duration(100-i)*time.Millisecond))
		if err != nil {
			t.Fatal(err)
		}
		ended = append(ended, more...)
	}
	if !slices.Equal(ended, []string{"expired", "0", "1"}) || table.countLive() != maxPerUser+1 {
		t.Errorf("%q were ended, and %d are left", ended, table.countLive())
	}
}

func TestATenantLeavesRoomForOthers(t *testing.T) {
	table := newTable()
	for i := range limit.TenantShare(maxSessions) + 10 {
		table.byKey[fmt.Sprint(i)] = started(fmt.Sprint("acme.", i), "acme", time.Minute)
	}
	if _, err := table.add("new", started("acme.new", "acme", 0)); !errors.Is(err, ErrNoRoom) {
		t.Errorf("a further member got %v", err)
	}
	if ended, err := table.add("again", started("acme.7", "acme", 0)); err != nil || !slices.Equal(ended, []string{"7"}) {
		t.Errorf("a member who has a session ended %q, and got %v", ended, err)
	}
	if ended, err := table.add("outside", started("admin", "", 0)); err != nil || len(ended) > 0 {
		t.Errorf("an outsider ended %q, and got %v", ended, err)
	}
}
