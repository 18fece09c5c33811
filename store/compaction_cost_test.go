package store

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/disk"
)

// meteredFS counts the bytes that are read from its files and written to them.
type meteredFS struct {
	disk.FS
	bytes atomic.Int64
}

type meteredFile struct {
	disk.File
	bytes *atomic.Int64
}

func (m *meteredFS) Open(name string, create bool) (disk.File, error) {
	f, err := m.FS.Open(name, create)
	return meteredFile{f, &m.bytes}, err
}

func (f meteredFile) ReadAt(p []byte, position int64) (int, error) {
	f.bytes.Add(int64(len(p)))
	return f.File.ReadAt(p, position)
}

func (f meteredFile) WriteAt(p []byte, position int64) (int, error) {
	f.bytes.Add(int64(len(p)))
	return f.File.WriteAt(p, position)
}

// meteredLog is a compacted log of records that take about 35 bytes each.
type meteredLog struct {
	stepped
	disk *meteredFS
	l    *Log
}

func newMeteredLog(t testing.TB, fs disk.FS, keysInMemory int) *meteredLog {
	m := &meteredLog{disk: &meteredFS{FS: fs}}
	m.stepped = openStepped(t, m.disk, Options{CompactionKeys: keysInMemory, now: tinyOptions().now})
	m.l = m.createLog("t")
	m.l.SetPolicy(&Policy{SegmentBytes: 64 << 20, SegmentAge: time.Hour, Compact: true, DeleteRetention: time.Hour})
	return m
}

// fill writes n records, whose keys keyOf numbers, and closes their last segment.
func (m *meteredLog) fill(n int, keyOf func(i int) int) {
	const batchRecords = 400 // About 16 KiB, as Java's producer sends them.
	for first := 0; first < n; first += batchRecords {
		records := make([]kafkawire.Record, min(batchRecords, n-first))
		for i := range records {
			key := fmt.Appendf(nil, "key-%08d", keyOf(first+i))
			records[i] = kafkawire.Record{Timestamp: testNowMs, Key: key, Value: []byte("a short value..")}
		}
		c := appendChange(m.l, kafkawire.BuildBatch(nil, kafkawire.NoProducer, records...))
		c.Done = func(err error) {
			if err := cmp.Or(err, c.Appends[0].Err); err != nil {
				m.t.Error(err)
			}
		}
		m.Submit(c)
		if first%(100*batchRecords) == 0 {
			m.commit()
		}
	}
	m.commit()
	if err := m.writeEntry(entry{kind: entryRoll, logID: m.l.id, timeMs: testNowMs}, func() bool { return true }); err != nil {
		m.t.Fatal(err)
	}
	if err := m.checkpoint(); err != nil { // So that every record is read from its file.
		m.t.Fatal(err)
	}
}

func (m *meteredLog) fillTwice(keys int) { m.fill(2*keys, func(i int) int { return i % keys }) }

// onePass returns the bytes that a pass has read and written.
func (m *meteredLog) onePass() int64 {
	before := m.disk.bytes.Load()
	if err := m.l.compact(); err != nil {
		m.t.Fatal(err)
	}
	return m.disk.bytes.Load() - before
}

func (m *meteredLog) expectRecords(want int) {
	got := 0
	for _, seg := range m.l.segments {
		err := seg.scan(0, seg.size, false, func(b kafkawire.Batch, _ int64) bool {
			got += int(b.RecordCount())
			return true
		})
		if err != nil {
			m.t.Fatal(err)
		}
	}
	if got != want {
		m.t.Fatalf("%d records are left after one pass, want %d", got, want)
	}
}

