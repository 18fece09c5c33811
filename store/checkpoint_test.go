package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/disk"
)

// wholeState lists every part, in an order that does not depend on chance.
func wholeState(s *Store) []string {
	var parts []string
	for p := range s.allParts {
		var e encoder
		p.save(s, &e)
		parts = append(parts, string(e))
	}
	slices.Sort(parts)
	return append(parts, fmt.Sprint(s.nextLogID, s.Epochs(), s.census))
}

func (s stepped) addProducers(l *Log, from, to int64) {
	c := &Change{}
	for id := from; id < to; id++ {
		c.Appends = append(c.Appends, Append{Log: l, Batch: producerBatch(kafkawire.Producer{ID: id}, 1, 1)})
	}
	s.must(c)
}

func (s stepped) mustCheckpoint() {
	s.t.Helper()
	if err := s.checkpoint(); err != nil {
		s.t.Fatal(err)
	}
}

func TestCheckpointWritesWhatChanged(t *testing.T) {
	mem := disk.NewMem()
	s := openStepped(t, mem, Options{})
	l := s.createLog("t")
	s.addProducers(l, 0, 20_000)
	s.mustCheckpoint()
	first := s.head.body
	s.addProducers(l, 20_000, 20_010)
	s.mustCheckpoint()
	if b := s.head.body; b.number != first.number || b.size-first.size > 1000 || first.size < 500_000 {
		t.Fatalf("ten more producers took the body from %+v to %+v", first, b)
	}

	// What is out of date does not pile up.
	for round := range 100 {
		s.must(&Change{Records: []Record{{"k", make([]byte, 200_000+round)}}})
		s.mustCheckpoint()
	}
	var bodies int64
	for name, size := range allFiles(mem) {
		if bodyPattern.MatchString(name) {
			bodies += size
		}
	}
	if b := s.head.body; bodies != 2*b.size || b.size > 6<<20 {
		t.Fatalf("the bodies take %d bytes, and the present one is %+v", bodies, b)
	}
}

// randomPartChange changes every kind of part, a few hundred at a time.
func randomPartChange(rng *rand.Rand, s *Store) *Change {
	c, id := &Change{}, idOf(fmt.Sprint("t", rng.IntN(4)))
	t := s.Topic(id)
	switch n := rng.IntN(30); {
	case t == nil || n == 0:
		c.PutTopics = []TopicSpec{{ID: id, Name: fmt.Sprint(id), Partitions: 1 + rng.IntN(200)}}
		return c
	case n == 1:
		c.DeleteTopics = []TopicID{id}
		return c
	}
	for range 100 {
		l, producer := t.Logs[rng.IntN(len(t.Logs))], rng.Int64N(50)
		known := l.Producer(producer)
		b := producerBatch(kafkawire.Producer{ID: producer, BaseSequence: known.LastSequence + 1, Transactional: true}, 1, 1)
		if rng.IntN(3) == 0 {
			b = kafkawire.BuildMarker(producer, 0, rng.IntN(2) == 0, 0, testNowMs)
		}
		c.Appends = append(c.Appends, Append{Log: l, Batch: b})
		if rng.IntN(20) == 0 {
			bounds, _ := l.Bounds()
			c.Trims = append(c.Trims, Trim{l, rng.Int64N(bounds.End + 1)})
		}
		c.Records = append(c.Records, Record{fmt.Sprint(rng.IntN(500)), [][]byte{nil, {}, {byte(producer)}}[rng.IntN(3)]})
	}
	return c
}

// A checkpoint lets the writer in between its steps, and must still be of one moment.
func TestConcurrentCheckpointsMissNoChange(t *testing.T) {
	mem, rng := disk.NewMem(), rand.New(rand.NewPCG(1, 1))
	s := openStepped(t, mem, Options{JournalBytes: 1 << 20})
	for round := range 12 {
		var done atomic.Bool
		var checkpointing sync.WaitGroup
		s.bodyStale = round%3 == 0
		for range 10 {
			_ = s.try(randomPartChange(rng, s.Store))
		}
		checkpointing.Go(func() {
			if err := s.checkpoint(); err != nil {
				t.Error(err)
			}
			done.Store(true)
		})
		for i := 0; i < 50 && !done.Load(); i++ {
			_ = s.try(randomPartChange(rng, s.Store))
		}
		checkpointing.Wait()
		got := wholeState(openStepped(t, mem.CutPower(rng), s.opts).Store)
		// Saving a part takes it off the queue, so the running store is looked at only once.
		if want := wholeState(s.Store); !slices.Equal(got, want) {
			t.Fatalf("round %d: %d parts were recovered, and differ from the store's %d", round, len(got), len(want))
		}
		s = openStepped(t, mem, s.opts)
	}
}

