package kafkawire

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// FuzzRequest checks that a frame is refused, or decodes to a request that
// survives being encoded and decoded again.
func FuzzRequest(f *testing.F) {
	encode := func(req kmsg.Request) []byte { return kmsg.NewRequestFormatter().AppendRequest(nil, req, 1)[4:] }
	for key := range int16(kmsg.MaxKey + 1) {
		if req := kmsg.RequestForKey(key); req != nil {
			req.SetVersion(req.MaxVersion())
			f.Add(encode(req))
		}
	}
	for _, version := range []int16{3, 9, 13} {
		f.Add(encode(&kmsg.ProduceRequest{Version: version, Topics: []kmsg.ProduceRequestTopic{
			{Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: []byte("records")}}},
		}}))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		_, req, err := DecodeRequest(frame)
		// The first version of ControlledShutdown has a header of its own.
		if err != nil || kmsg.Key(req.Key()) == kmsg.ControlledShutdown {
			return
		}
		if _, _, err := DecodeRequest(encode(req)); err != nil {
			t.Fatalf("%#v does not decode once encoded: %v", req, err)
		}
	})
}

// FuzzBatch checks that whatever passes validation can be read, recompressed and
// compacted without losing a record. The checksum is made to fit.
func FuzzBatch(f *testing.F) {
	const limit = 1 << 20
	plain := BuildBatch(nil, Producer{ID: 7, Transactional: true},
		Record{Timestamp: 5, Key: []byte("key"), Value: bytes.Repeat([]byte("value"), 9), Headers: []RecordHeader{{Key: "h"}}},
		Record{Timestamp: 3})
	for codec := range Zstd + 1 {
		b, err := plain.Recompress(codec, limit)
		if err != nil {
			f.Fatal(err)
		}
		f.Add([]byte(b))
	}
	f.Add([]byte(BuildMarker(7, 1, true, 0, 5)))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _, _ = NextBatch(data)
		if len(data) < BatchHeaderBytes {
			return
		}
		Batch(data).seal()
		b, err := SoleBatch(data)
		if err != nil {
			return
		}
		b.Marker()
		if _, err := b.Validate(Rules{MaxDecompressedBytes: limit, MinTimestamp: math.MinInt64, MaxTimestamp: math.MaxInt64}); err != nil {
			return
		}
		if bound, known := b.DecompressedBound(); known {
			if data, _ := b.Codec().decompress(b[BatchHeaderBytes:], limit); len(data) > bound {
				t.Fatalf("%d bytes came of a bound of %d", len(data), bound)
			}
		}
		read := func(b Batch, err error) (records []Record) {
			if err != nil || b.CheckCRC() != nil {
				t.Fatalf("a valid batch could not be rewritten: %v", err)
			}
			for r, err := range b.Records(limit) {
				if err != nil {
					t.Fatalf("a valid batch could not be read: %v", err)
				}
				records = append(records, r)
			}
			return records
		}
		same := func(a, b Record) bool {
			return a.Offset == b.Offset && a.Timestamp == b.Timestamp && bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) && len(a.Headers) == len(b.Headers)
		}
		want := read(b, nil)
		if len(want) != int(b.RecordCount()) {
			t.Fatalf("read %d of %d records", len(want), b.RecordCount())
		}
		if got := read(b.Recompress(Snappy, limit)); !slices.EqualFunc(got, want, same) {
			t.Fatalf("recompressed to %v, want %v", got, want)
		}
		if got := read(b.Filter(limit, 1000, func(r Record) bool { return r.Offset > 0 })); !slices.EqualFunc(got, want[1:], same) {
			t.Fatalf("filtered to %v, want %v", got, want[1:])
		}
	})
}
