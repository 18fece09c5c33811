package registry

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// Subjects returns the names that start with prefix and that the caller may read, sorted.
func (a Access) Subjects(ctx context.Context, prefix string, show Show) ([]string, error) {
	return view(ctx, a.Registry, func(c *catalog) ([]string, error) { return a.subjects(c, prefix, show), nil })
}

func (a Access) subjects(c *catalog, prefix string, show Show) (names []string) {
	for name := range c.numbers {
		live := c.highest(name, Live) > 0
		if strings.HasPrefix(name, prefix) && show.includes(binding{Deleted: !live}) && a.may(Read, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// All returns the versions of the subjects that Subjects would, or the latest of each.
func (a Access) All(ctx context.Context, prefix string, show Show, latestOnly bool) ([]Version, error) {
	return view(ctx, a.Registry, func(c *catalog) (all []Version, _ error) {
		for _, name := range a.subjects(c, prefix, LiveAndDeleted) {
			versions := c.versions(name, show)
			if latestOnly {
				versions = versions[max(len(versions)-1, 0):]
			}
			all = append(all, versions...)
		}
		return all, nil
	})
}

func viewSubject[T any](ctx context.Context, a Access, subject string, look func(*catalog) (T, error)) (none T, err error) {
	if err := a.check(Read, subject); err != nil {
		return none, err
	}
	return view(ctx, a.Registry, look)
}

// Versions returns a subject's versions, lowest first.
func (a Access) Versions(ctx context.Context, subject string, show Show) ([]Version, error) {
	return viewSubject(ctx, a, subject, func(c *catalog) ([]Version, error) {
		versions := c.versions(subject, show)
		if len(versions) == 0 && (show == Live || c.numbers[subject] == nil) {
			return nil, noSubject(subject)
		}
		return versions, nil
	})
}

// Version returns one version of a subject, or the Latest.
func (a Access) Version(ctx context.Context, subject string, number int32, show Show) (Version, error) {
	return viewSubject(ctx, a, subject, func(c *catalog) (Version, error) { return c.find(subject, number, show) })
}

// Lookup returns the version of a subject that has a schema.
func (a Access) Lookup(ctx context.Context, subject string, s Schema, show Show) (Version, error) {
	if _, err := a.Version(ctx, subject, Latest, show); err != nil {
		return Version{}, err
	}
	wanted, err := a.prepare(ctx, s, LiveAndDeleted)
	if err != nil {
		return Version{}, err
	}
	return peek(a.Registry, func(c *catalog) (Version, error) {
		v, ok := c.holding(subject, wanted.Digest, show)
		if !ok {
			return v, Errorf(CodeSchemaNotFound, "Schema not found")
		}
		return v, nil
	})
}

// Schema returns the schema with an id, if the caller may read one of its subjects.
func (a Access) Schema(ctx context.Context, id int32) (Schema, error) {
	s, err := a.stored(ctx, id)
	if err != nil {
		return Schema{}, err
	}
	return s.Schema, nil
}

// stored answers from memory if it can, so that consumers go on while the cluster is away.
func (a Access) stored(ctx context.Context, id int32) (*stored, error) {
	look := func(c *catalog) (*stored, error) { return a.readable(c, id) }
	if s, err := peek(a.Registry, look); err == nil && a.state.Unreadable() == nil {
		return s, nil
	}
	return view(ctx, a.Registry, look)
}

func (a Access) readable(c *catalog, id int32) (*stored, error) {
	if c.schemas[id] == nil {
		return nil, Errorf(CodeSchemaNotFound, "Schema ID %d not found", id)
	}
	for at := range c.uses[id] {
		if a.may(Read, at.subject) {
			return c.schemas[id], nil
		}
	}
	if s := c.schemas[id]; c.uses[id] == nil && (a.may(Read, s.Subject) || a.may(Read, Global)) {
		return s, nil
	}
	return nil, Errorf(CodeForbidden, "Not authorized to read any subject of schema %d", id)
}

// Uses returns the versions that have an id and that the caller may read, sorted.
func (a Access) Uses(ctx context.Context, id int32, show Show) ([]Version, error) {
	return view(ctx, a.Registry, func(c *catalog) (uses []Version, _ error) {
		if _, err := a.readable(c, id); err != nil {
			return nil, err
		}
		for _, at := range slices.SortedFunc(maps.Keys(c.uses[id]), place.compare) {
			if show.includes(c.bindings[at]) && a.may(Read, at.subject) {
				uses = append(uses, c.version(at))
			}
		}
		return uses, nil
	})
}

// ReferencedBy returns the ids of the live schemas that refer to a version.
func (a Access) ReferencedBy(ctx context.Context, subject string, number int32) ([]int32, error) {
	return viewSubject(ctx, a, subject, func(c *catalog) ([]int32, error) {
		v, err := c.find(subject, number, LiveAndDeleted)
		if number == Latest {
			v, err = c.find(subject, number, Live)
		}
		return c.referring(place{subject, v.Number}, Live, nil), err
	})
}

// referring returns the ids that refer to a place, apart from the versions in except.
func (c *catalog) referring(to place, show Show, except map[place]bool) (ids []int32) {
	for id := range c.referrers[to] {
		for at := range c.uses[id] {
			if show.includes(c.bindings[at]) && !except[at] {
				ids = append(ids, id)
				break
			}
		}
	}
	slices.Sort(ids)
	return ids
}
