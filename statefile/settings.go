package statefile

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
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

const maxSettingNameBytes = 255

// settings reads a table of configs, whose names may be quoted or dotted. convert
// turns a value as people type it into what the server takes.
func (t *table) settings(key string, convert func(name, value string) (string, error)) settings {
	all := settings{}
	var add func(name string, at *position, value any)
	add = func(name string, at *position, value any) {
		if len(name) > maxSettingNameBytes {
			t.addf(at.line, "the name %.40q... is longer than %d bytes", name, maxSettingNameBytes)
			return
		}
		if inner, isTable := value.(map[string]any); isTable {
			for _, part := range slices.Sorted(maps.Keys(inner)) {
				add(strings.TrimPrefix(name+"."+part, "."), at.key(part), inner[part])
			}
			return
		}
		line := at.line
		text, err := settingText(name, value)
		if err == nil {
			text, err = convert(name, text)
		}
		if other, repeated := all[name]; repeated {
			t.addf(max(line, other.line), "%.100q is on line %d already", name, min(line, other.line))
		} else if err != nil {
			t.addf(line, "%w", err)
		}
		all[name] = setting{text, line}
	}
	add("", t.at.key(key), valueAs[map[string]any](t, key, `a table, like { "name" = "value" }`))
	return all
}

func settingText(name string, value any) (_ string, err error) {
	switch value := value.(type) {
	case string, int64, bool:
		return fmt.Sprint(value), nil
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			if items[i], err = settingText(name, item); err != nil {
				return "", err
			}
		}
		return strings.Join(items, ","), nil
	}
	return "", fmt.Errorf("%.100q must be a text, a number, true, false or a list of those", name)
}
