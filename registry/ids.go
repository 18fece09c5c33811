package registry

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/sluice/sluice/gateway/state"
)

// A skip passes minSkip ids, which covers those that simply followed the known
// ones, and then a random part of the room that is left, which parts two copies of
// one backup. That part is at most 1/skipShare of the room: about 16 million ids
// at first, and small enough that the room lasts for a thousand skips.
const (
	minSkip   = 1 << 17
	skipShare = 128
	// minRoom is the least room in which a skip still has enough choices.
	minRoom = 1 << 24
)

// SkipIDs moves the ids that are handed out next far from any that may have been
// handed out in a time that the state has forgotten, as after a restore or a repair.
func (r *Registry) SkipIDs(ctx context.Context) error {
	_, err := update(ctx, r, func(c *catalog, tx *state.Txn) (struct{}, error) {
		c.skipIDs(tx)
		return struct{}{}, nil
	})
	return err
}

func (c *catalog) skipIDs(tx *state.Txn) {
	known := c.knownIDs()
	highest := slices.Max(append(known, c.lastID))
	room := math.MaxInt32 - highest
	if room >= minRoom {
		put(tx, lastIDKey, highest+minSkip+randomBelow(room/skipShare))
		return
	}
	start, end := widestGap(known)
	quarter := (end - start) / 4
	put(tx, lastIDKey, highest)
	put(tx, wrappedKey, start+quarter+randomBelow(2*quarter))
}

// knownIDs has an id even if only its schema is left, or only a version.
func (c *catalog) knownIDs() []int32 {
	return slices.AppendSeq(slices.Collect(maps.Keys(c.schemas)), maps.Keys(c.uses))
}

// widestGap returns the two neighbouring ids that lie furthest apart.
func widestGap(ids []int32) (start, end int32) {
	ids = append([]int32{0, math.MaxInt32}, ids...)
	slices.Sort(ids)
	for i := 1; i < len(ids); i++ {
		if ids[i]-ids[i-1] > end-start {
			start, end = ids[i-1], ids[i]
		}
	}
	return start, end
}

func randomBelow(limit int32) int32 {
	var bits [8]byte
	rand.Read(bits[:])
	return int32(binary.BigEndian.Uint64(bits[:]) % uint64(limit))
}

// takeID hands out the next id.
func (c *catalog) takeID(tx *state.Txn) (int32, error) {
	key, id := lastIDKey, c.lastID
	if c.wrappedID != 0 {
		key, id = wrappedKey, c.wrappedID
	}
	for id < math.MaxInt32 {
		id++
		if c.schemas[id] == nil && c.uses[id] == nil {
			put(tx, key, id)
			return id, nil
		}
	}
	return 0, Errorf(CodeNotPermitted, "The highest schema id has been used")
}

// keepID makes the ids that are handed out continue after an imported one.
func (c *catalog) keepID(tx *state.Txn, id int32) {
	if id > c.lastID {
		put(tx, lastIDKey, id)
	}
}

// counterIsBehind reports whether the record of the last id was lost.
func (c *catalog) counterIsBehind() bool {
	return c.wrappedID == 0 && slices.Max(append(c.knownIDs(), 0)) > c.lastID
}
