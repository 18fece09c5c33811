package client

import (
	"context"
	"fmt"
	"math"

	"github.com/sluice/sluice/nativewire"
)

// CurrentPartition stands for the partition of the last delivery or, before any,
// for a consumer's only partition.
var CurrentPartition TopicPartition

// meant returns the partition that p stands for, if there is one. The caller holds mu.
func (c *Consumer) meant(p TopicPartition) (TopicPartition, bool) {
	switch {
	case p != CurrentPartition:
		return p, true
	case c.last != nil:
		return c.last.TopicPartition, true
	case len(c.cursors) == 1:
		return c.cursors[0].TopicPartition, true
	}
	return p, false
}

// held returns the cursor on p. The caller holds mu.
func (c *Consumer) held(p TopicPartition) (*cursor, error) {
	p, ok := c.meant(p)
	if !ok {
		return nil, invalid("there is no current partition before the first record")
	}
	for _, cur := range c.cursors {
		if cur.TopicPartition == p {
			return cur, nil
		}
	}
	return nil, invalid("the consumer does not hold %v", p)
}

// StoreOffset stores offset as that of the last record handled in p, which may be
// [CurrentPartition]. It may go backwards, and does not move this consumer. A
// group member refuses it with ErrInvalid.
func (c *Consumer) StoreOffset(ctx context.Context, p TopicPartition, offset uint64) error {
	if offset >= math.MaxInt64 {
		return fmt.Errorf("%w: %d is too large to store", ErrOffsetOutOfRange, offset)
	}
	return c.overwrite(ctx, p, nativewire.Some(offset+1))
}

// DeleteOffset removes the offset stored for p, which may be [CurrentPartition].
// A group member refuses it with ErrInvalid.
func (c *Consumer) DeleteOffset(ctx context.Context, p TopicPartition) error {
	return c.overwrite(ctx, p, nativewire.Option[uint64]{})
}

func (c *Consumer) overwrite(ctx context.Context, p TopicPartition, next nativewire.Option[uint64]) error {
	switch {
	case c.inGroup():
		return invalid("a group member stores offsets only with Commit and CommitThrough")
	case c.owner == "":
		return errNoOwner
	}
	if err := c.talking.acquire(ctx); err != nil {
		return err
	}
	defer c.talking.release()
	c.mu.Lock()
	cur, err := c.held(p)
	c.mu.Unlock()
	if err != nil {
		return err
	}
	var req nativewire.Request = &nativewire.DeleteOffset{Group: c.owner, Topic: cur.Topic, Partition: cur.Partition}
	if next.Valid {
		req = &nativewire.StoreOffsets{Group: c.owner, Positions: []nativewire.Position{cur.position(next.Value)}}
	}
	if err := tell[*nativewire.Ok](ctx, c.control, req); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// What was delivered before must not undo this, at Shutdown or on an interval.
	cur.stored, cur.unsaved, cur.promised = next, false, 0
	cur.handled = min(cur.handled, max(next.Value, cur.start))
	if c.last == cur {
		c.outstanding = 0
	}
	return nil
}

// LastConsumedOffset returns the offset of the last record delivered from p, which
// may be [CurrentPartition], if there has been one. It does not ask the server.
func (c *Consumer) LastConsumedOffset(p TopicPartition) (offset uint64, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cur, err := c.held(p)
	if err != nil {
		return 0, false
	}
	return cur.consumed.Value, cur.consumed.Valid
}

// LastStoredOffset returns the offset of the last record of p that the consumer
// knows to be stored as handled, if there is one. It does not ask the server.
func (c *Consumer) LastStoredOffset(p TopicPartition) (offset uint64, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cur, err := c.held(p)
	if err != nil {
		return 0, false
	}
	return lastHandled(cur.stored)
}

// lastHandled turns a stored next-to-read into the offset before it.
func lastHandled(next nativewire.Option[uint64]) (uint64, bool) {
	if !next.Valid || next.Value == 0 {
		return 0, false
	}
	return next.Value - 1, true
}

// Stored is a stored offset beside its partition's head.
type Stored struct {
	// Offset is that of the last record handled.
	Offset uint64
	// Head is the offset that the partition will give its next record.
	Head uint64
}

// StoredOffset asks the server what is stored for p, which may be
// [CurrentPartition]. ok is false if no record is stored as handled.
func (c *Consumer) StoredOffset(ctx context.Context, p TopicPartition) (stored Stored, ok bool, err error) {
	if c.owner == "" {
		return Stored{}, false, errNoOwner
	}
	if p == CurrentPartition {
		c.mu.Lock()
		cur, err := c.held(p)
		c.mu.Unlock()
		if err != nil {
			return Stored{}, false, err
		}
		p = cur.TopicPartition
	}
	found, err := fetchOffsets(ctx, c.client.admin, &nativewire.FetchOffsets{
		Group: nativewire.Some(c.owner), Partitions: []nativewire.TopicPartition{nativewire.TopicPartition(p)},
	})
	if err != nil {
		return Stored{}, false, err
	}
	stored.Head = found[0].Latest
	stored.Offset, ok = lastHandled(found[0].Stored)
	return stored, ok, nil
}
