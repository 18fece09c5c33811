package store

import (
	"encoding/binary"
	"hash/crc32"
)

// maxBlockItems makes a block about 16 KiB.
const maxBlockItems = 1024

// sortedList is a stretch of the scratch file with items in the order of their
// keys, each key once. Every block but the last is full. An item is three
// little-endian numbers, cut to the widths of the list's format:
//
//	key.high | key.low | value
type sortedList struct{ start, end int64 }

// itemWidths are in bytes, from 0 to 8.
type itemWidths struct{ high, low, value int }

func (w itemWidths) total() int { return w.high + w.low + w.value }

// listFormat is what the lists of one sorter have in common.
type listFormat struct {
	file       *scratchFile
	widths     itemWidths
	blockItems int
}

func (f *listFormat) blockBytes() int { return f.blockItems * f.widths.total() }

// newBlock has eight bytes to spare, so that any number can be moved as a whole
// word. They also hold the checksum.
func (f *listFormat) newBlock() []byte { return make([]byte, 0, f.blockBytes()+8) }

func appendNumber(block []byte, n uint64, width int) []byte {
	return binary.LittleEndian.AppendUint64(block, n)[:len(block)+width]
}

func cutNumber(block []byte, width int) (n uint64, rest []byte) {
	return binary.LittleEndian.Uint64(block[:8]) & (1<<(8*uint(width)) - 1), block[width:]
}

// listWriter writes one list. Nothing else may be appended to the file meanwhile.
type listWriter struct {
	*listFormat
	start int64
	block []byte
	// last waits here until the next key shows that its value is the greatest.
	last    sortItem
	hasLast bool
}

func (f *listFormat) newWriter() *listWriter {
	return &listWriter{listFormat: f, start: f.file.size, block: f.newBlock()}
}

// add takes items in the order of their keys.
func (w *listWriter) add(item sortItem) (err error) {
	if w.hasLast && item.key == w.last.key {
		w.last.value = max(w.last.value, item.value)
		return nil
	}
	if w.hasLast {
		w.encodeLast()
	}
	w.last, w.hasLast = item, true
	if len(w.block) == w.blockBytes() {
		err = w.file.append(w.block)
		w.block = w.block[:0]
	}
	return err
}

func (w *listWriter) encodeLast() {
	w.block = appendNumber(w.block, w.last.key.high, w.widths.high)
	w.block = appendNumber(w.block, uint64(w.last.key.low), w.widths.low)
	w.block = appendNumber(w.block, w.last.value, w.widths.value)
}

// finish ends a list of at least one item.
func (w *listWriter) finish() (sortedList, error) {
	w.encodeLast()
	err := w.file.append(w.block)
	return sortedList{w.start, w.file.size}, err
}

// listReader reads one list.
type listReader struct {
	*listFormat
	unread sortedList
	// block is the part of buffer that has not been decoded yet.
	buffer, block []byte
}

func (f *listFormat) newReader(list sortedList) (*listReader, error) {
	return &listReader{listFormat: f, unread: list, buffer: f.newBlock()}, f.file.flushTo(list.end)
}

func (r *listReader) done() bool { return len(r.block) == 0 && r.unread.start == r.unread.end }

// next must not be called once the reader is done.
func (r *listReader) next() (item sortItem, err error) {
	if len(r.block) == 0 {
		size := min(int64(r.blockBytes()+crc32.Size), r.unread.end-r.unread.start)
		if r.block, err = r.file.read(r.buffer[:size], r.unread.start); err != nil {
			return item, err
		}
		r.unread.start += size
	}
	high, rest := cutNumber(r.block, r.widths.high)
	low, rest := cutNumber(rest, r.widths.low)
	value, rest := cutNumber(rest, r.widths.value)
	r.block = rest
	return sortItem{sortKey{high, uint32(low)}, value}, nil
}
