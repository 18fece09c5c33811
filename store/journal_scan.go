package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
)

// frame is what a frame's header says.
type frame struct {
	at, after, synced lsn
	length            int64
	crc               uint32
}

// openJournal opens both files and checks their headers. If all that it reports
// is damage, what is left of them can be read.
func (s *Store) openJournal(secret uint64) (damage error) {
	s.journal = &journal{store: s, secret: secret}
	for i := range s.journal.files {
		s.journal.files[i] = &journalFile{name: journalName(i)}
		err := s.journal.open(s.journal.files[i])
		if err != nil && !isDamage(err) {
			return err
		}
		damage = cmp.Or(damage, err)
	}
	return damage
}

func (j *journal) open(f *journalFile) error {
	s := j.store
	file, err := s.fs.Open(f.name, false)
	if errors.Is(err, fs.ErrNotExist) {
		return s.damage(f.name, 0, "the file is missing")
	} else if err != nil {
		return err
	}
	f.File = file
	header := make([]byte, fileHeaderBytes)
	if _, err := f.ReadAt(header, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	// The size is taken after the header, since a running server grows the file first.
	sizes, err := s.fs.List(".")
	if err != nil {
		return err
	}
	f.size = sizes[f.name]
	switch claimed := int64(be.Uint64(header[8:])); {
	case !checksumHolds(header):
		return s.damage(f.name, 0, "its header fails the checksum")
	case be.Uint64(header) != j.secret:
		return s.damage(f.name, 0, "it belongs to another data directory")
	case f.size < claimed:
		return s.damage(f.name, f.size, "the file ends here, but had %d bytes", claimed)
	default:
		f.size = claimed
		return nil
	}
}

// readHeader looks for a frame of at's generation at that place. It is intact
// if its header is; it is a trace if even one of the fields that name it is.
func (j *journal) readHeader(at lsn) (f frame, intact, trace bool, err error) {
	file := j.file(at)
	var h [frameHeaderBytes]byte
	if at.position()+frameHeaderBytes > file.size {
		return f, false, false, nil
	}
	if _, err := file.ReadAt(h[:], at.position()); err != nil {
		return f, false, false, fmt.Errorf("read %s at byte %d: %w", j.store.fs.Path(file.name), at.position(), err)
	}
	f = frame{
		at: lsn(be.Uint64(h[8:])), after: lsn(be.Uint64(h[16:])), synced: lsn(be.Uint64(h[24:])),
		length: int64(be.Uint32(h[32:])), crc: be.Uint32(h[36:]),
	}
	stamped := be.Uint64(h[:]) == j.stamp(at)
	intact = stamped && f.at == at && checksumHolds(h[:]) && j.end(f).position() <= file.size
	return f, intact, stamped || f.at == at, nil
}

func (j *journal) end(f frame) lsn { return f.at + lsn(j.padded(frameHeaderBytes+f.length)) }

// readFrame returns a frame's bytes, without its padding.
func (j *journal) readFrame(f frame, buf []byte) ([]byte, error) {
	buf = append(buf[:0], make([]byte, frameHeaderBytes+f.length)...)
	_, err := j.file(f.at).ReadAt(buf, f.at.position())
	return buf, err
}

// survey is what the journal holds from a checkpoint on.
type survey struct {
	// frames is the unbroken run from the checkpoint, and end is where it stops.
	frames []frame
	end    lsn
	// synced is how far any frame, in the run or not, says the journal was durable.
	synced lsn
	// remnants are the frames, whole or not, beyond end.
	remnants []frame
}

// survey returns what it found even with damage.
func (j *journal) survey(start lsn) (*survey, error) {
	v, second := &survey{end: start}, j.startOf(start.generation()+1)
	// Claims are gathered before the frames that they vouch for are read, so that
	// a running server's later commits do not make its earlier ones look damaged.
	for _, from := range []lsn{start, second} {
		if err := j.findRemnants(v, from); err != nil {
			return nil, err
		}
	}
	if err := j.follow(v, start); err != nil {
		return nil, err
	}
	first, intact, _, err := j.readHeader(second)
	if err == nil && intact && first.after == v.end {
		err = j.follow(v, second)
	}
	if err != nil {
		return nil, err
	}
	v.remnants = slices.DeleteFunc(v.remnants, func(f frame) bool { return f.at < v.end })
	if v.synced > v.end {
		return v, j.store.damage(j.file(v.end).name, v.end.position(), "a commit that had been synced is unreadable")
	}
	return v, nil
}

func (j *journal) follow(v *survey, at lsn) error {
	var buf []byte
	for {
		f, intact, _, err := j.readHeader(at)
		if err != nil || !intact {
			return err
		}
		if buf, err = j.readFrame(f, buf); err != nil || checksum(buf[frameHeaderBytes:]) != f.crc {
			return err
		}
		at = j.end(f)
		v.frames, v.end, v.synced = append(v.frames, f), at, max(v.synced, f.synced)
	}
}

func (j *journal) findRemnants(v *survey, from lsn) error {
	file := j.file(from)
	for at := from; at.position() < file.size; at += lsn(j.store.opts.blockBytes) {
		f, intact, trace, err := j.readHeader(at)
		switch {
		case err != nil:
			return err
		case intact:
			v.remnants, v.synced = append(v.remnants, f), max(v.synced, f.synced)
		case trace:
			length := min(f.length, frameBytes, file.size-at.position()-frameHeaderBytes)
			v.remnants = append(v.remnants, frame{at: at, length: length})
		}
	}
	return nil
}
