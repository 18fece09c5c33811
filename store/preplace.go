package store

import (
	"errors"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
)

// preplacement claims the bytes after a segment's end for one batch. It holds
// while it is its log's latest, and anything else written there ends it.
type preplacement struct {
	seg      *segment
	position int64
	synced   bool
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
	s.writeMu.Lock()
	p := s.claimEnd(a, s.nowMs())
	newFile := p != nil && p.seg.onDisk == 0
	s.writeMu.Unlock()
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
		a.preplaced, p.synced = p, true
	}
}

// placeInParallel writes the large batches that come first in their logs, ahead
// of the staging, which is one at a time. Copying them into the page cache is
// most of the cost of a bulk write. It is for the writer, and returns its claims.
func (s *Store) placeInParallel(changes []*Change, nowMs int64) (claims []*preplacement) {
	if !slices.ContainsFunc(changes, s.isBulky) {
		return nil
	}
	var firsts []*Append
	seen := map[*Log]bool{}
	for _, c := range changes {
		for i := range c.Appends {
			a := &c.Appends[i]
			if !seen[a.Log] && s.isDirect(a.Batch) && !a.preplaced.holds() {
				firsts = append(firsts, a)
			}
			seen[a.Log] = true
		}
	}
	if len(firsts) < 2 {
		return nil
	}
	claims = make([]*preplacement, len(firsts))
	for i, a := range firsts {
		claims[i] = s.claimEnd(a, nowMs)
	}
	var writes errgroup.Group
	writes.SetLimit(s.opts.parallelFiles)
	for i, p := range claims {
		a := firsts[i]
		if p != nil {
			writes.Go(func() error {
				return s.files.use(p.seg.name, true, func(f *openFile) error {
					err := a.writeTo(f, p.position)
					if err == nil {
						a.preplaced = p
					}
					return err
				})
			})
		}
	}
	_ = writes.Wait() // Staging tries again what has failed, and reports that.
	return claims
}

// claimEnd is for the writer. It returns nil if the batch is not going to lie
// at the end of the present segment.
func (s *Store) claimEnd(a *Append, nowMs int64) *preplacement {
	l := a.Log
	if s.Err() != nil || load(&l.offline) != nil || l.needsRoll(a.Batch, nowMs) || l.active().flush() != nil {
		return nil
	}
	a.Batch.Place(l.next, s.Epochs().Current)
	l.preplaced = &preplacement{seg: l.active(), position: l.active().size}
	return l.preplaced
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
