package translate

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/buffers"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

const (
	// readSlots is how many responses may be taking records into memory at once.
	// One append can wake any number of readers, and the rest wait their turn.
	readSlots = 8
	// smallBatchBytes is what each of them may decompress a batch to. Only one at a
	// time may hold larger batches.
	smallBatchBytes = 4 << 20
	// leastRoom is what a response may hold however short memory is.
	leastRoom = 64 << 10
)

// fetchMemory is what a response that carries records holds until it has been encoded.
type fetchMemory struct {
	slot, largeSlot bool
	buffers         [][]byte
}

// damage is what the engine says is damaged, if anything. It is about a response's first storage error.
type damage struct{ reason string }

// explain is given the errors of the response's partitions in order.
func (d *damage) explain(err error) error {
	if is(err, kerr.KafkaStorageError) {
		err, d.reason = explain(err, d.reason), ""
	}
	return err
}

// fetched is a Fetch's response.
type fetched struct {
	*kmsg.FetchResponse
	damage
}

func (f *fetched) failureOf(topic string, p *kmsg.FetchResponseTopicPartition) error {
	return f.explain(partitionError(p.ErrorCode, nil, topic, p.Partition))
}

func newFetch(readCommitted bool, maxWaitMs, maxBytes int32) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.SessionEpoch = -1, -1
	req.MaxWaitMillis, req.MinBytes, req.MaxBytes = maxWaitMs, 1, maxBytes
	if readCommitted {
		req.IsolationLevel = 1
	}
	return req
}

func fetchFrom(partition uint32, offset int64, maxBytes int32) kmsg.FetchRequestTopicPartition {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = clamp32(partition), offset, maxBytes
	return p
}

// fetch makes a Fetch whose batches stay valid until releaseFetched. It takes a
// slot only once there are records, so a long poll holds none.
func (c *caller) fetch(req *kmsg.FetchRequest) (*fetched, error) {
	r, err := c.once(&engine.Request{Body: req, WantSpans: true})
	for _, span := range r.Spans {
		defer span.Release()
	}
	if err != nil {
		return nil, err
	}
	type key struct {
		topic     string
		id        nativewire.TopicID
		partition int32
	}
	spans := map[key]kafkawire.Span{}
	for _, span := range r.Spans {
		spans[key{span.Topic, span.TopicID, span.Partition}] = span.Span
	}
	resp := r.Response.(*kmsg.FetchResponse)
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			span := spans[key{t.Topic, t.TopicID, p.Partition}]
			if span != nil || len(p.RecordBatches) > 0 {
				err = c.takeSlot()
			}
			if span != nil && err == nil {
				p.RecordBatches, err = c.load(span)
			}
			if err != nil {
				return nil, fail(nativewire.CodeUnavailable, "%v", err)
			}
		}
	}
	return &fetched{resp, damage{r.Reason}}, kafkaError(resp.ErrorCode, nil, "fetch")
}

func (c *caller) takeSlot() error {
	if c.held.slot {
		return nil
	}
	select {
	case c.t.slots <- struct{}{}:
		c.held.slot = true
		return nil
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
}

// visible is kafkawire.Visible for a partition of the last fetch, which has taken a slot
// if it has any batch. At a large batch it waits for the large slot too.
func (c *caller) visible(p *kmsg.FetchResponseTopicPartition, offset int64, visit func(kafkawire.Record) bool) (int64, error) {
	limit := c.t.options.MaxDecompressedBytes
	if c.held.largeSlot || limit <= smallBatchBytes {
		return kafkawire.Visible(p, offset, limit, visit)
	}
	offset, err := kafkawire.Visible(p, offset, smallBatchBytes, visit)
	if !errors.Is(err, kafkawire.ErrBatchTooLarge) {
		return offset, err
	}
	if !c.takeLargeSlot() {
		return offset, fail(nativewire.CodeUnavailable, "%v", context.Cause(c.ctx))
	}
	return kafkawire.Visible(p, offset, limit, visit)
}

// takeLargeSlot reports false if the session ended first.
func (c *caller) takeLargeSlot() bool {
	select {
	case c.t.largeSlot <- struct{}{}:
		c.held.largeSlot = true
	case <-c.ctx.Done():
	}
	return c.held.largeSlot
}

func (c *caller) load(span kafkawire.Span) ([]byte, error) {
	room := buffers.Get(span.Len() + bytes.MinRead) // With less, ReadFrom would move it.
	c.held.buffers = append(c.held.buffers, room)
	loaded := bytes.NewBuffer(room)
	if _, err := span.WriteTo(loaded); err != nil {
		return nil, fmt.Errorf("read records: %w", err)
	}
	return loaded.Bytes(), nil
}

// releaseFetched gives back the buffers and the slots of the fetches so far.
func (c *caller) releaseFetched() {
	for _, b := range c.held.buffers {
		buffers.Put(b)
	}
	if c.held.slot {
		<-c.t.slots
	}
	if c.held.largeSlot {
		<-c.t.largeSlot
	}
	c.held = fetchMemory{}
}

// room returns how many of the wanted bytes a response may hold now.
func (t *Translator) room(wanted int) int {
	if t.options.FreeBytes == nil {
		return wanted
	}
	return int(min(int64(wanted), max(t.options.FreeBytes()/readSlots, leastRoom)))
}
