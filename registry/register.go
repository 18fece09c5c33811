package registry

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"
)

// Registration is a schema to be put under a subject.
type Registration struct {
	Subject string
	// Schema may leave out its text, to change only the latest version's metadata or rules.
	Schema
	Normalize bool
	// Number, if set, must be the next version's, which is then stated in its
	// metadata. Latest takes whichever that is, unless the latest has the schema.
	// Import mode takes any number.
	Number int32

	// The rest are for Import mode, which needs an ID.
	ID      int32
	Deleted bool
	// SourceGUID, if it is that of the text as sent, has that text stored. Records
	// carry the GUID, even if another registry's canonical form differs from ours.
	SourceGUID string
}

var errUnchecked = errors.New("some versions have yet to be compared")

// Register adds a version to a subject, unless it has a live one with that schema.
func (a Access) Register(ctx context.Context, sent Registration) (Version, error) {
	v, added, err := a.register(ctx, sent)
	if err != nil {
		a.report("register", sent.Subject, err)
	} else if added {
		a.report("register", v.Subject, nil, "version", v.Number, "id", v.ID)
	}
	return v, err
}

func (a Access) register(ctx context.Context, sent Registration) (_ Version, added bool, _ error) {
	reg, err := view(ctx, a.Registry, func(c *catalog) (Registration, error) { return a.complete(c, sent) })
	if err != nil {
		return Version{}, false, err
	}
	next, err := a.prepare(ctx, reg.Subject, reg.Schema, reg.Normalize)
	if err != nil {
		return Version{}, false, err
	}
	// Producers register at every start, and need not wait for other writers.
	if v, ok := a.registered(reg, next); ok {
		return v, false, nil
	}
	if err := a.checkFlaw(ctx, reg.Subject, next); err != nil {
		return Version{}, false, err
	}
	passed := map[duty]bool{}
	for {
		var open []duty
		v, err := update(ctx, a, func(c *catalog, tx txn) (Version, error) {
			existing, exists := c.registered(reg, next)
			added = !exists
			if exists {
				return existing, nil
			}
			if err := cmp.Or(c.checkWritable(reg.Subject), c.stillThere(next.closure)); err != nil {
				return Version{}, err
			}
			if c.mode(reg.Subject) == Import {
				return a.addImported(c, tx, reg, next)
			}
			at, heir, err := c.admit(reg, next)
			if err != nil {
				return Version{}, err
			}
			open = slices.DeleteFunc(c.duties(reg.Subject, heir, c.versions(reg.Subject, Live)), func(d duty) bool { return passed[d] })
			if len(open) > 0 {
				return Version{}, errUnchecked
			}
			return a.addNew(c, tx, at, heir)
		})
		if !errors.Is(err, errUnchecked) {
			return v, added, err
		}
		reasons, err := a.compare(ctx, next, open, 1)
		if err != nil {
			return Version{}, false, err
		}
		if len(reasons) > 0 {
			return Version{}, false, incompatible(reg.Subject, reasons[0])
		}
		for _, d := range open {
			passed[d] = true
		}
	}
}

func incompatible(subject, reason string) error {
	return Errorf(CodeIncompatible, "Schema being registered is incompatible with an earlier schema for subject %q, details: %s", subject, reason)
}

// complete checks the caller's rights, and fills in what the subject decides.
func (a Access) complete(c *catalog, reg Registration) (_ Registration, err error) {
	reg.ID, reg.Number = max(reg.ID, 0), max(reg.Number, Latest)
	if reg.ID != 0 {
		// A copy is stored as it comes, so an import can be repeated once settings are copied too.
		reg.Subject, err = a.check(c, Write, reg.Subject)
		return reg, err
	}
	if reg.Subject, err = a.resolve(c, Write, reg.Subject); err != nil {
		return reg, err
	}
	reg.Deleted = false
	reg.Normalize = reg.Normalize || c.config(reg.Subject).normalizes()
	if latest := c.latest(reg.Subject); latest != nil && strings.TrimSpace(reg.Text) == "" {
		reg.Type, reg.Text, reg.References = latest.Type, latest.Text, latest.References
		_, err = a.check(c, Read, reg.Subject)
	}
	return reg, err
}

func (r *Registry) registered(reg Registration, next *candidate) (Version, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.catalog.registered(reg, next)
}

// registered returns the live version that already is what reg asks for: the schema
// as it was sent, unless settings would add to that, or with what it would inherit.
func (c *catalog) registered(reg Registration, next *candidate) (Version, bool) {
	if reg.ID != 0 {
		v, ok := c.matchAt(reg, next)
		return v, ok && v.ID == reg.ID && !reg.Deleted
	}
	if !c.config(reg.Subject).addsToSchemas() {
		if v, ok := c.matchAt(reg, next); ok {
			return v, true
		}
	}
	return c.matchAt(reg, c.inherit(reg.Subject, next))
}

// matchAt is match for the live version that reg names, or for any if it names none.
func (c *catalog) matchAt(reg Registration, next *candidate) (Version, bool) {
	if reg.Number == 0 {
		return c.match(reg.Subject, next, Live)
	}
	v, err := c.find(reg.Subject, reg.Number, Live)
	return v, err == nil && next.likeness(c.schemaAt(v.place()), v.Number) != unlike
}

