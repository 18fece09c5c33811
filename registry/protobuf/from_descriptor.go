package protobuf

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/sluice/sluice/registry/format"
)

// descriptorReader makes an outline of a valid descriptor, as Confluent's registry
// does: types keep their full names, a map stays a message with map_entry, and of
// custom options only Confluent's own remain.
type descriptorReader struct{ syntax string }

func outlineOfDescriptor(file *descriptorpb.FileDescriptorProto) *outline {
	r := descriptorReader{file.GetSyntax()}
	o := &outline{syntax: r.syntax, pkg: file.GetPackage(), imports: map[string][]string{}}
	if r.syntax == "editions" {
		o.syntax, o.edition = "", strings.TrimPrefix(file.GetEdition().String(), "EDITION_")
	}
	public := map[int32]string{}
	for _, i := range file.PublicDependency {
		public[i] = "public "
	}
	for i, path := range file.Dependency {
		modifier := public[int32(i)]
		o.imports[modifier] = append(o.imports[modifier], path)
	}
	o.message = *r.message(&descriptorpb.DescriptorProto{NestedType: file.MessageType, EnumType: file.EnumType, Extension: file.Extension})
	o.options = optionsOf(file.Options, "file_meta")
	for _, d := range file.Service {
		s := &service{name: d.GetName(), options: optionsOf(d.Options, "")}
		for _, m := range d.Method {
			s.methods = append(s.methods, &method{
				m.GetName(), m.GetInputType(), m.GetOutputType(), m.GetClientStreaming(), m.GetServerStreaming(), optionsOf(m.Options, ""),
			})
		}
		o.services = append(o.services, s)
	}
	return o
}

func (r descriptorReader) message(d *descriptorpb.DescriptorProto) *message {
	m := &message{name: d.GetName(), options: optionsOf(d.Options, "message_meta")}
	// A group takes its message from here, and the rest are declared by themselves.
	nested := map[string]*message{}
	for _, inner := range d.NestedType {
		nested[inner.GetName()] = r.message(inner)
	}
	oneofs := map[int32]*block{}
	for _, f := range d.Field {
		if f.OneofIndex == nil || f.GetProto3Optional() {
			m.fields = append(m.fields, r.field(f, nested))
			continue
		}
		if oneofs[*f.OneofIndex] == nil {
			oneofs[*f.OneofIndex] = new(block)
		}
		oneofs[*f.OneofIndex].fields = append(oneofs[*f.OneofIndex].fields, r.field(f, nested))
	}
	for i, decl := range d.OneofDecl {
		if oneof := oneofs[int32(i)]; oneof != nil {
			oneof.name, oneof.options = decl.GetName(), optionsOf(decl.Options, "")
			m.oneofs = append(m.oneofs, oneof)
		}
	}
	for _, f := range d.Extension {
		m.extends = append(m.extends, &block{name: f.GetExtendee(), fields: []*field{r.field(f, nested)}})
	}
	m.extends = mergeExtends(m.extends)
	for _, inner := range d.NestedType {
		if declared := nested[inner.GetName()]; declared != nil {
			m.messages = append(m.messages, declared)
		}
	}
	for _, e := range d.EnumType {
		m.enums = append(m.enums, r.enum(e))
	}
	for _, s := range d.ReservedRange {
		m.reserved = append(m.reserved, rangeOf(s.GetStart(), s.GetEnd()-1, int32(protowire.MaxValidNumber)))
	}
	m.reserved = append(m.reserved, r.reservedNames(d.ReservedName)...)
	for _, s := range d.ExtensionRange {
		m.extensions = append(m.extensions, rangeOf(s.GetStart(), s.GetEnd()-1, int32(protowire.MaxValidNumber)))
	}
	return m
}

func rangeOf(first, last, highest int32) ranges {
	s := span{int64(first), int64(last), first != last}
	if last >= highest && s.isRange {
		s.last = toMax
	}
	return ranges{spans: []span{s}}
}

func (r descriptorReader) reservedNames(names []string) (statements []ranges) {
	for _, name := range names {
		if r.syntax != "editions" {
			name = quote(name)
		}
		statements = append(statements, ranges{names: []string{name}})
	}
	return statements
}

func (r descriptorReader) enum(d *descriptorpb.EnumDescriptorProto) *enum {
	e := &enum{name: d.GetName(), options: optionsOf(d.Options, "enum_meta")}
	for _, v := range d.Value {
		e.values = append(e.values, &field{name: v.GetName(), number: int64(v.GetNumber()), options: optionsOf(v.Options, "enum_value_meta")})
	}
	for _, s := range d.ReservedRange {
		e.reserved = append(e.reserved, rangeOf(s.GetStart(), s.GetEnd(), math.MaxInt32))
	}
	e.reserved = append(e.reserved, r.reservedNames(d.ReservedName)...)
	return e
}

