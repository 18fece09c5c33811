package kafkawire

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/sluice/sluice/internal/buffers"
)

// RecordHeader is one header of a record. Keys may repeat, and a nil Value is
// null, which is not the same as empty.
type RecordHeader struct {
	Key   string
	Value []byte
}

// StoredRecord is a record with its deltas as they are stored. A nil Key or
// Value is null, which is not the same as empty.
type StoredRecord struct {
	OffsetDelta    int32
	TimestampDelta int64
	Key, Value     []byte
	Headers        []RecordHeader
}

// Record is a record with its absolute offset, and its time in Unix milliseconds.
type Record struct {
	Offset     int64
	Timestamp  int64
	Key, Value []byte
	Headers    []RecordHeader
}

// Clone returns a record that shares no bytes with r's batch.
func (r Record) Clone() Record {
	r.Key, r.Value, r.Headers = slices.Clone(r.Key), slices.Clone(r.Value), slices.Clone(r.Headers)
	for i, h := range r.Headers {
		r.Headers[i].Value = slices.Clone(h.Value)
	}
	return r
}

// DecodeStoredRecords decodes uncompressed records, which then alias data. It
// consumes all of data: leftover bytes, in a record or after one, are an error.
func DecodeStoredRecords(data []byte) ([]StoredRecord, error) {
	return decodeAll(data, func(r rawRecord) StoredRecord {
		return StoredRecord{r.offsetDelta, r.timestampDelta, r.key, r.value, r.decodeHeaders()}
	})
}

// DecodeRecords is DecodeStoredRecords with the batch's bases added to the deltas.
func DecodeRecords(data []byte, baseOffset, baseTimestamp int64) ([]Record, error) {
	return decodeAll(data, func(r rawRecord) Record { return r.absolute(baseOffset, baseTimestamp) })
}

func decodeAll[T any](data []byte, convert func(rawRecord) T) ([]T, error) {
	var records []T
	for len(data) > 0 {
		var raw rawRecord
		var err error
		if data, err = raw.read(data); err != nil {
			return nil, fmt.Errorf("record %d: %w", len(records), err)
		}
		records = append(records, convert(raw))
	}
	return records, nil
}

// Records yields the batch's records one at a time, or an error as its last
// item. They may decompress to at most limit bytes, and the list of one compressed
// record's headers may take as many, or MaxWholeBytes if that is more. Their bytes
// stay valid for as long as b does.
func (b Batch) Records(limit int) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		data, err := b.Codec().decompress(b[BatchHeaderBytes:], limit)
		if err != nil {
			yield(Record{}, err)
			return
		}
		var tooMany error
		err = b.walk(data, func(raw *rawRecord) bool {
			tooMany = b.checkHeaderCount(raw, limit)
			return tooMany == nil && yield(b.absolute(raw), nil)
		})
		if err := cmp.Or(err, tooMany); err != nil {
			yield(Record{}, err)
		}
	}
}

// decodedHeaderBytes is the size of a RecordHeader. An empty header is encoded in two
// bytes, and compresses to next to nothing.
const decodedHeaderBytes = 40

func (b Batch) checkHeaderCount(raw *rawRecord, limit int) error {
	most := max(limit, MaxWholeBytes) / decodedHeaderBytes
	if len(raw.headers) <= most || b.Codec() == Uncompressed {
		return nil
	}
	c := cursor{data: raw.headers}
	if count := int(c.varint()); count > most {
		return fmt.Errorf("%w: a record has %d headers, and the limit is %d", ErrBatchTooLarge, count, most)
	}
	return nil
}

// Scan calls visit for each record until it returns false. It costs less than
// Records: headers are left out, and the bytes are valid only during the call.
func (b Batch) Scan(limit int, visit func(Record) bool) error {
	return b.scan(limit, func(raw *rawRecord) bool { return visit(b.withoutHeaders(raw)) })
}

func (b Batch) withoutHeaders(raw *rawRecord) Record {
	return Record{Offset: b.BaseOffset() + int64(raw.offsetDelta), Timestamp: b.timestamp(raw), Key: raw.key, Value: raw.value}
}

