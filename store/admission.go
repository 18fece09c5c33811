package store

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sluice/sluice/kafkawire"
)

const (
	// crowdedExpiry replaces ProducerExpiry at MaxProducers. It is well over the
	// time for which clients retry by default.
	crowdedExpiry = 15 * time.Minute
	// overtakingTime is how long the batches behind a refused one may take to arrive.
	overtakingTime = time.Minute
)

// census counts what logs keep in memory for their producers.
type census struct{ producers, aborted int }

// recount brings the store's census up to date with the log. It is for the writer.
func (l *Log) recount() {
	total, now := &l.store.census, census{len(l.producers.byID), len(l.producers.aborted)}
	total.producers += now.producers - l.counted.producers
	total.aborted += now.aborted - l.counted.aborted
	l.counted = now
}

// admit decides on a batch that brings the log a new producer or transaction.
func (l *Log) admit(b kafkawire.Batch, essential bool, nowMs int64) (err error) {
	s, id := l.store, b.ProducerID()
	if id < 0 {
		return nil
	}
	unknown := l.producers.byID[id] == nil
	switch {
	case unknown && b.BaseSequence() != 0 && nowMs-l.firstRefusedMs < overtakingTime.Milliseconds():
		return fmt.Errorf("%w: producer %d sent %d, and its first batch may have been refused", ErrOutOfOrderSequence, id, b.BaseSequence())
	case essential:
	case unknown && s.census.producers >= s.opts.MaxProducers:
		err = fmt.Errorf("%w: partitions remember %d of them (limits.max_producers)", ErrCrowded, s.census.producers)
	case b.Transactional() && s.census.aborted >= s.opts.MaxAborted && l.producers.openedAt(id) < 0:
		err = fmt.Errorf("%w: partitions list %d aborted transactions (limits.max_aborted_transactions)", ErrCrowded, s.census.aborted)
	}
	if err != nil && !s.crowded {
		s.crowded = true
		s.opts.Logger.Error("refusing new producers or transactions", "error", err)
	}
	return err
}

// noteRefusals keeps a producer's first batch from being overtaken once it has
// been refused. An unknown producer may start at any sequence, so the batches
// sent behind it would otherwise be taken, and its retry never.
func noteRefusals(c *Change, nowMs int64) {
	for i := range c.Appends {
		a := &c.Appends[i]
		if cmp.Or(c.err, a.Err) == nil {
			continue
		}
		if id := a.Batch.ProducerID(); id >= 0 && a.Batch.BaseSequence() == 0 && a.Log.producers.byID[id] == nil {
			a.Log.firstRefusedMs = nowMs
		}
	}
}

// producerExpiry is for each pass of retention, after which a limit is logged again.
func (s *Store) producerExpiry() time.Duration {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if s.crowded = false; s.census.producers >= s.opts.MaxProducers {
		return min(s.opts.ProducerExpiry, crowdedExpiry)
	}
	return s.opts.ProducerExpiry
}
