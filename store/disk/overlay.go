package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"sync"
)

const pageBytes = 16 << 10

// Overlay shows a real directory as an FS, and keeps every change in memory, so
// that a store can be recovered and read with its files left as they are.
type Overlay struct {
	dir *Dir

	mu sync.RWMutex
	// files holds every name that has been touched. A removed one is nil.
	files map[string]*overlaid
}

// overlaid is a file's content: pages, over the start of a real file, over zeros.
type overlaid struct {
	// origin is the real file's name, and originBytes how much of it still shows.
	origin      string
	originBytes int64
	size        int64
	pages       map[int64][]byte
}

// OpenOverlay locks an existing directory, as OpenDir does, until Close.
func OpenOverlay(path string) (*Overlay, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	dir, err := OpenDir(path)
	if err != nil {
		return nil, err
	}
	return &Overlay{dir: dir, files: map[string]*overlaid{}}, nil
}

// Close releases the lock.
func (o *Overlay) Close() error { return o.dir.Close() }

// Path implements FS.
func (o *Overlay) Path(name string) string { return o.dir.Path(name) }

// MakeDir implements FS. Every directory exists.
func (o *Overlay) MakeDir(string) error { return nil }

// Pinned implements FS. No other process can see what is removed.
func (o *Overlay) Pinned(string) bool { return false }

// SyncDir implements FS.
func (o *Overlay) SyncDir(string) error { return nil }

func (o *Overlay) findLocked(name string) (*overlaid, error) {
	if f, touched := o.files[name]; f != nil {
		return f, nil
	} else if touched {
		return nil, &fs.PathError{Op: "open", Path: o.Path(name), Err: fs.ErrNotExist}
	}
	info, err := os.Stat(o.Path(name))
	if err != nil {
		return nil, err
	}
	o.files[name] = &overlaid{origin: name, originBytes: info.Size(), size: info.Size()}
	return o.files[name], nil
}

// Open implements FS.
func (o *Overlay) Open(name string, create bool) (File, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	f, err := o.findLocked(name)
	if create && errors.Is(err, fs.ErrNotExist) {
		f, err = &overlaid{}, nil
		o.files[name] = f
	}
	if err != nil {
		return nil, err
	}
	h := &overlayFile{overlay: o, overlaid: f}
	if f.origin != "" {
		if h.real, err = os.Open(o.Path(f.origin)); err != nil {
			return nil, err
		}
	}
	return h, nil
}

// Remove implements FS.
func (o *Overlay) Remove(name string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, err := o.findLocked(name)
	if err == nil {
		o.files[name] = nil
	}
	return err
}

// Rename implements FS.
func (o *Overlay) Rename(from, to string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	f, err := o.findLocked(from)
	if err == nil {
		o.files[from] = nil
		o.files[to] = f
	}
	return err
}

// Link implements FS.
func (o *Overlay) Link(from, to string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, err := o.findLocked(to); err == nil {
		return &fs.PathError{Op: "link", Path: o.Path(to), Err: fs.ErrExist}
	}
	f, err := o.findLocked(from)
	if err == nil {
		o.files[to] = f
	}
	return err
}

// List implements FS.
func (o *Overlay) List(dir string) (map[string]int64, error) {
	sizes, err := o.dir.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		sizes = map[string]int64{}
	} else if err != nil {
		return nil, err
	}
	o.mu.RLock()
	defer o.mu.RUnlock()
	for name, f := range o.files {
		switch {
		case path.Dir(name) != dir:
		case f == nil:
			delete(sizes, path.Base(name))
		default:
			sizes[path.Base(name)] = f.size
		}
	}
	return sizes, nil
}

type overlayFile struct {
	overlay *Overlay
	*overlaid
	// real is opened for reading only. It is nil for a new file.
	real *os.File
}

// readOrigin fills p with what lies under the pages.
func (f *overlayFile) readOrigin(p []byte, position int64) error {
	n := min(max(f.originBytes-position, 0), int64(len(p)))
	clear(p[n:])
	if n == 0 {
		return nil
	}
	_, err := f.real.ReadAt(p[:n], position)
	return err
}

func (f *overlayFile) ReadAt(p []byte, position int64) (int, error) {
	f.overlay.mu.RLock()
	defer f.overlay.mu.RUnlock()
	n := min(max(f.size-position, 0), int64(len(p)))
	if err := f.readOrigin(p[:n], position); err != nil {
		return 0, err
	}
	for at := position; at < position+n; at += pageBytes - at%pageBytes {
		if page := f.pages[at/pageBytes]; page != nil {
			copy(p[at-position:n], page[at%pageBytes:])
		}
	}
	if n < int64(len(p)) {
		return int(n), io.EOF
	}
	return len(p), nil
}

func (f *overlayFile) WriteAt(p []byte, position int64) (written int, err error) {
	f.overlay.mu.Lock()
	defer f.overlay.mu.Unlock()
	if f.pages == nil {
		f.pages = map[int64][]byte{}
	}
	for written < len(p) {
		at := position + int64(written)
		page := f.pages[at/pageBytes]
		if page == nil {
			page = make([]byte, pageBytes)
			if err := f.readOrigin(page, at-at%pageBytes); err != nil {
				return written, err
			}
			f.pages[at/pageBytes] = page
		}
		written += copy(page[at%pageBytes:], p[written:])
		f.size = max(f.size, position+int64(written))
	}
	return written, nil
}

func (f *overlayFile) Truncate(size int64) error {
	f.overlay.mu.Lock()
	defer f.overlay.mu.Unlock()
	f.size, f.originBytes = size, min(f.originBytes, size)
	for index, page := range f.pages {
		if kept := size - index*pageBytes; kept <= 0 {
			delete(f.pages, index)
		} else if kept < pageBytes {
			clear(page[kept:])
		}
	}
	return nil
}

func (f *overlayFile) SendTo(socket int, position int64, n int) (int, error) {
	return sendCopy(f, socket, position, n)
}

func (f *overlayFile) StartSync(int64, int) error { return nil }

func (f *overlayFile) Sync() error { return nil }

func (f *overlayFile) Close() error {
	if f.real == nil {
		return nil
	}
	return f.real.Close()
}
