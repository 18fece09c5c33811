package store

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/big"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"github.com/sluice/sluice/kafkawire"
)

const segmentDir = "segments"

// segmentName never repeats for a segment that was once durable: log ids are
// not reused, offsets only rise, and a rewrite has a higher generation.
func segmentName(logID, base, generation int64) string {
	return fmt.Sprintf("%s/%d-%020d-%d.log", segmentDir, logID, base, generation)
}

var segmentPattern = regexp.MustCompile(`^\d+-\d{20}-\d+\.(log|index)$`)

// summary is what a checkpoint says about a segment.
type summary struct {
	base, generation             int64
	end                          int64 // The offset after the last batch.
	size                         int64
	digest                       int64 // Of all its batches; see extendDigest.
	firstTimestamp, maxTimestamp int64
	createdMs, modifiedMs        int64
	// indexed counts the index entries, and lastIndexed is the last one's position.
	indexed, lastIndexed int64
	// horizonMs is the earliest delete horizon of its batches.
	horizonMs int64
}

// oldest and newest date a segment by its records, or by the clock if they have no timestamps.
func (m *summary) oldest() int64 {
	if m.firstTimestamp < 0 {
		return m.createdMs
	}
	return m.firstTimestamp
}

func (m *summary) newest() int64 {
	if m.maxTimestamp < 0 {
		return m.modifiedMs
	}
	return m.maxTimestamp
}

func newSummary(base, generation, nowMs int64) summary {
	return summary{base: base, generation: generation, end: base, firstTimestamp: -1, maxTimestamp: -1, createdMs: nowMs, modifiedMs: nowMs, horizonMs: noHorizon}
}

// extendDigest extends a digest by a batch. A batch's own CRC leaves out its offset, and
// cannot tell that it lies where another should. The digest covers the offset and
// that CRC, in order, and is kept apart from the segment.
func extendDigest(digest int64, header kafkawire.Batch) int64 {
	return int64(crc32.Update(uint32(digest), castagnoli, header.Envelope()))
}

// add accounts for one more batch, and returns index with the entry that the
// batch calls for, if any.
func (m *summary) add(header kafkawire.Batch, index []indexEntry, indexBytes int64) []indexEntry {
	if m.size == 0 {
		m.firstTimestamp = header.MaxTimestamp()
	}
	if m.size == 0 || m.size-m.lastIndexed >= indexBytes {
		index = append(index, indexEntry{header.BaseOffset(), m.size, m.maxTimestamp, m.digest})
		m.indexed, m.lastIndexed = m.indexed+1, m.size
	}
	m.end = header.NextOffset()
	m.size += int64(header.Size())
	m.digest = extendDigest(m.digest, header)
	m.maxTimestamp = max(m.maxTimestamp, header.MaxTimestamp())
	if header.HasDeleteHorizon() {
		m.horizonMs = min(m.horizonMs, header.BaseTimestamp())
	}
	return index
}

// segment is a run of batches exactly as they are served: a file, then a tail
// that has not been written to it yet. Its log's mu guards it.
type segment struct {
	log  *Log
	name string
	syncer
	// linked says that the file's name is durable. It belongs to the holder of syncMu.
	linked bool
	loadMu sync.Mutex // Held while the index is read in.
	// These belong to the writer. listed says that the segment is in Store.tails.
	queued queueMarks
	listed bool

	// An evicted segment has no files, and takes no appends. Eviction replaces a segment,
	// so this never changes.
	evicted bool
	// pieces hold the segment's start in the bucket, and the chain names them. Readers keep
	// the slice, so its elements never change. prepared are pieces that are still to be named.
	pieces, prepared []piece

	summary
	tail []byte
	// onDisk is how much of the file the journal cannot supply again.
	onDisk int64

	// index holds the last of the entries; the first savedIndex are in the index file.
	index      []indexEntry
	savedIndex int64
	loaded     int64 // How many of them count towards the store's loadedIndex.
	// Bytes before trustedFrom are verified before they are served; verified
	// has a bit for each index entry whose stretch has been.
	trustedFrom int64
	verified    big.Int
	// The next read may start where the latest did, if it is another reader's, or where that stopped.
	lastStart, lastEnd boundary
	lastRead           int64

	// A dropped segment's files go once the drop is durable and no span is left.
	readers            int
	dropped, reclaimed bool
}

func (l *Log) newSegment(m summary) *segment {
	return &segment{log: l, name: segmentName(l.id, m.base, m.generation), summary: m}
}

// segmentOnDisk returns a segment whose file and index are already written.
func (l *Log) segmentOnDisk(m summary) *segment {
	seg := l.newSegment(m)
	seg.onDisk, seg.savedIndex, seg.linked = m.size, m.indexed, m.size > 0
	return seg
}

