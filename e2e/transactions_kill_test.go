package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/sluice/sluice/e2e/harness"
)

// clientOptions have franz-go use the flow.
func (f flow) clientOptions(id string, more ...kgo.Opt) []kgo.Opt {
	if f == flowV1 {
		more = append(more, kgo.MaxVersions(kversion.V3_7_0()))
	}
	return append(more, kgo.TransactionalID(id), kgo.TransactionTimeout(5*time.Minute), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
}

// attempt is a transaction as its producer knows it.
type attempt struct {
	records []*kgo.Record
	// If neither is set, the outcome is unknown.
	committed, aborted bool
}

// TestTransactionsThroughKills has franz-go commit and abort across partitions
// while the server is killed again and again. A transaction must show whole,
// at the offsets acknowledged, or not at all, as its producer was told.
func TestTransactionsThroughKills(t *testing.T) {
	inBothFlows(t, func(t *testing.T, f flow) {
		s := startWithTopic(t)
		var stop atomic.Bool
		var ended atomic.Int64
		var producers sync.WaitGroup
		defer producers.Wait()
		defer stop.Store(true)
		attempts := make([][]attempt, 3)
		for i := range attempts {
			id, rng := fmt.Sprint("x", i), rand.New(rand.NewPCG(uint64(i), 0))
			producers.Go(func() {
				client := s.Kafka(t, f.clientOptions(id)...)
				for !stop.Load() {
					a := transact(harness.Context(t), client, fmt.Sprint(id, "-", len(attempts[i])), rng.IntN(3) > 0)
					attempts[i] = append(attempts[i], a)
					if a.committed || a.aborted {
						ended.Add(1)
					} else {
						client.Close()
						client = s.Kafka(t, f.clientOptions(id)...)
					}
				}
			})
		}
		for kills := 0; ; kills++ {
			enough := ended.Load() + 10
			harness.Eventually(t, "more transactions", func() bool { return ended.Load() >= enough })
			if kills == 10 {
				break
			}
			s.Crash(t)
		}
		stop.Store(true)
		producers.Wait()

		states, err := kadm.NewClient(s.Kafka(t)).DescribeTransactions(harness.Context(t), "x0")
		if bumps := int(states["x0"].ProducerEpoch) >= len(attempts[0]); err != nil || bumps != (f == flowV2) {
			t.Errorf("%d transactions led to epoch %d; error %v", len(attempts[0]), states["x0"].ProducerEpoch, err)
		}
		checkAttempts(t, readToTheEnd(t, s, f, len(attempts)), attempts)
	})
}

func transact(ctx context.Context, client *kgo.Client, name string, commit bool) (a attempt) {
	for i := range int32(4) {
		a.records = append(a.records, &kgo.Record{Topic: "t", Partition: i % 2, Value: fmt.Appendf(nil, "%s-%d", name, i)})
	}
	if client.BeginTransaction() != nil || client.ProduceSync(ctx, a.records...).FirstErr() != nil {
		return a
	}
	if client.EndTransaction(ctx, kgo.TransactionEndTry(commit)) == nil {
		a.committed, a.aborted = commit, !commit
	}
	return a
}

// readToTheEnd fences the producers and returns the committed records by value.
func readToTheEnd(t *testing.T, s *harness.Server, f flow, producers int) map[string]*kgo.Record {
	for i := range producers {
		client := s.Kafka(t, f.clientOptions(fmt.Sprint("x", i))...)
		if !transact(harness.Context(t), client, fmt.Sprint("last", i), true).committed {
			t.Fatal("a transaction failed on a healthy server")
		}
	}
	consumer := s.Kafka(t, kgo.ConsumeTopics("t"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	seen := map[string]*kgo.Record{}
	for last := fmt.Sprint("last", producers-1); seen[last+"-2"] == nil || seen[last+"-3"] == nil; {
		for _, r := range harness.Poll(t, consumer, 1) {
			if seen[string(r.Value)] != nil {
				t.Fatalf("%s was read twice", r.Value)
			}
			seen[string(r.Value)] = r
		}
	}
	return seen
}

func checkAttempts(t *testing.T, seen map[string]*kgo.Record, byProducer [][]attempt) {
	for _, attempts := range byProducer {
		for _, a := range attempts {
			visible := a.committed || !a.aborted && seen[string(a.records[0].Value)] != nil
			for _, sent := range a.records {
				if got := seen[string(sent.Value)]; (got != nil) != visible || visible && got.Offset != sent.Offset {
					t.Errorf("%s, acknowledged at %d (committed %t, aborted %t), was read as %+v", sent.Value, sent.Offset, a.committed, a.aborted, got)
				}
			}
		}
	}
}

// TestExactlyOnceCopyThroughKills copies a topic with a group's offsets in the transactions.
func TestExactlyOnceCopyThroughKills(t *testing.T) {
	inBothFlows(t, func(t *testing.T, f flow) {
		const total = 200
		s, ctx := startWithTopic(t), harness.Context(t)
		s.CreateTopic(t, "in", 1)
		var input []*kgo.Record
		for i := range total {
			input = append(input, &kgo.Record{Topic: "in", Value: strconv.AppendInt(nil, int64(i), 10)})
		}
		if err := s.Kafka(t).ProduceSync(ctx, input...).FirstErr(); err != nil {
			t.Fatal(err)
		}

		ctx, stop := context.WithCancel(ctx)
		var copier sync.WaitGroup
		defer copier.Wait()
		defer stop()
		copier.Go(func() {
			for ctx.Err() == nil {
				copyUntilFailure(ctx, t, s, f)
			}
		})
		consumer := s.Kafka(t, kgo.ConsumeTopics("t"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		for next, kills := 0, 0; next < total; {
			for _, r := range harness.Poll(t, consumer, 1) {
				if string(r.Value) != strconv.Itoa(next) {
					t.Fatalf("read %s where %d comes next", r.Value, next)
				}
				next++
			}
			if kills < 5 {
				s.Crash(t)
				kills++
			}
		}
	})
}

func copyUntilFailure(ctx context.Context, t *testing.T, s *harness.Server, f flow) {
	session, err := kgo.NewGroupTransactSession(f.clientOptions("copier",
		kgo.SeedBrokers(s.Addr), kgo.ConsumerGroup("g"), kgo.InstanceID("copier"), kgo.ConsumeTopics("in"),
		kgo.MetadataMinAge(20*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }))...)
	if err != nil {
		t.Error(err)
		return
	}
	defer session.Close()
	for err == nil && ctx.Err() == nil {
		var copies []*kgo.Record
		session.PollRecords(ctx, 4).EachRecord(func(r *kgo.Record) { copies = append(copies, &kgo.Record{Topic: "t", Value: r.Value}) })
		if err = session.Begin(); err == nil {
			_, err = session.End(ctx, session.ProduceSync(ctx, copies...).FirstErr() == nil)
		}
	}
}
