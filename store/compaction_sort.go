package store

import (
	"cmp"
	"math/bits"
	"slices"
)

// sortKey is a number of 96 bits.
type sortKey struct {
	high uint64
	low  uint32
}

func (k sortKey) compare(other sortKey) int {
	if k.high != other.high {
		return cmp.Compare(k.high, other.high)
	}
	return cmp.Compare(k.low, other.low)
}

func (k sortKey) less(other sortKey) bool {
	return k.high < other.high || k.high == other.high && k.low < other.low
}

type sortItem struct {
	key   sortKey
	value uint64
}

// maxMergedLists bounds the lists that are read side by side, with a block of each in memory.
const maxMergedLists = 512

// sorter puts any number of items in the order of their keys, in bounded memory,
// and keeps the greatest value of each key. It is an external merge sort: each
// time that it holds limit items, it writes them out as a sorted list.
//
// What it writes, and when, follows from how many items and distinct keys it is
// given, and not from what the keys are. The simulation relies on that, since
// keys are hashed behind a random secret.
type sorter struct {
	format listFormat
	limit  int
	// items have not been written yet. The next two are room for sorting them.
	items, sorted []sortItem
	bucketEnds    []int32
	lists         []sortedList
}

func newSorter(file *scratchFile, widths itemWidths, limit int) *sorter {
	return &sorter{
		format: listFormat{file: file, widths: widths, blockItems: min(limit, maxBlockItems)},
		limit:  limit, items: make([]sortItem, 0, limit), sorted: make([]sortItem, limit),
	}
}

func (s *sorter) add(item sortItem) error {
	s.items = append(s.items, item)
	if len(s.items) < s.limit {
		return nil
	}
	return s.writeItems()
}

func (s *sorter) writeItems() error {
	if len(s.items) == 0 {
		return nil
	}
	out := s.format.newWriter()
	for _, item := range s.sortItems() {
		if err := out.add(item); err != nil {
			return err
		}
	}
	s.items = s.items[:0]
	return s.addList(out)
}

// sortItems deals the items into about as many buckets, each for an equal range
// of keys, and then sorts each bucket. Hashes and offsets are spread evenly, so
// that takes few comparisons. At worst one bucket gets them all.
func (s *sorter) sortItems() []sortItem {
	lowest, highest := s.items[0].key.high, s.items[0].key.high
	for _, item := range s.items {
		lowest, highest = min(lowest, item.key.high), max(highest, item.key.high)
	}
	shift := max(bits.Len64(highest-lowest)-bits.Len(uint(len(s.items)-1)), 0)
	bucketOf := func(high uint64) uint64 { return (high - lowest) >> shift }

	// Each bucket's count becomes its start, which moves to its end as it fills.
	ends := append(s.bucketEnds[:0], make([]int32, bucketOf(highest)+1)...)
	s.bucketEnds = ends
	for _, item := range s.items {
		ends[bucketOf(item.key.high)]++
	}
	var total int32
	for bucket, count := range ends {
		ends[bucket] = total
		total += count
	}
	for _, item := range s.items {
		bucket := bucketOf(item.key.high)
		s.sorted[ends[bucket]] = item
		ends[bucket]++
	}

	var start int32
	for _, end := range ends {
		if end-start > 1 {
			slices.SortFunc(s.sorted[start:end], func(a, b sortItem) int { return a.key.compare(b.key) })
		}
		start = end
	}
	return s.sorted[:total]
}

func (s *sorter) addList(out *listWriter) error {
	list, err := out.finish()
	s.lists = append(s.lists, list)
	return err
}

// finish returns the items in order. Nothing may be added afterwards.
func (s *sorter) finish() (*listMerger, error) {
	if err := s.writeItems(); err != nil {
		return nil, err
	}
	s.items, s.sorted, s.bucketEnds = nil, nil, nil
	most := min(max(s.limit, 2), maxMergedLists)
	for len(s.lists) > most {
		// Merging n lists leaves n-1 fewer, and no more are merged than must be.
		if err := s.mergeOldest(min(len(s.lists)-most+1, most)); err != nil {
			return nil, err
		}
	}
	return s.format.merge(s.lists)
}

// mergeOldest replaces the first n lists with one at the end.
func (s *sorter) mergeOldest(n int) error {
	merged, err := s.format.merge(s.lists[:n])
	if err != nil {
		return err
	}
	s.lists = s.lists[n:]
	out := s.format.newWriter()
	if err := merged.each(out.add); err != nil {
		return err
	}
	return s.addList(out)
}
