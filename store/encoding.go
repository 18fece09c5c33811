package store

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"
)

var (
	be         = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// appendChecksum closes b with the checksum of its bytes from start on.
func appendChecksum(b []byte, start int) []byte { return be.AppendUint32(b, checksum(b[start:])) }

// checksumHolds reports whether b ends with the checksum of the rest of it.
func checksumHolds(b []byte) bool {
	return len(b) >= 4 && be.Uint32(b[len(b)-4:]) == checksum(b[:len(b)-4])
}

// encoder writes the fields of journal entries and checkpoints: numbers as
// zigzag varints, and bytes behind their length.
type encoder []byte

func (e *encoder) ints(values ...int64) {
	for _, v := range values {
		*e = binary.AppendVarint(*e, v)
	}
}

func (e *encoder) flag(set bool) {
	if set {
		e.ints(1)
	} else {
		e.ints(0)
	}
}

func (e *encoder) bytes(b []byte) {
	e.ints(int64(len(b)))
	*e = append(*e, b...)
}

func (e *encoder) string(s string) {
	e.ints(int64(len(s)))
	*e = append(*e, s...)
}

func (e *encoder) config(m map[string]string) {
	e.ints(int64(len(m)))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		e.string(key)
		e.string(m[key])
	}
}

// decoder mirrors encoder. After a field fails, bad is set and the rest are zero.
type decoder struct {
	data []byte
	bad  bool
}

func (d *decoder) int() int64 {
	v, n := binary.Varint(d.data)
	if n <= 0 {
		*d = decoder{bad: true}
		return 0
	}
	d.data = d.data[n:]
	return v
}

func (d *decoder) ints(into ...*int64) {
	for _, v := range into {
		*v = d.int()
	}
}

func (d *decoder) flag() bool { return d.int() == 1 }

// count reads how many items follow, each of at least one byte.
func (d *decoder) count() int {
	n := d.int()
	if n < 0 || n > int64(len(d.data)) {
		*d = decoder{bad: true}
		return 0
	}
	return int(n)
}

// bytes aliases the input.
func (d *decoder) bytes() []byte {
	n := d.count()
	b := d.data[:n:n]
	d.data = d.data[n:]
	return b
}

func (d *decoder) string() string { return string(d.bytes()) }

func (d *decoder) topicID() (id TopicID) {
	copy(id[:], d.bytes())
	return id
}

func (d *decoder) config() map[string]string {
	m := map[string]string{}
	for range d.count() {
		key := d.string()
		m[key] = d.string()
	}
	return m
}
