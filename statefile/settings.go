package statefile

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
)

// byName holds things of one kind.
type byName[T any] map[string]T

// sorted goes by name, so that no result depends on the order of a map.
func (m byName[T]) sorted() iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, name := range slices.Sorted(maps.Keys(m)) {
			if !yield(name, m[name]) {
				return
			}
		}
	}
}

// settings are a topic's configs, the limits of a tenant or a user, or an entity's quotas.
type settings = byName[setting]

type setting struct {
	value string
	line  int
}

// edits has the new value of each setting that changes, or nil for one that goes.
type edits = byName[*string]

func editsBetween(have, want settings) edits {
	changed := edits{}
	for name := range have {
		changed[name] = nil
	}
	for name, wanted := range want {
		changed[name] = &wanted.value
		if old, ok := have[name]; ok && old.value == wanted.value {
			delete(changed, name)
		}
	}
	return changed
}

// describeEdits has a phrase for each.
func describeEdits(have settings, changed edits) (phrases []string) {
	for name, value := range changed.sorted() {
		old, existed := have[name]
		switch {
		case value == nil:
			phrases = append(phrases, fmt.Sprintf("remove %s (was %s)", name, old.value))
		case existed:
			phrases = append(phrases, fmt.Sprintf("%s = %s (was %s)", name, *value, old.value))
		default:
			phrases = append(phrases, fmt.Sprintf("%s = %s", name, *value))
		}
	}
	return phrases
}

// blame returns the line of the setting that a refusal names, or else that of its entry.
// The longest name wins, since one may be part of another.
func blame(refusal error, all settings, line int) int {
	longest := 0
	for name, s := range all.sorted() {
		if len(name) > longest && strings.Contains(refusal.Error(), name) {
			longest, line = len(name), s.line
		}
	}
	return line
}
