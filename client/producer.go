package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/sluice/sluice/nativewire"
)

const (
	// topicLifetime is how long a producer or consumer goes before it looks for
	// partitions that were added.
	topicLifetime = 5 * time.Second
	// heldBytes is what holding a record costs beyond its own bytes.
	heldBytes = 100
)

// ProducerConfig configures a Producer. The zero value is ready to use.
type ProducerConfig struct {
	// TransactionalID makes the producer transactional: it then sends only between
	// Begin and Commit. Making it fences any earlier producer with the same id.
	TransactionalID string
	// TransactionTimeout is how long a transaction may stay open before the server
	// aborts it and fences the producer. The default is 1 minute.
	TransactionTimeout time.Duration
	// DisableIdempotence lets a retry write a record twice.
	DisableIdempotence bool
	// MaxBatchBytes bounds a batch of several records. The default is 1,000,000.
	// There is no linger: a batch holds what gathered while earlier ones were out.
	MaxBatchBytes int
	// MaxBufferedBytes bounds the records that have no outcome yet. Sending waits
	// while it is reached. The default is 32 MiB.
	MaxBufferedBytes int
	// DeliveryTimeout is how long a record is retried before it fails with
	// ErrUnavailable. The default is 2 minutes.
	DeliveryTimeout time.Duration
	// OnLoss is told when acknowledged records turn out to be gone. Without it,
	// the next Flush or Close returns the error. It runs where callbacks do.
	OnLoss func(*LossError)
}

// Message is a record to be sent.
type Message struct {
	// Topic is created if it is missing and the server allows that.
	Topic string
	// Partition, if set, wins. Otherwise a Key goes where Kafka's clients put it,
	// and messages with no key are spread a batch at a time.
	Partition *uint32
	// A nil Key or Value is null, which is not the same as empty.
	Key, Value []byte
	Headers    []Header
	// Timestamp is kept to the millisecond. If it is zero, the server sets it.
	Timestamp time.Time
	// Durability is the least that the record is given. The default is Sync.
	Durability Durability
}

// Receipt says where a record was stored.
type Receipt struct {
	TopicPartition
	Offset uint64
}

// Producer sends records. Those for one partition are stored in the order they
// were accepted, once each. It is safe for concurrent use.
type Producer struct {
	config  ProducerConfig
	client  *Client
	link    *link
	ctx     context.Context
	cancel  context.CancelCauseFunc
	wake    signal
	stopped chan struct{}
	// ending keeps Commit, Abort and Close apart.
	ending lock

	mu     sync.Mutex
	topics map[string]*producerTopic
	// busy holds the queues that have batches, in the order of their turns.
	busy []*queue
	// finished holds the batches whose callbacks are still to run.
	finished []*batch
	buffered int
	// room is closed when buffered falls. It is nil while nobody waits.
	room chan struct{}
	// unreported is what the next Flush returns.
	unreported error
	// refusal is why nothing more is accepted.
	refusal  error
	identity nativewire.ProducerEpoch
	txn      *transaction
	// mustRenew says that the server may hold, or yet receive, requests of this
	// epoch that the producer does not know the outcome of.
	mustRenew bool
}

type producerTopic struct {
	queues []*queue
	// partitions is how many of queues the topic has now.
	partitions uint32
	sticky     uint32
	described  time.Time
}

// NewProducer returns a producer with a connection of its own.
func (c *Client) NewProducer(ctx context.Context, config ProducerConfig) (*Producer, error) {
	switch {
	case config.TransactionTimeout < 0 || config.DeliveryTimeout < 0 || config.MaxBatchBytes < 0 || config.MaxBufferedBytes < 0:
		return nil, invalid("ProducerConfig has a negative size or time")
	case config.TransactionalID != "" && config.DisableIdempotence:
		return nil, invalid("a producer with a TransactionalID cannot DisableIdempotence")
	}
	config.TransactionTimeout = cmp.Or(config.TransactionTimeout, time.Minute)
	config.DeliveryTimeout = cmp.Or(config.DeliveryTimeout, 2*time.Minute)
	config.MaxBatchBytes = cmp.Or(config.MaxBatchBytes, 1_000_000)
	config.MaxBufferedBytes = cmp.Or(config.MaxBufferedBytes, 32<<20)
	p := &Producer{config: config, client: c, wake: newSignal(), stopped: make(chan struct{}), ending: newLock(), topics: map[string]*producerTopic{}}
	p.ctx, p.cancel = context.WithCancelCause(c.ctx)
	p.link = c.newLink(p.ctx)
	if !config.DisableIdempotence {
		resp, err := ask[*nativewire.ProducerIDInitialized](ctx, p.link, p.initRequest())
		if err != nil {
			p.cancel(ErrClosed)
			return nil, err
		}
		p.identity = nativewire.ProducerEpoch(*resp)
	}
	go (&sender{Producer: p, answers: make(chan answer, maxInFlight), allowed: maxInFlight}).run()
	return p, nil
}

