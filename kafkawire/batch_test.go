package kafkawire

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var sampleRecords = []Record{
	{Offset: 0, Timestamp: 1 << 41, Key: nil, Value: []byte{}},
	{Offset: 1, Timestamp: 5, Key: []byte{}, Value: nil, Headers: []RecordHeader{{"b", []byte("1")}, {"", nil}, {"b", []byte{}}}},
	{Offset: 2, Timestamp: 1<<41 + 1<<33, Key: []byte("k"), Value: bytes.Repeat([]byte("value"), 30_000)},
}

var anything = Rules{MaxDecompressedBytes: 1 << 20, MinTimestamp: math.MinInt64, MaxTimestamp: math.MaxInt64}

func sampleBatch() Batch { return BuildBatch(nil, NoProducer, sampleRecords...) }

func collect(t *testing.T, b Batch) (records []Record) {
	t.Helper()
	for r, err := range b.Records(1 << 20) {
		if err != nil {
			t.Fatal(err)
		}
		records = append(records, r)
	}
	return records
}

func TestBuildBatchAgreesWithKmsg(t *testing.T) {
	var want []byte
	for i, r := range sampleRecords {
		k := kmsg.Record{TimestampDelta64: r.Timestamp - sampleRecords[0].Timestamp, OffsetDelta: int32(i), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			k.Headers = append(k.Headers, kmsg.Header{Key: h.Key, Value: h.Value})
		}
		k.Length = int32(len(k.AppendTo(nil)) - 1)
		want = k.AppendTo(want)
	}
	b := BuildBatch(nil, Producer{ID: 7, Epoch: 8, BaseSequence: 9, Transactional: true}, sampleRecords...)
	var got kmsg.RecordBatch
	if err := got.ReadFrom(b); err != nil || !bytes.Equal(got.Records, want) || len(b) != BatchSize(sampleRecords...) ||
		got.ProducerID != 7 || got.ProducerEpoch != 8 || got.FirstSequence != 9 || got.Attributes != 0x10 || got.MaxTimestamp != 1<<41+1<<33 {
		t.Fatalf("error %v, or a field differs", err)
	}
}

func TestBothFormsOfDecoding(t *testing.T) {
	data := sampleBatch()[BatchHeaderBytes:]
	stored, err := DecodeStoredRecords(data)
	if want := (StoredRecord{1, 5 - 1<<41, []byte{}, nil, sampleRecords[1].Headers}); err != nil || len(stored) != 3 || !reflect.DeepEqual(stored[1], want) {
		t.Fatalf("error %v, or the stored form differs", err)
	}
	absolute, err := DecodeRecords(data, 1<<40, 1<<41)
	want := slices.Clone(sampleRecords)
	for i := range want {
		want[i].Offset += 1 << 40
	}
	if err != nil || !reflect.DeepEqual(absolute, want) {
		t.Fatalf("error %v, or the absolute form differs", err)
	}
	for name, bad := range map[string][]byte{
		"a byte after the last record": append(slices.Clone(data), 0),
		"a byte inside a record":       {14, 0, 0, 0, 1, 1, 0, 0},
		"cut short":                    data[:len(data)-1],
		"a null header key":            {16, 0, 0, 0, 1, 1, 2, 1, 1},
		"a negative header count":      {12, 0, 0, 0, 1, 1, 1},
	} {
		_, storedErr := DecodeStoredRecords(bad)
		if _, err := DecodeRecords(bad, 0, 0); !errors.Is(err, ErrInvalidBatch) || !errors.Is(storedErr, ErrInvalidBatch) {
			t.Errorf("%s: %v and %v", name, err, storedErr)
		}
	}
}

// withPayload swaps in records that another library compressed.
func withPayload(codec Codec, payload []byte) Batch {
	b := append(sampleBatch()[:BatchHeaderBytes], payload...)
	b[crcEnd+1] |= byte(codec)
	b.seal()
	return b
}

