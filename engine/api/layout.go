package api

import (
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// An element of a list can take one byte on the wire and hundreds once it has been
// decoded and answered. So a size limit that is high enough for every long name
// does not bound memory, and kmsg cannot be told to stop. A layout says just
// enough about a request's encoding to count its elements first.

// Elements counts the list elements and tagged fields in the body of a request,
// without decoding it. It stops soon after limit, and at the end of a body that is
// cut short. It returns 0 for an API whose size limit alone bounds its memory.
func (r *Row) Elements(key kmsg.Key, version int16, body []byte, limit int) int {
	if r.layout == nil {
		return 0
	}
	req := key.Request()
	req.SetVersion(version)
	c := counter{Reader: kbin.Reader{Src: body}, version: version, flexible: req.IsFlexible(), limit: limit}
	r.layout.skip(&c)
	return c.elements
}

type counter struct {
	kbin.Reader
	version         int16
	flexible        bool
	elements, limit int
}

func (c *counter) goesOn() bool { return c.Ok() && c.elements <= c.limit }

// field passes over one field.
type field func(*counter)

// fields is a structure, which in flexible versions ends with tagged fields.
type fields []field

func (fs fields) skip(c *counter) {
	for _, f := range fs {
		f(c)
	}
	if !c.flexible {
		return
	}
	for tags := c.Uvarint(); tags > 0 && c.goesOn(); tags-- {
		c.Uvarint()
		value := c.Span(int(c.Uvarint()))
		// A tagged field may be a structure, with tagged fields of two bytes each.
		c.elements += 1 + len(value)/2
	}
}

var i8, i16, i32, i64, uuid = fixed(1), fixed(2), fixed(4), fixed(8), fixed(16)

func fixed(bytes int) field { return func(c *counter) { c.Span(bytes) } }

// text is a string, which may be null.
var text field = func(c *counter) {
	if c.flexible {
		c.CompactNullableBytes()
	} else {
		c.Span(max(int(c.Int16()), 0))
	}
}

func list(element field) field {
	return func(c *counter) {
		var length int64
		if c.flexible {
			length = int64(c.Uvarint()) - 1
		} else {
			length = int64(c.Int32())
		}
		// A decoder allocates for the length that is claimed, so that is what counts.
		c.elements += int(min(max(length, 0), math.MaxInt32))
		for ; length > 0 && c.goesOn(); length-- {
			element(c)
		}
	}
}

func structs(element ...field) field { return list(fields(element).skip) }

// optional is a structure that may be null.
func optional(structure ...field) field {
	return func(c *counter) {
		if c.Int8() != -1 {
			fields(structure).skip(c)
		}
	}
}

// from returns the field as one that older versions lack.
func (f field) from(version int16) field {
	return func(c *counter) {
		if c.version >= version {
			f(c)
		}
	}
}

// until returns the field as one that newer versions lack.
func (f field) until(version int16) field {
	return func(c *counter) {
		if c.version <= version {
			f(c)
		}
	}
}
