package store

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/bucket"
	"github.com/sluice/sluice/store/chain"
	"github.com/sluice/sluice/store/disk"
)

var evicting = &Policy{SegmentBytes: 20_000, SegmentAge: time.Hour, Evictable: true, LocalRetention: -1}

// meteredBucket counts what is created, and refuses once its allowance of bytes is used up.
type meteredBucket struct {
	*bucket.Mem
	created, allowance atomic.Int64
}

func (b *meteredBucket) Create(ctx context.Context, key string, data []byte) error {
	if allowance := b.allowance.Load(); allowance > 0 && b.created.Load() > allowance && strings.HasPrefix(key, chain.Data) {
		return errors.New("out of order")
	}
	b.created.Add(int64(len(data)))
	return b.Mem.Create(ctx, key, data)
}

func openOnBucket(t *testing.T, fs disk.FS, b bucket.Bucket) stepped {
	t.Helper()
	opts := tinyOptions()
	opts.pieceBytes, opts.drive = 2000, func(*Store) {}
	opts.Bucket = BucketOptions{Bucket: b, Lease: time.Millisecond, History: time.Nanosecond}
	s, err := Open(fs, opts)
	if err != nil {
		t.Fatal(err)
	}
	return stepped{s, t}
}

func (s stepped) ship() {
	s.t.Helper()
	if err := s.shipper.attempt(); err != nil {
		s.t.Fatal(err)
	}
}

func (s stepped) fill(name string, batches int) *Log {
	l := s.createLog(name)
	l.SetPolicy(evicting)
	for i := range batches {
		s.add(l, plainBatch(i%7*400))
	}
	return l
}

func mustReadAll(t *testing.T, l *Log) []byte {
	t.Helper()
	batches, err := readAll(l)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Concat(batches...)
}

func TestEveryObjectThatARestoreNeedsIsNamedIfItIsHarmed(t *testing.T) {
	b := bucket.NewMem()
	s := openOnBucket(t, disk.NewMem(), b)
	l := s.fill("orders", 12)
	s.ship()
	s.add(l, plainBatch(10))
	s.close()
	want := mustReadAll(t, openOnBucket(t, disk.NewMem(), cloneBucket(b)).log("orders"))

	named := 0
	for key, data := range b.Objects() {
		for _, harmed := range [][]byte{nil, data[:len(data)/2], slices.Concat(data[:len(data)-1], []byte{data[len(data)-1] ^ 1})} {
			harmedBucket := cloneBucket(b)
			_ = harmedBucket.Delete(t.Context(), []string{key})
			if harmed != nil {
				_ = harmedBucket.Create(t.Context(), key, harmed)
			}
			report, _, err := VerifyBucket(t.Context(), harmedBucket, time.Time{})
			switch {
			case err != nil && strings.Contains(err.Error(), key), err == nil && strings.Contains(report.String(), key):
				named++
			case err != nil || report.Damaged():
				t.Errorf("harm to %s is reported without its name: %v %v", key, report, err)
			case !bytes.Equal(want, mustReadAll(t, openOnBucket(t, disk.NewMem(), harmedBucket).log("orders"))):
				t.Errorf("harm to %s passes, and records are lost", key)
			}
		}
	}
	if named < 20 {
		t.Errorf("only %d harms were named", named)
	}
}

func cloneBucket(b *bucket.Mem) *bucket.Mem {
	clone := bucket.NewMem()
	for key, data := range b.Objects() {
		_ = clone.Create(context.Background(), key, data)
	}
	return clone
}

func TestAFirstUploadGoesOnAfterARestart(t *testing.T) {
	mem, b := disk.NewMem(), &meteredBucket{Mem: bucket.NewMem()}
	s := openStepped(t, mem, tinyOptions())
	size := s.fill("orders", 500).Size()
	s.close()

	b.allowance.Store(size * 3 / 4)
	s = openOnBucket(t, mem, b)
	if s.shipper.attempt() == nil || s.BucketStatus().Complete {
		t.Fatal("the upload was not cut short")
	}
	if _, _, err := VerifyBucket(t.Context(), b, time.Time{}); !errors.Is(err, ErrIncomplete) {
		t.Errorf("part of a state verifies with %v", err)
	}
	b.allowance.Store(0)
	s = openOnBucket(t, mem.Kill(), b)
	s.ship()
	if sent := b.created.Load(); sent > size*13/10 {
		t.Errorf("%d bytes were sent for %d", sent, size)
	}
	if report, _, err := VerifyBucket(t.Context(), b, time.Time{}); err != nil || report.Damaged() || report.Bytes != size {
		t.Errorf("%v: %v", report, err)
	}
}

