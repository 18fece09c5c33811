package front

import (
	"net/netip"
	"time"

	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/internal/filter"
)

// NewPrincipal returns the principal of a user who has logged in from an address,
// under the full name that its password proved, or the name in its certificate.
// expires is zero for a login that lasts.
func (b *Backend) NewPrincipal(name string, proof filter.Proof, from netip.Addr, expires time.Time) *filter.Principal {
	return b.PrincipalOf(b.identify(name, proof), proof, from, expires)
}

func (b *Backend) identify(name string, proof filter.Proof) acl.Identity {
	full := b.Tenants.FullName(name)
	member, _ := b.Tenants.Member(full)
	if proof != filter.Password && !member.Assigned {
		return acl.Identity{User: name}
	}
	return acl.Identity{User: full, Tenant: b.Tenants.Of(full), Member: member}
}

// PrincipalOf is NewPrincipal for a login that says itself what tenant and groups the user is in.
func (b *Backend) PrincipalOf(who acl.Identity, proof filter.Proof, from netip.Addr, expires time.Time) *filter.Principal {
	who.Owner = who.Owner && who.Tenant != nil
	return &filter.Principal{
		Name: who.User, Tenant: who.Tenant, Owner: who.Owner, Stored: who.Assigned || who.Tenant != nil && proof == filter.Password,
		Proof: proof, Expires: expires, Rights: b.ACLs.RightsOf(who, from),
	}
}
