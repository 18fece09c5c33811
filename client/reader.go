package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/nativewire"
)

// longPoll is how long the server may hold a read that finds nothing.
const longPoll = 10 * time.Second

func (c *Consumer) readRequest(wait time.Duration, positions ...nativewire.Position) *nativewire.Read {
	return &nativewire.Read{
		Group:         nativewire.Option[string]{Value: c.owner, Valid: c.owner != ""},
		ReadCommitted: !c.config.ReadUncommitted, MaxWaitMs: millis(wait), MaxBytes: uint32(c.config.MaxBytes),
		Positions: positions,
	}
}

func read(ctx context.Context, l *link, req *nativewire.Read) ([]nativewire.PartitionRecords, error) {
	resp, err := ask[*nativewire.RecordsRead](ctx, l, req)
	if err != nil {
		return nil, err
	}
	return resp.Partitions, checkAnswers(len(resp.Partitions), len(req.Positions))
}

// readLoop keeps one read ahead of the deliveries.
func (c *Consumer) readLoop() {
	l := c.client.newLink(c.ctx)
	var pause backoff
	for c.ctx.Err() == nil {
		ctx, cancel := context.WithCancel(c.ctx)
		cursors, req := c.planRead(cancel)
		if len(cursors) == 0 {
			cancel()
			c.wakeReader.waitFor(c.ctx, longPoll)
			continue
		}
		partitions, err := read(ctx, l, req)
		switch {
		case err == nil:
			pause = backoff{}
			c.report(c.takeRead(cursors, partitions))
		case ctx.Err() != nil:
			l.drop() // The next read would wait behind the abandoned one.
		default:
			c.report(err)
			pause.wait(c.ctx, err)
		}
		cancel()
	}
}

func (c *Consumer) planRead(interrupt context.CancelFunc) ([]*cursor, *nativewire.Read) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.front(); c.readyBytes >= 2*c.config.MaxBytes {
		return nil, nil
	}
	c.interrupt = interrupt
	var cursors []*cursor
	req := c.readRequest(longPoll)
	if c.config.StopAtEnd {
		req.MaxWaitMs = 0
	}
	for _, cur := range c.cursors {
		if cur.phase == reading && !cur.leaving() && cur.unfinished() {
			cursors, req.Positions = append(cursors, cur), append(req.Positions, cur.position(cur.fetched))
		}
	}
	return cursors, req
}

// takeRead queues what a read brought. It returns a failure that the consumer
// cannot get past by itself.
func (c *Consumer) takeRead(cursors []*cursor, partitions []nativewire.PartitionRecords) (failure error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.config.StopAtEnd {
		c.noteEnds(cursors, partitions)
	}
	served := map[*cursor]bool{}
	for i, p := range partitions {
		cur := cursors[i]
		switch {
		case cur.dropped || cur.leaving() || c.ctx.Err() != nil:
		case p.Error.Valid:
			err := serverError(p.Error.Value)
			cur.phase = doubted
			if errors.Is(err, ErrNotFound) || errors.Is(err, ErrUnavailable) {
				cur.retryAt = time.Now().Add(lookAgain)
			} else if !errors.Is(err, ErrOffsetOutOfRange) {
				cur.retryAt, failure = time.Now().Add(time.Second), err
			}
			c.wakePlacer.raise()
		default:
			if cur.fetched = p.Next.Offset; len(p.Records) > 0 {
				ch := &chunk{cursor: cur, records: p.Records}
				for j := range p.Records {
					ch.bytes += nativewire.RecordBytes(p.Records[j].Key, p.Records[j].Value, p.Records[j].Headers)
				}
				c.push(ch)
				served[cur] = true
			}
		}
	}
	// A read fills up in the order asked, so those that got nothing go first next.
	slices.SortStableFunc(c.cursors, func(a, b *cursor) int {
		switch {
		case served[a] == served[b]:
			return 0
		case served[a]:
			return 1
		}
		return -1
	})
	return failure
}

// noteEnds fixes where each cursor stops. A read that moves none of them has met
// open transactions, which are not waited for.
func (c *Consumer) noteEnds(cursors []*cursor, partitions []nativewire.PartitionRecords) {
	stuck := true
	for i, p := range partitions {
		stuck = stuck && (p.Error.Valid || p.Next.Offset == cursors[i].fetched)
	}
	for i, p := range partitions {
		switch cur := cursors[i]; {
		case p.Error.Valid:
		case stuck:
			cur.end = nativewire.Some(cur.fetched)
		case !cur.end.Valid && p.Latest != nativewire.UnknownOffset:
			cur.end = nativewire.Some(p.Latest)
		}
	}
	c.wakeNext.raise()
}
