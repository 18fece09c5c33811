package store

import (
	"math/rand/v2"

	"github.com/sluice/sluice/store/bucket"
	"github.com/sluice/sluice/store/disk"
)

// RepairMem is Repair for the simulation.
var RepairMem = repair

func BackupMem(from, to disk.FS, opts Options) error {
	opts.openBucket = func() (bucket.Bucket, error) { return opts.Bucket.Bucket, nil }
	_, err := backup(from, into(to), opts)
	return err
}

func MarkMemRestored(dir disk.FS, opts Options) error { return markRestored(dir, opts, false) }

// Driver takes the steps that a store's goroutines would, for the simulation.
type Driver struct{ s *Store }

// Driven returns o for a store that is handed to d, and whose blocks are small.
func (d *Driver) Driven(o Options) Options {
	o.indexBytes, o.blockBytes, o.stepBytes, o.parallelFiles = 300, disk.SectorBytes, 6<<10, 1
	o.journalSlack = 1
	o.drive = func(s *Store) { d.s = s }
	return o
}

func (d *Driver) Failed() bool { return load(&d.s.failed) != nil }
func (d *Driver) Write()       { d.s.write() }
func (d *Driver) Sync()        { d.s.sync() }
func (d *Driver) Commit()      { d.s.commit() }
func (d *Driver) Checkpoint()  { _ = d.s.checkpoint() }
func (d *Driver) Retain()      { d.s.applyRetention() }
func (d *Driver) Compact()     { d.s.compact() }
func (d *Driver) Flush()       { d.s.MakeRoom() }

func (d *Driver) Tick() {
	d.s.reclaim()
	d.s.tick()
}

func (d *Driver) CheckpointErr() error { return d.s.checkpoint() }

// DamageJournal removes the file that the store was writing, or flips a bit in its commits.
func (d *Driver) DamageJournal(mem *disk.Mem, rng *rand.Rand) {
	end := d.s.journal.next
	name := d.s.journal.file(end).name
	if rng.IntN(5) == 0 {
		_ = mem.Remove(name)
	} else {
		block := rng.Int64N(end.position() / disk.SectorBytes)
		flipBit(mem, name, block*disk.SectorBytes+rng.Int64N(frameHeaderBytes), rng.IntN(8))
	}
	makeDurable(mem)
}

// WriteMeanwhile writes the queue in the middle of another step, unless it
// might have to wait for that step: for its lock, or to grow or turn the journal.
func (d *Driver) WriteMeanwhile() {
	s := d.s
	if !s.writeMu.TryLock() {
		return
	}
	j := s.journal
	end := j.next.position() + 2*s.opts.blockBytes
	s.queueMu.Lock()
	for _, c := range s.queue {
		end += int64(s.journalBytes(c))
	}
	s.queueMu.Unlock()
	free := end < min(2*s.opts.JournalBytes, j.file(j.next).size-spareBlocks*s.opts.blockBytes)
	s.writeMu.Unlock()
	if free {
		s.write()
	}
}
