package store

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store/disk"
)

func (s stepped) expect(l *Log, p kafkawire.Producer, want error) {
	s.t.Helper()
	if err := s.try(appendChange(l, producerBatch(p, 1, 1000))); !errors.Is(err, want) {
		s.t.Fatalf("%+v got %v, want %v", p, err, want)
	}
}

func TestRefusedFirstBatchIsNotOvertaken(t *testing.T) {
	mem := disk.NewMem()
	s := openStepped(t, mem, tinyOptions())
	l := s.createLog("a")
	mem.SetCapacity(mem.Used())
	s.expect(l, kafkawire.Producer{ID: 1}, ErrUnwritable)
	mem.SetCapacity(0)
	s.resume()
	s.expect(l, kafkawire.Producer{ID: 1, BaseSequence: 1}, ErrOutOfOrderSequence)
	s.expect(l, kafkawire.Producer{ID: 1}, nil)
	s.expect(l, kafkawire.Producer{ID: 1, BaseSequence: 1}, nil)
}

func TestProducersAreBounded(t *testing.T) {
	mem, opts, clock := disk.NewMem(), tinyOptions(), new(testClock)
	opts.MaxProducers, opts.now = 2, clock.now
	s := openStepped(t, mem, opts)
	s.expect(s.createLog("a"), kafkawire.Producer{ID: 1}, nil)
	s.expect(s.createLog("b"), kafkawire.Producer{ID: 2}, nil)
	s.close()

	s = openStepped(t, mem, opts)
	a := s.log("a")
	s.applyRetention()
	s.expect(a, kafkawire.Producer{ID: 3}, ErrTooManyProducers)
	s.expect(a, kafkawire.NoProducer, nil)
	clock.advance(expiryAtLimit + time.Second)
	s.expect(a, kafkawire.Producer{ID: 1, BaseSequence: 1}, nil)
	s.applyRetention()
	s.expect(a, kafkawire.Producer{ID: 3}, nil)
	s.expect(a, kafkawire.Producer{ID: 1, BaseSequence: 5}, ErrOutOfOrderSequence)
	s.must(&Change{DeleteTopics: []TopicID{idOf("a")}})
	s.expect(s.log("b"), kafkawire.Producer{ID: 4}, nil)
}

func TestAbortedTransactionsAreBounded(t *testing.T) {
	opts := tinyOptions()
	opts.MaxAborted = 1
	s := openStepped(t, disk.NewMem(), opts)
	l := s.createLog("a")
	s.expect(l, kafkawire.Producer{ID: 1, Transactional: true}, nil)
	s.expect(l, kafkawire.Producer{ID: 2, Transactional: true}, nil)
	s.add(l, kafkawire.BuildMarker(1, 0, false, 0, testNowMs))
	s.expect(l, kafkawire.Producer{ID: 2, BaseSequence: 1, Transactional: true}, nil)
	s.expect(l, kafkawire.Producer{ID: 1, BaseSequence: 1, Transactional: true}, ErrTooManyProducers)
	s.must(&Change{Trims: []Trim{{l, 3}}})
	s.expect(l, kafkawire.Producer{ID: 1, BaseSequence: 1, Transactional: true}, nil)
}

func TestLoadedIndexesAreBounded(t *testing.T) {
	mem, s := filledDisk(t)
	want, opts := describe(s.Store), tinyOptions()
	s.close()
	opts.loadedIndexEntries = 1
	s = openStepped(t, mem, opts)
	if got := describe(s.Store); got != want {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
	if n := len(s.log("a").active().index) + len(s.log("b").active().index); n > 1 {
		t.Fatalf("%d index entries stay in memory", n)
	}
}

func TestSpanHoldsNoFileWhileItsReaderStalls(t *testing.T) {
	s := openStepped(t, disk.NewMem(), tinyOptions())
	l := s.createLog("a")
	s.add(l, plainBatch(1<<20))
	s.add(l, plainBatch(10)) // This one is in the tail.
	slice, err := l.Read(Query{MaxBytes: 2 << 20})
	if err != nil {
		t.Fatal(err)
	}
	defer slice.Span.Release()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	sender, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	receiver, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer receiver.Close()
	_ = sender.(*net.TCPConn).SetWriteBuffer(64 << 10)
	go func() {
		defer sender.Close()
		if _, err := slice.Span.WriteTo(sender); err != nil {
			t.Error(err)
		}
	}()

	first := make([]byte, 1)
	if _, err := receiver.Read(first); err != nil {
		t.Fatal(err)
	}
	inUse := func() bool {
		s.files.mu.Lock()
		defer s.files.mu.Unlock()
		return len(s.files.open) > s.files.idle.Len()
	}
	for deadline := time.Now().Add(time.Minute); inUse(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the file stays in use")
		}
	}
	rest, _ := io.ReadAll(receiver)
	if want, _ := slice.Span.Bytes(); string(first)+string(rest) != string(want) {
		t.Fatalf("received %d wrong bytes", 1+len(rest))
	}
}
