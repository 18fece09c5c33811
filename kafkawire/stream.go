package kafkawire

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// MaxWholeBytes is the most that Validate, ScanKeys, FilterKeys and RecompressWithin
// decompress in one piece. They read a larger batch as a stream, which is slower for
// small records, but needs only the codec's window and one key.
const MaxWholeBytes = 32 << 20

// streamBufferBytes is how much of a stream is read or written at a time.
const streamBufferBytes = 64 << 10

// needsStream reports whether an attempt within MaxWholeBytes failed for that bound alone.
func needsStream(err error, limit int) bool {
	return limit > MaxWholeBytes && errors.Is(err, ErrBatchTooLarge)
}

// ScanKeys is Scan for batches of any size. Of a value it shows only whether that is
// nil, and a key longer than MaxWholeBytes is shown as its SHA-256 digest.
func (b Batch) ScanKeys(limit int, visit func(Record) bool) error {
	return b.scanKeys(limit, func(raw *rawRecord) bool { return visit(b.keyOnly(raw)) })
}

func (b Batch) keyOnly(raw *rawRecord) Record {
	r := b.withoutHeaders(raw)
	r.Value = r.Value[:0]
	// An uncompressed batch is never streamed, and its keys must compare equal to those of one that is.
	if len(r.Key) > MaxWholeBytes {
		digest := sha256.Sum256(r.Key)
		r.Key = digest[:]
	}
	return r
}

func (b Batch) scanKeys(limit int, visit func(*rawRecord) bool) error {
	if err := b.scan(min(limit, MaxWholeBytes), visit); !needsStream(err, limit) {
		return err
	}
	return b.streamKeys(limit, visit)
}

func (b Batch) streamKeys(limit int, visit func(*rawRecord) bool) error {
	s, err := b.openStream(limit)
	if err != nil {
		return err
	}
	defer s.Close()
	var raw rawRecord
	for i := range b.RecordCount() {
		s.readStart(&raw)
		s.readRest(&raw)
		if s.err != nil {
			return fmt.Errorf("record %d: %w", i, s.err)
		}
		if !visit(&raw) {
			return nil
		}
	}
	// Reading on to the end also has the codec verify its checksum.
	switch _, err := s.in.ReadByte(); {
	case err == nil:
		return fmt.Errorf("%w: bytes are left after its %d records", ErrInvalidBatch, b.RecordCount())
	case !errors.Is(err, io.EOF):
		return streamError(err)
	}
	return nil
}

// recordStream reads the records of a compressed batch by the rules of rawRecord.read.
// After a failure, err is set and every read gives zero.
type recordStream struct {
	io.Closer
	in *bufio.Reader
	// read counts the decompressed bytes so far, which may not pass limit. The
	// current record ends at end.
	read, end, limit int
	key              []byte
	err              error
}

func (b Batch) openStream(limit int) (*recordStream, error) {
	r, err := b.Codec().reader(b[BatchHeaderBytes:])
	if err != nil {
		return nil, streamError(err)
	}
	return &recordStream{Closer: r, in: bufio.NewReaderSize(r, streamBufferBytes), limit: limit, key: []byte{}}, nil
}

// streamError blames the batch for whatever its codec reports.
func streamError(err error) error {
	if err == nil || errors.Is(err, ErrBatchTooLarge) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrInvalidBatch, err)
}

func (s *recordStream) fail(err error) { s.err = cmp.Or(s.err, streamError(err)) }

var errFieldTooLong = errors.New("a field does not fit the record")

// readStart reads a record up to its key.
func (s *recordStream) readStart(r *rawRecord) {
	s.end = s.read + binary.MaxVarintLen32
	r.size = int(s.varint())
	s.end = s.read + r.size
	if s.end > s.limit {
		s.fail(tooLarge(s.limit))
	}
	s.copyTo(io.Discard, 1) // No attribute is defined.
	r.timestampDelta = s.varlong()
	r.offsetDelta = s.varint()
}

// readRest keeps the key, and only checks the value and the headers.
func (s *recordStream) readRest(r *rawRecord) {
	r.key, r.value = s.readKey(), nil
	if s.skipField() {
		r.value = []byte{}
	}
	headers := s.varint()
	if headers < 0 {
		s.fail(errFieldTooLong)
	}
	for i := int32(0); i < headers && s.err == nil; i++ {
		if !s.skipField() {
			s.fail(errors.New("a header's key is null"))
		}
		s.skipField()
	}
	if s.read < s.end {
		s.fail(fmt.Errorf("%d bytes are left after the record's headers", s.end-s.read))
	}
}

func (s *recordStream) readKey() []byte {
	length := s.fieldLength()
	switch {
	case length < 0:
		return nil
	case length > MaxWholeBytes:
		digest := sha256.New()
		s.copyTo(digest, length)
		return digest.Sum(nil)
	}
	key := boundedBuffer{slices.Grow(s.key[:0], length), length}
	s.copyTo(&key, length)
	s.key = key.data
	return s.key
}

// skipField reports false for a null field.
func (s *recordStream) skipField() bool {
	length := s.fieldLength()
	s.copyTo(io.Discard, max(length, 0))
	return length >= 0
}

// fieldLength returns -1 for a null field, and after a failure.
func (s *recordStream) fieldLength() int {
	length := int(s.varint())
	if length < -1 || length > s.end-s.read {
		s.fail(errFieldTooLong)
	}
	if s.err != nil {
		return -1
	}
	return length
}

// copyTo passes on the next n bytes of the record.
func (s *recordStream) copyTo(w io.Writer, n int) {
	if n > s.end-s.read {
		s.fail(errFieldTooLong)
	}
	for n > 0 && s.err == nil {
		piece, err := s.in.Peek(min(n, streamBufferBytes))
		s.fail(err)
		_, err = w.Write(piece)
		s.fail(err)
		s.advance(len(piece))
		n -= len(piece)
	}
}

func (s *recordStream) advance(n int) {
	_, _ = s.in.Discard(n) // The bytes have been peeked at, so they are there.
	s.read += n
}

func (s *recordStream) varint() int32 { return readNumber(s, (*cursor).varint) }

func (s *recordStream) varlong() int64 { return readNumber(s, (*cursor).varlong) }

func readNumber[N int32 | int64](s *recordStream, decode func(*cursor) N) N {
	if s.err != nil {
		return 0
	}
	// The stream may end within these bytes, and the number still be whole.
	ahead, err := s.in.Peek(min(s.end-s.read, binary.MaxVarintLen64))
	if !errors.Is(err, io.EOF) {
		s.fail(err)
	}
	c := cursor{data: ahead}
	number := decode(&c)
	if c.bad {
		s.fail(errFieldTooLong)
	}
	s.advance(len(ahead) - len(c.data))
	return number
}
