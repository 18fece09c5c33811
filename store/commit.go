package store

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// frameBytes is where the writer ends a frame, between two changes.
	frameBytes = 2 << 20
	// maxUnsyncedBytes is how far the writer runs ahead of the sync. It bounds
	// the wait of a reader behind Buffered writes.
	maxUnsyncedBytes = 64 << 20
)

// commit is everything written since the last sync began.
type commit struct {
	changes []*Change
	logs    []*Log
	// direct holds the segments that took a large batch, with their files kept open.
	direct map[*segment]*openFile
	bytes  int64
}

// commit takes whatever has been submitted, and makes it durable.
func (s *Store) commit() {
	s.write()
	s.sync()
}

// writeAhead writes without waiting for the sync under way.
func (s *Store) writeAhead() {
	s.writeMu.Lock()
	ahead := s.unsynced.bytes
	s.writeMu.Unlock()
	if ahead < maxUnsyncedBytes {
		s.write()
	}
	s.wakeCommitter.send()
}

// write applies the queued changes and hands them to the kernel.
func (s *Store) write() {
	s.writeMu.Lock()
	s.queueMu.Lock()
	changes := s.queue
	if len(changes) > 0 {
		s.queue = make([]*Change, 0, len(changes))
	}
	s.queueMu.Unlock()

	now, buffered := s.nowMs(), changes[:0]
	for _, c := range changes {
		c.err = s.stage(c, now)
		noteRefusals(c, now)
		if c.Buffered {
			buffered = append(buffered, c)
		} else {
			s.unsynced.changes = append(s.unsynced.changes, c)
		}
		if len(s.journal.frame) >= frameBytes {
			s.journal.writeFrame()
		}
	}
	s.journal.writeFrame()
	journalBytes := s.journal.next.position()
	s.writeMu.Unlock()

	finish(buffered, load(&s.failed))
	if journalBytes >= 2*s.opts.JournalBytes && s.Err() == nil {
		// The housekeeper has fallen behind, so writes wait for it.
		s.checkpointIfDue()
	} else if journalBytes >= s.opts.JournalBytes && s.Err() == nil {
		s.wakeKeeper.send()
	}
}

func finish(changes []*Change, err error) {
	for _, c := range changes {
		c.Done(cmp.Or(c.err, err))
	}
}

// sync makes everything written durable, shows it to readers and acknowledges it.
func (s *Store) sync() {
	s.syncMu.Lock()
	defer s.syncMu.Unlock()

	s.writeMu.Lock()
	c := s.unsynced
	s.unsynced = commit{changes: make([]*Change, 0, len(c.changes)), logs: make([]*Log, 0, len(c.logs))}
	for _, l := range c.logs {
		l.markSyncing()
	}
	journalFiles, end := s.journal.takeUnsynced()
	s.writeMu.Unlock()

	err := load(&s.failed)
	if err == nil && (len(journalFiles) > 0 || len(c.direct) > 0) {
		start := time.Now()
		err = s.syncFiles(journalFiles, c.direct)
		if s.opts.OnSync != nil {
			s.opts.OnSync(time.Since(start))
		}
	}
	for _, f := range c.direct {
		f.release()
	}
	if err == nil {
		s.journal.synced.Store(int64(end))
		for _, l := range c.logs {
			l.publish()
		}
	}
	finish(c.changes, err)
}

// syncFiles syncs in no particular order. If the journal gets there and a
// segment does not, recovery notices, since it checks the last commit's batches.
func (s *Store) syncFiles(journalFiles []*journalFile, direct map[*segment]*openFile) error {
	if len(journalFiles) == 1 && len(direct) == 0 {
		return journalFiles[0].sync(s, journalFiles[0].File)
	}
	var syncs errgroup.Group
	syncs.SetLimit(s.opts.parallelSyncs)
	newFiles := false
	for _, seg := range slices.SortedFunc(maps.Keys(direct), byName) {
		syncs.Go(func() error { return seg.sync(s, direct[seg].File) })
		newFiles = newFiles || !seg.linked
		seg.linked = true
	}
	for _, f := range journalFiles {
		syncs.Go(func() error { return f.sync(s, f.File) })
	}
	if newFiles {
		syncs.Go(func() error { return s.syncDir(segmentDir) })
	}
	return syncs.Wait()
}

// seal syncs, then commits an empty frame that says so. From then on nothing
// before that frame can be mistaken for a commit that a crash cut short.
func (s *Store) seal() bool {
	s.sync()
	s.writeMu.Lock()
	err := s.journal.seal()
	s.writeMu.Unlock()
	s.sync()
	return cmp.Or(err, load(&s.failed)) == nil
}
