package rollback

import (
	"context"
	"errors"
	"io/fs"

	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/store/disk"
)

// inspect opens a directory that is not in use, and keeps every change in memory.
func inspect(path string, look func(*embedded.Engine, *disk.Overlay) error) error {
	files, err := disk.OpenOverlay(path)
	if err != nil {
		return err
	}
	defer files.Close()
	opts := embedded.DefaultOptions()
	opts.Inspect = true
	e, err := embedded.Open(files, opts)
	if err != nil {
		return err
	}
	defer e.Close()
	return look(e, files)
}

// Preview returns what Finish will find when a directory that is not in use is next
// served, if a repair has touched its state. It changes nothing.
func Preview(ctx context.Context, path string) (findings []string, err error) {
	err = inspect(path, func(e *embedded.Engine, files *disk.Overlay) (err error) {
		if e.Rollback().MayHaveLost(state.Topic) {
			findings, err = Finish(ctx, e, files, state.Options{Engine: e})
		}
		return err
	})
	return findings, err
}

// AddCopy gives a new backup of the directory source its copy of the state.
func AddCopy(ctx context.Context, source, backup string) error {
	var whole entries
	err := inspect(backup, func(e *embedded.Engine, _ *disk.Overlay) (err error) {
		if !e.Rollback().MayHaveLost(state.Topic) {
			whole, err = readState(ctx, state.Options{Engine: e})
			return err
		}
		// The source has been repaired and not started since, so only its copy is whole.
		// If that is lost, the backup is best without one.
		whole, _ = copyIn(source)
		return nil
	})
	if err != nil || len(whole) == 0 {
		return err
	}
	files, err := disk.OpenDir(backup)
	if err != nil {
		return err
	}
	defer files.Close()
	_, err = writeCopy(files, whole.sorted())
	return err
}

// CheckCopy reports damage to the copy in a directory, which may be in use or have none.
func CheckCopy(path string) error {
	if _, err := copyIn(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func copyIn(path string) (entries, error) {
	files := disk.ReadDir(path)
	defer files.Close()
	return loadCopy(files)
}
