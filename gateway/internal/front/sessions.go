package front

import (
	"context"
	"crypto/hmac"
	"errors"
	"net/netip"
	"time"

	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/session"
)

// ErrSessionEnded is for a console's session that has expired, or has ended with its user.
var ErrSessionEnded = errors.New("your session has ended; log in again")

// StartSession gives a secret the session of a user who has just logged in, with that password or a token.
func (b *Backend) StartSession(ctx context.Context, secret string, who *filter.Principal, password string) error {
	s := session.Session{Holder: who.Identity().Holder(), TenantID: who.Tenant.ID(), Token: who.Claims}
	if s.Token == nil {
		// The password may have changed since it was checked, and the stamp must not be that of the new one.
		s.Password = b.Users.PasswordStamp(who.Name, secret)
		name, err := b.Users.CheckPassword(ctx, who.Rights.From(), who.Name, password)
		if err != nil || name != who.Name {
			return auth.ErrFailed
		}
	}
	return b.Sessions.Start(secret, s)
}

// ResumeSession returns the one of the secrets that has a session, and its user. The
// principal is made anew, so that it has the rights of this moment and this address.
func (b *Backend) ResumeSession(secrets []string, from netip.Addr) (string, *filter.Principal, error) {
	secret, s := b.Sessions.Find(secrets)
	if secret == "" {
		return "", nil, ErrSessionEnded
	}
	who := b.sessionPrincipal(secret, s, from)
	if who == nil || who.Name != s.User || who.Tenant.ID() != s.TenantID || who.Tenant.Deleted() {
		b.Sessions.End(secret)
		return "", nil, ErrSessionEnded
	}
	return secret, who, nil
}

// sessionPrincipal returns nil if what the user logged in with would no longer do.
func (b *Backend) sessionPrincipal(secret string, s session.Session, from netip.Addr) *filter.Principal {
	switch {
	case s.Token != nil && b.Issuer != nil:
		who, _ := b.tokenPrincipal(*s.Token, from)
		return who
	case s.Password != nil && hmac.Equal(s.Password, b.Users.PasswordStamp(s.User, secret)):
		return b.NewPrincipal(s.User, filter.Password, from, time.Time{})
	}
	return nil
}
