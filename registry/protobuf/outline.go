package protobuf

import (
	"math"
	"strings"
)

// An outline is what a file says, in the words in which it says it: type names are
// not resolved, and options not interpreted. Texts are printed from it, since they
// keep distinctions that a descriptor loses, such as how a number was spelled.
type outline struct {
	// At most one of syntax and edition is set.
	syntax, edition string
	pkg             string
	// imports holds the paths under their modifier: "", "public " or "weak ".
	imports  map[string][]string
	services []*service
	// The file has options, messages, enums and extends, as a message does.
	message
}

var importModifiers = []string{"", "public ", "weak "}

type message struct {
	name       string
	options    []option
	reserved   []ranges
	fields     []*field
	oneofs     []*block
	extensions []ranges
	extends    []*block
	messages   []*message
	enums      []*enum
}

type field struct {
	// label is empty if none is written.
	label string
	// key is set for a map, and typ is then the type of its values.
	key, typ string
	name     string
	number   int64
	options  []option
	// group is the body of a field that is a group.
	group *message
}

// block is a oneof, or an extend under the name of the type that it extends.
type block struct {
	name    string
	options []option
	fields  []*field
}

type enum struct {
	name     string
	options  []option
	reserved []ranges
	// values have only a name, a number and options.
	values []*field
}

// ranges is a reserved or an extensions statement.
type ranges struct {
	spans []span
	// names are quoted if they have to be.
	names   []string
	options []option
}

// span includes both its ends. isRange tells "5 to 5" from "5".
type span struct {
	first, last int64
	isRange     bool
}

// toMax is the end of a span that has none.
const toMax = math.MaxInt64

type service struct {
	name    string
	options []option
	methods []*method
}

type method struct {
	name                      string
	input, output             string
	inputStream, outputStream bool
	options                   []option
}

type option struct {
	// path holds the parts of the name, those of extensions in their parentheses.
	path []string
	// value is a string, a word, a []any or a *format.Object of more values.
	value any
}

// word is a number, a boolean or an enum's value, as it is written.
type word string

// isMapEntry reports whether a message stands for a map, as in the text that Java
// prints from a descriptor.
func (m *message) isMapEntry() bool {
	for _, o := range m.options {
		if o.path[0] == "map_entry" && o.value == word("true") {
			return len(m.fields) == 2 && m.fields[0].name == "key" && isScalar(m.fields[0].typ) && m.fields[1].name == "value"
		}
	}
	return false
}

// eachField visits the fields, extensions and groups of a message and of all within it.
func (m *message) eachField(scope string, visit func(fullName string, f *field)) {
	lists := [][]*field{m.fields}
	for _, blocks := range [][]*block{m.oneofs, m.extends} {
		for _, b := range blocks {
			lists = append(lists, b.fields)
		}
	}
	for _, fields := range lists {
		for _, f := range fields {
			visit(join(scope, f.name), f)
			if f.group != nil {
				f.group.eachField(join(scope, f.name), visit)
			}
		}
	}
	for _, nested := range m.messages {
		nested.eachField(join(scope, nested.name), visit)
	}
}

func join(scope, name string) string {
	if scope == "" {
		return name
	}
	return scope + "." + name
}

func lastName(fullName string) string { return fullName[strings.LastIndexByte(fullName, '.')+1:] }

// parentName returns the scope around a full name, which is empty at the top.
func parentName(fullName string) string {
	return fullName[:max(strings.LastIndexByte(fullName, '.'), 0)]
}

// mergeExtends joins the blocks that extend one type, in the place of the first.
func mergeExtends(extends []*block) (merged []*block) {
	byName := map[string]*block{}
	for _, b := range extends {
		if first := byName[b.name]; first != nil {
			first.fields = append(first.fields, b.fields...)
		} else {
			byName[b.name] = b
			merged = append(merged, b)
		}
	}
	return merged
}
