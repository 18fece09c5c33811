package torture

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
)

const (
	topic      = "history"
	partitions = 3
)

// producer is a Kafka client or the SDK.
type producer struct {
	send  func(ctx context.Context, partition int32, value []byte, done func(offset int64, err error))
	begin func() error
	end   func(ctx context.Context, commit bool) error
	close func()
}

// writer is one application. After an error it starts again with a new producer.
type writer struct {
	name                              string
	transactional, mayRepeat, acksOne bool
	connect                           func(ctx context.Context, addr string) (producer, error)
}

var writers = []writer{
	{name: "kafka", connect: kafkaProducer()},
	{name: "kafka-acks-1", mayRepeat: true, acksOne: true, connect: kafkaProducer(kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.LeaderAck()))},
	{name: "kafka-txn", transactional: true, connect: kafkaProducer(kgo.TransactionalID("kafka-txn"))},
	{name: "sdk", connect: sdkProducer(client.Sync, "")},
	{name: "sdk-buffered", acksOne: true, connect: sdkProducer(client.Buffered, "")},
	{name: "sdk-txn", transactional: true, connect: sdkProducer(client.Sync, "sdk-txn")},
}

func kafkaProducer(opts ...kgo.Opt) func(context.Context, string) (producer, error) {
	return func(_ context.Context, addr string) (producer, error) {
		c, err := kgo.NewClient(append([]kgo.Opt{
			kgo.SeedBrokers(addr), kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
			kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MetadataMinAge(20 * time.Millisecond),
			kgo.RetryBackoffFn(func(int) time.Duration { return 40 * time.Millisecond }),
		}, opts...)...)
		if err != nil {
			return producer{}, err
		}
		return producer{
			send: func(ctx context.Context, partition int32, value []byte, done func(int64, error)) {
				c.Produce(ctx, &kgo.Record{Partition: partition, Value: value}, func(r *kgo.Record, err error) { done(r.Offset, err) })
			},
			begin: c.BeginTransaction, close: c.Close,
			end: func(ctx context.Context, commit bool) error {
				return c.EndTransaction(ctx, kgo.TransactionEndTry(commit))
			},
		}, nil
	}
}

func sdkProducer(tier client.Durability, transactionalID string) func(context.Context, string) (producer, error) {
	return func(ctx context.Context, addr string) (producer, error) {
		c, err := client.Dial(ctx, client.Config{Addresses: []string{addr}})
		if err != nil {
			return producer{}, err
		}
		p, err := c.NewProducer(ctx, client.ProducerConfig{TransactionalID: transactionalID})
		if err != nil {
			c.Close()
			return producer{}, err
		}
		return producer{
			send: func(ctx context.Context, partition int32, value []byte, done func(int64, error)) {
				m := client.Message{Topic: topic, Partition: new(uint32(partition)), Value: value, Durability: tier}
				if err := p.SendAsync(ctx, m, func(r client.Receipt, err error) { done(int64(r.Offset), err) }); err != nil {
					done(0, err)
				}
			},
			begin: func() error { return p.Begin() }, close: c.Close,
			end: func(ctx context.Context, commit bool) error {
				if commit {
					return p.Commit(ctx)
				}
				return p.Abort(ctx)
			},
		}, nil
	}
}

// workload keeps every writer and some readers busy, and records their history.
type workload struct {
	history
	t                *testing.T
	stopping         atomic.Bool
	writing, reading sync.WaitGroup
	// workers names the queue workers, if there are any.
	workers     []string
	stopWorkers func()
}

func startWriters(t *testing.T, addr string, seed uint64) *workload {
	return startRestingWriters(t, addr, seed, 40*time.Millisecond)
}

