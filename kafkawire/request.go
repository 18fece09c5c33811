package kafkawire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// MinRequestBytes is the size of the fixed part of a request header.
const MinRequestBytes = 8

// MaxProducePartitions bounds the topics, partitions and tagged fields of one
// Produce, each of which costs far more memory decoded than on the wire.
const MaxProducePartitions = 100_000

// ErrMalformed marks a frame that is not the request it claims to be.
var ErrMalformed = errors.New("malformed request")

// Header is the start of a request frame.
type Header struct {
	Key           kmsg.Key
	Version       int16
	CorrelationID int32
}

// PeekHeader reads the header of a frame of at least MinRequestBytes, given
// without its length prefix.
func PeekHeader(frame []byte) Header {
	return Header{
		Key:           kmsg.Key(binary.BigEndian.Uint16(frame)),
		Version:       int16(binary.BigEndian.Uint16(frame[2:])),
		CorrelationID: int32(binary.BigEndian.Uint32(frame[4:])),
	}
}

// PeekClientID returns the client id in a frame of at least MinRequestBytes, as
// a part of that frame. It is empty if the frame has none, or is cut short.
func PeekClientID(frame []byte) []byte {
	r := kbin.Reader{Src: frame[MinRequestBytes:]}
	return r.Span(max(int(r.Int16()), 0))
}

// RequestBody returns what follows the header in a frame of at least
// MinRequestBytes. It is empty if the API is unknown, or the frame is cut short.
func RequestBody(frame []byte) []byte {
	h := PeekHeader(frame)
	req := h.Key.Request()
	if req == nil {
		return nil
	}
	req.SetVersion(h.Version)
	r := kbin.Reader{Src: frame[MinRequestBytes:]}
	r.Span(max(int(r.Int16()), 0))
	if req.IsFlexible() {
		skipTags(&r)
	}
	return r.Src
}

// PeekShareGroup returns the group of a ShareFetch's frame, or nil if it has none that can be read.
func PeekShareGroup(frame []byte) *string {
	r := kbin.Reader{Src: RequestBody(frame)}
	group := r.CompactNullableBytes()
	if group == nil || !r.Ok() || len(group) > math.MaxInt16 {
		return nil
	}
	return new(string(group))
}

// DecodeRequest decodes a frame given without its length prefix. Byte fields
// of the request alias the frame; strings are copies.
func DecodeRequest(frame []byte) (clientID string, req kmsg.Request, err error) {
	if len(frame) < MinRequestBytes {
		return "", nil, fmt.Errorf("%w: %d bytes cannot hold a header", ErrMalformed, len(frame))
	}
	h := PeekHeader(frame)
	req = h.Key.Request()
	if req == nil || h.Version < 0 || h.Version > req.MaxVersion() {
		return "", nil, fmt.Errorf("%w: unknown API %d version %d", ErrMalformed, h.Key, h.Version)
	}
	req.SetVersion(h.Version)

	r := kbin.Reader{Src: frame[MinRequestBytes:]}
	if n := r.Int16(); n > 0 {
		clientID = string(r.Span(int(n)))
	}
	if req.IsFlexible() {
		skipTags(&r)
	}
	if !r.Ok() {
		return "", nil, fmt.Errorf("%w: %s v%d ends inside its header", ErrMalformed, h.Key.Name(), h.Version)
	}
	if h.Key == kmsg.Produce && !produceIsBounded(r, h.Version) {
		return "", nil, fmt.Errorf("%w: Produce v%d is cut short or names over %d partitions", ErrMalformed, h.Version, MaxProducePartitions)
	}
	if err := req.ReadFrom(r.Src); err != nil {
		return "", nil, fmt.Errorf("%w: %s v%d: %w", ErrMalformed, h.Key.Name(), h.Version, err)
	}
	return clientID, req, nil
}

// skipTags passes over tagged fields and returns how many there were.
func skipTags(r *kbin.Reader) (count int) {
	for n := r.Uvarint(); n > 0 && r.Ok(); n-- {
		r.Uvarint()
		r.Span(int(r.Uvarint()))
		count++
	}
	return count
}

// produceIsBounded walks a Produce body without allocating. Produce is the one
// request that may be large, so its size alone does not bound its decoding.
func produceIsBounded(r kbin.Reader, version int16) bool {
	flexible := version >= 9
	elements := 0
	arrayLen := func() (n int32) {
		if flexible {
			n = r.CompactArrayLen()
		} else {
			n = r.ArrayLen()
		}
		elements += max(int(n), 0)
		return n
	}
	skipString := func() {
		if flexible {
			r.CompactNullableBytes()
		} else {
			r.Span(max(int(r.Int16()), 0))
		}
	}
	endStruct := func() {
		if flexible {
			elements += skipTags(&r)
		}
	}
	ok := func() bool { return r.Ok() && elements <= MaxProducePartitions }

	if version >= 3 {
		skipString()
	}
	r.Span(2 + 4) // Acks and timeout.
	for topics := arrayLen(); topics > 0 && ok(); topics-- {
		if version >= 13 {
			r.Span(16)
		} else {
			skipString()
		}
		for partitions := arrayLen(); partitions > 0 && ok(); partitions-- {
			r.Int32()
			if flexible {
				r.CompactNullableBytes()
			} else {
				r.NullableBytes()
			}
			endStruct()
		}
		endStruct()
	}
	endStruct()
	return ok()
}
