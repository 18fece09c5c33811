package client

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/sluice/sluice/nativewire"
)

// chunk is what one read brought from one partition, or else news of a reset.
type chunk struct {
	cursor  *cursor
	records []nativewire.Record
	bytes   int
	reset   *ResetError
}

// Next waits for the next record. An error other than ErrClosed leaves the
// consumer working, and Next may be called again.
func (c *Consumer) Next(ctx context.Context) (Record, error) { return c.next(ctx, -1) }

// NextWithin is Next, but returns ErrTimeout if no record comes within wait. Once
// the consumer is shut down or closed it returns ErrClosed, which is ErrInvalid.
func (c *Consumer) NextWithin(ctx context.Context, wait time.Duration) (Record, error) {
	return c.next(ctx, max(wait, 0))
}

func (c *Consumer) next(ctx context.Context, wait time.Duration) (Record, error) {
	ch, err := c.await(ctx, wait)
	if err != nil {
		return Record{}, err
	}
	defer c.mu.Unlock()
	var record [1]Record
	c.deliver(ch, record[:])
	return record[0], nil
}

// NextBatch waits for records and returns up to limit of them, all from one
// partition. They count as one delivery.
func (c *Consumer) NextBatch(ctx context.Context, limit int) ([]Record, error) {
	if limit < 1 {
		return nil, invalid("NextBatch takes a limit of at least 1, not %d", limit)
	}
	ch, err := c.await(ctx, -1)
	if err != nil {
		return nil, err
	}
	defer c.mu.Unlock()
	records := make([]Record, min(limit, len(ch.records)))
	c.deliver(ch, records)
	return records, nil
}

// Records yields what Next returns. It ends when the consumer is shut down or
// closed, or after yielding the end of ctx.
func (c *Consumer) Records(ctx context.Context) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for {
			r, err := c.Next(ctx)
			if errors.Is(err, ErrClosed) || !yield(r, err) || err != nil && ctx.Err() != nil {
				return
			}
		}
	}
}

// await counts the last delivery as handled, makes the commits that the policy
// asks for, and returns the chunk to deliver from with mu held. A negative wait
// has no end.
func (c *Consumer) await(ctx context.Context, wait time.Duration) (*chunk, error) {
	var timeout <-chan time.Time
	for {
		c.mu.Lock()
		if c.ctx.Err() != nil {
			c.mu.Unlock()
			return nil, ErrClosed
		}
		c.countHandled()
		ch := c.front()
		var step func() error
		switch {
		case ctx.Err() != nil:
			step = func() error { return context.Cause(ctx) }
		case c.storeDue:
			step = func() error { return c.autoStore(ctx) }
		case c.failure != nil:
			err := c.failure
			c.failure, step = nil, func() error { return err }
		case ch == nil && c.config.StopAtEnd && len(c.parked) == 0 && !slices.ContainsFunc(c.cursors, (*cursor).unfinished):
			step = func() error { return ErrEnd }
		case ch == nil:
			if timeout == nil && wait >= 0 {
				timeout = time.After(wait)
			}
		case ch.reset != nil:
			c.pop()
			step = func() error { return c.tellReset(ch.reset) }
		case c.policy.trigger == onPoll && ch.cursor.promised < ch.end():
			step = func() error { return c.storeAhead(ctx, ch) }
		default:
			return ch, nil
		}
		c.mu.Unlock()
		if step != nil {
			if err := step(); err != nil {
				return nil, err
			}
			continue
		}
		select {
		case <-c.wakeNext:
		case <-c.ctx.Done():
		case <-ctx.Done():
		case <-timeout:
			return nil, ErrTimeout
		}
	}
}

func (c *Consumer) tellReset(reset *ResetError) error {
	c.log.Warn("cannot go on where the consumer was", "error", reset)
	if c.config.OnReset == nil {
		return reset
	}
	c.config.OnReset(reset)
	return nil
}

// countHandled notes that the caller is through with the last delivery, and applies an
// automatic policy to it.
func (c *Consumer) countHandled() {
	records := c.outstanding
	if records == 0 {
		return
	}
	c.outstanding = 0
	if c.last.leaving() {
		c.wakeKeeper.raise()
	}
	if !c.policy.automatic() {
		return
	}
	c.last.handleThrough(c.last.delivered)
	c.sinceStore += records
	c.storeDue = c.storeDue || c.policy.trigger == onCount && c.sinceStore >= c.policy.count || c.policy.trigger == onBatch && c.batchEnded
}

// front returns the next chunk, passing over those of partitions that are gone or paused.
func (c *Consumer) front() *chunk {
	for len(c.ready) > 0 {
		ch := c.ready[0]
		switch {
		case ch.reset != nil:
			return ch
		case ch.cursor.dropped || ch.cursor.leaving():
			c.pop()
		case ch.cursor.paused:
			c.pop()
			c.park(ch)
		default:
			return ch
		}
	}
	return nil
}

func (c *Consumer) pop() {
	c.readyBytes -= c.ready[0].bytes
	c.ready[0], c.ready = nil, c.ready[1:]
	c.wakeReaders()
}

func (c *Consumer) push(ch *chunk) {
	c.ready, c.readyBytes = append(c.ready, ch), c.readyBytes+ch.bytes
	c.wakeNext.raise()
}

// end is the offset after the chunk's last record.
func (ch *chunk) end() uint64 { return ch.records[len(ch.records)-1].Offset + 1 }

func (c *Consumer) deliver(ch *chunk, into []Record) {
	cur := ch.cursor
	for i := range into {
		r := &ch.records[i]
		into[i] = Record{
			TopicPartition: cur.TopicPartition, Offset: r.Offset, Timestamp: time.UnixMilli(r.Timestamp),
			Key: r.Key, Value: r.Value, Headers: r.Headers, cursor: cur, from: cur.delivered, to: r.Offset + 1,
		}
		cur.delivered = r.Offset + 1
	}
	cur.consumed = nativewire.Some(cur.delivered - 1)
	ch.records = ch.records[len(into):]
	c.last, c.outstanding, c.batchEnded = cur, len(into), len(ch.records) == 0
	if c.policy.trigger == onPoll {
		cur.handleThrough(cur.delivered)
	}
	if c.batchEnded {
		c.pop()
	}
}

// report passes a background failure to Next.
func (c *Consumer) report(err error) {
	if err == nil || c.ctx.Err() != nil {
		return
	}
	c.log.Warn("the consumer has met a failure", "error", err)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failure = err
	c.wakeNext.raise()
}