func TestCodecsAgainstFranzGo(t *testing.T) {
	plain := []byte(sampleBatch()[BatchHeaderBytes:])
	for codec, option := range map[Codec]kgo.CompressionCodec{
		Gzip: kgo.GzipCompression(), Snappy: kgo.SnappyCompression(), LZ4: kgo.Lz4Compression(), Zstd: kgo.ZstdCompression(),
	} {
		t.Run(codec.String(), func(t *testing.T) {
			compressor, _ := kgo.DefaultCompressor(option)
			payload, _ := compressor.Compress(new(bytes.Buffer), plain)
			ours, err := sampleBatch().Recompress(codec, 0)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := kgo.DefaultDecompressor().Decompress(ours[BatchHeaderBytes:], kgo.CompressionCodecType(codec)); !bytes.Equal(got, plain) {
				t.Fatalf("franz-go cannot read ours: %v", err)
			}
			for _, b := range []Batch{withPayload(codec, payload), ours} {
				rules := anything
				rules.MaxDecompressedBytes = len(plain)
				if _, err := b.Validate(rules); err != nil || !reflect.DeepEqual(collect(t, b), sampleRecords) {
					t.Fatalf("error %v, or the records differ", err)
				}
				for _, rules.MaxDecompressedBytes = range []int{len(plain) - 1, 1000} {
					if _, err := b.Validate(rules); !errors.Is(err, ErrBatchTooLarge) {
						t.Fatalf("over a limit of %d: %v", rules.MaxDecompressedBytes, err)
					}
				}
				if _, err := withPayload(codec, b[BatchHeaderBytes:len(b)-20]).Validate(anything); !errors.Is(err, ErrInvalidBatch) {
					t.Fatalf("cut short: %v", err)
				}
			}
		})
	}
	if _, err := withPayload(Snappy, s2.Encode(nil, plain)).Validate(anything); !errors.Is(err, ErrInvalidBatch) { //nolint:staticcheck // It is here to be refused.
		t.Errorf("S2, which only Go consumers could read: %v", err)
	}
}

func TestValidate(t *testing.T) {
	resealed := func(change func(Batch)) func(Batch) Batch {
		return func(b Batch) Batch { change(b); b.seal(); return b }
	}
	for name, tc := range map[string]struct {
		change func(Batch) Batch
		want   error
	}{
		"a flipped bit":       {func(b Batch) Batch { b[100] ^= 1; return b }, ErrCorruptBatch},
		"two batches":         {func(b Batch) Batch { return append(b, b...) }, ErrInvalidBatch},
		"no batch":            {func(Batch) Batch { return nil }, ErrInvalidBatch},
		"magic 1":             {func(b Batch) Batch { b[magicAt] = 1; return b }, ErrInvalidBatch},
		"a base offset":       {func(b Batch) Batch { b.Place(1, 0); return b }, ErrInvalidBatch},
		"a control batch":     {resealed(func(b Batch) { b[crcEnd+1] |= controlFlag }), ErrInvalidBatch},
		"an unknown codec":    {resealed(func(b Batch) { b[crcEnd+1] |= 5 }), ErrInvalidBatch},
		"a wrong last delta":  {resealed(func(b Batch) { b[26]++ }), ErrInvalidBatch},
		"uncounted records":   {resealed(func(b Batch) { b[26]--; b[60]-- }), ErrInvalidBatch},
		"missing records":     {resealed(func(b Batch) { b[26]++; b[60]++ }), ErrInvalidBatch},
		"deltas out of order": {resealed(func(b Batch) { b[BatchHeaderBytes+3] = 2 }), ErrInvalidBatch},
	} {
		b, err := SoleBatch(tc.change(sampleBatch()))
		if err == nil {
			_, err = b.Validate(anything)
		}
		if !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", name, err, tc.want)
		}
	}

	_, err := sampleBatch().Validate(Rules{RequireKeys: true, MinTimestamp: 6, MaxTimestamp: math.MaxInt64})
	if refused, _ := errors.AsType[RecordErrors](err); len(refused) != 2 || refused[0].Index != 0 || !errors.Is(refused[1].Err, ErrInvalidTimestamp) {
		t.Errorf("got %v", err)
	}
}

func TestLogAppendTimeOverridesEveryRecord(t *testing.T) {
	b := sampleBatch()
	b.SetMaxTimestamp(42, true)
	for _, r := range collect(t, b) {
		if err := b.CheckCRC(); err != nil || r.Timestamp != 42 {
			t.Fatalf("timestamp %d, error %v", r.Timestamp, err)
		}
	}
}

func TestSnappyClaimTakesNoMemory(t *testing.T) {
	claims16MiB := []byte{0x80, 0x80, 0x80, 0x08, 0}
	if out, err := appendSnappyBlock(nil, claims16MiB, 32<<20); err == nil || cap(out) > 0 {
		t.Fatalf("got room for %d bytes, and %v", cap(out), err)
	}
}
