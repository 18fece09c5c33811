package protobuf

import (
	"encoding/base64"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/sluice/sluice/registry/format"
)

// descriptor returns the schema's with its real imports, and with its custom options as known fields.
func (s *schema) descriptor() (*descriptorpb.FileDescriptorProto, error) {
	file := protodesc.ToFileDescriptorProto(s.file)
	file.Dependency, file.PublicDependency = s.names.file.Dependency, s.names.file.PublicDependency
	data, err := proto.Marshal(file)
	if err != nil {
		return nil, err
	}
	types, err := s.types()
	if err != nil {
		return nil, err
	}
	file = new(descriptorpb.FileDescriptorProto)
	return file, proto.UnmarshalOptions{Resolver: types}.Unmarshal(data, file)
}

var deterministic = proto.MarshalOptions{Deterministic: true}

// LegacyIdentity is the descriptor, less what one compiler writes out and another
// leaves implied. The order of messages counts, since records name them by index.
func (s *schema) LegacyIdentity() ([]byte, error) {
	file, err := s.descriptor()
	if err != nil {
		return nil, err
	}
	for _, service := range file.Service {
		for _, method := range service.Method {
			if proto.Size(method.Options) == 0 {
				method.Options = nil
			}
		}
	}
	return deterministic.Marshal(file)
}

func (s *schema) LookupKey() ([]byte, error) {
	text, err := s.Text(format.Canonical)
	return []byte(text), err
}

// outline reads the text again, so the caller may change what it gets.
func (s *schema) outline() (*outline, error) {
	text := s.text
	if IsSerialized(text) {
		var err error
		text, err = descriptorAsText(text)
		if err != nil {
			return nil, fmt.Errorf("it cannot be written as a .proto file: %s", withoutRootName.Replace(err.Error()))
		}
	}
	tree, err := readTree(rootName, text, format.Lenient)
	if err != nil {
		return nil, err
	}
	return outlineOfText(tree), nil
}

func descriptorAsText(encoded string) (string, error) {
	file, err := readDescriptor(encoded)
	if err != nil {
		return "", err
	}
	text, err := new(printer).print(outlineOfDescriptor(file))
	if err != nil {
		return "", err
	}
	// A descriptor can hold what no text can, such as very deep nesting.
	_, err = readText(rootName, text, format.Lenient)
	return text, err
}

func (s *schema) Text(form format.Form) (string, error) {
	if form == format.Serialized && IsSerialized(s.text) {
		return s.text, nil
	}
	o, err := s.outline()
	if err != nil {
		return "", err
	}
	switch form {
	case format.Serialized:
		return s.serialize(o)
	case format.Normalized:
		normalizer{s.names.find}.file(o)
	}
	p := printer{plain: form == format.WithoutExtensions}
	text, err := p.print(o)
	return unmark.Replace(text), err
}

// serialize leaves out what linking has added to the text, so that the descriptor
// has the same canonical form.
func (s *schema) serialize(o *outline) (string, error) {
	file, err := s.descriptor()
	if err != nil {
		return "", err
	}
	if slices.Equal(s.names.added, []string{metaPath}) {
		file.Dependency = file.Dependency[:len(file.Dependency)-1]
	}
	hasJSONName := map[string]bool{}
	o.eachField(o.pkg, func(fullName string, f *field) {
		hasJSONName[fullName] = slices.ContainsFunc(f.options, func(o option) bool { return o.path[0] == "json_name" })
	})
	eachElement(file, func(scope string, element proto.Message) {
		switch element := element.(type) {
		case *descriptorpb.FieldDescriptorProto:
			if !hasJSONName[join(scope, element.GetName())] && element.GetJsonName() == impliedJSONName(element.GetName()) {
				element.JsonName = nil
			}
		case *descriptorpb.DescriptorProto:
			if s.mapsComeLast() {
				element.NestedType = mapsLast(element.NestedType, func(m *descriptorpb.DescriptorProto) bool { return m.GetOptions().GetMapEntry() })
			}
		}
	})
	data, err := deterministic.Marshal(file)
	return base64.StdEncoding.EncodeToString(data), err
}

func mapsLast[T any](messages []T, isMapEntry func(T) bool) []T {
	var declared, entries []T
	for _, m := range messages {
		if isMapEntry(m) {
			entries = append(entries, m)
		} else {
			declared = append(declared, m)
		}
	}
	return append(declared, entries...)
}