func TestSmallPiecesAreMergedAndDeletedTopicsCollected(t *testing.T) {
	b := bucket.NewMem()
	s := openOnBucket(t, disk.NewMem(), b)
	kept := s.fill("kept", 0)
	s.fill("deleted", 100)
	for range 300 {
		s.add(kept, plainBatch(1))
		s.ship()
		s.shipper.tidy()
	}
	for _, seg := range kept.segments {
		if most := 5 + int(seg.size/500); len(seg.pieces) > most {
			t.Errorf("a segment of %d bytes has %d pieces", seg.size, len(seg.pieces))
		}
	}
	s.must(&Change{DeleteTopics: []TopicID{idOf("deleted")}})
	for range 3 {
		s.ship()
		s.shipper.tidy()
		if err := errors.Join(s.shipper.heartbeat(t.Context()), s.shipper.collectOnce(t.Context())); err != nil {
			t.Fatal(err)
		}
	}
	if left := len(slices.Concat(slices.Collect(maps.Values(b.Objects()))...)); int64(left) > 2*kept.Size() {
		t.Errorf("the bucket has %d bytes for %d", left, kept.Size())
	}
	if !bytes.Equal(mustReadAll(t, kept), mustReadAll(t, openOnBucket(t, disk.NewMem(), b).log("kept"))) {
		t.Error("the records that are left differ")
	}
}

func TestEvictedRecordsAreSearchedAndBackedUp(t *testing.T) {
	mem, b := disk.NewMem(), bucket.NewMem()
	s := openOnBucket(t, mem, b)
	l := s.fill("orders", 0)
	for i := range int64(200) {
		s.add(l, kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{Timestamp: testNowMs + i, Value: make([]byte, 300)}))
	}
	want := mustReadAll(t, l)
	s.ship()
	s.shipper.evict()
	s.reclaim()
	if files, _ := mem.List(segmentDir); len(files) > 0 || l.Tiers() != (Tiers{LocalStart: 200, RemoteEnd: 200}) {
		t.Fatalf("%v are left, and the tiers are %+v", files, l.Tiers())
	}
	for i := range int64(200) {
		if found, err := l.FindTime(testNowMs + i); err != nil || found.Offset != i {
			t.Fatalf("time %d finds %v: %v", i, found, err)
		}
	}
	s.close()

	if _, err := Open(mem, tinyOptions()); !errors.Is(err, ErrNeedsBucket) {
		t.Errorf("without its bucket, the directory opens with %v", err)
	}
	copied, opts := disk.NewMem(), tinyOptions()
	opts.Bucket.Bucket, opts.openBucket = b, func() (bucket.Bucket, error) { return b, nil }
	if _, err := backup(mem, into(copied), opts); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(want, mustReadAll(t, openStepped(t, copied, tinyOptions()).log("orders"))) {
		t.Error("the backup differs")
	}
	if _, err := Open(copied, opts); !errors.Is(err, ErrForeign) {
		t.Errorf("the backup opens on the prefix with %v", err)
	}
}

// A copy must not make up for what it lacks by writing while it has no bucket.
func TestAnOlderCopyOfTheDirectoryStaysStale(t *testing.T) {
	mem, b := disk.NewMem(), bucket.NewMem()
	s := openOnBucket(t, mem, b)
	l := s.fill("orders", 3)
	s.ship()
	older := mem.Kill()
	s.add(l, plainBatch(1))
	s.ship()

	alone := openStepped(t, older, tinyOptions())
	alone.fill("more", 50)
	alone.close()
	before, opts := b.Objects(), tinyOptions()
	opts.Bucket.Bucket = b
	if _, err := Open(older, opts); !errors.Is(err, ErrStale) || !maps.EqualFunc(before, b.Objects(), bytes.Equal) {
		t.Errorf("the copy opens with %v", err)
	}
}

func TestConcurrentReadersOfATieredStore(t *testing.T) {
	for _, wait := range []bool{false, true} {
		opts, b := tinyOptions(), bucket.NewMem()
		opts.pieceBytes, opts.now = 2000, nil
		opts.Bucket = BucketOptions{Bucket: b, Wait: wait, LocalBytes: 50_000, History: time.Second}
		s, err := Open(disk.NewMem(), opts)
		if err != nil {
			t.Fatal(err)
		}
		if err := s.Apply(t.Context(), &Change{PutTopics: []TopicSpec{{ID: idOf("t"), Name: "t", Partitions: 3}}}); err != nil {
			t.Fatal(err)
		}
		var clients sync.WaitGroup
		for _, l := range s.Topic(idOf("t")).Logs {
			l.SetPolicy(evicting)
			clients.Go(func() {
				var want []byte
				for i := 0; i < 150 || l.Tiers().LocalStart == 0; i++ {
					batch := plainBatch(i % 7 * 400)
					if err := s.Apply(t.Context(), appendChange(l, batch)); err != nil {
						t.Error(err)
						return
					}
					want = append(want, batch...)
					if i%30 == 29 {
						s.AwaitShipped(t.Context())
					}
				}
				s.cache.mu.Lock()
				s.cache.limit, s.cache.memoryLimit = 8000, 3000
				s.cache.mu.Unlock()
				if got, err := readAll(l); err != nil || !bytes.Equal(slices.Concat(got...), want) {
					t.Errorf("partition %d reads back differently: %v", l.partition, err)
				}
			})
		}
		clients.Wait()
		if err := s.Close(); err != nil {
			t.Fatal(err)
		}
		if report, _, err := VerifyBucket(t.Context(), b, time.Time{}); err != nil || report.Damaged() {
			t.Errorf("%v: %v", report, err)
		}
	}
}

