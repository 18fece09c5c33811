package store

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/disk"
)

func TestBufferedRecordsAreHiddenUntilDurable(t *testing.T) {
	s := openStepped(t, disk.NewMem(), tinyOptions())
	l, acked := s.createLog("t"), false
	s.Submit(&Change{Appends: []Append{{Log: l, Batch: plainBatch(10)}}, Buffered: true, Done: func(err error) { acked = err == nil }})
	s.write()
	if batches, _ := readAll(l); !acked || len(batches) != 0 || !l.HasUnsynced() {
		t.Fatalf("before the sync: acked %v, %d batches visible, unsynced %v", acked, len(batches), l.HasUnsynced())
	}
	s.must(&Change{})
	if batches, _ := readAll(l); len(batches) != 1 || l.HasUnsynced() {
		t.Fatalf("after an empty change: %d batches visible, unsynced %v", len(batches), l.HasUnsynced())
	}
}

func TestDuplicateWaitsUntilItsOriginalMeetsItsTier(t *testing.T) {
	s := openStepped(t, disk.NewMem(), tinyOptions())
	l, p, acked := s.createLog("t"), kafkawire.Producer{ID: 1}, false
	s.Submit(&Change{Appends: []Append{{Log: l, Batch: producerBatch(p, 1, 1)}}, Buffered: true, Done: func(error) {}})
	retry := appendChange(l, producerBatch(p, 1, 1))
	retry.Done = func(error) { acked = true }
	s.Submit(retry)
	s.write()
	if acked {
		t.Fatal("a Sync retry was acknowledged before any sync")
	}
	s.sync()
	if !acked || !retry.Appends[0].Duplicate {
		t.Fatalf("acked %v, outcome %+v", acked, retry.Appends[0])
	}
}

func TestOneSyncCoversManyPartitions(t *testing.T) {
	mem, syncs := disk.NewMem(), 0
	s := openStepped(t, mem, Options{})
	s.must(&Change{PutTopics: []TopicSpec{{ID: idOf("t"), Name: "t", Partitions: 64}}})
	mem.SetHook(func(op disk.Op, _ string) error {
		if op == disk.OpSync || op == disk.OpSyncDir {
			syncs++
		}
		return nil
	})
	for _, l := range s.Topic(idOf("t")).Logs {
		s.Submit(&Change{Appends: []Append{{Log: l, Batch: plainBatch(1024)}}, Done: func(error) {}})
	}
	s.commit()
	if syncs != 1 {
		t.Fatalf("%d syncs", syncs)
	}
}

func TestPreplacedBatchCostsItsCommitNoSegmentSync(t *testing.T) {
	mem := disk.NewMem()
	s := openStepped(t, mem, tinyOptions())
	l := s.createLog("t")
	s.add(l, plainBatch(10))
	first, second := appendChange(l, plainBatch(3000)), appendChange(l, plainBatch(4000))
	s.Preplace(&first.Appends[0])
	s.Preplace(&second.Appends[0])
	s.must(first) // The second claim has overwritten it, and it overwrites the second.
	s.must(second)

	third := appendChange(l, plainBatch(5000))
	s.Preplace(&third.Appends[0])
	mem.SetHook(func(op disk.Op, name string) error {
		if strings.HasPrefix(name, segmentDir) {
			t.Errorf("the commit waited for a %s of %s", op, name)
		}
		return nil
	})
	s.must(third)
	batches, err := readAll(openStepped(t, mem.CutPower(rand.New(rand.NewPCG(1, 1))), tinyOptions()).log("t"))
	if err != nil || len(batches) != 4 || len(batches[1]) > len(batches[2]) {
		t.Fatalf("%d batches after a power cut, error %v", len(batches), err)
	}
}

