package protobuf

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sluice/sluice/registry/format"
)

// checker plans a message when a record first names it.
type checker struct {
	schema *schema

	mu      sync.Mutex
	planner planner
}

// Checker returns one that takes what Protobuf's parsers take, unknown fields
// included. It is stricter in one way: they would set a known field aside as unknown
// if it had another wire type, and so lose its value.
func (s *schema) Checker() format.Checker {
	return &checker{schema: s, planner: planner{plans: map[protoreflect.FullName]*messagePlan{}}}
}

// open finds the payload's message, whose indexes are in the header if the id is.
func (c *checker) open(p format.Payload, effort *format.Effort) (protoreflect.MessageDescriptor, []byte, error) {
	if p.Header == nil {
		return c.schema.messageAt(p.Data, effort)
	}
	descriptor, data, err := c.schema.messageAt(slices.Concat(p.Header, p.Data), effort)
	if err == nil && len(data) != len(p.Data) {
		err = errors.New("the header does not end with the message's indexes")
	}
	return descriptor, data, err
}

// RecordName is the full name of the payload's message.
func (c *checker) RecordName(p format.Payload) string {
	descriptor, _, err := c.open(p, new(format.Effort))
	if err != nil {
		return ""
	}
	return fullName(descriptor)
}

func (c *checker) Check(p format.Payload, effort *format.Effort) error {
	descriptor, data, err := c.open(p, effort)
	if err != nil {
		return err
	}
	plan, err := c.planOf(descriptor)
	if err != nil {
		return err
	}
	_, err = plan.check(data, noGroup, 0, effort)
	return err
}

func (c *checker) planOf(descriptor protoreflect.MessageDescriptor) (_ *messagePlan, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.planner.types, err = c.schema.types()
	if err != nil {
		return nil, err
	}
	return c.planner.message(descriptor), nil
}

// noGroup is the number of no field.
const noGroup protowire.Number = 0

// unknownGroup is the plan of a group that the schema does not have.
var unknownGroup = new(messagePlan)

// check reads a message to the end of data, or a group to its closing tag, and
// returns what follows.
func (m *messagePlan) check(data []byte, group protowire.Number, depth int, effort *format.Effort) (rest []byte, err error) {
	if depth > format.MaxDepth {
		return nil, format.ErrTooDeep
	}
	if !effort.Spend(len(m.required)) {
		return nil, format.ErrTooMuchWork
	}
	seen := make([]bool, len(m.required))
	for len(data) > 0 || group != noGroup {
		number, wire, n := protowire.ConsumeTag(data)
		if n < 0 {
			return nil, malformed("a field's tag", n)
		}
		if number > protowire.MaxValidNumber {
			return nil, fmt.Errorf("no field can have the number %d", number)
		}
		data = data[n:]
		if wire == protowire.EndGroupType && number == group {
			break
		}
		field := m.fields[number]
		if field == nil {
			data, err = skipUnknown(data, number, wire, depth, effort)
			if err != nil {
				return nil, err
			}
			continue
		}
		data, err = field.check(data, number, wire, depth, effort)
		if err != nil {
			return nil, format.Under("."+field.name, err)
		}
		if field.requiredAt >= 0 {
			seen[field.requiredAt] = true
		}
	}
	if missing := slices.Index(seen, false); missing >= 0 {
		return nil, format.Under("."+m.required[missing].name, errors.New("it is required, and missing"))
	}
	return data, nil
}

func skipUnknown(data []byte, number protowire.Number, wire protowire.Type, depth int, effort *format.Effort) (rest []byte, err error) {
	if wire == protowire.StartGroupType {
		return unknownGroup.check(data, number, depth+1, effort)
	}
	n := protowire.ConsumeFieldValue(number, wire, data)
	if n < 0 {
		return nil, malformed(fmt.Sprint("the unknown field ", number), n)
	}
	return data[n:], nil
}

func (f *fieldPlan) check(data []byte, number protowire.Number, wire protowire.Type, depth int, effort *format.Effort) (rest []byte, err error) {
	packed := f.packable && wire == protowire.BytesType
	switch {
	case wire != f.wire && !packed:
		return nil, fmt.Errorf("it has wire type %d, and its type, %v, has %d", wire, f.kind, f.wire)
	case wire == protowire.StartGroupType:
		return f.message.check(data, number, depth+1, effort)
	case wire != protowire.BytesType:
		return f.skipNumber(data)
	}
	value, n := protowire.ConsumeBytes(data)
	switch {
	case n < 0:
		return nil, malformed("its value", n)
	case packed:
		for len(value) > 0 && err == nil {
			value, err = f.skipNumber(value)
		}
	case f.message != nil:
		_, err = f.message.check(value, noGroup, depth+1, effort)
	case f.needsUTF8 && !utf8.Valid(value):
		err = errors.New("the string is not UTF-8")
	}
	return data[n:], err
}

func (f *fieldPlan) skipNumber(data []byte) (rest []byte, err error) {
	n := protowire.ConsumeFieldValue(noGroup, f.wire, data)
	if n < 0 {
		return nil, malformed("its value", n)
	}
	return data[n:], nil
}

// malformed words one of protowire's negative lengths.
func malformed(what string, code int) error {
	if errors.Is(protowire.ParseError(code), io.ErrUnexpectedEOF) {
		return fmt.Errorf("the data ends within %s", what)
	}
	return fmt.Errorf("%s is malformed", what)
}
