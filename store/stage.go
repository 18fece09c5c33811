package store

import (
	"errors"

	"github.com/sluice/sluice/internal/gap"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/disk"
)

// stage applies a change in memory and adds its entries to the open frame. It
// makes sure of the room first, so that nothing ever has to be undone.
func (s *Store) stage(c *Change, now int64) error {
	if err := load(&s.failed); err != nil {
		return err
	}
	if err := load(&s.stalled); err != nil && (c.addsRecords() || c.Epochs != nil) {
		return err
	}
	n := s.journalBytes(c)
	if n == 0 && len(c.Incidental) == 0 {
		return nil
	}
	if s.shipper != nil && len(c.DeleteTopics) > 0 {
		s.shipper.noteDeletion()
	}
	if err := s.journal.reserve(n, c.freesRoom()); err != nil {
		return err
	}
	if c.Epochs != nil {
		s.stageEntry(entry{kind: entryEpochs, epochs: *c.Epochs})
	}
	for _, id := range c.DeleteTopics {
		s.stageEntry(entry{kind: entryDeleteTopic, topic: TopicSpec{ID: id}})
	}
	for _, spec := range c.PutTopics {
		s.stageEntry(entry{kind: entryPutTopic, topic: spec})
	}
	for _, t := range c.Trims {
		if offset := min(t.Offset, t.Log.next); !t.Log.deleted && offset > t.Log.start {
			s.stageEntry(entry{kind: entryTrim, logID: t.Log.id, offset: offset})
		}
	}
	for _, r := range c.Records {
		s.stageEntry(entry{kind: entryRecord, record: r})
	}
	for i := range c.Appends {
		a := &c.Appends[i]
		a.Err = s.stageAppend(a, now)
	}
	for i := range c.Incidental {
		c.Incidental[i].Err = s.stageIncidental(c.Incidental[i:i+1], now)
	}
	if c.freesRoom() {
		s.wakeReclaimer.send()
	}
	return nil
}

// stageIncidental finds room for one append after the rest of its change has had its own.
func (s *Store) stageIncidental(one []Append, now int64) error {
	if err := load(&s.stalled); err != nil {
		return err
	}
	if err := s.journal.reserve(s.journalBytes(&Change{Appends: one}), false); err != nil {
		return err
	}
	return s.stageAppend(&one[0], now)
}

func (s *Store) stageEntry(e entry) {
	e.encode(&s.journal.frame)
	s.apply(&e)
}

func (s *Store) stageAppend(a *Append, now int64) error {
	l, b, epochs := a.Log, a.Batch, s.Epochs()
	if l.deleted {
		return ErrDeleted
	}
	// A marker lands even in an offline log: it is part of an atomic change.
	if !b.Control() {
		if err := load(&l.offline); err != nil {
			return err
		}
		original, err := l.producers.check(b, gap.End(epochs.Gap))
		if err != nil {
			return err
		}
		if original != nil {
			a.BaseOffset, a.Timestamp, a.Duplicate = original.baseOffset, original.timestamp, true
			l.noteDuplicate(b)
			l.promise(a.buffered)
			return nil
		}
		if err := l.admit(a, now); err != nil {
			return err
		}
	} else if l.needlessMarker(a) {
		return ErrTooManyProducers
	}
	if a.Check != nil {
		if err := a.Check(l.producers.describe(b.ProducerID())); err != nil {
			return err
		}
	}

	if l.needsRoll(b, now) {
		s.stageEntry(entry{kind: entryRoll, logID: l.id, timeMs: now})
	}
	b.Place(l.next, epochs.Current)
	e := entry{kind: entryBatch, logID: l.id, timeMs: now, batch: b}
	if s.isDirect(b) {
		seg := l.active()
		if err := s.place(a); err != nil {
			seg.cutExcess()
			return s.stall(err)
		}
		e.kind, e.offset, e.position, e.batch = entryPlaced, seg.base, seg.size, b[:kafkawire.BatchHeaderBytes]
	}
	s.stageEntry(e)
	l.noteHolder(a)
	if now > l.lateMs && l.currentPolicy().hasExpired(b, now) {
		s.stageEntry(entry{kind: entryLate, logID: l.id, timeMs: now})
	}
	s.unsynced.bytes += int64(len(b))
	a.BaseOffset, a.Timestamp = b.BaseOffset(), b.MaxTimestamp()
	l.promise(a.buffered)
	return nil
}

// place does what is left to do for a large batch to be durable after the next sync.
func (s *Store) place(a *Append) error {
	switch p := a.preplaced; {
	case !p.holds():
		return s.writeDirect(a.Log.active(), a.writeTo)
	case !p.synced:
		return s.writeDirect(p.seg, func(disk.File, int64) error { return nil }) // Only the sync is wanting.
	}
	a.Log.preplaced = nil
	return nil
}

// writeTo puts a large batch in a segment's file. If someone is waiting for the
// sync, the disk starts on it at once.
func (a *Append) writeTo(f disk.File, position int64) error {
	if _, err := f.WriteAt(a.Batch, position); err != nil || a.buffered {
		return err
	}
	return f.StartSync(position, len(a.Batch))
}

// writeDirect has a batch written at the end of a segment's file, for the next sync to cover.
func (s *Store) writeDirect(seg *segment, write func(f disk.File, position int64) error) error {
	seg.log.preplaced = nil
	if err := seg.flush(); err != nil {
		return err
	}
	return s.files.use(seg.name, true, func(f *openFile) error {
		if err := write(f, seg.size); err != nil || s.unsynced.direct[seg] != nil {
			return err
		}
		// A commit keeps its files open, so it takes only so many.
		if len(s.unsynced.direct) >= s.opts.OpenFiles {
			return errors.Join(seg.sync(s, f.File), s.syncDir(segmentDir))
		}
		if s.unsynced.direct == nil {
			s.unsynced.direct = map[*segment]*openFile{}
		}
		s.unsynced.direct[seg] = s.files.share(seg.name, f)
		return nil
	})
}