func (c *catalog) nextPlace(subject string) (place, error) {
	highest := c.highest(subject, LiveAndDeleted)
	if highest == math.MaxInt32 {
		return place{}, Errorf(CodeNotPermitted, "The subject %q has used the highest version number", subject)
	}
	return place{subject, highest + 1}, nil
}

// admit returns a new version's place, and its schema with all that it inherits.
func (c *catalog) admit(reg Registration, next *candidate) (place, *candidate, error) {
	at, err := c.nextPlace(reg.Subject)
	switch {
	case err != nil:
		return at, nil, err
	case reg.ID != 0:
		return at, nil, Errorf(CodeNotPermitted, "The subject %q is not in IMPORT mode, so the registry chooses the id", reg.Subject)
	case reg.Number > 0 && reg.Number != at.number:
		return at, nil, Errorf(CodeInvalidSchema, "Invalid schema version %d: the subject %q is not in IMPORT mode, so its next version is %d", reg.Number, reg.Subject, at.number)
	}
	if err := c.checkReferencesAreLive(reg.Subject, next); err != nil {
		return at, nil, err
	}
	heir := c.inherit(reg.Subject, next)
	if _, stated := heir.Metadata.property(versionProperty); stated || reg.Number != 0 {
		heir.Metadata = heir.Metadata.withVersion(at.number)
	}
	if reasons := c.reservedFieldReasons(reg.Subject, heir); len(reasons) > 0 {
		return at, nil, incompatible(reg.Subject, reasons[0])
	}
	return at, heir, nil
}

func (c *catalog) checkReferencesAreLive(subject string, next *candidate) error {
	for _, ref := range next.References {
		if c.bindings[ref.place(contextOf(subject))].Deleted {
			return badReference(ref, "which is deleted")
		}
	}
	return nil
}

// addNew chooses the id. The version takes over from soft-deleted ones with that id.
func (r *Registry) addNew(c *catalog, tx txn, at place, next *candidate) (Version, error) {
	known := c.existing(contextOf(at.subject), next)
	if known == nil {
		id, err := r.idFor(c, tx, contextOf(at.subject), next)
		if err != nil {
			return Version{}, err
		}
		return r.add(c, tx, at, c.toStore(next, at, id), false)
	}
	for _, v := range c.versions(at.subject, OnlyDeleted) {
		if v.ID == known.id.number && c.referrers[v.place()] == nil {
			tx.Delete(v.place().key())
		}
	}
	return r.add(c, tx, at, known, false)
}

func (a Access) addImported(c *catalog, tx txn, reg Registration, next *candidate) (_ Version, err error) {
	at := place{reg.Subject, reg.Number}
	if reg.Number <= 0 {
		if at, err = c.nextPlace(reg.Subject); err != nil {
			return Version{}, err
		}
	}
	s := c.schemas[at.id(reg.ID)]
	switch b, taken := c.bindings[at]; {
	case reg.ID == 0:
		return Version{}, Errorf(CodeNotPermitted, "The subject %q is in IMPORT mode, so a new schema must bring its id, of 1 or more", at.subject)
	case s != nil && next.likeness(s, 0) < same:
		return Version{}, Errorf(CodeNotPermitted, "The id %d belongs to a different schema", reg.ID)
	case taken && b.ID != reg.ID:
		return Version{}, Errorf(CodeNotPermitted, "Version %d of the subject %q has the id %d", at.number, at.subject, b.ID)
	case c.shows(at, LiveAndDeleted) && b.Deleted == reg.Deleted:
		return c.version(at), nil
	case taken && reg.Deleted:
		if _, err := a.check(c, Delete, at.subject); err != nil {
			return Version{}, err
		}
	}
	if s == nil {
		asSent := *next
		asSent.Text = reg.Text
		if asSent.GUID() == reg.SourceGUID {
			next = &asSent
		}
		s = c.toStore(next, at, reg.ID)
		c.reserveIDs(tx, s.id.context, reg.ID)
	}
	return a.add(c, tx, at, s, reg.Deleted)
}

func (c *catalog) toStore(next *candidate, at place, id int32) *stored {
	s := &stored{Schema: next.Schema, Subject: at.subject, id: at.id(id)}
	s.Identity, s.CanonicalGUID, s.LookupKey = next.Identity, next.GUID(), next.LookupKey
	for _, ref := range s.References {
		s.ReferentIDs = append(s.ReferentIDs, c.bindings[ref.place(s.id.context)].ID)
	}
	return s
}

// add writes a version, and its schema and context if they are new.
func (r *Registry) add(c *catalog, tx txn, at place, s *stored, deleted bool) (Version, error) {
	if err := r.checkNewVersion(c, tx.holder); err != nil && !c.replacesVersion(tx, at) {
		return Version{}, err
	}
	b := binding{ID: s.id.number, Deleted: deleted, Time: time.Now().UnixMilli()}
	size := put(tx, at.key(), b)
	if c.schemas[s.id] == nil {
		r.past.note(r.tenant, s)
		size += put(tx, s.id.key(), s)
		if len(tx.Get(s.id.key())) > maxStoredBytes {
			return Version{}, Errorf(CodeTooLarge, "The schema takes more than %d MiB in canonical form, with its references, metadata and rules", maxStoredBytes>>20)
		}
	}
	if s.id.context != DefaultContext && !c.contexts[s.id.context] {
		size += put(tx, contextKey("context", s.id.context), true)
	}
	return s.version(at, b), r.checkRoom(tx.holder, size)
}
