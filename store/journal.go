package store

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/buffers"
	"github.com/sluice/sluice/store/disk"
)

// The journal is two files, used in turn and overwritten in place, because a
// sync over blocks already written is the fastest there is. Each turn is a
// generation. A file's first block holds its header:
//
//	secret u64 | size that the file is known to have u64 | CRC-32C
//
// Frames follow, each padded to whole blocks, so that writing one never
// touches a block that an acknowledged one lies in:
//
//	 0 stamp     u64  the secret plus the generation
//	 8 at        u64  this frame's lsn
//	16 after     u64  where the journal ended before it
//	24 synced    u64  everything before this lsn was durable when it was written
//	32 length    u32  of the entries
//	36 CRC-32C   u32  of the entries
//	40 CRC-32C   u32  of the bytes above
//	44 entries
//
// The stamp tells a frame from one of an earlier generation, and from a record
// that imitates one.
const (
	fileHeaderBytes  = 20
	frameHeaderBytes = 44

	// spareBlocks at the end of a file are kept for deletions on a full disk.
	spareBlocks    = 64
	maxGrowthBytes = 4 << 20
)

// lsn is a place in the journal: a generation, and a position in its file.
type lsn int64

const positionBits = 34

func (n lsn) generation() int64 { return int64(n) >> positionBits }
func (n lsn) position() int64   { return int64(n) & (1<<positionBits - 1) }

type journalFile struct {
	disk.File
	syncer
	name     string
	size     int64
	unsynced bool
	overlong bool // The file reaches past size.
}

func journalName(i int) string { return fmt.Sprintf("journal-%d", i) }

// journal belongs to the writer, apart from synced.
type journal struct {
	store  *Store
	secret uint64
	files  [2]*journalFile

	next, after lsn
	frame       encoder // The open frame, with room for its header; or nil.
	// expected is how large the next frame may get. Starting with that room spares moving it.
	expected int
	// lastEntries is the end of the last frame with entries, and sealed the
	// latest synced position that a frame has named.
	lastEntries, sealed lsn

	synced atomic.Int64
}

func (j *journal) file(n lsn) *journalFile { return j.files[n.generation()%2] }

func (j *journal) startOf(generation int64) lsn {
	return lsn(generation<<positionBits + j.store.opts.blockBytes)
}

func (j *journal) padded(n int64) int64 {
	block := j.store.opts.blockBytes
	return (n + block - 1) / block * block
}

// reserve opens a frame if none is open, and makes sure that n more bytes will
// fit it and the file.
func (j *journal) reserve(n int, useSpare bool) error {
	f := j.file(j.next)
	end := j.next.position() + j.padded(int64(max(len(j.frame), frameHeaderBytes)+n))
	if want := end + spareBlocks*j.store.opts.blockBytes; want > f.size {
		// While stalled, it is for the housekeeper to try the disk.
		err := load(&j.store.stalled)
		if err == nil {
			err = j.grow(f, want)
		}
		if err != nil && (!useSpare || end > f.size) {
			return err
		}
	}
	if j.frame == nil {
		j.frame = buffers.Get(max(int(end-j.next.position()), j.expected))[:frameHeaderBytes]
	}
	j.frame = buffers.Grow(j.frame, int(end-j.next.position())-len(j.frame))
	return nil
}

var zeros [64 << 10]byte

func writeZeros(f disk.File, from, to int64) error {
	for ; from < to; from += int64(len(zeros)) {
		if _, err := f.WriteAt(zeros[:min(int64(len(zeros)), to-from)], from); err != nil {
			return err
		}
	}
	return nil
}

// grow extends a file to at least size. The header claims the new size only
// once it is durable, so a shorter file is always a damaged one.
func (j *journal) grow(f *journalFile, size int64) error {
	size = max(size, f.size+min(f.size, maxGrowthBytes))
	if err := writeZeros(f, f.size, size); err != nil {
		return j.store.stall(errors.Join(err, f.Truncate(f.size)))
	}
	if err := f.sync(j.store, f.File); err != nil {
		return err
	}
	if err := j.claim(f, size); err != nil {
		return err
	}
	f.unsynced = true
	return nil
}

