package tenant

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/internal/tenancy"
)

// Member is a user's place in the tenant that its full name tells.
type Member struct {
	// Login is the member's short name, if it holds that: it comes first among those
	// who log in under it, and no outsider can have it.
	Login string `json:"login,omitempty"`
	// Rank orders the members of different tenants who have one short name, oldest first.
	Rank  int  `json:"rank,omitempty"`
	Owner bool `json:"owner,omitempty"`
	// Assigned says that the user was put in the tenant from outside it. Only then does
	// Login also stand for the member in a certificate and in the operator's requests,
	// since an owner could otherwise capture an outsider by taking its name.
	Assigned bool `json:"assigned,omitempty"`
}

// Member returns the member of that full name.
func (t *Table) Member(full string) (Member, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	m, ok := t.members[full]
	return m, ok
}

// Members returns the full names of a tenant's members, or of all members for nil, sorted.
func (t *Table) Members(of *Tenant) (names []string) {
	t.mu.RLock()
	for name := range t.members {
		if of.Holds(name) {
			names = append(names, name)
		}
	}
	t.mu.RUnlock()
	slices.Sort(names)
	return names
}

// FullName returns the full name of the user who holds a login name.
func (t *Table) FullName(login string) string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if full, ok := t.logins[login]; ok {
		return full
	}
	return login
}

// AssignedName is FullName for the members that were put in their tenants from outside.
func (t *Table) AssignedName(login string) string {
	full := t.FullName(login)
	if m, _ := t.Member(full); m.Assigned {
		return full
	}
	return login
}

// Namesakes returns the full names of the members who have a short name, by rank.
// The caller must not modify the list.
func (t *Table) Namesakes(short string) []string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.namesakes[short]
}

// NextRank returns the rank for a new member of that short name.
func (t *Table) NextRank(short string) int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	others := t.namesakes[short]
	if len(others) == 0 {
		return 0
	}
	return t.members[others[len(others)-1]].Rank + 1
}

// placeNamesake needs the lock. It follows a member's addition, change or removal.
func (t *Table) placeNamesake(full string) {
	short := full[len(tenancy.PrefixOf(full)):]
	names := slices.DeleteFunc(slices.Clone(t.namesakes[short]), func(name string) bool { return name == full })
	if _, exists := t.members[full]; exists {
		at, _ := slices.BinarySearchFunc(names, full, func(a, b string) int {
			return cmp.Or(cmp.Compare(t.members[a].Rank, t.members[b].Rank), cmp.Compare(a, b))
		})
		names = slices.Insert(names, at, full)
	}
	t.namesakes[short] = names
	if len(names) == 0 {
		delete(t.namesakes, short)
	}
}

func (t *Table) setMember(full string, value []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.placeNamesake(full)
	if login := t.members[full].Login; t.logins[login] == full {
		delete(t.logins, login)
	}
	delete(t.members, full)
	if value == nil {
		return nil
	}
	var m Member
	if err := json.Unmarshal(value, &m); err != nil {
		return err
	}
	t.members[full] = m
	if m.Login != "" {
		t.logins[m.Login] = full
	}
	return nil
}

// PutMember stores a member.
func PutMember(tx *state.Txn, full string, m Member) { putJSON(tx, tenancy.MemberKeys+full, m) }

// DeleteMember removes a member.
func DeleteMember(tx *state.Txn, full string) { tx.Delete(tenancy.MemberKeys + full) }
