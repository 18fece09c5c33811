// Package settings defines the configs that Kafka clients can describe and
// alter: their names, types, defaults and accepted values. It resolves layers
// of them into typed values, and does no I/O.
//
// Values follow Kafka's grammar. Space around a value or a list item is
// ignored, booleans ignore case, and other words do not.
package settings

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ErrInvalid marks a config whose name is unknown or whose value is refused.
var ErrInvalid = errors.New("invalid config")

// Definition describes one config.
type Definition struct {
	Name    string
	Type    kmsg.ConfigType
	Default string
	// Doc says in one sentence what the config does here.
	Doc string
	// BrokerName is the broker config that gives a topic config its default.
	BrokerName string
	// Inert marks a config that is checked and stored, but changes nothing.
	Inert bool
	// ReadOnly marks a config that clients cannot alter.
	ReadOnly bool

	// topicName is the topic config to which a broker config gives a default.
	topicName string
	// unset marks a config that is described as null until it is given a value.
	unset bool
	// accepts completes the sentence "it must be".
	accepts string
	// parse returns the value as Kafka would print it.
	parse func(trimmed string) (string, bool)
}

// Normalize checks a value, and returns it as DescribeConfigs shows it.
func (d Definition) Normalize(value string) (string, error) {
	if len(value) > MaxValueBytes {
		return "", errTooLong(d.Name)
	}
	normal, ok := d.parse(trim(value))
	if !ok {
		return "", invalid(d.Name, value, d.accepts)
	}
	return normal, nil
}

func invalid(name, value, accepts string) error {
	return fmt.Errorf("%w: %s is %.100q, and must be %s", ErrInvalid, name, value, accepts)
}

// Table holds the configs of one kind of resource, sorted by name.
type Table []Definition

func sorted(t Table) Table {
	slices.SortFunc(t, func(a, b Definition) int { return strings.Compare(a.Name, b.Name) })
	return t
}

// Lookup finds a config by name.
func (t Table) Lookup(name string) (Definition, bool) {
	i, ok := slices.BinarySearchFunc(t, name, func(d Definition, name string) int { return strings.Compare(d.Name, name) })
	if !ok {
		return Definition{}, false
	}
	return t[i], true
}

// Normalize checks one name and value, as Definition.Normalize does.
func (t Table) Normalize(name, value string) (string, error) {
	d, ok := t.Lookup(name)
	if !ok {
		return "", t.errUnknown(name)
	}
	return d.Normalize(value)
}

// errUnknown suggests the config that was meant, if only letter case, space or separators differ.
func (t Table) errUnknown(name string) error {
	meant := strings.NewReplacer("_", ".", "-", ".").Replace(strings.ToLower(trim(name)))
	switch _, found := t.Lookup(meant); {
	case found && meant == strings.ToLower(name):
		return fmt.Errorf("%w: no config is named %q; names are in lower case, like %s", ErrInvalid, name, meant)
	case found:
		return fmt.Errorf("%w: no config is named %.100q; did you mean %s?", ErrInvalid, name, meant)
	}
	return fmt.Errorf("%w: no config is named %.100q", ErrInvalid, name)
}

// NormalizeAll returns a normalized copy of configs, or its first fault by name.
func (t Table) NormalizeAll(configs map[string]string) (normal map[string]string, err error) {
	normal = make(map[string]string, len(configs))
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		if normal[name], err = t.Normalize(name, configs[name]); err != nil {
			return nil, err
		}
	}
	return normal, nil
}

// values holds a normalized value for every config of a table.
type values map[string]string

// resolve checks every layer, and lays them over the defaults in order.
func (t Table) resolve(layers []map[string]string) (values, error) {
	v := make(values, len(t))
	for _, d := range t {
		v[d.Name] = d.Default
	}
	for _, layer := range layers {
		normal, err := t.NormalizeAll(layer)
		if err != nil {
			return nil, err
		}
		maps.Copy(v, normal)
	}
	return v, nil
}

func (v values) int64(name string) int64 {
	n, err := strconv.ParseInt(v[name], 10, 64)
	if err != nil {
		panic(fmt.Sprintf("settings: %s is not a normalized integer: %v", name, err))
	}
	return n
}

func trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return r <= ' ' })
}

// SplitList returns the items of a list value.
func SplitList(value string) []string {
	value = trim(value)
	if value == "" {
		return nil
	}
	items := strings.Split(value, ",")
	for i := range items {
		items[i] = trim(items[i])
	}
	return items
}

func integer(kind kmsg.ConfigType, name string, def, low, high int64) Definition {
	return Definition{
		Name: name, Type: kind, Default: strconv.FormatInt(def, 10),
		accepts: fmt.Sprintf("a whole number from %d to %d", low, high),
		parse: func(s string) (string, bool) {
			n, err := strconv.ParseInt(s, 10, 64)
			return strconv.FormatInt(n, 10), err == nil && low <= n && n <= high
		},
	}
}

func int32Between(name string, def, low, high int64) Definition {
	return integer(kmsg.ConfigTypeInt, name, def, low, high)
}

func int32From(name string, def, low int64) Definition {
	return int32Between(name, def, low, math.MaxInt32)
}

func int64From(name string, def, low int64) Definition {
	return integer(kmsg.ConfigTypeLong, name, def, low, math.MaxInt64)
}

func ratio(name, def string) Definition {
	return Definition{
		Name: name, Type: kmsg.ConfigTypeDouble, Default: def, accepts: "a number from 0 to 1",
		parse: func(s string) (string, bool) {
			f, err := strconv.ParseFloat(s, 64)
			return formatDouble(f), err == nil && !strings.Contains(s, "_") && 0 <= f && f <= 1
		},
	}
}

// formatDouble prints a number from 0 to 1 as Java does.
func formatDouble(f float64) string {
	format := byte('f')
	if 0 < f && f < 1e-3 {
		format = 'E'
	}
	digits, exponent, scientific := strings.Cut(strconv.FormatFloat(f, format, -1, 64), "E-")
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	if scientific {
		digits += "E-" + strings.TrimLeft(exponent, "0")
	}
	return digits
}

func boolean(name string, def bool) Definition {
	return Definition{
		Name: name, Type: kmsg.ConfigTypeBoolean, Default: strconv.FormatBool(def), accepts: "true or false",
		parse: func(s string) (string, bool) {
			s = strings.ToLower(s)
			return s, s == "true" || s == "false"
		},
	}
}

// word defines a config that is one of some words, by default the first.
func word(name string, words ...string) Definition {
	return Definition{
		Name: name, Type: kmsg.ConfigTypeString, Default: words[0], accepts: "one of " + strings.Join(words, ", "),
		parse: func(s string) (string, bool) { return s, slices.Contains(words, s) },
	}
}

// list defines a list, from which repeated items are dropped.
func list(name, def, accepts string, valid func(items []string) bool) Definition {
	return Definition{
		Name: name, Type: kmsg.ConfigTypeList, Default: def, accepts: accepts,
		parse: func(s string) (string, bool) {
			items := distinct(SplitList(s))
			return strings.Join(items, ","), valid(items)
		},
	}
}

func (d Definition) broker(name string) Definition {
	d.BrokerName = name
	return d
}

func (d Definition) doc(text string) Definition {
	d.Doc = text
	return d
}

func (d Definition) inert(why string) Definition {
	d.Inert, d.Doc = true, "Has no effect: "+why+"."
	return d
}
