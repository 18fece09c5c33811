package translate

import (
	"bytes"
	"testing"
	"time"

	"github.com/sluice/sluice/nativewire"
)

// countRead returns how many records answer a request, checking each while it is lent.
func countRead(t *testing.T, s *Session, req nativewire.Request, value []byte) int {
	count := make(chan int, 1)
	s.Submit(req, func(r nativewire.Response) {
		var values [][]byte
		switch r := r.(type) {
		case *nativewire.Messages:
			for _, m := range r.Messages {
				values = append(values, m.Value)
			}
		case *nativewire.RecordsRead:
			for _, record := range r.Partitions[0].Records {
				values = append(values, record.Value)
			}
		default:
			t.Errorf("got %+v", r)
		}
		for _, v := range values {
			if !bytes.Equal(v, value) {
				t.Error("a value has changed")
			}
		}
		count <- len(values)
	})
	return <-count
}

func TestReadsShrinkWhenMemoryIsShort(t *testing.T) {
	s, _ := gateways(t, 1)
	value := bytes.Repeat([]byte("0123456789"), 10_000)
	for range 30 {
		must[*nativewire.Published](t, s, &nativewire.Publish{Topic: "t", Value: value})
	}
	for free, want := range map[int64]int{1 << 30: 30, readSlots << 20: 10, -1: 1} {
		s.t.options.FreeBytes = func() int64 { return free }
		for range 2 { // Twelve reads in all, which a slot that was not given back would stop.
			consumed := countRead(t, s, &nativewire.Consume{Topic: "t", MaxMessages: 1000}, value)
			read := countRead(t, s, &nativewire.Read{MaxBytes: 1 << 30, Positions: []nativewire.Position{{Topic: "t"}}}, value)
			if consumed != want || read != want {
				t.Fatalf("with %d bytes free, got %d and %d records, want %d", free, consumed, read, want)
			}
		}
	}
}

func TestConsumeScansPastALongAbortedTransaction(t *testing.T) {
	s, _ := gateways(t, 1)
	id, value := newID(t, s, 0), make([]byte, 100_000)
	must[*nativewire.TopicCreated](t, s, &nativewire.CreateTopic{Name: "t"})
	must[*nativewire.TransactionStarted](t, s, &nativewire.BeginTransaction{TxnID: "x", ProducerID: id})
	must[*nativewire.PartitionsAddedToTxn](t, s, &nativewire.AddPartitionsToTxn{TxnID: "x", ProducerID: id, Partitions: []nativewire.TopicPartition{{Topic: "t"}}})
	for sequence := range int32(3 * maxFetches) {
		must[*nativewire.TransactionalPublished](t, s, &nativewire.TransactionalPublish{TxnID: "x", Topic: "t", Value: value, ProducerID: id, Sequence: sequence})
	}
	must[*nativewire.TransactionAborted](t, s, &nativewire.AbortTransaction{TxnID: "x", ProducerID: id})
	must[*nativewire.Published](t, s, &nativewire.Publish{Topic: "t", Value: []byte("after")})
	if got := countRead(t, s, &nativewire.Consume{Topic: "t", MaxMessages: 1}, []byte("after")); got != 1 {
		t.Errorf("got %d records", got)
	}
}

func TestKeylessRecordsStickToAPartition(t *testing.T) {
	r, p, now := &route{partitions: 3}, &publish{}, time.Now()
	next := func() uint32 {
		r.choose(p, now)
		return p.target.Partition
	}
	first := next()
	for i := 1; i < stickyRecords; i++ {
		if next() != first {
			t.Fatalf("record %d moved", i)
		}
	}
	byCount := next()
	now = now.Add(stickyTime + 1)
	if byTime := next(); byCount != (first+1)%3 || byTime != (first+2)%3 {
		t.Errorf("the partitions were %d, %d and %d", first, byCount, byTime)
	}
}
