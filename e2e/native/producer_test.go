package native

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	wire "github.com/sluice/sluice/nativewire"
)

func message(value string) client.Message { return client.Message{Topic: "t", Value: []byte(value)} }

// sendNumbers sends 0 to n-1 to a topic with one partition, and checks that each
// is acknowledged in turn at its own offset. It calls between after each.
func sendNumbers(t *testing.T, p *client.Producer, n int, between func(i int)) {
	t.Helper()
	ctx, acknowledged := harness.Context(t), 0
	for i, v := range numbers(0, n) {
		m := message(v)
		m.Durability = client.Durability(1 + i%3)
		check(t, p.SendAsync(ctx, m, func(r client.Receipt, err error) {
			if err != nil || int(r.Offset) != i || acknowledged != i {
				t.Errorf("record %d, reported after %d others, got %+v, %v", i, acknowledged, r, err)
			}
			acknowledged++
		}))
		between(i)
	}
	check(t, p.Close())
	equal(t, acknowledged, n)
}

func TestProducerThroughServerKills(t *testing.T) {
	s := start(t)
	p := newProducer(t, dial(t, s.Addr), client.ProducerConfig{MaxBatchBytes: 400, MaxBufferedBytes: 20_000})
	sendNumbers(t, p, 6000, func(i int) {
		if i%1000 == 500 {
			s.Crash(t)
		}
	})
	equal(t, consumed(harness.Dial(t, s.Addr), "t", 0), numbers(0, 6000))
}

func TestProducerThroughLostAnswersAndThrottling(t *testing.T) {
	s := start(t)
	var connections, throttles atomic.Uint64
	address := relay(t, s.Addr, func() fault {
		random, muted := rand.New(rand.NewPCG(1, connections.Add(1))), false
		return func(req wire.Request, forward func() wire.Response) wire.Response {
			batch, ok := req.(*wire.PublishBatch)
			if !ok {
				return forward()
			}
			luck := random.IntN(40)
			muted = muted && !batch.Resend || luck == 0
			if muted {
				throttles.Add(1)
				return &wire.Throttled{ThrottleTimeMs: 1}
			}
			if luck == 1 {
				return wire.Errorf(wire.CodeUnavailable, "not stored")
			}
			resp := forward()
			switch luck {
			case 2:
				return nil
			case 3:
				return wire.Errorf(wire.CodeUnavailable, "stored")
			default:
				return resp
			}
		}
	})
	p := newProducer(t, dial(t, address), client.ProducerConfig{MaxBatchBytes: 200})
	sendNumbers(t, p, 2000, func(int) {})
	equal(t, consumed(harness.Dial(t, s.Addr), "t", 0), numbers(0, 2000))
	if connections.Load() < 4 || throttles.Load() == 0 {
		t.Errorf("only %d connections and %d throttles", connections.Load(), throttles.Load())
	}
}

func TestOnlyTheRecordsAtFaultFail(t *testing.T) {
	s := start(t)
	s.CreateTopic(t, "t", 1, "max.message.bytes", "600", "cleanup.policy", "compact")
	c, ctx := dial(t, s.Addr), harness.Context(t)
	for _, config := range []client.ProducerConfig{{}, {DisableIdempotence: true}} {
		before := consumed(harness.Dial(t, s.Addr), "t", 0)
		p, want := newProducer(t, c, config), before
		for i, v := range numbers(0, 200) {
			m, fails := client.Message{Topic: "t", Key: fmt.Append(nil, len(want)), Value: []byte(v)}, error(nil)
			switch i % 50 {
			case 0:
				m.Value, fails = make([]byte, 700), client.ErrTooLarge
			case 30:
				m.Key, fails = nil, client.ErrInvalid
			default:
				want = append(want, v)
			}
			check(t, p.SendAsync(ctx, m, func(_ client.Receipt, err error) {
				if !errors.Is(err, fails) {
					t.Errorf("record %d got %v, want %v", i, err, fails)
				}
			}))
		}
		failsWith(t, p.Flush(ctx), client.ErrTooLarge)
		check(t, p.Close())
		equal(t, consumed(harness.Dial(t, s.Addr), "t", 0), want)
	}
}

