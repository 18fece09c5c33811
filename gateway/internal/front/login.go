package front

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/internal/filter"
)

// MaxUnauthenticatedBytes bounds a request before the login.
const MaxUnauthenticatedBytes = 16 << 10

// CheckLogin says why the connection's requests cannot be served, or returns nil.
func (c *Connection) CheckLogin(now time.Time) error {
	switch who := c.Client.Principal(); {
	case who == nil:
		return ErrNoLogin
	case !who.Expires.IsZero() && now.After(who.Expires):
		return ErrExpired
	case c.Backend.outdated(who):
		return ErrMembership
	}
	return nil
}

// awaitLogin keeps unauthenticated clients from sitting on connections.
func (c *Connection) awaitLogin() {
	patience := time.Duration(c.Backend.Config.Limits.StallTimeout)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loginTimer = time.AfterFunc(patience, func() {
		if c.Client.Principal() == nil {
			c.Conn.Abort(fmt.Errorf("%w after %v (limits.stall_timeout)", ErrNoLogin, patience))
		}
	})
}

// logInWithoutPassword goes by the client's certificate, or by logins being off.
func (c *Connection) logInWithoutPassword() {
	name, expires := auth.CertificateUser(c.Conn.TLS(), c.Backend.Config.Auth.ByCommonName())
	if name != "" {
		if err := c.logInAs(name, filter.Certificate, expires); err != nil {
			go c.Conn.Abort(err) // The transport is calling, and may hold its lock.
		}
	} else if !c.Backend.Config.Logins() {
		c.Client.SetPrincipal(c.Backend.NewPrincipal(acl.Anonymous, filter.NoProof, c.Conn.Remote.Addr(), time.Time{}))
	}
}

// logInAs needs the connection's session to be idle.
func (c *Connection) logInAs(name string, proof filter.Proof, expires time.Time) error {
	who := c.Backend.NewPrincipal(name, proof, c.Conn.Remote.Addr(), expires)
	err := c.admit(who)
	c.report(Attempt{Proof: proof, Who: who, Err: err})
	return err
}

// ConcludeLogin takes the outcome of checking a password. If that is nil, the name is
// a full one, and the connection is that user's for lifetime, or for good if that is 0.
func (c *Connection) ConcludeLogin(name string, lifetime time.Duration, outcome error) error {
	if outcome == nil {
		outcome = c.endWithUser(name)
	}
	if outcome != nil {
		c.report(Attempt{Proof: filter.Password, Name: name, Err: outcome})
		return outcome
	}
	var expires time.Time
	if lifetime > 0 {
		expires = time.Now().Add(lifetime)
	}
	return c.logInAs(name, filter.Password, expires)
}

// endWithUser has the connection closed if the user is deleted.
func (c *Connection) endWithUser(name string) error {
	forget, exists := c.Backend.Users.OnDelete(name, func() { c.Conn.Abort(ErrUserDeleted) })
	if !exists {
		return auth.ErrFailed
	}
	c.replaceLoginWatch(forget)
	return nil
}

// replaceLoginWatch stops whatever would have ended the connection for the sake of its
// earlier login. forget does that for the new one, and is called at once if the connection has gone.
func (c *Connection) replaceLoginWatch(forget func()) {
	c.mu.Lock()
	if !c.closed {
		c.forgetUser, forget = forget, c.forgetUser
	}
	c.mu.Unlock()
	if forget != nil {
		forget()
	}
}

// TakesCleartext reports whether the client may send a password as it is.
func (c *Connection) TakesCleartext() bool {
	return c.Backend.TakesCleartext(c.Conn.TLS() != nil, c.Conn.Local.Addr(), c.Conn.Remote.Addr())
}
