package statefile

import (
	"cmp"
	"context"
	"errors"
	"slices"

	configs "github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/internal/tenancy"
)

// Check finds what Plan would on an empty server of that kind, as far as that needs no server.
func (f *File) Check(server tenancy.Server) error {
	have := &snapshot{self: tenancy.Self{Server: server, MayAlter: true, MayAlterConfigs: true}}
	p := newPlan(f, have)
	p.checkRights()
	for _, t := range f.tenants {
		p.tenantsByPrefix[t.prefix], p.newLimits[t] = t, !t.exempt
	}
	p.checkNewLimits()
	for _, t := range f.topics.sorted() {
		for name, c := range t.configs.sorted() {
			if _, err := configs.Topics.Normalize(name, c.value); err != nil && server.Embedded { // A cluster has configs of its own.
				p.addf(c.line, "topic %q: %w", t.name, err)
			}
		}
	}
	for _, u := range f.users.sorted() {
		p.planUser(u, false, newUserChanges())
	}
	ctx := context.Background() // Nothing is asked of a server.
	err := p.loadSchemas(ctx, false)
	if err := cmp.Or(err, p.schemas.plan(ctx), p.planSeeds(ctx)); err != nil {
		return err
	}
	p.found = slices.DeleteFunc(p.found, func(found problem) bool { return errors.Is(found.err, errNoReferent) })
	return p.err()
}

// RefuseUsers is for a server whose logins are off. It returns nil if the file has no users.
func (f *File) RefuseUsers() error {
	p := problems{file: f.name}
	for name, u := range f.users {
		p.addf(u.line, "the user %q needs logins, which are off on this server; start it with SLUICE_ADMIN_PASSWORD", name)
	}
	return p.err()
}
