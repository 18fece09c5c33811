package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/store/bucket"
	"github.com/sluice/sluice/store/disk"
)

// Backup copies a data directory, which may be in use, to a new or empty one.
// The copy is the state at one moment, with every change acknowledged before
// the call. Every record is checked on the way, and damage fails the backup.
// A copy that was not finished has no checkpoint, so no server opens it. A
// finished one has a Rollback.
// openBucket is called only if there are evicted segments, and may return nil if it knows no bucket.
func Backup(from, to string, openBucket func() (bucket.Bucket, error)) (Totals, error) {
	source, err := pin(from)
	if err != nil {
		return Totals{}, err
	}
	defer source.Close()
	return backup(source, func() (disk.FS, error) { return createEmpty(to) }, Options{openBucket: openBucket})
}

// createEmpty opens a directory for a copy.
func createEmpty(path string) (disk.FS, error) {
	if entries, _ := os.ReadDir(path); len(entries) > 0 {
		return nil, fmt.Errorf("%s is not empty; a copy of the data needs a directory of its own", path)
	}
	dir, err := disk.OpenDir(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return dir, nil
}

func backup(from disk.FS, openTarget func() (disk.FS, error), opts Options) (Totals, error) {
	v, err := takeSnapshot(from, opts)
	if err != nil {
		return Totals{}, err
	}
	err = v.journalDamage
	if err == nil {
		err = v.findEvicted(context.Background())
	}
	if err == nil {
		err = v.copyInto(openTarget)
	}
	return v.totals(), errors.Join(err, v.closeFiles())
}

// copyInto opens its target only now, so that a source that is refused leaves nothing behind.
func (v *snapshot) copyInto(openTarget func() (disk.FS, error)) error {
	to, err := openTarget()
	if err != nil {
		return err
	}
	if locked, ok := to.(io.Closer); ok {
		defer locked.Close()
	}
	d := newStore(to, v.opts)
	return errors.Join(v.copyTo(d), d.closeFiles())
}

const unfinishedName = "unfinished-backup"

func (v *snapshot) copyTo(d *Store) error {
	// Without a checkpoint, a directory with any file among its segments is refused.
	marker := segmentDir + "/" + unfinishedName
	if err := d.createJournal(nil); err != nil {
		return err
	}
	if err := d.files.use(marker, true, func(*openFile) error { return d.syncDir(segmentDir) }); err != nil {
		return err
	}
	if err := v.eachLog(func(l *Log) error { return l.copyTo(d) }); err != nil {
		return err
	}
	// The copy has every record, and belongs to no bucket.
	v.apply(&entry{kind: entryRecord, record: Record{Key: bindingKey}})
	v.noteRollback(func(r *Rollback) { r.Restored, r.FromBucket, r.KeepOffsets = true, false, false })
	if err := d.writeFirstCheckpoint(v.Store); err != nil {
		return err
	}
	return d.files.remove(marker)
}

// writeFirstCheckpoint gives a directory that has only a new journal the state of a store.
func (s *Store) writeFirstCheckpoint(of *Store) error {
	w := s.newBody()
	of.writeMu.Lock()
	of.saveInSteps(w, of.allParts)
	of.writeMu.Unlock()
	if err := w.finish(); err != nil {
		return err
	}
	s.head = of.newHead(s.journal)
	s.head.body = w.body
	return s.saveHead()
}

// eachLog runs a job for every log until one fails. Logs in a bucket are read several at once.
func (s *Store) eachLog(job func(*Log) error) error {
	jobs, ctx := errgroup.WithContext(context.Background())
	jobs.SetLimit(1)
	if s.cache != nil {
		jobs.SetLimit(s.opts.parallelFiles)
	}
	for l := range s.allLogs {
		jobs.Go(func() error {
			if ctx.Err() != nil {
				return nil
			}
			if err := job(l); err != nil {
				return fmt.Errorf("partition %d of %s: %w", l.partition, l.topic, err)
			}
			return nil
		})
	}
	return jobs.Wait()
}

// copyTo leaves the log describing the copy, in which no segment is evicted.
func (l *Log) copyTo(d *Store) error {
	for i, seg := range l.segments {
		if err := seg.copyTo(&Log{store: d, id: l.id}); err != nil {
			return err
		}
		l.mu.Lock()
		l.segments[i] = l.segmentOnDisk(seg.summary)
		l.mu.Unlock()
	}
	return nil
}

func (seg *segment) copyTo(l *Log) error {
	out := &rewriter{seg: l.newSegment(newSummary(seg.base, seg.generation, 0))}
	err := out.copyFrom(seg, 0, seg.size)
	if err == nil {
		err = seg.checkDigest(0, seg.size, out.seg.digest, seg.digest)
	}
	return cmp.Or(err, out.finish())
}
