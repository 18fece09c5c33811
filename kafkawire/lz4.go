package kafkawire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/pierrec/lz4/v4"
)

// lz4Ratio bounds a block's growth: each byte of a match's length adds at most 255.
const lz4Ratio = 255

var lz4Readers = sync.Pool{New: func() any { return lz4.NewReader(nil) }}

func decodeLZ4(src []byte, limit int) ([]byte, error) {
	if _, err := surveyLZ4(src); err != nil {
		return nil, err
	}
	r := lz4Readers.Get().(*lz4.Reader)
	defer lz4Readers.Put(r)
	r.Reset(bytes.NewReader(src))
	return readAll(r, len(src), limit)
}

// surveyLZ4 takes one frame of independent blocks, and returns the most that it can
// yield. The library also reads linked blocks, runs of frames and other kinds of
// frame, which Java consumers cannot.
func surveyLZ4(src []byte) (bound int, err error) {
	const (
		contentChecksum, contentSize, blockChecksums, independent, version1 = 0x04, 0x08, 0x10, 0x20, 0x40
		uncompressedBlock                                                   = 1 << 31
	)
	if len(src) < 7 || string(src[:4]) != "\x04\x22\x4d\x18" {
		return 0, errors.New("not a standard frame")
	}
	flags, blockDescriptor := src[4], src[5]
	if flags&independent == 0 {
		return 0, errors.New("the frame has linked blocks; compress with independent ones")
	}
	if flags&^(contentChecksum|contentSize|blockChecksums) != version1|independent || blockDescriptor&^0x30 != 0x40 {
		return 0, errors.New("the frame has a dictionary, or an unknown version, flag or block size")
	}
	fieldBytes := func(flag byte, n int64) int64 {
		if flags&flag == 0 {
			return 0
		}
		return n
	}
	end, blockBytes := 7+fieldBytes(contentSize, 8), int64(1)<<(8+2*(blockDescriptor>>4))
	for {
		if end+4 > int64(len(src)) {
			return 0, io.ErrUnexpectedEOF
		}
		header := binary.LittleEndian.Uint32(src[end:])
		size := int64(header &^ uncompressedBlock)
		end += 4
		if size == 0 {
			break
		}
		end += size + fieldBytes(blockChecksums, 4)
		if header&uncompressedBlock == 0 {
			size = min(lz4Ratio*size, blockBytes)
		}
		bound += int(size)
	}
	if end+fieldBytes(contentChecksum, 4) != int64(len(src)) {
		return 0, errors.New("the frame does not end where the batch does")
	}
	return bound, nil
}