func TestProducerRefusals(t *testing.T) {
	c, ctx := dial(t, start(t).Addr), harness.Context(t)
	p := newProducer(t, c, client.ProducerConfig{})
	failsWith(t, p.SendAsync(ctx, client.Message{Topic: "a b"}, nil), client.ErrInvalid)
	failsWith(t, p.SendAsync(ctx, client.Message{Topic: "t", Partition: new(uint32(1))}, nil), client.ErrNotFound)
	failsWith(t, p.SendAsync(ctx, client.Message{Topic: "t", Value: make([]byte, 10<<20)}, nil), client.ErrTooLarge)
	bad, _ := errors.AsType[*client.DurabilityError](p.SendAsync(ctx, client.Message{Topic: "t", Durability: 9}, nil))
	equal(t, bad, &client.DurabilityError{Byte: 9})
	failsWith(t, p.Begin(), client.ErrInvalid)
	_, err := p.Send(ctx, client.Message{Topic: "t", Value: make([]byte, 1<<20)})
	check(t, errors.Join(err, p.Close(), p.Close()))
	failsWith(t, p.SendAsync(ctx, message("x"), nil), client.ErrClosed)
}

func TestAnOutageFillsTheBufferAndThenFailsItsRecords(t *testing.T) {
	s := start(t)
	ctx := harness.Context(t)
	p := newProducer(t, dial(t, s.Addr), client.ProducerConfig{MaxBufferedBytes: 1, DeliveryTimeout: time.Second})
	_, err := p.Send(ctx, message("before"))
	check(t, err)
	s.Kill()
	check(t, p.SendAsync(ctx, message("during"), nil))
	brief, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
	defer cancel()
	failsWith(t, p.SendAsync(brief, message("no room"), nil), context.DeadlineExceeded)
	failsWith(t, p.Flush(ctx), client.ErrUnavailable)

	check(t, s.Resume())
	_, err = p.Send(ctx, message("after"))
	check(t, errors.Join(err, p.Close()))
	equal(t, consumed(harness.Dial(t, s.Addr), "t", 0), []string{"before", "after"})
}

func TestProducerReportsLostBufferedRecordsAndCarriesOn(t *testing.T) {
	s := start(t)
	ctx := harness.Context(t)
	p := newProducer(t, dial(t, s.Addr), client.ProducerConfig{})
	send := func(value string) {
		_, err := p.Send(ctx, client.Message{Topic: "t", Value: []byte(value), Durability: client.Buffered})
		check(t, err)
	}
	send("kept")
	// Going back to an earlier copy of the disk is what losing power does.
	disk := filepath.Join(t.TempDir(), "disk")
	check(t, errors.Join(s.Stop(), os.CopyFS(disk, os.DirFS(s.DataDir)), s.Resume()))
	send("lost")
	s.Kill()
	check(t, errors.Join(os.RemoveAll(s.DataDir), os.Rename(disk, s.DataDir), s.Resume()))
	send("later")

	loss, _ := errors.AsType[*client.LossError](p.Flush(ctx))
	equal(t, loss, &client.LossError{TopicPartition: client.TopicPartition{Topic: "t"}, From: 1})
	check(t, p.Close())
	equal(t, consumed(harness.Dial(t, s.Addr), "t", 0), []string{"kept", "later"})
}

func TestClientMovesDownItsAddresses(t *testing.T) {
	s := start(t)
	var firstDown atomic.Bool
	first := relay(t, s.Addr, func() fault {
		return func(_ wire.Request, forward func() wire.Response) wire.Response {
			if firstDown.Load() {
				return nil
			}
			return forward()
		}
	})
	c := dial(t, first, s.Addr)
	firstDown.Store(true)
	check(t, c.Ping(harness.Context(t)))

	_, err := client.Dial(harness.Context(t), client.Config{Addresses: []string{first}})
	failsWith(t, err, client.ErrUnavailable)
	c.Close()
	failsWith(t, c.Ping(harness.Context(t)), client.ErrClosed)
}

