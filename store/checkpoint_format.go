package store

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
)

// FormatVersion is the version of the data directory that this release writes.
const FormatVersion = 1

// The checkpoint is the whole state as of one place in the journal:
//
//	"sluice" | format version u16 | fields, as encodeCheckpoint lists them | CRC-32C
//
// Every version keeps the first two fields and the last.
const checkpointMagic = "sluice"

func (s *Store) encodeCheckpoint() []byte {
	e := encoder(be.AppendUint16([]byte(checkpointMagic), FormatVersion))
	e.ints(int64(s.journal.secret), int64(s.journal.next), s.nextLogID)
	topics := s.Topics()
	e.ints(int64(len(topics)))
	for _, t := range topics {
		e.bytes(t.ID[:])
		e.string(t.Name)
		e.config(t.Config)
		e.ints(int64(len(t.Logs)))
		for _, l := range t.Logs {
			l.encode(&e)
		}
	}
	e.ints(int64(len(s.table.entries)))
	for key, value := range s.table.entries {
		e.string(key)
		e.bytes(value)
	}
	return appendChecksum(e, 0)
}

func (s *Store) loadCheckpoint(size int64) (secret uint64, err error) {
	f, err := s.fs.Open(checkpointName, false)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	data := make([]byte, size)
	if _, err := f.ReadAt(data, 0); err != nil {
		return 0, err
	}
	const fieldsAt = len(checkpointMagic) + 2
	if len(data) < fieldsAt+4 || !bytes.HasPrefix(data, []byte(checkpointMagic)) || !checksumHolds(data) {
		return 0, s.damage(checkpointName, 0, "it fails its checksum")
	}
	if version := be.Uint16(data[len(checkpointMagic):]); version > FormatVersion {
		return 0, fmt.Errorf("%w: %s has format %d, and this release reads up to %d; upgrade Sluice",
			ErrNewerFormat, s.fs.Path(checkpointName), version, FormatVersion)
	}

	d := &decoder{data: data[fieldsAt : len(data)-4]}
	secret, s.checkpointed, s.nextLogID = uint64(d.int()), lsn(d.int()), d.int()
	for range d.count() {
		t := &Topic{ID: d.topicID(), Name: d.string(), Config: d.config()}
		for range d.count() {
			s.addLog(t, d.int()).decode(d)
		}
		s.topics[t.ID] = t
	}
	for range d.count() {
		key := d.string()
		s.table.entries[key] = slices.Clone(d.bytes())
	}
	if d.bad || len(d.data) > 0 || s.checkpointed <= 0 {
		return 0, s.damage(checkpointName, 0, "its fields make no sense")
	}
	return secret, nil
}

func (l *Log) encode(e *encoder) {
	e.ints(l.id, l.start, l.next, l.cleaned, int64(len(l.segments)))
	for _, seg := range l.segments {
		seg.encode(e)
	}
	l.producers.encode(e)
}

// decode reads what follows the log's id.
func (l *Log) decode(d *decoder) {
	d.ints(&l.start, &l.next, &l.cleaned)
	for range d.count() {
		l.segments = append(l.segments, l.segmentOnDisk(decodeSummary(d)))
	}
	l.producers.decode(d)
}

func (m *summary) encode(e *encoder) {
	e.ints(m.base, m.generation, m.end, m.size, m.offsetSum, m.firstTimestamp, m.maxTimestamp,
		m.createdMs, m.modifiedMs, m.indexed, m.lastIndexed, m.horizonMs)
}

func decodeSummary(d *decoder) (m summary) {
	d.ints(&m.base, &m.generation, &m.end, &m.size, &m.offsetSum, &m.firstTimestamp, &m.maxTimestamp,
		&m.createdMs, &m.modifiedMs, &m.indexed, &m.lastIndexed, &m.horizonMs)
	return m
}

func (ps *producers) encode(e *encoder) {
	e.ints(int64(len(ps.byID)))
	for _, id := range slices.Sorted(maps.Keys(ps.byID)) {
		p := ps.byID[id]
		e.ints(id, int64(p.epoch), int64(p.coordinatorEpoch), p.lastTimestamp, p.lastSeenMs, ps.openedAt(id), int64(len(p.recent)))
		for _, b := range p.recent {
			e.ints(int64(b.firstSequence), int64(b.lastSequence), b.baseOffset, b.timestamp)
		}
	}
	e.ints(int64(len(ps.aborted)))
	for _, a := range ps.aborted {
		e.ints(a.ProducerID, a.FirstOffset, a.markerOffset-a.FirstOffset, a.stableAfter-a.FirstOffset)
	}
}

func (ps *producers) decode(d *decoder) {
	for range d.count() {
		id := d.int()
		p := ps.get(id)
		p.epoch, p.coordinatorEpoch = int16(d.int()), int32(d.int())
		d.ints(&p.lastTimestamp, &p.lastSeenMs)
		if first := d.int(); first >= 0 {
			ps.begin(id, first)
		}
		for range d.count() {
			p.recent = append(p.recent, recentBatch{int32(d.int()), int32(d.int()), d.int(), d.int()})
		}
	}
	for range d.count() {
		id, first := d.int(), d.int()
		ps.aborted = append(ps.aborted, Aborted{id, first, first + d.int(), first + d.int()})
	}
}
