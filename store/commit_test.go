package store

import (
	"errors"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/disk"
)

func TestBacklogIsAnsweredAsItIsWritten(t *testing.T) {
	s := openStepped(t, disk.NewMem(), tinyOptions())
	l, acked := s.createLog("t"), 0
	for range 6 {
		s.Submit(&Change{Appends: []Append{{Log: l, Batch: plainBatch(s.opts.stepBytes / 2)}}, Buffered: true, Done: func(error) { acked++ }})
	}
	for want := 2; want <= 6; want += 2 {
		if more := s.write(); acked != want || more != (want < 6) {
			t.Fatalf("%d acknowledged with more %v, want %d", acked, more, want)
		}
	}
}

// The writer stops when it is far ahead of the sync, and no submission comes to wake it.
func TestConcurrentBacklogDrainsBehindASlowSync(t *testing.T) {
	mem := disk.NewMem()
	s, err := Open(mem, tinyOptions())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if err := s.Apply(t.Context(), &Change{PutTopics: []TopicSpec{{ID: idOf("t"), Name: "t", Partitions: 4}}}); err != nil {
		t.Fatal(err)
	}
	submitted := make(chan struct{})
	mem.SetHook(func(op disk.Op, _ string) error {
		if op == disk.OpSync {
			<-submitted
		}
		return nil
	})
	const each = 50
	var pending sync.WaitGroup
	logs := s.Topic(idOf("t")).Logs
	for i := range each * len(logs) {
		pending.Add(1)
		c := appendChange(logs[i%len(logs)], plainBatch(2000))
		c.Buffered, c.Done = i%3 > 0, func(err error) {
			if a := c.Appends[0]; err != nil || a.Err != nil || a.BaseOffset != int64(i/len(logs)) {
				t.Errorf("batch %d got offset %d: %v, %v", i, a.BaseOffset, err, a.Err)
			}
			pending.Done()
		}
		s.Submit(c)
	}
	close(submitted)
	pending.Wait()
}

func TestLargeBatchesWrittenInParallel(t *testing.T) {
	mem := disk.NewMem()
	s := openStepped(t, mem, tinyOptions())
	taken, repeated, failing := s.createLog("taken"), s.createLog("repeated"), s.createLog("failing")
	logs, c := []*Log{taken, repeated, failing}, &Change{}
	for _, l := range logs {
		s.add(l, producerBatch(kafkawire.Producer{ID: 1}, 1, 1000))
		next := kafkawire.Producer{ID: 1, BaseSequence: 1}
		if l == repeated {
			next.BaseSequence = 0
		}
		c.Appends = append(c.Appends, Append{Log: l, Batch: producerBatch(next, 1, 1000)})
	}
	full := failing.active().name
	mem.SetHook(func(op disk.Op, name string) error {
		if op == disk.OpWrite && name == full {
			return syscall.ENOSPC
		}
		return nil
	})
	s.must(c)
	if !c.Appends[1].Duplicate || !errors.Is(c.Appends[2].Err, ErrUnwritable) {
		t.Fatalf("the repeat gave %v, and the failed write %v", c.Appends[1].Duplicate, c.Appends[2].Err)
	}
	after := openStepped(t, mem.CutPower(rand.New(rand.NewPCG(1, 1))), tinyOptions())
	for i, want := range []int{2, 1, 1} {
		l := logs[i]
		if size := allFiles(mem)[l.active().name]; size != l.Size() {
			t.Errorf("%s has %d bytes in a file of %d", l.topic, l.Size(), size)
		}
		if batches, err := readAll(after.log(l.topic)); len(batches) != want || err != nil {
			t.Errorf("%s has %d batches after a power cut, want %d: %v", l.topic, len(batches), want, err)
		}
	}
}
