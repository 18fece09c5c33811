package statefile

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Options say how far a plan goes.
type Options struct {
	// Prune deletes what the file does not have.
	Prune bool
}

// Action is what a Change does.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// Change is one line of a plan.
type Change struct {
	Action Action `json:"action"`
	// Kind is tenant, topic, records, user, acl, quota, schema or subject.
	Kind    string   `json:"kind"`
	Name    string   `json:"name"`
	Details []string `json:"details,omitempty"`
}

func (c Change) String() string {
	line := fmt.Sprintf("%s %s %s", c.Action, c.Kind, c.Name)
	if len(c.Details) > 0 {
		line += ": " + strings.Join(c.Details, ", ")
	}
	return line
}

// Plan is what it takes to make one server match a file.
type Plan struct {
	// Changes is empty if the server matches.
	Changes []Change
	// Notes say what is left alone, and why.
	Notes []string

	problems
	file *File
	have *snapshot
	// tenantsByPrefix holds the tenants as they will be.
	tenantsByPrefix map[string]*tenant
	// newLimits has the tenants whose limits change before their topics do.
	newLimits map[*tenant]bool
	// lostRace has the topics that another created first, such as a gateway that starts with the same file.
	lostRace map[string]bool
	// quotas are the file's, under the names that the server will keep them.
	quotas  map[entity]*quota
	schemas *schemaPlan
	steps   []step
	// needs has the rights that the steps take, by topic, and lacks those to the cluster that were found missing.
	needs map[string][]need
	lacks map[string]bool
}

// A step reports what the server refuses as problems, and returns other failures.
type step func(context.Context) error

func newPlan(f *File, have *snapshot) *Plan {
	p := &Plan{
		problems: problems{file: f.name}, file: f, have: have, tenantsByPrefix: map[string]*tenant{}, newLimits: map[*tenant]bool{},
		lostRace: map[string]bool{}, needs: map[string][]need{}, lacks: map[string]bool{},
	}
	maps.Copy(p.tenantsByPrefix, have.tenantsByPrefix)
	return p
}

// Plan compares the file with a server, and finds what cannot be done. It changes nothing.
func (f *File) Plan(ctx context.Context, server Server, options Options) (*Plan, error) {
	if options.Prune && f.isBlank {
		return nil, fmt.Errorf("%s is empty, as after an export that failed; to prune everything, put a comment in it", f.name)
	}
	have, err := takeSnapshot(ctx, server, func(topic string) bool { return options.Prune || f.topics[topic] != nil })
	if err != nil {
		return nil, err
	}
	p := newPlan(f, have)
	p.checkRights()
	if server.Registry == nil {
		for _, s := range f.subjects {
			p.addf(s.line, "schemas need the server's HTTP listener")
		}
	}
	if err := p.err(); err != nil {
		return nil, err
	}
	if err := p.loadSchemas(ctx, options.Prune); err != nil {
		return nil, err
	}
	// Tenants come first, to get their prefixes. What could take a right from the caller comes last.
	parts := []step{p.planTenants, p.schemas.plan, p.planTopics, p.planSeeds, p.planExemptTenants, p.planUsers, p.planQuotas, p.planACLs}
	if options.Prune {
		p.Notes = have.unseen()
		parts = append(parts, p.pruneTopics, p.schemas.prune, p.pruneQuotas, p.pruneUsers, p.pruneTenants, p.pruneACLs)
	}
	for _, part := range append(parts, p.checkNeeds) {
		if err := part(ctx); err != nil {
			return nil, err
		}
	}
	if err := p.err(); err != nil {
		return nil, err
	}
	return p, nil
}

// Deletions counts the changes that delete something.
func (p *Plan) Deletions() (n int) {
	for _, c := range p.Changes {
		if c.Action == Delete {
			n++
		}
	}
	return n
}

// Apply makes the changes, and can be called once. If it fails, those made so far
// stay, and a new plan has the rest.
func (p *Plan) Apply(ctx context.Context) error {
	for _, step := range p.steps {
		if err := step(ctx); err != nil {
			return err
		}
		if err := p.err(); err != nil {
			return err
		}
	}
	return nil
}

// checkRights refuses the kinds of entries that cannot be compared with the server.
func (p *Plan) checkRights() {
	f := p.file
	first := map[string]int{}
	note := func(kind string, line int) {
		if first[kind] == 0 || line < first[kind] {
			first[kind] = line
		}
	}
	for _, t := range f.tenants {
		note(kindTenants, t.line)
	}
	for _, line := range f.assumed {
		note(kindTenants, line)
	}
	for _, u := range f.users {
		note(kindUsers, u.line)
	}
	for _, line := range f.acls {
		note(kindACLs, line)
	}
	for _, q := range f.quotas {
		note(kindQuotas, q.line)
	}
	for kind, line := range byName[int](first).sorted() {
		switch {
		case p.have.hidden[kind] != nil:
			p.addf(line, "this login may not list the %s: %w", kind, p.have.hidden[kind])
		case !p.have.self.Logins && (kind == kindTenants || kind == kindACLs):
			p.addf(line, "%s need logins, which are off on this server; start it with SLUICE_ADMIN_PASSWORD", kind)
		case p.have.self.Tenant != "" && kind == kindTenants:
			p.addf(line, "this login is in the tenant %s, so its file has short names and no tenants", p.have.self.Tenant)
		}
	}
}

func (p *Plan) change(action Action, kind, name string, details ...string) {
	p.Changes = append(p.Changes, Change{action, kind, name, details})
}

func (p *Plan) notef(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func (p *Plan) later(s step) { p.steps = append(p.steps, s) }

// validateThen has the server validate some requests now, and makes them for real later.
func (p *Plan) validateThen(ctx context.Context, send func(ctx context.Context, validateOnly bool) error) error {
	p.later(func(ctx context.Context) error { return send(ctx, false) })
	return send(ctx, true)
}

// alter returns what sends edits to the server, and gives each refusal to refused.
func (p *Plan) alter(kind kmsg.ConfigResourceType, changes byName[edits], refused func(name string, err error)) func(context.Context, bool) error {
	return func(ctx context.Context, validateOnly bool) error {
		refusals, err := p.have.alter(ctx, kind, changes, validateOnly)
		for name, refusal := range refusals.sorted() {
			refused(name, refusal)
		}
		return err
	}
}

// cannotDelete reports the refusals to delete things of one kind.
func (p *Plan) cannotDelete(kind string) func(name string, err error) {
	return func(name string, err error) { p.addf(0, "delete the %s %q: %w", kind, name, err) }
}
