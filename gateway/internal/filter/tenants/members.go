package tenants

import (
	"context"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/gateway/internal/refusal"
	"github.com/sluice/sluice/gateway/tenant"
	"github.com/sluice/sluice/internal/tenancy"
)

func noSuchMember(name string) error {
	return refusal.New(kerr.ResourceNotFound, "the user %.300q is in no tenant", name)
}

// describeMembers describes a member under its full name, or for "" all that a client in home may see.
func (m *manager) describeMembers(home *tenant.Tenant, name string) (found []description, err error) {
	names := []string{m.Tenants.AssignedName(name)}
	if name == "" {
		names = m.Tenants.Members(home)
	}
	for _, full := range names {
		member, exists := m.Tenants.Member(full)
		if !exists && name != "" {
			return nil, noSuchMember(name)
		}
		// Whether a member holds its short name tells of other tenants' users.
		login := member.Login
		if login == "" || home != nil {
			login = full
		}
		settings := map[string]string{tenancy.InTenant: m.Tenants.Of(full).Name(), tenancy.Owner: strconv.FormatBool(member.Owner)}
		facts := map[string]string{tenancy.Login: login}
		if home == nil {
			facts[tenancy.AddedByOwner] = strconv.FormatBool(!member.Assigned)
		}
		found = append(found, description{full, settings, facts})
	}
	return found, nil
}

// alterMember adds, changes or deletes a member for a client in the tenant by, or outside all.
func (m *manager) alterMember(ctx context.Context, by *tenant.Tenant, c change) error {
	for name := range c.configs {
		if name != tenancy.InTenant && name != tenancy.Owner && name != tenancy.Deleted && name != tenancy.AddedByOwner {
			return refusal.New(kerr.InvalidConfig, "a member has no setting %.100q", name)
		}
	}
	owner, err := c.flag(tenancy.Owner)
	if err != nil {
		return err
	}
	deleted, err := c.flag(tenancy.Deleted)
	if err != nil {
		return err
	}
	byOwner, err := c.flag(tenancy.AddedByOwner)
	if err != nil {
		return err
	}
	asOperator := by == nil && (byOwner == nil || !*byOwner)
	return m.update(ctx, c, func(tx *state.Txn) error {
		home, full, err := m.placeOf(by, c)
		if err != nil {
			return err
		}
		member, exists := m.Tenants.Member(full)
		if owner != nil {
			member.Owner = *owner
		}
		// Making a member an owner must not let its name stand for an outsider's certificate.
		assigns := asOperator && (!exists || c.configs[tenancy.InTenant] != nil)
		member.Assigned = member.Assigned || assigns
		roster := m.Users.Roster(tx)
		switch {
		case deleted != nil && *deleted && !exists:
			return noSuchMember(c.name)
		case deleted != nil && *deleted:
			roster.Remove(full)
		case assigns && m.ACLs.IsSuperuser(c.name):
			return refusal.Invalid("%s is a superuser, and no member of a tenant can be one", c.name)
		case exists && assigns && full != c.name && m.Users.IsStored(c.name):
			// An operator who means to move the outsider must not be told that it is in the tenant.
			return refusal.New(kerr.DuplicateResource, "%q is both a user outside all tenants and another in %s; "+
				"to change the member, give its full name, %q, and to move the outsider, delete the member first", c.name, home.Name(), full)
		case exists && assigns:
			roster.Put(home, full, member)
		case exists:
			tenant.PutMember(tx, full, member)
		default:
			if full != c.name {
				roster.Move(c.name, full)
			}
			return roster.Add(home, full, member)
		}
		return nil
	})
}

// placeOf returns the tenant and the full name of the user that a change is about.
// A member's request has full names already.
func (m *manager) placeOf(by *tenant.Tenant, c change) (home *tenant.Tenant, full string, err error) {
	wanted := c.configs[tenancy.InTenant]
	if wanted == nil {
		full = m.Tenants.AssignedName(c.name)
		if m.Tenants.Of(full) == nil {
			return nil, "", noSuchMember(c.name)
		}
		return m.Tenants.Of(full), full, nil
	}
	home = m.Tenants.Named(*wanted)
	switch present := m.Tenants.Of(c.name); {
	case home == nil || by != nil && home != by:
		return nil, "", noSuchTenant(*wanted)
	case present == home:
		return home, c.name, nil
	case by != nil:
		return nil, "", noSuchMember(c.name)
	case present != nil:
		return nil, "", refusal.Invalid("%.300q is a name in the tenant %s", c.name, present.Name())
	}
	return home, home.Full(c.name), nil
}
