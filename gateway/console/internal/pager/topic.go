// Package pager reads a topic a page at a time, in either direction and over all its
// partitions. Offsets say little about where the records are, since markers, aborted
// transactions, compaction and restores all leave some unused. So a page is found by reading.
//
// Paging on in one direction shows every record once, and each partition's in their order,
// whatever their timestamps. Timestamps only decide how the partitions are interleaved.
package pager

import (
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/gap"
	"github.com/sluice/sluice/kafkawire"
)

// Topic is the partitions to be read, as they stood at one moment. It serves one goroutine.
type Topic struct {
	ID         [16]byte
	Partitions []*Partition
	// Fetch returns whole batches from an offset on, at least one if there is any.
	Fetch func(ctx context.Context, partition int32, offset int64, maxBytes int32) (*kmsg.FetchResponseTopicPartition, error)
	// MaxBatchBytes is the server's limit on a decompressed batch. This package has a lower one of its own.
	MaxBatchBytes int

	fetches int
	// backWidth is how many offsets ReadBack tries next. A topic's partitions mostly hold similar records.
	backWidth int64
}

// Partition holds the offsets from Start up to End.
type Partition struct {
	Index      int32
	Start, End int64
	Gaps       []gap.Range
	// Err is set once the partition has failed. The others are read without it.
	Err error
}

// Between counts the offsets from one up to another that a restore has not skipped.
func (p *Partition) Between(from, to int64) int64 {
	return max(to-from, 0) - gap.Overlap(p.Gaps, gap.Range{Start: from, End: to})
}

const (
	// Any reader may decompress a batch to smallBatchBytes, and one at a time to largeBatchBytes.
	smallBatchBytes = 4 << 20
	largeBatchBytes = 64 << 20
	fetchBytes      = 256 << 10
)

var largeBatch sync.Mutex

// Read makes one fetch, and shows visit its records from one offset up to another, until
// visit declines one. It returns the offset to go on from. A failure is left in p.Err.
func (t *Topic) Read(ctx context.Context, p *Partition, from, to int64, maxBytes int32, visit func(kafkawire.Record) bool) (next int64) {
	fetched := t.fetch(ctx, p, from, maxBytes)
	switch {
	case fetched == nil:
		return from
	case len(fetched.RecordBatches) == 0:
		return to // Compaction has emptied the rest of the partition.
	}
	return t.visible(p, fetched, from, to, visit)
}

// fetch returns nil if it fails.
func (t *Topic) fetch(ctx context.Context, p *Partition, from int64, maxBytes int32) *kmsg.FetchResponseTopicPartition {
	t.fetches++
	fetched, err := t.Fetch(ctx, p.Index, from, maxBytes)
	if err != nil {
		p.Err = err
		return nil
	}
	return fetched
}

func (t *Topic) visible(p *Partition, fetched *kmsg.FetchResponseTopicPartition, from, to int64, visit func(kafkawire.Record) bool) int64 {
	within := func(r kafkawire.Record) bool { return r.Offset < to && visit(r) }
	next, err := kafkawire.Visible(fetched, from, min(smallBatchBytes, t.MaxBatchBytes), within)
	if errors.Is(err, kafkawire.ErrBatchTooLarge) {
		largeBatch.Lock()
		defer largeBatch.Unlock()
		next, err = kafkawire.Visible(fetched, next, min(largeBatchBytes, t.MaxBatchBytes), within)
	}
	// A batch beyond the range is of no concern, even if it cannot be read.
	if err != nil && next < to {
		p.Err = err
	}
	return min(next, to)
}

// Load shows visit those of a page's records that still exist, with their place in the page.
// They are read a second time, so that finding a page need hold none in memory.
func (t *Topic) Load(ctx context.Context, page []Ref, visit func(i int, r kafkawire.Record)) {
	type key struct {
		partition *Partition
		offset    int64
	}
	places, ends := map[key]int{}, map[*Partition]int64{}
	for i, ref := range page {
		places[key{ref.Partition, ref.Offset}] = i
		ends[ref.Partition] = ref.Offset + 1
	}
	next := map[*Partition]int64{}
	for _, ref := range page {
		p := ref.Partition
		if ref.Offset < next[p] {
			continue
		}
		next[p] = t.Read(ctx, p, ref.Offset, ends[p], fetchBytes, func(r kafkawire.Record) bool {
			if i, ok := places[key{p, r.Offset}]; ok {
				visit(i, r)
			}
			return true
		})
	}
}

// countFetches bounds the work of Count.
const countFetches = 16

// Count returns how many records lie between two cursors. Past a few fetches it counts
// offsets, which may be more, and reports that the result is not exact. It leaves out failed partitions.
func (t *Topic) Count(ctx context.Context, from, to Cursor) (n int64, isExact bool) {
	enough, isExact := t.fetches+countFetches, true
	for _, p := range t.Partitions {
		offset, end := from.In(p), to.In(p)
		for offset < end && t.fetches < enough && p.Err == nil {
			offset = t.Read(ctx, p, offset, end, fetchBytes, func(kafkawire.Record) bool {
				n++
				return true
			})
		}
		if p.Err == nil && offset < end {
			n, isExact = n+p.Between(offset, end), false
		}
	}
	return n, isExact
}
