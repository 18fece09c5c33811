package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/disk"
)

// testClock starts at testNowMs.
type testClock struct{ elapsed atomic.Int64 }

func (c *testClock) now() time.Time {
	return time.UnixMilli(testNowMs).Add(time.Duration(c.elapsed.Load()))
}

func (c *testClock) advance(d time.Duration) { c.elapsed.Add(int64(d)) }

// compactedLog is a compacted log in which each batch has a segment to itself.
type compactedLog struct {
	stepped
	*testClock
	mem    *disk.Mem
	l      *Log
	policy Policy
}

func newCompactedLog(t *testing.T, amend func(*Policy)) *compactedLog {
	c := &compactedLog{stepped: stepped{t: t}, testClock: &testClock{}}
	c.policy = Policy{SegmentBytes: 1, SegmentAge: time.Hour, Compact: true, DeleteRetention: time.Hour}
	if amend != nil {
		amend(&c.policy)
	}
	c.reopen(disk.NewMem())
	return c
}

func (c *compactedLog) reopen(mem *disk.Mem) {
	o := tinyOptions()
	o.now = c.now
	c.mem, c.stepped = mem, openStepped(c.t, mem, o)
	c.l = c.createLog("t")
	c.l.SetPolicy(&c.policy)
}

// keyedBatch has a record for each word: key=value, or a bare key for a tombstone.
func keyedBatch(p kafkawire.Producer, timestamp int64, words string) kafkawire.Batch {
	var records []kafkawire.Record
	for word := range strings.FieldsSeq(words) {
		r := kafkawire.Record{Timestamp: timestamp}
		key, value, hasValue := strings.Cut(word, "=")
		if key != "null" {
			r.Key = []byte(key)
		}
		if hasValue {
			r.Value = []byte(value)
		}
		records = append(records, r)
	}
	return kafkawire.BuildBatch(nil, p, records...)
}

func (c *compactedLog) put(batches ...string) {
	for _, words := range batches {
		c.add(c.l, keyedBatch(kafkawire.NoProducer, c.nowMs(), words))
	}
}

// expect compacts, and then compares the batches, each shown as its offset and its content.
func (c *compactedLog) expect(want string) {
	c.t.Helper()
	c.compact()
	batches, err := readAll(c.l)
	var shown []string
	for _, b := range batches {
		var words []string
		if marker, ok := b.Marker(); ok {
			words = append(words, map[bool]string{true: "commit", false: "abort"}[marker.Commit])
		}
		for _, r := range recordsOf([]kafkawire.Batch{b}, 0) {
			words = append(words, string(r.Key))
			if r.Value != nil {
				words[len(words)-1] += "=" + string(r.Value)
			}
		}
		shown = append(shown, fmt.Sprintf("%d%v", b.BaseOffset(), words))
	}
	if got := strings.Join(shown, " "); got != want || err != nil {
		c.t.Fatalf("the log holds %s, want %s; error %v", got, want, err)
	}
}

func TestCompactionKeepsTheLatestOfEachKeyInEveryCodec(t *testing.T) {
	for codec := range kafkawire.Zstd + 1 {
		c := newCompactedLog(t, nil)
		b, err := keyedBatch(kafkawire.NoProducer, testNowMs, "a=1 b=1 =1 null=1 c=1").Recompress(codec, storedLimit)
		if err != nil {
			t.Fatal(err)
		}
		c.add(c.l, b)
		c.put("c=2", "a=2 c=", "b=2")
		c.expect("0[b=1 =1] 6[a=2 c=] 8[b=2]")
		if batches, _, _ := readOnce(c.l, Query{AtLeastOne: true}); batches[0].Codec() != codec || batches[0].NextOffset() != 5 {
			t.Errorf("a batch in %s became one in %s that ends at %d", codec, batches[0].Codec(), batches[0].NextOffset())
		}
		if batches, _, _ := readOnce(c.l, Query{Offset: 5, AtLeastOne: true}); batches[0].BaseOffset() != 6 {
			t.Errorf("a read in the gap began at %d", batches[0].BaseOffset())
		}
	}
}

func TestTombstoneGoesAtItsHorizonInAQuietLog(t *testing.T) {
	c := newCompactedLog(t, nil)
	c.put("a=1 b=1", "a", "z=1")
	c.advance(10 * time.Hour) // The horizon counts from the first compaction.
	c.expect("0[b=1] 2[a] 3[z=1]")
	c.close()
	c.reopen(c.mem)
	c.advance(time.Hour - time.Millisecond)
	c.expect("0[b=1] 2[a] 3[z=1]")
	c.advance(time.Millisecond)
	c.expect("0[b=1] 2[] 3[z=1]")
}

