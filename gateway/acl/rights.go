package acl

import (
	"net/netip"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/tenant"
)

// Anonymous is the user of a client that has not logged in, where that is allowed.
const Anonymous = engine.Anonymous

// Rights is what one user may do from one address.
//
// A member of a tenant has no right to a name outside it. Its rights to the cluster
// are rights to the tenant, and the guard keeps their use within that.
type Rights struct {
	table      *Table
	who        Identity
	principals []principal
	from       netip.Addr
	super      bool
}

// User returns the user's full name, without "User:".
func (r *Rights) User() string { return r.who.User }

// Tenant returns the user's tenant, or nil.
func (r *Rights) Tenant() *tenant.Tenant { return r.who.Tenant }

// From returns the client's address.
func (r *Rights) From() netip.Addr { return r.from }

// Super reports whether no ACL applies. That never holds for a member of a tenant.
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
	if r.who.Tenant != nil && !r.withinTenant(op, resource, name) {
		return false
	}
	r.table.mu.RLock()
	defer r.table.mu.RUnlock()
	if r.who.Owner {
		return !r.table.suspended(resource)
	}
	v := r.weigh(op, pattern{resource, literal, name})
	return v.allowed && !v.denied
}

// withinTenant reports whether any member could have a right. CLUSTER_ACTION is for brokers.
func (r *Rights) withinTenant(op kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) bool {
	if r.who.Tenant.Deleted() {
		return false
	}
	if resource == kmsg.ACLResourceTypeCluster {
		return op != kmsg.ACLOperationClusterAction
	}
	return r.who.Tenant.Holds(name)
}

// Topic is Allows for a topic.
func (r *Rights) Topic(op kmsg.ACLOperation, name string) bool {
	return r.Allows(op, kmsg.ACLResourceTypeTopic, name)
}

// Cluster is Allows for the cluster.
func (r *Rights) Cluster(op kmsg.ACLOperation) bool {
	return r.Allows(op, kmsg.ACLResourceTypeCluster, ClusterName)
}

// weigh consults the bindings that cover everything that p does.
func (r *Rights) weigh(op kmsg.ACLOperation, p pattern) (v verdict) {
	for _, who := range r.principals {
		g := r.grantsTo(who)
		if g == nil {
			continue
		}
		consult := func(covering pattern) {
			wasAllowed := v.allowed
			v.weigh(g.byPattern[covering], op, r.from)
			if who.foreign && !r.who.Tenant.Holds(covering.name) {
				v.allowed = wasAllowed
			}
		}
		consult(p)
		consult(pattern{p.resource, literal, wildcard})
		for n := range g.prefixLengths {
			if n <= len(p.name) {
				consult(pattern{p.resource, prefixed, p.name[:n]})
			}
		}
	}
	return v
}

// AnyTopic reports whether there could be a topic to which the user may do op.
func (r *Rights) AnyTopic(op kmsg.ACLOperation) bool { return r.Any(op, kmsg.ACLResourceTypeTopic) }

// Any is AnyTopic for any kind of resource that has names.
func (r *Rights) Any(op kmsg.ACLOperation, resource kmsg.ACLResourceType) bool {
	if r.super || r.who.Owner {
		return r.Allows(op, resource, r.who.Tenant.Full(wildcard))
	}
	r.table.mu.RLock()
	defer r.table.mu.RUnlock()
	for _, who := range r.principals {
		g := r.grantsTo(who)
		if g == nil {
			continue
		}
		for p := range g.byPattern {
			if p.resource != resource {
				continue
			}
			if v := r.weigh(op, p); v.allowed && !v.denied {
				return true
			}
		}
	}
	return false
}
