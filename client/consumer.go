package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/nativewire"
)

// closeTimeout bounds the goodbyes of a Close.
const closeTimeout = 5 * time.Second

// ConsumerConfig configures a Consumer. Only Topics is required.
type ConsumerConfig struct {
	Topics []string
	// Group joins a consumer group, whose members share the partitions. Kafka
	// clients on the consumer protocol of KIP-848 may be members too.
	Group string
	// Name makes a standalone consumer whose offsets are stored under that name, as
	// those of a group with no members. With neither, no offsets are stored.
	Name string
	// Partitions limits a standalone consumer to these partitions of each topic.
	// The default is all, including any added later.
	Partitions []uint32
	Start      Start
	Commit     CommitPolicy
	// ReadUncommitted also delivers the records of open and aborted transactions.
	ReadUncommitted bool
	// StopAtEnd makes a standalone consumer return ErrEnd once it has delivered
	// what its partitions held when it began to read them, and perhaps some later
	// records. It waits neither for open transactions nor for a deleted topic.
	StopAtEnd bool
	// MaxBytes bounds one read, and up to four are held. The default is 4 MiB.
	MaxBytes int
	// RevokeTimeout is how long a partition that the group wants back is kept for
	// its delivered records to be handled. The default is 10 s.
	RevokeTimeout time.Duration
	// OnReset is called from Next when a topic was replaced or trimmed. Without
	// it, Next returns the *ResetError, once, and can be called again.
	OnReset func(*ResetError)
}

// Record is a record that was consumed.
type Record struct {
	TopicPartition
	Offset    uint64
	Timestamp time.Time
	// A nil Key or Value is null, which is not the same as empty.
	Key, Value []byte
	Headers    []Header

	cursor *cursor
	// The record stands for the offsets in [from, to): its own, and any gap since
	// the previous delivery.
	from, to uint64
}

// Consumer delivers records, in order within each partition. One goroutine at a
// time may ask it for records; its other methods are safe for concurrent use.
type Consumer struct {
	config ConsumerConfig
	client *Client
	policy CommitPolicy
	// owner is the group or name that offsets are stored under.
	owner string
	// opened is each topic as it was when the consumer was made.
	opened map[string]Topic

	// ctx ends the polling. control outlives it, for the last commit.
	ctx         context.Context
	stop        context.CancelCauseFunc
	control     *link
	dropControl context.CancelCauseFunc
	workers     sync.WaitGroup

	// closing keeps Shutdown and Close apart, and guards ended.
	closing sync.Mutex
	ended   bool

	wakeNext, wakeReader, wakeCatcher, wakePlacer, wakeKeeper signal

	// talking is held across each commit and heartbeat, so that offsets are stored
	// in order and under the member epoch that held their partitions.
	talking lock
	member  nativewire.Member
	// nextBeat is when a heartbeat is due.
	nextBeat time.Time

	mu      sync.Mutex
	cursors []*cursor
	// topicIDs is the latest identity seen for each topic.
	topicIDs map[string]nativewire.TopicID
	// ready is what has been read and not delivered.
	ready      []*chunk
	readyBytes int
	// backlogs counts the cursors that were behind when a read last began or ended.
	backlogs int
	// failure is a background error that Next has yet to return.
	failure error
	// interrupt cuts the present long poll short.
	interrupt context.CancelFunc
	// last is the cursor of the latest delivery, which is not yet counted as handled
	// while outstanding, its number of records, is above 0.
	last        *cursor
	outstanding int
	batchEnded  bool
	// sinceStore counts the records handled since the last commit.
	sinceStore int
	storeDue   bool
	// abandoned says that a partition was lost with deliveries uncommitted.
	abandoned bool
}

// chunk is what one read brought from one partition, or else news of a reset.
type chunk struct {
	cursor  *cursor
	records []nativewire.Record
	bytes   int
	reset   *ResetError
}

