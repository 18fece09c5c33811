package acl

import (
	"net/netip"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// Anonymous is the user of a client that has not logged in, where that is allowed.
const Anonymous = "ANONYMOUS"

// Rights is what one user may do from one address.
type Rights struct {
	table *Table
	user  string
	from  netip.Addr
	super bool
}

// Rights returns a view that follows later changes to the ACLs.
func (t *Table) Rights(user string, from netip.Addr) *Rights {
	return &Rights{t, user, from.Unmap().WithZone(""), !t.options.Enforce || slices.Contains(t.options.Superusers, user)}
}

// User returns the user's name, without "User:".
func (r *Rights) User() string { return r.user }

// From returns the client's address.
func (r *Rights) From() netip.Addr { return r.from }

// Super reports whether no ACL applies.
func (r *Rights) Super() bool { return r.super }

// Reserved reports whether a topic or transactional id is the gateway's own. A
// dot counts as an underscore, since a topic of either spelling keeps the other
// from being created.
func Reserved(name string) bool {
	if len(name) < len(engine.ReservedPrefix) {
		return false
	}
	for i, c := range []byte(engine.ReservedPrefix) {
		if name[i] != c && (c != '_' || name[i] != '.') {
			return false
		}
	}
	return true
}

// Allows reports whether the user may do op to a resource.
func (r *Rights) Allows(op kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) bool {
	if (resource == kmsg.ACLResourceTypeTopic || resource == kmsg.ACLResourceTypeTransactionalId) && Reserved(name) {
		return false
	}
	if r.super {
		return true
	}
	r.table.mu.RLock()
	defer r.table.mu.RUnlock()
	v := r.weigh(op, pattern{resource, literal, name})
	return v.allowed && !v.denied
}

// Topic is Allows for a topic.
func (r *Rights) Topic(op kmsg.ACLOperation, name string) bool {
	return r.Allows(op, kmsg.ACLResourceTypeTopic, name)
}

// Cluster is Allows for the cluster.
func (r *Rights) Cluster(op kmsg.ACLOperation) bool {
	return r.Allows(op, kmsg.ACLResourceTypeCluster, ClusterName)
}

func (r *Rights) grants() [2]*grants {
	return [2]*grants{r.table.byUser[r.user], r.table.byUser[wildcard]}
}

// weigh consults the bindings that cover everything that p does.
func (r *Rights) weigh(op kmsg.ACLOperation, p pattern) (v verdict) {
	for _, g := range r.grants() {
		if g == nil {
			continue
		}
		v.weigh(g.byPattern[p], op, r.from)
		v.weigh(g.byPattern[pattern{p.resource, literal, wildcard}], op, r.from)
		for n := range g.prefixLengths {
			if n <= len(p.name) {
				v.weigh(g.byPattern[pattern{p.resource, prefixed, p.name[:n]}], op, r.from)
			}
		}
	}
	return v
}

// AnyTopic reports whether there could be a topic to which the user may do op.
func (r *Rights) AnyTopic(op kmsg.ACLOperation) bool {
	if r.super {
		return true
	}
	r.table.mu.RLock()
	defer r.table.mu.RUnlock()
	for _, g := range r.grants() {
		if g == nil {
			continue
		}
		for p := range g.byPattern {
			if p.resource != kmsg.ACLResourceTypeTopic {
				continue
			}
			if v := r.weigh(op, p); v.allowed && !v.denied {
				return true
			}
		}
	}
	return false
}
