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
}

// snapshotAttempts is how often a running server's checkpoints may spoil a snapshot.
const snapshotAttempts = 200

// takeSnapshot reads a directory that a server may be writing, if its segments
// are pinned. The state includes every change acknowledged before the call.
func takeSnapshot(dir disk.FS, opts Options) (*snapshot, error) {
	for range snapshotAttempts {
		v := &snapshot{Store: newStore(dir, opts)}
		v.readOnly = true
		state, err := v.readCheckpoint()
		if errors.Is(err, fs.ErrNotExist) {
			return nil, v.damage(checkpointName, 0, "the file is missing")
		} else if err != nil {
			return nil, err
		}
		err = v.load(state)
		// The journal is overwritten only after the checkpoint has been replaced.
		after, rereadErr := v.readCheckpoint()
		spoiled := rereadErr == nil && !bytes.Equal(state, after)
		if err = cmp.Or(rereadErr, err); err == nil && !spoiled {
			return v, nil
		}
		if err = errors.Join(err, v.closeFiles()); !spoiled {
			return nil, err
		}
	}
	return nil, errors.New("the server replaces its journal faster than it can be read; raise storage.journal_bytes")
}

func (v *snapshot) load(state []byte) error {
	secret, err := v.decodeCheckpoint(state)
	if err != nil {
		return err
	}
	if v.journalDamage = v.openJournal(secret); v.journalDamage != nil && !isDamage(v.journalDamage) {
		return v.journalDamage
	}
	found, err := v.journal.survey(v.checkpointed)
	if found == nil {
		return err
	}
	v.journalDamage = cmp.Or(v.journalDamage, err)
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
