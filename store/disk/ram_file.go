package disk

import (
	"fmt"
	"io"
	"syscall"
)

// ramPageBytes keeps a growing file from being copied whole.
const ramPageBytes = 64 << 10

// pagedFile is the content of a file in a RAM. Only its last page may be short.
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
	for i := max(len(f.pages)-1, 0); i < count; i++ {
		if i == len(f.pages) {
			f.pages = append(f.pages, nil)
		}
		f.pages[i] = resizePage(f.pages[i], int(min(size-int64(i)*ramPageBytes, ramPageBytes)))
	}
	f.size = size
}

func resizePage(page []byte, n int) []byte {
	if n > cap(page) {
		return append(make([]byte, 0, min(max(n, 2*cap(page)), ramPageBytes)), page...)[:n]
	}
	clear(page[min(n, len(page)):]) // A page that grows again must find zeros there.
	return page[:n]
}

// from returns the rest of the page that a position within the file lies in.
func (f *pagedFile) from(position int64) []byte {
	return f.pages[position/ramPageBytes][position%ramPageBytes:]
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
			n += copy(f.from(position+int64(n)), p[n:])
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
