package txn

import (
	"context"
	"time"
)

// sweep aborts overdue transactions and forgets idle ids until ctx ends. What
// it skips or fails to store is still due on its next round.
func (c *Coordinator) sweep(ctx context.Context, expireEvery time.Duration) {
	timeouts, expiries := time.NewTicker(timeoutInterval), time.NewTicker(expireEvery)
	defer timeouts.Stop()
	defer expiries.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timeouts.C:
			c.abortOverdue(ctx)
		case <-expiries.C:
			c.locked(c.forgetIdle)
		}
	}
}

func (c *Coordinator) abortOverdue(ctx context.Context) {
	aborts := map[string]*landing{}
	c.locked(func() {
		now := time.Now().UnixMilli()
		for _, id := range c.machine.overdue(now) {
			if c.flights[id] != nil {
				continue
			}
			out := c.machine.finish(now, id, false, true)
			if abort := c.start(out); !out.needIDs {
				aborts[id] = abort
			}
		}
	})
	for id, abort := range aborts {
		if abort.wait(ctx) == nil && abort.err == nil {
			c.logger.Info("aborted a transaction that outlived its timeout", "transactional_id", id)
		}
	}
}

func (c *Coordinator) forgetIdle() {
	for _, id := range c.machine.idle(time.Now().UnixMilli()) {
		if c.flights[id] == nil {
			c.commit(&change{id: id, forget: true}, c.ledger.Commit)
		}
	}
}