func (r descriptorReader) field(d *descriptorpb.FieldDescriptorProto, nested map[string]*message) *field {
	f := &field{typ: d.GetTypeName(), name: d.GetName(), number: int64(d.GetNumber()), options: optionsOf(d.Options, "field_meta")}
	if f.typ == "" {
		f.typ = protoreflect.Kind(d.GetType()).String()
	}
	isProto2 := r.syntax != "proto3" && r.syntax != "editions"
	if isRepeated(d) || d.GetProto3Optional() || isProto2 && d.OneofIndex == nil {
		f.label = protoreflect.Cardinality(d.GetLabel()).String()
	}
	if short := lastName(f.typ); isProto2 && d.GetType() == descriptorpb.FieldDescriptorProto_TYPE_GROUP && nested[short] != nil {
		f.name, f.group = short, nested[short]
		delete(nested, short)
	}
	if d.DefaultValue != nil {
		f.options = append(f.options, option{[]string{"default"}, defaultOf(d)})
	}
	if d.JsonName != nil {
		f.options = append(f.options, option{[]string{"json_name"}, d.GetJsonName()})
	}
	return f
}

func defaultOf(d *descriptorpb.FieldDescriptorProto) any {
	switch d.GetType() {
	case descriptorpb.FieldDescriptorProto_TYPE_STRING:
		return d.GetDefaultValue()
	case descriptorpb.FieldDescriptorProto_TYPE_BYTES: // It is escaped already.
		return word(`"` + d.GetDefaultValue() + `"`)
	}
	return word(d.GetDefaultValue())
}

// optionsOf returns the standard options in the order in which descriptor.proto
// declares them, and then Confluent's option of the given name.
func optionsOf(set proto.Message, metaName string) (options []option) {
	members := membersOf(set.ProtoReflect())
	for _, key := range members.Keys {
		if features, ok := members.Values[key].(*format.Object); ok && key == "features" {
			for _, name := range features.Keys {
				options = append(options, option{[]string{key, name}, features.Values[name]})
			}
			continue
		}
		for _, value := range asList(members.Values[key]) {
			options = append(options, option{[]string{key}, value})
		}
	}
	meta := metaOf(bytesFields(set.ProtoReflect().GetUnknown())[metaNumber])
	if metaName != "" && len(meta.Keys) > 0 {
		options = append(options, option{[]string{"(confluent." + metaName + ")"}, meta})
	}
	return options
}

func membersOf(m protoreflect.Message) *format.Object {
	members := new(format.Object)
	fields := m.Descriptor().Fields()
	for i := 0; m.IsValid() && i < fields.Len(); i++ {
		switch f := fields.Get(i); {
		case !m.Has(f) || f.Name() == "uninterpreted_option":
		case f.IsList():
			for j := range m.Get(f).List().Len() {
				addMember(members, string(f.Name()), []any{valueOf(f, m.Get(f).List().Get(j))})
			}
		default:
			members.Set(string(f.Name()), valueOf(f, m.Get(f)))
		}
	}
	return members
}

func valueOf(f protoreflect.FieldDescriptor, value protoreflect.Value) any {
	switch f.Kind() {
	case protoreflect.StringKind:
		return value.String()
	case protoreflect.MessageKind:
		return membersOf(value.Message())
	case protoreflect.EnumKind:
		if symbol := f.Enum().Values().ByNumber(value.Enum()); symbol != nil {
			return word(symbol.Name())
		}
		return word(strconv.Itoa(int(value.Enum())))
	}
	return word(fmt.Sprint(value.Interface()))
}

// metaNumber is that of each option in confluent/meta.proto.
const metaNumber = 1088

// metaOf reads the parts of a confluent.Meta from the wire, because the order of
// its params is part of the text, and a decoded map has none.
func metaOf(parts []string) *format.Object {
	fields := bytesFields([]byte(strings.Join(parts, "")))
	meta := stringMembers(fields, "doc")
	for _, encoded := range fields[2] {
		entry := bytesFields([]byte(encoded))
		param := &format.Object{Keys: []string{"key", "value"}, Values: map[string]any{"key": last(entry[1]), "value": last(entry[2])}}
		if key := last(entry[1]); key == "precision" || key == "scale" {
			param.Keys = []string{"value", "key"} // Confluent prints just these two so.
		}
		addMember(meta, "params", []any{param})
	}
	for _, tag := range fields[3] {
		addMember(meta, "tags", []any{tag})
	}
	for _, rule := range fields[4] {
		addMember(meta, "rules", []any{stringMembers(bytesFields([]byte(rule)), "name", "doc", "expr", "sql")})
	}
	return meta
}

// stringMembers names the fields from 1 up, and leaves out those that are empty.
func stringMembers(fields map[protowire.Number][]string, names ...string) *format.Object {
	members := new(format.Object)
	for i, name := range names {
		if text := last(fields[protowire.Number(i+1)]); text != "" {
			members.Set(name, text)
		}
	}
	return members
}

func last(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// bytesFields returns the length-delimited fields of a message, up to the first fault.
func bytesFields(data []byte) map[protowire.Number][]string {
	fields := map[protowire.Number][]string{}
	for len(data) > 0 {
		number, wire, length := protowire.ConsumeField(data)
		if length < 0 {
			break
		}
		if wire == protowire.BytesType {
			_, _, tagBytes := protowire.ConsumeTag(data)
			value, _ := protowire.ConsumeString(data[tagBytes:])
			fields[number] = append(fields[number], value)
		}
		data = data[length:]
	}
	return fields
}
