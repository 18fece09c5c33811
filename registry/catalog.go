package registry

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/gateway/state"
)

// The registry's keys in the state, and their values, which are JSON:
//
//	schema/id/ID                   a stored
//	schema/version/NUMBER/SUBJECT  a binding
//	schema/level/SUBJECT           a Level; the subject may be Global
//	schema/mode/SUBJECT            a Mode; likewise
//	schema/last                    the highest id ever used or skipped
//	schema/wrapped                 the id last handed out, once a skip has found no room above
const (
	keyPrefix  = "schema/"
	lastIDKey  = keyPrefix + "last"
	wrappedKey = keyPrefix + "wrapped"
)

func idKey(id int32) string          { return fmt.Sprintf("%sid/%d", keyPrefix, id) }
func levelKey(subject string) string { return keyPrefix + "level/" + subject }
func modeKey(subject string) string  { return keyPrefix + "mode/" + subject }

// stored is a schema with an id. It never changes.
type stored struct {
	Schema
	// Digest is the same for schemas that differ only in how they are written.
	Digest string `json:"digest"`
	// ReferentIDs has the id that each reference led to, and Subject is the first
	// that the schema was under. They outlive lost versions. Old entries lack them.
	ReferentIDs []int32 `json:"referentIds,omitempty"`
	Subject     string  `json:"subject,omitempty"`
	// Orphaned says that Mend has reported the loss of all its versions.
	Orphaned bool `json:"orphaned,omitempty"`
}

// place is a version of a subject.
type place struct {
	subject string
	number  int32
}

func (p place) key() string { return fmt.Sprintf("%sversion/%d/%s", keyPrefix, p.number, p.subject) }

func (p place) compare(q place) int {
	return cmp.Or(strings.Compare(p.subject, q.subject), cmp.Compare(p.number, q.number))
}

func (r Reference) place() place { return place{r.Subject, r.Version} }

// binding is what a place holds.
type binding struct {
	ID      int32 `json:"id"`
	Deleted bool  `json:"deleted,omitempty"`
}

// index relates each key to a set, which is never empty.
type index[K, V comparable] map[K]map[V]bool

func (x index[K, V]) set(key K, value V, present bool) {
	if !present {
		if delete(x[key], value); len(x[key]) == 0 {
			delete(x, key)
		}
	} else if x[key] == nil {
		x[key] = map[V]bool{value: true}
	} else {
		x[key][value] = true
	}
}

// catalog is the registry's part of the state, indexed. Only apply changes it.
// Every binding's schema exists, and so does every place that a schema refers to,
// unless the state has lost records and Mend has yet to run.
type catalog struct {
	schemas           map[int32]*stored
	bindings          map[place]binding
	levels            map[string]Level
	modes             map[string]Mode
	lastID, wrappedID int32

	numbers   index[string, int32]
	uses      index[int32, place]
	referrers index[place, int32]
	// byDigest has several ids for a digest only after an import.
	byDigest index[string, int32]

	// bytes estimates the memory that all entries take, and sizes each one's part.
	bytes int64
	sizes map[string]int64
}

func newCatalog() catalog {
	return catalog{
		schemas: map[int32]*stored{}, bindings: map[place]binding{}, levels: map[string]Level{}, modes: map[string]Mode{},
		numbers: index[string, int32]{}, uses: index[int32, place]{}, referrers: index[place, int32]{}, byDigest: index[string, int32]{},
		sizes: map[string]int64{},
	}
}

// entrySize counts an entry in the state, in the catalog and in its indexes.
func entrySize(key string, value []byte) int64 { return 2*int64(len(key)+len(value)) + 512 }

func (c *catalog) apply(changes []state.Entry) error {
	for _, e := range changes {
		if err := c.applyEntry(e); err != nil {
			return fmt.Errorf("the schema registry's entry %q: %w", e.Key, err)
		}
		c.bytes -= c.sizes[e.Key]
		if delete(c.sizes, e.Key); e.Value != nil {
			c.sizes[e.Key] = entrySize(e.Key, e.Value)
			c.bytes += c.sizes[e.Key]
		}
	}
	return nil
}

