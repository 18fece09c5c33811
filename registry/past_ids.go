package registry

import (
	"math"
	"sync"
)

// PastIDs remembers the ids that a server's registries have given out, for a server that
// starts over while its clients, and their caches of ids, live on. A schema that returns
// gets the id that it had, and no other schema does. The zero value is ready for use.
type PastIDs struct {
	mu  sync.Mutex
	ids map[pastSchema]int32
	// highest has the highest id of each context, in any tenant.
	highest map[string]int32
}

type pastSchema struct{ tenant, context, guid string }

// KeepIDs has the registries of all tenants use and add to past. It comes before any change.
func (r *Registry) KeepIDs(past *PastIDs) {
	past.mu.Lock()
	defer past.mu.Unlock()
	r.past, r.followsOthers = past, len(past.ids) > 0
	if past.ids == nil {
		past.ids, past.highest = map[pastSchema]int32{}, map[string]int32{}
	}
}

// note does nothing on a nil PastIDs.
func (p *PastIDs) note(tenant string, s *stored) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ids[pastSchema{tenant, s.id.context, s.CanonicalGUID}] = s.id.number
	p.highest[s.id.context] = max(p.highest[s.id.context], s.id.number)
}

// idFor hands out the id of a schema that the catalog lacks.
func (r *Registry) idFor(c *catalog, tx txn, context string, next *candidate) (int32, error) {
	if !r.followsOthers {
		return r.newID(c, tx, context)
	}
	r.past.mu.Lock()
	defer r.past.mu.Unlock()
	number, known := r.past.ids[pastSchema{r.tenant, context, next.GUID()}]
	id := schemaID{context, number}
	if !known || c.schemas[id] != nil || c.uses[id] != nil { // An import may have taken it.
		highest := max(r.past.highest[context], c.counter(context).last)
		if highest == math.MaxInt32 {
			return 0, errNoMoreIDs
		}
		number = highest + 1
	}
	c.reserveIDs(tx, context, number)
	return number, nil
}
