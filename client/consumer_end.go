package client

import (
	"context"
	"errors"
	"time"
)

const (
	// closeTimeout bounds the goodbyes of a Close.
	closeTimeout = 5 * time.Second
	// returnTime is how long a callback has to return once its context has ended.
	returnTime = time.Second
)

// Shutdown stops polling, and leaves the group. An automatic policy counts the
// last delivery as handled and stores it, so call Shutdown only once that is so.
// It is safe to repeat, and does nothing after Close. After ErrUnavailable or the
// end of ctx, another Shutdown or a Close finishes its work.
func (c *Consumer) Shutdown(ctx context.Context) error {
	c.closing.Lock()
	defer c.closing.Unlock()
	c.halt(ctx, true)
	return c.end(ctx, true)
}

// Close is Shutdown without counting the last delivery as handled, which makes it
// the one to defer. It gives OnRevoked five seconds, and then waits at most five for the server.
func (c *Consumer) Close() error {
	c.closing.Lock()
	defer c.closing.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	c.halt(ctx, false)
	ctx, cancel = context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return c.end(ctx, false)
}

// halt stops the workers and waits for them, the last callbacks included.
func (c *Consumer) halt(ctx context.Context, shutdown bool) {
	if c.ended {
		return
	}
	c.mu.Lock()
	c.stop(ErrClosed)
	if shutdown {
		c.countHandled()
	}
	c.ready, c.parked = nil, nil
	c.mu.Unlock()
	c.workers.Wait()
	if c.watched() {
		c.awaitCallbacks(ctx)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.halted = true
}

// awaitCallbacks gives up on one that outstays its context. It may be waiting for our
// caller, by a lock or a channel, or be that caller.
func (c *Consumer) awaitCallbacks(ctx context.Context) {
	signal(c.notified).waitFor(ctx, revokedTime)
	c.stopCallbacks()
	select {
	case <-c.notified:
	case <-time.After(returnTime):
		c.log.Warn("the consumer is ending without waiting for a callback that has not returned")
	}
}

// closed reports whether it is too late to commit or seek. For the last callbacks it is
// not. The caller holds mu.
func (c *Consumer) closed() bool {
	return c.control.ctx.Err() != nil || c.ctx.Err() != nil && (c.halted || !c.watched())
}

// end stores what has been handled, and leaves the group.
func (c *Consumer) end(ctx context.Context, shutdown bool) error {
	if c.ended {
		return nil
	}
	resumable := func(err error) bool {
		return shutdown && err != nil && (ctx.Err() != nil || errors.Is(err, ErrUnavailable))
	}
	err := c.talking.acquire(ctx)
	if err == nil {
		// Once it has left, the member could no longer store its offsets.
		if err = c.store(ctx, func(*cursor) bool { return true }); !resumable(err) {
			err = errors.Join(err, c.leave(ctx))
		}
		c.talking.release()
	}
	c.ended = !resumable(err)
	if c.ended {
		c.dropControl(ErrClosed)
	} else {
		c.control.drop()
	}
	return err
}
