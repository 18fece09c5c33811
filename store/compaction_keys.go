package store

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"math/bits"
)

const secretBytes = 16

// latestOffsets tells a pass which records are the latest of their keys.
//
// It begins as a map. When that holds CompactionKeys keys and another comes, it
// spills to the scratch file, and two sorts take the place of looking keys up.
// The first, by key, leaves the latest offset of each. The second puts those
// offsets in the order of the log, so that the rewrite reads them as it goes.
//
// A key is known by 96 bits of its SHA-256 behind a secret, so no client can
// make two keys collide. By chance, a pass over a billion keys has a collision
// less than once in 10^11. More bits would add to every record that is spilled.
type latestOffsets struct {
	log *Log
	// Offsets are spilled as their distance from base, which fits in offsetBytes.
	base        int64
	offsetBytes int
	hashed      []byte // The secret, then a key.

	// One of these three is set at a time, in this order.
	inMemory map[sortKey]int64
	byKey    *sorter
	inOrder  *listMerger

	scratch *scratchFile // Nil until the map spills.
}

// newLatestOffsets is for the records in [base, end).
func newLatestOffsets(l *Log, base, end int64) *latestOffsets {
	k := &latestOffsets{
		log: l, base: base, offsetBytes: (bits.Len64(uint64(end-base)) + 7) / 8,
		hashed: make([]byte, secretBytes), inMemory: map[sortKey]int64{},
	}
	rand.Read(k.hashed)
	return k
}

func (k *latestOffsets) hash(key []byte) sortKey {
	k.hashed = append(k.hashed[:secretBytes], key...)
	sum := sha256.Sum256(k.hashed)
	return sortKey{be.Uint64(sum[:]), be.Uint32(sum[8:])}
}

func (k *latestOffsets) limit() int { return k.log.store.opts.CompactionKeys }

func (k *latestOffsets) spilled() bool { return k.scratch != nil }

// note takes a record. Until the map has spilled, offsets must rise.
func (k *latestOffsets) note(key []byte, offset int64) error {
	hash := k.hash(key)
	if k.spilled() {
		return k.addSpilled(hash, offset)
	}
	if !k.hasRoomFor(hash) {
		if err := k.spill(); err != nil {
			return err
		}
		return k.addSpilled(hash, offset)
	}
	k.inMemory[hash] = offset
	return nil
}

func (k *latestOffsets) hasRoomFor(hash sortKey) bool {
	if len(k.inMemory) < k.limit() {
		return true
	}
	_, known := k.inMemory[hash]
	return known
}

// spill hands the map to the sorter. It makes exactly one list, so the order of
// the map has no effect on the file.
func (k *latestOffsets) spill() (err error) {
	if k.scratch, err = createScratchFile(k.log); err != nil {
		return err
	}
	k.byKey = newSorter(k.scratch, itemWidths{high: 8, low: 4, value: k.offsetBytes}, k.limit())
	for hash, offset := range k.inMemory {
		if err := k.addSpilled(hash, offset); err != nil {
			return err
		}
	}
	k.inMemory = nil
	return nil
}

func (k *latestOffsets) addSpilled(hash sortKey, offset int64) error {
	return k.byKey.add(sortItem{hash, uint64(offset - k.base)})
}

// sortSpilled follows the last note, if the map has spilled. Any record that has
// not been noted by then counts as replaced.
func (k *latestOffsets) sortSpilled() error {
	latest, err := k.byKey.finish()
	if err != nil {
		return err
	}
	k.byKey = nil
	byOffset := newSorter(k.scratch, itemWidths{high: k.offsetBytes}, k.limit())
	err = latest.each(func(item sortItem) error { return byOffset.add(sortItem{key: sortKey{high: item.value}}) })
	if err != nil {
		return err
	}
	k.inOrder, err = byOffset.finish()
	return err
}

// isLatest reports whether no later record of the key was noted. It is asked
// about each record once, in the order of the log.
func (k *latestOffsets) isLatest(key []byte, offset int64) (bool, error) {
	if !k.spilled() {
		return len(k.inMemory) == 0 || k.inMemory[k.hash(key)] <= offset, nil
	}
	if k.inOrder.done() || k.inOrder.nextKey().high > uint64(offset-k.base) {
		return false, nil
	}
	latest, err := k.inOrder.next()
	if err == nil && latest.key.high != uint64(offset-k.base) {
		// Going on would keep the wrong records.
		err = fmt.Errorf("the record at offset %d was noted, and then not met in its turn", k.base+int64(latest.key.high))
	}
	return true, err
}

func (k *latestOffsets) close() {
	if k.spilled() {
		k.scratch.remove()
	}
}
