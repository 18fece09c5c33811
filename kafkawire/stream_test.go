package kafkawire

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

var allCodecs = []Codec{Gzip, Snappy, LZ4, Zstd}

func inCodec(t *testing.T, b Batch, codec Codec) Batch {
	t.Helper()
	b, err := b.RecompressWithin(codec, 1<<30, 1<<30)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestStreamJudgesRecordsAsTheWholeReaderDoes(t *testing.T) {
	sound := BuildBatch(nil, NoProducer,
		Record{Timestamp: 5, Key: []byte("key"), Value: []byte("value"), Headers: []RecordHeader{{"a", nil}, {"b", []byte("c")}}},
		Record{Timestamp: 1 << 40, Key: []byte{}}, Record{Timestamp: 1, Value: []byte{}})
	read := func(scan func(int, func(*rawRecord) bool) error, b Batch) (records []Record, ok bool) {
		err := scan(1<<32, func(raw *rawRecord) bool {
			r := b.keyOnly(raw)
			r.Key = slices.Clone(r.Key)
			records = append(records, r)
			return true
		})
		return records, err == nil
	}
	rng, taken := rand.New(rand.NewPCG(1, 2)), 0
	for range 3000 {
		data := slices.Clone(sound[BatchHeaderBytes:])
		at := rng.IntN(len(data))
		switch rng.IntN(4) {
		case 0:
			data = data[:at]
		case 1:
			data = slices.Insert(data, at+1, byte(rng.Uint32()))
		default:
			data[at] = byte(rng.Uint32() >> rng.IntN(32))
		}
		b, err := sound.withRecords(Snappy, data)
		if err != nil {
			t.Fatal(err)
		}
		want, wantOK := read(b.scan, b)
		got, ok := read(b.streamKeys, b)
		if ok != wantOK || !reflect.DeepEqual(got, want) {
			t.Fatalf("%x: the stream gives %v, %v, and the whole reader %v, %v", data, got, ok, want, wantOK)
		}
		if ok {
			taken++
		}
	}
	if taken == 0 {
		t.Error("no batch was valid")
	}
}

func TestBatchesTooLargeToDecompressWhole(t *testing.T) {
	large := make([]byte, MaxWholeBytes+1<<20)
	records := []Record{
		{Offset: 0, Timestamp: 7, Key: []byte("dropped"), Value: []byte("v")},
		{Offset: 1, Timestamp: 8, Key: []byte("large"), Value: large, Headers: []RecordHeader{{"h", []byte("v")}}},
		{Offset: 2, Timestamp: 9, Key: []byte("tombstone")},
	}
	plain := BuildBatch(nil, NoProducer, records...)
	for i, codec := range allCodecs {
		t.Run(codec.String(), func(t *testing.T) {
			b, rules := inCodec(t, plain, codec), anything
			rules.MaxDecompressedBytes = len(plain) - BatchHeaderBytes
			if latest, err := b.Validate(rules); latest != 9 || err != nil {
				t.Errorf("at the limit: timestamp %d, %v", latest, err)
			}
			if _, err := withPayload(codec, b[BatchHeaderBytes:len(b)-1]).Validate(rules); !errors.Is(err, ErrInvalidBatch) {
				t.Errorf("cut short: %v", err)
			}
			rules.MaxDecompressedBytes--
			if _, err := b.Validate(rules); !errors.Is(err, ErrBatchTooLarge) {
				t.Errorf("over the limit: %v", err)
			}
			if _, err := b.RecompressWithin(Uncompressed, len(plain), 1<<20); !errors.Is(err, ErrBatchTooLarge) {
				t.Errorf("a copy that is too large: %v", err)
			}

			b = inCodec(t, b, allCodecs[(i+1)%len(allCodecs)])
			left, err := b.FilterKeys(len(plain), 1<<40, func(r Record) bool { return r.Offset > 0 })
			if err != nil || left.CheckCRC() != nil || !left.HasDeleteHorizon() {
				t.Fatalf("filtering: %v", err)
			}
			var got []Record
			for r, err := range left.Records(len(plain)) {
				if err != nil {
					t.Fatal(err)
				}
				got = append(got, r)
			}
			if !reflect.DeepEqual(got, records[1:]) {
				t.Error("the records that are left differ")
			}
		})
	}
}

func TestKeyTooLargeToHoldIsShownAsItsDigest(t *testing.T) {
	key := make([]byte, MaxWholeBytes+1)
	digest := sha256.Sum256(key)
	plain := BuildBatch(nil, NoProducer, Record{Key: key})
	for _, b := range []Batch{plain, inCodec(t, plain, LZ4)} {
		var shown []byte
		err := b.ScanKeys(1<<30, func(r Record) bool {
			shown = slices.Clone(r.Key)
			return true
		})
		if err != nil || !bytes.Equal(shown, digest[:]) {
			t.Errorf("%v: a key of %d bytes was shown; error %v", b.Codec(), len(shown), err)
		}
	}
}

func TestFilterShowsValuesOfAnySize(t *testing.T) {
	for _, size := range []int{5, MaxWholeBytes + 1} {
		value := bytes.Repeat([]byte("v"), size)
		b := inCodec(t, BuildBatch(nil, NoProducer, Record{Value: []byte("other")}, Record{Offset: 1, Value: value}), LZ4)
		left, err := b.Filter(1<<30, 0, func(r Record) bool { return bytes.Equal(r.Value, value) })
		if err != nil || left.RecordCount() != 1 {
			t.Errorf("a value of %d bytes was not the one kept; error %v", size, err)
		}
	}
}

func TestStreamJudgesCompressedBytesAsTheWholeReaderDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, codec := range allCodecs {
		sound := inCodec(t, sampleBatch(), codec)[BatchHeaderBytes:]
		for range 500 {
			payload := slices.Clone(sound)
			at := rng.IntN(len(payload))
			switch rng.IntN(5) {
			case 0:
				payload = payload[:at]
			case 1:
				payload = append(payload, sound[:at]...)
			case 2:
				payload = append(payload, make([]byte, at%16)...)
			default:
				payload[at] ^= 1 << rng.IntN(8)
			}
			b, all := withPayload(codec, payload), func(*rawRecord) bool { return true }
			wholeErr, streamErr := b.scan(1<<20, all), b.streamKeys(1<<20, all)
			if (wholeErr == nil) != (streamErr == nil) {
				t.Fatalf("%v %x: the stream gives %v, and the whole reader %v", codec, payload, streamErr, wholeErr)
			}
		}
	}
}
