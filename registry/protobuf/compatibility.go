package protobuf

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sluice/sluice/registry/format"
)

// messagePair is a message as it is read, and as it was written.
type messagePair struct {
	reader, writer protoreflect.MessageDescriptor
}

// comparison works through a queue, so that a long chain of types needs no stack.
type comparison struct {
	queue []messagePair
	seen  map[messagePair]bool
}

// Reads compares every message of the writer's file, since a record may be any
// of them, and every imported message that those use. It refuses what Confluent
// does, and also what Confluent allows although values would be lost.
func (s *schema) Reads(other format.Schema) error {
	writer := other.(*schema).file
	if s.file.Package() != writer.Package() {
		return fmt.Errorf("package: written as %q, read as %q", writer.Package(), s.file.Package())
	}
	c := comparison{seen: map[messagePair]bool{}}
	err := c.declared(s.file.Messages(), writer.Messages(), groups(writer.Extensions()))
	for i := 0; err == nil && i < len(c.queue); i++ {
		err = c.message(c.queue[i].reader, c.queue[i].writer)
	}
	return err
}

func (c *comparison) add(reader, writer protoreflect.MessageDescriptor) {
	if pair := (messagePair{reader, writer}); !c.seen[pair] {
		c.seen[pair] = true
		c.queue = append(c.queue, pair)
	}
}

// declared pairs messages by name. Maps and groups are paired by their fields instead.
func (c *comparison) declared(readers, writers protoreflect.MessageDescriptors, groups map[protoreflect.FullName]bool) error {
	byName := map[protoreflect.Name]protoreflect.MessageDescriptor{}
	for i := range readers.Len() {
		byName[readers.Get(i).Name()] = readers.Get(i)
	}
	for i := range writers.Len() {
		writer := writers.Get(i)
		if writer.IsMapEntry() || groups[writer.FullName()] {
			continue
		}
		reader := byName[writer.Name()]
		if reader == nil {
			return fmt.Errorf("%s: the reader has no such message", writer.FullName())
		}
		c.add(reader, writer)
	}
	return nil
}

type fieldList interface {
	Len() int
	Get(int) protoreflect.FieldDescriptor
}

// groups returns the names of the messages that the groups among some fields declare.
func groups(lists ...fieldList) map[protoreflect.FullName]bool {
	names := map[protoreflect.FullName]bool{}
	for _, fields := range lists {
		for i := range fields.Len() {
			if f := fields.Get(i); f.Kind() == protoreflect.GroupKind && f.Syntax() == protoreflect.Proto2 {
				names[f.Message().FullName()] = true
			}
		}
	}
	return names
}

// byNumber exists because the compiler's own look-ups search a list.
func byNumber(m protoreflect.MessageDescriptor) map[protoreflect.FieldNumber]protoreflect.FieldDescriptor {
	fields := map[protoreflect.FieldNumber]protoreflect.FieldDescriptor{}
	for i := range m.Fields().Len() {
		fields[m.Fields().Get(i).Number()] = m.Fields().Get(i)
	}
	return fields
}

func realOneof(f protoreflect.FieldDescriptor) protoreflect.OneofDescriptor {
	if oneof := f.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
		return oneof
	}
	return nil
}

// oneofName is empty for a field that is missing, or in no oneof.
func oneofName(f protoreflect.FieldDescriptor) protoreflect.Name {
	if f == nil || realOneof(f) == nil {
		return ""
	}
	return realOneof(f).Name()
}

func required(f protoreflect.FieldDescriptor) bool {
	return f != nil && f.Cardinality() == protoreflect.Required
}

func (c *comparison) message(reader, writer protoreflect.MessageDescriptor) error {
	read, written := byNumber(reader), byNumber(writer)
	oneofs := map[protoreflect.Name]bool{}
	for i := range reader.Fields().Len() {
		r := reader.Fields().Get(i)
		if required(r) && !required(written[r.Number()]) {
			return fmt.Errorf("%s: the reader requires this field, and the writer does not", r.FullName())
		}
		if oneof := realOneof(r); oneof != nil {
			oneofs[oneof.Name()] = true
		}
	}
	// first holds, for each of the reader's oneofs, a written field that falls in it.
	first := map[protoreflect.OneofDescriptor]protoreflect.FieldDescriptor{}
	for i := range writer.Fields().Len() {
		w := writer.Fields().Get(i)
		if written[w.Number()] != w {
			continue // Of an imported schema's fields with one number, the last counts.
		}
		r := read[w.Number()]
		switch {
		case r == nil && required(w):
			return fmt.Errorf("%s: the writer requires this field, and the reader lacks it", w.FullName())
		case oneofs[oneofName(w)] && oneofName(r) != oneofName(w):
			return fmt.Errorf("%s: the reader's oneof %s lacks this field, and would seem unset", w.FullName(), realOneof(w).Name())
		case r == nil:
			continue
		}
		if oneof := realOneof(r); oneof != nil {
			if other := first[oneof]; other == nil {
				first[oneof] = w
			} else if realOneof(w) == nil || realOneof(w) != realOneof(other) {
				return fmt.Errorf("%s: the writer may set it together with %s, and the reader's oneof %s keeps only one", w.FullName(), other.Name(), oneof.Name())
			}
		}
		if err := c.field(r, w); err != nil {
			return fmt.Errorf("%s (field %d): %w", r.FullName(), r.Number(), err)
		}
	}
	return c.declared(reader.Messages(), writer.Messages(), groups(writer.Fields(), writer.Extensions()))
}

// family returns one kind for all that the language guide calls interchangeable.
func family(kind protoreflect.Kind) protoreflect.Kind {
	switch kind {
	case protoreflect.Int32Kind, protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.BoolKind, protoreflect.EnumKind:
		return protoreflect.Int64Kind
	case protoreflect.Sint32Kind:
		return protoreflect.Sint64Kind
	case protoreflect.Sfixed32Kind:
		return protoreflect.Fixed32Kind
	case protoreflect.Sfixed64Kind:
		return protoreflect.Fixed64Kind
	case protoreflect.StringKind:
		return protoreflect.BytesKind
	}
	return kind
}

func typeName(f protoreflect.FieldDescriptor) string {
	switch {
	case f.IsMap():
		return "a map"
	case f.Message() != nil:
		return string(f.Message().FullName())
	}
	return f.Kind().String()
}

// localName leaves out the package, since a type may move to another.
func localName(f protoreflect.FieldDescriptor) string {
	if f.IsMap() {
		return typeName(f)
	}
	return strings.TrimPrefix(typeName(f), string(f.Message().ParentFile().Package())+".")
}

// hasLabel reports whether a field is written with optional, required or repeated.
func hasLabel(f protoreflect.FieldDescriptor) bool {
	return f.IsList() || f.HasOptionalKeyword() || f.Syntax() == protoreflect.Proto2 && f.ContainingOneof() == nil
}

func (c *comparison) field(r, w protoreflect.FieldDescriptor) error {
	kind := family(r.Kind())
	switch {
	case kind != family(w.Kind()) || r.Message() != nil && localName(r) != localName(w):
		return fmt.Errorf("written as %s, read as %s", typeName(w), typeName(r))
	case r.Message() != nil:
		c.add(r.Message(), w.Message())
	case kind == protoreflect.BytesKind || r.Cardinality() == w.Cardinality():
	// A single number skips a packed list, whatever its label.
	case hasLabel(r) && hasLabel(w) || w.IsList():
		return fmt.Errorf("a number that is %v for the writer is %v for the reader", w.Cardinality(), r.Cardinality())
	}
	return nil
}
