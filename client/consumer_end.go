package client

import (
	"context"
	"errors"
	"time"
)

// closeTimeout bounds the goodbyes of a Close.
const closeTimeout = 5 * time.Second

// Shutdown stops polling, and leaves the group. An automatic policy counts the
// last delivery as handled and stores it, so call Shutdown only once that is so.
// It is safe to repeat, and does nothing after Close. After ErrUnavailable or the
// end of ctx, another Shutdown or a Close finishes its work.
func (c *Consumer) Shutdown(ctx context.Context) error { return c.end(ctx, true) }

// Close is Shutdown without counting the last delivery as handled, which makes it
// the one to defer. It waits at most five seconds for the server.
func (c *Consumer) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return c.end(ctx, false)
}

func (c *Consumer) end(ctx context.Context, shutdown bool) error {
	c.closing.Lock()
	defer c.closing.Unlock()
	if c.ended {
		return nil
	}
	c.mu.Lock()
	c.stop(ErrClosed)
	if shutdown {
		c.countHandled()
	}
	c.ready = nil
	c.mu.Unlock()
	c.workers.Wait()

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