func (p *Producer) transactional() bool { return p.config.TransactionalID != "" }

func (p *Producer) initRequest() *nativewire.InitProducer {
	return &nativewire.InitProducer{
		TransactionalID: nativewire.Option[string]{Value: p.config.TransactionalID, Valid: p.transactional()},
		TimeoutMs:       millis(p.config.TransactionTimeout),
	}
}

// Send sends a message and waits for its acknowledgement. If ctx ends first, the
// message may still be stored, and its bytes stay borrowed until the next Flush.
func (p *Producer) Send(ctx context.Context, m Message) (Receipt, error) {
	var receipt Receipt
	done := make(chan error, 1)
	err := p.accept(ctx, &m, false, func(r Receipt, err error) {
		receipt = r
		done <- err
	})
	if err != nil {
		return Receipt{}, err
	}
	select {
	case err := <-done:
		return receipt, err
	case <-ctx.Done():
		return Receipt{}, context.Cause(ctx)
	}
}

// SendAsync accepts a message and returns. It waits, until ctx ends, only for room
// in the buffer and for the first look at a topic. Unless it returns an error,
// done is called once with the outcome, in order within a partition. done may be
// nil; it must not block, or call the producer.
func (p *Producer) SendAsync(ctx context.Context, m Message, done func(Receipt, error)) error {
	return p.accept(ctx, &m, true, done)
}

