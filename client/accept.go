package client

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/nativewire"
)

type producerTopic struct {
	queues []*queue
	// partitions is how many of queues the topic has now.
	partitions uint32
	sticky     uint32
	described  time.Time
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
	described, named := false, m.Partition != nil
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
		case !known && described && named:
			return nil, fmt.Errorf("%w: topic %s has no partition %d", ErrNotFound, m.Topic, *m.Partition)
		case !known && described && m.Partition != nil:
			return nil, invalid("the Partitioner chose partition %d, and topic %s has partitions 0 to %d", *m.Partition, m.Topic, t.partitions-1)
		case !known:
			p.mu.Unlock()
			topic, err := describeTopic(ctx, p.client.admin, m.Topic, true)
			p.mu.Lock()
			if err != nil {
				return nil, err
			}
			p.learn(m.Topic, topic.Partitions)
			described = true
		case m.Partition == nil && p.config.Partitioner != nil:
			if err := p.askPartitioner(m, t.partitions); err != nil {
				return nil, err
			}
			described = false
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
