package share

import (
	"errors"
	"math"
	"time"

	"github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store"
)

// Request is a member's fetch from one partition.
type Request struct {
	Worker Worker
	Demand
	Config *settings.Share
	// MaxBytes and AtLeastOne are as in a store.Query.
	MaxBytes   int
	AtLeastOne bool
	// HasMemory is asked before so many bytes are read. It does not block.
	HasMemory func(bytes int) bool
}

// Delivery is what a Request got.
type Delivery struct {
	// Batches holds the acquired records, and may hold others.
	Batches  []byte
	Acquired []Acquired
	Count    int
	// Full says that the group must finish records before it is given any.
	Full bool
	// Again says that nothing was acquired, but that another try need not wait.
	Again bool
	// Downloading is as in a store.Slice.
	Downloading bool
	// Refused is the size that HasMemory did not allow.
	Refused int

	lock *lock
}

// Deliver acquires records for a member. It may wait for the disk, but not for records.
func (p *Partition) Deliver(r *Request) (Delivery, error) {
	p.reading.Lock()
	defer p.reading.Unlock()
	first, end, err := p.planRead(r)
	if err != nil || first == end {
		return Delivery{Full: true}, err
	}
	slice, err := p.log.Read(store.Query{
		Offset: first, Until: end, MaxBytes: r.MaxBytes, AtLeastOne: r.AtLeastOne, Committed: r.Config.ReadCommitted, NoWait: true,
	})
	if errors.Is(err, store.ErrOutOfRange) {
		// Retention has just passed the offset, or the group was told to start beyond the log's end.
		return Delivery{Again: first < slice.Start}, nil
	}
	if slice.Span == nil {
		return Delivery{Downloading: slice.Downloading}, err
	}
	defer slice.Span.Release()
	if !r.HasMemory(slice.Span.Len()) {
		return Delivery{Refused: slice.Span.Len()}, nil
	}
	batches, err := slice.Span.Bytes()
	if err != nil {
		return Delivery{}, err
	}
	extents, readEnd, err := deliverable(batches, slice.Aborted, r.Exact)
	if err != nil {
		return Delivery{}, err
	}
	d, err := p.acquireRead(r, extents, extent{first, readEnd})
	if d.Count > 0 {
		d.Batches = covering(batches, d.Acquired[0].FirstOffset, d.Acquired[len(d.Acquired)-1].LastOffset)
	}
	return d, err
}

// OldestHeldBy reports whether a member holds the oldest unfinished record, and for how long it has had that lock.
func (p *Partition) OldestHeldBy(r *Request) (time.Duration, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.slots) == 0 || p.slots[0].state != locked || p.slots[0].lock.worker.Member != r.Worker.Member {
		return 0, false
	}
	return r.Config.LockDuration - time.Until(p.slots[0].lock.deadline), true
}

// Waiting returns how many bytes a Deliver could choose from, as far as r.MaxBytes.
func (p *Partition) Waiting(r *Request) (int, error) {
	first, end, err := p.planRead(r)
	if err != nil || first == end {
		return 0, err
	}
	slice, _ := p.log.Read(store.Query{Offset: first, MaxBytes: r.MaxBytes, AtLeastOne: true, Committed: r.Config.ReadCommitted, NoWait: true})
	bytes := 0
	if slice.Span != nil {
		bytes = slice.Span.Len()
		slice.Span.Release()
	}
	if slice.More || slice.Downloading {
		return r.MaxBytes, nil
	}
	return bytes, nil
}

