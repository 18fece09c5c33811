package registry

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"math"
	"slices"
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

// counter says which id a context hands out next.
type counter struct {
	// last is the highest id that was ever used, skipped or reserved.
	last int32
	// wrapped is the id last handed out, once a skip has found no room above last.
	wrapped int32
}

// counter returns a context's. A new context starts with that of AnyContext, which
// only a skip moves, since a context of the same name may have existed in the lost time.
func (c *catalog) counter(context string) counter {
	if _, own := c.lastIDs[context]; !own && context != DefaultContext {
		context = AnyContext
	}
	return counter{c.lastIDs[context], c.wrappedIDs[context]}
}

func (n counter) put(tx txn, context string) {
	put(tx, contextKey("last", context), n.last)
	tx.Delete(contextKey("wrapped", context))
	if n.wrapped != 0 {
		put(tx, contextKey("wrapped", context), n.wrapped)
	}
}

// SkipIDs moves the ids that are handed out next far from any that may have been
// handed out in a time that the state has forgotten, as after a restore or a repair.
func (r *Registry) SkipIDs(ctx context.Context) error {
	for _, each := range r.withTenants() {
		err := change(ctx, each.As(nil), func(c *catalog, tx txn) error {
			c.skipIDs(tx)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *catalog) skipIDs(tx txn) {
	for context, known := range c.knownIDs() {
		c.counter(context).skipped(known).put(tx, context)
	}
}

func (n counter) skipped(known []int32) counter {
	highest := slices.Max(append(known, n.last))
	room := math.MaxInt32 - highest
	if room >= minRoom {
		return counter{last: highest + minSkip + randomBelow(room/skipShare)}
	}
	start, end := widestGap(known)
	quarter := (end - start) / 4
	return counter{last: highest, wrapped: start + quarter + randomBelow(2*quarter)}
}

// knownIDs has every context with a counter, and an id even if only its schema is
// left, or only a version.
func (c *catalog) knownIDs() map[string][]int32 {
	known := map[string][]int32{DefaultContext: nil, AnyContext: nil}
	for context := range c.lastIDs {
		known[context] = nil
	}
	for id := range c.schemas {
		known[id.context] = append(known[id.context], id.number)
	}
	for id := range c.uses {
		known[id.context] = append(known[id.context], id.number)
	}
	return known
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

// takeID hands out a context's next id.
func (c *catalog) takeID(tx txn, context string) (int32, error) {
	n := c.counter(context)
	number := &n.last
	if n.wrapped != 0 {
		number = &n.wrapped
	}
	for *number < math.MaxInt32 {
		*number++
		if id := (schemaID{context, *number}); c.schemas[id] == nil && c.uses[id] == nil {
			n.put(tx, context)
			return id.number, nil
		}
	}
	return 0, errNoMoreIDs
}

var errNoMoreIDs = Errorf(CodeNotPermitted, "The highest schema id has been used")

// reserveIDs makes the ids that a context hands out continue after one from elsewhere.
func (c *catalog) reserveIDs(tx txn, context string, highest int32) {
	if n := c.counter(context); highest > n.last {
		n.last = highest
		n.put(tx, context)
	}
}

// HighestID returns the highest id that a context has used, skipped or reserved.
func (r *Registry) HighestID(context string) int32 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.catalog.counter(context).last
}

// counterIsBehind reports whether the record of some context's last id was lost.
func (c *catalog) counterIsBehind() bool {
	for context, known := range c.knownIDs() {
		if n := c.counter(context); n.wrapped == 0 && slices.Max(append(known, 0)) > n.last {
			return true
		}
	}
	return false
}
