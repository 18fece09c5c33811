package kafkawire

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"testing"

	"github.com/pierrec/lz4/v4"
)

// One batch that Java cannot read would stop every Java consumer of its partition.
func TestOnlyLZ4ThatJavaReadsIsTaken(t *testing.T) {
	plain := []byte(sampleBatch()[BatchHeaderBytes:])
	frame := func(data []byte, options ...lz4.Option) []byte {
		var out bytes.Buffer
		w := lz4.NewWriter(&out)
		err := w.Apply(append(options, lz4.BlockSizeOption(lz4.Block64Kb))...)
		_, writeErr := w.Write(data)
		if err := errors.Join(err, writeErr, w.Close()); err != nil {
			t.Fatal(err)
		}
		return out.Bytes()
	}
	bare, summed := frame(plain, lz4.ChecksumOption(false)), frame(plain)
	withHeader := func(header string) []byte {
		data, _ := hex.DecodeString(header)
		return append(data, bare[7:]...)
	}

	for name, tc := range map[string]struct {
		payload []byte
		want    error
	}{
		"independent blocks":   {withHeader("04224d18604082"), nil},
		"every optional field": {frame(plain, lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(plain)))), nil},
		"linked blocks":        {withHeader("04224d184040c0"), ErrInvalidBatch},
		"the legacy format":    {frame(plain, lz4.LegacyOption(true)), ErrInvalidBatch},
		"a skippable frame":    {withHeader("502a4d180000000004224d18604082"), ErrInvalidBatch},
		"two frames":           {append(frame(plain[:100]), frame(plain[100:])...), ErrInvalidBatch},
		"no end mark":          {bare[:len(bare)-4], ErrInvalidBatch},
		"no promised checksum": {summed[:len(summed)-4], ErrInvalidBatch},
		"just a magic number":  {bare[:4], ErrInvalidBatch},
	} {
		if _, err := withPayload(LZ4, tc.payload).Validate(anything); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", name, err, tc.want)
		}
	}
}

func TestDecompressedBound(t *testing.T) {
	random := make([]byte, 1<<20)
	rand.Read(random)
	for _, value := range [][]byte{nil, random, make([]byte, 1<<20)} {
		plain := BuildBatch(nil, NoProducer, Record{Value: value})
		for codec := range Zstd + 1 {
			b, err := plain.Recompress(codec, 0)
			if err != nil {
				t.Fatal(err)
			}
			bound, known := b.DecompressedBound()
			size := len(plain) - BatchHeaderBytes
			if known != (codec != Gzip && codec != Zstd) || known && bound < size || codec == LZ4 && bound > size+64<<10 {
				t.Errorf("%d bytes in %s have the bound %d, %v", size, codec, bound, known)
			}
		}
	}
}
