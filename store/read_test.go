package store

import (
	"testing"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/disk"
)

func TestOnlyTheFirstReaderOfAnOffsetSearchesForIt(t *testing.T) {
	const batches, recordsEach = 20, 3
	metered := &meteredFS{FS: disk.NewMem()}
	s := openStepped(t, metered, Options{})
	defer s.close()
	l := s.createLog("t")
	for range batches {
		s.add(l, producerBatch(kafkawire.NoProducer, recordsEach, 100))
	}
	if err := s.flushTails(); err != nil {
		t.Fatal(err)
	}
	for offset := int64(recordsEach); offset < batches*recordsEach; offset++ {
		for reader := range 3 {
			metered.bytes.Store(0)
			slice, err := l.Read(Query{Offset: offset, MaxBytes: 1 << 20})
			if read := metered.bytes.Load(); err != nil || (read > 0) != (reader == 0) {
				t.Fatalf("reader %d of offset %d searched %d bytes: %v", reader, offset, read, err)
			}
			first, err := slice.Span.firstHeader()
			slice.Span.Release()
			if err != nil || first.BaseOffset() != offset-offset%recordsEach {
				t.Fatalf("reader %d of offset %d starts at %d: %v", reader, offset, first.BaseOffset(), err)
			}
		}
	}
}
