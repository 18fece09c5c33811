package store

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	checkpointName = "checkpoint"
	checkpointTemp = "checkpoint.tmp"
)

func (s *Store) checkpointIfDue() {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	s.writeMu.Lock()
	due := s.journal.next.position() >= s.opts.JournalBytes
	s.writeMu.Unlock()
	if due {
		_ = s.checkpointLocked() // A failure stalls or fails the store.
	}
}

// checkpoint makes the journal written so far unnecessary. Writes go on meanwhile.
func (s *Store) checkpoint() error {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	return s.checkpointLocked()
}

func (s *Store) checkpointLocked() error {
	if err := load(&s.failed); err != nil {
		return err
	}
	s.writeMu.Lock()
	if s.journal.next == s.checkpointed {
		s.writeMu.Unlock()
		return nil
	}
	if s.journal.next.generation() == s.checkpointed.generation() {
		s.journal.turn()
	}
	at, state := s.journal.next, s.encodeCheckpoint(s.journal)
	dirty := slices.SortedFunc(maps.Keys(s.dirty), byName)
	clear(s.dirty)
	indexes := make([]unsavedIndex, len(dirty))
	for i, seg := range dirty {
		indexes[i] = seg.unsavedIndex()
	}
	s.writeMu.Unlock()

	err := s.syncSegments(dirty)
	if err == nil {
		// The state must be durable in the journal before any file relies on it,
		// and so must the dropping of the segments that were skipped.
		s.sync()
		err = load(&s.failed)
	}
	for _, index := range indexes {
		if err == nil {
			err = index.save()
		}
	}
	if err == nil {
		err = s.saveCheckpoint(state, at)
	}
	if err != nil {
		s.writeMu.Lock()
		defer s.writeMu.Unlock()
		for _, seg := range dirty {
			if !seg.dropped {
				s.dirty[seg] = struct{}{}
			}
		}
		return s.stall(err)
	}
	return nil
}

// syncSegments writes out the segments' tails and syncs their files.
func (s *Store) syncSegments(segments []*segment) error {
	var written []*segment
	for _, seg := range segments {
		var err error
		s.writeMu.Lock()
		if !seg.dropped {
			err, written = seg.flush(), append(written, seg)
		}
		s.writeMu.Unlock()
		if err != nil {
			return err
		}
	}
	var syncs errgroup.Group
	syncs.SetLimit(s.opts.parallelFiles)
	for _, seg := range written {
		syncs.Go(func() error {
			err := s.files.use(seg.name, false, func(f *openFile) error { return seg.sync(s, f.File) })
			if errors.Is(err, fs.ErrNotExist) {
				seg.log.takeOffline(s.damage(seg.name, 0, "the file is missing"))
				return nil
			}
			return err
		})
	}
	if err := syncs.Wait(); err != nil || len(written) == 0 {
		return err
	}
	return s.syncDir(segmentDir)
}

func (s *Store) saveCheckpoint(state []byte, at lsn) error {
	if err := s.writeFile(checkpointTemp, bytes.NewReader(state)); err != nil {
		return err
	}
	if err := s.fs.Rename(checkpointTemp, checkpointName); err != nil {
		return err
	}
	if err := s.syncDir("."); err != nil {
		return err
	}
	s.checkpointed = at
	return nil
}

// writeFile writes and syncs a whole file, or leaves none.
func (s *Store) writeFile(name string, data io.Reader) error {
	f, err := s.fs.Open(name, true)
	if err != nil {
		return err
	}
	size, err := io.Copy(io.NewOffsetWriter(f, 0), data)
	if err == nil {
		err = errors.Join(f.Truncate(size), f.Sync())
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, s.fs.Remove(name))
	}
	return nil
}

func (s *Store) syncDir(dir string) error {
	if err := s.fs.SyncDir(dir); err != nil {
		return s.fail(err)
	}
	return nil
}
