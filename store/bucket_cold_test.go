package store

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/store/bucket"
	"github.com/sluice/sluice/store/disk"
)

// slowBucket delays its reads, and counts them.
type slowBucket struct {
	*bucket.Mem
	delay, reads atomic.Int64
}

func (b *slowBucket) ReadAt(ctx context.Context, key string, p []byte, offset int64) (int, error) {
	b.reads.Add(1)
	time.Sleep(time.Duration(b.delay.Load()))
	return b.Mem.ReadAt(ctx, key, p, offset)
}

const (
	coldBatches, coldBatchBytes = 100, 10_000
	// coldPace makes a paced read of a log take ten seconds: each batch is a piece, and costs a request.
	coldPace = coldBatches * requestBytes / 10
)

// openCold returns a running store with an empty log, and then so many evicted ones. It is for a synctest bubble.
func openCold(t *testing.T, evicted int) (*Store, *slowBucket, []*Log) {
	opts, b := tinyOptions(), &slowBucket{Mem: bucket.NewMem()}
	opts.pieceBytes, opts.now, opts.Bucket = coldBatchBytes+500, nil, BucketOptions{Bucket: b}
	s, err := Open(disk.NewMem(), opts)
	mustSucceed(t, err)
	t.Cleanup(func() { mustSucceed(t, s.Close()) })
	mustSucceed(t, s.Apply(t.Context(), &Change{PutTopics: []TopicSpec{{ID: idOf("t"), Name: "t", Partitions: 1 + evicted}}}))
	logs := s.Topic(idOf("t")).Logs
	logs[0].SetPolicy(&Policy{SegmentBytes: 1 << 20, SegmentAge: time.Hour})
	for _, l := range logs[1:] {
		l.SetPolicy(&Policy{SegmentBytes: 20 * coldBatchBytes, SegmentAge: time.Hour, Evictable: true, LocalRetention: -1})
		for range coldBatches {
			mustSucceed(t, s.Apply(t.Context(), appendChange(l, plainBatch(coldBatchBytes))))
		}
		for l.Tiers().LocalStart < coldBatches {
			time.Sleep(time.Second)
		}
	}
	time.Sleep(pacedTime)
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	s.cache.pace.bytesPerSecond = coldPace
	b.delay.Store(int64(30 * time.Millisecond))
	return s, b, logs
}

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// readCold reads the evicted batches of some logs, one from each in turn.
func readCold(t *testing.T, logs ...*Log) {
	for offset := range int64(coldBatches) {
		for _, l := range logs {
			slice, err := l.Read(Query{Offset: offset, MaxBytes: 1, AtLeastOne: true})
			mustSucceed(t, err)
			var sent bytes.Buffer
			_, err = slice.Span.WriteTo(&sent)
			mustSucceed(t, err)
			slice.Span.Release()
		}
	}
}

func TestDownloadsYieldToWritersButGainOnThem(t *testing.T) {
	for name, c := range map[string]struct {
		write       func(logs []*Log) *Change
		least, most time.Duration
	}{
		"beside a writer":        {func(logs []*Log) *Change { return appendChange(logs[0], plainBatch(10)) }, 9 * time.Second, 11 * time.Second},
		"behind a faster writer": {func(logs []*Log) *Change { return appendChange(logs[1], plainBatch(10)) }, 0, 2 * time.Second},
		"beside the server's own writes": {func(logs []*Log) *Change {
			logs[0].SetPolicy(&Policy{SegmentBytes: 1 << 20, SegmentAge: time.Hour, Internal: true})
			return appendChange(logs[0], plainBatch(10))
		}, 0, time.Second / 2},
		"beside commits of no record": {func([]*Log) *Change { return &Change{Records: []Record{{Key: "k", Value: []byte("v")}}} }, 0, time.Second / 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, _, logs := openCold(t, 1)
				var done atomic.Bool
				var writer sync.WaitGroup
				defer writer.Wait()
				defer done.Store(true)
				writer.Go(func() {
					for !done.Load() && s.Apply(t.Context(), c.write(logs)) == nil {
						time.Sleep(10 * time.Millisecond)
					}
				})
				synctest.Wait()
				began := time.Now()
				readCold(t, logs[1])
				if took := time.Since(began); took < c.least || took > c.most {
					t.Errorf("the read took %v, want %v to %v", took, c.least, c.most)
				}
			})
		})
	}
}