func (c *catalog) applyEntry(e state.Entry) error {
	kind, name, _ := strings.Cut(strings.TrimPrefix(e.Key, keyPrefix), "/")
	digits, subject, _ := strings.Cut(name, "/")
	n, badNumber := strconv.ParseInt(digits, 10, 32)
	switch number := int32(n); {
	case kind == "id" && badNumber == nil:
		return replace(c.schemas, number, e.Value, func(s *stored, present bool) {
			c.byDigest.set(s.Digest, number, present)
			for _, ref := range s.References {
				c.referrers.set(ref.place(), number, present)
			}
		})
	case kind == "version" && badNumber == nil:
		at := place{subject, number}
		return replace(c.bindings, at, e.Value, func(b binding, present bool) {
			c.numbers.set(subject, number, present)
			c.uses.set(b.ID, at, present)
		})
	case kind == "level":
		return replace(c.levels, name, e.Value, func(Level, bool) {})
	case kind == "mode":
		return replace(c.modes, name, e.Value, func(Mode, bool) {})
	case e.Key == lastIDKey:
		return json.Unmarshal(e.Value, &c.lastID)
	case e.Key == wrappedKey:
		return json.Unmarshal(e.Value, &c.wrappedID)
	}
	return errors.New("it is of no known kind; a newer Sluice may have written it")
}

// replace sets or deletes a key, and tells reindex what went and what came.
func replace[K comparable, V any](m map[K]V, key K, encoded []byte, reindex func(value V, present bool)) error {
	if old, ok := m[key]; ok {
		delete(m, key)
		reindex(old, false)
	}
	if encoded == nil {
		return nil
	}
	var value V
	if err := json.Unmarshal(encoded, &value); err != nil {
		return err
	}
	m[key] = value
	reindex(value, true)
	return nil
}

// put writes a value, and returns the memory that it will take.
func put(tx *state.Txn, key string, value any) int64 {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // Only strings and numbers are stored.
	}
	data := []byte(encoded.String())
	tx.Put(key, data)
	return entrySize(key, data)
}

func (r *Registry) checkRoom(c *catalog, more int64) error {
	if c.bytes+more > r.maxBytes {
		return Errorf(CodeNotPermitted, "The registry is full: it takes %d of %d bytes (limits.schema_memory). Delete subjects permanently, or raise the limit", c.bytes, r.maxBytes)
	}
	return nil
}

func (c *catalog) version(at place) Version {
	b := c.bindings[at]
	return Version{Subject: at.subject, Number: at.number, ID: b.ID, Deleted: b.Deleted, Schema: c.schemas[b.ID].Schema}
}

// Show says which versions count, by whether they are soft-deleted.
type Show int

// The choices.
const (
	Live Show = iota
	LiveAndDeleted
	OnlyDeleted
)

func (s Show) includes(b binding) bool { return s == LiveAndDeleted || b.Deleted == (s == OnlyDeleted) }

// shows reports whether a place holds a version that counts.
func (c *catalog) shows(at place, show Show) bool {
	b := c.bindings[at]
	return c.schemas[b.ID] != nil && show.includes(b)
}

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

func noSubject(subject string) error {
	return Errorf(CodeSubjectNotFound, "Subject '%s' not found.", subject)
}

func (c *catalog) find(subject string, number int32, show Show) (Version, error) {
	if number == Latest {
		number = c.highest(subject, show)
	}
	if c.shows(place{subject, number}, show) {
		return c.version(place{subject, number}), nil
	}
	if c.highest(subject, show) == 0 {
		return Version{}, noSubject(subject)
	}
	return Version{}, Errorf(CodeVersionNotFound, "Version %d not found.", number)
}

// holding returns the subject's highest version that has the digest, and prefers a live one.
func (c *catalog) holding(subject, digest string, show Show) (found Version, ok bool) {
	for id := range c.byDigest[digest] {
		for at := range c.uses[id] {
			b := c.bindings[at]
			better := !ok || found.Deleted && !b.Deleted || found.Deleted == b.Deleted && at.number > found.Number
			if at.subject == subject && show.includes(b) && better {
				found, ok = c.version(at), true
			}
		}
	}
	return found, ok
}
