package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
)

// FormatVersion is the version of the data directory that this release writes.
const FormatVersion = 2

// A checkpoint is the whole state as of one place in the journal. It has a body,
// which only grows, and a head, which a rename replaces:
//
//	"sluice" | format version u16 | fields, as head.encode lists them | CRC-32C
//
// Every version keeps the first two fields and the last.
//
// Nothing else says which topic a segment belongs to, so both are kept twice. The
// head's copy is replaced second, and before the journal that it needs is
// overwritten. So it is never the newer one, and it can always stand in.
const (
	checkpointMagic = "sluice"
	checkpointName  = "checkpoint"
	copySuffix      = ".copy"
	tempSuffix      = ".tmp"

	headFieldsAt = len(checkpointMagic) + 2
)

func withCopy(name string) [2]string { return [2]string{name, name + copySuffix} }

// head is the part of a checkpoint that says where the rest is.
type head struct {
	secret uint64
	// at is where recovery starts in the journal.
	at        lsn
	nextLogID int64
	epochs    Epochs
	body      body
}

// newHead describes the present state, which body holds, for recovery to go on from the end of j.
func (s *Store) newHead(j *journal) head {
	return head{secret: j.secret, at: j.next, nextLogID: s.nextLogID, epochs: s.Epochs()}
}

func (h *head) encode() []byte {
	e := encoder(be.AppendUint16([]byte(checkpointMagic), FormatVersion))
	e.ints(int64(h.secret), int64(h.at), h.nextLogID, int64(h.epochs.Current), int64(h.epochs.Gap))
	e.ints(h.body.number, h.body.size, h.body.wholeSize, int64(h.body.crc))
	return appendChecksum(e, 0)
}

func decodeHead(d *decoder) (h head) {
	h.secret, h.at, h.nextLogID = uint64(d.int()), lsn(d.int()), d.int()
	h.epochs = Epochs{Current: int32(d.int()), Gap: int32(d.int())}
	h.body = body{number: d.int(), size: d.int(), wholeSize: d.int(), crc: uint32(d.int())}
	return h
}

// readFile hands a file's content to read. One that cannot be read is damaged.
func (s *Store) readFile(name string, read func(io.Reader) (sound bool, err error)) error {
	f, err := s.fs.Open(name, false)
	if errors.Is(err, fs.ErrNotExist) {
		return s.damage(name, 0, "the file is missing")
	} else if err != nil {
		return err
	}
	defer f.Close()
	sound, err := read(io.NewSectionReader(f, 0, math.MaxInt64))
	switch {
	case err != nil:
		return s.damage(name, 0, "the disk cannot read it: %v", err)
	case !sound:
		return s.damage(name, 0, "it fails its checksum")
	}
	return nil
}

// readBoth is readFile for a file that is kept twice. It notes the damage to one, and
// fails only if neither is sound.
func (s *Store) readBoth(name string, read func(io.Reader) (sound bool, err error)) (bothSound bool, err error) {
	var damage []error
	for _, name := range withCopy(name) {
		if err := s.readFile(name, read); isDamage(err) {
			damage = append(damage, err)
		} else if err != nil {
			return false, err
		}
	}
	if len(damage) == 2 {
		return false, fmt.Errorf("%w: %w, and %w", ErrCheckpointLost, damage[0], damage[1])
	}
	s.damagedCopies = append(s.damagedCopies, damage...)
	return len(damage) == 0, nil
}

// readHead returns the first head that is sound. same says whether both files have it.
func (s *Store) readHead() (head []byte, same bool, err error) {
	_, err = s.readBoth(checkpointName, func(r io.Reader) (bool, error) {
		data, err := io.ReadAll(r)
		if err != nil || len(data) < headFieldsAt+4 || !bytes.HasPrefix(data, []byte(checkpointMagic)) || !checksumHolds(data) {
			return false, err
		}
		same = bytes.Equal(head, data)
		if head == nil {
			head = data
		}
		return true, nil
	})
	return head, same, err
}

// loadCheckpoint fills an empty store from what readHead returned.
func (s *Store) loadCheckpoint(data []byte, same bool) error {
	d := &decoder{data: data[headFieldsAt : len(data)-4]}
	switch version := be.Uint16(data[len(checkpointMagic):]); version {
	case 1:
		s.decodeFormat1(d)
	case FormatVersion:
		s.head, s.headUnsaved = decodeHead(d), !same
		s.nextLogID = s.head.nextLogID
		s.epochs.Store(new(s.head.epochs))
	default:
		return fmt.Errorf("%w: %s has format %d, and this release reads up to %d; upgrade Sluice",
			ErrNewerFormat, s.fs.Path(checkpointName), version, FormatVersion)
	}
	at := s.head.at
	if d.bad || len(d.data) > 0 || at <= 0 || at.position() == 0 || at.position()%s.opts.blockBytes != 0 || s.head.body.size < 0 {
		return s.damage(checkpointName, 0, "its fields make no sense")
	}
	return s.loadBody()
}

// saveHead makes the head, and with it the checkpoint, durable in both its files.
func (s *Store) saveHead() error {
	s.headUnsaved = true
	data := s.head.encode()
	for _, name := range withCopy(checkpointName) {
		if err := s.writeFile(checkpointName+tempSuffix, bytes.NewReader(data)); err != nil {
			return err
		}
		if err := s.fs.Rename(checkpointName+tempSuffix, name); err != nil {
			return err
		}
		if err := s.syncDir("."); err != nil {
			return err
		}
	}
	s.headUnsaved = false
	return s.removeOtherBodies()
}
