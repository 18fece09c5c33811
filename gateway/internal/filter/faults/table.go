package faults

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/refusal"
	"github.com/sluice/sluice/gateway/tenant"
	"github.com/sluice/sluice/internal/fault"
)

// maxFaults holds for each tenant, and for the outside, so that none can use up another's.
const maxFaults = 256

// ErrOff is the answer of a server that does not allow faults.
var ErrOff = refusal.New(kerr.PolicyViolation, "this server refuses faults; start it with allow_faults = true or SLUICE_ALLOW_FAULTS=true")

// Table has a server's faults, in memory alone. A nil Table is that of a server which
// does not allow any. Its methods act for a member of the tenant home, or for nil an outsider.
type Table struct {
	logins bool
	logger *slog.Logger

	mu sync.RWMutex
	// rules are in the order of their adding.
	rules []*rule
	// added counts the rules that there have ever been.
	added int
	// revoking has the members of the consumer protocol that were told to give up their partitions, and by when.
	revoking map[member]time.Time
	// rejoining has the classic members that were told to rebalance, until they join again.
	rejoining map[member]bool
}

// NewTable returns nil unless faults are allowed.
func NewTable(allowed, logins bool, logger *slog.Logger) *Table {
	if !allowed {
		return nil
	}
	return &Table{logins: logins, logger: logger, rejoining: map[member]bool{}, revoking: map[member]time.Time{}}
}

// Add returns the fault with its names spelt out. It does nothing if the id is taken.
func (t *Table) Add(home *tenant.Tenant, f fault.Fault) (fault.Fault, error) {
	if t == nil {
		return f, ErrOff
	}
	added, err := newRule(f, home)
	if err != nil {
		return f, err
	}
	if !t.logins && added.User != "" && added.User != engine.Anonymous {
		return f, refusal.Invalid("logins are off, so no client is the user %q; match a client id", added.User)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.removeLocked(func(r *rule) bool { return r.home.Deleted() })
	held := 0
	for _, r := range t.rules {
		if r.home != home {
			continue
		}
		if r.ID == f.ID {
			return r.describe(), nil
		}
		held++
	}
	if held >= maxFaults {
		return f, refusal.New(kerr.PolicyViolation, "there are %d faults already, counting the spent ones, which is the limit; clear some", held)
	}
	t.added++
	added.number = t.added
	t.rules = append(t.rules, added)
	t.logger.Warn("added a fault", "fault", added.ID, "matches", added.Matches(), "effect", added.Effect(), "times", added.Times)
	return added.Fault, nil
}

// visible reports whether a rule is among those that home sees and means by id. "" means all.
func (r *rule) visible(home *tenant.Tenant, id string) bool {
	return (home == nil || r.home == home) && (id == "" || r.ID == id) && !r.home.Deleted()
}

// List returns the fault of an id, or all for "", oldest first.
func (t *Table) List(home *tenant.Tenant, id string) (faults []fault.Fault, err error) {
	if t == nil {
		return nil, ErrOff
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, r := range t.rules {
		if r.visible(home, id) {
			faults = append(faults, r.describe())
		}
	}
	return faults, nil
}

// Clear ends the fault of an id, or all for "", and lets the requests that they delay go on.
func (t *Table) Clear(home *tenant.Tenant, id string) error {
	if t == nil {
		return ErrOff
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.removeLocked(func(r *rule) bool { return r.visible(home, id) }) == 0 && id != "" {
		return refusal.New(kerr.ResourceNotFound, "there is no fault %.255q", id)
	}
	return nil
}

func (t *Table) removeLocked(goes func(*rule) bool) (removed int) {
	t.rules = slices.DeleteFunc(t.rules, func(r *rule) bool {
		if !goes(r) {
			return false
		}
		removed++
		close(r.cleared)
		t.logger.Info("cleared a fault", "fault", r.ID, "hits", r.describe().Hits)
		return true
	})
	return removed
}

// concerning returns the rules that may hit a request, of those with a number above after, and the newest number.
func (t *Table) concerning(client *filter.Client, req *engine.Request, after int) (rules []*rule, newest int) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if len(t.rules) == 0 || req.ClientID == fault.ManagerID || manages(req.Body) {
		return nil, t.added
	}
	for _, r := range t.rules {
		if r.number > after && r.concerns(client, req) {
			rules = append(rules, r)
		}
	}
	return rules, t.added
}