func TestSequences(t *testing.T) {
	mem := disk.NewMem()
	s := openStepped(t, mem, tinyOptions())
	s.createLog("t")
	for _, step := range []struct {
		name      string
		epoch     int16
		sequence  int32
		records   int
		offset    int64
		duplicate bool
		err       error
	}{
		{name: "an unknown producer starts anywhere", epoch: 1, sequence: math.MaxInt32 - 1, records: 1},
		{name: "the sequence wraps inside a batch", epoch: 1, sequence: math.MaxInt32, records: 2, offset: 1},
		{name: "a gap", epoch: 1, sequence: 2, records: 1, err: ErrOutOfOrderSequence},
		{name: "the next one", epoch: 1, sequence: 1, records: 1, offset: 3},
		{name: "a repeat", epoch: 1, sequence: math.MaxInt32, records: 2, offset: 1, duplicate: true},
		{name: "a lower epoch", epoch: 0, sequence: 2, records: 1, err: ErrStaleEpoch},
		{name: "a higher epoch must start at 0", epoch: 2, sequence: 2, records: 1, err: ErrOutOfOrderSequence},
		{name: "a higher epoch", epoch: 2, sequence: 0, records: 1, offset: 4},
	} {
		c := appendChange(s.log("t"), producerBatch(kafkawire.Producer{ID: 7, Epoch: step.epoch, BaseSequence: step.sequence}, step.records, 1))
		if err, a := s.try(c), &c.Appends[0]; !errors.Is(err, step.err) || a.BaseOffset != step.offset || a.Duplicate != step.duplicate {
			t.Fatalf("%s: offset %d, duplicate %v, error %v", step.name, a.BaseOffset, a.Duplicate, err)
		}
		mem = mem.CutPower(rand.New(rand.NewPCG(1, 1)))
		s = openStepped(t, mem, tinyOptions())
	}
}

func TestFailedSyncIsNeverRetried(t *testing.T) {
	mem := disk.NewMem()
	s := openStepped(t, mem, tinyOptions())
	l := s.createLog("t")
	s.add(l, plainBatch(1))
	mem.SetHook(func(op disk.Op, _ string) error {
		if op == disk.OpSync {
			mem.SetHook(nil)
			return syscall.EIO
		}
		return nil
	})
	for range 2 {
		if err := s.try(appendChange(l, plainBatch(2))); !errors.Is(err, ErrFailed) {
			t.Fatalf("append: %v", err)
		}
		s.resume()
	}
	if batches, err := readAll(l); len(batches) != 1 || err != nil {
		t.Fatalf("%d batches visible, error %v", len(batches), err)
	}

	// The next process finds the failed commit in the cache. If it serves it, it must keep it.
	mem = mem.Kill()
	before := describe(openStepped(t, mem, tinyOptions()).Store)
	if after := describe(openStepped(t, mem.CutPower(rand.New(rand.NewPCG(1, 1))), tinyOptions()).Store); after != before {
		t.Fatalf("served\n%s\nbut kept\n%s", before, after)
	}
}

func TestFullDisk(t *testing.T) {
	for name, valueBytes := range map[string]int{"small batches": 500, "large batches": 5000} {
		t.Run(name, func(t *testing.T) {
			mem := disk.NewMem()
			s := openStepped(t, mem, tinyOptions())
			s.add(s.createLog("hog"), plainBatch(2*probeBytes))
			l, acked := s.createLog("t"), 0
			capacity := mem.Used() + 100<<10
			mem.SetCapacity(capacity)
			var err error
			for ; err == nil; acked++ {
				err = s.try(appendChange(l, plainBatch(valueBytes)))
			}
			acked--
			if !errors.Is(err, ErrUnwritable) || !errors.Is(err, syscall.ENOSPC) {
				t.Fatal(err)
			}

			mem = mem.Kill()
			mem.SetCapacity(mem.Used())
			s = openStepped(t, mem, tinyOptions())
			if batches, err := readAll(s.log("t")); len(batches) != acked || err != nil {
				t.Fatalf("a restart on the full disk shows %d of %d batches, error %v", len(batches), acked, err)
			}
			s.must(&Change{DeleteTopics: []TopicID{idOf("hog")}})
			s.reclaim()
			s.resume()
			if a := s.add(s.log("t"), plainBatch(valueBytes)); a.BaseOffset != int64(acked) {
				t.Fatalf("resumed at %d, want %d", a.BaseOffset, acked)
			}
		})
	}
}

