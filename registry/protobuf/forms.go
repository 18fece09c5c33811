package protobuf

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/linker"
	"github.com/jhump/protoreflect/v2/protoprint"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/sluice/sluice/registry/format"
)

func (s *schema) descriptor() *descriptorpb.FileDescriptorProto {
	return protodesc.ToFileDescriptorProto(s.file)
}

var deterministic = proto.MarshalOptions{Deterministic: true}

// LegacyIdentity is the descriptor, less what one compiler writes out and another
// leaves implied. The order of messages counts, since records name them by index.
func (s *schema) LegacyIdentity() ([]byte, error) {
	// A round trip makes custom options known fields, however they arrived.
	data, err := proto.Marshal(s.descriptor())
	if err != nil {
		return nil, err
	}
	file := new(descriptorpb.FileDescriptorProto)
	if err := (proto.UnmarshalOptions{Resolver: linker.ResolverFromFile(s.file)}).Unmarshal(data, file); err != nil {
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

func (s *schema) LookupKey() ([]byte, error) { return s.LegacyIdentity() }

func (s *schema) Text(form format.Form) (string, error) {
	file := s.descriptor()
	if form == format.Serialized {
		data, err := deterministic.Marshal(file)
		return base64.StdEncoding.EncodeToString(data), err
	}
	var l layout
	for i := range s.file.Messages().Len() {
		l.message([]int32{fileMessages, int32(i)}, s.file.Messages().Get(i))
	}
	file.SourceCodeInfo = &descriptorpb.SourceCodeInfo{Location: l}
	placed, err := protodesc.NewFile(file, linker.ResolverFromFile(s.file))
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = (&protoprint.Printer{Compact: true, ForceFullyQualifiedNames: true}).PrintProtoFile(placed, &text)
	return text.String(), err
}

// Field numbers in descriptor.proto, of which source locations are made.
const (
	fileMessages  = 4
	messageFields = 2
	messageNested = 3
	messageOneofs = 8
)

// layout gives elements the lines in whose order they are printed. A map or a
// group declares a nested message where its field stands, so fields and messages
// must interleave for each message to keep its index.
type layout []*descriptorpb.SourceCodeInfo_Location

func (l *layout) place(path []int32, more ...int32) []int32 {
	path = slices.Concat(path, more)
	*l = append(*l, &descriptorpb.SourceCodeInfo_Location{Path: path, Span: []int32{int32(len(*l) + 1), 0, 1}})
	return path
}

func (l *layout) message(path []int32, m protoreflect.MessageDescriptor) {
	l.place(path)
	next := 0
	nestedUpTo := func(end int) {
		for ; next < end; next++ {
			l.message(slices.Concat(path, []int32{messageNested, int32(next)}), m.Messages().Get(next))
		}
	}
	for i := range m.Fields().Len() {
		field := m.Fields().Get(i)
		if (field.IsMap() || field.Kind() == protoreflect.GroupKind) && field.Message().Parent() == m {
			nestedUpTo(field.Message().Index() + 1)
		}
		if oneof := field.ContainingOneof(); oneof != nil && oneof.Fields().Get(0) == field {
			l.place(path, messageOneofs, int32(oneof.Index()))
		}
		l.place(path, messageFields, int32(i))
	}
	nestedUpTo(m.Messages().Len())
}
