package client

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/sluice/sluice/nativewire"
)

// maxFrameBytes leaves room above the protocol's ceiling for one huge record.
const maxFrameBytes = 100 << 20

// conn is one connection, on which requests are pipelined.
type conn struct {
	socket  net.Conn
	address string
	// index is where address is in the configuration.
	index  int
	config *Config
	// gone is closed with the connection.
	gone chan struct{}

	// writing keeps frames in the order of waiting.
	writing sync.Mutex

	mu      sync.Mutex
	waiting []waiter
	err     error
	// unavailable is set once the gateway has said so. The connection then gets no new
	// users, and is closed when its requests have been answered.
	unavailable bool
	// dropped says that the client itself closed the connection.
	dropped bool
	// renewal is the next login.
	renewal *time.Timer
}

// waiter expects one response.
type waiter struct {
	// request is the request's name, and bytes the size of its frame.
	request string
	bytes   int
	// sentAt is set only for Hooks.OnRequest.
	sentAt time.Time
	// patience is how long the server may hold the request on purpose.
	patience time.Duration
	// deliver is called once and must not block.
	deliver func(nativewire.Response, error)
}

// throttled is a Throttled response: the request was not executed.
type throttled struct{ nativewire.Throttled }

func (t *throttled) Error() string {
	return fmt.Sprintf("%s is over its %s quota", t.Entity, t.QuotaType)
}

func (t *throttled) Unwrap() error { return ErrUnavailable }

func (t *throttled) wait() time.Duration {
	return time.Duration(min(t.ThrottleTimeMs, 30_000)) * time.Millisecond
}

// send writes frames, which hold one request for each waiter. Every waiter gets
// its delivery, whatever becomes of the connection.
func (c *conn) send(frames []byte, waiters ...waiter) {
	if c.config.Hooks.OnRequest != nil {
		now := time.Now()
		for i := range waiters {
			waiters[i].sentAt = now
		}
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	idle, err := len(c.waiting) == 0, c.err
	c.waiting = append(c.waiting, waiters...)
	if idle {
		c.watch()
	}
	c.mu.Unlock()
	if err == nil {
		// The read deadline ends a write that is stuck, by closing the socket.
		_, err = c.socket.Write(frames)
	}
	if err != nil {
		c.close(err)
	}
}

// watch sets the deadline for the next response. The caller holds mu.
func (c *conn) watch() {
	var deadline time.Time
	if len(c.waiting) > 0 {
		deadline = time.Now().Add(c.config.RequestTimeout + c.waiting[0].patience)
	}
	_ = c.socket.SetReadDeadline(deadline) // It fails only on a closed socket, as the read then does.
}

func (c *conn) alive() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err == nil && !c.unavailable
}

// failed reports whether the gateway is to blame that the connection is not alive.
func (c *conn) failed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unavailable || c.err != nil && !c.dropped
}

func (c *conn) close(cause error) {
	c.mu.Lock()
	if c.err == nil {
		close(c.gone)
		c.dropped = errors.Is(cause, ErrClosed)
		c.err = fmt.Errorf("%w: connection to %s: %v", ErrUnavailable, c.address, cause) //nolint:errorlint // A socket's timeout must not pass for the caller's.
	}
	waiting, err := c.waiting, c.err
	c.waiting = nil
	if c.renewal != nil {
		c.renewal.Stop()
	}
	c.mu.Unlock()
	c.socket.Close()
	for _, w := range waiting {
		c.noteAnswer(&w, 0, err)
		w.deliver(nil, err)
	}
}

// failure returns why a closed connection ended, or nil if the client closed it.
func (c *conn) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dropped {
		return nil
	}
	return c.err
}

// receive delivers responses until the connection fails.
func (c *conn) receive() error {
	reader := bufio.NewReader(c.socket)
	var prefix [4]byte
	for {
		if _, err := io.ReadFull(reader, prefix[:]); err != nil {
			return err
		}
		size := binary.BigEndian.Uint32(prefix[:])
		if size > maxFrameBytes {
			return fmt.Errorf("it sent %q, which does not start a native response; check the port and TLS", prefix[:])
		}
		body := make([]byte, size)
		if _, err := io.ReadFull(reader, body); err != nil {
			return err
		}
		resp, err := nativewire.DecodeResponse(body)
		if err != nil {
			return err
		}
		if refusal, ok := resp.(*nativewire.Error); ok && hasCode(serverError(refusal.Message), nativewire.CodeSessionExpired) {
			return errors.New("the login expired before it could be renewed") // The next connection logs in afresh.
		}
		c.mu.Lock()
		if len(c.waiting) == 0 {
			c.mu.Unlock()
			return errors.New("it sent a response to no request")
		}
		w := c.waiting[0]
		c.waiting[0], c.waiting = waiter{}, c.waiting[1:]
		c.watch()
		c.unavailable = c.unavailable || saysUnavailable(resp)
		finished := c.unavailable && len(c.waiting) == 0
		c.mu.Unlock()

		switch refusal := resp.(type) {
		case *nativewire.Error:
			resp, err = nil, serverError(refusal.Message)
		case *nativewire.Throttled:
			resp, err = nil, &throttled{*refusal}
		}
		c.noteAnswer(&w, len(prefix)+len(body), err)
		w.deliver(resp, err)
		if finished {
			return errors.New("the gateway could not serve a request")
		}
	}
}

// exchange makes one request. If ctx ends first, the request may still run.
func exchange[R nativewire.Response](ctx context.Context, c *conn, req nativewire.Request) (none R, err error) {
	type result struct {
		resp nativewire.Response
		err  error
	}
	done := make(chan result, 1)
	frame := nativewire.AppendRequest(nil, req)
	w := waiter{request: nativewire.RequestName(req), bytes: len(frame)}
	w.deliver = func(resp nativewire.Response, err error) { done <- result{resp, err} }
	switch req := req.(type) {
	case *nativewire.Read:
		w.patience = fromMillis(req.MaxWaitMs)
	case *nativewire.TakeJobs:
		w.patience = fromMillis(req.MaxWaitMs)
	}
	c.send(frame, w)
	select {
	case r := <-done:
		return expect[R](r.resp, r.err)
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func expect[R nativewire.Response](resp nativewire.Response, err error) (R, error) {
	typed, ok := resp.(R)
	if err == nil && !ok {
		err = fmt.Errorf("the server answered with %T in place of %T", resp, typed)
	}
	return typed, err
}
