package protobuf

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sluice/sluice/registry/format"
)

// A record names a nested message by its index, and serializers count in two ways.
// Python's and Go's count the entry of a map where its field stood in their file.
// Java's counts what the registered text declares, so it skips the entry of a map<>
// field. A canonical text has moved its fields before its messages, and so no longer
// says where they stood.

// looksPerStep is how many descriptors can be looked at for one step of a check.
const looksPerStep = 16

// messageAt reads the path to the record's message: a count and then that many
// indexes, all zigzag varints. An empty path means the first message. Where it can
// mean several, the first that has all of the record's fields is taken. The search is
// charged to effort, for the caller to act on.
func (s *schema) messageAt(payload []byte, effort *format.Effort) (message protoreflect.MessageDescriptor, rest []byte, err error) {
	r := bytes.NewReader(payload)
	count, err := binary.ReadVarint(r)
	if err != nil || count < 0 {
		return nil, nil, errors.New("no message indexes follow the schema id")
	}
	var candidates []protoreflect.MessageDescriptor
	for level := range max(count, 1) {
		var index int64
		if count > 0 {
			index, err = binary.ReadVarint(r)
		}
		if level == 0 {
			candidates = s.meantBy(s.file.Messages(), index)
		} else {
			candidates = s.meantWithin(candidates, index, effort)
		}
		if err != nil || len(candidates) == 0 {
			return nil, nil, errors.New("the record's indexes name no message of the schema")
		}
	}
	rest = payload[len(payload)-r.Len():]
	if len(candidates) == 1 {
		return candidates[0], rest, nil
	}
	tags := tagsOf(rest)
	fitting := slices.IndexFunc(candidates, func(m protoreflect.MessageDescriptor) bool {
		effort.Spend(1 + len(tags)*m.Fields().Len()/looksPerStep)
		return hasAll(m, tags)
	})
	return candidates[max(fitting, 0)], rest, nil
}

func (s *schema) meantWithin(parents []protoreflect.MessageDescriptor, index int64, effort *format.Effort) (meant []protoreflect.MessageDescriptor) {
	for _, parent := range parents {
		effort.Spend(parent.Messages().Len() / looksPerStep)
		meant = append(meant, s.meantBy(parent.Messages(), index)...)
	}
	return meant
}

// meantBy returns the messages that an index can mean, with Java's reading first.
func (s *schema) meantBy(messages protoreflect.MessageDescriptors, index int64) (meant []protoreflect.MessageDescriptor) {
	if index < 0 || index >= int64(messages.Len()) {
		return nil
	}
	_, isNested := messages.Get(0).Parent().(protoreflect.MessageDescriptor)
	if !isNested || !s.mapsComeLast() {
		return []protoreflect.MessageDescriptor{messages.Get(int(index))}
	}
	declared := declaredAmong(messages)
	entries := messages.Len() - len(declared)
	for entriesBefore := range entries + 1 {
		if i := int(index) - entriesBefore; i >= 0 && i < len(declared) {
			meant = append(meant, declared[i])
		}
	}
	return meant
}

// declaredAmong leaves out the entries of maps.
func declaredAmong(messages protoreflect.MessageDescriptors) (declared []protoreflect.MessageDescriptor) {
	for i := range messages.Len() {
		if !messages.Get(i).IsMapEntry() {
			declared = append(declared, messages.Get(i))
		}
	}
	return declared
}

// hasReorderedMaps reports whether the text is canonical, and has a map field. Any
// other text is as its producers compiled it.
func (s *schema) hasReorderedMaps() bool {
	o, err := s.outline()
	if err != nil {
		return false
	}
	hasMap := false
	o.eachField(o.pkg, func(_ string, f *field) { hasMap = hasMap || f.key != "" })
	if !hasMap {
		return false
	}
	for _, form := range []format.Form{format.Canonical, format.Normalized} {
		if text, err := s.Text(form); err == nil && text == s.text {
			return true
		}
	}
	return false
}

type tag struct {
	number protowire.Number
	wire   protowire.Type
}

// tagsOf returns those of an encoded message, up to the first fault.
func tagsOf(data []byte) map[tag]bool {
	tags := map[tag]bool{}
	for len(tags) < maxFields {
		number, wire, n := protowire.ConsumeField(data)
		if n < 0 {
			break
		}
		tags[tag{number, wire}] = true
		data = data[n:]
	}
	return tags
}

func hasAll(message protoreflect.MessageDescriptor, tags map[tag]bool) bool {
	for t := range tags {
		field := message.Fields().ByNumber(t.number)
		if field == nil {
			return false
		}
		isPacked := field.IsList() && t.wire == protowire.BytesType
		if !isPacked && t.wire != wireType(field.Kind()) {
			return false
		}
	}
	return true
}

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	}
	return protowire.VarintType
}
