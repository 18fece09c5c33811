package native

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	wire "github.com/sluice/sluice/nativewire"
)

// tally counts deliveries, by value and by who got them.
type tally struct {
	mu              sync.Mutex
	values, readers map[string]int
}

func (c *tally) add(reader string, value []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values[string(value)]++
	c.readers[reader]++
}

func (c *tally) count(reader string) (distinct, byReader int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.values), c.readers[reader]
}

// background runs job until the returned function is called, which waits for it.
func background(t *testing.T, job func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { job(ctx) })
	t.Cleanup(wg.Wait)
	return func() {
		cancel()
		wg.Wait()
	}
}

func TestTheSDKAndFranzGoShareAGroup(t *testing.T) {
	s := start(t)
	s.CreateTopic(t, "t", 4)
	c, seen := dial(t, s.Addr), &tally{values: map[string]int{}, readers: map[string]int{}}
	p, sent := newProducer(t, c, client.ProducerConfig{}), 0
	stopSending := background(t, func(ctx context.Context) {
		for ; ctx.Err() == nil; sent++ {
			if _, err := p.Send(context.Background(), client.Message{Topic: "t", Partition: new(uint32(sent % 4)), Value: fmt.Append(nil, sent)}); err != nil {
				t.Error(err)
				return
			}
			time.Sleep(time.Millisecond)
		}
	})
	joinNative := func(name string) (*client.Consumer, func()) {
		// Only handovers and the shutdown commit, so any they missed would show as a repeat.
		consumer := newConsumer(t, c, client.ConsumerConfig{Topics: onlyT, Group: "g", Commit: client.CommitInterval(time.Hour)})
		return consumer, background(t, func(ctx context.Context) {
			for r, err := range consumer.Records(ctx) {
				if err == nil {
					seen.add(name, r.Value)
				} else if ctx.Err() == nil {
					t.Error(err)
				}
			}
			if err := consumer.Shutdown(context.Background()); err != nil {
				t.Error(err)
			}
		})
	}
	works := func(reader string) {
		_, before := seen.count(reader)
		harness.Eventually(t, reader+" to read", func() bool { _, n := seen.count(reader); return n >= before+20 })
	}
	holds := func(consumer *client.Consumer, n int) {
		harness.Eventually(t, fmt.Sprint(n, " partitions"), func() bool { return len(consumer.Assignment()) == n })
	}

	first, stopFirst := joinNative("first")
	holds(first, 4)
	works("first")
	kafka := s.Kafka(t, kgo.ConsumeTopics("t"), kgo.ConsumerGroup("g"), kgo.ServerSideBalancer(), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll())
	stopKafka := background(t, func(ctx context.Context) {
		for ctx.Err() == nil {
			kafka.PollFetches(ctx).EachRecord(func(r *kgo.Record) { seen.add("franz-go", r.Value) })
			if err := kafka.CommitUncommittedOffsets(context.Background()); err != nil {
				t.Error(err)
			}
			kafka.AllowRebalance()
		}
		kafka.Close()
	})
	holds(first, 2)
	works("franz-go")
	works("first")
	stopFirst()
	works("franz-go")
	second, _ := joinNative("second")
	holds(second, 2)
	works("second")
	stopKafka()
	holds(second, 4)
	stopSending()

	harness.Eventually(t, "every record", func() bool { n, _ := seen.count(""); return n == sent })
	for value, n := range seen.values {
		if n != 1 {
			t.Errorf("record %s was delivered %d times", value, n)
		}
	}
}

