package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/gateway"
)

// check stands for the error handling that the examples leave out.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// serve runs a server in this process.
func serve() (address string, stop func()) {
	settings := config.Default()
	settings.Listen, settings.HTTP, settings.DataDir = "127.0.0.1:0", "127.0.0.1:0", must(os.MkdirTemp("", "sluice-example-"))
	server := must(gateway.Start(settings, nil))
	return server.Addr(), func() { check(errors.Join(server.Close(), os.RemoveAll(settings.DataDir))) }
}

// connect dials a new server, which has the given values in topic "orders".
func connect(ctx context.Context, values ...string) (c *client.Client, stop func()) {
	address, stopServer := serve()
	c = must(client.Dial(ctx, client.Config{Addresses: []string{address}}))
	producer := must(c.NewProducer(ctx, client.ProducerConfig{}))
	for _, v := range values {
		check(producer.SendAsync(ctx, client.Message{Topic: "orders", Value: []byte(v)}, nil))
	}
	check(producer.Close())
	return c, func() {
		c.Close()
		stopServer()
	}
}

func ExampleProducer() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()

	producer := must(c.NewProducer(ctx, client.ProducerConfig{}))
	defer producer.Close()
	receipt := must(producer.Send(ctx, client.Message{Topic: "orders", Key: []byte("ada"), Value: []byte("tea")}))
	fmt.Println(receipt.TopicPartition, receipt.Offset)

	for range 100 {
		check(producer.SendAsync(ctx, client.Message{Topic: "clicks", Value: []byte("click"), Durability: client.Buffered}, nil))
	}
	fmt.Println(producer.Flush(ctx))
	// Output:
	// orders/0 0
	// <nil>
}

func ExampleConsumer_Records() {
	ctx := context.Background()
	c, stop := connect(ctx, "tea", "cake")
	defer stop()

	consumer := must(c.NewConsumer(ctx, client.ConsumerConfig{Topics: []string{"orders"}, Group: "kitchen"}))
	defer consumer.Close()
	for record, err := range consumer.Records(ctx) {
		check(err)
		fmt.Println(record.Offset, string(record.Value))
		if record.Offset == 1 {
			break
		}
	}
	check(consumer.Shutdown(ctx))
	fmt.Println("next to read:", must(c.DescribeGroup(ctx, "kitchen")))
	// Output:
	// 0 tea
	// 1 cake
	// next to read: map[orders/0:2]
}

func ExampleConsumer_Commit() {
	ctx := context.Background()
	c, stop := connect(ctx, "slow", "quick")
	defer stop()

	consumer := must(c.NewConsumer(ctx, client.ConsumerConfig{Topics: []string{"orders"}, Group: "kitchen", Commit: client.CommitDisabled()}))
	defer consumer.Close()
	slow, quick := must(consumer.Next(ctx)), must(consumer.Next(ctx))

	check(consumer.Commit(ctx, quick)) // Nothing is stored past a record that is still in hand.
	fmt.Println(consumer.LastStoredOffset(client.CurrentPartition))
	check(consumer.Commit(ctx, slow))
	fmt.Println(consumer.LastStoredOffset(client.CurrentPartition))
	// Output:
	// 0 false
	// 1 true
}

func ExampleConsumer_NextWithin() {
	ctx := context.Background()
	c, stop := connect(ctx, "tea")
	defer stop()

	consumer := must(c.NewConsumer(ctx, client.ConsumerConfig{Topics: []string{"orders"}, Start: client.StartEnd()}))
	defer consumer.Close()
	_, err := consumer.NextWithin(ctx, 10*time.Millisecond)
	fmt.Println(errors.Is(err, client.ErrTimeout))
	// Output: true
}

func ExampleProducer_Transact() {
	ctx := context.Background()
	c, stop := connect(ctx, "tea")
	defer stop()

	source := must(c.NewConsumer(ctx, client.ConsumerConfig{Topics: []string{"orders"}, Group: "shouter", Commit: client.CommitDisabled()}))
	defer source.Close()
	producer := must(c.NewProducer(ctx, client.ProducerConfig{TransactionalID: "shouter-1"}))
	defer producer.Close()

	// The output and the source's offset are stored together or not at all.
	order := must(source.Next(ctx))
	check(producer.Transact(ctx, func() error {
		return producer.SendAsync(ctx, client.Message{Topic: "shouts", Value: bytes.ToUpper(order.Value)}, nil)
	}, source))

	shouts := must(c.NewConsumer(ctx, client.ConsumerConfig{Topics: []string{"shouts"}}))
	defer shouts.Close()
	fmt.Println(string(must(shouts.Next(ctx)).Value), must(c.DescribeGroup(ctx, "shouter")))
	// Output: TEA map[orders/0:1]
}

func ExampleQueue() {
	ctx := context.Background()
	c, stop := connect(ctx, "tea", "cake", "soap")
	defer stop()

	// Without this, a new group takes only the records that come after it has begun.
	check(c.AlterGroupConfig(ctx, "kitchen", map[string]string{"share.auto.offset.reset": "earliest"}))
	queue := must(c.NewQueue(ctx, client.QueueConfig{Group: "kitchen", Topics: []string{"orders"}}))
	defer queue.Close()
	for range 4 {
		job := must(queue.Take(ctx))
		order := string(job.Value)
		switch {
		case order == "soap":
			fmt.Println("reject", order, job.Reject(ctx))
		case order == "cake" && job.DeliveryCount == 1:
			fmt.Println("release", order, job.Release(ctx))
		default:
			fmt.Println("finish", order, job.Finish(ctx))
		}
	}
	// Output:
	// finish tea <nil>
	// release cake <nil>
	// finish cake <nil>
	// reject soap <nil>
}
