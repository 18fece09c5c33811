package store

import (
	"errors"
	"time"
)

const (
	tickInterval = time.Second
	// probeBytes is the room that must be free before a stalled store resumes.
	probeBytes = 1 << 20
	probeName  = "probe.tmp"
)

// keepHouse does everything that no client waits for.
func (s *Store) keepHouse() {
	tick := time.NewTicker(tickInterval)
	defer tick.Stop()
	retention := time.NewTicker(s.opts.RetentionInterval)
	defer retention.Stop()
	checkpoints := time.NewTicker(s.opts.CheckpointInterval)
	defer checkpoints.Stop()
	for {
		select {
		case <-s.stopping:
			return
		case <-s.wakeKeeper:
			s.reclaim()
			if s.Err() == nil {
				s.checkpointIfDue()
			}
		case <-retention.C:
			s.applyRetention()
		case <-checkpoints.C:
			_ = s.checkpoint() // A failure stalls or fails the store.
		case <-tick.C:
			s.tick()
		}
	}
}

func (s *Store) tick() {
	s.reclaim()
	s.resume()
	// On a quiet store, the last commit should not stay open to doubt.
	if s.Err() == nil {
		s.seal()
	}
}

// reclaim removes the files of dropped segments. It seals the journal first:
// recovery checks the batches of a doubtful commit, and must not find them gone.
func (s *Store) reclaim() {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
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
