package disk

import (
	"bytes"
	"fmt"
	"io"
	"syscall"
)

// ramPageBytes keeps a growing file from being copied whole.
const ramPageBytes = 64 << 10

// zeroPage is never written to.
var zeroPage [ramPageBytes]byte

// pagedFile is the content of a file in a RAM. A page may lack the zeros at its end, so the
// room that a journal sets aside takes no memory.
type pagedFile struct {
	pages [][]byte
	size  int64
	// references counts its names and its open handles.
	references int
}

// resize cuts the file, or extends it with zeros.
func (f *pagedFile) resize(size int64) {
	count := int((size + ramPageBytes - 1) / ramPageBytes)
	if count < len(f.pages) {
		clear(f.pages[count:])
		f.pages = f.pages[:count]
	}
	f.pages = append(f.pages, make([][]byte, count-len(f.pages))...)
	if kept := int(size % ramPageBytes); kept > 0 && kept < len(f.pages[count-1]) {
		f.pages[count-1] = f.pages[count-1][:kept]
	}
	f.size = size
}

// from returns some of the bytes that start at a position within the file.
func (f *pagedFile) from(position int64) []byte {
	page, at := f.pages[position/ramPageBytes], position%ramPageBytes
	if at < int64(len(page)) {
		return page[at:]
	}
	return zeroPage[:min(ramPageBytes-at, f.size-position)]
}

// put writes as much of p as fits the page of a position within the file, and returns how much that is.
func (f *pagedFile) put(p []byte, position int64) int {
	page, at := f.pages[position/ramPageBytes], int(position%ramPageBytes)
	p = p[:min(len(p), ramPageBytes-at)]
	if at >= len(page) && bytes.Equal(p, zeroPage[:len(p)]) {
		return len(p)
	}
	end := at + len(p)
	if end > cap(page) {
		page = append(make([]byte, 0, min(max(end, 2*cap(page)), ramPageBytes)), page...)
	}
	if had := len(page); end > had {
		page = page[:end]
		clear(page[had:max(at, had)]) // A cut may have left bytes there.
	}
	f.pages[position/ramPageBytes] = page
	return copy(page[at:], p)
}

type ramFile struct {
	ram  *RAM
	name string
	*pagedFile
	closed bool
}

func (f *ramFile) ReadAt(p []byte, position int64) (n int, err error) {
	f.ram.mu.RLock()
	defer f.ram.mu.RUnlock()
	for n < len(p) {
		if position+int64(n) >= f.size {
			return n, io.EOF
		}
		n += copy(p[n:], f.from(position+int64(n)))
	}
	return n, nil
}

func (f *ramFile) SendTo(socket int, position int64, n int) (int, error) {
	f.ram.mu.RLock()
	defer f.ram.mu.RUnlock()
	if position >= f.size {
		return 0, io.EOF
	}
	page := f.from(position)
	sent, err := syscall.Write(socket, page[:min(n, len(page))])
	return max(sent, 0), err
}

func (f *ramFile) WriteAt(p []byte, position int64) (n int, err error) {
	err = f.ram.change("write", f.name, func() error {
		if err := f.resizeLocked(max(f.size, position+int64(len(p)))); err != nil {
			return err
		}
		for n < len(p) {
			n += f.put(p[n:], position+int64(n))
		}
		return nil
	})
	return n, err
}

func (f *ramFile) Truncate(size int64) error {
	return f.ram.change("truncate", f.name, func() error { return f.resizeLocked(size) })
}

var errRAMFull = fmt.Errorf("%w: the data has filled storage.ephemeral_bytes", syscall.ENOSPC)

func (f *ramFile) resizeLocked(size int64) error {
	used := f.ram.used + size - f.size
	if used > f.ram.capacity {
		return errRAMFull
	}
	f.ram.used = used
	f.resize(size)
	return nil
}

func (f *ramFile) Sync() error { return f.ram.change("sync", f.name, func() error { return nil }) }

func (f *ramFile) StartSync(int64, int) error { return nil }

func (f *ramFile) Close() error {
	f.ram.mu.Lock()
	defer f.ram.mu.Unlock()
	if !f.closed {
		f.closed = true
		f.ram.releaseLocked(f.pagedFile)
	}
	return nil
}
