package gateway

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/internal/front"
	"github.com/sluice/sluice/gateway/quota"
)

// strangerBytes bounds a request before the login.
const strangerBytes = 16 << 10

// login is who a connection's requests come from. It is not modified.
type login struct {
	rights *acl.Rights
	// expires is zero for a login that lasts.
	expires time.Time
	// byPassword is false for a certificate's user, and for the anonymous one.
	byPassword bool
}

// check says why the connection's requests cannot be served, or returns nil.
func (l *login) check(now time.Time) error {
	switch {
	case l == nil:
		return front.ErrNoLogin
	case !l.expires.IsZero() && now.After(l.expires):
		return front.ErrExpired
	}
	return nil
}

// awaitLogin keeps strangers from sitting on connections.
func (c *client) awaitLogin() {
	patience := time.Duration(c.server.config.Limits.StallTimeout)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loginTimer = time.AfterFunc(patience, func() {
		if c.login.Load() == nil {
			c.conn.Abort(fmt.Errorf("%w after %v (limits.stall_timeout)", front.ErrNoLogin, patience))
		}
	})
}

// openSession logs in the client that needs no password.
func (c *client) openSession(p quota.Protocol) {
	c.session = c.server.openSession(c.peer, p)
	if name, expires := auth.CertificateUser(c.conn.TLS(), c.server.config.Auth.ByCommonName()); name != "" {
		c.setLogin(name, login{expires: expires})
	} else if !c.server.config.Logins() {
		c.setLogin(acl.Anonymous, login{})
	}
}

// setLogin needs the session to be idle.
func (c *client) setLogin(name string, l login) {
	l.rights = c.server.acls.Rights(name, c.peer.Remote.Addr())
	c.session.SetRights(l.rights)
	c.login.Store(&l)
}

// concludeLogin takes the outcome of checking a password. If that is nil, the
// connection is the user's for lifetime, or for good if that is 0.
func (c *client) concludeLogin(p quota.Protocol, name string, lifetime time.Duration, outcome error) error {
	if outcome == nil {
		outcome = c.endWithUser(name)
	}
	if c.server.backend.ReportLogin(p.String(), name, c.peer.Remote, outcome); outcome != nil {
		return outcome
	}
	l := login{byPassword: true}
	if lifetime > 0 {
		l.expires = time.Now().Add(lifetime)
	}
	c.setLogin(name, l)
	return nil
}

func (c *client) endWithUser(name string) error {
	forget, exists := c.server.users.OnDelete(name, func() { c.conn.Abort(front.ErrUserDeleted) })
	if !exists {
		return auth.ErrFailed
	}
	c.mu.Lock()
	if !c.closed {
		c.forgetUser, forget = forget, c.forgetUser
	}
	c.mu.Unlock()
	if forget != nil {
		forget()
	}
	return nil
}

func (c *client) takesCleartext() bool {
	return c.server.backend.TakesCleartext(c.conn.TLS() != nil, c.conn.Local.Addr(), c.conn.Remote.Addr())
}
