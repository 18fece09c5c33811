// Package tenant knows the tenants and their members.
//
// A tenant is a prefix that its members never see. Its topics, groups, transactional
// ids, subjects and users have full names that start with it, and short names that do
// not. A prefix ends with its only dot, so none begins another, and a full name
// tells its tenant. It is usually the tenant's name and that dot.
//
// Look-ups do not block or allocate. Changes are made by the filter that answers
// the requests about tenants, inside an update of the gateway's state.
package tenant

import (
	"strings"
	"sync/atomic"
)

// Tenant is one tenant, from its creation to its deletion. A nil Tenant stands for
// the outside, whose prefix is empty.
type Tenant struct {
	name, prefix, id string
	record           atomic.Pointer[Record]
}

// Record is what is stored about a tenant. It is not modified.
type Record struct {
	Prefix string `json:"prefix"`
	// ID tells the tenant from earlier ones of its name. Put sets it.
	ID string `json:"id"`
	// Settings are the operator's, such as limits. This package gives them no meaning.
	Settings map[string]string `json:"settings,omitempty"`
	// Deleted closes the tenant to its members while what it holds is removed.
	Deleted bool `json:"deleted,omitempty"`
}

// New returns a tenant that is in no table.
func New(name string, r Record) *Tenant {
	t := &Tenant{name: name, prefix: r.Prefix, id: r.ID}
	t.record.Store(&r)
	return t
}

// Name returns "" for the outside.
func (t *Tenant) Name() string {
	if t == nil {
		return ""
	}
	return t.name
}

// Prefix returns "" for the outside.
func (t *Tenant) Prefix() string {
	if t == nil {
		return ""
	}
	return t.prefix
}

// ID is never that of another tenant, even after this one's deletion. It is "" for the outside.
func (t *Tenant) ID() string {
	if t == nil {
		return ""
	}
	return t.id
}

// Record returns the current one, which is a new pointer after each change.
func (t *Tenant) Record() *Record { return t.record.Load() }

// Deleted reports whether the tenant's deletion has begun.
func (t *Tenant) Deleted() bool { return t != nil && t.Record().Deleted }

// Full returns the full name of what a member calls short.
func (t *Tenant) Full(short string) string { return t.Prefix() + short }

// Short returns a full name as a member knows it, and whether it is the tenant's.
func (t *Tenant) Short(full string) (string, bool) { return strings.CutPrefix(full, t.Prefix()) }

// Holds reports whether a full name is the tenant's. The outside holds every name.
func (t *Tenant) Holds(full string) bool { return strings.HasPrefix(full, t.Prefix()) }
