package kafkawire

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Visible shows visit the fetched records from offset on, without markers and
// the aborted transactions that the fetch lists, until visit declines one. It
// returns the offset to go on from. A batch may decompress to limit bytes.
func Visible(p *kmsg.FetchResponseTopicPartition, offset int64, limit int, visit func(Record) bool) (int64, error) {
	ahead := p.AbortedTransactions
	slices.SortFunc(ahead, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	aborting := map[int64]bool{}
	data := p.RecordBatches
	for {
		batch, rest, err := NextBatch(data)
		if batch == nil || err != nil {
			return offset, err
		}
		if err := batch.CheckCRC(); err != nil {
			return offset, fmt.Errorf("offset %d: %w", batch.BaseOffset(), err)
		}
		for ; len(ahead) > 0 && ahead[0].FirstOffset < batch.NextOffset(); ahead = ahead[1:] {
			aborting[ahead[0].ProducerID] = true
		}
		switch {
		case batch.Control():
			if marker, ok := batch.Marker(); ok && !marker.Commit {
				delete(aborting, batch.ProducerID())
			}
		case batch.Transactional() && aborting[batch.ProducerID()]:
		default:
			// A few records at the end of a batch must not keep all of it decompressed.
			tail := batch.Codec() != Uncompressed && batch.BaseOffset() < offset
			for r, err := range batch.Records(limit) {
				if err != nil {
					return offset, fmt.Errorf("offset %d: %w", batch.BaseOffset(), err)
				}
				if r.Offset < offset {
					continue
				}
				if tail {
					r = r.Clone()
				}
				if !visit(r) {
					return r.Offset, nil
				}
				offset = r.Offset + 1
			}
		}
		offset, data = max(offset, batch.NextOffset()), rest
	}
}
