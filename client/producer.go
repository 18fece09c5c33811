package client

import (
	"cmp"
	"context"
	"errors"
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
	// Compression applies to each batch as a whole, which then travels and is stored
	// that way. One that it would not shrink is sent as it is. The default is none.
	Compression Compression
	// Partitioner chooses, from 0 up to partitions, for each message that names no
	// Partition. It runs once, within Send or SendAsync, and so perhaps concurrently. If it
	// panics or chooses another number, that call fails with ErrInvalid.
	Partitioner func(m Message, partitions uint32) uint32
	// MaxBatchBytes bounds a batch of several records, before compression. The default is 1,000,000.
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
	// Partition, if set, wins, and next a Partitioner. Otherwise a Key goes where Kafka's
	// clients put it, and messages with no key are spread a batch at a time.
	Partition *uint32
	// A nil Key or Value is null, which is not the same as empty.
	Key, Value []byte
	Headers    []Header
	// Timestamp is kept to the millisecond. If it is zero, the server sets it, or the
	// producer does if others in a compressed batch have one.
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

// NewProducer returns a producer with a connection of its own.
func (c *Client) NewProducer(ctx context.Context, config ProducerConfig) (*Producer, error) {
	switch {
	case config.TransactionTimeout < 0 || config.DeliveryTimeout < 0 || config.MaxBatchBytes < 0 || config.MaxBufferedBytes < 0:
		return nil, invalid("ProducerConfig has a negative size or time")
	case config.Compression > Zstd:
		return nil, invalid("ProducerConfig.Compression is %d, which names no codec", config.Compression)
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
	go (&sender{Producer: p, answers: make(chan answer, maxInFlight), allowed: maxInFlight, compressor: compressor{codec: config.Compression}}).run()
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
