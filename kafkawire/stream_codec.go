package kafkawire

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// reader decompresses src as it is read. It takes exactly what decompress does, and
// holds no more than the codec's window. The caller must close it.
func (c Codec) reader(src []byte) (io.ReadCloser, error) {
	switch c {
	case Gzip:
		return gzip.NewReader(bytes.NewReader(src))
	case Snappy:
		return io.NopCloser(&snappyReader{blocks: newSnappyBlocks(src)}), nil
	case LZ4:
		_, err := surveyLZ4(src)
		return io.NopCloser(lz4.NewReader(bytes.NewReader(src))), err
	case Zstd:
		decoder, err := zstd.NewReader(bytes.NewReader(src),
			zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, fmt.Errorf("%s cannot be read as a stream", c)
}

// snappyReader holds one block at a time, since a block may refer to any part of itself.
type snappyReader struct {
	blocks        snappyBlocks
	block, unread []byte
}

func (r *snappyReader) Read(p []byte) (n int, err error) {
	for len(r.unread) == 0 {
		if r.blocks.ended {
			return 0, io.EOF
		}
		r.block, err = r.blocks.appendNext(r.block[:0], maxWindow)
		if errors.Is(err, errNoRoom) {
			return 0, fmt.Errorf("%w: one snappy block decompresses to more than %d bytes", ErrBatchTooLarge, maxWindow)
		}
		if err != nil {
			return 0, err
		}
		r.unread = r.block
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// writer compresses into out. Its output is complete once it has been closed.
func (c Codec) writer(out io.Writer) (io.WriteCloser, error) {
	switch c {
	case Uncompressed:
		return plainWriter{out}, nil
	case Gzip:
		return gzip.NewWriter(out), nil
	case Snappy:
		return &snappyWriter{out: out}, nil
	case LZ4:
		// This writer makes independent blocks, the only kind that Java reads.
		w := lz4.NewWriter(out)
		return w, w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false))
	case Zstd:
		return zstd.NewWriter(out, zstd.WithLowerEncoderMem(true), zstd.WithWindowSize(1<<20), zstd.WithEncoderConcurrency(1))
	}
	return nil, fmt.Errorf("unknown %s", c)
}

type plainWriter struct{ io.Writer }

func (plainWriter) Close() error { return nil }

// snappyWriter makes blocks of each write, in Java's framing.
type snappyWriter struct {
	out     io.Writer
	started bool
	encoded []byte
}

func (w *snappyWriter) Write(p []byte) (int, error) {
	w.encoded = xerial.Encode(w.encoded[:0], p)
	blocks := w.encoded
	if w.started {
		blocks = blocks[xerialHeaderBytes:]
	}
	w.started = true
	_, err := w.out.Write(blocks)
	return len(p), err
}

func (*snappyWriter) Close() error { return nil }

// boundedBuffer refuses to grow past maxBytes.
type boundedBuffer struct {
	data     []byte
	maxBytes int
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(p) > b.maxBytes-len(b.data) {
		return 0, fmt.Errorf("%w: it would take more than %d bytes as it is to be stored", ErrBatchTooLarge, b.maxBytes)
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