// NewConsumer returns a consumer. A standalone one has found its starting
// offsets by then, and its topics must exist. A group member has joined, and
// waits for topics that do not exist yet.
func (c *Client) NewConsumer(ctx context.Context, config ConsumerConfig) (*Consumer, error) {
	owner := cmp.Or(config.Group, config.Name)
	switch {
	case len(config.Topics) == 0:
		return nil, invalid("ConsumerConfig.Topics is empty")
	case config.Group != "" && (config.Name != "" || len(config.Partitions) > 0 || config.StopAtEnd):
		return nil, invalid("Name, Partitions and StopAtEnd are for a standalone consumer, which has no Group")
	case config.MaxBytes < 0 || config.RevokeTimeout < 0:
		return nil, invalid("ConsumerConfig has a negative size or time")
	case owner == "" && config.Commit.trigger != byDefault && config.Commit.automatic():
		return nil, invalid("a commit policy needs a Group or Name to store offsets under")
	case owner == "":
		config.Commit = CommitDisabled()
	case config.Commit.trigger == byDefault:
		config.Commit = CommitInterval(time.Second)
	}
	if err := config.Commit.check(); err != nil {
		return nil, err
	}
	config.Topics = slices.Compact(slices.Sorted(slices.Values(config.Topics)))
	config.Partitions = slices.Compact(slices.Sorted(slices.Values(config.Partitions)))
	config.MaxBytes = min(cmp.Or(config.MaxBytes, 4<<20), 1<<30)
	config.RevokeTimeout = cmp.Or(config.RevokeTimeout, 10*time.Second)

	consumer := &Consumer{
		config: config, client: c, policy: config.Commit, owner: owner,
		opened: map[string]Topic{}, topicIDs: map[string]nativewire.TopicID{},
		wakeNext: newSignal(), wakeReader: newSignal(), wakeCatcher: newSignal(), wakePlacer: newSignal(), wakeKeeper: newSignal(),
		talking: newLock(), member: nativewire.Member{MemberID: rand.Text()},
	}
	controlCtx, dropControl := context.WithCancelCause(c.ctx)
	consumer.control, consumer.dropControl = c.newLink(controlCtx), dropControl
	consumer.ctx, consumer.stop = context.WithCancelCause(controlCtx)
	if err := consumer.open(ctx); err != nil {
		dropControl(ErrClosed)
		return nil, err
	}
	consumer.workers.Go(consumer.readLoop)
	consumer.workers.Go(consumer.catchUpLoop)
	consumer.workers.Go(consumer.placeLoop)
	consumer.workers.Go(consumer.keepLoop)
	return consumer, nil
}

func (c *Consumer) inGroup() bool { return c.config.Group != "" }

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
		case ch == nil && c.config.StopAtEnd && !slices.ContainsFunc(c.cursors, (*cursor).unfinished):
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
	if c.config.OnReset == nil {
		return reset
	}
	c.config.OnReset(reset)
	return nil
}

// countHandled applies an automatic policy to the last delivery.
func (c *Consumer) countHandled() {
	if c.outstanding == 0 || !c.policy.automatic() {
		return
	}
	c.last.handleThrough(c.last.delivered)
	c.sinceStore, c.outstanding = c.sinceStore+c.outstanding, 0
	c.storeDue = c.storeDue || c.policy.trigger == onCount && c.sinceStore >= c.policy.count || c.policy.trigger == onBatch && c.batchEnded
	if c.last.leaving() {
		c.wakeKeeper.raise()
	}
}

// front returns the next chunk, passing over those of partitions that are gone.
func (c *Consumer) front() *chunk {
	for len(c.ready) > 0 {
		if ch := c.ready[0]; ch.reset != nil || !ch.cursor.dropped && !ch.cursor.leaving() {
			return ch
		}
		c.pop()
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
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failure = err
	c.wakeNext.raise()
}

// Assignment returns the partitions that the consumer holds now.
func (c *Consumer) Assignment() []TopicPartition {
	c.mu.Lock()
	defer c.mu.Unlock()
	var held []TopicPartition
	for _, cur := range c.cursors {
		held = append(held, cur.TopicPartition)
	}
	slices.SortFunc(held, func(a, b TopicPartition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return held
}

// Shutdown stops polling, and leaves the group. An automatic policy counts the
// last delivery as handled and stores it, so call Shutdown only once that is so.
// It is safe to repeat, and does nothing after Close. After ErrUnavailable or the
// end of ctx, another Shutdown or a Close finishes its work.
func (c *Consumer) Shutdown(ctx context.Context) error { return c.end(ctx, true) }

// Close is Shutdown without counting the last delivery as handled, which makes it
// the one to defer. It waits at most five seconds for the server.
func (c *Consumer) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return c.end(ctx, false)
}

func (c *Consumer) end(ctx context.Context, shutdown bool) error {
	c.closing.Lock()
	defer c.closing.Unlock()
	if c.ended {
		return nil
	}
	c.mu.Lock()
	c.stop(ErrClosed)
	if shutdown {
		c.countHandled()
	}
	c.ready = nil
	c.mu.Unlock()
	c.workers.Wait()

	resumable := func(err error) bool {
		return shutdown && err != nil && (ctx.Err() != nil || errors.Is(err, ErrUnavailable))
	}
	err := c.talking.acquire(ctx)
	if err == nil {
		// Once it has left, the member could no longer store its offsets.
		if err = c.store(ctx, func(*cursor) bool { return true }); !resumable(err) {
			err = errors.Join(err, c.leave(ctx))
		}
		c.talking.release()
	}
	c.ended = !resumable(err)
	if c.ended {
		c.dropControl(ErrClosed)
	} else {
		c.control.drop()
	}
	return err
}
