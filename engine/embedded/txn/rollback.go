package txn

import (
	"context"

	"github.com/sluice/sluice/engine/embedded/ledger"
)

// The ledger may have gone back in time, with or without anyone saying so. So each
// run has producer ids of its own, and a transactional id that is started anew gets
// one of them, whose epochs no forgotten run can have used.

// beginRun sets the first producer id of a machine that has just been loaded.
func (m *machine) beginRun(choose func(unused int64) int64) {
	first := max(m.idLimit, m.fencedBelow)
	if choose != nil {
		first = choose(first)
	}
	m.firstID, m.nextID, m.idLimit = first, first, first
}

// fencedByRollback reports whether a client got its producer id before the last FenceAll.
func (m *machine) fencedByRollback(p Producer) bool { return p != noProducer && p.ID < m.fencedBelow }

// FenceAll is for a ledger that has gone back in time, before any request. It aborts
// the open transactions, and counts them. Their producers may have gone on to commit,
// or have been replaced, so no transactional producer of an earlier run may go on.
func (c *Coordinator) FenceAll(ctx context.Context) (aborted int, err error) {
	stored := newPendingCommit()
	c.locked(func() {
		m := c.machine
		m.fencedBelow = m.firstID
		c.ledger.Commit([]ledger.Record{{Key: fenceKey, Value: encode(m.fencedBelow)}}, stored.finish)
	})
	awaited := []*pendingCommit{stored}
	for len(awaited) > 0 && err == nil {
		for _, commit := range awaited {
			if err := commit.result(ctx); err != nil {
				return aborted, err
			}
		}
		var ended []string
		ended, awaited, err = c.abort(ctx, func(*transaction) bool { return true })
		aborted += len(ended)
	}
	return aborted, err
}