func (b Batch) scan(limit int, visit func(*rawRecord) bool) error {
	data, err := b.Codec().decompress(b[BatchHeaderBytes:], limit)
	if err != nil {
		return err
	}
	if b.Codec() != Uncompressed {
		defer buffers.Put(data)
	}
	return b.walk(data, visit)
}

// walk visits the records in data, which must be exactly those that b counts.
func (b Batch) walk(data []byte, visit func(*rawRecord) bool) (err error) {
	var raw rawRecord
	for i := range b.RecordCount() {
		if data, err = raw.read(data); err != nil {
			return fmt.Errorf("record %d: %w", i, err)
		}
		if !visit(&raw) {
			return nil
		}
	}
	if len(data) > 0 {
		return fmt.Errorf("%w: %d bytes are left after its %d records", ErrInvalidBatch, len(data), b.RecordCount())
	}
	return nil
}

func (b Batch) timestamp(raw *rawRecord) int64 {
	if b.LogAppendTime() {
		return b.MaxTimestamp()
	}
	return b.BaseTimestamp() + raw.timestampDelta
}

func (b Batch) absolute(raw *rawRecord) Record {
	r := raw.absolute(b.BaseOffset(), 0)
	r.Timestamp = b.timestamp(raw)
	return r
}

// rawRecord is a checked record whose headers are still encoded. Numbers are
// zigzag varints, and a length of -1 is null:
//
//	length | attributes i8 | timestamp delta | offset delta |
//	key length, key | value length, value | header count |
//	for each header: key length, key | value length, value
type rawRecord struct {
	size           int
	timestampDelta int64
	offsetDelta    int32
	key, value     []byte
	headers        []byte // From the count on.
}

func (r *rawRecord) read(data []byte) (rest []byte, err error) {
	outer := cursor{data: data}
	c := cursor{data: outer.bytes()}
	if len(c.data) == 0 {
		return nil, fmt.Errorf("%w: the record is cut short", ErrInvalidBatch)
	}
	r.size, c.data = len(c.data), c.data[1:] // No attribute is defined.
	r.timestampDelta, r.offsetDelta = c.varlong(), c.varint()
	r.key, r.value = c.bytes(), c.bytes()
	r.headers = c.data
	count := c.varint()
	for i := int32(0); i < count && !c.bad; i++ {
		if c.bytes() == nil {
			c.bad = true // A header's key cannot be null.
		}
		c.bytes()
	}
	if c.bad || count < 0 {
		return nil, fmt.Errorf("%w: a field does not fit the record", ErrInvalidBatch)
	}
	if len(c.data) > 0 {
		return nil, fmt.Errorf("%w: %d bytes are left after the record's headers", ErrInvalidBatch, len(c.data))
	}
	return outer.data, nil
}

func (r *rawRecord) absolute(baseOffset, baseTimestamp int64) Record {
	return Record{baseOffset + int64(r.offsetDelta), baseTimestamp + r.timestampDelta, r.key, r.value, r.decodeHeaders()}
}

func (r *rawRecord) decodeHeaders() []RecordHeader {
	c := cursor{data: r.headers}
	count := c.varint()
	if count == 0 {
		return nil
	}
	headers := make([]RecordHeader, count)
	for i := range headers {
		headers[i] = RecordHeader{string(c.bytes()), c.bytes()}
	}
	return headers
}

// cursor reads record fields. After one fails, bad is set and the rest are zero.
type cursor struct {
	data []byte
	bad  bool
}

func (c *cursor) varlong() int64 {
	v, n := binary.Varint(c.data)
	if n <= 0 {
		*c = cursor{bad: true}
		return 0
	}
	c.data = c.data[n:]
	return v
}

func (c *cursor) varint() int32 {
	before := len(c.data)
	v := c.varlong()
	if v < math.MinInt32 || v > math.MaxInt32 || before-len(c.data) > binary.MaxVarintLen32 {
		*c = cursor{bad: true}
		return 0
	}
	return int32(v)
}

func (c *cursor) bytes() []byte {
	n := int(c.varint())
	if n > len(c.data) || n < -1 {
		*c = cursor{bad: true}
	}
	if c.bad || n < 0 {
		return nil
	}
	field := c.data[:n:n]
	c.data = c.data[n:]
	return field
}
