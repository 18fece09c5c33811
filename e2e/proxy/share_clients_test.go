package proxy

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
)

// crew is some of franz-go's share consumers, which accept every record.
type crew struct {
	*queue
	added int

	mu sync.Mutex
	// seen holds the most deliveries that each value has had.
	seen map[string]int32
}

// startCrew starts a consumer for each of the options.
func startCrew(q *queue, each ...[]kgo.Opt) *crew {
	c := &crew{queue: q, seen: map[string]int32{}}
	ctx, cancel := context.WithCancel(q.t.Context())
	var running sync.WaitGroup
	for _, opts := range each {
		consumer := q.kafka(q.t, append(opts, kgo.ShareGroup(q.group), kgo.ConsumeTopics(q.topic))...)
		running.Go(func() { c.work(ctx, consumer) })
	}
	q.t.Cleanup(func() {
		cancel()
		running.Wait()
	})
	return c
}

func (c *crew) work(ctx context.Context, consumer *kgo.Client) {
	for {
		fetches := consumer.PollFetches(ctx)
		if ctx.Err() != nil {
			return
		}
		fetches.EachError(func(_ string, partition int32, err error) { c.t.Errorf("partition %d: %v", partition, err) })
		c.mu.Lock()
		for _, r := range fetches.Records() {
			c.seen[string(r.Value)] = max(c.seen[string(r.Value)], r.DeliveryCount())
			r.Ack(kgo.AckAccept)
		}
		c.mu.Unlock()
	}
}

// feed adds n records, and waits until the crew has seen all that were ever added.
func (c *crew) feed(n int) {
	c.fill(c.t, numbered(c.topic, 3, c.added, c.added+n))
	c.added += n
	harness.Eventually(c.t, "the workers to get every record", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return len(c.seen) == c.added
	})
}

func (c *crew) mostDeliveries() (most int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, deliveries := range c.seen {
		most = max(most, deliveries)
	}
	return most
}

var bothAcquireModes = [][]kgo.Opt{{kgo.FetchMaxWait(100 * time.Millisecond)}, {kgo.ShareMaxRecords(7), kgo.ShareMaxRecordsStrict()}}

func workersThroughMoves(t *testing.T, q *queue) {
	c := startCrew(q, bothAcquireModes...)
	c.feed(300)
	equal(t, "deliveries before any move", c.mostDeliveries(), 1)
	for range 2 {
		q.moveLeaders(t, q.topic)
		c.feed(300)
	}
}
