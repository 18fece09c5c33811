package front

import (
	"crypto/tls"
	"errors"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/internal/audit"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/gateway/tenant"
)

var loginMethods = map[filter.Proof]string{filter.Password: "password", filter.Certificate: "certificate", filter.Token: "token"}

// Attempt is an attempt to log in.
type Attempt struct {
	Protocol quota.Protocol
	From     netip.AddrPort
	ClientID string
	Proof    filter.Proof
	// Who is set if the user was proved, and Err if the attempt failed, for that or another reason.
	Who *filter.Principal
	Err error
	// Name is the one that a failed attempt gave, or that its token's issuer vouched for.
	Name string
	// StartsSession marks a login on the console's page. Any other over HTTP is one request of many.
	StartsSession bool
}

func (a Attempt) lastsOneRequest() bool { return a.Protocol == quota.HTTP && !a.StartsSession }

// report takes an attempt on this connection.
func (c *Connection) report(a Attempt) {
	a.Protocol, a.From, a.ClientID = c.Client.Protocol, c.Conn.Remote, c.ClientID()
	c.Backend.ReportLogin(a)
}

// maxClaimed bounds the entries for one failed login.
const maxClaimed = 64

// claimed is a user that an attempt was for.
type claimed struct {
	name   string
	tenant *tenant.Tenant
}

// claimedUsers returns one without a name for a name that is nobody's, which may be a password
// in the wrong field. A failure under a short name counts against each user who has it, or
// an owner could tell from its absence in the trail that another tenant has the name.
func (b *Backend) claimedUsers(a Attempt) (users []claimed) {
	if a.Who != nil {
		return []claimed{{a.Who.Name, a.Who.Tenant}}
	}
	if a.Proof == filter.Token {
		return []claimed{{name: a.Name}}
	}
	for _, full := range b.Users.Claimed(a.Name, maxClaimed) {
		users = append(users, claimed{full, b.Tenants.Of(full)})
	}
	if len(users) == 0 {
		return []claimed{{}}
	}
	return users
}

func (b *Backend) auditLogin(a Attempt) {
	if b.Audit == nil {
		return
	}
	for _, user := range b.claimedUsers(a) {
		b.auditLoginOf(user.name, user.tenant, a)
	}
}

func (b *Backend) auditLoginOf(user string, t *tenant.Tenant, a Attempt) {
	e := audit.From(a.From.Addr(), a.Protocol.String()).Did(audit.Login, "user", user, map[string]string{"method": loginMethods[a.Proof]})
	e.User, e.Result = user, audit.OK
	e.SetTenant(t)
	// A failure under a short name may be another tenant's, whose client ids often hold its
	// groups' names. The id goes even if the name is not shared, or its absence would tell.
	if a.Who != nil || t == nil || user == a.Name {
		e.ClientID = a.ClientID
	}
	switch {
	case a.Err != nil:
		e.Result, e.Error = audit.Failed, a.Err.Error()
		b.Audit.Note(e)
	case a.lastsOneRequest():
		b.Audit.NoteVisit(e)
	default:
		b.Audit.Note(e)
	}
}

// AuditLogout records that a user has ended its session in the console.
func (b *Backend) AuditLogout(who *filter.Principal) {
	if b.Audit == nil {
		return
	}
	e := audit.From(who.Rights.From(), quota.HTTP.String()).Did("logout", "user", who.Name, nil)
	e.User, e.Result = who.Name, audit.OK
	e.SetTenant(who.Tenant)
	b.Audit.Note(e)
}

// auditHandshake records a client certificate that was refused. Any other failure of TLS is no login.
func (b *Backend) auditHandshake(from netip.Addr, why error) {
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](why); ok {
		e := audit.From(from, "").Did(audit.Login, "user", "", map[string]string{"method": loginMethods[filter.Certificate]})
		e.Result, e.Error = audit.Failed, refused.Err.Error()
		b.Audit.Note(e)
	}
}

// auditDenial records a right that a user lacked. The name is a full one.
func (b *Backend) auditDenial(who *acl.Rights, op kmsg.ACLOperation, resourceType, name string) {
	if b.Audit == nil {
		return
	}
	e := audit.From(who.From(), "").Did("access", resourceType, name, map[string]string{"operation": audit.Word(op)})
	e.User, e.Result = who.User(), audit.Denied
	e.SetTenant(who.Tenant())
	b.Audit.Note(e)
}

// AuditSchemaDenial records that a user may not read a subject, or a schema that it
// asked for by id if the subject is "".
func (b *Backend) AuditSchemaDenial(who *filter.Principal, subject string) {
	b.auditDenial(who.Rights, kmsg.ACLOperationDescribe, "subject", audit.FullSubject(who.Tenant, subject))
}
