package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"syscall"
)

// ErrHandshake is why a TLS connection is closed before its first request.
var ErrHandshake = errors.New("the TLS handshake failed")

// TLS returns the outcome of the handshake, or nil on a plain connection. A
// handler may call it from its first Admit on.
func (c *Conn) TLS() *tls.ConnectionState { return c.secured }

// readTLS is the reader of a TLS connection, which is detached from the start.
func (c *Conn) readTLS(tc *tls.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), c.server.opts.StallTimeout)
	err := tc.HandshakeContext(ctx)
	cancel()
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case err == nil:
		c.secured = new(tc.ConnectionState())
		c.readDetached()
		return
	case errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET):
		c.Abort(nil) // A load balancer's probe ends like this.
	case plain:
		c.Abort(fmt.Errorf("%w: this listener speaks TLS, and the client does not", ErrHandshake))
	default:
		c.Abort(fmt.Errorf("%w: %w", ErrHandshake, err))
	}
	c.endInput()
}
