package store

import (
	"errors"
	"time"
)

const (
	tickInterval = time.Second
	// probeBytes is the room that must be free before a stalled store resumes.
	probeBytes = 1 << 20
	probeName  = "probe" + tempSuffix
)

// startHousekeeping gives each job that no client waits for a goroutine of its own,
// since any of them can take seconds.
func (s *Store) startHousekeeping() {
	s.workers.Go(func() { s.onSignal(s.wakeCheckpointer, s.checkpointIfDue) })
	s.workers.Go(func() { s.onSignal(s.wakeFlusher, s.MakeRoom) })
	s.workers.Go(func() { s.onSignal(s.wakeReclaimer, s.reclaim) })
	s.workers.Go(func() { s.every(tickInterval, s.tick) })
	s.workers.Go(func() { s.every(s.opts.RetentionInterval, s.applyRetention) })
	s.workers.Go(func() { s.every(s.opts.RetentionInterval, s.compact) })
	s.workers.Go(func() {
		s.every(s.opts.CheckpointInterval, func() { _ = s.checkpoint() }) // A failure stalls or fails the store.
	})
}

func (s *Store) every(interval time.Duration, job func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			job()
		case <-s.stopping:
			return
		}
	}
}

func (s *Store) tick() {
	s.wakeReclaimer.send()
	s.expired.writeIfDue(s.opts.Logger, s.opts.now())
	s.resume()
	// On a quiet store, the last commit should not stay open to doubt.
	if s.Err() == nil {
		s.seal()
	}
}

// reclaim removes the files of dropped segments. It seals the journal first:
// recovery checks the batches of a doubtful commit, and must not find them gone.
// Calls must not overlap.
func (s *Store) reclaim() {
	s.writeMu.Lock()
	dropped := s.dropped
	s.writeMu.Unlock()
	// A backup that starts after the seal knows of the drops. An earlier one has its pin in place.
	if len(dropped) == 0 || !s.seal() || s.fs.Pinned(segmentDir) {
		return
	}
	s.writeMu.Lock()
	s.dropped = append([]*segment(nil), s.dropped[len(dropped):]...)
	s.writeMu.Unlock()
	for _, seg := range dropped {
		seg.removeIfUnused(func() { seg.reclaimed = true })
	}
}

// resume ends a stall once everything held in memory is on disk, with room to spare.
func (s *Store) resume() {
	if load(&s.stalled) == nil || s.checkpoint() != nil {
		return
	}
	f, err := s.fs.Open(probeName, true)
	if err != nil {
		return
	}
	if errors.Join(writeZeros(f, 0, probeBytes), f.Close(), s.fs.Remove(probeName)) == nil {
		s.stalled.Store(nil)
		s.opts.Logger.Info("the disk takes writes again")
	}
}
