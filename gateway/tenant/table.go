package tenant

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/tenancy"
)

// MaxTenants bounds the tenants, which every gateway holds in memory.
const MaxTenants = 10_000

// Table is the tenants and their members. Its methods may be called concurrently.
type Table struct {
	// Limit shows MaxTenants.
	Limit *limit.Limit

	// tenants is replaced as a whole, so that a request takes no lock to read it.
	tenants atomic.Pointer[index]

	mu sync.RWMutex
	// members is by full name, and logins leads from each Member.Login to that.
	members map[string]Member
	logins  map[string]string
	// namesakes leads from a short name to the full ones, by rank. Its lists are never modified.
	namesakes map[string][]string
	onChange  []func()
	onCreate  []func(*Tenant)
}

type index struct{ byName, byPrefix map[string]*Tenant }

// Open loads the tenants, and follows them from then on.
func Open(s *state.Store) (*Table, error) {
	t := &Table{members: map[string]Member{}, logins: map[string]string{}, namesakes: map[string][]string{}}
	t.tenants.Store(&index{map[string]*Tenant{}, map[string]*Tenant{}})
	t.Limit = limit.New("tenants", MaxTenants, t.Len)
	return t, s.Watch(tenancy.StatePrefix, t.apply)
}

// Len counts the tenants.
func (t *Table) Len() int { return len(t.tenants.Load().byName) }

// Named returns a tenant, or nil if there is none of that name.
func (t *Table) Named(name string) *Tenant { return t.tenants.Load().byName[name] }

// Of returns the tenant of a full name, or nil if the name is outside all of them.
// A nil Table has no tenants.
func (t *Table) Of(full string) *Tenant {
	if t == nil || t.Len() == 0 {
		return nil
	}
	return t.tenants.Load().byPrefix[tenancy.PrefixOf(full)]
}

// All returns the tenants, sorted by name.
func (t *Table) All() []*Tenant {
	return slices.SortedFunc(maps.Values(t.tenants.Load().byName), func(a, b *Tenant) int { return strings.Compare(a.name, b.name) })
}

// OwnerOf is Of for the schema registry: it returns the tenant's name and prefix.
func (t *Table) OwnerOf(full string) (name, prefix string) {
	owner := t.Of(full)
	return owner.Name(), owner.Prefix()
}

// Prefixes returns the tenants' prefixes, sorted.
func (t *Table) Prefixes() []string { return slices.Sorted(maps.Keys(t.tenants.Load().byPrefix)) }

// OnChange has changed called after each change to tenants or members, on any
// gateway. It must not block.
func (t *Table) OnChange(changed func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.onChange = append(t.onChange, changed)
}

// OnCreate has created called with each new tenant, on any gateway, before a look-up
// finds it. It must not block.
func (t *Table) OnCreate(created func(*Tenant)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.onCreate = append(t.onCreate, created)
}

func (t *Table) apply(changes []state.Entry) error {
	var next *index
	for _, c := range changes {
		var err error
		if name, ok := strings.CutPrefix(c.Key, tenancy.RecordKeys); ok {
			if next == nil {
				now := t.tenants.Load()
				next = &index{maps.Clone(now.byName), maps.Clone(now.byPrefix)}
			}
			err = next.set(name, c.Value)
		} else if name, ok := strings.CutPrefix(c.Key, tenancy.MemberKeys); ok {
			err = t.setMember(name, c.Value)
		}
		if err != nil {
			return fmt.Errorf("key %q: %w", c.Key, err)
		}
	}
	if next != nil {
		t.publish(next)
	}
	t.mu.RLock()
	watchers := t.onChange
	t.mu.RUnlock()
	for _, changed := range watchers {
		changed()
	}
	return nil
}

func (t *Table) publish(next *index) {
	t.mu.RLock()
	watchers := t.onCreate
	t.mu.RUnlock()
	known := t.tenants.Load().byName
	for name, tenant := range next.byName {
		if known[name] == tenant {
			continue
		}
		for _, created := range watchers {
			created(tenant)
		}
	}
	t.tenants.Store(next)
}

func (x *index) set(name string, value []byte) error {
	record := &Record{Deleted: true}
	if value != nil {
		record = new(Record)
		if err := json.Unmarshal(value, record); err != nil {
			return err
		}
	}
	old := x.byName[name]
	if old != nil && old.prefix == record.Prefix && old.id == record.ID && (record.Deleted || !old.Deleted()) {
		old.record.Store(record)
		return nil
	}
	if old != nil {
		// Whoever still holds the old tenant must not get into a later one of its name.
		old.record.Store(&Record{Prefix: old.prefix, Deleted: true})
		delete(x.byName, name)
		if x.byPrefix[old.prefix] == old {
			delete(x.byPrefix, old.prefix)
		}
	}
	if value != nil {
		created := New(name, *record)
		x.byName[name], x.byPrefix[record.Prefix] = created, created
	}
	return nil
}

// Put stores a tenant's record, under the ID that it has or else a new one.
func Put(tx *state.Txn, name string, r Record) {
	stored := Record{ID: rand.Text()}
	_ = json.Unmarshal(tx.Get(tenancy.RecordKeys+name), &stored) // It fails only if there is none.
	r.ID = stored.ID
	putJSON(tx, tenancy.RecordKeys+name, r)
}

// Delete removes a tenant's record, which frees its prefix.
func Delete(tx *state.Txn, name string) { tx.Delete(tenancy.RecordKeys + name) }

func putJSON(tx *state.Txn, key string, value any) {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err) // Only strings, numbers and booleans are stored.
	}
	tx.Put(key, encoded)
}
