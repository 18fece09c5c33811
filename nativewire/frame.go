package nativewire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
)

const (
	// MaxResponseBytes is the protocol's ceiling for a response body.
	MaxResponseBytes = 64 << 20
	// MaxRequestItems bounds the elements of all the lists in one request, each
	// of which costs far more memory decoded than on the wire.
	MaxRequestItems = 100_000
)

var (
	// ErrMalformed marks a body that is not a message.
	ErrMalformed = errors.New("malformed message")
	// ErrTooManyItems marks a request that exceeds MaxRequestItems.
	ErrTooManyItems = fmt.Errorf("its lists hold more than %d items", MaxRequestItems)
)

type message interface{ fields(*codec) }

// Request is a pointer to one of the request structs.
type Request interface {
	message
	requestTag() uint32
}

// Response is a pointer to one of the response structs.
type Response interface {
	message
	responseTag() uint32
}

// A codec escapes through the call to fields, so it is pooled.
var codecs = sync.Pool{New: func() any { return new(codec) }}

func (c *codec) release() {
	*c = codec{}
	codecs.Put(c)
}

// DecodeRequest decodes a frame given without its length prefix. Byte fields
// of the request alias body. Its errors match ErrMalformed.
func DecodeRequest(body []byte) (Request, error) { return decode(body, requests[:], MaxRequestItems) }

// DecodeResponse is DecodeRequest for responses.
func DecodeResponse(body []byte) (Response, error) { return decode(body, responses[:], math.MaxInt) }

func decode[M message](body []byte, table []func() M, items int) (none M, err error) {
	c := codecs.Get().(*codec)
	defer c.release()
	*c = codec{decoding: true, buf: body, items: items}
	tag := c.varint(32)
	if c.err != nil {
		return none, fmt.Errorf("%w: %w", ErrMalformed, c.err)
	}
	if tag >= uint64(len(table)) {
		return none, fmt.Errorf("%w: unknown tag %d", ErrMalformed, tag)
	}
	m := table[tag]()
	m.fields(c)
	if c.err != nil {
		return none, fmt.Errorf("%w: %s: %w", ErrMalformed, name(m), c.err)
	}
	return m, nil
}

// AppendRequest appends a whole frame, with its length prefix, to dst.
func AppendRequest(dst []byte, r Request) []byte { return appendFrame(dst, r.requestTag(), r) }

// AppendResponse appends a whole frame, with its length prefix, to dst.
func AppendResponse(dst []byte, r Response) []byte {
	return appendFrame(slices.Grow(dst, SizeHint(r)), r.responseTag(), r)
}

func appendFrame(dst []byte, tag uint32, m message) []byte {
	c := codecs.Get().(*codec)
	defer c.release()
	c.buf = append(dst, 0, 0, 0, 0)
	c.u32(&tag)
	m.fields(c)
	binary.BigEndian.PutUint32(c.buf[len(dst):], uint32(len(c.buf)-len(dst)-4))
	return c.buf
}

// SizeHint returns the room to have ready for AppendResponse. It is enough for
// the responses that carry records, and for the answer to a publish.
func SizeHint(r Response) int {
	size := 32
	switch r := r.(type) {
	case *Messages:
		for i := range r.Messages {
			size += RecordBytes(r.Messages[i].Key, r.Messages[i].Value, nil)
		}
	case *RecordsRead:
		for i := range r.Partitions {
			p := &r.Partitions[i]
			size += 64 + len(p.Next.Topic) + len(p.Error.Value)
			for j := range p.Records {
				size += RecordBytes(p.Records[j].Key, p.Records[j].Value, p.Records[j].Headers)
			}
		}
	case *JobsTaken:
		for i := range r.Partitions {
			p := &r.Partitions[i]
			size += 64 + len(p.Topic) + len(p.Error.Value)
			for j := range p.Jobs {
				record := &p.Jobs[j].Record
				size += 3 + RecordBytes(record.Key, record.Value, record.Headers)
			}
		}
	}
	return size
}

// RecordBytes is an upper bound for a record's size, in a message or a log.
func RecordBytes(key, value []byte, headers []Header) int {
	size := 36 + len(key) + len(value)
	for _, h := range headers {
		size += 10 + len(h.Key) + len(h.Value)
	}
	return size
}

// IsPublish tells from its tag alone whether a body is one of the requests that
// append records, which are the ones that may run side by side.
func IsPublish(body []byte) bool {
	c := codec{buf: body}
	switch uint32(c.varint(32)) {
	case (*Publish)(nil).requestTag(), (*IdempotentPublish)(nil).requestTag(),
		(*TransactionalPublish)(nil).requestTag(), (*PublishBatch)(nil).requestTag(), (*PublishCompressed)(nil).requestTag():
		return true
	}
	return false
}

var requestNames = func() (names [len(requests)]string) {
	for tag, build := range requests {
		names[tag] = name(build())
	}
	return names
}()

// name spells a message as the protocol does, which writes ID as Id.
func name(m message) string { return strings.Replace(reflect.TypeOf(m).Elem().Name(), "ID", "Id", 1) }

// RequestName returns a request's name in the protocol, such as "Publish".
func RequestName(r Request) string { return requestNames[r.requestTag()] }

// Requests returns an empty request of every kind, in tag order.
func Requests() []Request {
	all := make([]Request, len(requests))
	for tag, build := range requests {
		all[tag] = build()
	}
	return all
}
