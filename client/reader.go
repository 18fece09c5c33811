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
		failure := c.takeRead(cursors, partitions, err)
		switch {
		case err == nil:
			pause = backoff{}
			c.report(failure)
		case ctx.Err() != nil:
			l.drop() // The next read would wait behind the abandoned one.
		default:
			c.report(err)
			l.pause(c.ctx, &pause, "Read", err)
		}
		cancel()
	}
}

// catchUpLoop reads half of a backlog on a second connection, so that the server
// prepares one response while the other is being received. If it fails, readLoop
// has the partitions again, and meets any lasting cause itself.
func (c *Consumer) catchUpLoop() {
	l := c.client.newLink(c.ctx)
	var pause backoff
	for {
		select {
		case <-c.wakeCatcher:
		case <-time.After(longPoll):
			l.drop()
			continue
		case <-c.ctx.Done():
			return
		}
		if err := c.catchUp(l); err != nil {
			l.pause(c.ctx, &pause, "Read", err)
		} else {
			pause = backoff{}
		}
	}
}

func (c *Consumer) catchUp(l *link) error {
	conn, err := l.get(c.ctx)
	if err != nil {
		return err
	}
	cursors, req := c.planRead(nil)
	if len(cursors) == 0 {
		return nil
	}
	var partitions []nativewire.PartitionRecords
	resp, err := exchange[*nativewire.RecordsRead](c.ctx, conn, req)
	if err == nil {
		partitions, err = resp.Partitions, checkAnswers(len(resp.Partitions), len(req.Positions))
	}
	c.report(c.takeRead(cursors, partitions, err))
	return err
}

// planRead picks the cursors for a read. With a backlog, it takes half of those
// that are behind, and the read does not wait. Only a caller that can be
// interrupted gets a long poll, and only if that can cover every cursor.
func (c *Consumer) planRead(interrupt context.CancelFunc) (cursors []*cursor, req *nativewire.Read) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.front() // This drops chunks of partitions that are gone, which readyBytes still counts.
	if c.readyBytes >= 2*c.config.MaxBytes {
		return nil, nil
	}
	c.countBacklogs()
	taken, shared := 0, false
	req = c.readRequest(0)
	for _, cur := range c.cursors {
		shared = shared || cur.asked
		if !cur.readable() || cur.asked || cur.behind && 2*taken >= c.backlogs {
			continue
		}
		if cur.behind {
			taken++
		}
		cursors, req.Positions = append(cursors, cur), append(req.Positions, cur.position(cur.fetched))
	}
	switch {
	case taken == 0 && (shared || interrupt == nil):
		return nil, nil
	case taken == 0 && !c.config.StopAtEnd:
		req.MaxWaitMs, c.interrupt = millis(longPoll), interrupt
	case taken < c.backlogs && !shared:
		c.wakeReaders()
	}
	for _, cur := range cursors {
		cur.asked, cur.askedFrom = true, cur.fetched
	}
	return cursors, req
}

func (c *Consumer) countBacklogs() {
	c.backlogs = 0
	for _, cur := range c.cursors {
		if cur.behind && cur.readable() {
			c.backlogs++
		}
	}
}

// wakeReaders has the readers plan again. The second one is left asleep, and
// unconnected, unless there is a backlog to share.
func (c *Consumer) wakeReaders() {
	c.wakeReader.raise()
	if c.backlogs > 1 {
		c.wakeCatcher.raise()
	}
}

// takeRead ends a read, and queues what it brought. It returns a failure of a
// partition that the consumer cannot get past by itself.
func (c *Consumer) takeRead(cursors []*cursor, partitions []nativewire.PartitionRecords, readErr error) (failure error) {
	if readErr == nil {
		// While a cursor is asked for, only this goroutine touches the fields that these read.
		c.cutAtStops(cursors, partitions)
		failWithheld(cursors, partitions)
		c.noteUnavailable(partitions)
		c.noteRead(partitions)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.wakeReaders()
	defer c.countBacklogs()
	for _, cur := range cursors {
		cur.asked, cur.behind = false, false
	}
	if readErr != nil {
		return nil
	}
	if c.config.StopAtEnd {
		c.noteEnds(cursors, partitions)
	}
	served, before := map[*cursor]bool{}, c.readyBytes
	for i, p := range partitions {
		cur := cursors[i]
		switch {
		case cur.dropped || cur.leaving() || cur.askedFrom != cur.fetched || c.ctx.Err() != nil:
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
			cur.fetched = p.Next.Offset
			if len(p.Records) > 0 {
				ch := &chunk{cursor: cur, records: p.Records}
				for j := range p.Records {
					ch.bytes += nativewire.RecordBytes(p.Records[j].Key, p.Records[j].Value, p.Records[j].Headers)
				}
				c.push(ch)
				served[cur] = true
			}
		}
	}
	// Only a well filled read shows a backlog: unsent records may also be in an open transaction.
	if 2*(c.readyBytes-before) >= c.config.MaxBytes {
		for i, p := range partitions {
			cursors[i].behind = !p.Error.Valid && p.Latest != nativewire.UnknownOffset && p.Latest > p.Next.Offset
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

func (c *Consumer) noteRead(partitions []nativewire.PartitionRecords) {
	hook := c.client.config.Hooks.OnConsume
	if hook == nil {
		return
	}
	for _, p := range partitions {
		if len(p.Records) == 0 {
			continue
		}
		e := ConsumeEvent{TopicPartition: TopicPartition{p.Next.Topic, p.Next.Partition}, Records: len(p.Records), Lag: -1}
		if p.Latest != nativewire.UnknownOffset {
			e.Lag = int64(p.Latest - min(p.Next.Offset, p.Latest))
		}
		for i := range p.Records {
			e.Bytes += payloadBytes(p.Records[i].Key, p.Records[i].Value, p.Records[i].Headers)
		}
		hook(e)
	}
}

// noteEnds fixes where each cursor stops. A read that moves none of them has met
// open transactions, which are not waited for.
func (c *Consumer) noteEnds(cursors []*cursor, partitions []nativewire.PartitionRecords) {
	stuck := movedNone(cursors, partitions)
	for i, p := range partitions {
		switch cur := cursors[i]; {
		case p.Error.Valid:
		case stuck:
			cur.end = nativewire.Some(cur.askedFrom)
		case !cur.end.Valid && p.Latest != nativewire.UnknownOffset:
			cur.end = nativewire.Some(p.Latest)
		}
	}
	c.wakeNext.raise()
}
