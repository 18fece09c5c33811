package disk

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Sync uses fdatasync, which leaves out the timestamps. Over blocks already
// written it then needs no commit of the filesystem's own journal. Elsewhere
// os.File.Sync serves; on macOS that is F_FULLFSYNC.
func (f osFile) Sync() error {
	for {
		switch err := unix.Fdatasync(int(f.Fd())); {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EINTR):
			return &fs.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
		}
	}
}

// StartSync passes on only what the disk reports. Sandboxes may refuse the call.
func (f osFile) StartSync(position int64, n int) error {
	err := unix.SyncFileRange(int(f.Fd()), position, int64(n), unix.SYNC_FILE_RANGE_WRITE)
	if errors.Is(err, unix.EIO) || errors.Is(err, unix.ENOSPC) {
		return &fs.PathError{Op: "sync_file_range", Path: f.Name(), Err: err}
	}
	return nil
}
