package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/nativewire"
)

// maxStaleRetries bounds the commits that race a change of the member's epoch.
const maxStaleRetries = 5

var errNoOwner = invalid("the consumer has no Group or Name to store offsets under")

// Commit stores that the records have been handled, and returns once that is
// durable. A standalone consumer stores the highest offset of each partition. A
// group member stores only the unbroken run of handled records, so one that is
// still being worked on is never skipped; the rest follow when it is committed.
// Records from a partition that has since been revoked, or moved by Seek, give ErrRevoked.
func (c *Consumer) Commit(ctx context.Context, records ...Record) error {
	return c.commit(ctx, records, !c.inGroup())
}

// CommitThrough is Commit for a record and all before it in its partition.
func (c *Consumer) CommitThrough(ctx context.Context, record Record) error {
	return c.commit(ctx, []Record{record}, true)
}

func (c *Consumer) commit(ctx context.Context, records []Record, through bool) error {
	if c.owner == "" {
		return errNoOwner
	}
	for _, r := range records {
		if r.cursor == nil || r.cursor.consumer != c {
			return invalid("the record at offset %d of %v did not come from this consumer", r.Offset, r.TopicPartition)
		}
	}
	c.mu.Lock()
	if c.closed() {
		c.mu.Unlock()
		return ErrClosed
	}
	for _, r := range records {
		switch {
		case r.cursor.dropped:
		case through:
			r.cursor.handleThrough(r.to)
		default:
			r.cursor.handle(r.from, r.to)
		}
	}
	c.mu.Unlock()

	if err := c.talking.acquire(ctx); err != nil {
		return err
	}
	defer c.talking.release()
	defer c.wakeKeeper.raise()
	if err := c.store(ctx, nil); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range records {
		if r.cursor.dropped && (r.cursor.unsaved || r.cursor.handled < r.to) {
			return fmt.Errorf("%w: offset %d of %v was not stored", ErrRevoked, r.Offset, r.TopicPartition)
		}
	}
	return nil
}

func (c *Consumer) autoStore(ctx context.Context) error {
	if err := c.talking.acquire(ctx); err != nil {
		return err
	}
	defer c.talking.release()
	c.mu.Lock()
	c.storeDue, c.sinceStore = false, 0 // What falls due from here on needs another commit.
	c.mu.Unlock()
	err := unlessGone(c.store(ctx, nil))
	if err != nil {
		c.mu.Lock()
		c.storeDue = true
		c.mu.Unlock()
	}
	return err
}

// storeStart has an automatic policy store where a cursor starts, before anything
// more is delivered. The caller holds mu.
func (c *Consumer) storeStart(cur *cursor) {
	if c.policy.automatic() {
		cur.unsaved, c.storeDue = true, true
		c.wakeNext.raise()
	}
}

// offer is an offset on its way to being stored.
type offer struct {
	cursor *cursor
	offset uint64
}

// submit has send store the offers that choose makes, under the member's present
// epoch. choose runs with mu held, and the caller holds talking.
func (c *Consumer) submit(ctx context.Context, choose func() ([]offer, error), send func(*nativewire.StoreOffsets) error) ([]offer, error) {
	for try := 0; ; try++ {
		c.mu.Lock()
		offers, err := choose()
		c.mu.Unlock()
		if err != nil || len(offers) == 0 {
			return nil, err
		}
		req := &nativewire.StoreOffsets{Group: c.owner, Member: nativewire.Option[nativewire.Member]{Value: c.member, Valid: c.inGroup()}}
		for _, o := range offers {
			req.Positions = append(req.Positions, o.cursor.position(o.offset))
		}
		err = send(req)
		switch {
		case hasCode(err, nativewire.CodeMemberFenced):
			c.rejoin()
		case hasCode(err, nativewire.CodeStaleMemberEpoch) && try < maxStaleRetries:
			if err = c.heartbeat(ctx); err == nil && c.member.MemberEpoch > 0 {
				continue
			}
			err = cmp.Or(err, fmt.Errorf("%w: the group has moved on without this member", ErrRevoked))
		}
		return offers, err
	}
}