// startRestingWriters has each writer rest for up to that long between its rounds.
func startRestingWriters(t *testing.T, addr string, seed uint64, rest time.Duration) *workload {
	w := &workload{t: t, history: history{progress: map[string]int{}, readers: map[string]*reading{}}}
	for i, app := range writers {
		rng := rand.New(rand.NewPCG(seed, uint64(i)))
		w.writing.Go(func() {
			for !w.stopping.Load() {
				if p, err := app.connect(t.Context(), addr); err == nil {
					for !w.stopping.Load() && w.round(app, p, rng) == nil {
						time.Sleep(time.Duration(rng.Int64N(int64(rest))))
					}
					p.close()
				}
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
	t.Cleanup(func() {
		w.stopWriters()
		w.reading.Wait()
	})
	return w
}

func (w *workload) stopWriters() {
	w.stopping.Store(true)
	w.writing.Wait()
}

// round sends a few records without waiting in between, as one transaction if the writer has them.
func (w *workload) round(app writer, p producer, rng *rand.Rand) (err error) {
	ctx, cancel := context.WithTimeout(w.t.Context(), harness.Patience)
	defer cancel()
	var txn *transaction
	if app.transactional {
		txn = new(transaction)
		w.locked(func() { w.transactions = append(w.transactions, txn) })
		if err := p.begin(); err != nil {
			return err
		}
	}
	outcomes := make(chan error, 2+rng.IntN(8))
	for range cap(outcomes) {
		record, padding := &write{writer: app.name, partition: rng.Int32N(partitions), mayRepeat: app.mayRepeat, acksOne: app.acksOne, txn: txn}, rng.IntN(600)
		if rng.IntN(300) == 0 {
			padding = 140 << 10 // Large enough to bypass the journal.
		}
		p.send(ctx, record.partition, w.newWrite(record, padding), func(offset int64, err error) {
			if err == nil {
				w.acked(record, offset)
			}
			outcomes <- err
		})
	}
	for range cap(outcomes) {
		select {
		case outcome := <-outcomes:
			err = errors.Join(err, outcome)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if txn == nil || err != nil {
		return err
	}
	commit := rng.IntN(3) > 0
	time.Sleep(time.Duration(rng.IntN(30)) * time.Millisecond) // Readers get their chance to see too much.
	w.locked(func() { txn.commitAsked = commit })
	if err = p.end(ctx, commit); err == nil && commit {
		w.locked(func() { txn.committedAt = w.tick() })
	}
	return err
}

// awaitProgress waits until each writer and queue worker has had more records acknowledged.
func (w *workload) awaitProgress(records int) {
	w.t.Helper()
	w.awaitProgressWhile(records, func() {})
}

// awaitProgressWhile calls watch again and again meanwhile.
func (w *workload) awaitProgressWhile(records int, watch func()) {
	w.t.Helper()
	var before map[string]int
	w.locked(func() { before = maps.Clone(w.progress) })
	var names []string
	for _, app := range writers {
		names = append(names, app.name)
	}
	for _, name := range append(names, w.workers...) {
		harness.Eventually(w.t, name+" to make progress", func() (done bool) {
			watch()
			w.locked(func() { done = w.progress[name] >= before[name]+records })
			return done
		})
	}
}

// endMark closes each partition for the readers, in a history that is complete.
const endMark = "end"

// startReaders starts three, and the queue workers, that run on through every fault. The SDK dials addr.
func (w *workload) startReaders(s *harness.Server, addr string) {
	w.readers["the committed Kafka reader"] = w.readWithKafka(s, true)
	w.readers["the uncommitted Kafka reader"] = w.readWithKafka(s, false)
	w.readers["the SDK reader"] = w.readWithSDK(addr)
	w.startWorkers(s, addr)
}

func (w *workload) readWithKafka(s *harness.Server, committed bool) *reading {
	r, level := &reading{committed: committed}, kgo.ReadUncommitted()
	if committed {
		level = kgo.ReadCommitted()
	}
	c := s.Kafka(w.t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(level))
	w.reading.Go(func() {
		for ended := 0; ended < partitions && w.t.Context().Err() == nil; {
			for record := range c.PollFetches(w.t.Context()).RecordsAll() {
				if string(record.Value) == endMark {
					ended++
				} else {
					w.saw(r, record.Partition, record.Offset, record.Value)
				}
			}
		}
	})
	return r
}

func (w *workload) readWithSDK(addr string) *reading {
	ctx, r := w.t.Context(), &reading{committed: true}
	c, err := client.Dial(ctx, client.Config{Addresses: []string{addr}})
	if err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(c.Close)
	consumer, err := c.NewConsumer(ctx, client.ConsumerConfig{Topics: []string{topic}, Start: client.StartFirst()})
	if err != nil {
		w.t.Fatal(err)
	}
	w.reading.Go(func() {
		for ended := 0; ended < partitions && ctx.Err() == nil; {
			switch record, err := consumer.Next(ctx); {
			case err != nil:
				time.Sleep(20 * time.Millisecond)
			case string(record.Value) == endMark:
				ended++
			default:
				w.saw(r, int32(record.Partition), int64(record.Offset), record.Value)
			}
		}
	})
	return r
}

// check ends the open transactions on a server, reads its log, and reports any anomaly.
// It returns the whole log.
func (w *workload) check(s *harness.Server, upTo int) *reading {
	t := w.t
	t.Helper()
	c := s.Kafka(t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for _, app := range writers {
		harness.Eventually(t, "the last transaction of "+app.name, func() bool {
			req := kmsg.NewPtrInitProducerIDRequest()
			req.TransactionalID, req.TransactionTimeoutMillis = &app.name, 60_000
			resp, err := req.RequestWith(harness.Context(t), c)
			return err == nil && resp.ErrorCode == 0
		})
	}
	for p := range int32(partitions) {
		if err := c.ProduceSync(harness.Context(t), &kgo.Record{Topic: topic, Partition: p, Value: []byte(endMark)}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	all, committed := w.readWithKafka(s, false), w.readWithKafka(s, true)
	done := make(chan struct{})
	go func() {
		w.reading.Wait()
		close(done)
	}()
	if !w.awaitReaders(done, all, committed) {
		t.Error("some readers never reach the end, so what is lost below may only be unread")
	}
	w.locked(func() { w.reportAnomalies(w.anomalies(all, committed, upTo, w.readers)) })
	if len(w.workers) > 0 {
		w.checkWorkers(committed)
	}
	return all
}

// awaitReaders gives up once the readings have stopped growing. After many takeovers
// a log is in thousands of small objects, which a busy machine takes minutes to read.
func (w *workload) awaitReaders(done <-chan struct{}, readings ...*reading) bool {
	for before := 0; ; {
		select {
		case <-done:
			return true
		case <-time.After(harness.Patience):
		}
		seen := 0
		w.locked(func() {
			for _, r := range readings {
				for _, sightings := range r.partitions {
					seen += len(sightings)
				}
			}
		})
		if seen == before {
			return false
		}
		before = seen
	}
}

func (w *workload) reportAnomalies(found []string) {
	for _, anomaly := range found[:min(len(found), 20)] {
		w.t.Error(anomaly)
	}
}
