package protobuf

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/registry/format"
)

// normalizer rewrites an outline so that it no longer shows how a file was written
// or whether it came as a descriptor. Names become full, maps are written as maps,
// and what has no meaningful order is sorted. Types keep their order, since records
// name messages by their indexes.
type normalizer struct {
	// find returns what a name means in a scope, or nil.
	find func(scope, name string, isExtension bool) *symbol
}

func (n normalizer) file(o *outline) {
	if o.syntax == "proto2" {
		o.syntax = ""
	}
	for modifier, paths := range o.imports {
		slices.SortFunc(paths, format.CompareUTF16)
		o.imports[modifier] = slices.Compact(paths)
	}
	n.message(o.pkg, &o.message)
	for _, s := range o.services {
		s.options = n.options(o.pkg, s.options)
		for _, m := range s.methods {
			m.input, m.output = n.typeName(o.pkg, m.input), n.typeName(o.pkg, m.output)
			m.options = n.options(o.pkg, m.options)
		}
	}
}

func (n normalizer) typeName(scope, name string) string {
	if isScalar(name) {
		return name
	}
	if found := n.find(scope, name, false); found != nil {
		return "." + found.fullName
	}
	return name
}

func (n normalizer) message(scope string, m *message) {
	m.options = n.options(scope, m.options)
	m.reserved = n.ranges(scope, m.reserved)
	m.extensions = n.ranges(scope, m.extensions)
	for _, nested := range m.messages {
		n.message(join(scope, nested.name), nested)
	}
	n.fields(scope, m.fields)
	foldMaps(scope, m)

	m.oneofs = slices.DeleteFunc(m.oneofs, func(b *block) bool { return len(b.fields) == 0 })
	for _, oneof := range m.oneofs {
		oneof.options = n.options(scope, oneof.options)
		n.fields(scope, oneof.fields)
	}
	slices.SortStableFunc(m.oneofs, func(a, b *block) int { return cmp.Compare(a.fields[0].number, b.fields[0].number) })

	for _, extend := range m.extends {
		extend.name = n.typeName(scope, extend.name)
	}
	m.extends = mergeExtends(m.extends)
	for _, extend := range m.extends {
		n.fields(scope, extend.fields)
	}
	for _, e := range m.enums {
		e.options = n.options(scope, e.options)
		e.reserved = n.ranges(scope, e.reserved)
		n.enumValues(scope, e.values)
	}
}

// enumValues keeps a leading zero before negative numbers, since proto3 demands it.
func (n normalizer) enumValues(scope string, values []*field) {
	startsWithZero := len(values) > 0 && values[0].number == 0
	n.fields(scope, values)
	if startsWithZero {
		i := slices.IndexFunc(values, func(f *field) bool { return f.number == 0 })
		zero := values[i]
		copy(values[1:], values[:i])
		values[0] = zero
	}
}

// foldMaps replaces entry messages by map fields. Type names must be full already.
func foldMaps(scope string, m *message) {
	entries := map[string]*message{}
	for _, nested := range m.messages {
		if nested.isMapEntry() {
			entries["."+join(scope, nested.name)] = nested
		}
	}
	folded := map[*message]bool{}
	for _, f := range m.fields {
		if entry := entries[f.typ]; entry != nil && f.label == "repeated" {
			f.label, f.key, f.typ = "", entry.fields[0].typ, entry.fields[1].typ
			folded[entry] = true
		}
	}
	m.messages = slices.DeleteFunc(m.messages, func(nested *message) bool { return folded[nested] })
}

func (n normalizer) fields(scope string, fields []*field) {
	for _, f := range fields {
		if f.group != nil {
			n.message(join(scope, f.name), f.group)
		} else if f.typ != "" {
			f.typ = n.typeName(scope, f.typ)
		}
		f.options = n.options(scope, f.options)
	}
	slices.SortStableFunc(fields, func(a, b *field) int {
		return cmp.Or(cmp.Compare(a.number, b.number), strings.Compare(a.name, b.name))
	})
}

