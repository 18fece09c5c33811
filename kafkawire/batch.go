package kafkawire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
)

// Batch is a view of one v2 record batch. Its accessors need only the header:
//
//	 0 base offset    i64   21 attributes         i16   43 producer id     i64
//	 8 length         i32   23 last offset delta  i32   51 producer epoch  i16
//	12 leader epoch   i32   27 base timestamp     i64   53 base sequence   i32
//	16 magic (2)      i8    35 max timestamp      i64   57 record count    i32
//	17 CRC-32C        u32                               61 records
//
// The length counts what follows it, and the CRC covers what follows it.
type Batch []byte

// BatchHeaderBytes is the size of a batch with no records.
const BatchHeaderBytes = 61

const (
	lengthEnd = 12
	magicAt   = 16
	crcAt     = 17
	crcEnd    = 21

	codecMask         = 0x07
	logAppendTimeFlag = 0x08
	transactionalFlag = 0x10
	controlFlag       = 0x20
	deleteHorizonFlag = 0x40
)

// Why a batch is refused.
var (
	// ErrCorruptBatch marks bytes that do not hold together as a batch.
	ErrCorruptBatch = errors.New("corrupt record batch")
	// ErrInvalidBatch marks an intact batch whose content breaks a rule.
	ErrInvalidBatch = errors.New("invalid record batch")
	// ErrBatchTooLarge marks a batch that decompresses to more than the limit.
	ErrBatchTooLarge = errors.New("record batch too large")
)

var (
	be         = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// NextBatch splits the first batch off data, without checking its CRC. If data
// ends inside that batch, as a fetch may, the batch is nil and so is the error.
func NextBatch(data []byte) (batch Batch, rest []byte, err error) {
	if len(data) <= magicAt {
		return nil, data, nil
	}
	b := Batch(data)
	switch size := b.Size(); {
	case size <= magicAt || b.Magic() > 2:
		return nil, data, fmt.Errorf("%w: size %d, magic %d", ErrCorruptBatch, size, b.Magic())
	case size > len(data):
		return nil, data, nil
	case b.Magic() != 2:
		return nil, data, fmt.Errorf("%w: only magic 2 is supported, not %d", ErrInvalidBatch, b.Magic())
	case size < BatchHeaderBytes:
		return nil, data, fmt.Errorf("%w: %d bytes cannot hold a header", ErrCorruptBatch, size)
	default:
		return b[:size:size], data[size:], nil
	}
}

// BaseOffset is the offset that the records' deltas count from.
func (b Batch) BaseOffset() int64 { return int64(be.Uint64(b)) }

// Size is the length of the whole batch, according to its header.
func (b Batch) Size() int { return lengthEnd + int(int32(be.Uint32(b[8:]))) }

// LeaderEpoch is the partition's leader epoch when the batch was appended.
func (b Batch) LeaderEpoch() int32 { return int32(be.Uint32(b[12:])) }

// Magic is the format version.
func (b Batch) Magic() byte { return b[magicAt] }

// Envelope is the part of the header that the CRC leaves out, and the CRC itself.
func (b Batch) Envelope() []byte { return b[:crcEnd] }

// Codec is the compression of the records.
func (b Batch) Codec() Codec { return Codec(b.attributes() & codecMask) }

// LogAppendTime reports whether MaxTimestamp overrides every record's timestamp.
func (b Batch) LogAppendTime() bool { return b.attributes()&logAppendTimeFlag != 0 }

// Transactional reports whether the batch is part of a transaction.
func (b Batch) Transactional() bool { return b.attributes()&transactionalFlag != 0 }

// Control reports whether the batch holds a marker in place of user records.
func (b Batch) Control() bool { return b.attributes()&controlFlag != 0 }

// HasDeleteHorizon reports whether BaseTimestamp doubles as the time after
// which compaction may drop the batch's tombstones or marker.
func (b Batch) HasDeleteHorizon() bool { return b.attributes()&deleteHorizonFlag != 0 }

// LastOffsetDelta is the delta of the last record, even if compaction dropped it.
func (b Batch) LastOffsetDelta() int32 { return int32(be.Uint32(b[23:])) }

// NextOffset is the first offset after the batch.
func (b Batch) NextOffset() int64 { return b.BaseOffset() + int64(b.LastOffsetDelta()) + 1 }

// BaseTimestamp is the Unix millisecond that the records' deltas count from.
func (b Batch) BaseTimestamp() int64 { return int64(be.Uint64(b[27:])) }

// MaxTimestamp is the latest timestamp in the batch, or -1.
func (b Batch) MaxTimestamp() int64 { return int64(be.Uint64(b[35:])) }

// ProducerID is -1 unless the producer is idempotent.
func (b Batch) ProducerID() int64 { return int64(be.Uint64(b[43:])) }

// ProducerEpoch is the epoch of ProducerID.
func (b Batch) ProducerEpoch() int16 { return int16(be.Uint16(b[51:])) }

// BaseSequence is the producer's sequence number for BaseOffset.
func (b Batch) BaseSequence() int32 { return int32(be.Uint32(b[53:])) }

// LastSequence is the producer's sequence number for the last offset.
func (b Batch) LastSequence() int32 { return AddSequence(b.BaseSequence(), b.LastOffsetDelta()) }

// RecordCount is the number of records that the header claims.
func (b Batch) RecordCount() int32 { return int32(be.Uint32(b[57:])) }

func (b Batch) attributes() uint16 { return be.Uint16(b[crcEnd:]) }

// AddSequence advances a sequence number; the largest is followed by 0.
func AddSequence(sequence, n int32) int32 { return (sequence + n) & math.MaxInt32 }

// Place writes the two fields that the log assigns, which the CRC leaves out.
func (b Batch) Place(baseOffset int64, leaderEpoch int32) {
	be.PutUint64(b, uint64(baseOffset))
	be.PutUint32(b[12:], uint32(leaderEpoch))
}

// SetMaxTimestamp sets the timestamp and its type, and renews the CRC if that
// changes the batch.
func (b Batch) SetMaxTimestamp(timestamp int64, logAppendTime bool) {
	if b.MaxTimestamp() == timestamp && b.LogAppendTime() == logAppendTime {
		return
	}
	attributes := b.attributes() &^ logAppendTimeFlag
	if logAppendTime {
		attributes |= logAppendTimeFlag
	}
	be.PutUint16(b[crcEnd:], attributes)
	be.PutUint64(b[35:], uint64(timestamp))
	b.seal()
}

// CheckCRC verifies the checksum of a whole batch.
func (b Batch) CheckCRC() error {
	if stored, computed := be.Uint32(b[crcAt:]), crc32.Checksum(b[crcEnd:], castagnoli); stored != computed {
		return fmt.Errorf("%w: its CRC is %08x but its bytes give %08x", ErrCorruptBatch, stored, computed)
	}
	return nil
}

// seal makes the length and the CRC agree with the bytes.
func (b Batch) seal() {
	be.PutUint32(b[8:], uint32(len(b)-lengthEnd))
	be.PutUint32(b[crcAt:], crc32.Checksum(b[crcEnd:], castagnoli))
}
