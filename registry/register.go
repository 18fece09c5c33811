package registry

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/sluice/sluice/gateway/state"
)

// Registration is a schema to be put under a subject.
type Registration struct {
	Subject string
	Schema
	// ID is for Import mode, which needs it. So is Number, but it may be left out.
	ID, Number int32
	// Deleted imports a version as soft-deleted. Other modes ignore it.
	Deleted bool
}

var errUnchecked = errors.New("some versions have yet to be compared")

// Register adds a version to a subject, unless it has a live one with that schema.
func (a Access) Register(ctx context.Context, reg Registration) (Version, error) {
	if err := a.check(Write, reg.Subject); err != nil {
		return Version{}, err
	}
	reg.ID, reg.Number = max(reg.ID, 0), max(reg.Number, 0)
	next, err := a.prepare(ctx, reg.Schema, LiveAndDeleted)
	if err != nil {
		return Version{}, err
	}
	// Producers register at every start, and need not wait for other writers.
	if v, ok := a.registered(reg, next); ok {
		return v, nil
	}
	passed := map[duty]bool{}
	for {
		var open []duty
		v, err := update(ctx, a.Registry, func(c *catalog, tx *state.Txn) (Version, error) {
			if v, ok := c.registered(reg, next); ok {
				return v, nil
			}
			v, err := c.admit(tx, reg, next)
			if err != nil {
				return v, err
			}
			if c.mode(reg.Subject) != Import {
				open = slices.DeleteFunc(c.duties(reg.Subject, c.level(reg.Subject).rivals(c, reg.Subject)), func(d duty) bool { return passed[d] })
				if len(open) > 0 {
					return v, errUnchecked
				}
			}
			size := put(tx, place{v.Subject, v.Number}.key(), binding{v.ID, v.Deleted})
			if known := c.schemas[v.ID]; known != nil {
				v.Schema = known.Schema
			} else {
				size += put(tx, idKey(v.ID), c.toStore(next, v.Subject))
			}
			return v, a.checkRoom(c, size)
		})
		if !errors.Is(err, errUnchecked) {
			return v, err
		}
		reasons, err := a.compare(ctx, next, open, 1)
		if err != nil {
			return Version{}, err
		}
		if len(reasons) > 0 {
			return Version{}, Errorf(CodeIncompatible, "The schema is incompatible with an earlier one of the subject %q: %s", reg.Subject, reasons[0])
		}
		for _, d := range open {
			passed[d] = true
		}
	}
}

func (r *Registry) registered(reg Registration, next *candidate) (Version, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.catalog.registered(reg, next)
}

// registered returns the live version that already is what reg asks for.
func (c *catalog) registered(reg Registration, next *candidate) (Version, bool) {
	v, ok := c.holding(reg.Subject, next.Digest, Live)
	if reg.Number != 0 {
		var err error
		v, err = c.find(reg.Subject, reg.Number, Live)
		ok = err == nil && c.schemas[v.ID].Digest == next.Digest
	}
	return v, ok && (reg.ID == 0 || reg.ID == v.ID)
}

// admit gives a new version its id and number.
func (c *catalog) admit(tx *state.Txn, reg Registration, next *candidate) (Version, error) {
	if err := errors.Join(c.checkWritable(reg.Subject), c.stillThere(next.closure)); err != nil {
		return Version{}, err
	}
	v := Version{Subject: reg.Subject, ID: reg.ID, Number: reg.Number, Schema: next.Schema}
	highest := c.highest(reg.Subject, LiveAndDeleted)
	if v.Number == 0 {
		if highest == math.MaxInt32 {
			return v, Errorf(CodeNotPermitted, "The subject %q has used the highest version number", reg.Subject)
		}
		v.Number = highest + 1
	}
	if c.mode(reg.Subject) == Import {
		v.Deleted = reg.Deleted
		c.keepID(tx, v.ID)
		return v, c.checkImport(v, next)
	}
	for _, ref := range next.References {
		if c.bindings[ref.place()].Deleted {
			return v, Errorf(CodeInvalidSchema, "Invalid schema: its reference %q is to version %d of the subject %q, which is deleted", ref.Name, ref.Version, ref.Subject)
		}
	}
	switch ids := c.byDigest[next.Digest]; {
	case reg.ID != 0:
		return v, Errorf(CodeNotPermitted, "The subject %q is not in IMPORT mode, so the registry chooses the id", reg.Subject)
	case v.Number-1 != highest:
		return v, Errorf(CodeInvalidSchema, "The subject %q is not in IMPORT mode, so its next version is %d", reg.Subject, int64(highest)+1)
	case len(ids) > 0:
		v.ID = slices.Min(slices.Collect(maps.Keys(ids)))
		return v, nil
	}
	var err error
	v.ID, err = c.takeID(tx)
	return v, err
}

func (c *catalog) toStore(next *candidate, subject string) stored {
	s := next.stored
	s.Subject = subject
	for _, ref := range s.References {
		s.ReferentIDs = append(s.ReferentIDs, c.bindings[ref.place()].ID)
	}
	return s
}

func (c *catalog) checkImport(v Version, next *candidate) error {
	known := c.schemas[v.ID]
	switch b, taken := c.bindings[place{v.Subject, v.Number}]; {
	case v.ID == 0:
		return Errorf(CodeNotPermitted, "The subject %q is in IMPORT mode, so a new schema must bring its id", v.Subject)
	case known != nil && known.Digest != next.Digest:
		return Errorf(CodeNotPermitted, "The id %d belongs to a different schema", v.ID)
	case taken && b.ID != v.ID:
		return Errorf(CodeNotPermitted, "Version %d of the subject %q has the id %d", v.Number, v.Subject, b.ID)
	}
	return nil
}
