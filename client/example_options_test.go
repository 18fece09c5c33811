package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/client"
)

func ExampleProducerConfig_compression() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()

	producer := must(c.NewProducer(ctx, client.ProducerConfig{Compression: client.Zstd}))
	defer producer.Close()
	// The topic's limit of about 1 MiB applies to the compressed batch.
	receipt := must(producer.Send(ctx, client.Message{Topic: "orders", Value: bytes.Repeat([]byte("tea "), 1<<20)}))
	fmt.Println(receipt.Offset)
	// Output: 0
}

func ExampleProducerConfig_partitioner() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()
	check(c.CreateTopic(ctx, "visits", 4))

	// The last partition is for the busiest customer alone.
	producer := must(c.NewProducer(ctx, client.ProducerConfig{Partitioner: func(m client.Message, partitions uint32) uint32 {
		if string(m.Key) == "acme" {
			return partitions - 1
		}
		return client.PartitionForKey(m.Key, partitions-1)
	}}))
	defer producer.Close()
	fmt.Println(must(producer.Send(ctx, client.Message{Topic: "visits", Key: []byte("acme")})).TopicPartition)
	// Output: visits/3
}

func ExampleConsumerConfig_topicPattern() {
	ctx := context.Background()
	c, stop := connect(ctx, "tea")
	defer stop()
	check(errors.Join(c.CreateTopic(ctx, "orders-eu", 1), c.CreateTopic(ctx, "old-orders", 1)))

	consumer := must(c.NewConsumer(ctx, client.ConsumerConfig{TopicPattern: "orders(-.*)?"}))
	defer consumer.Close()
	fmt.Println(consumer.Assignment())
	// Output: [orders/0 orders-eu/0]
}

func ExamplePartitionsFunc() {
	ctx := context.Background()
	c, stop := connect(ctx, "tea", "cake")
	defer stop()

	var mu sync.Mutex // The callbacks run on another goroutine.
	var handled []client.Record
	consumer := must(c.NewConsumer(ctx, client.ConsumerConfig{
		Topics: []string{"orders"}, Group: "kitchen", Commit: client.CommitDisabled(),
		OnAssigned: func(_ context.Context, _ *client.Consumer, partitions []client.TopicPartition) {
			fmt.Println("assigned", partitions)
		},
		OnRevoked: func(ctx context.Context, consumer *client.Consumer, partitions []client.TopicPartition) {
			mu.Lock()
			defer mu.Unlock()
			fmt.Println("revoked", partitions, consumer.Commit(ctx, handled...))
			handled = nil
		},
	}))
	for range 2 {
		record := must(consumer.Next(ctx))
		mu.Lock()
		handled = append(handled, record)
		mu.Unlock()
	}
	check(consumer.Close())
	fmt.Println(must(c.DescribeGroup(ctx, "kitchen")))
	// Output:
	// assigned [orders/0]
	// revoked [orders/0] <nil>
	// map[orders/0:2]
}

func ExampleConsumer_Pause() {
	ctx := context.Background()
	c, stop := connect(ctx, "tea", "cake")
	defer stop()

	consumer := must(c.NewConsumer(ctx, client.ConsumerConfig{Topics: []string{"orders"}}))
	defer consumer.Close()
	first := must(consumer.Next(ctx))
	consumer.Pause(first.TopicPartition)
	_, err := consumer.NextWithin(ctx, 10*time.Millisecond)
	fmt.Println(err)
	consumer.Resume(first.TopicPartition)
	fmt.Println(string(must(consumer.Next(ctx)).Value))
	// Output:
	// no record within the wait
	// cake
}

func ExampleConsumer_Seek() {
	ctx := context.Background()
	c, stop := connect(ctx, "tea", "cake", "soap")
	defer stop()

	consumer := must(c.NewConsumer(ctx, client.ConsumerConfig{Topics: []string{"orders"}}))
	defer consumer.Close()
	for _, to := range []client.Start{client.StartOffset(2), client.StartFirst()} {
		check(consumer.Seek(ctx, client.TopicPartition{Topic: "orders"}, to))
		fmt.Println(string(must(consumer.Next(ctx)).Value))
	}
	// Output:
	// soap
	// tea
}

func ExampleHooks() {
	ctx := context.Background()
	server, stop := serve()
	defer stop()

	var records, bytes atomic.Int64 // These could be Prometheus counters.
	c := must(client.Dial(ctx, client.Config{
		Addresses: []string{server},
		Logger:    slog.Default(),
		Hooks: client.Hooks{OnProduce: func(e client.ProduceEvent) {
			if e.Err == nil {
				records.Add(int64(e.Records))
				bytes.Add(int64(e.Bytes))
			}
		}},
	}))
	defer c.Close()
	producer := must(c.NewProducer(ctx, client.ProducerConfig{}))
	defer producer.Close()
	must(producer.Send(ctx, client.Message{Topic: "orders", Value: []byte("tea")}))
	fmt.Println(records.Load(), bytes.Load())
	// Output: 1 3
}
