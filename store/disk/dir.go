package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// ErrLocked means that another process has the directory open.
var ErrLocked = errors.New("in use by another process")

// Dir is a real directory, locked until Close. Its files are private to their
// owner, since they hold records and credentials.
type Dir struct {
	root string
	mode int // How files are opened.
	// dirs keeps directories open, so that syncing one needs no free descriptor.
	// The one for "." holds the lock.
	dirs sync.Map
}

// OpenDir creates the directory if it is missing, and locks it.
func OpenDir(path string) (*Dir, error) {
	if err := makeDirs(filepath.Clean(path)); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		lock.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, ErrLocked
		}
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	d := &Dir{root: path, mode: os.O_RDWR}
	d.dirs.Store(".", lock)
	return d, nil
}

// ReadDir opens a directory for reading, even if a server has it.
func ReadDir(path string) *Dir { return &Dir{root: path, mode: os.O_RDONLY} }

// PinDir opens a directory for reading, even if a server has it. Until Close,
// the server finds its subdirectory dir pinned.
func PinDir(path, dir string) (*Dir, error) {
	d := ReadDir(path)
	pin, err := os.Open(d.Path(dir))
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(pin.Fd()), unix.LOCK_SH); err != nil {
		pin.Close()
		return nil, fmt.Errorf("lock %s: %w", pin.Name(), err)
	}
	d.dirs.Store(dir, pin)
	return d, nil
}

// Pinned implements FS, for a directory that MakeDir has seen.
func (d *Dir) Pinned(dir string) bool {
	f, ok := d.dirs.Load(dir)
	if !ok {
		return false
	}
	fd := int(f.(*os.File).Fd())
	defer unix.Flock(fd, unix.LOCK_UN) //nolint:errcheck // It cannot fail on an open descriptor.
	return errors.Is(unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// makeDirs syncs the parent of each directory that it creates.
func makeDirs(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(path)
	if err := makeDirs(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncPath(parent)
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Close releases the lock.
func (d *Dir) Close() (err error) {
	for _, dir := range d.dirs.Range {
		err = errors.Join(err, dir.(*os.File).Close())
	}
	return err
}

// Path implements FS.
func (d *Dir) Path(name string) string { return filepath.Join(d.root, name) }

// Open implements FS.
func (d *Dir) Open(name string, create bool) (File, error) {
	flags := d.mode
	if create {
		flags |= os.O_CREATE
	}
	f, err := os.OpenFile(d.Path(name), flags, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

// Remove implements FS.
func (d *Dir) Remove(name string) error { return os.Remove(d.Path(name)) }

// Rename implements FS.
func (d *Dir) Rename(from, to string) error { return os.Rename(d.Path(from), d.Path(to)) }

// Link implements FS.
func (d *Dir) Link(from, to string) error { return os.Link(d.Path(from), d.Path(to)) }

// MakeDir implements FS.
func (d *Dir) MakeDir(dir string) error {
	if err := makeDirs(d.Path(dir)); err != nil {
		return err
	}
	f, err := os.Open(d.Path(dir))
	if err != nil {
		return err
	}
	if _, known := d.dirs.LoadOrStore(dir, f); known {
		return f.Close()
	}
	return nil
}

// SyncDir implements FS.
func (d *Dir) SyncDir(dir string) error {
	if f, ok := d.dirs.Load(dir); ok {
		return f.(*os.File).Sync()
	}
	return syncPath(d.Path(dir))
}

// List implements FS.
func (d *Dir) List(dir string) (map[string]int64, error) {
	entries, err := os.ReadDir(d.Path(dir))
	if err != nil {
		return nil, err
	}
	sizes := make(map[string]int64, len(entries))
	for _, e := range entries {
		info, err := os.Stat(filepath.Join(d.Path(dir), e.Name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err == nil && !info.IsDir() {
			sizes[e.Name()] = info.Size()
		}
	}
	return sizes, nil
}

// Space returns the size of the filesystem and the bytes free on it.
func (d *Dir) Space() (total, free int64, err error) {
	var st unix.Statfs_t
	if err := unix.Statfs(d.root, &st); err != nil {
		return 0, 0, err
	}
	return int64(st.Blocks * uint64(st.Bsize)), int64(st.Bavail * uint64(st.Bsize)), nil
}

type osFile struct{ *os.File }

func (f osFile) SendTo(socket int, position int64, n int) (int, error) {
	sent, err := unix.Sendfile(socket, int(f.Fd()), &position, n)
	if sent == 0 && err == nil {
		return 0, io.EOF
	}
	return max(sent, 0), os.NewSyscallError("sendfile", err) // macOS reports progress together with EAGAIN.
}
