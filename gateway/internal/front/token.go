package front

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/auth/sso"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/tenant"
)

// expiryGrace is how long a connection outlives its token. Nothing is served in that
// time but a login, and requests under way can finish.
const expiryGrace = 2 * time.Second

// CheckToken returns the principal that a token stands for. It may block. With an
// error, the name is the token's user if the issuer vouches for one.
func (b *Backend) CheckToken(ctx context.Context, token string, from netip.Addr) (name string, who *filter.Principal, err error) {
	start := time.Now()
	identity, err := b.Issuer.Verify(ctx, token)
	if err == nil {
		who, err = b.tokenPrincipal(identity, from)
	}
	if err != nil {
		auth.DelayFailure(ctx, start)
	}
	return identity.User, who, err
}

func (b *Backend) tokenPrincipal(claimed sso.Identity, from netip.Addr) (*filter.Principal, error) {
	who := b.identify(claimed.User, filter.Token)
	if claimed.Tenant != "" {
		t := b.Tenants.Named(claimed.Tenant)
		if t == nil || t.Deleted() {
			return nil, fmt.Errorf("the token's tenant %.100q does not exist", claimed.Tenant)
		}
		who = acl.Identity{User: t.Full(claimed.User), Tenant: t, Member: tenant.Member{Owner: claimed.Owner}}
	}
	if b.Users.Exists(who.User) {
		return nil, fmt.Errorf("%s is a stored user, who logs in with a password", claimed.User)
	}
	for _, group := range claimed.Groups {
		who.Groups = append(who.Groups, who.Tenant.Full(group))
	}
	principal := b.PrincipalOf(who, filter.Token, from, claimed.Expires)
	principal.Claims = &claimed
	return principal, nil
}

// TokenLogin is a client's attempt to log a connection in with a token.
type TokenLogin struct {
	Token string
	// ActAs is the user that the client says it is, or "".
	ActAs string
	// Malformed is set if those two could not be read from the client's message.
	Malformed error
	// Lifetime, unless it is 0, ends the login before the token does.
	Lifetime time.Duration
	// KeepsUser refuses a token for anyone but the user of an earlier login.
	KeepsUser bool
}

// ErrOtherUser refuses a renewal that is for somebody else.
var ErrOtherUser = errors.New("a connection cannot change its user")

// LogInWithToken returns how long the login lasts. It may block, and needs the
// connection's session to be idle.
func (c *Connection) LogInWithToken(login TokenLogin) (_ time.Duration, err error) {
	name, who, err := c.judgeToken(login)
	defer func() { c.report(Attempt{Proof: filter.Token, Name: name, Who: who, Err: err}) }()
	if err != nil {
		return 0, err
	}
	tokenEnds, lifetime := who.Expires, time.Until(who.Expires)
	if login.Lifetime > 0 && login.Lifetime < lifetime {
		lifetime, who.Expires = login.Lifetime, time.Now().Add(login.Lifetime)
	}
	if err := c.admit(who); err != nil {
		return 0, err
	}
	c.endWithLogin(tokenEnds)
	return lifetime, nil
}

func (c *Connection) judgeToken(login TokenLogin) (name string, who *filter.Principal, err error) {
	if !c.TakesCleartext() {
		return "", nil, ErrCleartext
	}
	if login.Malformed != nil {
		return "", nil, login.Malformed
	}
	name, who, err = c.Backend.CheckToken(c.Context, login.Token, c.Conn.Remote.Addr())
	switch current := c.Client.Principal(); {
	case err != nil:
	case login.ActAs != "" && login.ActAs != name && auth.TokenPrefix+login.ActAs != name:
		err = auth.ErrOtherIdentity
	case login.KeepsUser && current.LoggedInByRequest() && current.Name != who.Name:
		err = ErrOtherUser
	}
	return name, who, err
}

// endWithLogin closes the connection once its token has expired, unless it logs in
// again. Checking each request is not enough: a long poll would go on delivering.
func (c *Connection) endWithLogin(expires time.Time) {
	timer := time.AfterFunc(time.Until(expires.Add(expiryGrace)), func() { c.Conn.Abort(errTokenExpired) })
	c.replaceLoginWatch(func() { timer.Stop() })
}