func (p *Producer) accept(ctx context.Context, m *Message, async bool, done func(Receipt, error)) error {
	size := nativewire.RecordBytes(m.Key, m.Value, m.Headers)
	limit := int(p.client.maxRequestBytes.Load()) - len(m.Topic) - len(p.config.TransactionalID) - 48
	tier, err := DurabilityFromByte(byte(cmp.Or(m.Durability, Sync)))
	switch {
	case err != nil:
		err = fmt.Errorf("%w: %w", ErrInvalid, err)
	case size > limit || len(m.Headers) >= nativewire.MaxRequestItems:
		err = fmt.Errorf("%w: a record of %d bytes and %d headers does not fit the server's limits of %d bytes and %d items for a request",
			ErrTooLarge, size, len(m.Headers), p.client.maxRequestBytes.Load(), nativewire.MaxRequestItems)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	var q *queue
	if err == nil {
		q, err = p.admit(ctx, m, size+heldBytes)
	}
	if err != nil {
		if p.txn != nil && !p.txn.ending {
			p.txn.fail(err) // The transaction must not commit without the record.
		}
		return err
	}
	record := nativewire.NewRecord{Key: m.Key, Value: m.Value, Headers: m.Headers}
	if !m.Timestamp.IsZero() {
		record.Timestamp = nativewire.Some(m.Timestamp.UnixMilli())
	}
	b := q.open()
	if b == nil || b.bytes+size > min(p.config.MaxBatchBytes, limit) || b.items+len(m.Headers) >= nativewire.MaxRequestItems {
		b = p.startBatch(q)
	}
	b.add(record, done)
	b.tier, b.async = min(b.tier, tier), b.async || async
	p.buffered += size + heldBytes
	return nil
}

// admit returns m's queue once there is room. It releases mu while it waits.
func (p *Producer) admit(ctx context.Context, m *Message, cost int) (*queue, error) {
	described := false
	for {
		t := p.topics[m.Topic]
		known := t != nil && t.partitions > 0 && (m.Partition == nil || *m.Partition < t.partitions)
		switch {
		case p.refusal != nil:
			return nil, p.refusal
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case p.transactional() && (p.txn == nil || p.txn.ending):
			return nil, invalid("a transactional producer sends only between Begin and Commit")
		case p.txn != nil && p.txn.err != nil:
			return nil, p.txn.err
		case !known && described && m.Partition != nil:
			return nil, fmt.Errorf("%w: topic %s has no partition %d", ErrNotFound, m.Topic, *m.Partition)
		case !known:
			p.mu.Unlock()
			topic, err := describeTopic(ctx, p.client.admin, m.Topic, true)
			p.mu.Lock()
			if err != nil {
				return nil, err
			}
			p.learn(m.Topic, topic.Partitions)
			described = true
		case p.buffered > 0 && p.buffered+cost > p.config.MaxBufferedBytes:
			if p.room == nil {
				p.room = make(chan struct{})
			}
			room := p.room
			p.mu.Unlock()
			select {
			case <-room:
			case <-ctx.Done():
			}
			p.mu.Lock()
			described = false
		default:
			return t.choose(m, p.config.MaxBatchBytes-cost), nil
		}
	}
}

func (p *Producer) learn(topic string, partitions uint32) {
	t := p.topics[topic]
	if t == nil {
		t = &producerTopic{sticky: rand.Uint32()}
		p.topics[topic] = t
	}
	t.partitions, t.described = partitions, time.Now()
	for n := uint32(len(t.queues)); n < partitions; n++ {
		t.queues = append(t.queues, &queue{TopicPartition: TopicPartition{topic, n}, identity: p.identity})
	}
}

// choose keeps keyless messages on one partition while its open batch has at
// most fitsBelow bytes.
func (t *producerTopic) choose(m *Message, fitsBelow int) *queue {
	switch {
	case m.Partition != nil:
		return t.queues[*m.Partition]
	case m.Key != nil:
		return t.queues[nativewire.PartitionForKey(m.Key, t.partitions)]
	}
	if b := t.queues[t.sticky%t.partitions].open(); b == nil || b.bytes > fitsBelow {
		t.sticky++
	}
	return t.queues[t.sticky%t.partitions]
}

func (p *Producer) startBatch(q *queue) *batch {
	b := newBatch(q)
	if len(q.batches) == 0 {
		p.busy = append(p.busy, q)
	}
	q.batches = append(q.batches, b)
	if t := p.topics[q.Topic]; b.created.Sub(t.described) > topicLifetime {
		t.described = b.created
		go p.refresh(q.Topic)
	}
	p.wake.raise()
	return b
}

// refresh looks for new partitions. If it fails, a later batch starts another.
func (p *Producer) refresh(topic string) {
	resp, _, err := attempt[*nativewire.TopicDescribed](p.ctx, p.client.admin, &nativewire.DescribeTopic{Topic: topic})
	if err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.learn(topic, resp.Partitions)
	}
}

// Flush waits until every message accepted so far has its outcome. It returns the
// first failure of a SendAsync since the last Flush, and any [*LossError].
func (p *Producer) Flush(ctx context.Context) error {
	if err := p.drain(ctx); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.unreported
	p.unreported = nil
	return err
}

func (p *Producer) drain(ctx context.Context) error {
	var waits []<-chan struct{}
	p.mu.Lock()
	for _, q := range p.busy {
		waits = append(waits, q.batches[len(q.batches)-1].reported())
	}
	for _, b := range p.finished {
		waits = append(waits, b.reported())
	}
	p.mu.Unlock()
	for _, reported := range waits {
		select {
		case <-reported:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Close flushes, aborts any open transaction and stops the producer. With the
// server away it can take as long as DeliveryTimeout. It is safe to repeat.
func (p *Producer) Close() error {
	p.mu.Lock()
	p.refusal = ErrClosed
	open := p.txn != nil
	p.mu.Unlock()
	var err error
	if open {
		err = p.Abort(context.Background())
	}
	err = errors.Join(err, p.Flush(context.Background()))
	p.cancel(ErrClosed)
	<-p.stopped
	return err
}