func (c *Consumer) sendOffsets(ctx context.Context) func(*nativewire.StoreOffsets) error {
	return func(req *nativewire.StoreOffsets) error { return tell[*nativewire.Ok](ctx, c.control, req) }
}

// store saves what has been handled and not yet saved. For the cursors that are
// ending, it also takes back what CommitOnPoll stored and never delivered. The
// caller holds talking.
func (c *Consumer) store(ctx context.Context, ending func(*cursor) bool) error {
	err := c.storeTopic(ctx, "", ending)
	if !errors.Is(err, ErrNotFound) {
		return err
	}
	topics := map[string]bool{}
	for _, p := range c.Assignment() {
		topics[p.Topic] = true
	}
	if len(topics) == 1 {
		return err
	}
	// One deleted topic must not keep the others' offsets from being stored.
	err = nil
	for topic := range topics {
		err = errors.Join(err, c.storeTopic(ctx, topic, ending))
	}
	return err
}

// storeTopic is store for one topic, or for all if topic is "".
func (c *Consumer) storeTopic(ctx context.Context, topic string, ending func(*cursor) bool) error {
	offers, err := c.submit(ctx, func() (offers []offer, _ error) {
		for _, cur := range c.cursors {
			ahead := cur.promised > cur.handled
			if (topic == "" || topic == cur.Topic) && (cur.unsaved && !ahead || ahead && ending != nil && ending(cur)) {
				offers = append(offers, offer{cur, cur.handled})
			}
		}
		return offers, nil
	}, c.sendOffsets(ctx))
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, o := range offers {
		o.cursor.stored, o.cursor.unsaved = nativewire.Some(o.offset), o.cursor.handled != o.offset
	}
	return nil
}

// storeAhead stores the end of a chunk before it is delivered.
func (c *Consumer) storeAhead(ctx context.Context, ch *chunk) error {
	if err := c.talking.acquire(ctx); err != nil {
		return err
	}
	defer c.talking.release()
	cur := ch.cursor
	offers, err := c.submit(ctx, func() ([]offer, error) {
		if cur.dropped || c.ctx.Err() != nil {
			return nil, nil
		}
		return []offer{{cur, ch.end()}}, nil
	}, c.sendOffsets(ctx))
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && len(offers) > 0 {
		cur.promised, cur.stored = ch.end(), nativewire.Some(ch.end())
	}
	if errors.Is(err, ErrNotFound) && c.front() == ch {
		c.pop() // Its topic has been deleted.
	}
	return unlessGone(err)
}

// offer has send put everything delivered into a transaction.
func (c *Consumer) offer(ctx context.Context, send func(*nativewire.StoreOffsets) error) ([]offer, error) {
	if err := c.talking.acquire(ctx); err != nil {
		return nil, err
	}
	defer c.talking.release()
	return c.submit(ctx, func() (offers []offer, _ error) {
		if c.abandoned {
			return nil, fmt.Errorf("%w: some of the transaction's input came from a partition that was lost", ErrRevoked)
		}
		for _, cur := range c.cursors {
			if cur.delivered > cur.handled || cur.sought {
				cur.offered = nativewire.Some(cur.delivered)
				offers = append(offers, offer{cur, cur.delivered})
			}
		}
		return offers, nil
	}, send)
}

// committed notes that the transaction that held the offer has committed.
func (o offer) committed() {
	c := o.cursor.consumer
	c.mu.Lock()
	defer c.mu.Unlock()
	o.cursor.handleThrough(o.offset)
	o.cursor.sought = false
	o.cursor.stored, o.cursor.unsaved = nativewire.Some(o.offset), o.cursor.handled != o.offset
	c.wakeKeeper.raise()
}
