package store

import (
	"slices"

	"github.com/sluice/sluice/internal/buffers"
)

// A small batch waits in its segment's tail. The writer flushes a tail each time
// that it completes a run of the file. The many small ones may each cost a new
// file, so they are flushed beside the writer, which does it itself only at twice
// Options.TailBytes. Both may write the same bytes to the same place, which is
// harmless; only the holder of writeMu shortens a tail.

// flushStep is how many tails are written for one turn at writeMu.
const flushStep = 64

// runBytes divides a file into the runs that are written at once, of 128 KiB by default. The kernel
// can cache an aligned run as one piece, which is cheaper to fill and to write back than many pages.
func (o *Options) runBytes() int64 { return min(128<<10, max(o.TailBytes/4, 1)) }

// flushed is how much of the segment its file has been given.
func (seg *segment) flushed() int64 { return seg.size - int64(len(seg.tail)) }

func (seg *segment) growTailLocked(b []byte) {
	before := cap(seg.tail)
	seg.tail = append(buffers.Grow(seg.tail, len(b)), b...)
	if grown := cap(seg.tail) - before; grown > 0 {
		seg.log.store.tailBytes.Add(int64(grown))
	}
	seg.listTail()
}

// listTail is for the holder of writeMu.
func (seg *segment) listTail() {
	s := seg.log.store
	if !seg.listed && !seg.dropped && len(seg.tail) > 0 {
		seg.listed, s.tails = true, append(s.tails, seg)
	}
}

func (seg *segment) releaseTailLocked() {
	if !seg.dropped {
		seg.log.store.tailBytes.Add(-int64(cap(seg.tail)))
	}
	buffers.Put(seg.tail)
	seg.tail = nil
}

// limitTail is for the writer, after an append.
func (seg *segment) limitTail() {
	s := seg.log.store
	if load(&s.stalled) != nil || s.readOnly {
		return
	}
	end := seg.size - seg.size%s.opts.runBytes()
	if s.tailBytes.Load() > 2*s.opts.TailBytes {
		end = seg.size
	}
	if err := seg.flushUntil(end); err != nil {
		_ = s.stall(err) // This batch is safe in the journal; later ones are refused.
	} else if s.tailBytes.Load() > s.opts.TailBytes {
		s.wakeFlusher.send()
	}
}

// flush writes the tail to the file. It is for the writer.
func (seg *segment) flush() error { return seg.flushUntil(seg.size) }

func (seg *segment) flushUntil(end int64) error {
	from := seg.flushed()
	if end <= from {
		return nil
	}
	if err := seg.writeAt(seg.tail[:end-from], from); err != nil {
		return err
	}
	seg.noteFlushed(end)
	return nil
}

func (seg *segment) writeAt(data []byte, position int64) error {
	return seg.log.store.files.use(seg.name, true, func(f *openFile) error {
		_, err := f.WriteAt(data, position)
		return err
	})
}

// noteFlushed drops from the tail what lies before end. It is for the holder of writeMu.
func (seg *segment) noteFlushed(end int64) {
	seg.log.mu.Lock()
	defer seg.log.mu.Unlock()
	s, written := seg.log.store, end-seg.flushed()
	switch {
	case end == seg.size:
		seg.releaseTailLocked()
	case written <= 0:
	case seg.dropped || s.tailBytes.Load() <= s.opts.TailBytes/2:
		// A busy log keeps its buffer, since growing another would copy each batch twice more.
		seg.tail = seg.tail[:copy(seg.tail, seg.tail[written:])]
	default:
		old := seg.tail
		seg.tail = append(buffers.Get(len(old)-int(written)), old[written:]...)
		s.tailBytes.Add(int64(cap(seg.tail) - cap(old)))
		buffers.Put(old)
	}
}

// writeTail writes a copy of the tail, and returns how far the file then reaches.
func (seg *segment) writeTail() (end int64, err error) {
	err = seg.unlessDropped(func() error {
		seg.log.mu.Lock()
		position, data := seg.flushed(), append(buffers.Get(len(seg.tail)), seg.tail...)
		seg.log.mu.Unlock()
		defer buffers.Put(data)
		if len(data) == 0 {
			return nil
		}
		if err := seg.writeAt(data, position); err != nil {
			return err
		}
		end = position + int64(len(data))
		return nil
	})
	return end, err
}

// flushTails gives the files everything that was appended before the call. Writes go on meanwhile.
func (s *Store) flushTails() (err error) {
	s.flushMu.Lock()
	defer s.flushMu.Unlock()
	s.writeMu.Lock()
	tails := s.tails
	s.tails = nil
	s.writeMu.Unlock()
	for step := range slices.Chunk(tails, flushStep) {
		var ends [flushStep]int64
		for i := 0; i < len(step) && err == nil; i++ {
			ends[i], err = step[i].writeTail()
		}
		s.writeMu.Lock()
		for i, seg := range step {
			seg.noteFlushed(ends[i])
			seg.listed = false
			seg.listTail()
		}
		s.writeMu.Unlock()
	}
	return err
}

// MakeRoom returns once the batches that wait in memory are within
// Options.TailBytes. Whoever writes to very many logs calls it between changes, and
// so waits for the files that it needs, where otherwise every writer would.
func (s *Store) MakeRoom() {
	if s.tailBytes.Load() <= s.opts.TailBytes || s.Err() != nil {
		return
	}
	if err := s.flushTails(); err != nil {
		_ = s.stall(err)
	}
}
