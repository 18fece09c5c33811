package statefile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// table is a TOML table that is being read. A value of the wrong type is reported, and
// read as if it were missing. No report quotes a value, since it could be a password.
type table struct {
	*reader
	path   path
	values map[string]any
	// known has the keys that have been asked for.
	known []string
}

func (t *table) line() int { return t.lines[t.path] }

func (t *table) lineOf(key string) int { return cmp.Or(t.lines[t.path.key(key)], t.line()) }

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

func (t *table) child(at path, values map[string]any) *table {
	return &table{reader: t.reader, path: at, values: values}
}

// each reads the entries of an array of tables.
func (t *table) each(key string, read func(*table)) {
	const what = "a list of tables, each under its own [[%s]]"
	for i, entry := range valueAs[[]any](t, key, fmt.Sprintf(what, strings.Join(append(t.header(), key), "."))) {
		values, ok := entry.(map[string]any)
		if !ok {
			t.fail(key, "%s must be a list of tables", key)
			return
		}
		child := t.child(t.path.key(key).index(i), values)
		read(child)
		child.refuseUnknownKeys()
	}
}

// header returns the key that leads from the top to this table, if it is not the top.
func (t *table) header() []string {
	if t.path == "" {
		return nil
	}
	return []string{strings.Split(string(t.path), `"`)[1]}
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

// settings reads a table of configs, whose names may be quoted or dotted. convert
// turns a value as people type it into what the server takes.
func (t *table) settings(key string, convert func(name, value string) (string, error)) settings {
	all := settings{}
	var add func(name string, at path, value any)
	add = func(name string, at path, value any) {
		if inner, isTable := value.(map[string]any); isTable {
			for _, part := range slices.Sorted(maps.Keys(inner)) {
				add(strings.TrimPrefix(name+"."+part, "."), at.key(part), inner[part])
			}
			return
		}
		line := t.lines[at]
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
	add("", t.path.key(key), valueAs[map[string]any](t, key, `a table, like { "name" = "value" }`))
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
