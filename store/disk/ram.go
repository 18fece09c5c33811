package disk

import (
	"io/fs"
	"path"
	"sync"
	"syscall"
)

// RAM is an FS for a server that is to leave nothing behind. Unlike Mem it holds each
// byte once, and every change counts as durable.
type RAM struct {
	*volume
	// killed is guarded by the volume's mu.
	killed bool
}

// volume is what outlasts a Kill.
type volume struct {
	capacity int64

	mu    sync.RWMutex
	used  int64
	files map[string]*pagedFile
}

// NewRAM returns an empty FS that is full once its files have that many bytes.
func NewRAM(capacity int64) *RAM {
	return &RAM{volume: &volume{capacity: capacity, files: map[string]*pagedFile{}}}
}

// Kill makes every later call on r and its open files fail, as if its user had died.
// It returns the files as the next user finds them.
func (r *RAM) Kill() *RAM {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.killed = true
	return &RAM{volume: r.volume}
}

// Erase is Kill for files that nobody will want. It frees their memory, even if they are open.
func (r *RAM) Erase() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.killed = true
	for _, f := range r.files {
		f.resize(0)
	}
}

// Space returns the capacity and the bytes that are free, as Dir's does.
func (r *RAM) Space() (total, free int64, err error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.capacity, r.capacity - r.used, nil
}

// change runs do with the volume to itself, unless r has been killed.
func (r *RAM) change(op, name string, do func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var err error = syscall.EIO
	if !r.killed {
		err = do()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: name, Err: err}
	}
	return nil
}

// releaseLocked gives a file's room back with its last name or handle.
func (v *volume) releaseLocked(f *pagedFile) {
	f.references--
	if f.references == 0 {
		v.used -= f.size
		f.resize(0)
	}
}

// Open implements FS.
func (r *RAM) Open(name string, create bool) (file File, err error) {
	err = r.change("open", name, func() error {
		if r.files[name] == nil && !create {
			return fs.ErrNotExist
		}
		if r.files[name] == nil {
			r.files[name] = &pagedFile{references: 1}
		}
		r.files[name].references++
		file = &ramFile{ram: r, name: name, pagedFile: r.files[name]}
		return nil
	})
	return file, err
}

// Remove implements FS.
func (r *RAM) Remove(name string) error {
	return r.change("remove", name, func() error { return r.unlinkLocked(name) })
}

// Rename implements FS.
func (r *RAM) Rename(from, to string) error {
	return r.change("rename", from, func() error {
		if err := r.linkLocked(from, to); err != nil {
			return err
		}
		return r.unlinkLocked(from)
	})
}

// Link implements FS.
func (r *RAM) Link(from, to string) error {
	return r.change("link", from, func() error { return r.linkLocked(from, to) })
}

func (v *volume) linkLocked(from, to string) error {
	f := v.files[from]
	if f == nil {
		return fs.ErrNotExist
	}
	f.references++
	_ = v.unlinkLocked(to) // The name may be new.
	v.files[to] = f
	return nil
}

func (v *volume) unlinkLocked(name string) error {
	f := v.files[name]
	if f == nil {
		return fs.ErrNotExist
	}
	delete(v.files, name)
	v.releaseLocked(f)
	return nil
}

// List implements FS.
func (r *RAM) List(dir string) (map[string]int64, error) {
	sizes := map[string]int64{}
	return sizes, r.change("list", dir, func() error {
		for name, f := range r.files {
			if path.Dir(name) == dir {
				sizes[path.Base(name)] = f.size
			}
		}
		return nil
	})
}

// SyncDir implements FS.
func (r *RAM) SyncDir(dir string) error { return r.change("sync", dir, func() error { return nil }) }

// Pinned implements FS. No other process can read a RAM.
func (r *RAM) Pinned(string) bool { return false }

// MakeDir implements FS. In a RAM every directory exists.
func (r *RAM) MakeDir(string) error { return nil }

// Path implements FS.
func (r *RAM) Path(name string) string { return name }
