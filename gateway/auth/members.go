package auth

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/gateway/internal/refusal"
	"github.com/sluice/sluice/gateway/tenant"
)

// MaxTenantUsers keeps one tenant from using up MaxUsers.
const MaxTenantUsers = MaxUsers / 10

// Roster changes who is in which tenant, within one update of the state.
type Roster struct {
	users *Users
	tx    *state.Txn
	// sizes counts the members of the tenants that have been added to.
	sizes map[*tenant.Tenant]int
	// claimed holds the login names that this update has given out.
	claimed map[string]bool
}

// Roster returns the roster for an update.
func (u *Users) Roster(tx *state.Txn) *Roster {
	return &Roster{u, tx, map[*tenant.Tenant]int{}, map[string]bool{}}
}

// Add makes a new member of the user with that full name. m needs no Login or Rank.
func (r *Roster) Add(home *tenant.Tenant, full string, m tenant.Member) error {
	short, _ := home.Short(full)
	if err := checkName(short); err != nil {
		return err
	}
	if _, counted := r.sizes[home]; !counted {
		r.sizes[home] = len(r.users.tenants.Members(home))
	}
	if home.Deleted() {
		return refusal.New(kerr.PolicyViolation, "the tenant %s is being deleted", home.Name())
	}
	if r.sizes[home] >= MaxTenantUsers {
		return refusal.New(kerr.PolicyViolation, "the tenant already has %d users, which is the limit", MaxTenantUsers)
	}
	r.sizes[home]++
	m.Rank = r.users.tenants.NextRank(short)
	r.Put(home, full, m)
	return nil
}

// Put stores a member, and makes it the holder of its short name if that is free. Only
// the operator can put it ahead of other tenants' members who use that name already.
func (r *Roster) Put(home *tenant.Tenant, full string, m tenant.Member) {
	short, _ := home.Short(full)
	alone := len(r.users.tenants.Namesakes(short)) == 0
	if r.isFree(short) && (m.Assigned || alone && !isForTokens(short)) {
		m.Login, r.claimed[short] = short, true
	}
	tenant.PutMember(r.tx, full, m)
}

// isFree reports whether nobody holds a name, or could come to as a member of a tenant.
func (r *Roster) isFree(login string) bool {
	tenants := r.users.tenants
	return !r.claimed[login] && r.tx.Get(keyPrefix+login) == nil && tenants.FullName(login) == login && tenants.Of(login) == nil
}

// Move gives the credentials of a user outside all tenants, if there is one, to a full name.
func (r *Roster) Move(name, full string) {
	if credentials := r.tx.Get(keyPrefix + name); credentials != nil {
		r.tx.Put(keyPrefix+full, credentials)
		r.tx.Delete(keyPrefix + name)
	}
}

// Remove deletes a member with its credentials.
func (r *Roster) Remove(full string) {
	r.tx.Delete(keyPrefix + full)
	tenant.DeleteMember(r.tx, full)
}

// admit is for a user who gets a first credential from someone in the tenant by, or outside all.
func (r *Roster) admit(name string, by *tenant.Tenant) error {
	tenants := r.users.tenants
	if full := tenants.FullName(name); full != name || r.claimed[name] {
		return refusal.New(kerr.DuplicateResource, "a tenant's user logs in as %q; to change that user, give its full name, %q", name, full)
	}
	home := tenants.Of(name)
	if _, isMember := tenants.Member(name); home == nil || isMember {
		return nil
	}
	return r.Add(home, name, tenant.Member{Assigned: by == nil})
}

// Names calls visit with the name of each stored user.
func (u *Users) Names(visit func(string)) {
	u.mu.RLock()
	defer u.mu.RUnlock()
	for name := range u.stored {
		visit(name)
	}
}
