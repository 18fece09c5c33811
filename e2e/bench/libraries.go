package main

import (
	"context"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/client"
)

// library is a client's way to write count values to a topic, and to read them.
type library struct {
	name, metric string
	write        func(ctx context.Context, t *topic, count int, value []byte) error
	consume      func(ctx context.Context, t *topic, count int) error
}

// libraries moves the same records with the SDK and with franz-go, both idempotent and synced.
func (r *run) libraries(p *pair) error {
	if err := r.warmMemory(1); err != nil {
		return err
	}
	var turns []turn
	for _, lib := range []library{{"sdk", "library", sdkWrite, sdkConsume}, {"franz-go", "library", kgoWrite, kgoConsume}} {
		s := p.ours.server
		s.name = lib.name
		turns = append(turns, on(func(s server) error { return r.writeAndRead(s, lib, r.gibibytes(1)) }, s)...)
	}
	disk := func() error { return r.rawDisk("library-write") }
	loopback := func() error { return r.rawLoopback("library-read", nil, nil) }
	return r.alternate(r.withLimits(turns, disk, loopback))
}

func (r *run) writeAndRead(s server, lib library, bytes int64) error {
	ctx, cancel := context.WithTimeout(r.ctx, longestWorkload)
	defer cancel()
	value, count := shape{batchBytes: valueBytes}.values()[0], int(bytes/valueBytes)
	return r.withTopic(s, bulkPartitions, func(t *topic) error {
		if _, err := r.transfer(s, lib.metric+"-write", func() (int64, error) { return bytes, lib.write(ctx, t, count, value) }); err != nil {
			return err
		}
		_, err := r.transfer(s, lib.metric+"-read", func() (int64, error) { return bytes, lib.consume(ctx, t, count) })
		return err
	})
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
