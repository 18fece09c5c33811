package translate

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"testing"

	"github.com/sluice/sluice/kafkawire"
)

// batchAt holds a record for each of count offsets, less those that compaction has removed.
func batchAt(t *testing.T, base int64, count int, codec kafkawire.Codec, removed ...int64) kafkawire.Batch {
	records := make([]kafkawire.Record, count)
	for i := range records {
		records[i] = kafkawire.Record{Value: fmt.Appendf(nil, "%04d", base+int64(i))}
	}
	b, err := kafkawire.BuildBatch(nil, kafkawire.NoProducer, records...).Recompress(codec, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	b.Place(base, 0)
	b, err = b.Filter(1<<20, -1, func(r kafkawire.Record) bool { return !slices.Contains(removed, r.Offset) })
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestEveryAcquiredOffsetBecomesAJobOrIsSettled(t *testing.T) {
	marker := kafkawire.BuildMarker(1, 0, true, 0, 0)
	marker.Place(2, 0)
	damaged := batchAt(t, 2, 2, kafkawire.Uncompressed)
	damaged[len(damaged)-2] ^= 1
	plain := func(base int64, count int) kafkawire.Batch { return batchAt(t, base, count, kafkawire.Uncompressed) }
	span := func(first, last int64, count int16) acquiredRange {
		return acquiredRange{FirstOffset: first, LastOffset: last, DeliveryCount: count}
	}
	for _, c := range []struct {
		name    string
		batches []kafkawire.Batch
		ranges  []acquiredRange
		// want has each job as value/count, and then the other offsets.
		want       []string
		unreadable bool
	}{
		{name: "parts of a compressed batch", batches: []kafkawire.Batch{batchAt(t, 10, 9, kafkawire.LZ4)},
			ranges: []acquiredRange{span(15, 16, 1), span(12, 12, 3)}, want: []string{"0012/3", "0015/1", "0016/1"}},
		{name: "a compacted batch", batches: []kafkawire.Batch{batchAt(t, 0, 6, kafkawire.LZ4, 0, 2, 3, 5)},
			ranges: []acquiredRange{span(0, 5, 1)}, want: []string{"0001/1", "0004/1", "gap 0-0", "gap 2-3", "gap 5-5"}},
		{name: "a marker", batches: []kafkawire.Batch{plain(0, 2), marker, plain(3, 1)},
			ranges: []acquiredRange{span(1, 3, 1)}, want: []string{"0001/1", "0003/1", "gap 2-2"}},
		{name: "a wide gap", batches: []kafkawire.Batch{plain(0, 1), plain(1<<40, 1)},
			ranges: []acquiredRange{span(0, 1<<40, 1)}, want: []string{"0000/1", "1099511627776/1", "gap 1-1099511627775"}},
		{name: "a damaged batch", batches: []kafkawire.Batch{plain(0, 2), damaged, plain(4, 1)}, unreadable: true,
			ranges: []acquiredRange{span(1, 4, 2)}, want: []string{"0001/2", "0004/2", "release 2-3"}},
		{name: "a damaged batch that is not ours", batches: []kafkawire.Batch{damaged, plain(4, 1)},
			ranges: []acquiredRange{span(4, 4, 1)}, want: []string{"0004/1"}},
		{name: "a batch that is cut short", batches: []kafkawire.Batch{plain(0, 1), plain(1, 2)[:70]},
			ranges: []acquiredRange{span(0, 2, 1)}, want: []string{"0000/1", "release 1-2"}},
	} {
		// With room for one record, each job takes a response of its own.
		for _, bytes := range []int{1, 1 << 20} {
			a := newAcquired(queuePartition{}, "t", slices.Concat(c.batches...), slices.Clone(c.ranges))
			var got []string
			unreadable := false
			for len(a.ranges) > 0 {
				jobs, err := a.unpack(&budget{bytes: bytes, items: 100}, func(b kafkawire.Batch) iter.Seq2[kafkawire.Record, error] { return b.Records(1 << 20) })
				unreadable = unreadable || err != nil
				if bytes == 1 && len(jobs) > 1 {
					t.Errorf("%s: %d jobs in the room for one", c.name, len(jobs))
				}
				for _, j := range jobs {
					got = append(got, fmt.Sprintf("%s/%d", j.Record.Value, j.DeliveryCount))
				}
			}
			for _, ack := range a.notJobs {
				got = append(got, fmt.Sprintf("%s %d-%d", map[int8]string{ackGap: "gap", ackRelease: "release"}[ack.kind], ack.first, ack.last))
			}
			if !reflect.DeepEqual(got, c.want) || unreadable != c.unreadable {
				t.Errorf("%s, with room for %d bytes: got %q and unreadable %v, want %q", c.name, bytes, got, unreadable, c.want)
			}
		}
	}
}
