package statefile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/tenancy"
)

type tenant struct {
	entry
	prefix string
	limits limits
	// exempt has the limits set after the tenant's contents are made.
	exempt bool
	// facts are the read-only configs of a tenant on the server.
	facts map[string]string
}

func usualPrefix(tenant string) string { return tenant + "." }

// namePrefix returns "" for nil, which is the outside.
func (t *tenant) namePrefix() string {
	if t == nil {
		return ""
	}
	return t.prefix
}

func (t *tenant) isBeingDeleted() bool { return t.facts[tenancy.Deleted] == "true" }

func readTenant(t *table) {
	name := t.requiredText("name")
	read := &tenant{
		entry: entry{name, t.line()}, prefix: cmp.Or(t.text("prefix"), usualPrefix(name)), limits: readLimits(t), exempt: t.flag("exempt_contents"),
	}
	if err := tenancy.CheckName(name); err != nil && name != "" {
		t.fail("name", "%w", err)
	}
	if t.file.prefixes[read.prefix] && t.file.tenants[name] == nil {
		t.fail("prefix", "another tenant has the prefix %.100q", read.prefix)
	}
	t.file.prefixes[read.prefix] = true
	addOnce(t, "tenant", t.file.tenants, read)
}

func (s *snapshot) loadTenants(ctx context.Context) error {
	found, err := s.records(ctx, tenancy.Tenant, []string{""})
	for name, r := range found {
		t := &tenant{entry: entry{name: name}, prefix: r.facts[tenancy.Prefix], limits: limitsOf(r.settings), facts: r.facts}
		if s.self.Tenant == "" {
			s.tenants[name] = t
		} else {
			t.prefix = "" // A member knows only short names.
		}
		s.tenantsByPrefix[t.prefix] = t
	}
	if isDenied(err) && s.self.Tenant != "" { // The configs that rules give its topics would look like drift.
		rules := settings{}
		for name, value := range s.self.TopicRules {
			rules[name] = setting{value: value}
		}
		s.tenantsByPrefix[""] = &tenant{entry: entry{name: s.self.Tenant}, limits: limitsOf(rules)}
	}
	return err
}

func (p *Plan) planTenants(ctx context.Context) error {
	for name, line := range byName[int](p.file.assumed).sorted() {
		if have := p.have.tenants[name]; have == nil {
			p.addf(line, "neither the file nor the server has a tenant %.100q", name)
		} else if have.prefix != usualPrefix(name) {
			p.addf(line, "the tenant %s has the prefix %q, so the file needs an entry for it that says so", name, have.prefix)
		}
	}
	changes := byName[edits]{}
	for name, want := range p.file.tenants.sorted() {
		p.tenantsByPrefix[want.prefix] = want
		action, have := Update, p.have.tenants[name]
		if have == nil {
			action, have = Create, new(tenant)
		}
		changed := editsBetween(have.limits.settings, want.limits.settings)
		if action == Update && len(changed) == 0 && have.prefix == want.prefix && !have.isBeingDeleted() {
			continue
		}
		p.change(action, "tenant", name, describeEdits(have.limits.settings, changed)...)
		if action == Create && want.exempt {
			clear(changed)
		} else {
			p.newLimits[want] = true
		}
		changed[tenancy.Prefix] = &want.prefix
		changes[name] = changed
	}
	return p.validateThen(ctx, p.alter(tenancy.Tenant, changes, p.tenantRefused))
}

// planExemptTenants sets the limits that planTenants has left out.
func (p *Plan) planExemptTenants(ctx context.Context) error {
	changes := byName[edits]{}
	for name, want := range p.file.tenants {
		if want.exempt && p.have.tenants[name] == nil {
			changes[name] = editsBetween(nil, want.limits.settings)
		}
	}
	return p.validateThen(ctx, p.alter(tenancy.Tenant, changes, p.tenantRefused))
}

func (p *Plan) tenantRefused(name string, err error) {
	want := p.file.tenants[name]
	p.addf(blame(err, want.limits.settings, want.line), "tenant %.100q: %w", name, err)
}

// keepsTenantOf is false for a name in a tenant that pruning would delete.
func (p *Plan) keepsTenantOf(name string) bool {
	prefix := tenantOf(p.have.tenantsByPrefix, name).namePrefix()
	return prefix == "" || p.file.prefixes[prefix]
}

func (p *Plan) pruneTenants(ctx context.Context) error {
	doomed := maps.Clone(p.have.tenants)
	maps.DeleteFunc(doomed, func(_ string, t *tenant) bool { return p.file.prefixes[t.prefix] })
	if len(doomed) == 0 {
		return nil
	}
	seen, err := p.countVisible(ctx)
	if err != nil {
		return err
	}
	changes := byName[edits]{}
	for name, t := range doomed.sorted() {
		var held []string
		wholly := true
		for _, kind := range []string{tenancy.Topics, tenancy.Groups, tenancy.Subjects} {
			count, _ := strconv.Atoi(t.facts[kind])
			wholly = wholly && count <= seen[kind+t.prefix]
			held = append(held, fmt.Sprintf("%s: %d", strings.TrimPrefix(kind, "holds."), count))
		}
		if !wholly {
			p.notef("The tenant %s is kept, since it holds things that this login cannot see.", name)
			continue
		}
		p.change(Delete, "tenant", name, "with all that it holds ("+strings.Join(held, ", ")+")")
		changes[name] = edits{tenancy.Deleted: new("true")}
	}
	return p.validateThen(ctx, p.alter(tenancy.Tenant, changes, p.cannotDelete("tenant")))
}

// countVisible counts what the caller sees, under a tenant's config for that count and its prefix.
func (p *Plan) countVisible(ctx context.Context) (map[string]int, error) {
	groups, err := kmsg.NewPtrListGroupsRequest().RequestWith(ctx, p.have.Kafka)
	if err != nil {
		return nil, fmt.Errorf("list the groups: %w", err)
	}
	seen := map[string]int{}
	for _, g := range groups.Groups {
		seen[tenancy.Groups+tenancy.PrefixOf(g.Group)]++
	}
	for name, t := range p.have.topics {
		if t.hidden == nil {
			seen[tenancy.Topics+tenancy.PrefixOf(name)]++
		}
	}
	for subject := range p.schemas.have.versions {
		seen[tenancy.Subjects+tenancy.PrefixOf(nameOf(subject))]++
	}
	return seen, nil
}
