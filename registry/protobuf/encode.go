package protobuf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/sluice/sluice/registry/format"
)

// libraryPrefix starts the library's errors, whose spaces vary on purpose. Its line
// number would be mistaken for that of the record in a file.
var libraryPrefix = regexp.MustCompile(`^proto:\pZ*(?:syntax error\pZ*)?(?:\(line \d+:\d+\):\pZ*)?`)

// Encoder returns one that takes Protobuf's JSON mapping.
func (s *schema) Encoder(name string) (format.Encoder, error) {
	descriptor, err := s.messageNamed(name)
	if err != nil {
		return nil, err
	}
	types, err := s.types()
	if err != nil {
		return nil, err
	}
	indexes, which := s.indexesOf(descriptor), "message "+fullName(descriptor)
	if name == "" && s.file.Messages().Len() > 1 {
		which += " (the first of several, since none was named)"
	}
	return func(text []byte) (_ []byte, err error) {
		defer recoverAsError(&err)
		if err := format.CheckRecord(text); err != nil {
			return nil, err
		}
		message := dynamicpb.NewMessage(descriptor)
		if err := (protojson.UnmarshalOptions{Resolver: types, RecursionLimit: format.MaxDepth + 1}).Unmarshal(text, message); err != nil {
			return nil, fmt.Errorf("%s: %.300s", which, libraryPrefix.ReplaceAllString(err.Error(), ""))
		}
		return proto.MarshalOptions{Deterministic: true}.MarshalAppend(slices.Clone(indexes), message)
	}, nil
}

func fullName(message protoreflect.MessageDescriptor) string {
	return unmark.Replace(string(message.FullName()))
}

// messageNamed takes a full name, or the end of one.
func (s *schema) messageNamed(name string) (protoreflect.MessageDescriptor, error) {
	all := withNested(s.file.Messages())
	if len(all) == 0 {
		return nil, errors.New("the schema has no message")
	}
	if name == "" {
		return all[0], nil
	}
	var matching []protoreflect.MessageDescriptor
	for _, message := range all {
		full := fullName(message)
		if full == strings.TrimPrefix(name, ".") {
			return message, nil
		}
		if strings.HasSuffix(full, "."+name) {
			matching = append(matching, message)
		}
	}
	switch len(matching) {
	case 0:
		return nil, fmt.Errorf("the schema has no message %.100q; it has %.1000s", name, listNames(all))
	case 1:
		return matching[0], nil
	}
	return nil, fmt.Errorf("%.100q may mean any of %.1000s", name, listNames(matching))
}

func withNested(messages protoreflect.MessageDescriptors) (all []protoreflect.MessageDescriptor) {
	for _, message := range declaredAmong(messages) {
		all = append(append(all, message), withNested(message.Messages())...)
	}
	return all
}

func listNames(messages []protoreflect.MessageDescriptor) string {
	names := make([]string, len(messages))
	for i, message := range messages {
		names[i] = fullName(message)
	}
	return strings.Join(names, ", ")
}

// indexesOf writes what messageAt reads. Where serializers differ, it counts as Java's does.
func (s *schema) indexesOf(message protoreflect.MessageDescriptor) []byte {
	var path []int
	for {
		parent, isNested := message.Parent().(protoreflect.MessageDescriptor)
		index := message.Index()
		if isNested && s.mapsComeLast() {
			index = slices.Index(declaredAmong(parent.Messages()), message)
		}
		path = append(path, index)
		if !isNested {
			break
		}
		message = parent
	}
	if slices.Equal(path, []int{0}) {
		return []byte{0}
	}
	indexes := binary.AppendVarint(nil, int64(len(path)))
	for _, index := range slices.Backward(path) {
		indexes = binary.AppendVarint(indexes, int64(index))
	}
	return indexes
}
