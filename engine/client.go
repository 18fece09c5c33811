package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Client makes requests of an engine, one at a time, and repeats those that fail
// for a while. Only Engine is required. Err and Fail may be called on any goroutine.
type Client struct {
	Engine Engine
	// Session, if set, is a connection's session, and the Client is of no more use
	// once that has failed. Otherwise the Client opens a session of the gateway's
	// own, and another whenever one fails.
	Session Session
	// ID, Native and Reserved go into each Request.
	ID       string
	Native   string
	Reserved bool
	// Retries chooses the failures after which Ask sends a request again. The
	// default is Retriable, which suits only requests that may take effect twice.
	Retries func(error) bool
	// RetryFor bounds how long that goes on. If it is 0, only the context does.
	RetryFor time.Duration

	own Session
	// injected is that of the last result.
	injected bool
	failure  atomic.Pointer[error]
}

// Close closes the session that the Client opened, if any. A later request opens another.
func (c *Client) Close() {
	if c.own != nil {
		c.own.Close()
		c.own = nil
	}
}

// Err returns nil while Session is usable. Otherwise its connection is to be
// closed, once the responses already given have been sent.
func (c *Client) Err() error {
	if err := c.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Injected reports whether the last response was an injected fault, which no caller should get past.
func (c *Client) Injected() bool { return c.injected }

// Fail records why Session is no longer usable. It is for those who also submit
// to Session directly.
func (c *Client) Fail(err error) { c.failure.Store(&err) }

// Send makes a request once, and waits for its result. It sets the request's
// version, ClientID, Native, Reserved and Done. If ctx ends first, Send closes the
// session, which cuts a long poll short; a write may still take effect.
func (c *Client) Send(ctx context.Context, req *Request) (Result, error) {
	if err := c.SetVersion(req.Body); err != nil {
		return Result{}, err
	}
	session, err := c.session(ctx)
	if err != nil {
		return Result{}, &SessionError{err}
	}
	done := make(chan Result, 1)
	req.ClientID, req.Native = c.ID, c.Native
	req.Reserved = req.Reserved || c.Reserved
	req.Done = func(r Result) { done <- r }

	stop := context.AfterFunc(ctx, session.Close)
	session.Submit(req)
	result := <-done
	interrupted := !stop()
	c.injected = result.Injected

	if result.Err != nil && c.Session != nil {
		c.Fail(result.Err)
	}
	if result.Err != nil || interrupted {
		c.Close()
	}
	switch {
	case result.Throttle > 0:
		return result, &ThrottledError{result.Throttle}
	case result.Response != nil:
		return result, nil
	case interrupted:
		return result, &SessionError{context.Cause(ctx)}
	}
	return result, &SessionError{result.Err}
}

// session returns the session for the next request.
func (c *Client) session(ctx context.Context) (Session, error) {
	if c.Session != nil {
		// The writes that a connection sent before it ended still run, so ctx is not asked.
		return c.Session, c.Err()
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if c.own == nil {
		c.own = c.Engine.Open(Peer{Own: true})
	}
	return c.own, nil
}

// Ask makes a request, and makes it again while it, or what check makes of its
// response, fails in a way that c.Retries accepts. It returns the last response.
// An error starts with the request's name.
func Ask[R kmsg.Response](ctx context.Context, c *Client, req kmsg.Request, check func(R) error) (resp R, err error) {
	err = c.Retry(ctx, c.Retries, func() error {
		result, err := c.Send(ctx, &Request{Body: req})
		if err != nil {
			return err
		}
		resp = result.Response.(R)
		err = check(resp)
		if err != nil && result.Reason != "" {
			return &ExplainedError{err, result.Reason}
		}
		return err
	})
	if err != nil {
		return resp, fmt.Errorf("%s: %w", kmsg.NameForKey(req.Key()), err)
	}
	return resp, nil
}

// Retry repeats attempt while it fails in a way that retries accepts, or else
// Retriable if that is nil. It gives up after RetryFor, when ctx ends, when
// Session has failed, and at an injected fault.
func (c *Client) Retry(ctx context.Context, retries func(error) bool, attempt func() error) error {
	if retries == nil {
		retries = Retriable
	}
	began := time.Now()
	var previous error
	for n := 0; ; n++ {
		err := attempt()
		if previous != nil && ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
			return previous // It says what was wrong, and not just that time ran out.
		}
		overdue := c.RetryFor > 0 && time.Since(began) > c.RetryFor
		if err == nil || !retries(err) || overdue || c.Err() != nil || c.injected {
			return err
		}
		if !Backoff(ctx, n) {
			return err
		}
		previous = err
	}
}

// Backoff waits longer after each attempt, up to a third of a second, and at
// random so that two rivals fall out of step. It reports false if ctx ended first.
func Backoff(ctx context.Context, attempt int) bool {
	scale := 2 * time.Millisecond << min(attempt, 7)
	select {
	case <-time.After(scale/4 + rand.N(scale)):
		return true
	case <-ctx.Done():
		return false
	}
}
