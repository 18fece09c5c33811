package registry

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"
)

// ByID returns a version that has an id and that the caller may read. Each context
// has ids of its own, so hint says where to look:
//
//   - A context, or nothing: anywhere in that context.
//   - A subject in a context: under that subject.
//   - A subject without one: under it and its namesakes, and then anywhere in the
//     default context. This is what deserializers send.
//   - AnyContext: anywhere, in the default context first.
func (a Access) ByID(ctx context.Context, id int32, hint string) (Version, error) {
	look := func(c *catalog) (Version, error) { return a.byID(c, id, hint) }
	v, err := recall(ctx, a.Registry, look)
	if err != nil || nameOf(hint) == "" || nameOf(hint) == nameOf(v.Subject) {
		return v, err
	}
	// Another gateway may just have given a namesake this id, and clients keep what they are told.
	ctx, cancel := context.WithTimeout(ctx, briefSync)
	defer cancel()
	if current, err := view(ctx, a.Registry, look); err == nil {
		return current, nil
	}
	return v, nil
}

// briefSync is how long an answer that is probably right waits to be confirmed.
const briefSync = time.Second

// recall answers from memory if it can, so that consumers go on while the cluster is away.
func recall[T any](ctx context.Context, r *Registry, look func(*catalog) (T, error)) (T, error) {
	if found, err := peek(r, look); err == nil && r.state.Unreadable() == nil {
		return found, nil
	}
	return view(ctx, r, look)
}

func (a Access) byID(c *catalog, number int32, hint string) (Version, error) {
	if hint == AnyContext {
		ids := []schemaID{{DefaultContext, number}}
		for _, context := range slices.Sorted(maps.Keys(c.contexts)) {
			ids = append(ids, schemaID{context, number})
		}
		return a.firstReadable(c, ids, noSchemaWithID(number))
	}
	if nameOf(hint) == "" {
		return a.readable(c, schemaID{contextOf(hint), number})
	}
	subject, err := a.resolve(c, Read, hint)
	if err == nil {
		for _, namesake := range c.namesakes(subject) {
			if v, ok := c.highestWithID(namesake, number); ok {
				return v, nil
			}
		}
		hint, err = subject, noSchemaWithID(number)
	}
	// The hint is only a guess where subjects are named after records, so it needs no right.
	if contextOf(hint) == DefaultContext {
		return a.readable(c, schemaID{DefaultContext, number})
	}
	// A schema that has lost its subjects is under none that could be named.
	if id := (schemaID{contextOf(hint), number}); c.uses[id] == nil && CodeOf(err) == CodeSchemaNotFound {
		return a.readable(c, id)
	}
	return Version{}, err
}

func (c *catalog) highestWithID(subject string, id int32) (found Version, ok bool) {
	for number := range c.numbers[subject] {
		at := place{subject, number}
		if number > found.Number && c.bindings[at].ID == id && c.shows(at, LiveAndDeleted) {
			found, ok = c.version(at), true
		}
	}
	return found, ok
}

func noSchemaWithID(id any) error { return Errorf(CodeSchemaNotFound, "Schema %v not found", id) }

// readable returns a version of a schema that the caller may read. It has no
// subject if the schema has lost them all.
func (a Access) readable(c *catalog, id schemaID) (Version, error) {
	s := c.schemas[id]
	if s == nil {
		return Version{}, noSchemaWithID(id.number)
	}
	var first place
	for at := range c.uses[id] {
		if (first.subject == "" || at.compare(first) < 0) && a.may(Read, at.subject) {
			first = at
		}
	}
	if first.subject != "" || c.uses[id] == nil && (a.may(Read, s.Subject) || a.may(Read, Global)) {
		return s.version(first, c.bindings[first]), nil
	}
	return Version{}, Errorf(CodeForbidden, "Not authorized to read any subject of that schema")
}

func (a Access) firstReadable(c *catalog, ids []schemaID, missing error) (Version, error) {
	for _, id := range ids {
		v, err := a.readable(c, id)
		if err == nil {
			return v, nil
		}
		if CodeOf(err) == CodeForbidden {
			missing = err
		}
	}
	return Version{}, missing
}

func (c *catalog) withGUID(guid string) []schemaID {
	return slices.SortedFunc(maps.Keys(c.byGUID[strings.ToLower(guid)]), schemaID.compare)
}

// ByGUID returns a version, of any context, that has a GUID and that the caller may read.
func (a Access) ByGUID(ctx context.Context, guid string) (Version, error) {
	return recall(ctx, a.Registry, func(c *catalog) (Version, error) { return a.byGUID(c, guid) })
}

func (a Access) byGUID(c *catalog, guid string) (Version, error) {
	return a.firstReadable(c, c.withGUID(guid), errNoSchema)
}

// AllByGUID is ByGUID with one version for each context and id.
func (a Access) AllByGUID(ctx context.Context, guid string) ([]Version, error) {
	return view(ctx, a.Registry, func(c *catalog) (all []Version, _ error) {
		for _, id := range c.withGUID(guid) {
			if v, err := a.readable(c, id); err == nil {
				all = append(all, v)
			}
		}
		return all, nil
	})
}

// Uses returns the versions that have an id and that the caller may read, sorted.
// The hint, as for ByID, only chooses the context.
func (a Access) Uses(ctx context.Context, id int32, hint string, show Show) ([]Version, error) {
	return view(ctx, a.Registry, func(c *catalog) (uses []Version, _ error) {
		v, err := a.byID(c, id, hint)
		if err != nil {
			return nil, err
		}
		for _, at := range slices.SortedFunc(maps.Keys(c.uses[schemaID{v.Context, id}]), place.compare) {
			if c.shows(at, show) && a.may(Read, at.subject) {
				uses = append(uses, c.version(at))
			}
		}
		return uses, nil
	})
}
