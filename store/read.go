package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sort"
	"syscall"

	"github.com/sluice/sluice/internal/buffers"
	"github.com/sluice/sluice/kafkawire"
)

// Query says what to read from a log.
type Query struct {
	Offset   int64
	MaxBytes int
	// AtLeastOne returns the first batch even if it is larger than MaxBytes.
	AtLeastOne bool
	// Committed stops at the last stable offset, and lists aborted transactions.
	Committed bool
}

// Slice is what a read found.
type Slice struct {
	Bounds
	// Span is nil if no batch was found or fitted. Otherwise the caller releases it.
	Span *Span
	// Aborted lists the aborted transactions that overlap Span, by first offset.
	Aborted []Aborted
	// More says that visible batches follow, which waiting would not bring in.
	More bool
}

// Read returns whole, durable batches of one segment, starting with the one
// that holds the offset or, in a gap, the next. It sets Bounds even with an error.
func (l *Log) Read(q Query) (Slice, error) {
	l.mu.Lock()
	bounds, err := l.boundsLocked()
	slice, limit := Slice{Bounds: bounds}, bounds.End
	if q.Committed {
		limit = bounds.Stable
	}
	if err == nil && (q.Offset < bounds.Start || q.Offset > l.next) {
		err = fmt.Errorf("%w: %d is not within [%d, %d]", ErrOutOfRange, q.Offset, bounds.Start, bounds.End)
	}
	var seg *segment
	if err == nil && q.Offset < limit {
		seg = l.holdSegmentLocked(q.Offset, func(*segment) bool { return true })
	}
	// Taken together with the segment, this list fits it even if it is rewritten.
	aborted := l.producers.aborted
	l.mu.Unlock()
	if seg == nil {
		return slice, err
	}

	start, end, err := seg.locate(q, limit)
	slice.More = err == nil && end.offset < limit
	if err != nil || start == end.position {
		seg.release()
		return slice, err
	}
	slice.Span = &Span{seg, start, end.position - start}
	if q.Committed {
		slice.Aborted = overlapping(aborted, q.Offset, end.offset)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	seg.lastEnd = end
	return slice, nil
}

// holdSegmentLocked holds the first wanted segment that has a batch ending after offset.
func (l *Log) holdSegmentLocked(offset int64, wanted func(*segment) bool) *segment {
	first := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].end > offset })
	for _, seg := range l.segments[first:] {
		if seg.size > 0 && wanted(seg) {
			return seg.holdLocked()
		}
	}
	return nil
}

// locate finds the verified bytes that answer a query.
func (seg *segment) locate(q Query, limit int64) (start int64, end boundary, err error) {
	v, err := seg.view()
	if err != nil {
		return 0, end, err
	}
	if start = v.lastEnd.position; start == 0 || v.lastEnd.offset != q.Offset {
		first, _, err := v.seek(0,
			func(e indexEntry) bool { return e.offset <= q.Offset },
			func(b kafkawire.Batch, _ int64) bool { return b.NextOffset() > q.Offset })
		if start = first.position; err != nil {
			return 0, end, err
		}
	}
	full := start + int64(q.MaxBytes)
	if end = (boundary{v.end, v.size}); v.end > limit || v.size > full {
		end, _, err = v.seek(start,
			func(e indexEntry) bool { return e.offset <= limit && e.position <= full },
			func(b kafkawire.Batch, position int64) bool {
				return b.NextOffset() > limit || position+int64(b.Size()) > full && (position > start || !q.AtLeastOne)
			})
	}
	return start, end, cmp.Or(err, v.verify(start, end.position))
}

// Span is a run of batches that stays readable until Release, even if the log
// drops it meanwhile.
type Span struct {
	seg            *segment
	position, size int64
}

// Len returns the size of the batches.
func (s *Span) Len() int { return int(s.size) }

// Bytes reads the batches into a new slice.
func (s *Span) Bytes() ([]byte, error) {
	data := make([]byte, s.size)
	return data, s.seg.readAt(data, s.position)
}

// WriteTo sends the batches, those in the file by sendfile if w is a socket.
// While it waits for a socket, it holds neither a descriptor nor a buffer.
func (s *Span) WriteTo(w io.Writer) (sent int64, err error) {
	socket, ok := w.(syscall.Conn)
	if !ok {
		buf := buffers.Get(copyBytes)[:copyBytes]
		defer buffers.Put(buf)
		return io.CopyBuffer(w, io.NewSectionReader((*segmentReader)(s.seg), s.position, s.size), buf)
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	waitErr := raw.Write(func(fd uintptr) (done bool) {
		for err = nil; sent < s.size && (err == nil || errors.Is(err, syscall.EINTR)); {
			var n int
			n, err = s.seg.send(int(fd), s.position+sent, s.size-sent)
			sent += int64(n)
		}
		return !errors.Is(err, syscall.EAGAIN)
	})
	return sent, cmp.Or(waitErr, err)
}

const copyBytes = 32 << 10

type segmentReader segment

func (r *segmentReader) ReadAt(p []byte, position int64) (int, error) {
	if err := (*segment)(r).readAt(p, position); err != nil {
		return 0, err
	}
	return len(p), nil
}

// send gives a socket some of n bytes, from the file or else from the tail.
func (seg *segment) send(socket int, position, n int64) (sent int, err error) {
	seg.log.mu.Lock()
	inFile := min(n, seg.flushed()-position)
	seg.log.mu.Unlock()
	if inFile > 0 {
		err = seg.log.store.files.use(seg.name, false, func(f *openFile) error {
			sent, err = f.SendTo(socket, position, int(inFile))
			return err
		})
		return sent, seg.readFailed(position, err)
	}
	tail := buffers.Get(int(n))[:n]
	defer buffers.Put(tail)
	if err := seg.readAt(tail, position); err != nil {
		return 0, err
	}
	sent, err = syscall.Write(socket, tail)
	return max(sent, 0), err
}

// Release gives the span up.
func (s *Span) Release() { s.seg.release() }
