package kafkawire

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/sluice/sluice/internal/buffers"
)

// Recompress returns a copy of b in another codec. The records may decompress to limit bytes.
func (b Batch) Recompress(codec Codec, limit int) (Batch, error) {
	data, err := b.Codec().decompress(b[BatchHeaderBytes:], limit)
	if err != nil {
		return nil, err
	}
	if b.Codec() != Uncompressed {
		defer buffers.Put(data)
	}
	return b.withRecords(codec, data)
}

// RecompressWithin is Recompress for batches of any size. It gives up with ErrBatchTooLarge
// once the copy of a batch that it reads as a stream is larger than maxBytes.
func (b Batch) RecompressWithin(codec Codec, limit, maxBytes int) (Batch, error) {
	out, err := b.Recompress(codec, min(limit, MaxWholeBytes))
	if needsStream(err, limit) {
		return b.rewriteStream(codec, limit, maxBytes, copyAll)
	}
	return out, err
}

func copyAll(w io.Writer, s *recordStream) {
	copied, err := io.Copy(w, io.LimitReader(s.in, int64(s.limit)))
	s.fail(err)
	if _, err := s.in.ReadByte(); err == nil && copied == int64(s.limit) {
		s.fail(tooLarge(s.limit))
	}
}

// Filter returns a copy of b with only the records that keep accepts, which it
// sees as Scan shows them. Offsets and producer fields stay as they are, even
// if no record does. The copy has the given deleteHorizon, or none if that is 0.
func (b Batch) Filter(limit int, deleteHorizon int64, keep func(Record) bool) (Batch, error) {
	f := b.newFilter(deleteHorizon, func(r *rawRecord) bool { return keep(b.withoutHeaders(r)) })
	out, err := f.applyWhole(limit)
	if err != nil {
		return nil, err
	}
	f.finishHeader(out)
	return out, nil
}

// FilterKeys is Filter for batches of any size. keep sees the records as ScanKeys shows them.
func (b Batch) FilterKeys(limit int, deleteHorizon int64, keep func(Record) bool) (Batch, error) {
	f := b.newFilter(deleteHorizon, func(r *rawRecord) bool { return keep(b.keyOnly(r)) })
	out, err := f.applyWhole(min(limit, MaxWholeBytes))
	if needsStream(err, limit) {
		out, err = f.applyToStream(limit)
	}
	if err != nil {
		return nil, err
	}
	f.finishHeader(out)
	return out, nil
}

// filter is one call of Filter or FilterKeys. Its other fields describe the copy.
type filter struct {
	batch Batch
	keep  func(*rawRecord) bool

	deleteHorizon, baseTimestamp, maxTimestamp int64
	kept                                       int
}

func (b Batch) newFilter(deleteHorizon int64, keep func(*rawRecord) bool) *filter {
	return &filter{batch: b, keep: keep, deleteHorizon: deleteHorizon, baseTimestamp: cmp.Or(deleteHorizon, b.BaseTimestamp()), maxTimestamp: -1}
}

// finishHeader makes the copy's header describe the records that were kept.
func (f *filter) finishHeader(out Batch) {
	attributes := out.attributes() &^ deleteHorizonFlag
	if f.deleteHorizon != 0 {
		attributes |= deleteHorizonFlag
	}
	if f.kept == 0 {
		f.maxTimestamp = f.batch.MaxTimestamp()
	}
	be.PutUint16(out[crcEnd:], attributes)
	be.PutUint64(out[27:], uint64(f.baseTimestamp))
	be.PutUint64(out[35:], uint64(f.maxTimestamp))
	be.PutUint32(out[57:], uint32(f.kept))
	out.seal()
}

func (f *filter) keeps(r *rawRecord) bool {
	if !f.keep(r) {
		return false
	}
	f.kept++
	f.maxTimestamp = max(f.maxTimestamp, f.batch.timestamp(r))
	return true
}

func (f *filter) timestampDelta(r *rawRecord) int64 {
	return f.batch.BaseTimestamp() + r.timestampDelta - f.baseTimestamp
}

func (f *filter) applyWhole(limit int) (Batch, error) {
	var data []byte
	err := f.batch.scan(limit, func(r *rawRecord) bool {
		if f.keeps(r) {
			data = appendRecordStart(data, f.timestampDelta(r), r.offsetDelta, r.key, r.value, len(r.headers))
			data = append(data, r.headers...)
		}
		return true
	})
	switch {
	case err != nil:
		return nil, err
	case f.kept == 0:
		return f.batch.withRecords(Uncompressed, nil)
	}
	return f.batch.withRecords(f.batch.Codec(), data)
}

// applyToStream reads the batch twice. Whether a record stays is known only once
// it has gone by, and it may be too large to hold until then.
func (f *filter) applyToStream(limit int) (Batch, error) {
	var stays []bool
	err := f.batch.streamKeys(limit, func(r *rawRecord) bool {
		stays = append(stays, f.keeps(r))
		return true
	})
	switch {
	case err != nil:
		return nil, err
	case f.kept == 0:
		return f.batch.withRecords(Uncompressed, nil)
	}
	// The producer's encoder may have done far better than ours does.
	maxBytes := max(2*len(f.batch), maxWindow)
	return f.batch.rewriteStream(f.batch.Codec(), limit, maxBytes, func(w io.Writer, s *recordStream) {
		for _, stay := range stays {
			if stay {
				f.copyRecord(w, s)
			} else {
				f.copyRecord(io.Discard, s)
			}
		}
	})
}

// copyRecord writes the stream's next record with its new timestamp delta.
func (f *filter) copyRecord(w io.Writer, s *recordStream) {
	var r rawRecord
	s.readStart(&r)
	start := binary.AppendVarint([]byte{0}, f.timestampDelta(&r))
	start = binary.AppendVarint(start, int64(r.offsetDelta))
	rest := s.end - s.read
	length := binary.AppendVarint(nil, int64(len(start)+rest))
	_, err := w.Write(append(length, start...))
	s.fail(err)
	s.copyTo(w, rest)
}

// headerFor returns a copy of b's header with another codec.
func (b Batch) headerFor(codec Codec) []byte {
	header := slices.Clone(b[:BatchHeaderBytes])
	be.PutUint16(header[crcEnd:], b.attributes()&^codecMask|uint16(codec))
	return header
}

// withRecords puts a copy of b's header on other records.
func (b Batch) withRecords(codec Codec, records []byte) (Batch, error) {
	out, err := codec.compress(b.headerFor(codec), records)
	if err != nil {
		return nil, fmt.Errorf("compress with %s: %w", codec, err)
	}
	Batch(out).seal()
	return out, nil
}

// rewriteStream is withRecords for the records that write makes of b's own.
func (b Batch) rewriteStream(codec Codec, limit, maxBytes int, write func(io.Writer, *recordStream)) (Batch, error) {
	s, err := b.openStream(limit)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	out := &boundedBuffer{b.headerFor(codec), maxBytes}
	compressor, err := codec.writer(out)
	if err != nil {
		return nil, err
	}
	// The wrapper keeps io.Copy from using a codec's own ReadFrom, which ends its frame.
	w := bufio.NewWriterSize(plainWriter{compressor}, streamBufferBytes)
	write(w, s)
	s.fail(w.Flush())
	s.fail(compressor.Close())
	if s.err != nil {
		return nil, s.err
	}
	Batch(out.data).seal()
	return out.data, nil
}
