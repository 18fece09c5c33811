package native

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	wire "github.com/sluice/sluice/nativewire"
)

// calls notes a consumer's callbacks, and checks that each partition's come by turns.
type calls struct {
	scene
	mu   sync.Mutex
	held map[client.TopicPartition]bool
	seen []string
}

func (s scene) watch(config *client.ConsumerConfig) *calls {
	c := &calls{scene: s, held: map[client.TopicPartition]bool{}}
	config.OnAssigned = c.before("assigned", config.OnAssigned)
	config.OnRevoked = c.before("revoked", config.OnRevoked)
	config.OnLost = c.before("lost", config.OnLost)
	return c
}

func (c *calls) before(kind string, then client.PartitionsFunc) client.PartitionsFunc {
	return func(ctx context.Context, consumer *client.Consumer, partitions []client.TopicPartition) {
		if then != nil {
			then(ctx, consumer, partitions)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, p := range partitions {
			if c.held[p] == (kind == "assigned") {
				c.Errorf("%v was %s out of turn, after %v", p, kind, c.seen)
			}
			c.held[p] = kind == "assigned"
		}
		c.seen = append(c.seen, fmt.Sprint(kind, " ", len(partitions)))
	}
}

func (c *calls) sofar() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.seen)
}

func (c *calls) await(want ...string) {
	c.Helper()
	harness.Eventually(c, fmt.Sprint(want), func() bool { return len(c.sofar()) >= len(want) })
	equal(c.T, c.sofar(), want)
}

func (s scene) kafkaMember(opts ...kgo.Opt) *kgo.Client {
	return s.server.Kafka(s, append(opts, kgo.ConsumerGroup(s.name), kgo.ServerSideBalancer(), kgo.DisableAutoCommit())...)
}

func callbacksFollowARebalance(s scene) {
	s.create(2, 5)
	var mu sync.Mutex
	var handled []client.Record
	config := client.ConsumerConfig{Group: s.name, Commit: client.CommitDisabled(), RevokeTimeout: time.Minute}
	config.OnRevoked = func(ctx context.Context, consumer *client.Consumer, partitions []client.TopicPartition) {
		mu.Lock()
		defer mu.Unlock()
		going := slices.DeleteFunc(slices.Clone(handled), func(r client.Record) bool { return !slices.Contains(partitions, r.TopicPartition) })
		if err := consumer.Commit(ctx, going...); err != nil {
			s.Error(err)
		}
	}
	told := s.watch(&config)
	consumer := s.consumer(config)
	records := take(s.T, consumer, 10)
	equal(s.T, told.sofar(), []string{"assigned 2"})
	mu.Lock()
	handled = records
	mu.Unlock()

	stop := background(s.T, func(ctx context.Context) { _, _ = consumer.Next(ctx) })
	kafka := s.kafkaMember(kgo.ConsumeTopics(s.name))
	told.await("assigned 2", "revoked 1")
	stop()
	s.awaitAssignment(consumer, 1)
	given := 1 - consumer.Assignment()[0].Partition
	fill(s.T, s.sdk, s.name, given, "new")
	equal(s.T, string(harness.Poll(s, kafka, 1)[0].Value), "new")

	check(s.T, consumer.Close())
	equal(s.T, told.sofar(), []string{"assigned 2", "revoked 1", "revoked 1"})
	equal(s.T, s.stored(), map[client.TopicPartition]uint64{s.partition(0): 5, s.partition(1): 5})
	failsWith(s.T, consumer.Commit(harness.Context(s), records...), client.ErrClosed)
}

// revoking returns a go-between that takes all partitions from a member, or fences it, on request.
func (s scene) revoking(revoke, fence *atomic.Bool) string {
	return relay(s.T, s.server.Addr, func() fault {
		return func(req wire.Request, forward func() wire.Response) wire.Response {
			if _, ok := req.(*wire.GroupHeartbeat); ok && fence.Swap(false) {
				return wire.Errorf(wire.CodeMemberFenced, "too late")
			}
			resp := forward()
			if assigned, ok := resp.(*wire.GroupAssigned); ok && revoke.Load() {
				assigned.Assigned = wire.Some[[]wire.Assignment](nil)
			}
			return resp
		}
	})
}

func fencedMemberIsToldOfItsLoss(s scene) {
	s.create(1, 3)
	var revoke, fence atomic.Bool
	c := s.dial(client.Config{Addresses: []string{s.revoking(&revoke, &fence)}})
	config := client.ConsumerConfig{Topics: []string{s.name}, Group: s.name, Commit: client.CommitInterval(time.Hour), RevokeTimeout: time.Minute}
	told := s.watch(&config)
	consumer := newConsumer(s.T, c, config)
	first := take(s.T, consumer, 1)
	fence.Store(true)
	told.await("assigned 1", "lost 1", "assigned 1")
	failsWith(s.T, consumer.Commit(harness.Context(s), first...), client.ErrRevoked)
	s.expect(consumer, "0", "1", "2")

	// OnRevoked waits for the record in hand.
	revoke.Store(true)
	time.Sleep(300 * time.Millisecond)
	equal(s.T, len(told.sofar()), 3)
	s.expectNothing(consumer)
	s.awaitAssignment(consumer, 0)
	equal(s.T, s.stored(), map[client.TopicPartition]uint64{s.partition(0): 3})
	equal(s.T, told.sofar()[3:], []string{"revoked 1"})

	fence.Store(true)
	revoke.Store(false)
	harness.Eventually(s, "the member to be back", func() bool { return !fence.Load() && slices.Index(told.sofar()[3:], "assigned 1") > 0 })
	c.Close()
	harness.Eventually(s, "the closed client's partition to be lost", func() bool {
		seen := told.sofar()
		return seen[len(seen)-1] == "lost 1"
	})
}

func seekAndPauseWhenAssigned(s scene) {
	s.create(2, 5)
	consumer := s.consumer(client.ConsumerConfig{Group: s.name, OnAssigned: func(ctx context.Context, c *client.Consumer, _ []client.TopicPartition) {
		time.Sleep(100 * time.Millisecond) // Nothing may be delivered meanwhile.
		c.Pause(s.partition(1))
		if err := errors.Join(c.Seek(ctx, s.partition(0), client.StartOffset(3)), c.Seek(ctx, s.partition(1), client.StartLast())); err != nil {
			s.Error(err)
		}
	}})
	s.expect(consumer, "3", "4")
	s.expectNothing(consumer)
	consumer.Resume(s.partition(1))
	s.expect(consumer, "4")
}

func callbackCannotHoldUpTheEnd(s scene) {
	s.create(1, 0)
	returned := make(chan error, 1)
	config := client.ConsumerConfig{Group: s.name, OnAssigned: func(_ context.Context, c *client.Consumer, _ []client.TopicPartition) {
		ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
		defer cancel()
		returned <- c.Shutdown(ctx) // This waits for the callback that it is in.
	}}
	told := s.watch(&config)
	consumer := s.consumer(config)
	told.await("assigned 1", "revoked 1")
	failsWith(s.T, <-returned, context.DeadlineExceeded)
	check(s.T, consumer.Close())
}
