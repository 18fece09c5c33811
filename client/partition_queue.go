package client

import (
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/nativewire"
)

// window is how many of a producer's latest batches a partition remembers, and so
// how many may be without an outcome at once.
const window = 5

// queue is a producer's view of one partition. The producer's mu guards it.
type queue struct {
	TopicPartition
	// batches have no outcome yet, or are behind one that has none.
	batches  []*batch
	identity nativewire.ProducerEpoch
	sequence int32
	// confirmed says that the partition durably knows this identity. Until it does,
	// it would accept any sequence, so it is sent one Sync batch at a time.
	confirmed bool
	// acknowledged is when the partition last stored a batch. It forgets a producer
	// that has been quiet for long, and is then like one that is not confirmed.
	acknowledged time.Time
	// safe is the offset after the last batch acknowledged as durable.
	safe uint64
}

// remembers reports whether the partition can be relied on to check b's sequence.
func (q *queue) remembers(b *batch) bool {
	return q.confirmed && b.created.Sub(q.acknowledged) < time.Minute
}

// open returns the batch that can take more records, if there is one.
func (q *queue) open() *batch {
	if n := len(q.batches); n > 0 && !q.batches[n-1].sealed {
		return q.batches[n-1]
	}
	return nil
}

// restart numbers the waiting batches from 0 under another identity.
func (q *queue) restart(identity nativewire.ProducerEpoch) {
	q.identity, q.sequence, q.confirmed = identity, 0, false
	for _, b := range q.batches {
		b.numbered, b.doubtful = false, false
	}
}

type batchState int

const (
	unsent batchState = iota
	inFlight
	refused
	stored
	failed
)

type batch struct {
	*contents
	queue        *queue
	created      time.Time
	bytes, items int
	tier         Durability
	async        bool

	state batchState
	// sealed says that the batch takes no more records.
	sealed   bool
	numbered bool
	sequence int32
	// first says that the last attempt had no batch ahead of it.
	first bool
	// doubtful says that an earlier attempt may have been stored.
	doubtful bool
	// wireBytes and codec are those of the last attempt.
	wireBytes int
	codec     Compression
	offset    uint64
	err       error
	done      chan struct{}
}

// contents is the part of a batch that is worth using again.
type contents struct {
	records   []nativewire.NewRecord
	callbacks []func(Receipt, error)
}

var spareContents = sync.Pool{New: func() any { return new(contents) }}

func newBatch(q *queue) *batch {
	return &batch{contents: spareContents.Get().(*contents), queue: q, created: time.Now(), tier: Buffered}
}

func (b *batch) add(r nativewire.NewRecord, done func(Receipt, error)) {
	b.records, b.callbacks = append(b.records, r), append(b.callbacks, done)
	b.bytes += nativewire.RecordBytes(r.Key, r.Value, r.Headers)
	b.items += 1 + len(r.Headers)
}

// reported returns a channel that is closed after the batch's callbacks.
func (b *batch) reported() <-chan struct{} {
	if b.done == nil {
		b.done = make(chan struct{})
	}
	return b.done
}

// splitFirst halves the first batch. Every record keeps its sequence number.
func (q *queue) splitFirst() {
	back := q.batches[0]
	front, half := newBatch(q), len(back.records)/2
	for i := range half {
		front.add(back.records[i], back.callbacks[i])
	}
	front.created, front.tier, front.async = back.created, back.tier, back.async
	front.sealed, front.numbered, front.sequence = true, back.numbered, back.sequence
	back.records, back.callbacks = slices.Delete(back.records, 0, half), slices.Delete(back.callbacks, 0, half)
	back.bytes, back.items, back.sequence = back.bytes-front.bytes, back.items-front.items, advance(back.sequence, half)
	q.batches = slices.Insert(q.batches, 0, front)
}

// advance adds to a sequence number. The largest is followed by 0.
func advance(sequence int32, n int) int32 { return (sequence + int32(n)) & (1<<31 - 1) }

// report runs the callbacks and gives up the contents.
func (b *batch) report() {
	for i, done := range b.callbacks {
		switch {
		case done == nil:
		case b.state == failed:
			done(Receipt{}, b.err)
		default:
			done(Receipt{b.queue.TopicPartition, b.offset + uint64(i)}, nil)
		}
	}
	clear(b.records)
	clear(b.callbacks)
	b.records, b.callbacks = b.records[:0], b.callbacks[:0]
	spareContents.Put(b.contents)
	b.contents = nil
}
