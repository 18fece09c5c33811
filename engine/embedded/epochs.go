package embedded

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/gap"
	"github.com/sluice/sluice/store"
)

// Every start but the first takes a new leader epoch. A directory may have been
// rolled back, even twice to the same moment, so the epoch must exceed any that a
// forgotten run had. It is therefore the clock's second, and no run serves before the
// clock has reached its epoch. A clock that is behind the data is ignored.

var epochOrigin = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

// clockEpoch returns 0 for a clock that leaves no room to count on from.
func clockEpoch() int32 {
	seconds := time.Now().Unix() - epochOrigin.Unix()
	if seconds < gap.MinEpoch || seconds > math.MaxInt32-1<<28 {
		return 0
	}
	return int32(seconds)
}

// outlast waits for the clock's second to end, if that is the epoch.
func outlast(epoch int32) {
	for epoch > 0 && clockEpoch() == epoch {
		time.Sleep(time.Until(epochOrigin.Add(time.Duration(epoch+1) * time.Second)))
	}
}

// OutlastEpoch returns once the next start is sure to take a later epoch, even if it
// knows nothing of this run. That takes less than a second, and only just after a start.
func (e *Engine) OutlastEpoch() { outlast(e.leaderEpoch()) }

func (e *Engine) leaderEpoch() int32 { return e.store.Epochs().Current }

// raiseEpoch lets the clients that know leader epochs notice a rollback that nobody
// has told us of. A disk that takes no writes must not keep the server from starting.
func (e *Engine) raiseEpoch() {
	epochs := e.store.Epochs()
	outlast(epochs.Current)
	epochs.Current = max(epochs.Current+1, clockEpoch())
	if err := e.store.Apply(context.Background(), &store.Change{Epochs: &epochs}); err != nil {
		e.opts.Logger.Warn("keeping the leader epoch of the last run", "error", err)
	}
}

// skipOffsets ends every partition with a gap that reaches past any offset which a
// forgotten run gave out, provided that none averaged four million records a second.
func (e *Engine) skipOffsets() error {
	used := max(e.leaderEpoch(), gap.LatestEpoch(e.store.HighestOffset()))
	outlast(clockEpoch()) // A forgotten run may have had this very second.
	epoch := clockEpoch()
	if epoch <= used {
		epoch = max(used, gap.MinEpoch) + 1<<10 + rand.Int32N(1<<20)
		e.opts.Logger.Warn("the clock is behind the data, so chance chooses the next offsets", "clock", time.Now())
	}
	outlast(epoch)
	return e.store.Apply(context.Background(), &store.Change{Epochs: &store.Epochs{Gap: epoch, Current: epoch + 1}})
}

// idsPerMillisecond is more than a server hands out, and keeps producer ids below 2^53.
const idsPerMillisecond = 1 << 10

// firstProducerID lies beyond the ids of any earlier run, remembered or not.
func firstProducerID(unused int64) int64 {
	if first := time.Now().UnixMilli() * idsPerMillisecond; first >= unused {
		return first
	}
	return unused + rand.Int64N(1<<36)
}

// checkLeaderEpoch compares the epoch that a client believes in with ours (KIP-320).
func (e *Engine) checkLeaderEpoch(epoch int32) error {
	switch current := e.leaderEpoch(); {
	case epoch == -1 || epoch == current:
		return nil
	case epoch < current:
		return kerr.FencedLeaderEpoch
	}
	return kerr.UnknownLeaderEpoch
}