// planRead returns the offsets that are worth reading.
func (p *Partition) planRead(r *Request) (first, end int64, err error) {
	bounds, err := p.log.Bounds()
	if err != nil {
		return 0, 0, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dropped {
		return 0, 0, errReplaced
	}
	if p.start() < bounds.Start && p.skip(0, bounds.Start) {
		p.changedLocked(nil)
	}
	if !p.used {
		// Dead letters that a restart interrupted wait for this, when the server is whole.
		p.used = true
		p.buryLocked()
	}
	first, end = p.plan(r.Demand, r.Config, p.roomLocked())
	return first, end, nil
}

// Begin comes before Deliver. It chooses where an unstarted group starts, and calls done once,
// when the start is durable or has failed. The member must not be answered before: a start
// that was chosen again after a kill would skip the records between.
func (p *Partition) Begin(c *settings.Share, done func(error)) {
	if p.begun.Load() {
		done(nil)
		return
	}
	start, err := p.c.opts.Start(p.log, c.StartAge)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dropped {
		err = errReplaced
	}
	if err != nil {
		done(err)
		return
	}
	if p.next == Unstarted {
		p.next = start
	}
	p.storeLocked(func(err error) {
		if err == nil {
			p.begun.Store(true)
		}
		done(err)
	})
}

// acquireRead acquires from the extents, which are all that the offsets that were read have to deliver.
func (p *Partition) acquireRead(r *Request, extents []extent, read extent) (Delivery, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dropped {
		return Delivery{}, errReplaced
	}
	// Holes beyond p.next are left alone here, and passed by the records that enter after them.
	skipHoles := func() (skipped bool) {
		from := read.first
		for _, e := range extents {
			skipped = from < e.first && p.skip(from, e.first) || skipped
			from = max(from, e.end)
		}
		return from < read.end && p.skip(from, read.end) || skipped
	}
	skipped := skipHoles()
	a := acquisition{Demand: r.Demand, config: r.Config, lock: &lock{r.Worker, time.Now().Add(r.Config.LockDuration)}, room: p.roomLocked()}
	p.acquire(&a, extents)
	if skipHoles() || skipped {
		p.changedLocked(nil)
	}
	if a.count == 0 {
		return Delivery{Again: skipped}, nil
	}
	p.chargeLocked()
	p.wakeByLocked(a.lock.deadline)
	return Delivery{Acquired: a.ranges, Count: a.count, lock: a.lock}, nil
}

// TakeBack undoes a delivery that cannot be sent.
func (p *Partition) TakeBack(d Delivery) {
	if d.Count == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.takeBack(d.lock)
	p.wakeLocked()
}

// deliverable lists the batches that are neither empty nor aborted, and returns where the last of all ends.
// As in Kafka, a transaction's marker is delivered, and its member acknowledges it as a gap.
func deliverable(batches []byte, aborted []store.Aborted, exact bool) (extents []extent, end int64, err error) {
	aborting := map[int64]bool{}
	for len(batches) > 0 {
		var b kafkawire.Batch
		if b, batches, err = kafkawire.NextBatch(batches); b == nil {
			return extents, end, err
		}
		end = b.NextOffset()
		for len(aborted) > 0 && aborted[0].FirstOffset < end {
			aborting[aborted[0].ProducerID] = true
			aborted = aborted[1:]
		}
		if b.Control() {
			delete(aborting, b.ProducerID())
		}
		if b.RecordCount() > 0 && (!b.Transactional() || !aborting[b.ProducerID()]) {
			extents = appendExtents(extents, b, exact)
		}
	}
	return extents, end, nil
}

// maxScanBytes bounds what is decompressed to find the records of a compacted batch.
const maxScanBytes = 4 << 20

// appendExtents adds the offsets of a batch. Those that compaction has emptied count against an exact
// demand, so a member that asks for one record would spend a fetch and a sync on each. They are left out for it.
func appendExtents(extents []extent, b kafkawire.Batch, exact bool) []extent {
	whole := extent{b.BaseOffset(), b.NextOffset()}
	if !exact || int64(b.RecordCount()) == whole.end-whole.first {
		return append(extents, whole)
	}
	var runs []extent
	err := b.Scan(maxScanBytes, func(r kafkawire.Record) bool {
		if n := len(runs); n > 0 && runs[n-1].end == r.Offset {
			runs[n-1].end++
		} else {
			runs = append(runs, extent{r.Offset, r.Offset + 1})
		}
		return true
	})
	if err != nil { // The member then acknowledges the empty offsets as gaps.
		return append(extents, whole)
	}
	return append(extents, runs...)
}

// covering returns the run of batches from the one that holds first to the one that holds last.
func covering(batches []byte, first, last int64) []byte {
	from, to := math.MaxInt, 0
	for position := 0; position < len(batches); {
		b := kafkawire.Batch(batches[position:])
		if b.NextOffset() > first && b.BaseOffset() <= last {
			from, to = min(from, position), position+b.Size()
		}
		position += b.Size()
	}
	return batches[from:to]
}
