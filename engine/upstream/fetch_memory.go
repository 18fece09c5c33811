package upstream

import (
	"context"
	"io"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/buffers"
	"github.com/sluice/sluice/internal/limit"
)

// One poll asks for no more than this, less a margin for the response's own
// fields, so that it fills a pooled buffer and does not spill into the next size.
const (
	minPollBytes = 64 << 10
	maxPollBytes = 8 << 20
)

// fetchMemory bounds the responses that have been read from brokers and not yet
// written to clients.
type fetchMemory struct {
	limit int64
	room  *semaphore.Weighted
	used  atomic.Int64
	// shown counts as refusals the fetches that found no room in time.
	shown *limit.Limit
}

func newFetchMemory(bytes int64) *fetchMemory {
	m := &fetchMemory{limit: bytes, room: semaphore.NewWeighted(bytes)}
	m.shown = limit.New("cluster.fetch_memory", bytes, m.used.Load)
	return m
}

// pollBytes shrinks as memory fills, so that slow readers do not take it all.
func (m *fetchMemory) pollBytes() int32 {
	share := min(max((m.limit-m.used.Load())/8, minPollBytes), maxPollBytes)
	rounded := buffers.Capacity(int(share))
	return int32(rounded - rounded/32)
}

// costOf makes a response that is larger than the limit take all of it.
func (m *fetchMemory) costOf(size int) int64 { return min(int64(buffers.Capacity(size)), m.limit) }

// reserve waits for room, in turn, until ctx ends.
func (m *fetchMemory) reserve(ctx context.Context, size int) (cost int64, ok bool) {
	cost = m.costOf(size)
	if m.room.Acquire(ctx, cost) != nil {
		m.shown.Refused("wanted", cost)
		return 0, false
	}
	m.used.Add(cost)
	return cost, true
}

func (m *fetchMemory) tryReserve(size int) (cost int64, ok bool) {
	cost = m.costOf(size)
	if !m.room.TryAcquire(cost) {
		return 0, false
	}
	m.used.Add(cost)
	return cost, true
}

// hasRoom holds nothing, so the room may be gone by the time it is needed.
func (m *fetchMemory) hasRoom(size int) bool {
	cost, ok := m.tryReserve(size)
	m.release(cost)
	return ok
}

func (m *fetchMemory) release(cost int64) {
	if cost > 0 {
		m.used.Add(-cost)
		m.room.Release(cost)
	}
}

// sharedFrame is a response in a pooled buffer, which spans point into.
type sharedFrame struct {
	memory *fetchMemory
	bytes  []byte
	cost   int64
	users  atomic.Int32
}

// Release frees the frame when its last user is done.
func (f *sharedFrame) Release() {
	if f.users.Add(-1) == 0 {
		buffers.Put(f.bytes)
		f.memory.release(f.cost)
	}
}

// span implements kafkawire.Span.
type span struct {
	*sharedFrame
	batches []byte
}

func (s *span) Len() int { return len(s.batches) }

func (s *span) WriteTo(w io.Writer) (int64, error) {
	n, err := w.Write(s.batches)
	return int64(n), err
}
