package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/registry/format"
)

// maxDefaultSteps bounds the checking of defaults, which tries every branch of a union.
const maxDefaultSteps = 4 << 20

// defaults checks values against types by Java's rules: a union takes a value of
// any branch, and an enum or a fixed takes any string.
type defaults struct {
	steps int
	// valid holds each field whose default has been looked at. It is false while
	// that lasts, so a default that includes itself does not fit.
	valid map[*field]bool
}

func checkDefaults(fields []*field) error {
	d := defaults{valid: map[*field]bool{}}
	for _, f := range fields {
		switch {
		case !f.hasDefault || d.hasValidDefault(f):
		case d.steps > maxDefaultSteps:
			return fmt.Errorf("field %q: the defaults take more than %d steps to check", f.name, maxDefaultSteps)
		default:
			return fmt.Errorf("field %q: its default %.100s is not a value of its type, %v", f.name, spell(f.defaultValue), f.typ)
		}
	}
	return nil
}

func (d *defaults) hasValidDefault(f *field) bool {
	if _, seen := d.valid[f]; !seen && f.hasDefault {
		d.valid[f] = false
		d.valid[f] = d.fits(f.typ, f.defaultValue)
	}
	return d.valid[f]
}

func (d *defaults) fits(n *node, value any) bool {
	d.steps++
	if d.steps > maxDefaultSteps {
		return false
	}
	if n.kind == "union" {
		return slices.ContainsFunc(n.branches, func(branch *node) bool { return d.fits(branch, value) })
	}
	switch value := value.(type) {
	case bool:
		return n.kind == "boolean"
	case string:
		return n.kind == "string" || n.kind == "bytes" || n.kind == "enum" || n.kind == "fixed"
	case verbatim:
		return n.isFloat()
	case json.Number:
		whole, err := value.Int64()
		return n.isFloat() || err == nil && (n.kind == "long" || n.kind == "int" && whole == int64(int32(whole)))
	case []any:
		return n.kind == "array" && !slices.ContainsFunc(value, func(item any) bool { return !d.fits(n.element, item) })
	case *format.Object:
		if n.kind == "map" {
			return !slices.ContainsFunc(value.Keys, func(key string) bool { return !d.fits(n.element, value.Values[key]) })
		}
		return n.kind == "record" && !slices.ContainsFunc(n.fields, func(f *field) bool { return !d.fills(f, value) })
	}
	return n.kind == "null"
}

// fills reports whether a record's value gives a field one, or may leave it out.
func (d *defaults) fills(f *field, record *format.Object) bool {
	if member, given := record.Values[f.name]; given {
		return d.fits(f.typ, member)
	}
	d.steps++
	return d.hasValidDefault(f)
}

func (n *node) isFloat() bool { return n.kind == "float" || n.kind == "double" }

// floatFromText reads a string that is the default of a float or a double. What
// is no number stays a string.
func floatFromText(text string) any {
	number := strings.TrimSpace(text)
	switch number {
	case "NaN", "Infinity", "-Infinity", "+Infinity":
		return verbatim(strconv.Quote(strings.TrimPrefix(number, "+")))
	}
	f, err := strconv.ParseFloat(strings.TrimRight(number, "fFdD"), 64)
	if err != nil || math.IsInf(f, 0) || math.IsNaN(f) {
		return text
	}
	return json.Number(format.JavaFloat(f, 64))
}

// normalDefault gives numbers the form of their types: 1 becomes 1.0 in a double.
// As in Java, a union's value is taken to be of its first branch.
func normalDefault(n *node, value any) any {
	if n.kind == "union" && len(n.branches) > 0 {
		n = n.branches[0]
	}
	switch value := value.(type) {
	case json.Number:
		bits := 64
		if n.kind == "float" {
			bits = 32
		}
		f, err := strconv.ParseFloat(string(value), bits)
		if n.isFloat() && !errors.Is(err, strconv.ErrRange) {
			return json.Number(format.JavaFloat(f, bits))
		}
	case []any:
		if n.kind == "array" {
			items := make([]any, len(value))
			for i, item := range value {
				items[i] = normalDefault(n.element, item)
			}
			return items
		}
	case *format.Object:
		members := new(format.Object)
		for _, key := range value.Keys {
			member := value.Values[key]
			if n.kind == "map" {
				member = normalDefault(n.element, member)
			} else if f := n.byName[key]; f != nil {
				member = normalDefault(f.typ, member)
			}
			members.Set(key, member)
		}
		return members
	}
	return value
}
