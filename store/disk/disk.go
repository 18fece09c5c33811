// Package disk is the store's only way to its files: a real directory, memory for
// a server that keeps nothing, or a twin that can lose power and fail on demand.
//
// The store assumes no more than the twin gives. A write is durable after the
// file's Sync; a create, rename or removal after its directory's SyncDir.
// Until then any of them may be lost, in any order, and a write may be torn at
// any multiple of SectorBytes.
package disk

import "io"

// SectorBytes is the unit that a device writes whole or not at all.
const SectorBytes = 512

// FS is a data directory. Names are relative to it, with forward slashes. A
// missing file gives fs.ErrNotExist, and a full disk syscall.ENOSPC or EDQUOT.
type FS interface {
	// Open opens a file to read and write, creating it first if asked to.
	Open(name string, create bool) (File, error)
	Remove(name string) error
	// Rename replaces to atomically. Both names are in one directory.
	Rename(from, to string) error
	// Link gives a file a second name.
	Link(from, to string) error
	// Pinned reports whether another process is reading the files in dir, and
	// would miss any that were removed.
	Pinned(dir string) bool
	// List returns the size of each file in dir, by base name.
	List(dir string) (map[string]int64, error)
	// MakeDir creates dir, durably, unless it exists.
	MakeDir(dir string) error
	SyncDir(dir string) error
	// Path returns a file's name as an operator would look for it.
	Path(name string) string
}

// File is an open file, safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// SendTo gives a non-blocking socket up to n bytes from position, as sendfile does.
	SendTo(socket int, position int64, n int) (int, error)
	Truncate(size int64) error
	// StartSync sets some bytes on their way to the disk, so that the next Sync has
	// less to wait for. It promises nothing, and may wait for a busy disk.
	StartSync(position int64, n int) error
	Sync() error
}
