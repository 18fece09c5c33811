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

// ErrUndecided marks a pair of schemas that is not known to be compatible.
var ErrUndecided = errors.New("compatibility cannot be decided")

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

// Schema is a valid schema. Its methods may be called concurrently.
type Schema interface {
	// Identity is the same for two texts that differ only in how they are written.
	Identity() ([]byte, error)
	// Reads returns nil if this schema can read all data written with writer, a
	// schema of the same language. Otherwise it names a field and a reason.
	Reads(writer Schema) error
	// Decode turns what follows a record's schema id into JSON.
	Decode(payload []byte) ([]byte, error)
}

// Budget counts what a record has been decoded to so far.
type Budget struct{ values, textBytes int }

// Spend adds a value that brings this much text from the schema.
func (b *Budget) Spend(textBytes int) error {
	b.values, b.textBytes = b.values+1, b.textBytes+textBytes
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
	if p.bytes += length; p.bytes > MaxPathBytes {
		return 0, fmt.Errorf("the full names of its elements take more than %d MiB together", MaxPathBytes>>20)
	}
	return length, nil
}

// ErrTooDeep refuses nesting past MaxDepth.
var ErrTooDeep = fmt.Errorf("it is nested more than %d levels deep", MaxDepth)
