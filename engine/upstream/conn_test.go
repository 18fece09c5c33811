package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
)

// listenSilently returns an address that reads what it is sent and never answers.
// It calls heard once the first byte has come.
func listenSilently(t *testing.T, heard func()) string {
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	go func() {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		_, _ = conn.Read(make([]byte, 1))
		heard()
		_, _ = io.Copy(io.Discard, conn)
	}()
	return l.Addr().String()
}

func TestADialThatRunsOutOfTimeKeepsItsHint(t *testing.T) {
	for hint, secure := range map[string]*tls.Config{"does it want TLS?": nil, "does this port speak TLS?": {}} {
		ctx, expire := context.WithCancelCause(t.Context())
		address := listenSilently(t, func() { expire(context.DeadlineExceeded) })
		err := Check(ctx, Account{Seeds: []string{address}, TLS: secure})
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), hint) || errors.Is(err, net.ErrClosed) {
			t.Errorf("the error should have the timeout and %q, and is: %v", hint, err)
		}
	}
}