func TestDownloadsSlowDownWhileTheyStartLate(t *testing.T) {
	for late, want := range map[time.Duration]time.Duration{
		0: time.Second, promptStart: time.Second, 3 * promptStart: 3 * time.Second, time.Minute: maxSlowdown * time.Second,
	} {
		p := newPace()
		p.noteWrite()
		now, w := p.began, &wantedPiece{piece: piece{length: p.bytesPerSecond}}
		p.noteStart(p.takeTurn(w, now), now.Add(late))
		if got := p.takeTurn(w, now).start.Sub(now); got != want {
			t.Errorf("after a start %v late, the next turn is in %v, want %v", late, got, want)
		}
	}
}

func TestReadersOfEightLogsShareTheMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, b, logs := openCold(t, 8)
		before := b.reads.Load()
		readCold(t, logs[1:]...)
		if reads := b.reads.Load() - before; reads != 8*coldBatches {
			t.Errorf("%d pieces took %d requests", 8*coldBatches, reads)
		}
		// The first readers take more than their share, until they learn of the others.
		if files, _ := s.fs.List(cacheDir); len(files) > coldBatches/2 {
			t.Errorf("%d pieces went to files", len(files))
		}
	})
}

func TestASearchThatWaitsForTheBucketHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _, logs := openCold(t, 1)
		mustSucceed(t, s.Apply(t.Context(), appendChange(logs[0], plainBatch(10))))
		var cold sync.WaitGroup
		defer cold.Wait()
		search := func(l *Log) {
			if found, err := l.FindTime(0); err != nil || found.Offset != 0 {
				t.Errorf("partition %d finds %v: %v", l.partition, found, err)
			}
		}
		for range 2 * downloadPieces {
			cold.Go(func() { search(logs[1]) })
		}
		synctest.Wait()
		if !s.searchMu.TryLock() {
			t.Fatal("a search holds the lock while it waits")
		}
		s.searchMu.Unlock()
		began := time.Now()
		search(logs[0])
		if waited := time.Since(began); waited > 0 {
			t.Errorf("a search of the disk waited %v", waited)
		}
	})
}

func TestSearchesLeaveReadersNoLongWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _, logs := openCold(t, 1)
		mustSucceed(t, s.Apply(t.Context(), appendChange(logs[0], plainBatch(10))))
		// A search reads like this: one piece, and none ahead.
		var searches sync.WaitGroup
		for _, seg := range logs[1].segments[1:] {
			for _, p := range seg.currentPieces() {
				searches.Go(func() { _ = seg.readAt(make([]byte, 1), p.start()) })
			}
		}
		searches.Wait()
		began := time.Now()
		slice, err := logs[1].Read(Query{AtLeastOne: true})
		mustSucceed(t, err)
		slice.Span.Release()
		if waited := time.Since(began); waited > time.Second/2 {
			t.Errorf("after the searches, a read waited %v", waited)
		}
	})
}

func TestASlowReaderKeepsItsReadAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, b, logs := openCold(t, 1)
		slice, err := logs[1].Read(Query{AtLeastOne: true})
		mustSucceed(t, err)
		slice.Span.Release()
		// No batch fits, so the reader stays within one piece.
		linger := func() {
			_, err := logs[1].Read(Query{Offset: 1, MaxBytes: 1})
			mustSucceed(t, err)
			time.Sleep(cachedTime / 10)
		}
		linger()
		before := b.reads.Load()
		for range 30 {
			linger()
		}
		if reads := b.reads.Load() - before; reads > 0 {
			t.Errorf("%d pieces were downloaded again", reads)
		}
	})
}