// TestCompactionIOFollowsSize scales the keys down together with the memory for them.
func TestCompactionIOFollowsSize(t *testing.T) {
	const keysInMemory = 1024
	twice := func(m *meteredLog, keys int) int {
		m.fillTwice(keys)
		return keys
	}
	// A tenth as many keys go on top, and half of them replace clean ones.
	onTop := func(m *meteredLog, keys int) int {
		m.fill(keys, func(i int) int { return i })
		m.onePass()
		m.fill(keys/10, func(i int) int { return 20 * i })
		return keys + keys/20
	}
	for name, tc := range map[string]struct {
		keys int
		load func(m *meteredLog, keys int) (distinct int)
	}{
		"from keys that fit in memory to keys that spill": {800, twice},
		"keys that spill":                 {8000, twice},
		"a few keys on a clean part":      {1000, onTop},
		"keys that spill on a clean part": {12_000, onTop},
		"a few hot keys": {8000, func(m *meteredLog, keys int) int {
			m.fill(keys, func(i int) int { return i % 5 })
			return 5
		}},
		"a hot key between keys that spill": {8000, func(m *meteredLog, keys int) int {
			m.fill(2*keys, func(i int) int { return i % 2 * i })
			return keys + 1
		}},
	} {
		t.Run(name, func(t *testing.T) {
			cost := func(keys int) int64 {
				m := newMeteredLog(t, disk.NewMem(), keysInMemory)
				distinct := tc.load(m, keys)
				bytes := m.onePass()
				m.expectRecords(distinct)
				return bytes
			}
			small, large := cost(tc.keys), cost(10*tc.keys)
			t.Logf("%d bytes, then %d: %.1f times", small, large, float64(large)/float64(small))
			if large > 14*small {
				t.Error("ten times the keys take more than 14 times the bytes")
			}
		})
	}
}

// BenchmarkCompaction compacts keys that were each written twice, in a real
// directory. The ratios are to the row of a million keys, if that has run.
func BenchmarkCompaction(b *testing.B) {
	const baseKeys = 1_000_000
	var base compactionCost
	for _, keys := range []int{baseKeys, 100_000, 4_000_000, 10_000_000} {
		b.Run(fmt.Sprint("keys=", keys), func(b *testing.B) {
			var mean compactionCost
			for range b.N {
				cost := measureCompaction(b, keys)
				mean.cpuSeconds += cost.cpuSeconds / float64(b.N)
				mean.ioBytes += cost.ioBytes / float64(b.N)
				mean.peakHeapBytes += cost.peakHeapBytes / float64(b.N)
			}
			b.ReportMetric(mean.cpuSeconds, "cpu-s")
			b.ReportMetric(mean.ioBytes/(1<<20), "io-MiB")
			b.ReportMetric(mean.peakHeapBytes/(1<<20), "peak-heap-MiB")
			if keys == baseKeys {
				base = mean
			}
			if base != (compactionCost{}) {
				b.ReportMetric(mean.cpuSeconds/base.cpuSeconds, "cpu-ratio")
				b.ReportMetric(mean.ioBytes/base.ioBytes, "io-ratio")
				b.ReportMetric(mean.peakHeapBytes/base.peakHeapBytes, "heap-ratio")
			}
		})
	}
}

type compactionCost struct{ cpuSeconds, ioBytes, peakHeapBytes float64 }

func measureCompaction(b *testing.B, keys int) compactionCost {
	b.StopTimer()
	dir, err := disk.OpenDir(b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	defer dir.Close()
	m := newMeteredLog(b, dir, 0)
	defer m.close()
	m.fillTwice(keys)
	runtime.GC()

	var cost compactionCost
	before := processCPU(b)
	b.StartTimer()
	cost.peakHeapBytes = float64(peakHeapDuring(func() { cost.ioBytes = float64(m.onePass()) }))
	b.StopTimer()
	cost.cpuSeconds = (processCPU(b) - before).Seconds()
	m.expectRecords(keys)
	return cost
}

// processCPU returns the user and system time that the process has used.
func processCPU(t testing.TB) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		t.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// peakHeapDuring samples the heap, garbage included, while work runs.
func peakHeapDuring(work func()) (peak uint64) {
	var sampler sync.WaitGroup
	defer sampler.Wait()
	done := make(chan struct{})
	defer close(done)
	sampler.Go(func() {
		sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for {
			metrics.Read(sample)
			peak = max(peak, sample[0].Value.Uint64())
			select {
			case <-done:
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	})
	work()
	return
}
