package store

import (
	"errors"
	"fmt"
	"io"
)

// frame is what a frame's header says.
type frame struct {
	at, after, synced lsn
	length            int64
	crc               uint32
}

// openJournal opens both files, whose sizes are given, and checks their headers.
func (s *Store) openJournal(secret uint64, sizes map[string]int64) error {
	s.journal = &journal{store: s, secret: secret}
	for i := range s.journal.files {
		name := journalName(i)
		found, ok := sizes[name]
		if !ok {
			return s.damage(name, 0, "the file is missing")
		}
		file, err := s.fs.Open(name, false)
		if err != nil {
			return err
		}
		f := &journalFile{File: file, name: name}
		s.journal.files[i] = f
		header := make([]byte, fileHeaderBytes)
		if _, err := f.ReadAt(header, 0); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		f.size = int64(be.Uint64(header[8:]))
		switch {
		case !checksumHolds(header):
			return s.damage(name, 0, "its header fails the checksum")
		case be.Uint64(header) != secret:
			return s.damage(name, 0, "it belongs to another data directory")
		case found < f.size:
			return s.damage(name, found, "the file ends here, but had %d bytes", f.size)
		}
	}
	return nil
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

func (j *journal) survey(start lsn) (*survey, error) {
	v := &survey{end: start}
	if err := j.follow(v, start); err != nil {
		return nil, err
	}
	second := j.startOf(start.generation() + 1)
	first, intact, _, err := j.readHeader(second)
	if err == nil && intact && first.after == v.end {
		err = j.follow(v, second)
	}
	if err == nil {
		err = j.findRemnants(v, v.end)
	}
	if err == nil && v.end < second {
		err = j.findRemnants(v, second)
	}
	if err != nil {
		return nil, err
	}
	if v.synced > v.end {
		return nil, j.store.damage(j.file(v.end).name, v.end.position(), "a commit that had been synced is unreadable")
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
