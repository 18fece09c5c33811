package registry

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"unicode/utf16"
)

// Metadata describes a schema to its clients. Empty metadata differs from none:
// it is how a version declines that of the one before.
type Metadata struct {
	Tags       map[string]Names `json:"tags,omitempty"`
	Properties Properties       `json:"properties,omitempty"`
	Sensitive  Names            `json:"sensitive,omitempty"`
}

// The properties that the registry itself reads.
const (
	versionProperty  = "confluent:version"
	reservedProperty = "confluent:reserved"
)

// Names is a set. Once decoded, it is sorted as Java sorts.
type Names []string

// UnmarshalJSON sorts the names, and drops repeats.
func (n *Names) UnmarshalJSON(data []byte) error {
	var names []string
	err := json.Unmarshal(data, &names)
	*n = namesOf(names)
	return err
}

// namesOf sorts by UTF-16 code units, since a GUID depends on the order.
func namesOf(names []string) Names {
	units := make(map[string][]uint16, len(names))
	for _, name := range names {
		units[name] = utf16.Encode([]rune(name))
	}
	sorted := slices.AppendSeq(Names{}, maps.Keys(units))
	slices.SortFunc(sorted, func(a, b string) int { return slices.Compare(units[a], units[b]) })
	return sorted
}

func keysOf[V any](m map[string]V) Names { return namesOf(slices.Collect(maps.Keys(m))) }

// Properties are names with values.
type Properties map[string]string

// UnmarshalJSON takes a number or a boolean as its text.
func (p *Properties) UnmarshalJSON(data []byte) error {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(data, &values); err != nil {
		return err
	}
	*p = Properties{}
	for name, value := range values {
		text := string(value)
		switch value[0] {
		case '{', '[', 'n':
			return errors.New("the value of a property or parameter must be a string, a number or a boolean")
		case '"':
			if err := json.Unmarshal(value, &text); err != nil {
				return err
			}
		}
		(*p)[name] = text
	}
	return nil
}

func (m *Metadata) property(name string) (string, bool) {
	if m == nil {
		return "", false
	}
	value, ok := m.Properties[name]
	return value, ok
}

func (m *Metadata) isEmpty() bool {
	return m == nil || len(m.Tags)+len(m.Properties)+len(m.Sensitive) == 0
}

// overlaidBy returns both together. Where they share a key, top's value counts.
func (m *Metadata) overlaidBy(top *Metadata) *Metadata {
	if m == nil {
		return top
	}
	if top == nil {
		return m
	}
	both := &Metadata{map[string]Names{}, Properties{}, namesOf(slices.Concat(m.Sensitive, top.Sensitive))}
	for _, layer := range []*Metadata{m, top} {
		maps.Copy(both.Tags, layer.Tags)
		maps.Copy(both.Properties, layer.Properties)
	}
	return both
}

func (m *Metadata) withVersion(number int32) *Metadata {
	return m.overlaidBy(&Metadata{Properties: Properties{versionProperty: strconv.Itoa(int(number))}})
}

// withoutVersion never returns nil.
func (m *Metadata) withoutVersion() *Metadata {
	rest := new(Metadata).overlaidBy(m)
	delete(rest.Properties, versionProperty)
	return rest
}

func (m *Metadata) has(wanted Properties) bool {
	for name, want := range wanted {
		if value, ok := m.property(name); !ok || value != want {
			return false
		}
	}
	return m != nil
}
