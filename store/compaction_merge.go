package store

import "slices"

// listMerger reads several sorted lists as one, with the greatest value of each key.
type listMerger struct {
	// heads has the next item of each list that has one. It is a binary heap, with
	// the lowest key first.
	heads []listHead
}

type listHead struct {
	sortItem
	rest *listReader
}

func (f *listFormat) merge(lists []sortedList) (*listMerger, error) {
	m := new(listMerger)
	for _, list := range lists {
		reader, err := f.newReader(list)
		if err != nil {
			return nil, err
		}
		first, err := reader.next()
		if err != nil {
			return nil, err
		}
		m.heads = append(m.heads, listHead{first, reader})
	}
	slices.SortFunc(m.heads, func(a, b listHead) int { return a.key.compare(b.key) }) // A sorted slice is a heap.
	return m, nil
}

func (m *listMerger) done() bool { return len(m.heads) == 0 }

// nextKey returns the key that next would. Neither may be called once the merger is done.
func (m *listMerger) nextKey() sortKey { return m.heads[0].key }

func (m *listMerger) next() (sortItem, error) {
	item := m.heads[0].sortItem
	for !m.done() && m.nextKey() == item.key {
		item.value = max(item.value, m.heads[0].value)
		if err := m.dropLowest(); err != nil {
			return item, err
		}
	}
	return item, nil
}

func (m *listMerger) each(visit func(sortItem) error) error {
	for !m.done() {
		item, err := m.next()
		if err != nil {
			return err
		}
		if err := visit(item); err != nil {
			return err
		}
	}
	return nil
}

// dropLowest replaces the first head with the next item of its list, or with
// the last head if that list has ended.
func (m *listMerger) dropLowest() (err error) {
	head := m.heads[0]
	if head.rest.done() {
		last := len(m.heads) - 1
		head, m.heads = m.heads[last], m.heads[:last]
	} else if head.sortItem, err = head.rest.next(); err != nil {
		return err
	}
	if !m.done() {
		m.sink(head)
	}
	return nil
}

// sink puts a head in place of the first one, and moves it down to where it belongs.
func (m *listMerger) sink(head listHead) {
	heads, at := m.heads, 0
	for child := 1; child < len(heads); child = 2*at + 1 {
		if child+1 < len(heads) && heads[child+1].key.less(heads[child].key) {
			child++
		}
		if !heads[child].key.less(head.key) {
			break
		}
		heads[at], at = heads[child], child
	}
	heads[at] = head
}
