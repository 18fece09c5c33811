package store

import (
	"errors"
	"runtime"
)

// preplacement claims the bytes after a segment's end for one batch. It holds
// while it is its log's latest, and anything else written there ends it.
type preplacement struct {
	seg      *segment
	position int64
}

// Preplace spares other writers the wait for a large batch. It writes the batch
// where it is going to lie and syncs it, a piece at a time between their
// commits, so that its own commit has only a journal entry to sync. That takes
// several times as long for the caller, who submits the Append afterwards.
//
// It changes nothing that readers or recovery see. If the log moves on meanwhile,
// or a write fails, the append is simply made in the usual way.
func (s *Store) Preplace(a *Append) {
	if !s.isDirect(a.Batch) {
		return
	}
	p, newFile := s.claimEnd(a)
	if p == nil {
		return
	}
	for at, piece := 0, max(s.opts.DirectBytes/2, 1); at < len(a.Batch); at += piece {
		runtime.Gosched() // A commit that the last piece held up goes first.
		f, err := p.write(a.Batch[at:min(at+piece, len(a.Batch))], int64(at))
		if f != nil {
			err = errors.Join(err, p.seg.sync(s, f.File))
			f.release()
		}
		if f == nil || err != nil {
			return
		}
	}
	if !newFile || s.syncDir(segmentDir) == nil {
		a.preplaced = p
	}
}

func (s *Store) claimEnd(a *Append) (p *preplacement, newFile bool) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	l := a.Log
	if s.Err() != nil || load(&l.offline) != nil || l.needsRoll(a.Batch, s.nowMs()) || l.active().flush() != nil {
		return nil, false
	}
	seg := l.active()
	a.Batch.Place(l.next, LeaderEpoch)
	l.preplaced = &preplacement{seg, seg.size}
	return l.preplaced, seg.onDisk == 0
}

// holds is for the writer.
func (p *preplacement) holds() bool {
	return p != nil && p.seg.log.preplaced == p && p.seg.log.active() == p.seg && p.seg.size == p.position
}

// write returns the file to sync and release, or nil if the claim has ended.
func (p *preplacement) write(piece []byte, at int64) (*openFile, error) {
	s := p.seg.log.store
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if !p.holds() {
		return nil, nil
	}
	f, err := s.files.acquire(p.seg.name, true)
	if err == nil {
		_, err = f.WriteAt(piece, p.position+at)
	}
	return f, err
}
