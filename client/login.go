package client

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/sluice/sluice/nativewire"
)

// logIn logs the connection in, and again whenever half of the session has
// passed. If a renewal fails the connection is dropped, and the next one reports why.
func (l *link) logIn(ctx context.Context, c *conn) error {
	config := &l.client.config
	if config.User == "" {
		return nil
	}
	prove := proveByScram
	if config.PlainLogin {
		prove = proveByPassword
	}
	seconds, err := prove(ctx, c, config.User, config.Password)
	if err != nil {
		return fmt.Errorf("log in to %s as %s: %w", c.address, config.User, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil && seconds > 0 {
		c.renewal = time.AfterFunc(time.Duration(min(seconds, 1<<31))*time.Second/2, func() {
			if err := l.logIn(l.ctx, c); err != nil {
				c.close(err)
			}
		})
	}
	return nil
}

func proveByPassword(ctx context.Context, c *conn, user, password string) (seconds uint64, err error) {
	resp, err := exchange[*nativewire.Authenticated](ctx, c, &nativewire.Authenticate{Username: user, Password: password})
	if err != nil {
		return 0, err
	}
	return resp.ExpiresIn, nil
}

func proveByScram(ctx context.Context, c *conn, user, password string) (seconds uint64, err error) {
	session, message, err := scram.Auth{User: user, Pass: password}.AsSha256Mechanism().Authenticate(ctx, c.address)
	if err != nil {
		return 0, err
	}
	challenge, err := exchange[*nativewire.ScramServerFirst](ctx, c, &nativewire.ScramClientFirst{Message: message})
	if err == nil {
		_, message, err = session.Challenge(challenge.Message)
	}
	if err != nil {
		return 0, err
	}
	verdict, err := exchange[*nativewire.ScramServerFinal](ctx, c, &nativewire.ScramClientFinal{Message: message})
	if err != nil {
		return 0, err
	}
	if reason, refused := strings.CutPrefix(string(verdict.Message), "e="); refused {
		return 0, &Error{Code: nativewire.CodeAuthenticationFailed, Detail: reason}
	}
	if _, _, err := session.Challenge(verdict.Message); err != nil {
		return 0, fmt.Errorf("%w: the server could not prove that it knows the password: %w", ErrUnauthorized, err)
	}
	return verdict.ExpiresIn.Value, nil
}
