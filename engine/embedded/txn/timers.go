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
	now := time.Now().UnixMilli()
	ended, _, _ := c.abort(ctx, func(t *transaction) bool { return t.isOverdue(now) })
	for _, id := range ended {
		c.logger.Info("aborted a transaction that outlived its timeout", "transactional_id", id)
	}
}

// abort ends the open transactions that are due, and returns their ids. Some cannot be
// ended before another commit is done, and it returns those commits too.
func (c *Coordinator) abort(ctx context.Context, due func(*transaction) bool) (ended []string, obstacles []*pendingCommit, err error) {
	aborts := map[string]*pendingCommit{}
	c.locked(func() {
		now := time.Now().UnixMilli()
		for _, id := range selectIDs(c.machine.open, due) {
			if f := c.flights[id]; f != nil {
				obstacles = append(obstacles, f.last)
			} else if out := c.machine.finish(now, id, false, true); out.needIDs {
				obstacles = append(obstacles, c.start(out))
			} else {
				aborts[id] = c.start(out)
			}
		}
	})
	for id, l := range aborts {
		if failure := l.result(ctx); failure != nil {
			err = failure
		} else {
			ended = append(ended, id)
		}
	}
	return ended, obstacles, err
}

func (c *Coordinator) forgetIdle() {
	for _, id := range c.machine.idle(time.Now().UnixMilli()) {
		if c.flights[id] == nil {
			c.commit(&change{id: id, forget: true}, c.ledger.Commit)
		}
	}
}
