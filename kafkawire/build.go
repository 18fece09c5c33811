package kafkawire

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Producer is the identity that an idempotent producer puts on a batch.
type Producer struct {
	ID            int64
	Epoch         int16
	BaseSequence  int32
	Transactional bool
}

// NoProducer marks a batch as not idempotent.
var NoProducer = Producer{ID: -1, Epoch: -1, BaseSequence: -1}

// BuildBatch encodes one or more records as an uncompressed batch at offset 0,
// numbering them in order. It uses the room in buf if that is enough.
func BuildBatch(buf []byte, p Producer, records ...Record) Batch {
	return buildBatch(buf, 0, p, records)
}

// Summary is what a batch's header says about its records.
type Summary struct {
	Codec                       Codec
	Count                       int32
	BaseTimestamp, MaxTimestamp int64
}

// WrapRecords is BuildBatch for records that are encoded already, and compressed as
// the summary says. It does not check them.
func WrapRecords(buf []byte, p Producer, s Summary, records []byte) Batch {
	b := Batch(append(appendHeader(buf[:0], 0, p, s), records...))
	b.seal()
	return b
}

// appendHeader leaves the length and the CRC to seal.
func appendHeader(b []byte, attributes uint16, p Producer, s Summary) []byte {
	if p.Transactional {
		attributes |= transactionalFlag
	}
	b = be.AppendUint64(b, 0)
	b = append(b, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 2, 0, 0, 0, 0) // Length, leader epoch, magic, CRC.
	b = be.AppendUint16(b, attributes|uint16(s.Codec))
	b = be.AppendUint32(b, uint32(s.Count-1))
	b = be.AppendUint64(b, uint64(s.BaseTimestamp))
	b = be.AppendUint64(b, uint64(s.MaxTimestamp))
	b = be.AppendUint64(b, uint64(p.ID))
	b = be.AppendUint16(b, uint16(p.Epoch))
	b = be.AppendUint32(b, uint32(p.BaseSequence))
	return be.AppendUint32(b, uint32(s.Count))
}

func buildBatch(buf []byte, attributes uint16, p Producer, records []Record) Batch {
	base, latest := records[0].Timestamp, int64(-1)
	for _, r := range records {
		latest = max(latest, r.Timestamp)
	}
	b := slices.Grow(buf[:0], BatchSize(records...))
	b = appendHeader(b, attributes, p, Summary{Count: int32(len(records)), BaseTimestamp: base, MaxTimestamp: latest})
	for i, r := range records {
		b = appendRecordStart(b, r.Timestamp-base, int32(i), r.Key, r.Value, headersSize(r.Headers))
		b = binary.AppendVarint(b, int64(len(r.Headers)))
		for _, h := range r.Headers {
			b = append(binary.AppendVarint(b, int64(len(h.Key))), h.Key...)
			b = appendField(b, h.Value)
		}
	}
	Batch(b).seal()
	return b
}

// BatchSize returns the size of the batch that BuildBatch makes of records.
func BatchSize(records ...Record) int {
	size := BatchHeaderBytes
	for i, r := range records {
		n := recordSize(r.Timestamp-records[0].Timestamp, int32(i), r.Key, r.Value, headersSize(r.Headers))
		size += varintSize(int64(n)) + n
	}
	return size
}

// appendRecordStart appends a record up to its headers.
func appendRecordStart(dst []byte, timestampDelta int64, offsetDelta int32, key, value []byte, headerBytes int) []byte {
	dst = binary.AppendVarint(dst, int64(recordSize(timestampDelta, offsetDelta, key, value, headerBytes)))
	dst = binary.AppendVarint(append(dst, 0), timestampDelta)
	dst = binary.AppendVarint(dst, int64(offsetDelta))
	return appendField(appendField(dst, key), value)
}

func appendField(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}

func recordSize(timestampDelta int64, offsetDelta int32, key, value []byte, headerBytes int) int {
	return 1 + varintSize(timestampDelta) + varintSize(int64(offsetDelta)) + fieldSize(len(key)) + fieldSize(len(value)) + headerBytes
}

func headersSize(headers []RecordHeader) int {
	size := varintSize(int64(len(headers)))
	for _, h := range headers {
		size += fieldSize(len(h.Key)) + fieldSize(len(h.Value))
	}
	return size
}

// fieldSize serves null fields too, since -1 and 0 both take one byte.
func fieldSize(length int) int { return varintSize(int64(length)) + length }

func varintSize(v int64) int { return (bits.Len64(uint64(v<<1^v>>63)|1) + 6) / 7 }

// BuildMarker encodes the control batch that ends a transaction in a partition.
func BuildMarker(producerID int64, epoch int16, commit bool, coordinatorEpoch int32, timestamp int64) Batch {
	key := []byte{0, 0, 0, 0} // Version, then type.
	if commit {
		key[3] = 1
	}
	value := be.AppendUint32([]byte{0, 0}, uint32(coordinatorEpoch))
	return buildBatch(nil, transactionalFlag|controlFlag, Producer{ID: producerID, Epoch: epoch, BaseSequence: -1},
		[]Record{{Timestamp: timestamp, Key: key, Value: value}})
}

// Marker is the content of a control batch.
type Marker struct {
	Commit           bool
	CoordinatorEpoch int32
}

// Marker decodes a control batch. It reports false if the batch ends no
// transaction, as when compaction has emptied it.
func (b Batch) Marker() (Marker, bool) {
	var r rawRecord
	if _, err := r.read(b[BatchHeaderBytes:]); err != nil || !b.Control() || len(r.key) < 4 || len(r.value) < 6 {
		return Marker{}, false
	}
	kind := be.Uint16(r.key[2:])
	return Marker{Commit: kind == 1, CoordinatorEpoch: int32(be.Uint32(r.value[2:]))}, kind <= 1
}
