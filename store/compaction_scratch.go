package store

import (
	"bufio"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"

	"github.com/sluice/sluice/store/disk"
)

// scratchName serves every pass, since only one runs at a time.
const scratchName = "compaction.tmp"

// scratchFile holds what a pass has no memory for, as blocks that are appended
// once and found again by their position and size:
//
//	bytes | checksum u32
//
// The checksum starts from the block's position and from a salt drawn for the
// pass. So a sound block in the wrong place, or one from an earlier pass, fails
// it as a torn one does.
type scratchFile struct {
	log            *Log
	file           disk.File
	buffer         *bufio.Writer
	salt           uint32
	size, syncedTo int64
}

func createScratchFile(l *Log) (*scratchFile, error) {
	file, err := l.store.fs.Open(scratchName, true)
	if err != nil {
		return nil, err
	}
	buffer := bufio.NewWriterSize(io.NewOffsetWriter(file, 0), wholeWindowBytes)
	return &scratchFile{log: l, file: file, buffer: buffer, salt: rand.Uint32()}, nil
}

func (f *scratchFile) checksum(block []byte, position int64) uint32 {
	return crc32.Update(f.salt^uint32(position)^uint32(position>>32), castagnoli, block)
}

// append adds a block at size. It may overwrite the block's spare capacity.
func (f *scratchFile) append(block []byte) error {
	if !f.log.mayCompact() {
		return errPassObsolete
	}
	block = be.AppendUint32(block, f.checksum(block, f.size))
	f.size += int64(len(block))
	if _, err := f.buffer.Write(block); err != nil {
		return err
	}
	if f.size-f.syncedTo < rewriteSyncBytes {
		return nil
	}
	// Nothing here needs to be durable. The sync keeps the backlog of dirty pages short.
	f.syncedTo = f.size
	return f.file.Sync()
}

// flushTo makes the blocks before a position readable.
func (f *scratchFile) flushTo(position int64) error {
	if position <= f.size-int64(f.buffer.Buffered()) {
		return nil
	}
	return f.buffer.Flush()
}

// read fills stored with the block at a position and its checksum, and returns the block.
func (f *scratchFile) read(stored []byte, position int64) ([]byte, error) {
	s := f.log.store
	select {
	case <-s.stopping:
		return nil, errPassObsolete
	default:
	}
	if _, err := f.file.ReadAt(stored, position); err != nil {
		return nil, fmt.Errorf("read %s at byte %d: %w", s.fs.Path(scratchName), position, err)
	}
	block := stored[:len(stored)-crc32.Size]
	if be.Uint32(stored[len(block):]) != f.checksum(block, position) {
		return nil, s.damage(scratchName, position, "a block is not the one written")
	}
	return block, nil
}

func (f *scratchFile) remove() {
	s := f.log.store
	f.file.Close()
	if err := s.files.remove(scratchName); err != nil {
		s.opts.Logger.Warn("could not remove compaction's scratch file; the next start will try again", "error", err)
	}
}
