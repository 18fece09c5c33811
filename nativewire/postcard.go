package nativewire

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// Option is a value that may be absent. The zero Option is none.
type Option[T any] struct {
	Value T
	Valid bool
}

// Some returns an Option that holds v.
func Some[T any](v T) Option[T] { return Option[T]{Value: v, Valid: true} }

// Or returns the value, or fallback if there is none.
func (o Option[T]) Or(fallback T) T {
	if o.Valid {
		return o.Value
	}
	return fallback
}

// codec walks a message's fields in postcard's encoding. One walk serves both
// directions, so that a layout is written once. Encoding never modifies the
// message. After a decoding error the input is dropped and the rest is zero.
type codec struct {
	decoding bool
	// buf is the input still to be read, or the output so far.
	buf []byte
	// items is how many more list elements and map pairs may be decoded.
	items int
	err   error
}

var errShort = errors.New("it ends early")

func (c *codec) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.buf = nil
}

// varint reads a number of at most the given width.
func (c *codec) varint(width int) uint64 {
	if len(c.buf) > 0 && c.buf[0] < 0x80 {
		v := c.buf[0]
		c.buf = c.buf[1:]
		return uint64(v)
	}
	v, n := binary.Uvarint(c.buf)
	switch {
	case n == 0:
		c.fail(errShort)
	case n < 0 || n > (width+6)/7 || v>>width != 0:
		c.fail(fmt.Errorf("a number does not fit in %d bits", width))
	default:
		c.buf = c.buf[n:]
		return v
	}
	return 0
}

func (c *codec) take(n uint64) []byte {
	if n > uint64(len(c.buf)) {
		c.fail(errShort)
		return nil
	}
	b := c.buf[:n:n]
	c.buf = c.buf[n:]
	return b
}

func unsigned[T uint16 | uint32 | uint64](c *codec, v *T, width int) {
	if c.decoding {
		*v = T(c.varint(width))
	} else {
		c.buf = binary.AppendUvarint(c.buf, uint64(*v))
	}
}

func signed[T int32 | int64](c *codec, v *T, width int) {
	if c.decoding {
		u := c.varint(width)
		*v = T(int64(u>>1) ^ -int64(u&1))
	} else {
		c.buf = binary.AppendVarint(c.buf, int64(*v))
	}
}

func (c *codec) u16(v *uint16) { unsigned(c, v, 16) }
func (c *codec) u32(v *uint32) { unsigned(c, v, 32) }
func (c *codec) u64(v *uint64) { unsigned(c, v, 64) }
func (c *codec) i32(v *int32)  { signed(c, v, 32) }
func (c *codec) i64(v *int64)  { signed(c, v, 64) }

// raw is a fixed number of bytes with no prefix.
func (c *codec) raw(v []byte) {
	if c.decoding {
		copy(v, c.take(uint64(len(v))))
	} else {
		c.buf = append(c.buf, v...)
	}
}

func (c *codec) bool(v *bool) {
	var b [1]byte
	if *v {
		b[0] = 1
	}
	c.raw(b[:])
	if b[0] > 1 {
		c.fail(fmt.Errorf("a flag is %d, where only 0 and 1 are valid", b[0]))
	} else if c.decoding {
		*v = b[0] == 1
	}
}

func (c *codec) bytes(v *[]byte) {
	if c.decoding {
		*v = c.take(c.varint(64))
	} else {
		c.buf = append(binary.AppendUvarint(c.buf, uint64(len(*v))), *v...)
	}
}

func (c *codec) optBytes(v *[]byte) {
	present := *v != nil
	c.bool(&present)
	if present {
		c.bytes(v)
	}
}

// byteString is bytes on the wire, so any content is valid.
func (c *codec) byteString(v *string) {
	if c.decoding {
		*v = string(c.take(c.varint(64)))
	} else {
		c.buf = append(binary.AppendUvarint(c.buf, uint64(len(*v))), *v...)
	}
}

// str writes only UTF-8, since a peer refuses a whole message for one bad
// string, and names made through Kafka's protocol can hold any bytes.
func (c *codec) str(v *string) {
	if !c.decoding {
		valid := strings.ToValidUTF8(*v, "\uFFFD")
		c.byteString(&valid)
		return
	}
	c.byteString(v)
	if !utf8.ValidString(*v) {
		c.fail(errors.New("a string is not UTF-8"))
	}
}

func (c *codec) optStr(v *Option[string]) { option(c, v, (*codec).str) }
func (c *codec) optU32(v *Option[uint32]) { option(c, v, (*codec).u32) }
func (c *codec) optU64(v *Option[uint64]) { option(c, v, (*codec).u64) }
func (c *codec) strs(v *[]string)         { list(c, v, (*codec).str) }

func option[T any](c *codec, v *Option[T], field func(*codec, *T)) {
	c.bool(&v.Valid)
	if v.Valid {
		field(c, &v.Value)
	}
}

// count writes n, or reads a count. Every element takes at least a byte.
func (c *codec) count(n int) int {
	v := uint64(n)
	c.u64(&v)
	if !c.decoding {
		return n
	}
	switch {
	case v > uint64(len(c.buf)):
		c.fail(errShort)
	case v > uint64(min(c.items, math.MaxInt32)):
		c.fail(ErrTooManyItems)
	default:
		c.items -= int(v)
		return int(v)
	}
	return 0
}

func list[T any](c *codec, v *[]T, element func(*codec, *T)) {
	if n := c.count(len(*v)); c.decoding && n > 0 {
		*v = make([]T, n)
	}
	for i := 0; i < len(*v) && c.err == nil; i++ {
		element(c, &(*v)[i])
	}
}

// layout is a pointer to a struct that can walk its fields.
type layout[T any] interface {
	*T
	fields(*codec)
}

func nested[T any, P layout[T]](c *codec, v *T) { P(v).fields(c) }

func structs[T any, P layout[T]](c *codec, v *[]T) { list(c, v, nested[T, P]) }

// pairs is a map, written in key order so that equal messages have equal bytes.
func pairs[K cmp.Ordered, V any](c *codec, m *map[K]V, key func(*codec, *K), value func(*codec, *V)) {
	n := c.count(len(*m))
	if !c.decoding {
		for _, k := range slices.Sorted(maps.Keys(*m)) {
			v := (*m)[k]
			key(c, &k)
			value(c, &v)
		}
		return
	}
	*m = map[K]V{}
	for ; n > 0 && c.err == nil; n-- {
		var k K
		var v V
		key(c, &k)
		value(c, &v)
		(*m)[k] = v
	}
}
