package kafkawire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"

	"github.com/sluice/sluice/internal/buffers"
)

// Codec is the compression of a batch's records.
type Codec uint8

// The codecs, numbered as in a batch's attributes.
const (
	Uncompressed Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

var codecNames = [...]string{"uncompressed", "gzip", "snappy", "lz4", "zstd"}

// String returns the codec's name as compression.type spells it.
func (c Codec) String() string {
	if c > Zstd {
		return fmt.Sprintf("codec %d", uint8(c))
	}
	return codecNames[c]
}

// maxWindow is the most output that a decoder keeps to refer back to. It is the
// window of zstd's highest level, which clients may pick.
const maxWindow = 128 << 20

var (
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

	// Whole-frame decoding uses the output as its window, so a frame that
	// claims a large window costs no more than the bytes it yields.
	zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecodeAllCapLimit(true))
	})
	zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithLowerEncoderMem(true), zstd.WithWindowSize(1<<20))
	})

	errNoRoom = errors.New("output does not fit")
)

// DecompressedBound returns at least what the batch's records take once
// decompressed, without doing that. It reports false if there is no useful bound.
func (b Batch) DecompressedBound() (int, bool) {
	src := b[BatchHeaderBytes:]
	switch b.Codec() {
	case Uncompressed:
		return len(src), true
	case Snappy:
		return snappyRatio * len(src), true
	case LZ4:
		bound, err := surveyLZ4(src)
		return bound, err == nil
	}
	return 0, false
}

// decompress returns src itself if it is uncompressed, and otherwise a buffer
// that the caller may give to buffers.Put.
func (c Codec) decompress(src []byte, limit int) (out []byte, err error) {
	switch c {
	case Uncompressed:
		return src, nil
	case Gzip:
		r := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(r)
		if err = r.Reset(bytes.NewReader(src)); err == nil {
			out, err = readAll(r, len(src), limit)
		}
	case LZ4:
		out, err = decodeLZ4(src, limit)
	case Snappy:
		out, err = decodeSnappy(src, limit)
	case Zstd:
		out, err = decodeZstd(src, limit)
	default:
		return nil, fmt.Errorf("%w: unknown %s", ErrInvalidBatch, c)
	}
	switch {
	case errors.Is(err, errNoRoom) || len(out) > limit:
		return nil, tooLarge(limit)
	case err != nil:
		return nil, fmt.Errorf("%w: %s: %w", ErrInvalidBatch, c, err)
	}
	return out, nil
}

func tooLarge(limit int) error {
	return fmt.Errorf("%w: it decompresses to more than %d bytes", ErrBatchTooLarge, limit)
}

// grow makes room for n more bytes. It doubles out, as far as limit allows, since past
// its largest size the pool gives only what it is asked for.
func grow(out []byte, n, limit int) []byte {
	if cap(out)-len(out) >= n {
		return out
	}
	return buffers.Grow(out, max(n, min(len(out), limit-len(out))))
}

func readAll(r io.Reader, compressedBytes, limit int) ([]byte, error) {
	out := buffers.Get(min(2*compressedBytes, limit))
	for {
		if len(out) >= limit {
			if _, err := io.ReadFull(r, make([]byte, 1)); err != io.EOF {
				buffers.Put(out)
				return nil, errors.Join(errNoRoom, err)
			}
			return out, nil
		}
		out = grow(out, 1, limit)
		n, err := r.Read(out[len(out):cap(out)])
		out = out[:len(out)+n]
		if errors.Is(err, io.EOF) {
			return out, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// snappyRatio bounds a block's growth: no element yields more than 64 bytes for 3.
const snappyRatio = 22

// xerialMagic opens snappy as Java writes it: a 16-byte header, then blocks
// that each have a length prefix. Other clients write one bare block.
var xerialMagic = []byte("\x82SNAPPY\x00")

const xerialHeaderBytes = 16

// snappyBlocks goes through the blocks of either framing. It walks the xerial
// framing itself, because the library's reader also takes the S2 extensions, which
// Kafka consumers cannot read.
type snappyBlocks struct {
	rest   []byte
	framed bool
	ended  bool
}

func newSnappyBlocks(src []byte) snappyBlocks {
	if len(src) >= xerialHeaderBytes && bytes.HasPrefix(src, xerialMagic) {
		return snappyBlocks{rest: src[xerialHeaderBytes:], framed: true, ended: len(src) == xerialHeaderBytes}
	}
	return snappyBlocks{rest: src}
}

// appendNext appends the next block, decompressed, to out, which may grow to limit bytes.
func (s *snappyBlocks) appendNext(out []byte, limit int) ([]byte, error) {
	start, end := 0, len(s.rest)
	if s.framed {
		if len(s.rest) < 4 || int(be.Uint32(s.rest)) > len(s.rest)-4 {
			return nil, io.ErrUnexpectedEOF
		}
		start, end = 4, 4+int(be.Uint32(s.rest))
	}
	block := s.rest[start:end]
	s.rest = s.rest[end:]
	s.ended = len(s.rest) == 0
	return appendSnappyBlock(out, block, limit)
}

func decodeSnappy(src []byte, limit int) (out []byte, err error) {
	blocks := newSnappyBlocks(src)
	for !blocks.ended && err == nil {
		out, err = blocks.appendNext(out, limit)
	}
	return out, err
}

func appendSnappyBlock(out, block []byte, limit int) ([]byte, error) {
	n, err := s2.DecodedLen(block)
	if err != nil {
		return nil, err
	}
	if n > limit-len(out) {
		return nil, errNoRoom
	}
	if n > snappyRatio*len(block) {
		return nil, snappy.ErrCorrupt
	}
	out = grow(out, n, limit)
	_, err = snappy.DecodeStrict(out[len(out):len(out)+n], block)
	return out[:len(out)+n], err
}

func decodeZstd(src []byte, limit int) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	// Streamed frames do not state their size, so guess it, and guess again.
	for room := min(max(8*len(src), 256<<10), limit); ; room = min(8*room, limit) {
		buf := buffers.Get(room)
		out, err := decoder.DecodeAll(src, buf)
		if err == nil {
			return out, nil
		}
		buffers.Put(buf)
		if !errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			return nil, err
		}
		if room == limit {
			return nil, errNoRoom
		}
	}
}

// compress appends src, compressed, to dst.
func (c Codec) compress(dst, src []byte) ([]byte, error) {
	switch c {
	case Uncompressed:
		return append(dst, src...), nil
	case Snappy:
		return append(dst, xerial.Encode(nil, src)...), nil
	case Zstd:
		encoder, err := zstdEncoder()
		if err != nil {
			return nil, err
		}
		return encoder.EncodeAll(src, dst), nil
	}
	out := bytes.NewBuffer(dst)
	w, err := c.spareWriter(out)
	if err != nil {
		return nil, err
	}
	_, err = w.Write(src)
	err = errors.Join(err, w.Close())
	w.Reset(nil) // The pool must not keep the output alive.
	spareWriters[c].Put(w)
	return out.Bytes(), err
}

// reusableWriter is the writer of gzip or lz4, whose tables cost more to make than a
// small batch does to compress.
type reusableWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

var spareWriters [Zstd + 1]sync.Pool

func (c Codec) spareWriter(out io.Writer) (reusableWriter, error) {
	if c <= Zstd {
		if w, ok := spareWriters[c].Get().(reusableWriter); ok {
			w.Reset(out)
			return w, nil
		}
	}
	w, err := c.writer(out)
	if err != nil {
		return nil, err
	}
	return w.(reusableWriter), nil
}
