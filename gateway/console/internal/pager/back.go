package pager

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

// Of one fetch, ReadBack holds at most these, or else a single record. Items are records and their headers.
const (
	backBytes = 16 << 20
	backItems = 1 << 16
)

// ReadBack shows visit some of the records just before edge, newest first and none before floor,
// until visit declines one. It returns the new edge, and the stored size of the batches that it
// went through. A failure is left in p.Err.
//
// It looks for a window that ends at the edge, holds batches, and fits one fetch. An empty window
// is followed by a wider one, and one that does not fit by half of what its fetch left unread.
func (t *Topic) ReadBack(ctx context.Context, p *Partition, floor, edge int64, maxBytes int32, visit func(kafkawire.Record) bool) (newEdge int64, bytes int) {
	width, crowded := max(t.backWidth, 1), int64(0)
	for enough := t.fetches + fillFetches; edge > floor && t.fetches < enough; {
		start := max(edge-width, floor)
		fetched := t.fetch(ctx, p, start, maxBytes)
		if fetched == nil {
			break
		}
		switch w := measure(fetched.RecordBatches, edge); {
		case w.err != nil:
			p.Err = w.err
			return edge, 0
		case w.bytes == 0:
			edge, width = start, 4*min(width, 1<<60)
		case w.end < edge:
			crowded = w.end
		default:
			// The first batch is paid for whole, so all of it is used.
			newEdge = t.visitBack(p, fetched, max(min(start, w.start), floor), edge, visit)
			// Half a fetch leaves room for the batch in which the next window starts.
			fitting := float64(edge-w.start) * float64(maxBytes) / float64(2*w.bytes)
			t.backWidth = int64(min(fitting, 4*float64(edge-newEdge), backItems))
			return newEdge, w.bytes
		}
		if crowded > 0 && crowded < edge {
			width = min(width, max((edge-crowded)/2, 1))
		}
	}
	return edge, 0
}

// extent is the offsets that some batches cover, and the size of those that start before an edge.
type extent struct {
	start, end int64
	bytes      int
	err        error
}

func measure(data []byte, edge int64) (e extent) {
	for e.end < edge {
		var batch kafkawire.Batch
		batch, data, e.err = kafkawire.NextBatch(data)
		if batch == nil || e.err != nil {
			break
		}
		if e.bytes == 0 {
			e.start = batch.BaseOffset()
		}
		if batch.BaseOffset() < edge {
			e.bytes += len(batch)
		}
		e.end = batch.NextOffset()
	}
	return e
}

// visitBack returns the offset from which on visit has taken every record.
func (t *Topic) visitBack(p *Partition, fetched *kmsg.FetchResponseTopicPartition, from, to int64, visit func(kafkawire.Record) bool) int64 {
	var kept []kafkawire.Record
	bytes, items, start := 0, 0, from
	t.visible(p, fetched, from, to, func(r kafkawire.Record) bool {
		kept = append(kept, r)
		bytes, items = bytes+sizeOf(r), items+1+len(r.Headers)
		for len(kept) > 1 && (bytes > backBytes || items > backItems) {
			bytes, items = bytes-sizeOf(kept[0]), items-1-len(kept[0].Headers)
			kept[0] = kafkawire.Record{} // It would keep its batch in memory.
			kept = kept[1:]
			start = kept[0].Offset
		}
		return true
	})
	if p.Err != nil {
		return to
	}
	for _, r := range slices.Backward(kept) {
		if !visit(r) {
			return r.Offset + 1
		}
	}
	return start
}
