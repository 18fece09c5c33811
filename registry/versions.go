package registry

import (
	"maps"
	"slices"
)

// Show says which versions count, by whether they are soft-deleted.
type Show int

// The choices.
const (
	Live Show = iota
	LiveAndDeleted
	OnlyDeleted
)

func (s Show) includes(deleted bool) bool {
	return s == LiveAndDeleted || deleted == (s == OnlyDeleted)
}

// schemaAt returns what a place holds, or nil.
func (c *catalog) schemaAt(at place) *stored { return c.schemas[at.id(c.bindings[at].ID)] }

// shows reports whether a place holds a version that counts.
func (c *catalog) shows(at place, show Show) bool {
	return c.schemaAt(at) != nil && show.includes(c.bindings[at].Deleted)
}

// version is for a place that shows.
func (c *catalog) version(at place) Version { return c.schemaAt(at).version(at, c.bindings[at]) }

func (s *stored) version(at place, b binding) Version {
	v := Version{
		Context: s.id.context, Subject: at.subject, Number: at.number, ID: s.id.number, GUID: s.CanonicalGUID,
		Deleted: b.Deleted, Time: b.Time, Schema: s.Schema,
	}
	if v.GUID == "" {
		v.GUID = s.GUID()
	}
	return v
}

func (v Version) place() place { return place{v.Subject, v.Number} }

// versions returns a subject's versions, lowest first.
func (c *catalog) versions(subject string, show Show) (list []Version) {
	for _, number := range slices.Sorted(maps.Keys(c.numbers[subject])) {
		if at := (place{subject, number}); c.shows(at, show) {
			list = append(list, c.version(at))
		}
	}
	return list
}

// highest returns a subject's highest version number, or 0.
func (c *catalog) highest(subject string, show Show) (highest int32) {
	for number := range c.numbers[subject] {
		if number > highest && c.shows(place{subject, number}, show) {
			highest = number
		}
	}
	return highest
}

// latest returns the schema of a subject's highest live version, or nil.
func (c *catalog) latest(subject string) *stored {
	return c.schemaAt(place{subject, c.highest(subject, Live)})
}

func noSubject(subject string) error {
	return Errorf(CodeSubjectNotFound, "Subject '%s' not found.", subject)
}

func (c *catalog) find(subject string, number int32, show Show) (Version, error) {
	if number == Latest {
		number = c.highest(subject, show)
	}
	if at := (place{subject, number}); c.shows(at, show) {
		return c.version(at), nil
	}
	if c.highest(subject, show) == 0 {
		return Version{}, noSubject(subject)
	}
	return Version{}, Errorf(CodeVersionNotFound, "Version %d not found.", number)
}

// referring returns the schemas that refer to a place and have a version that
// counts, apart from the versions in except.
func (c *catalog) referring(to place, show Show, except map[place]bool) (ids []schemaID) {
	for id := range c.referrers[to] {
		for at := range c.uses[id] {
			if c.shows(at, show) && !except[at] {
				ids = append(ids, id)
				break
			}
		}
	}
	slices.SortFunc(ids, schemaID.compare)
	return ids
}
