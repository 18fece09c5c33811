//go:build interop

package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
)

const perTransaction = 18

// A pipeline copies in to out in transactions, until its first error.
type pipeline func(ctx context.Context, addr, in, out string) error

func kafkaPipeline(ctx context.Context, addr, in, out string) error {
	session, err := kgo.NewGroupTransactSession(kgo.SeedBrokers(addr), manual, kgo.TransactionalID(out), kgo.ConsumerGroup(out), kgo.ConsumeTopics(in),
		kgo.SessionTimeout(15*time.Second), kgo.FetchMaxWait(500*time.Millisecond), kgo.MetadataMinAge(100*time.Millisecond))
	if err != nil {
		return err
	}
	defer session.Close()
	// This ends an earlier attempt's transaction, which the group's offsets wait for.
	for _, _, err = session.Client().ProducerID(ctx); err == nil; {
		fetches := session.PollRecords(ctx, perTransaction)
		if err := errors.Join(fetches.Err(), session.Begin()); err != nil {
			return err
		}
		var copies []*kgo.Record
		for _, r := range fetches.Records() {
			copies = append(copies, &kgo.Record{Topic: out, Partition: r.Partition, Value: r.Value})
		}
		_, err = session.End(ctx, session.ProduceSync(ctx, copies...).FirstErr() == nil)
	}
	return err
}

func nativePipeline(ctx context.Context, addr, in, out string) error {
	c, err := client.Dial(ctx, client.Config{Addresses: []string{addr}})
	if err != nil {
		return err
	}
	defer c.Close()
	producer, err := c.NewProducer(ctx, client.ProducerConfig{TransactionalID: out})
	if err != nil {
		return err
	}
	consumer, err := c.NewConsumer(ctx, client.ConsumerConfig{Topics: []string{in}, Group: out, Start: client.StartFirst(), Commit: client.CommitDisabled()})
	if err != nil {
		return err
	}
	defer consumer.Close()
	for err == nil {
		err = producer.Transact(ctx, func() error {
			batch, err := consumer.NextBatch(ctx, perTransaction)
			for _, r := range batch {
				err = errors.Join(err, producer.SendAsync(ctx, client.Message{Topic: out, Partition: &r.Partition, Value: r.Value}, nil))
			}
			return err
		}, consumer)
	}
	return err
}

func TestTransactionsBehindHAProxyThroughKills(t *testing.T) {
	const phases, perPhase = 3, 900
	k := sharedKafka(t)
	front, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	defer front.Close()
	balanced := backend{Server: &harness.Server{Addr: front.Addr().String()}}
	options := inFrontOf(k.Addrs(), "SLUICE_ADVERTISE="+balanced.Addr)
	gateways := []*harness.Server{harness.Start(t, options), harness.Start(t, options)}
	servers := " balance leastconn\n option httpchk GET /readyz\n option redispatch\n"
	for i, g := range gateways {
		_, port, _ := net.SplitHostPort(g.HTTPAddr)
		servers += fmt.Sprintf(" server gateway%d %s check port %s\n", i, g.Addr, port)
	}
	haproxy, err := harness.HAProxy(t.TempDir(), front, servers)
	check(t, err)
	t.Cleanup(func() { _, _ = haproxy.Process.Kill(), haproxy.Wait() })

	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	writer := balanced.kafka(t)
	in, outs := newTopic(t, writer, partitions), []string{newTopic(t, writer, partitions), newTopic(t, writer, partitions)}
	var running sync.WaitGroup
	working, stopWork := context.WithCancel(ctx)
	defer running.Wait()
	defer stopWork()
	var copied [2]atomic.Int64
	for i, run := range []pipeline{kafkaPipeline, nativePipeline} {
		running.Go(func() {
			for working.Err() == nil {
				t.Logf("pipeline %d ended: %v", i, run(working, balanced.Addr, in, outs[i]))
				time.Sleep(200 * time.Millisecond)
			}
		})
		watcher := balanced.kafka(t, kgo.ConsumeTopics(outs[i]), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		running.Go(func() {
			for working.Err() == nil {
				copied[i].Add(int64(watcher.PollFetches(working).NumRecords()))
			}
		})
	}
	await := func(count int) {
		for min(copied[0].Load(), copied[1].Load()) < int64(count) {
			time.Sleep(10 * time.Millisecond)
			if ctx.Err() != nil {
				t.Fatalf("the pipelines copied %d and %d records of %d", copied[0].Load(), copied[1].Load(), count)
			}
		}
	}

	// Each blow falls while both pipelines are at work.
	victim := k.Brokers[k.describe(t, "__sluice_state")[0].Leader-1]
	t.Cleanup(func() {
		victim.Kill()
		check(t, victim.Start(context.Background()))
	})
	for phase, blow := range [phases]func(){func() {}, victim.Kill, gateways[0].Kill} {
		for _, r := range numbered(in, partitions, phase*perPhase, (phase+1)*perPhase) {
			writer.Produce(ctx, r, nil)
		}
		await(phase*perPhase + 2*perTransaction)
		t.Logf("phase %d begins with %d and %d records copied", phase, copied[0].Load(), copied[1].Load())
		blow()
		await((phase + 1) * perPhase)
	}
	stopWork()
	running.Wait()

	// A duplicate would come before the last round of records, which is written here.
	const total = phases*perPhase + partitions
	for _, out := range outs {
		_, _, err := balanced.kafka(t, kgo.TransactionalID(out)).ProducerID(ctx)
		check(t, err)
		check(t, writer.ProduceSync(ctx, numbered(out, partitions, phases*perPhase, total)...).FirstErr())
		got := harness.Poll(t, balanced.kafka(t, kgo.ConsumeTopics(out), kgo.FetchIsolationLevel(kgo.ReadCommitted())), total)
		equal(t, "the copies", byPartition(got), byPartition(numbered(out, partitions, 0, total)))
	}
}
