package embedded

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/engine/embedded/group"
	"github.com/sluice/sluice/internal/gap"
	"github.com/sluice/sluice/store"
)

// After a restore or a repair, clients may remember offsets, producers and members
// that the data has forgotten. Open moves on from all of them. Each step can be
// repeated, so the store's Rollback stays until the engine's owner has done its part.

// Rollback returns nil unless the data has lost changes, and FinishRollback is still to come.
func (e *Engine) Rollback() *store.Rollback { return e.store.Rollback() }

// CutLastCommit reports whether recovery dropped a last commit that was incomplete.
func (e *Engine) CutLastCommit() bool { return e.store.CutLastCommit() }

// NoteDamage adds a topic that has lost records to the Rollback.
func (e *Engine) NoteDamage(ctx context.Context, topic string) error {
	return e.store.NoteDamage(ctx, topic)
}

// FinishRollback says that whatever is kept in the engine's topics has been seen to.
func (e *Engine) FinishRollback(ctx context.Context) error {
	return e.store.Apply(ctx, &store.Change{Records: []store.Record{store.RollbackDone}})
}

// beginRun comes before the coordinators, and reports whether the data went back in time.
func (e *Engine) beginRun() (wentBack bool, err error) {
	r := e.Rollback()
	switch {
	case e.opts.Inspect:
		return false, nil
	case e.opts.Lineage != nil:
		return false, e.opts.Lineage.nextEpoch(e.store)
	case e.store.Created():
		e.opts.Logger.Info("found no data, and created a new, empty data directory; if there should be data, check the path and its mount", "data_dir", e.fs.Path("."))
		return false, nil
	case !r.WentBack():
		e.raiseEpoch()
		return false, nil
	case r.KeepOffsets:
		e.raiseEpoch()
		e.opts.Logger.Warn("keeping the offsets as asked; those of the lost records will be given out again")
	default:
		if err := e.skipOffsets(); err != nil {
			return true, fmt.Errorf("move the offsets on after a restore or a repair: %w", err)
		}
		e.opts.Logger.Warn("every partition skips the offsets that clients may have seen; groups that were at its end stay there",
			"next_offset", gap.End(e.store.Epochs().Gap), "leader_epoch", e.leaderEpoch())
	}
	return true, e.resetGroups()
}

func (e *Engine) resetGroups() error {
	pastGap := func(id [16]byte, partition int32, offset int64) (int64, int32) {
		l, err := e.catalog.identified(id).log(partition)
		if err != nil {
			return offset, -1
		}
		return l.PastGap(offset), l.EpochAt(l.PastGap(offset))
	}
	records, err := group.AfterRollback(coordinatorView{e}, time.Now(), e.leaderEpoch(), pastGap)
	for some := range slices.Chunk(records, 10_000) {
		if err == nil {
			err = e.store.Apply(context.Background(), &store.Change{Records: some})
		}
	}
	if err != nil {
		return fmt.Errorf("reset the groups after a restore or a repair: %w", err)
	}
	return nil
}

func (e *Engine) fenceProducers() error {
	aborted, err := e.txns.FenceAll(context.Background())
	if err != nil {
		return fmt.Errorf("fence the transactional producers after a restore or a repair: %w", err)
	}
	e.opts.Logger.Warn("transactional producers are fenced, and must start anew; members must join their groups again", "aborted_transactions", aborted)
	return nil
}
