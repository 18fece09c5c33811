package translate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

type acquiredRange = kmsg.ShareFetchResponseTopicPartitionAcquiredRecord

// acquired is what a share fetch has locked in one partition. Its batches also hold
// records that are not ours, and its ranges also cover offsets that hold no job: markers,
// and records that compaction has removed. Every offset must be settled all the same,
// or the group would not move past it.
type acquired struct {
	queuePartition
	name    string
	batches []byte
	// ranges are the offsets still to be dealt with, in order.
	ranges []acquiredRange
	// notJobs settles the offsets so far that gave no job.
	notJobs []acknowledgement
}

func newAcquired(p queuePartition, name string, batches []byte, ranges []acquiredRange) *acquired {
	slices.SortFunc(ranges, func(a, b acquiredRange) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return &acquired{queuePartition: p, name: name, batches: batches, ranges: ranges}
}

// passTo settles the offsets before end without a job.
func (a *acquired) passTo(end int64, kind int8) {
	for len(a.ranges) > 0 && a.ranges[0].FirstOffset < end {
		last := min(a.ranges[0].LastOffset, end-1)
		a.notJobs = append(a.notJobs, acknowledgement{queuePartition: a.queuePartition, first: a.ranges[0].FirstOffset, last: last, kind: kind})
		a.dropThrough(last)
	}
}

// dropThrough shortens the first range.
func (a *acquired) dropThrough(offset int64) {
	if offset >= a.ranges[0].LastOffset {
		a.ranges = a.ranges[1:]
		return
	}
	a.ranges[0].FirstOffset = offset + 1
}

// decoder yields a batch's records.
type decoder func(kafkawire.Batch) iter.Seq2[kafkawire.Record, error]

// unpack returns the next jobs that fit the room, and the first batch that could not be
// read. The offsets of such a batch are released: another worker may be able to read it,
// and otherwise the group gives it up at its delivery limit.
func (a *acquired) unpack(room *budget, decode decoder) (jobs []nativewire.Job, unreadable error) {
	for len(a.ranges) > 0 {
		batch, rest, err := kafkawire.NextBatch(a.batches)
		if batch == nil || err != nil {
			a.passTo(math.MaxInt64, ackRelease)
			return jobs, cmp.Or(unreadable, err)
		}
		if a.ranges[0].FirstOffset < batch.NextOffset() {
			jobs, err = a.unpackBatch(jobs, batch, room, decode)
		}
		switch {
		case err != nil:
			unreadable = cmp.Or(unreadable, fmt.Errorf("offset %d: %w", batch.BaseOffset(), err))
			a.passTo(batch.NextOffset(), ackRelease)
		case room.full:
			return jobs, unreadable
		default:
			a.passTo(batch.NextOffset(), ackGap)
		}
		a.batches = rest
	}
	return jobs, unreadable
}

func (a *acquired) unpackBatch(jobs []nativewire.Job, batch kafkawire.Batch, room *budget, decode decoder) ([]nativewire.Job, error) {
	if err := batch.CheckCRC(); err != nil || batch.Control() {
		return jobs, err
	}
	for r, err := range decode(batch) {
		if err != nil {
			return jobs, err
		}
		a.passTo(r.Offset, ackGap)
		if len(a.ranges) == 0 {
			break
		}
		if r.Offset < a.ranges[0].FirstOffset {
			continue
		}
		if !room.take(r) {
			break
		}
		if batch.Codec() != kafkawire.Uncompressed {
			r = r.Clone() // A job must not keep all of its batch decompressed.
		}
		jobs = append(jobs, nativewire.Job{DeliveryCount: uint16(a.ranges[0].DeliveryCount), Record: nativeRecord(r)})
		a.dropThrough(r.Offset)
	}
	return jobs, nil
}

// records is the decoder of a caller that has taken a slot. At a large batch it waits for the large slot too.
func (c *caller) records(batch kafkawire.Batch) iter.Seq2[kafkawire.Record, error] {
	limit := c.t.options.MaxDecompressedBytes
	if c.held.largeSlot || limit <= smallBatchBytes {
		return batch.Records(limit)
	}
	return func(yield func(kafkawire.Record, error) bool) {
		for r, err := range batch.Records(smallBatchBytes) {
			if errors.Is(err, kafkawire.ErrBatchTooLarge) {
				c.largeRecords(batch, yield)
				return
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

// largeRecords starts the batch again. Its reader passes over the records that it has had.
func (c *caller) largeRecords(batch kafkawire.Batch, yield func(kafkawire.Record, error) bool) {
	if !c.takeLargeSlot() {
		yield(kafkawire.Record{}, context.Cause(c.ctx))
		return
	}
	batch.Records(c.t.options.MaxDecompressedBytes)(yield)
}
