package store

import "slices"

// Format 1 kept the whole state in one checkpoint file, without a copy or leader
// epochs. Its journal, segments and indexes are those of format 2. So the first
// checkpoint is the migration, and takes effect with the rename of its head. Until
// then the journal gets no entry that format 1 lacks: a checkpoint that fails stalls
// the store.

// decodeFormat1 fills an empty store from the fields of such a checkpoint.
func (s *Store) decodeFormat1(d *decoder) {
	s.head = head{secret: uint64(d.int()), at: lsn(d.int())}
	s.nextLogID = d.int()
	for range d.count() {
		t := &Topic{ID: d.topicID(), Name: d.string(), Config: d.config()}
		for range d.count() {
			s.addLog(t, d.int()).decodeFormat1(d)
		}
		s.topics[t.ID] = t
	}
	for range d.count() {
		s.table.set(Record{d.string(), slices.Clone(d.bytes())})
	}
	s.format1, s.bodyStale, s.damagedCopies = true, true, nil
}

func (l *Log) decodeFormat1(d *decoder) {
	d.ints(&l.start, &l.next, &l.cleaned)
	for range d.count() {
		l.segments = append(l.segments, l.segmentOnDisk(decodeSummary(d)))
	}
	for range d.count() {
		l.producers.loadProducer(d)
	}
	for range d.count() {
		l.producers.loadAborted(d)
	}
	l.finishLoading()
}

// recognizeFormat1Backup marks a backup that has never taken a write, which format 1
// did not. A server's own first checkpoint is empty, and its later ones lie in later
// generations of the journal.
func (s *Store) recognizeFormat1Backup(v *survey) {
	if s.format1 && s.head.at.generation() == 0 && len(v.frames) == 0 && len(s.table.entries) > 0 {
		s.noteRollback(func(r *Rollback) { r.Restored = true })
	}
}