func TestRetention(t *testing.T) {
	size := int64(len(plainBatch(100)))
	for name, tc := range map[string]struct {
		policy Policy
		start  int64
	}{
		"unlimited":          {Policy{Delete: true, Retention: -1, RetentionBytes: -1}, 0},
		"not deleting":       {Policy{}, 0},
		"by size":            {Policy{Delete: true, Retention: -1, RetentionBytes: 3 * size}, 6},
		"young enough":       {Policy{Delete: true, Retention: 2 * time.Hour, RetentionBytes: -1}, 0},
		"by time, all of it": {Policy{Delete: true, Retention: time.Minute, RetentionBytes: -1}, 10},
	} {
		t.Run(name, func(t *testing.T) {
			mem, opts, clock := disk.NewMem(), tinyOptions(), new(testClock)
			opts.now = clock.now
			s := openStepped(t, mem, opts)
			l := s.createLog("t")
			tc.policy.SegmentBytes, tc.policy.SegmentAge = 2*size, time.Hour
			l.SetPolicy(&tc.policy)
			for range 10 {
				s.add(l, plainBatch(100))
			}
			clock.advance(time.Hour)
			s.applyRetention()
			s.close()
			files, _ := mem.List(segmentDir)
			s = openStepped(t, mem, opts)
			if bounds, _ := s.log("t").Bounds(); bounds != (Bounds{tc.start, 10, 10}) || int64(len(files)) != (10-tc.start)/2 {
				t.Fatalf("bounds %v, files %v", bounds, files)
			}
			if a := s.add(s.log("t"), plainBatch(1)); a.BaseOffset != 10 {
				t.Fatalf("appended at %d", a.BaseOffset)
			}
		})
	}
}

func TestSpanOutlivesItsTopic(t *testing.T) {
	mem := disk.NewMem()
	s := openStepped(t, mem, tinyOptions())
	l := s.createLog("t")
	s.add(l, plainBatch(2000))
	s.add(l, plainBatch(10))
	slice, _ := l.Read(Query{MaxBytes: 1 << 20})
	s.must(&Change{DeleteTopics: []TopicID{idOf("t")}})
	s.reclaim()
	if data, err := slice.Span.Bytes(); err != nil || !strings.HasSuffix(string(data), "vvvvvvvvvv\x00") {
		t.Fatalf("%d bytes, error %v", len(data), err)
	}
	slice.Span.Release()
	if files, _ := mem.List(segmentDir); len(files) != 0 {
		t.Fatalf("left behind: %v", files)
	}
}

func TestConcurrentWritersAndReadersOnARealDisk(t *testing.T) {
	dir, err := disk.OpenDir(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	if _, err := disk.OpenDir(dir.Path(".")); !errors.Is(err, disk.ErrLocked) {
		t.Fatalf("a second open: %v", err)
	}
	s, err := Open(dir, tinyOptions())
	if err == nil {
		err = s.Apply(t.Context(), &Change{PutTopics: []TopicSpec{{ID: idOf("t"), Name: "t", Partitions: 4}}})
	}
	if err != nil {
		t.Fatal(err)
	}
	const batches = 150
	var wg sync.WaitGroup
	for _, l := range s.Topics()[0].Logs {
		l.SetPolicy(&Policy{SegmentBytes: 20 << 10, SegmentAge: time.Hour})
		wg.Go(func() {
			for i := range batches {
				c := appendChange(l, plainBatch(i*10))
				c.Buffered = i%3 != 0
				if err := errors.Join(s.Apply(t.Context(), c), c.Appends[0].Err); err != nil {
					t.Error(err)
				}
			}
		})
		wg.Go(func() {
			wake := make(chan struct{}, 1)
			l.Watch(wake)
			for offset := int64(0); offset < batches; {
				got, _, err := readOnce(l, Query{Offset: offset, MaxBytes: 4000})
				if err == nil && len(got) == 0 {
					<-wake
				}
				for _, b := range got {
					err = errors.Join(err, b.CheckCRC())
					if b.BaseOffset() != offset {
						t.Errorf("read offset %d, want %d", b.BaseOffset(), offset)
					}
					offset++
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
	before := describe(s)
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	reopened := openStepped(t, dir, tinyOptions())
	defer reopened.close()
	if after := describe(reopened.Store); after != before {
		t.Fatalf("reopened as\n%s\nwant\n%s", after, before)
	}
}