// evictedSegment returns a segment that only the bucket has.
func (l *Log) evictedSegment(m summary) *segment {
	seg := l.segmentOnDisk(m)
	seg.evicted = true
	return seg
}

func byName(a, b *segment) int { return strings.Compare(a.name, b.name) }

func (seg *segment) indexName() string { return strings.TrimSuffix(seg.name, ".log") + ".index" }

func (seg *segment) append(b kafkawire.Batch, placed bool, nowMs int64) {
	seg.index = seg.add(b, seg.index, seg.log.store.opts.indexBytes)
	seg.modifiedMs = nowMs
	if placed {
		// Only recovery finds a tail here, and that was synced with the batch.
		seg.releaseTailLocked()
		seg.onDisk = seg.size
		return
	}
	seg.growTailLocked(b)
}

// cutExcess gives back the room of a batch that was written and not appended. It is for the writer.
func (seg *segment) cutExcess() {
	seg.log.preplaced = nil
	_ = seg.log.store.files.use(seg.name, false, func(f *openFile) error { return f.Truncate(seg.size) })
}

// readAt fills p from the file and the tail. The caller holds the segment.
func (seg *segment) readAt(p []byte, position int64) error {
	if seg.evicted {
		return seg.readEvicted(p, position)
	}
	seg.log.mu.Lock()
	if position < 0 || position > seg.size-int64(len(p)) {
		seg.log.mu.Unlock()
		return seg.damaged(position, "its index and the checkpoint disagree on its size")
	}
	inFile := min(int64(len(p)), max(seg.flushed()-position, 0))
	if inFile < int64(len(p)) {
		copy(p[inFile:], seg.tail[position+inFile-seg.flushed():])
	}
	seg.log.mu.Unlock()
	if inFile == 0 {
		return nil
	}
	return seg.readFailed(position, seg.log.store.files.readAt(seg.name, p[:inFile], position))
}

// readFailed tells damage from a passing failure, such as a lack of descriptors.
func (seg *segment) readFailed(position int64, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return seg.damaged(position, "the file is missing")
	case errors.Is(err, io.EOF):
		return seg.damaged(position, "the file ends too soon")
	case errors.Is(err, syscall.EIO):
		return seg.damaged(position, "the disk cannot read it")
	}
	return err
}

// damaged takes the log offline, unless the bytes are the bucket's.
func (seg *segment) damaged(position int64, format string, args ...any) error {
	if seg.evicted {
		return seg.damagedInBucket(position, fmt.Sprintf(format, args...))
	}
	err := seg.log.store.damage(seg.name, position, format, args...)
	seg.log.takeOffline(err)
	return err
}

// checkDigest takes what the batches from one position to another gave, and what they should.
func (seg *segment) checkDigest(from, to, got, want int64) error {
	if got != want {
		return seg.damaged(from, "the batches in the next %d bytes, or their offsets, are not the ones written", to-from)
	}
	return nil
}

// drop is called by the writer as it takes the segment out of its log, and into a
// list where it waits for its files to be removed.
func (seg *segment) drop(into *[]*segment) {
	s := seg.log.store
	s.tailBytes.Add(-int64(cap(seg.tail)))
	delete(s.dirty, seg)
	seg.dropped = true
	*into = append(*into, seg)
	if !seg.log.deleted {
		seg.noteChange()
	}
}

// unlessDropped runs a job on the segment's files, which are not removed meanwhile.
func (seg *segment) unlessDropped(job func() error) error {
	seg.log.mu.Lock()
	if seg.dropped {
		seg.log.mu.Unlock()
		return nil
	}
	seg.readers++
	seg.log.mu.Unlock()
	defer seg.release()
	return job()
}

// release ends a reader's hold.
func (seg *segment) release() { seg.removeIfUnused(func() { seg.readers-- }) }

func (seg *segment) removeIfUnused(change func()) {
	s := seg.log.store
	seg.log.mu.Lock()
	change()
	unused := seg.reclaimed && seg.readers == 0
	if unused {
		seg.releaseTailLocked()
	}
	if unused || seg.readers == 0 && seg.loaded > 0 && s.loadedIndex.Load() > s.opts.loadedIndexEntries {
		seg.unloadIndexLocked()
	}
	seg.log.mu.Unlock()
	if unused && !seg.evicted {
		if err := errors.Join(s.files.remove(seg.name), s.files.remove(seg.indexName())); err != nil {
			s.opts.Logger.Warn("could not remove a deleted segment; the next start will try again", "error", err)
		}
	}
}
