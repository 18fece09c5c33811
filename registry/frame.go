package registry

import (
	"encoding/binary"
	"slices"
)

// Field is the part of a record that a schema describes.
type Field string

// The fields.
const (
	Key   Field = "key"
	Value Field = "value"
)

// Header returns the name of the record header in which serializers may name the field's schema.
func (f Field) Header() string { return "__" + string(f) + "_schema_id" }

// Subject returns the subject under which serializers register a topic's schemas by default.
func (f Field) Subject(topic string) string { return topic + "-" + string(f) }

// Frame is a key or value as one of Confluent's serializers wrote it. It has an ID or a GUID.
type Frame struct {
	ID   int32
	GUID string
	// Payload starts, for Protobuf, with the indexes of its message type.
	Payload []byte
}

// Unframe finds the schema's name in the header's value, if there is one, and
// otherwise at the start of data. The result may share memory with data.
//
//	0, a big-endian int32 id    [indexes]  payload
//	1, the 16 bytes of a GUID   [indexes]  payload
//
// A header holds all but the payload.
func Unframe(header, data []byte) (f Frame, ok bool) {
	if data == nil {
		return f, false
	}
	framed := data
	if header != nil {
		framed = header
	}
	n := nameBytes(framed)
	switch {
	case n == 0:
		return f, false
	case framed[0] == 0:
		f = Frame{ID: int32(binary.BigEndian.Uint32(framed[1:])), Payload: framed[n:]}
	default:
		f = Frame{GUID: formatGUID(framed[1:]), Payload: framed[n:]}
	}
	if header != nil {
		f.Payload = slices.Concat(f.Payload, data)
	}
	return f, true
}

// Framed puts a schema's id before a payload, as serializers do by default.
func Framed(id int32, payload []byte) []byte {
	framed := make([]byte, 1, 1+4+len(payload))
	return append(binary.BigEndian.AppendUint32(framed, uint32(id)), payload...)
}

// nameBytes returns the length of the magic byte and the id or GUID that start framed, or 0.
func nameBytes(framed []byte) int {
	switch {
	case len(framed) >= 1+4 && framed[0] == 0:
		return 1 + 4
	case len(framed) >= 1+guidBytes && framed[0] == 1:
		return 1 + guidBytes
	}
	return 0
}
