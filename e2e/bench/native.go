package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/nativewire"
)

// publishes times one native Sync publish at a time, from each kind of client.
func (r *run) publishes(s server) error {
	return errors.Join(r.publishesOver(s, "publish µs", dial), r.publishesOver(s, "blocking publish µs", dialBlocking))
}

func (r *run) publishesOver(s server, metric string, dial func(string) (*wire, error)) error {
	t, err := r.createTopic(s, 1)
	if err != nil {
		return err
	}
	w, err := dial(s.addr)
	if err != nil {
		return err
	}
	defer w.Close()
	publish := &nativewire.Publish{Topic: t.name, Value: make([]byte, valueBytes)}
	rand.Read(publish.Value)
	frame := nativewire.AppendRequest(nil, publish)
	err = r.median(sluice, metric, func() error {
		if _, err := w.Write(frame); err != nil {
			return err
		}
		body, err := w.readFrame()
		if err != nil {
			return err
		}
		resp, err := nativewire.DecodeResponse(body)
		if _, ok := resp.(*nativewire.Published); !ok {
			return errors.Join(err, fmt.Errorf("a publish was answered with %+v", resp))
		}
		t.acked[0].Add(1)
		return nil
	})
	return errors.Join(err, r.finish(t))
}

// library is a client's way to write count values to a topic, and to read them.
type library struct {
	name    string
	write   func(ctx context.Context, t *topic, count int, value []byte) error
	consume func(ctx context.Context, t *topic, count int) error
}

// sdk moves the same records with the SDK and with franz-go, both idempotent and synced.
func (r *run) sdk(s server) error {
	ctx, cancel := context.WithTimeout(r.ctx, longestWorkload)
	defer cancel()
	value, count := make([]byte, valueBytes), int(r.gibibytes(1)/valueBytes)
	rand.Read(value)
	for _, lib := range []library{{"sdk", sdkWrite, sdkConsume}, {"franz-go", kgoWrite, kgoConsume}} {
		t, err := r.createTopic(s, bulkPartitions)
		s.name = lib.name
		if err = cmp.Or(err, r.warmMemory(1)); err == nil {
			_, err = r.transfer(s, "write", func() (int64, error) { return int64(count * valueBytes), lib.write(ctx, t, count, value) })
		}
		if err == nil {
			_, err = r.transfer(s, "read", func() (int64, error) { return int64(count * valueBytes), lib.consume(ctx, t, count) })
		}
		if err != nil {
			return err
		}
		if err := r.finish(t); err != nil {
			return err
		}
	}
	return nil
}

// firstError keeps the first failure among callbacks.
type firstError struct{ atomic.Pointer[error] }

func (f *firstError) note(err error) {
	if err != nil {
		f.CompareAndSwap(nil, new(err))
	}
}

func (f *firstError) or(err error) error {
	if first := f.Load(); first != nil {
		return *first
	}
	return err
}

func sdkWrite(ctx context.Context, t *topic, count int, value []byte) error {
	c, err := client.Dial(ctx, client.Config{Addresses: []string{t.addr}})
	if err != nil {
		return err
	}
	defer c.Close()
	producer, err := c.NewProducer(ctx, client.ProducerConfig{})
	if err != nil {
		return err
	}
	defer producer.Close()
	var failure firstError
	done := func(_ client.Receipt, err error) { failure.note(err) }
	for range count {
		failure.note(producer.SendAsync(ctx, client.Message{Topic: t.name, Value: value}, done))
	}
	return failure.or(producer.Flush(ctx))
}

func sdkConsume(ctx context.Context, t *topic, count int) error {
	c, err := client.Dial(ctx, client.Config{Addresses: []string{t.addr}})
	if err != nil {
		return err
	}
	defer c.Close()
	consumer, err := c.NewConsumer(ctx, client.ConsumerConfig{Topics: []string{t.name}, Start: client.StartFirst()})
	if err != nil {
		return err
	}
	defer consumer.Close()
	for ; count > 0 && err == nil; count-- {
		_, err = consumer.Next(ctx)
	}
	return err
}

func kgoWrite(ctx context.Context, t *topic, count int, value []byte) error {
	c, err := kgo.NewClient(kgo.SeedBrokers(t.addr), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedRecords(32<<10))
	if err != nil {
		return err
	}
	defer c.Close()
	var failure firstError
	done := func(_ *kgo.Record, err error) { failure.note(err) }
	for range count {
		c.Produce(ctx, &kgo.Record{Topic: t.name, Value: value}, done)
	}
	return failure.or(c.Flush(ctx))
}

func kgoConsume(ctx context.Context, t *topic, count int) error {
	c, err := kgo.NewClient(kgo.SeedBrokers(t.addr), kgo.ConsumeTopics(t.name))
	if err != nil {
		return err
	}
	defer c.Close()
	for count > 0 && err == nil {
		fetches := c.PollFetches(ctx)
		count, err = count-fetches.NumRecords(), fetches.Err()
	}
	return err
}