func TestCompactionOfTransactions(t *testing.T) {
	c := newCompactedLog(t, nil)
	write := func(sequence int32, words string) Append {
		return c.add(c.l, keyedBatch(kafkawire.Producer{ID: 1, BaseSequence: sequence, Transactional: true}, testNowMs, words))
	}
	end := func(commit bool) { c.add(c.l, kafkawire.BuildMarker(1, 0, commit, 0, testNowMs)) }
	c.put("a=1")
	write(0, "a=2")
	c.put("b=1", "b=2", "z=1")
	c.expect("0[a=1] 1[a=2] 2[b=1] 3[b=2] 4[z=1]")
	end(false)
	write(1, "b=3")
	end(true)
	c.put("z=2")
	c.expect("0[a=1] 4[z=1] 5[abort] 6[b=3] 7[commit] 8[z=2]")
	c.advance(time.Hour)
	c.expect("0[a=1] 4[z=1] 6[b=3] 7[commit] 8[z=2]")

	// A marker outlasts its records, and the producer's last batch stays, empty.
	c.put("b=4", "z=3")
	c.expect("0[a=1] 6[] 7[commit] 8[z=2] 9[b=4] 10[z=3]")
	c.advance(time.Hour)
	c.expect("0[a=1] 6[] 8[z=2] 9[b=4] 10[z=3]")
	c.reopen(c.mem.Kill())
	if again := write(1, "b=3"); !again.Duplicate || again.BaseOffset != 6 {
		t.Errorf("a repeat of a compacted batch gave %+v", again)
	}
}

func TestMinCompactionLag(t *testing.T) {
	c := newCompactedLog(t, func(p *Policy) { p.MinCompactionLag = time.Minute })
	c.put("a=1", "a=2")
	c.advance(30 * time.Second)
	c.put("a=3", "z=1")
	c.expect("0[a=1] 1[a=2] 2[a=3] 3[z=1]")
	c.advance(30 * time.Second)
	c.expect("1[a=2] 2[a=3] 3[z=1]")
	c.advance(30 * time.Second)
	c.expect("2[a=3] 3[z=1]")
}

func TestDirtyRatioAndMaxCompactionLag(t *testing.T) {
	c := newCompactedLog(t, func(p *Policy) { p.MinCleanableRatio, p.MaxCompactionLag = 0.5, time.Minute })
	c.put("a=1", "b=1", "a=2")
	c.expect("0[a=1] 1[b=1] 2[a=2]")
	c.close()
	c.reopen(c.mem) // What is clean is remembered.
	c.put("a=3", "a=4")
	c.expect("0[a=1] 1[b=1] 2[a=2] 3[a=3] 4[a=4]")
	c.put("a=5")
	c.expect("1[b=1] 4[a=4] 5[a=5]")
	c.advance(time.Minute + time.Millisecond)
	c.expect("1[b=1] 5[a=5]")
	c.reopen(c.mem.Kill())
	c.put("c=1")
	c.expect("1[b=1] 5[a=5] 6[c=1]")
}

func TestCompactAndDelete(t *testing.T) {
	c := newCompactedLog(t, func(p *Policy) {
		p.SegmentBytes, p.SegmentAge = 1<<20, time.Minute
		p.Delete, p.Retention, p.RetentionBytes = true, 5*time.Minute, -1
	})
	c.put("old=1")
	for i := range 4 {
		c.advance(2 * time.Minute)
		c.put(fmt.Sprint("a=", i))
		c.compact()
		c.applyRetention()
		c.commit()
	}
	c.expect("3[a=2] 4[a=3]")
}

func TestCompactionMergesNothingThatArrivedFarApart(t *testing.T) {
	c := newCompactedLog(t, func(p *Policy) { p.Delete, p.Retention, p.RetentionBytes = true, 24*time.Hour, -1 })
	for _, words := range []string{"a=1", "b=1", "c=1", "d=1", "e=1"} {
		c.add(c.l, keyedBatch(kafkawire.NoProducer, testNowMs, words))
		c.advance(40 * time.Minute)
	}
	c.policy.SegmentBytes = 1 << 20
	c.expect("0[a=1] 1[b=1] 2[c=1] 3[d=1] 4[e=1]")
	if len(c.l.segments) != 3 {
		t.Errorf("%d segments are left, want two that span 40 minutes each and the open one", len(c.l.segments))
	}
}