// claim has a file's header say that it has a size.
func (j *journal) claim(f *journalFile, size int64) error {
	header := be.AppendUint64(be.AppendUint64(nil, j.secret), uint64(size))
	if _, err := f.WriteAt(appendChecksum(header, 0), 0); err != nil {
		return j.store.fail(err)
	}
	f.size = size
	return nil
}

// shrinkIdleFile gives back the room that the journal took during a slow checkpoint.
// It is for the holder of checkpointMu, once the checkpoint on disk starts at a place.
func (j *journal) shrinkIdleFile(at lsn) error {
	s := j.store
	f, usual := j.files[(at.generation()+1)%2], j.padded(2*s.opts.JournalBytes)+maxGrowthBytes
	if f.size > usual {
		if err := cmp.Or(j.claim(f, usual), f.sync(s, f.File)); err != nil {
			return err
		}
		f.overlong = true
	}
	// A backup may be reading the file by the size that it had.
	if f.overlong && !s.fs.Pinned(segmentDir) {
		f.overlong = f.Truncate(f.size) != nil
	}
	return nil
}

// format makes f an empty journal file.
func (j *journal) format(f *journalFile) error {
	f.size = 0
	return j.grow(f, 2*spareBlocks*j.store.opts.blockBytes)
}

// writeFrame ends the open frame, if it has entries.
func (j *journal) writeFrame() {
	if len(j.frame) > frameHeaderBytes {
		j.emit()
		j.lastEntries = j.next
		if p := j.store.shipper; p != nil {
			p.noteWrite()
		}
	}
}

// seal writes an empty frame, unless one has already named every entry as synced.
func (j *journal) seal() error {
	if j.sealed >= min(j.lastEntries, lsn(j.synced.Load())) {
		return nil
	}
	if err := j.reserve(0, true); err != nil {
		return err
	}
	j.emit()
	return nil
}

func (j *journal) emit() {
	f, synced, entries := j.file(j.next), lsn(j.synced.Load()), j.frame[frameHeaderBytes:]
	header := be.AppendUint64(j.frame[:0], j.stamp(j.next))
	header = be.AppendUint64(header, uint64(j.next))
	header = be.AppendUint64(header, uint64(j.after))
	header = be.AppendUint64(header, uint64(synced))
	header = be.AppendUint32(header, uint32(len(entries)))
	appendChecksum(be.AppendUint32(header, checksum(entries)), 0)

	padding := int(j.padded(int64(len(j.frame)))) - len(j.frame)
	frame := append(j.frame, zeros[:padding]...)
	j.overwrite(f, frame, j.next.position())
	j.next += lsn(len(frame))
	j.after, j.sealed, j.frame, f.unsynced = j.next, synced, nil, true
	buffers.Put(frame)
}

func (j *journal) stamp(n lsn) uint64 { return j.secret + uint64(n.generation()) }

// overwrite writes a frame whose entries are already applied, so it cannot be
// refused. A copy-on-write filesystem can be too full even to overwrite; then
// there is nothing to do but wait for room.
func (j *journal) overwrite(f *journalFile, frame []byte, position int64) {
	for load(&j.store.failed) == nil {
		_, err := f.WriteAt(frame, position)
		if err == nil {
			return
		}
		if j.store.stopping != nil && (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) {
			_ = j.store.stall(err)
			select {
			case <-time.After(100 * time.Millisecond):
				continue
			case <-j.store.stopping:
			}
		}
		_ = j.store.fail(err)
	}
}

// takeUnsynced returns the files that a sync has to cover, and how far it then reaches.
func (j *journal) takeUnsynced() (files []*journalFile, end lsn) {
	for _, f := range j.files {
		if f.unsynced {
			files, f.unsynced = append(files, f), false
		}
	}
	return files, j.after
}

// turn moves to the other file, which the checkpoint on disk must have no use for.
func (j *journal) turn() {
	j.after, j.next = j.next, j.startOf(j.next.generation()+1)
}

func (j *journal) close() (err error) {
	for _, f := range j.files {
		if f != nil && f.File != nil {
			err = errors.Join(err, f.Close())
		}
	}
	return err
}
