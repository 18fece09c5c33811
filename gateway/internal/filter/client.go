package filter

import (
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/auth/sso"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/gateway/tenant"
)

// Proof is how a principal showed who it is.
type Proof uint8

// The proofs. With logins off, the anonymous user needs none.
const (
	NoProof Proof = iota
	Password
	Certificate
	Token
)

// Principal is what a login yields, in any protocol. It is not modified.
type Principal struct {
	// Name is the user's full name. That of a member starts with its tenant's prefix.
	Name string
	// Tenant is nil for a user outside all tenants.
	Tenant *tenant.Tenant
	// Owner says that the user has every right within its tenant.
	Owner bool
	// Stored says that those two come from the table of members, and not from a token.
	Stored bool
	Proof  Proof
	// Claims is what the token said, if that was the proof.
	Claims *sso.Identity
	// Expires is zero for a login that lasts.
	Expires time.Time
	// Rights are the principal's from the address that it logged in from.
	Rights *acl.Rights
}

// LoggedInByRequest reports whether there has been a login, other than by a certificate.
func (p *Principal) LoggedInByRequest() bool {
	return p != nil && (p.Proof == Password || p.Proof == Token)
}

// Client is one connection, or one HTTP request, as the filters see it.
type Client struct {
	Peer     engine.Peer
	Protocol quota.Protocol
	// Account is the one that the last request drew on. Only the meter uses it.
	Account *quota.Account

	principal atomic.Pointer[Principal]
}

// Principal returns nil until the client has logged in.
func (c *Client) Principal() *Principal { return c.principal.Load() }

// Tenant returns the principal's tenant, or nil.
func (c *Client) Tenant() *tenant.Tenant {
	if who := c.Principal(); who != nil {
		return who.Tenant
	}
	return nil
}

// Identity describes the principal for an engine.
func (c *Client) Identity() engine.Identity { return c.Principal().Identity() }

// Identity is zero for nil.
func (who *Principal) Identity() engine.Identity {
	if who == nil {
		return engine.Identity{}
	}
	return engine.Identity{User: who.Name, Tenant: who.Tenant.Name(), Owner: who.Owner}
}

// SetPrincipal says whose requests follow. The client's sessions must be idle.
func (c *Client) SetPrincipal(p *Principal) { c.principal.Store(p) }

// Call is one request as its client sent it. The front end describes it, and
// the filters that admit it say on what terms.
type Call struct {
	Client       *Client
	ClientID     string
	RequestBytes int
	// Writes and Reads say that the request, or its reply, carries data to be
	// counted in bytes, such as records or schemas.
	Writes, Reads bool
	// ChangesPartitions is set if the request is to wait for the quota on partitions
	// before it starts. Otherwise it is refused on its way to the engine.
	ChangesPartitions bool
	// ServedInDebt says that the protocol serves a client that is over its quota
	// and makes it wait afterwards, as Kafka's does.
	ServedInDebt bool
	// Group is the consumer group or share group that a read names, if it names one.
	Group *string

	// Throttle is how long the client is to wait: before it tries again if the call
	// was not admitted, and otherwise after it.
	Throttle quota.Throttle
	// NoRecords marks a read that is served in debt, and is to return nothing.
	NoRecords bool
	// Bill takes the costs that are known only later. It is empty if no quota applies.
	Bill quota.Bill
}
