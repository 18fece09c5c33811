package statefile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// table is a TOML table that is being read. A value of the wrong type is reported, and
// read as if it were missing. No report quotes a value, since it could be a password.
type table struct {
	*reader
	at *position
	// header is how a header would start that leads into this table.
	header string
	values map[string]any
	// known has the keys that have been asked for.
	known []string
}

func (t *table) line() int { return t.at.line }

func (t *table) lineOf(key string) int { return t.at.key(key).line }

func (t *table) fail(key, format string, args ...any) { t.addf(t.lineOf(key), format, args...) }

// value returns nil for a key that is missing.
func (t *table) value(key string) any {
	t.known = append(t.known, key)
	return t.values[key]
}

func (t *table) has(key string) bool { return t.values[key] != nil }

func valueAs[T any](t *table, key, what string) T {
	value, ok := t.value(key).(T)
	if !ok && t.has(key) {
		t.fail(key, "%s must be %s", key, what)
	}
	return value
}

func (t *table) flag(key string) bool { return valueAs[bool](t, key, "true or false, without quotes") }

// text returns "" only for a key that is missing or wrong.
func (t *table) text(key string) string {
	if t.values[key] == "" {
		t.fail(key, "%s is empty", key)
	}
	return valueAs[string](t, key, "text in quotes")
}

func (t *table) requiredText(key string) string {
	if !t.has(key) {
		t.fail(key, "this entry has no %s", key)
	}
	return t.text(key)
}

// count returns 0 only for a key that is missing or wrong.
func (t *table) count(key string, most int32) int32 {
	n, _ := t.value(key).(int64)
	if t.has(key) && (n < 1 || n > int64(most)) {
		t.fail(key, "%s must be a whole number from 1 to %d, without quotes", key, most)
		return 0
	}
	return int32(n)
}

// texts takes one text, or a list of them.
func (t *table) texts(key string) (texts []string) {
	items, isList := t.value(key).([]any)
	if !isList && t.has(key) {
		items = []any{t.values[key]}
	}
	for _, item := range items {
		text, _ := item.(string)
		if text == "" {
			t.fail(key, "%s must be a name in quotes, or a list of them", key)
			return nil
		}
		texts = append(texts, text)
	}
	return texts
}

// json takes a table, or JSON in a text.
func (t *table) json(key string, into any) {
	if t.value(key) == nil {
		return
	}
	text, isText := t.values[key].(string)
	if !isText {
		encoded, _ := json.Marshal(t.values[key]) // If this fails, so does decoding.
		text = string(encoded)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		t.fail(key, "%s: %s", key, strings.TrimPrefix(err.Error(), "json: "))
	}
}

func (t *table) child(key string, at *position, values map[string]any) *table {
	return &table{reader: t.reader, at: at, header: t.header + key + ".", values: values}
}

// each reads the entries of an array of tables.
func (t *table) each(key string, read func(*table)) {
	for i, entry := range valueAs[[]any](t, key, "a list of tables, each under its own [["+t.header+key+"]]") {
		values, ok := entry.(map[string]any)
		if !ok {
			t.fail(key, "%s must be a list of tables", key)
			return
		}
		child := t.child(key, t.at.key(key).tables[i], values)
		read(child)
		child.refuseUnknownKeys()
	}
}

func (t *table) refuseUnknownKeys() {
	for _, key := range slices.Sorted(maps.Keys(t.values)) {
		if slices.Contains(t.known, key) {
			continue
		}
		distance := func(known string) int {
			return levenshtein.ComputeDistance(strings.ToLower(fmt.Sprintf("%.100s", key)), known)
		}
		nearest := slices.MinFunc(t.known, func(a, b string) int { return distance(a) - distance(b) })
		if distance(nearest) <= 2 {
			t.fail(key, "unknown key %.100q; did you mean %q?", key, nearest)
		} else {
			t.fail(key, "unknown key %.100q; the keys here are %s", key, strings.Join(slices.Compact(slices.Sorted(slices.Values(t.known))), ", "))
		}
	}
}
