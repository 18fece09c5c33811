package statefile

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/tenancy"
)

// userChanges are the requests that a plan makes about users.
type userChanges struct {
	limits, members byName[edits]
	// An outsider gets its password first, since a member may take its name while that is free.
	outsiderPasswords, memberPasswords byName[*password]
}

func newUserChanges() userChanges {
	return userChanges{byName[edits]{}, byName[edits]{}, byName[*password]{}, byName[*password]{}}
}

func (p *Plan) planUsers(ctx context.Context) error {
	outdated, err := p.outdatedPasswords(ctx)
	if err != nil {
		return fmt.Errorf("compare the passwords: %w", err)
	}
	holders := map[string]*user{}
	for _, have := range p.have.users {
		holders[have.login] = have
	}
	c := newUserChanges()
	for name, want := range p.file.users.sorted() {
		if holder := holders[name]; holder != nil && p.have.users[name] == nil {
			p.addf(want.line, "a tenant's user logs in as %q; to mean that one, give its tenant, or its full name %q", name, holder.name)
			continue
		}
		p.planUser(want, outdated[name], c)
	}
	if len(c.outsiderPasswords) > 0 && !p.have.self.Logins {
		p.notef("Logins are off, so these users have no effect, and the server will not start again without SLUICE_ADMIN_PASSWORD or --allow-anonymous.")
	}
	refused := func(name string, err error) {
		want := p.file.users[name]
		p.addf(blame(err, want.limits.settings, want.line), "user %.300q: %w", name, err)
	}
	if err := p.validateThen(ctx, p.alter(tenancy.UserLimits, c.limits, refused)); err != nil {
		return err
	}
	// Members cannot be validated, since their tenants may be yet to come.
	p.later(func(ctx context.Context) error { return p.setPasswords(ctx, c.outsiderPasswords, refused) })
	p.later(func(ctx context.Context) error { return p.alter(tenancy.Member, c.members, refused)(ctx, false) })
	p.later(func(ctx context.Context) error { return p.setPasswords(ctx, c.memberPasswords, refused) })
	return nil
}

func (p *Plan) planUser(want *user, passwordChanged bool, c userChanges) {
	name, home := want.name, tenantOf(p.tenantsByPrefix, want.name)
	action, have := Update, p.have.users[name]
	if have == nil {
		action, have = Create, new(user)
	}
	if action == Create && (home != nil || !want.noPassword) {
		if err := checkUserName(strings.TrimPrefix(name, home.namePrefix()), want.noPassword); err != nil {
			p.addf(want.line, "%w", err)
		}
	}
	changed := editsBetween(have.limits.settings, want.limits.settings)
	details, passwords := describeEdits(have.limits.settings, changed), c.outsiderPasswords
	switch {
	case home == nil && want.owner:
		p.addf(want.line, "the user %q is in no tenant, so it cannot be an owner", name)
	case home != nil && len(want.limits.settings) > 0:
		p.addf(want.line, "the user %q is in the tenant %s, whose limits hold for it", name, home.name)
	case want.noPassword && len(have.mechanisms) > 0:
		p.addf(want.line, "the user %q has a password; to take that away, delete the user first", name)
	case have.owner && !want.owner && name == p.have.self.User:
		p.addf(want.line, "this login is %q, and would lock itself out; add owner = true", name)
	case len(changed) > 0:
		c.limits[name] = changed
	}
	if home != nil {
		passwords = c.memberPasswords
		if !have.isMember || have.owner != want.owner {
			c.members[name] = membership(home, have, want)
			details = append(details, fmt.Sprintf("%s of the tenant %s", roles[want.owner], home.name))
		}
	}
	switch {
	case want.noPassword:
	case want.password != nil && (passwordChanged || len(have.mechanisms) == 0):
		passwords[name] = want.password
		details = append(details, "set its password")
	case len(have.mechanisms) == 0:
		passwords[name] = unknownPassword()
		details = append(details, "it cannot log in until it is given a password")
	}
	if len(details) > 0 {
		p.needAlter(want.line, kindUsers)
		p.change(action, "user", name, details...)
	}
}

var roles = map[bool]string{false: "a member", true: "an owner"}

func membership(home *tenant, have, want *user) edits {
	configs := edits{tenancy.Owner: new(strconv.FormatBool(want.owner))}
	if !have.isMember {
		configs[tenancy.InTenant] = &home.name
		configs[tenancy.AddedByOwner] = new(strconv.FormatBool(want.addedByOwner))
	}
	return configs
}

func (p *Plan) pruneUsers(ctx context.Context) error {
	members, unlimited := byName[edits]{}, byName[edits]{}
	deletions := map[int8][]kmsg.AlterUserSCRAMCredentialsRequestDeletion{}
	for name, have := range p.have.users.sorted() {
		if p.file.users[name] != nil {
			continue
		}
		if name == p.have.self.User {
			p.notef("The user %s is kept, since it is this login.", name)
			continue
		}
		p.needAlter(0, kindUsers)
		p.change(Delete, "user", name)
		if len(have.limits.settings) > 0 {
			unlimited[name] = editsBetween(have.limits.settings, nil)
		}
		if have.isMember {
			members[name] = edits{tenancy.Deleted: new("true")}
			continue
		}
		for _, m := range have.mechanisms {
			deletions[m] = append(deletions[m], kmsg.AlterUserSCRAMCredentialsRequestDeletion{Name: name, Mechanism: m})
		}
	}
	refused := p.cannotDelete("user")
	p.later(func(ctx context.Context) error {
		for _, m := range mechanisms {
			for batch := range slices.Chunk(deletions[m.number], batchSize) {
				if err := p.alterCredentials(ctx, &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: batch}, refused); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err := p.validateThen(ctx, p.alter(tenancy.UserLimits, unlimited, refused)); err != nil {
		return err
	}
	return p.validateThen(ctx, p.alter(tenancy.Member, members, refused))
}
