package statefile

import (
	"cmp"
	"context"
	"errors"
	"slices"

	configs "github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/internal/tenancy"
)

// Check is for a file that a server is to start with. It finds what it can without that server.
// embedded says that the server is not in front of a cluster, which has configs of its own.
func (f *File) Check(logins, embedded bool) error {
	have := &snapshot{self: tenancy.Self{Logins: logins, MayAlter: true}}
	p := newPlan(f, have)
	p.checkRights()
	for _, t := range f.tenants {
		p.tenantsByPrefix[t.prefix], p.newLimits[t] = t, !t.exempt
	}
	p.checkNewLimits()
	for _, t := range f.topics.sorted() {
		for name, c := range t.configs.sorted() {
			if _, err := configs.Topics.Normalize(name, c.value); err != nil && embedded {
				p.addf(c.line, "topic %q: %w", t.name, err)
			}
		}
	}
	for _, u := range f.users.sorted() {
		p.planUser(u, false, newUserChanges())
		if !logins { // The server would store them, and then refuse to start again.
			p.addf(u.line, "users need logins, which are off on this server; start it with SLUICE_ADMIN_PASSWORD")
		}
	}
	ctx := context.Background() // Nothing is asked of a server.
	err := p.loadSchemas(ctx, false)
	if err := cmp.Or(err, p.schemas.plan(ctx), p.planSeeds(ctx)); err != nil {
		return err
	}
	p.found = slices.DeleteFunc(p.found, func(found problem) bool { return errors.Is(found.err, errNoReferent) })
	return p.err()
}
