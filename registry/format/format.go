// Package format holds what the schema languages have in common: their input,
// what the registry asks of a parsed schema, and the limits on both.
package format

import (
	"errors"
	"fmt"
)

// The limits on one schema.
const (
	// MaxDepth bounds the nesting of brackets in a schema, and of a decoded value.
	MaxDepth = 128
	// MaxNameBytes bounds a name, or a key of a JSON object.
	MaxNameBytes = 1024
	// MaxPathBytes bounds the full names of all elements together. Parsers build
	// each one, so a long name with many children costs their product.
	MaxPathBytes = 16 << 20
)

// The limits on one decoded record. Names are part of the text.
const (
	MaxValues    = 100_000
	MaxTextBytes = 8 << 20
)

var (
	// ErrUndecided marks a pair of schemas that is not known to be compatible.
	ErrUndecided = errors.New("compatibility cannot be decided")
	// ErrTooComplex ends a comparison that has used up its steps.
	ErrTooComplex = fmt.Errorf("%w: the schemas are too complex to compare", ErrUndecided)
)

// Source is the text of a schema, with all that it may refer to. Sources share
// references, but form no cycle.
type Source struct {
	Text       string
	References []Reference
}

// Reference gives a source the name by which another knows it.
type Reference struct {
	Name   string
	Source *Source
}

// Strictness says how much a Parser demands of a text.
type Strictness int

const (
	// Strict is for a schema that is new to every registry.
	Strict Strictness = iota
	// Lenient is for a schema that this registry or another already holds. It
	// overlooks faults that leave the layout of records clear, such as an odd
	// name or a default of the wrong type. It takes all that Strict takes, and
	// gives the same Schema for it.
	Lenient
)

// Parser checks a schema of one language. Its references are stored schemas, and
// so are always read leniently.
type Parser func(*Source, Strictness) (Schema, error)

// Form is a way to write a schema. A language that lacks a form gives Canonical.
type Form int

const (
	// Canonical is the text that Confluent's registry stores and returns. Two
	// texts with the same references are one schema if this form of them is equal.
	Canonical Form = iota
	// Normalized takes the place of Canonical where normalization is asked for.
	// It also fixes the order of whatever has no meaningful order.
	Normalized
	// Resolved is Avro with the types of its references written out.
	Resolved
	// Serialized is a Protobuf file's descriptor, in base64.
	Serialized
	// WithoutExtensions is Protobuf without extensions and custom options.
	WithoutExtensions
)

// Schema is a valid schema. Its methods may be called concurrently.
type Schema interface {
	// Text writes the schema in a form.
	Text(Form) (string, error)
	// LookupKey is equal for two schemas if a lookup of one may find the other
	// although their references differ. For Avro it covers the referenced types,
	// so that a schema that writes them out finds one that refers to them.
	LookupKey() ([]byte, error)
	// LegacyIdentity is what told schemas apart before they were stored in
	// canonical form. Digests of it are on disk, so it must never change.
	LegacyIdentity() ([]byte, error)
	// HasField reports whether a field of this name is at the top: in the outermost
	// Avro record or JSON object, or in a Protobuf message that is not nested.
	HasField(name string) bool
	// Reads returns nil if this schema can read all data written with writer, a
	// schema of the same language. Otherwise it names a field and a reason.
	Reads(writer Schema) error
	// Decode turns what follows a record's schema id into JSON.
	Decode(payload []byte) ([]byte, error)
	// Encoder prepares for the way back. message names a Protobuf message, and is
	// empty for the first one and in the other languages.
	Encoder(message string) (Encoder, error)
	// Checker prepares for checking many records. It is worth keeping.
	Checker() Checker
}

// Encoder turns JSON into what follows a record's schema id, or names a field and what
// is wrong with it. It takes all that Decode gives for a valid record.
type Encoder func(text []byte) (payload []byte, err error)

// ErrNoMessages refuses the name of a message in a language that has none.
var ErrNoMessages = errors.New("only a Protobuf schema has messages to choose from")

// Budget counts what a record has been decoded to so far.
type Budget struct{ values, textBytes int }

// Spend adds a value that brings this much text from the schema.
func (b *Budget) Spend(textBytes int) error {
	b.values++
	return b.SpendText(textBytes)
}

// SpendText adds text from the schema to a value that is counted already.
func (b *Budget) SpendText(textBytes int) error {
	b.textBytes += textBytes
	if b.values > MaxValues || b.textBytes > MaxTextBytes {
		return fmt.Errorf("the record decodes to more than %d values or %d MiB", MaxValues, MaxTextBytes>>20)
	}
	return nil
}

// Paths counts the full names of a schema's elements.
type Paths struct{ bytes int }

// Add counts an element, and returns the length of its full name.
func (p *Paths) Add(parentBytes int, name string) (int, error) {
	if len(name) > MaxNameBytes {
		return 0, fmt.Errorf("the name %.40q... is longer than %d bytes", name, MaxNameBytes)
	}
	length := parentBytes + 1 + len(name)
	p.bytes += length
	if p.bytes > MaxPathBytes {
		return 0, fmt.Errorf("the full names of its elements take more than %d MiB together", MaxPathBytes>>20)
	}
	return length, nil
}

// ErrTooDeep refuses nesting past MaxDepth.
var ErrTooDeep = fmt.Errorf("it is nested more than %d levels deep", MaxDepth)
