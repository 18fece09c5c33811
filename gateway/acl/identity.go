package acl

import (
	"net/netip"
	"slices"

	"github.com/sluice/sluice/gateway/tenant"
)

// Identity is whose rights are asked about. Its names are full ones.
type Identity struct {
	User string
	// Groups are those that ACLs name as Group:NAME.
	Groups []string
	// Tenant is nil for a user outside all tenants, and Member is then zero.
	Tenant *tenant.Tenant
	tenant.Member
}

// principal is one of the names by which ACLs reach a user.
type principal struct {
	name string
	// bare is the name without "User:" or "Group:".
	bare string
	// foreign marks a name that a member shares with users outside its tenant. What
	// is denied to it holds, but what is allowed counts only if the ACL names the
	// tenant's prefix, so that rights meant for others open nothing in a tenant.
	foreign bool
}

func userPrincipal(name string) principal { return principal{name: userPrefix + name, bare: name} }

// Rights returns the rights of a user outside all tenants, who is in no group.
func (t *Table) Rights(user string, from netip.Addr) *Rights {
	return t.RightsOf(Identity{User: user}, from)
}

// RightsOf returns a view that follows later changes to the ACLs.
func (t *Table) RightsOf(who Identity, from netip.Addr) *Rights {
	r := &Rights{table: t, who: who, from: from.Unmap().WithZone("")}
	r.principals = []principal{userPrincipal(who.User), userPrincipal(who.Tenant.Full(wildcard))}
	for _, group := range who.Groups {
		r.principals = append(r.principals, principal{name: groupPrefix + group, bare: group})
	}
	if who.Tenant == nil {
		r.super = !t.options.Enforce || slices.Contains(t.options.Superusers, who.User)
		return r
	}
	r.principals = append(r.principals, principal{name: userPrefix + wildcard, foreign: true})
	if who.Login != "" {
		r.principals = append(r.principals, principal{name: userPrefix + who.Login, foreign: !who.Assigned})
	}
	return r
}

// grantsTo needs the table's lock. Owners write the ACLs of the names that start with
// their prefix, so those give nothing to an outsider whose certificate or token has one.
func (r *Rights) grantsTo(p principal) *grants {
	g := r.table.byPrincipal[p.name]
	if g != nil && r.who.Tenant == nil && r.table.options.Tenants.Of(p.bare) != nil {
		return nil
	}
	return g
}

// Principals returns those whose ACLs count for the user, as it would write them. There
// are none for a superuser or an owner, who needs no ACL.
func (r *Rights) Principals() (names []string) {
	if r.super || r.who.Owner {
		return nil
	}
	for _, p := range r.principals {
		if name, seen := ShortPrincipal(r.who.Tenant, p.name); seen {
			names = append(names, name)
		}
	}
	return names
}
