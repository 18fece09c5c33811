package kafkawire

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Span is a run of record batches that has not been read into memory.
type Span interface {
	Len() int
	// WriteTo sends the batches, by sendfile where w allows it.
	io.WriterTo
	// Release is called once, whether or not the span was written.
	Release()
}

// PartitionSpan stands in for the RecordBatches of one partition of a Fetch
// response. Topic and TopicID repeat the fields of that partition's topic.
type PartitionSpan struct {
	Topic     string
	TopicID   [16]byte
	Partition int32
	Span
}

// Splice says that a span belongs in a frame before the byte at index At.
type Splice struct {
	At int
	Span
}

// AppendResponse appends a whole frame, with its length prefix, to dst.
func AppendResponse(dst []byte, correlationID int32, resp kmsg.Response) ([]byte, error) {
	start := len(dst)
	dst = kbin.AppendInt32(append(dst, 0, 0, 0, 0), correlationID)
	// A client reads ApiVersions before it knows which headers we speak.
	if resp.IsFlexible() && kmsg.Key(resp.Key()) != kmsg.ApiVersions {
		dst = append(dst, 0)
	}
	dst = resp.AppendTo(dst)
	if dst == nil || len(dst)-start-4 > math.MaxInt32 {
		return nil, fmt.Errorf("%s v%d response has a field too long to encode", kmsg.NameForKey(resp.Key()), resp.GetVersion())
	}
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst, nil
}

// placeholder marks where a span goes while kmsg encodes the rest. It is random
// and never leaves the process, so no record or name can imitate it.
var placeholder = []byte(rand.Text())

// EncodeFetchResponse encodes a frame whose length prefixes count the spans,
// and says where each is to be sent, in order. It modifies resp.
func EncodeFetchResponse(correlationID int32, resp *kmsg.FetchResponse, spans []PartitionSpan) ([]byte, []Splice, error) {
	pending := make(map[PartitionSpan]Span, len(spans))
	for _, s := range spans {
		pending[PartitionSpan{Topic: s.Topic, TopicID: s.TopicID, Partition: s.Partition}] = s.Span
	}
	splices := make([]Splice, 0, len(spans))
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			key := PartitionSpan{Topic: t.Topic, TopicID: t.TopicID, Partition: t.Partitions[i].Partition}
			if span, ok := pending[key]; ok {
				delete(pending, key)
				t.Partitions[i].RecordBatches = placeholder
				splices = append(splices, Splice{Span: span})
			}
		}
	}
	if len(splices) != len(spans) {
		return nil, nil, fmt.Errorf("only %d of %d spans match a partition of the Fetch response", len(splices), len(spans))
	}
	rest, err := AppendResponse(nil, correlationID, resp)
	if err != nil {
		return nil, nil, err
	}

	frame, spanBytes := make([]byte, 0, len(rest)), 0
	for i := range splices {
		before, after, _ := bytes.Cut(rest, placeholder)
		n := splices[i].Len()
		if resp.IsFlexible() {
			frame = kbin.AppendUvarint(append(frame, before[:len(before)-1]...), uint32(n)+1)
		} else {
			frame = kbin.AppendInt32(append(frame, before[:len(before)-4]...), int32(n))
		}
		splices[i].At, rest = len(frame), after
		spanBytes += n
	}
	frame = append(frame, rest...)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4+spanBytes))
	return frame, splices, nil
}

// SizeHint returns the room that a response with records needs, so that encoding
// copies them once. For other responses it is a guess.
func SizeHint(resp kmsg.Response) int {
	size := 128
	switch fetch := resp.(type) {
	case *kmsg.ShareFetchResponse:
		for _, t := range fetch.Topics {
			size += 32
			for i := range t.Partitions {
				size += 64 + len(t.Partitions[i].Records) + 19*len(t.Partitions[i].AcquiredRecords)
			}
		}
	case *kmsg.FetchResponse:
		for _, t := range fetch.Topics {
			size += 32 + len(t.Topic)
			for i := range t.Partitions {
				size += 64 + len(t.Partitions[i].RecordBatches) + 17*len(t.Partitions[i].AbortedTransactions)
			}
		}
	}
	return size
}