func TestCompactionMergesSmallSegmentsAndSparesUnchangedOnes(t *testing.T) {
	c := newCompactedLog(t, nil)
	c.put("a=1", "b=1", "c=1", "d=1")
	c.mem.SetHook(func(op disk.Op, name string) error {
		if strings.HasPrefix(name, segmentDir) {
			t.Errorf("%s %s, though nothing can be dropped", op, name)
		}
		return nil
	})
	c.expect("0[a=1] 1[b=1] 2[c=1] 3[d=1]")
	c.mem.SetHook(nil)
	c.put("e=1")
	c.policy.SegmentBytes = 1 << 20
	c.expect("0[a=1] 1[b=1] 2[c=1] 3[d=1] 4[e=1]")
	if len(c.l.segments) != 2 {
		t.Errorf("%d segments are left", len(c.l.segments))
	}
}

func TestCompactionOnAFullDiskLosesNothingAndResumes(t *testing.T) {
	for _, failing := range []disk.Op{disk.OpWrite, disk.OpSync} {
		c := newCompactedLog(t, nil)
		c.put("a=1 b=1", "a=2", "z=1")
		c.mem.SetHook(func(op disk.Op, name string) error {
			if op == failing && strings.HasSuffix(name, "-1.log") {
				return syscall.ENOSPC
			}
			return nil
		})
		c.expect("0[a=1 b=1] 2[a=2] 3[z=1]")
		if files, _ := c.mem.List(segmentDir); len(files) > 0 || c.Err() != nil {
			t.Errorf("the failed pass left %v, and the store with error %v", files, c.Err())
		}
		c.mem.SetHook(nil)
		c.advance(compactionBackoff)
		c.expect("0[b=1] 2[a=2] 3[z=1]")
	}
}

func TestCompactionGivesWayToATrimOrADeletion(t *testing.T) {
	for _, deleting := range []bool{false, true} {
		c := newCompactedLog(t, nil)
		c.put("a=1 b=1", "a=2", "z=1")
		change := &Change{Trims: []Trim{{c.l, 2}}}
		if deleting {
			change = &Change{DeleteTopics: []TopicID{idOf("t")}}
		}
		c.mem.SetHook(func(disk.Op, string) error {
			c.mem.SetHook(nil)
			return c.try(change)
		})
		c.compact()
		c.reclaim()
		if files, _ := c.mem.List(segmentDir); len(files) > 0 {
			t.Errorf("%v are left", files)
		}
		c.reopen(c.mem.Kill())
		if !deleting {
			c.expect("2[a=2] 3[z=1]")
		}
	}
}

func TestCompactionDoesNotHideDamage(t *testing.T) {
	for _, position := range []int64{7, kafkawire.BatchHeaderBytes + 5} { // An offset, which no CRC covers, and a key.
		c := newCompactedLog(t, nil)
		c.put("a=1 b=1", "a=2", "z=1")
		c.close()
		f, err := c.mem.Open(c.l.segments[1].name, false)
		if err == nil {
			_, err = f.WriteAt([]byte{'b'}, position)
		}
		if err != nil {
			t.Fatal(err)
		}
		c.reopen(c.mem)
		c.compact()
		if _, err := c.l.Bounds(); !errors.As(err, new(*DamageError)) || c.l.segments[0].generation != 0 {
			t.Errorf("damage at byte %d gave %v", position, err)
		}
	}
}

// TestCompactionBesideWritersAndReaders runs the store's own goroutines.
func TestCompactionBesideWritersAndReaders(t *testing.T) {
	o := tinyOptions()
	o.RetentionInterval = time.Millisecond
	s, err := Open(disk.NewMem(), o)
	if err != nil {
		t.Fatal(err)
	}
	defer stepped{s, t}.close()
	apply := func(c *Change) {
		if err := s.Apply(t.Context(), c); err != nil {
			t.Fatal(err)
		}
	}
	apply(&Change{PutTopics: []TopicSpec{{ID: idOf("t"), Name: "t", Partitions: 1}}})
	l, rng := s.Topic(idOf("t")).Logs[0], rand.New(rand.NewPCG(1, 1))
	l.SetPolicy(&Policy{SegmentBytes: 500, SegmentAge: time.Hour, Compact: true})
	var written []kafkawire.Batch
	for passes, size := 0, int64(0); passes < 50; {
		b := keyedBatch(kafkawire.NoProducer, testNowMs, fmt.Sprintf("%d=%d", rng.IntN(20), len(written)))
		apply(appendChange(l, b))
		written = append(written, b)
		got, err := consumeCommitted(l, rng)
		if got, want := tableOf(got), tableOf(recordsOf(written, 0)); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("read %v, want %v; error %v", got, want, err)
		}
		before := size
		size = l.Size()
		if size < before {
			passes++
		}
	}
}