func TestTransactions(t *testing.T) {
	s := start(t)
	c, raw, ctx := dial(t, s.Addr), harness.Dial(t, s.Addr), harness.Context(t)
	p := newProducer(t, c, client.ProducerConfig{TransactionalID: "x"})
	failsWith(t, p.SendAsync(ctx, message("outside"), nil), client.ErrInvalid)
	transact := func(outcome error, values ...string) error {
		return p.Transact(ctx, func() error {
			for _, v := range values {
				_, _ = p.Send(ctx, message(v)) // Commit must notice a failure by itself.
			}
			return outcome
		})
	}
	check(t, transact(nil))
	check(t, transact(nil, "a", "b"))
	failsWith(t, transact(os.ErrClosed, "given up"), os.ErrClosed)
	failsWith(t, transact(nil, "beside a large one", string(make([]byte, 2<<20))), client.ErrTooLarge)
	check(t, transact(nil, "c"))

	check(t, p.Begin())
	_, err := p.Send(ctx, message("zombie"))
	check(t, err)
	zombie := p
	p = newProducer(t, c, client.ProducerConfig{TransactionalID: "x"})
	failsWith(t, zombie.Commit(ctx), client.ErrFenced)
	failsWith(t, zombie.Begin(), client.ErrFenced)
	check(t, transact(nil, "d"))

	check(t, p.Begin())
	_, err = p.Send(ctx, message("left open"))
	check(t, errors.Join(err, p.Close(), zombie.Close()))
	fill(t, c, "t", 0, "e")
	equal(t, consumed(raw, "t", 0), []string{"a", "b", "c", "d", "e"})
}

func TestAdministration(t *testing.T) {
	c, ctx := dial(t, start(t).Addr), harness.Context(t)
	p := client.TopicPartition{Topic: "t", Partition: 1}
	check(t, errors.Join(c.CreateTopic(ctx, "t", 0), c.CreatePartitions(ctx, "t", 2)))
	failsWith(t, c.CreateTopic(ctx, "t", 1), client.ErrExists)
	topic, err1 := c.DescribeTopic(ctx, "t")
	names, err2 := c.ListTopics(ctx)
	cluster, err3 := c.DescribeCluster(ctx)
	check(t, errors.Join(err1, err2, err3))
	equal(t, []any{topic.Partitions, names, len(cluster.Topics)}, []any{uint32(2), []string{"t"}, 1})

	check(t, c.AlterTopicConfig(ctx, "t", map[string]string{"retention.ms": "9000000"}, "segment.ms"))
	settings, err := c.DescribeTopicConfigs(ctx)
	check(t, err)
	equal(t, settings["t"]["retention.ms"], client.Setting{Value: "9000000"})

	fill(t, c, "t", 1, numbers(0, 5)...)
	starts, err := c.DeleteRecords(ctx, "t", map[uint32]uint64{0: 9, 1: 2})
	failsWith(t, err, client.ErrOffsetOutOfRange)
	earliest, next, err1 := c.OffsetBounds(ctx, p)
	byTime, found, err2 := c.OffsetForTime(ctx, p, time.Unix(1, 0))
	check(t, errors.Join(err1, err2))
	equal(t, []any{starts, earliest, next, byTime, found}, []any{map[uint32]uint64{1: 2}, uint64(2), uint64(5), uint64(2), true})

	check(t, c.SetGroupOffset(ctx, "g", p, 3))
	groups, err1 := c.ListGroups(ctx)
	offsets, err2 := c.DescribeGroup(ctx, "g")
	check(t, errors.Join(err1, err2, c.DeleteGroupOffset(ctx, "g", p)))
	_, found, err = c.GroupOffset(ctx, "g", p)
	equal(t, []any{groups, offsets, found, err}, []any{[]string{"g"}, map[client.TopicPartition]uint64{p: 3}, false, nil})
	check(t, errors.Join(c.SetGroupOffset(ctx, "g", p, 3), c.DeleteGroup(ctx, "g"), c.DeleteTopic(ctx, "t")))
	failsWith(t, c.DeleteGroup(ctx, "g"), client.ErrNotFound)
	failsWith(t, c.DeleteTopic(ctx, "t"), client.ErrNotFound)
}
