package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/sluice/sluice/kafkawire"
)

// FormatVersion is the version of the data directory that this release writes.
const FormatVersion = 1

// The checkpoint is the whole state as of one place in the journal:
//
//	"sluice" | format version u16 | fields, as encodeCheckpoint lists them | CRC-32C
//
// Every version keeps the first two fields and the last.
const checkpointMagic = "sluice"

// encodeCheckpoint describes the state, for recovery to go on from the end of j.
func (s *Store) encodeCheckpoint(j *journal) []byte {
	e := encoder(be.AppendUint16([]byte(checkpointMagic), FormatVersion))
	e.ints(int64(j.secret), int64(j.next), s.nextLogID)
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
	// The table can be large, and growing by steps would leave copies of it behind.
	room := 2 * binary.MaxVarintLen64
	for key, value := range s.table.entries {
		room += 2*binary.MaxVarintLen32 + len(key) + len(value)
	}
	e = slices.Grow(e, room)
	e.ints(int64(len(s.table.entries)))
	for key, value := range s.table.entries {
		e.string(key)
		e.bytes(value)
	}
	return appendChecksum(e, 0)
}

func (s *Store) readCheckpoint() ([]byte, error) {
	f, err := s.fs.Open(checkpointName, false)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.NewSectionReader(f, 0, math.MaxInt64))
}

func (s *Store) loadCheckpoint() (secret uint64, err error) {
	data, err := s.readCheckpoint()
	if err != nil {
		return 0, err
	}
	return s.decodeCheckpoint(data)
}

func (s *Store) decodeCheckpoint(data []byte) (secret uint64, err error) {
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
	if d.bad || len(d.data) > 0 || s.checkpointed <= 0 || s.checkpointed.position() == 0 || s.checkpointed.position()%s.opts.blockBytes != 0 {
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
	l.recount()
}

func (m *summary) encode(e *encoder) {
	e.ints(m.base, m.generation, m.end, m.size, m.digest, m.firstTimestamp, m.maxTimestamp,
		m.createdMs, m.modifiedMs, m.indexed, m.lastIndexed, m.horizonMs)
}

// maxSegmentBytes only keeps a damaged size from overflowing.
const maxSegmentBytes = 1 << 40

func decodeSummary(d *decoder) (m summary) {
	d.ints(&m.base, &m.generation, &m.end, &m.size, &m.digest, &m.firstTimestamp, &m.maxTimestamp,
		&m.createdMs, &m.modifiedMs, &m.indexed, &m.lastIndexed, &m.horizonMs)
	if min(m.base, m.generation, m.size, m.indexed) < 0 || m.end < m.base || m.size > maxSegmentBytes ||
		m.indexed > m.size/kafkawire.BatchHeaderBytes || m.indexed == 0 && m.size > 0 {
		*d = decoder{bad: true}
	}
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
