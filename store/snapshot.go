package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/sluice/sluice/store/disk"
)

// snapshot is the state that recovery would arrive at, found without writing.
type snapshot struct {
	*Store
	// journalDamage, if set, is why the state may lack the latest commits.
	journalDamage error
	found         *survey
}

// snapshotAttempts is how often a running server's checkpoints may spoil a snapshot.
const snapshotAttempts = 200

// takeSnapshot reads a directory that a server may be writing, if its segments
// are pinned. The state includes every change acknowledged before the call.
func takeSnapshot(dir disk.FS, opts Options) (*snapshot, error) {
	for range snapshotAttempts {
		v := &snapshot{Store: newStore(dir, opts)}
		v.readOnly = true
		head, same, err := v.readHead()
		if err != nil {
			return nil, err
		}
		err = v.load(head, same)
		// The journal is overwritten, and a body removed, only after the head has been replaced.
		after, _, rereadErr := newStore(dir, opts).readHead()
		spoiled := rereadErr == nil && !bytes.Equal(head, after)
		if err = cmp.Or(rereadErr, err); err == nil && !spoiled {
			return v, nil
		}
		err = errors.Join(err, v.closeFiles())
		if !spoiled {
			return nil, err
		}
	}
	return nil, errors.New("the server replaces its journal faster than it can be read; raise storage.journal_bytes")
}

func (v *snapshot) load(head []byte, same bool) error {
	if err := v.loadCheckpoint(head, same); err != nil {
		return err
	}
	v.journalDamage = v.openJournal(v.head.secret)
	if v.journalDamage != nil && !isDamage(v.journalDamage) {
		return v.journalDamage
	}
	found, err := v.journal.survey(v.head.at)
	if found == nil {
		return err
	}
	v.journalDamage = cmp.Or(v.journalDamage, err)
	v.found = found
	return v.replay(found)
}

// pin opens a data directory for reading, and keeps its server from removing segments.
func pin(path string) (*disk.Dir, error) {
	dir, err := disk.PinDir(path, segmentDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a data directory: %w", path, err)
	}
	return dir, err
}
