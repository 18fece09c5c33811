package client

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/nativewire"
)

// Seek moves the consumer in a partition that it holds, which may be [CurrentPartition].
// Once it has returned nil, the next record delivered from p is the one at to: what had
// been read ahead is dropped. [StartNext] goes back to the stored offset. A pause stays.
//
// Everything before the new position counts as handled. An automatic policy stores the
// position before the next delivery, and otherwise the next commit of p or the next
// transaction does. Records delivered before the Seek can no longer be committed.
func (c *Consumer) Seek(ctx context.Context, p TopicPartition, to Start) error {
	c.mu.Lock()
	cur, err := c.held(p)
	closed := c.closed()
	c.mu.Unlock()
	if closed {
		return ErrClosed
	}
	if err != nil {
		return err
	}
	found, err := fetchOffsets(ctx, c.client.admin, &nativewire.FetchOffsets{
		Group: nativewire.Option[string]{Value: c.owner, Valid: c.owner != ""}, Stable: to.origin == atNext,
		Partitions: []nativewire.TopicPartition{nativewire.TopicPartition(cur.TopicPartition)},
	})
	if err != nil {
		return err
	}
	if found[0].TopicID != cur.topicID {
		return fmt.Errorf("%w: topic %s was deleted and created again", ErrNotFound, cur.Topic)
	}
	offset, err := c.locate(ctx, c.client.admin, cur, to, found[0])
	if err != nil {
		return err
	}
	return c.moveTo(ctx, cur, offset, found[0])
}

// moveTo replaces the cursor that now has seen's partition. It waits for any commit
// under way, which is of the old position.
func (c *Consumer) moveTo(ctx context.Context, seen *cursor, offset uint64, found nativewire.PartitionOffsets) error {
	if err := c.talking.acquire(ctx); err != nil {
		return err
	}
	defer c.talking.release()
	c.mu.Lock()
	defer c.mu.Unlock()
	at := slices.IndexFunc(c.cursors, func(cur *cursor) bool { return cur.tenure == seen.tenure })
	if at < 0 {
		return fmt.Errorf("%w: %v went during the seek", ErrRevoked, seen.TopicPartition)
	}
	stored := found.Stored
	if c.cursors[at].phase != unplaced {
		stored = c.cursors[at].stored
	}
	cur := c.restart(at)
	cur.place(offset)
	cur.stored, cur.sought, cur.readableEnd = stored, true, found.Stable
	c.storeStart(cur)
	c.reread()
	c.wakeKeeper.raise()
	c.log.Debug("moved", "partition", cur.TopicPartition, "offset", offset)
	return nil
}

// locate returns the offset that a Start stands for in cur's partition.
func (c *Consumer) locate(ctx context.Context, l *link, cur *cursor, start Start, found nativewire.PartitionOffsets) (uint64, error) {
	end := found.Stable
	if c.config.ReadUncommitted {
		end = found.Latest
	}
	switch start.origin {
	case atNext:
		return found.Stored.Or(found.Earliest), nil
	case atFirst:
		return found.Earliest, nil
	case atOffsets:
		offset, given := (*start.offsets)[cur.TopicPartition]
		if !given {
			return found.Earliest, nil
		}
		return c.locate(ctx, l, cur, StartOffset(offset), found)
	case atEnd:
		return end, nil
	case atLast:
		return c.lastRecord(ctx, l, cur, found.Earliest, end)
	case atTime:
		offset, ok, err := c.client.OffsetForTime(ctx, cur.TopicPartition, start.time)
		return nativewire.Option[uint64]{Value: offset, Valid: ok}.Or(end), err
	default:
		if start.offset > found.Latest {
			return 0, fmt.Errorf("%w: %v ends at %d, before offset %d", ErrOffsetOutOfRange, cur.TopicPartition, found.Latest, start.offset)
		}
		return start.offset, nil
	}
}

// lastRecord returns the offset of the last record below end, or end if there is
// none. A log can end in markers and aborted records, so it searches backwards.
func (c *Consumer) lastRecord(ctx context.Context, l *link, cur *cursor, earliest, end uint64) (uint64, error) {
	last := end
	for to, span := end, uint64(16); to > earliest && last == end; span *= 4 {
		from := to - min(span, to-earliest)
		for at := from; at < to; {
			partitions, err := read(ctx, l, c.readRequest(0, cur.position(at)))
			if err != nil {
				return 0, err
			}
			p := partitions[0]
			if p.Error.Valid {
				return 0, serverError(p.Error.Value)
			}
			for _, r := range p.Records {
				if r.Offset < to {
					last = r.Offset
				}
			}
			if p.Next.Offset <= at {
				break
			}
			at = p.Next.Offset
		}
		to = from
	}
	return last, nil
}