func TestAHandoverWaitsForTheRecordsInHand(t *testing.T) {
	c, ctx := dial(t, start(t).Addr), harness.Context(t)
	for _, patient := range []bool{true, false} {
		topic := fmt.Sprint(patient)
		check(t, c.CreateTopic(ctx, topic, 2))
		fill(t, c, topic, 0, "old")
		fill(t, c, topic, 1, "old")
		config := client.ConsumerConfig{Topics: []string{topic}, Group: topic, Commit: client.CommitDisabled(), RevokeTimeout: time.Millisecond}
		if patient {
			config.RevokeTimeout = time.Hour
		}
		first := newConsumer(t, c, config)
		inHand := take(t, first, 2)
		second := newConsumer(t, c, config)
		if !patient {
			equal(t, valuesOf(take(t, second, 1)), []string{"old"})
			failsWith(t, first.Commit(ctx, inHand...), client.ErrRevoked)
			continue
		}
		_, err := second.NextWithin(ctx, 300*time.Millisecond)
		failsWith(t, err, client.ErrTimeout)
		check(t, first.Commit(ctx, inHand...))
		harness.Eventually(t, "the handover", func() bool { return len(second.Assignment()) == 1 })
		fill(t, c, topic, second.Assignment()[0].Partition, "new")
		equal(t, valuesOf(take(t, second, 1)), []string{"new"})
	}
}

func TestAnAbortTakesItsSourceBack(t *testing.T) {
	c, ctx := dial(t, start(t).Addr), harness.Context(t)
	fill(t, c, "t", 0, numbers(0, 6)...)
	p := newProducer(t, c, client.ProducerConfig{TransactionalID: "x"})
	failsWith(t, p.Begin(newConsumer(t, c, client.ConsumerConfig{Topics: onlyT, Name: "automatic"})), client.ErrInvalid)
	consumer := newConsumer(t, c, client.ConsumerConfig{Topics: onlyT, Name: "n", Commit: client.CommitDisabled()})
	take(t, consumer, 2)
	check(t, errors.Join(p.Begin(consumer), p.Commit(ctx), p.Begin(consumer)))
	take(t, consumer, 3)
	check(t, p.Abort(ctx))
	equal(t, nextToRead(t, c, "n"), 2)
	equal(t, valuesOf(take(t, consumer, 4)), numbers(2, 6))
}

func TestDeliveriesThatNoTransactionTookComeAgain(t *testing.T) {
	s := start(t)
	var down atomic.Bool
	address := relay(t, s.Addr, func() fault {
		return func(req wire.Request, forward func() wire.Response) wire.Response {
			if _, ending := req.(*wire.EndTransaction); ending && down.Load() {
				return nil
			}
			return forward()
		}
	})
	c, ctx := dial(t, s.Addr), harness.Context(t)
	flaky, err := client.Dial(ctx, client.Config{Addresses: []string{address}, RetryFor: time.Millisecond})
	check(t, err)
	defer flaky.Close()
	check(t, c.CreateTopic(ctx, "out", 1))
	fill(t, c, "t", 0, numbers(0, 3)...)
	consumer := newConsumer(t, c, client.ConsumerConfig{Topics: onlyT, Name: "n", Commit: client.CommitDisabled()})
	p := newProducer(t, flaky, client.ProducerConfig{TransactionalID: "x"})
	copyOne := func(outcome error) error {
		r := take(t, consumer, 1)[0]
		return p.Transact(ctx, func() error {
			_, err := p.Send(ctx, client.Message{Topic: "out", Value: r.Value})
			return errors.Join(err, outcome)
		}, consumer)
	}

	down.Store(true)
	failsWith(t, copyOne(os.ErrClosed), client.ErrUnavailable)
	failsWith(t, copyOne(nil), client.ErrUnavailable) // The abort is still owed.
	down.Store(false)
	check(t, errors.Join(copyOne(nil), copyOne(nil), p.Close()))
	failsWith(t, copyOne(nil), client.ErrClosed)
	p = newProducer(t, c, client.ProducerConfig{TransactionalID: "x"})
	check(t, copyOne(nil))
	equal(t, consumed(harness.Dial(t, s.Addr), "out", 0), numbers(0, 3))
	equal(t, nextToRead(t, c, "n"), 3)
}