// ranges gives each span and name a statement of its own, numbers first.
func (n normalizer) ranges(scope string, statements []ranges) (single []ranges) {
	var names []string
	for _, statement := range statements {
		options := n.options(scope, statement.options)
		for _, s := range statement.spans {
			s.isRange = s.first != s.last
			single = append(single, ranges{spans: []span{s}, options: options})
		}
		names = append(names, statement.names...)
	}
	slices.SortStableFunc(single, func(a, b ranges) int { return cmp.Compare(a.spans[0].first, b.spans[0].first) })
	slices.Sort(names)
	for _, name := range names {
		single = append(single, ranges{names: []string{name}})
	}
	return single
}

// options sorts by name, and joins (a).b = 1 and (a).c = 2 as (a) = {b: 1, c: 2}.
func (n normalizer) options(scope string, written []option) (options []option) {
	whole := map[*symbol]*format.Object{}
	for _, o := range written {
		var extension *symbol
		if name, isCustom := strings.CutPrefix(o.path[0], "("); isCustom {
			extension = n.find(scope, strings.TrimSuffix(name, ")"), true)
		}
		if extension == nil {
			options = append(options, o)
			continue
		}
		name := []string{"(" + extension.fullName + ")"}
		if len(o.path) == 1 {
			whole[extension], _ = o.value.(*format.Object)
			options = append(options, option{name, o.value})
			continue
		}
		if whole[extension] == nil {
			whole[extension] = new(format.Object)
			options = append(options, option{name, whole[extension]})
		}
		setMember(whole[extension], o.path[1:], o.value)
	}
	for i := range options {
		options[i].value = n.value(scope, options[i].value)
	}
	slices.SortStableFunc(options, func(a, b option) int {
		return strings.Compare(strings.Trim(a.path[0], "()"), strings.Trim(b.path[0], "()"))
	})
	return options
}

var extensionKey = strings.NewReplacer("(.", "[", "(", "[", ")", "]")

func setMember(members *format.Object, path []string, value any) {
	for _, part := range path[:len(path)-1] {
		key := extensionKey.Replace(part)
		inner, ok := members.Values[key].(*format.Object)
		if !ok {
			inner = new(format.Object)
			members.Set(key, inner)
		}
		members = inner
	}
	addMember(members, extensionKey.Replace(path[len(path)-1]), value)
}

func (n normalizer) value(scope string, value any) any {
	switch value := value.(type) {
	case word:
		return normalNumber(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = n.value(scope, item)
		}
		if len(items) == 1 {
			return items[0]
		}
		return items
	case *format.Object:
		members := map[string]any{}
		for _, key := range value.Keys {
			if member := value.Values[key]; len(asList(member)) > 0 {
				members[n.memberName(scope, key)] = n.value(scope, member)
			}
		}
		return &format.Object{Keys: slices.Sorted(maps.Keys(members)), Values: members}
	}
	return value
}

func (n normalizer) memberName(scope, key string) string {
	if strings.HasPrefix(key, "[") {
		if extension := n.find(scope, strings.Trim(key, "[]"), true); extension != nil {
			return "[" + extension.fullName + "]"
		}
	}
	return key
}

// normalNumber writes a number in decimal, without an exponent or trailing zeros.
// Other words stay as they are.
func normalNumber(w word) word {
	digits := strings.TrimPrefix(string(w), "-")
	if !strings.ContainsAny(digits[:min(len(digits), 1)], ".0123456789") {
		return w
	}
	sign := w[:len(w)-len(digits)]
	if whole, err := strconv.ParseUint(digits, 0, 64); err == nil {
		return sign + word(strconv.FormatUint(whole, 10))
	}
	f, err := strconv.ParseFloat(digits, 64)
	if err != nil || f >= math.MaxInt64 {
		return w
	}
	return sign + word(strconv.FormatFloat(f, 'f', -1, 64))
}
