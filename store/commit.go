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
	// maxUnsyncedSteps is how far the writer runs ahead of the sync. It bounds
	// the wait of a reader behind Buffered writes.
	maxUnsyncedSteps = 8
)

// commit is everything written since the last sync began.
type commit struct {
	changes []*Change
	logs    []*Log
	// direct holds the segments that took a large batch, with their files kept open.
	direct map[*segment]*openFile
	bytes  int64
}

func (s *Store) isFull(c *commit) bool { return c.bytes >= int64(maxUnsyncedSteps*s.opts.stepBytes) }

// commit makes everything that has been submitted durable.
func (s *Store) commit() {
	for s.write() {
	}
	s.sync()
}

// commitNext leaves a backlog to writeAhead, which goes on during the sync.
func (s *Store) commitNext() {
	if s.write() {
		s.wakeWriter.send()
	}
	s.sync()
}

// writeAhead writes without waiting for the sync under way.
func (s *Store) writeAhead() {
	for more := true; more; {
		s.writeMu.Lock()
		full := s.isFull(&s.unsynced)
		s.writeMu.Unlock()
		more = !full && s.write()
		s.wakeCommitter.send()
	}
}

// dequeue takes the changes for one step.
func (s *Store) dequeue() (changes []*Change, bytes int, more bool) {
	s.queueMu.Lock()
	defer s.queueMu.Unlock()
	n := 0
	for ; n < len(s.queue) && bytes < s.opts.stepBytes; n++ {
		bytes += s.queue[n].bytes
	}
	changes, s.queue = s.queue[:n:n], s.queue[n:]
	if len(s.queue) == 0 && n > 0 {
		s.queue = make([]*Change, 0, n)
	}
	return changes, bytes, len(s.queue) > 0
}

// write applies the next step's worth of the queue and hands it to the kernel.
// It reports whether more is waiting.
func (s *Store) write() (more bool) {
	s.writeMu.Lock()
	changes, bytes, more := s.dequeue()
	s.journal.expected = min(bytes, frameBytes)
	now, buffered := s.nowMs(), changes[:0]
	var turnedAway []*Change
	early := s.placeInParallel(changes, now)
	for _, c := range changes {
		c.err = s.whyNotHold(c)
		refused := c.err != nil
		if !refused {
			c.err = s.stage(c, now)
		}
		s.noteRefusals(c, now)
		switch {
		case refused:
			turnedAway = append(turnedAway, c)
		case c.Buffered:
			buffered = append(buffered, c)
		default:
			s.staged++
			s.unsynced.changes = append(s.unsynced.changes, c)
		}
		if len(s.journal.frame) >= frameBytes {
			s.journal.writeFrame()
		}
	}
	s.journal.writeFrame()
	for _, p := range early {
		if p.holds() { // Its batch was refused.
			p.seg.cutExcess()
		}
	}
	journalBytes, changedKeys := s.journal.next.position(), len(s.changed.keys)
	s.writeMu.Unlock()

	s.checkLease()
	finish(buffered, load(&s.failed))
	finish(turnedAway, nil)
	clear(changes) // The rest of the queue may keep this array.
	if journalBytes >= 2*s.opts.JournalBytes+s.opts.journalSlack && s.Err() == nil {
		// The disk takes checkpoints more slowly than commits, so writes wait for it.
		s.checkpointIfDue()
	} else if (journalBytes >= s.opts.JournalBytes || changedKeys >= maxChangedKeys) && s.Err() == nil {
		s.wakeCheckpointer.send()
	}
	return more
}

func finish(changes []*Change, err error) {
	for _, c := range changes {
		c.Done(cmp.Or(c.err, err))
	}
}

// sync makes everything written durable, shows it to readers and acknowledges it. With
// BucketOptions.Wait, it leaves the last two to the shipper.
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
	if s.shipper != nil {
		s.shipper.noteCommit(c.bytes)
	}
	if s.cache != nil && slices.ContainsFunc(c.logs, (*Log).isForClients) {
		s.cache.pace.noteWrite()
	}
	s.writeMu.Unlock()
	if s.isFull(&c) {
		s.wakeWriter.send()
	}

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
		s.checkLease()
		err = load(&s.failed)
	}
	if s.waitsForBucket() {
		s.shipper.hold(c.changes, err)
		return
	}
	if err == nil {
		for _, l := range c.logs {
			l.publish(l.syncing)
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
	syncs.SetLimit(s.opts.parallelFiles)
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
