package store

import (
	"errors"
	"fmt"

	"github.com/sluice/sluice/store/chain"
)

// What a caller may want to tell apart.
var (
	// ErrUnwritable refuses a change while the disk is full or will not take
	// writes. Nothing of the change is stored, and a later attempt may succeed.
	ErrUnwritable = errors.New("the disk is not taking writes")
	// ErrFailed follows a failed sync. The change may or may not be found after
	// a restart, and no other is accepted until then.
	ErrFailed = errors.New("the disk failed; writes are refused until a restart")
	// ErrClosed refuses a change after Close.
	ErrClosed = errors.New("the store is closed")
	// ErrNewerFormat refuses a directory or a bucket written by a later release.
	ErrNewerFormat = chain.ErrNewerFormat
	// ErrCheckpointLost comes with damage to both files of a checkpoint, which no repair can mend.
	ErrCheckpointLost = errors.New("no copy of the checkpoint is left")
	// ErrTooManyProducers refuses a new producer or transaction at MaxProducers or MaxAborted.
	ErrTooManyProducers = errors.New("the server's memory for producers is full")

	ErrDeleted            = errors.New("the partition was deleted")
	ErrOutOfRange         = errors.New("offset out of range")
	ErrStaleEpoch         = errors.New("the producer's epoch is out of date")
	ErrOutOfOrderSequence = errors.New("sequence number out of order")
	ErrTransactionOpen    = errors.New("the producer has a transaction open in this partition")
)

// DamageError reports stored bytes that are not what was written.
type DamageError struct {
	Path     string
	Position int64
	Problem  string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at byte %d: %s", e.Path, e.Position, e.Problem)
}

// IsDamage reports whether err says that stored bytes are damaged or missing, on the disk or in the bucket.
func IsDamage(err error) bool { return isDamage(err) }

func isDamage(err error) bool {
	_, onDisk := errors.AsType[*DamageError](err)
	_, inBucket := errors.AsType[*chain.DamageError](err)
	return onDisk || inBucket
}

func (s *Store) damage(name string, position int64, format string, args ...any) error {
	return &DamageError{Path: s.fs.Path(name), Position: position, Problem: fmt.Sprintf(format, args...)}
}