func TestEitherFileOfACheckpointStandsInAfterACrash(t *testing.T) {
	mem, s := filledDisk(t)
	rng, want := rand.New(rand.NewPCG(1, 1)), describe(s.Store)
	var wrecks []*disk.Mem
	mem.SetHook(func(disk.Op, string) error {
		wrecks = append(wrecks, mem.CutPower(rng))
		return nil
	})
	s.opts.parallelFiles = 1
	s.mustCheckpoint()
	s.bodyStale = true
	s.mustCheckpoint()
	for _, wreck := range wrecks {
		for _, name := range slices.Sorted(maps.Keys(allFiles(wreck))) {
			if !strings.HasPrefix(name, checkpointName) {
				continue
			}
			damaged := wreck.Kill()
			_ = damaged.Remove(name)
			if got := describe(openStepped(t, damaged, tinyOptions()).Store); got != want {
				t.Fatalf("without %s the store holds\n%s\nwant\n%s", name, got, want)
			}
			if report, err := verify(damaged, tinyOptions()); err != nil || len(report.Copies) > 0 {
				t.Fatalf("a start did not replace %s: %v, %v", name, report, err)
			}
		}
	}
}

func TestCheckpointFileLostUnderARunningStore(t *testing.T) {
	mem, s := filledDisk(t)
	_ = mem.Remove(s.head.body.name())
	s.mustCheckpoint()
	if report, err := verify(mem, tinyOptions()); err != nil || report.Damaged() || len(report.Copies) > 0 {
		t.Fatalf("got %v, %v", report, err)
	}
}

// The disk holds a call of some housekeeping for as long as a writer takes to fill the
// journal several times over. So the writer must not need any lock that is held then.
func TestConcurrentHousekeepingHoldsUpNoWriter(t *testing.T) {
	for name, tc := range map[string]struct {
		op     disk.Op
		prefix string
	}{
		"removing files":   {disk.OpRemove, segmentDir + "/1-"},
		"making files":     {disk.OpCreate, segmentDir + "/2-"},
		"syncing segments": {disk.OpSync, segmentDir + "/2-"},
		"saving the state": {disk.OpWrite, checkpointName + "-"},
	} {
		t.Run(name, func(t *testing.T) {
			mem := disk.NewMem()
			s, err := Open(mem, Options{JournalBytes: 1 << 20, TailBytes: 1 << 20})
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			apply := func(c *Change) {
				done := make(chan error, 1)
				c.Done = func(err error) { done <- err }
				s.Submit(c)
				select {
				case err := <-done:
					if err != nil {
						t.Fatal(err)
					}
				case <-time.After(time.Minute):
					t.Fatal("a write waits for the housekeeping")
				}
			}
			held, release := make(signal, 1), make(chan struct{})
			defer close(release)
			mem.SetHook(func(op disk.Op, name string) error {
				if op == tc.op && strings.HasPrefix(name, tc.prefix) {
					held.send()
					<-release
				}
				return nil
			})
			for _, name := range []string{"steady", "deleted", "small"} {
				apply(&Change{PutTopics: []TopicSpec{{ID: idOf(name), Name: name, Partitions: 1}}})
				apply(appendChange(s.Topic(idOf(name)).Logs[0], plainBatch(1)))
			}
			apply(&Change{DeleteTopics: []TopicID{idOf("deleted")}})
			write := func() { apply(appendChange(s.Topic(idOf("steady")).Logs[0], plainBatch(100<<10))) }
			for i := 0; i < 12 && len(held) == 0; i++ {
				write()
			}
			<-held
			for range 50 {
				write()
			}
		})
	}
}

func TestJournalShrinksAfterASlowCheckpoint(t *testing.T) {
	mem := disk.NewMem()
	s := openStepped(t, mem, Options{JournalBytes: 1 << 20})
	l := s.createLog("t")
	for range 120 {
		s.add(l, plainBatch(100<<10))
	}
	s.mustCheckpoint()
	if size := allFiles(mem)[journalName(0)]; size > 2<<20+maxGrowthBytes {
		t.Fatalf("the journal keeps %d bytes", size)
	}
	for _, after := range []*disk.Mem{mem.Kill(), mem.CutPower(rand.New(rand.NewPCG(1, 1)))} {
		if bounds, _ := openStepped(t, after, s.opts).log("t").Bounds(); bounds.End != 120 {
			t.Fatalf("the log ends at %d", bounds.End)
		}
	}
}
