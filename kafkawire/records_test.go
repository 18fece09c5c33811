package kafkawire

import (
	"errors"
	"testing"
)

func TestDecodedHeadersCountAgainstTheLimit(t *testing.T) {
	const headers = MaxWholeBytes/decodedHeaderBytes + 1
	b := inCodec(t, BuildBatch(nil, NoProducer, Record{}, Record{Offset: 1, Headers: make([]RecordHeader, headers)}), Zstd)
	read := func(limit int) (count int, err error) {
		for _, err := range b.Records(limit) {
			if err != nil {
				return count, err
			}
			count++
		}
		return count, nil
	}
	if count, err := read(MaxWholeBytes); count != 1 || !errors.Is(err, ErrBatchTooLarge) {
		t.Errorf("past the limit: %d records, error %v", count, err)
	}
	if count, err := read(headers * decodedHeaderBytes); count != 2 || err != nil {
		t.Errorf("at the limit: %d records, error %v", count, err)
	}
}
