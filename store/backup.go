package store

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/sluice/sluice/store/disk"
)

// Backup copies a data directory, which may be in use, to a new or empty one.
// The copy is the state at one moment, with every change acknowledged before
// the call. Every record is checked on the way, and damage fails the backup.
// A copy that was not finished has no checkpoint, so no server opens it. A
// finished one has a Rollback.
func Backup(from, to string) (Totals, error) {
	source, err := pin(from)
	if err != nil {
		return Totals{}, err
	}
	defer source.Close()
	if entries, _ := os.ReadDir(to); len(entries) > 0 {
		return Totals{}, fmt.Errorf("%s is not empty; a backup needs a directory of its own", to)
	}
	target, err := disk.OpenDir(to)
	if err != nil {
		return Totals{}, fmt.Errorf("%s: %w", to, err)
	}
	defer target.Close()
	return backup(source, target, Options{})
}

func backup(from, to disk.FS, opts Options) (Totals, error) {
	v, err := takeSnapshot(from, opts)
	if err != nil {
		return Totals{}, err
	}
	d := newStore(to, opts)
	err = v.journalDamage
	if err == nil {
		err = v.copyTo(d)
	}
	return v.totals(), errors.Join(err, v.closeFiles(), d.closeFiles())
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
	for l := range v.allLogs {
		for _, seg := range l.segments {
			if err := seg.copyTo(&Log{store: d, id: l.id}); err != nil {
				return fmt.Errorf("partition %d of %s: %w", l.partition, l.topic, err)
			}
		}
	}
	v.noteRollback(func(r *Rollback) { r.Restored, r.KeepOffsets = true, false })
	w := d.newBody()
	v.writeMu.Lock()
	w.saveInSteps(v.Store, v.allParts)
	v.writeMu.Unlock()
	if err := w.finish(); err != nil {
		return err
	}
	d.head = v.newHead(d.journal)
	d.head.body = w.body
	if err := d.saveHead(); err != nil {
		return err
	}
	return d.files.remove(marker)
}

func (seg *segment) copyTo(l *Log) error {
	out := &rewriter{seg: l.newSegment(newSummary(seg.base, seg.generation, 0))}
	err := out.copyFrom(seg, 0, seg.size)
	if err == nil {
		err = seg.checkDigest(0, seg.size, out.seg.digest, seg.digest)
	}
	return cmp.Or(err, out.finish())
}