func TestAStaleDirectoryIsDeletedOnlyIfItHadKeptUp(t *testing.T) {
	for _, behind := range []time.Duration{0, time.Hour} {
		path, opts := t.TempDir(), tinyOptions()
		opts.now, opts.drive = func() time.Time { return time.Now().Add(behind) }, func(*Store) {}
		b := bucket.NewMem()
		opts.Bucket = BucketOptions{Bucket: b, Failover: true, Lease: time.Minute}
		dir, err := disk.OpenDir(path)
		if err != nil {
			t.Fatal(err)
		}
		first, err := Open(dir, opts)
		if err != nil {
			t.Fatal(err)
		}
		stepped{first, t}.fill("orders", 1)
		stepped{first, t}.close()
		openOnBucket(t, disk.NewMem(), b)

		_, stale := Open(dir, opts)
		if err := dir.Close(); err != nil || !errors.Is(stale, ErrStale) {
			t.Fatal(err, stale)
		}
		kept, err := SetAside(path, stale)
		left, _ := Exists(disk.ReadDir(path))
		saved, _ := Exists(disk.ReadDir(kept))
		if err != nil || left || saved != (behind > 0) {
			t.Errorf("%v behind: left=%v, saved=%v: %v", behind, left, saved, err)
		}
	}
}

func TestAStopShipsTheRestAlthoughTheLeaseHasRunOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts, b := tinyOptions(), bucket.NewMem()
		opts.Bucket, opts.drive = BucketOptions{Bucket: b, Failover: true}, func(*Store) {}
		s, err := Open(disk.NewMem(), opts)
		if err != nil {
			t.Fatal(err)
		}
		stepped{s, t}.fill("orders", 3)
		time.Sleep(time.Minute)
		stepped{s, t}.close()
		next := openOnBucket(t, disk.NewMem(), b)
		if bounds, _ := next.log("orders").Bounds(); bounds.End != 3 || next.Rollback() != nil {
			t.Errorf("the next server ends at %d, with the rollback %v", bounds.End, next.Rollback())
		}
	})
}

func TestAServerThatWakesAfterItsLeaseIsNotReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := tinyOptions()
		opts.Bucket, opts.drive = BucketOptions{Bucket: bucket.NewMem(), Failover: true}, func(*Store) {}
		s, err := Open(disk.NewMem(), opts)
		if err != nil || s.Ready() != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		if err := s.Ready(); !errors.Is(err, ErrDeposed) {
			t.Errorf("it is ready with %v", err)
		}
	})
}

func TestADeadServersLastLinkDoesNotRefuseARestore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := tinyOptions()
		opts.Bucket, opts.drive = BucketOptions{Bucket: bucket.NewMem()}, func(*Store) {}
		dead, err := Open(disk.NewMem(), opts)
		if err != nil {
			t.Fatal(err)
		}
		stepped{dead, t}.ship()
		stepped{dead, t}.fill("orders", 1)
		time.AfterFunc(time.Second, stepped{dead, t}.ship)
		restored, err := Open(disk.NewMem(), opts)
		if err != nil || restored.Topic(idOf("orders")) == nil {
			t.Errorf("the restore gives %v, or lacks that link", err)
		}
	})
}

func TestNoChangeFollowsThoseThatAStopGaveUpOn(t *testing.T) {
	opts := tinyOptions()
	opts.Bucket = BucketOptions{Bucket: bucket.NewMem(), Wait: true}
	s, err := Open(disk.NewMem(), opts)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	s.shipper.held.fail(ErrBucketAway)
	err = s.Apply(t.Context(), &Change{Records: []Record{{Key: "later", Value: []byte{1}}}})
	if !errors.Is(err, ErrBucketAway) || s.Get("later") != nil {
		t.Errorf("the change got %v, and left %v", err, s.Get("later"))
	}
}
