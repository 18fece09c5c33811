package share

import (
	"errors"

	"github.com/sluice/sluice/internal/gap"
)

// Progress is how far a group has come in a partition.
type Progress struct {
	// Start is the first unfinished offset, or Unstarted.
	Start int64
	// Lag counts the offsets that the log holds and the group has not finished. It is -1 without a start.
	Lag int64
}

// Progress fails if the log is offline or deleted.
func (p *Partition) Progress() (Progress, error) {
	bounds, err := p.log.Bounds()
	gaps := p.log.Gaps()
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil || p.next == Unstarted {
		return Progress{Unstarted, -1}, err
	}
	lag := int64(len(p.slots) - p.find(bounds.Start))
	if ahead := (gap.Range{Start: max(p.next, bounds.Start), End: bounds.End}); ahead.Start < ahead.End {
		lag += ahead.End - ahead.Start - gap.Overlap(gaps, ahead)
	}
	return Progress{p.start(), lag}, nil
}

// AfterRollback follows Open once the data has gone back in time, so that no record is skipped.
// A group may have started, in the time that was lost, in a partition where it now has not: it
// starts now, before more is written. And where a repair has cut a log below what a group had
// finished, the offsets past its end may be given to new records.
func (c *Coordinator) AfterRollback() error {
	var stored []chan error
	for _, group := range c.Groups() {
		config := c.opts.Settings(group)
		for _, p := range c.Partitions(group) {
			bounds, err := p.log.Bounds()
			start := p.next
			if err == nil && start == Unstarted {
				start, err = c.opts.Start(p.log, config.StartAge)
			}
			start = min(start, bounds.End)
			if err != nil || start == p.next {
				continue
			}
			result := make(chan error, 1)
			stored = append(stored, result)
			p.mu.Lock()
			p.next, p.slots = start, p.slots[:p.find(start)]
			p.chargeLocked()
			p.storeLocked(func(err error) { result <- err })
			p.mu.Unlock()
		}
	}
	var errs []error
	for _, result := range stored {
		errs = append(errs, <-result)
	}
	return errors.Join(errs...)
}
