package registry

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/registry/format"
)

// fingerprints find a schema without parsing it.
type fingerprints struct {
	// Identity covers the language, the canonical text and the references. Two
	// schemas are one if it is equal, and so are their metadata and rules.
	Identity      string `json:"identity,omitempty"`
	CanonicalGUID string `json:"guid,omitempty"`
	// LookupKey covers format.Schema.LookupKey.
	LookupKey string `json:"lookupKey,omitempty"`
	// LegacyDigest is stored only with a schema from before texts were made
	// canonical. Its rules tell schemas apart differently, and come first, so that
	// every text still finds the id that it found then.
	LegacyDigest string `json:"digest,omitempty"`
}

func hash(parts ...[]byte) string {
	h := sha256.New()
	for _, part := range parts {
		h.Write(part)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// describe starts every hash of a schema.
func describe(language Type, references []Reference) (text []byte) {
	for _, ref := range references {
		text = fmt.Appendf(text, "%q %q %d\n", ref.Name, ref.Subject, ref.Version)
	}
	return fmt.Appendf(text, "%s\n", language)
}

// identify takes the fingerprints that depend on the text, which is canonical.
func identify(s Schema, parsed format.Schema) (f fingerprints) {
	f.Identity = hash(describe(s.Type, s.References), []byte(s.Text))
	// A schema that is too large to write out cannot be sent that way either.
	if key, err := parsed.LookupKey(); err == nil {
		f.LookupKey = hash(describe(s.Type, nil), key)
	}
	return f
}

// legacyDigest is empty for a schema that could not have been stored with one.
func legacyDigest(s Schema, parsed format.Schema) string {
	identity, err := parsed.LegacyIdentity()
	if err != nil {
		return ""
	}
	byName := slices.SortedFunc(slices.Values(s.References), func(a, b Reference) int { return strings.Compare(a.Name, b.Name) })
	return hash(describe(s.Type, byName), identity)
}

// likeness says how well a stored schema answers a caller's. More is better.
type likeness int

const (
	unlike likeness = iota
	// similar has the references that the caller wrote out, or differs only in
	// whether its metadata states its version.
	similar
	same
	sameByLegacyRules
)

func equal(a, b any) bool { return bytes.Equal(encode(a), encode(b)) }

// likeness compares with the schema of a version. Its number matters only to similar.
func (next *candidate) likeness(old *stored, number int32) likeness {
	sameText := old.Identity == next.Identity
	writtenOut := len(next.References) == 0 && len(old.References) > 0 && old.LookupKey != "" && old.LookupKey == next.LookupKey
	switch {
	case old.LegacyDigest != "" && old.LegacyDigest == next.LegacyDigest && next.Metadata.isEmpty() && len(next.RuleSet.all()) == 0:
		return sameByLegacyRules
	case !sameText && !writtenOut || !equal(old.RuleSet, next.RuleSet):
		return unlike
	case sameText && equal(old.Metadata, next.Metadata):
		return same
	case equalApartFromVersion(next.Metadata, old.Metadata, number):
		return similar
	}
	return unlike
}

func equalApartFromVersion(sent, old *Metadata, number int32) bool {
	sentVersion, sentHasVersion := sent.property(versionProperty)
	_, oldHasVersion := old.property(versionProperty)
	if sentHasVersion == oldHasVersion {
		return equal(sent, old)
	}
	if sentHasVersion && sentVersion != strconv.Itoa(int(number)) {
		return false
	}
	return equal(sent.withoutVersion(), old.withoutVersion())
}

// match returns the version of a subject that is most like a schema. Among equals
// it prefers a live one, and then the highest.
func (c *catalog) match(subject string, next *candidate, show Show) (Version, bool) {
	var best place
	var bestRank []int
	for number := range c.numbers[subject] {
		at := place{subject, number}
		if !c.shows(at, show) {
			continue
		}
		like := next.likeness(c.schemaAt(at), number)
		if like == unlike {
			continue
		}
		rank := []int{int(like), 1, int(number)}
		if c.bindings[at].Deleted {
			rank[1] = 0
		}
		if slices.Compare(rank, bestRank) > 0 {
			best, bestRank = at, rank
		}
	}
	if bestRank == nil {
		return Version{}, false
	}
	return c.version(best), true
}

// existing returns the schema of a context that is the same as next, or nil. After
// an import there may be several, of which it takes the lowest id.
func (c *catalog) existing(context string, next *candidate) *stored {
	for _, ids := range []map[schemaID]bool{c.byLegacyDigest[next.LegacyDigest], c.byIdentity[next.Identity]} {
		for _, id := range slices.SortedFunc(maps.Keys(ids), schemaID.compare) {
			if id.context == context && next.likeness(c.schemas[id], 0) >= same {
				return c.schemas[id]
			}
		}
	}
	return nil
}
