package acl

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// reservedPrefixes are the spellings that Reserved knows.
var reservedPrefixes = spellings(engine.ReservedPrefix)

func spellings(name string) (all []string) {
	before, after, found := strings.Cut(name, "_")
	if !found {
		return []string{name}
	}
	for _, rest := range spellings(after) {
		all = append(all, before+"_"+rest, before+"."+rest)
	}
	return all
}

// ruled returns the names and prefixes that the user's ACLs mention within its tenant, and the tenant's prefix.
func (r *Rights) ruled(resource kmsg.ACLResourceType) []string {
	names := []string{r.who.Tenant.Prefix()}
	if r.super || r.who.Owner {
		return names
	}
	r.table.mu.RLock()
	defer r.table.mu.RUnlock()
	for _, who := range r.principals {
		g := r.grantsTo(who)
		if g == nil {
			continue
		}
		for p := range g.byPattern {
			if p.resource == resource && r.who.Tenant.Holds(p.name) {
				names = append(names, p.name)
			}
		}
	}
	return names
}

// TopicBoundaries returns the sorted names at which the user's rights to topics can
// change. If none of them starts with some text, all names that do are treated alike.
func (r *Rights) TopicBoundaries() []string {
	names := append(r.ruled(kmsg.ACLResourceTypeTopic), reservedPrefixes...)
	slices.Sort(names)
	return slices.Compact(names)
}

// Every reports whether the user may do op to every resource of a kind in its
// tenant, now or to come, apart from the gateway's own.
func (r *Rights) Every(op kmsg.ACLOperation, resource kmsg.ACLResourceType) bool {
	const unruled = "\x00" // It ends a name that only prefixes can cover.
	return !slices.ContainsFunc(r.ruled(resource), func(name string) bool {
		if resource == kmsg.ACLResourceTypeTopic && Reserved(name) {
			return false
		}
		return !r.Allows(op, resource, name) || !r.Allows(op, resource, name+unruled)
	})
}
