package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/nativewire"
)

// connectTimeout bounds one address's turn, so that a dead host does not keep
// the others from being tried.
const connectTimeout = 10 * time.Second

// link is a connection that is made again when it fails, until ctx ends.
type link struct {
	client  *Client
	ctx     context.Context
	dialing lock
	current atomic.Pointer[conn]
}

func (c *Client) newLink(ctx context.Context) *link {
	return &link{client: c, ctx: ctx, dialing: newLock()}
}

// get returns a live connection, trying each address once if there is none.
func (l *link) get(ctx context.Context) (*conn, error) {
	if err := l.dialing.acquire(ctx); err != nil {
		return nil, err
	}
	defer l.dialing.release()
	if l.ctx.Err() != nil {
		return nil, context.Cause(l.ctx)
	}
	if c := l.current.Load(); c != nil && c.alive() {
		return c, nil
	}
	config := &l.client.config
	addresses, first := config.Addresses, l.firstToTry()
	var failures []error
	for i := range addresses {
		at := (first + i) % len(addresses)
		began := time.Now()
		c, err := l.connect(ctx, at)
		if err != nil && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		config.noteConnect(ConnectEvent{Address: addresses[at], Took: time.Since(began), Err: err})
		if err == nil {
			if config.Hooks.OnDisconnect != nil || config.Logger.Enabled(ctx, slog.LevelWarn) {
				go c.noteDisconnect()
			}
			l.client.address.Store(int64(at))
			l.current.Store(c)
			return c, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

func (l *link) connect(ctx context.Context, index int) (*conn, error) {
	config := &l.client.config
	address := config.Addresses[index]
	limit := min(connectTimeout, config.RequestTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w: %s did not answer within %v", ErrUnavailable, address, limit))
	defer cancel()
	socket, err := config.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: %v", ErrUnavailable, err) //nolint:errorlint // This timeout must not pass for the caller's.
	}
	if config.TLS != nil {
		settings := config.TLS.Clone()
		if settings.ServerName == "" {
			settings.ServerName, _, _ = net.SplitHostPort(address)
		}
		socket = tls.Client(socket, settings)
	}
	c := &conn{socket: socket, address: address, index: index, config: config, gone: make(chan struct{})}
	stop := context.AfterFunc(l.ctx, func() { c.close(ErrClosed) })
	go func() {
		defer stop()
		c.close(c.receive())
	}()
	// A TLS handshake happens inside the first write, which only a close can end.
	defer context.AfterFunc(ctx, func() { c.close(context.Cause(ctx)) })()
	welcome, err := exchange[*nativewire.Welcome](ctx, c, &nativewire.Hello{Version: nativewire.Version, ClientID: config.ClientID})
	if err == nil {
		err = l.logIn(ctx, c)
	}
	if err != nil {
		c.close(err)
		return nil, err
	}
	l.client.maxRequestBytes.Store(int64(welcome.MaxRequestBytes))
	return c, nil
}

// drop closes the present connection, which ends any long poll on it.
func (l *link) drop() {
	if c := l.current.Load(); c != nil {
		c.close(ErrClosed)
	}
}

// backoff spaces out attempts.
type backoff struct{ last time.Duration }

// pause sleeps before the attempt that follows a request's failure.
func (l *link) pause(ctx context.Context, b *backoff, request string, err error) {
	if ctx.Err() != nil {
		return
	}
	wait := b.next(err)
	l.client.config.noteRetry(RetryEvent{Request: request, Wait: wait, Err: err})
	signal(nil).waitFor(ctx, wait)
}

// next returns the pause before the attempt that follows err.
func (b *backoff) next(err error) time.Duration {
	b.last = min(max(2*b.last, 10*time.Millisecond), time.Second)
	if t, ok := errors.AsType[*throttled](err); ok {
		return t.wait()
	}
	return b.last/2 + rand.N(b.last/2)
}

func isThrottled(err error) bool {
	_, ok := errors.AsType[*throttled](err)
	return ok
}

// attempt makes a request once.
func attempt[R nativewire.Response](ctx context.Context, l *link, req nativewire.Request) (resp R, sent bool, err error) {
	c, err := l.get(ctx)
	if err != nil {
		return resp, false, err
	}
	resp, err = exchange[R](ctx, c, req)
	return resp, !isThrottled(err), err
}

// ask makes a request, again and again while the server is unavailable. Waiting
// out a quota does not count against the time allowed.
func ask[R nativewire.Response](ctx context.Context, l *link, req nativewire.Request) (R, error) {
	question := harmlessQuestion(req)
	repeatable := question == nil
	if !repeatable {
		if err := l.findWorkingGateway(ctx, question); err != nil {
			var none R
			return none, err
		}
	}
	var pause backoff
	var failingSince time.Time
	for {
		resp, sent, err := attempt[R](ctx, l, req)
		if err != nil && l.ctx.Err() != nil {
			return resp, context.Cause(l.ctx)
		}
		if failingSince.IsZero() || isThrottled(err) {
			failingSince = time.Now()
		}
		if !errors.Is(err, ErrUnavailable) || sent && !repeatable || time.Since(failingSince) > l.client.config.RetryFor {
			return resp, err
		}
		l.pause(ctx, &pause, nativewire.RequestName(req), err)
		if ctx.Err() != nil {
			return resp, fmt.Errorf("%w, after: %w", context.Cause(ctx), err)
		}
	}
}

// harmlessQuestion is nil for a request that may be repeated. It may not be where a
// second try would report the first one's success as a failure, or could undo somebody
// else's later work. The question is then about the same topic or group.
func harmlessQuestion(req nativewire.Request) nativewire.Request {
	switch req := req.(type) {
	case *nativewire.CreateTopic:
		return &nativewire.DescribeTopic{Topic: req.Name}
	case *nativewire.DeleteTopic:
		return &nativewire.DescribeTopic{Topic: req.Name}
	case *nativewire.CreatePartitions:
		return &nativewire.DescribeTopic{Topic: req.Topic}
	case *nativewire.DeleteGroup:
		return &nativewire.DescribeGroup{ConsumerGroup: req.ConsumerGroup}
	}
	return nil
}

// tell is ask for a request whose response says nothing more than "done".
func tell[R nativewire.Response](ctx context.Context, l *link, req nativewire.Request) error {
	_, err := ask[R](ctx, l, req)
	return err
}
