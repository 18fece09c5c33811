package native

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	wire "github.com/sluice/sluice/nativewire"
)

func TestQueues(t *testing.T) {
	t.Parallel()
	engines := map[string]func(*testing.T){}
	for engine, start := range queueEngines {
		engines[engine] = func(t *testing.T) {
			s := start(t, longLock)
			cases := map[string]func(*testing.T){"renewal": func(t *testing.T) { queueRenewal(t, start(t, shortLock)) }}
			for name, run := range map[string]func(*testing.T, *harness.Server){
				"verdicts": queueVerdicts, "shared with Kafka": queueSharedWithKafka, "close": queueClose,
				"lost connection": queueLostConnection, "abandoned take": queueAbandonedTake, "batches": queueBatches,
				"large jobs": queueLargeJobs, "one lost lock": queueOneLostLock, "refusals": queueRefusals,
			} {
				cases[name] = func(t *testing.T) { run(t, s) }
			}
			runAtOnce(t, cases)
		}
	}
	runAtOnce(t, engines)
}

func queueVerdicts(t *testing.T, s *harness.Server) {
	j, ctx := newJobs(t, s, 1), harness.Context(t)
	j.add("finish", "release", "reject")
	q := j.queue()
	first, second, third := j.next(q, "finish", 1), j.next(q, "release", 1), j.next(q, "reject", 1)
	equal(t, []any{third.Topic, third.Partition, third.Offset}, []any{j.name, uint32(0), uint64(2)})
	check(t, third.Reject(ctx))
	check(t, first.Finish(first.Context()))
	check(t, first.Finish(ctx))
	failsWith(t, first.Release(ctx), client.ErrInvalid)
	check(t, second.Release(ctx))
	j.finishNext(q, "release", 2)
	j.awaitNoLag()
}

// Neither kind of worker finishes a job until both have had one.
func queueSharedWithKafka(t *testing.T, s *harness.Server) {
	const each = 50
	j := newJobs(t, s, 3)
	ctx, stop := context.WithCancel(harness.Context(t))
	defer stop()
	for p := range 3 {
		fill(t, j.sdk, j.name, uint32(p), numbers(p*each, (p+1)*each)...)
	}
	var mu sync.Mutex
	var done []string
	kinds := map[string]bool{}
	work := func(kind string, value []byte) {
		for both := false; !both && ctx.Err() == nil; time.Sleep(time.Millisecond) {
			mu.Lock()
			kinds[kind] = true
			both = len(kinds) == 2
			mu.Unlock()
		}
		mu.Lock()
		defer mu.Unlock()
		done = append(done, string(value))
	}
	var workers sync.WaitGroup
	kafka, q := j.kafkaWorker(kgo.ShareMaxRecords(5)), j.queue()
	for range 8 {
		workers.Go(func() {
			for job, err := q.Take(ctx); err == nil; job, err = q.Take(ctx) {
				work("native", job.Value)
				if err := job.Finish(t.Context()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	workers.Go(func() {
		for ctx.Err() == nil {
			kafka.PollFetches(ctx).EachRecord(func(r *kgo.Record) { work("kafka", r.Value) })
		}
	})
	harness.Eventually(t, "all jobs", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(done) >= 3*each
	})
	stop()
	workers.Wait()
	equal(t, slices.Sorted(slices.Values(done)), slices.Sorted(slices.Values(numbers(0, 3*each))))
}

func queueRenewal(t *testing.T, s *harness.Server) {
	j := newJobs(t, s, 1)
	j.add("slow")
	q := j.queue()
	job := j.next(q, "slow", 1)
	// Neither a rival nor a Take that waits on the same connection gets in the way.
	rival := j.kafkaWorker()
	meanwhile, cancel := context.WithTimeout(t.Context(), shortLock+time.Second)
	defer cancel()
	stolen := make(chan int, 1)
	go func() { stolen <- rival.PollFetches(meanwhile).NumRecords() }()
	_, err := q.Take(meanwhile)
	failsWith(t, err, context.DeadlineExceeded)
	equal(t, <-stolen, 0)
	check(t, job.Context().Err())
	check(t, job.Finish(harness.Context(t)))
	j.awaitNoLag()
}

func queueClose(t *testing.T, s *harness.Server) {
	j, ctx := newJobs(t, s, 1), harness.Context(t)
	j.add("decided", "held")
	q := j.queue()
	decided, held := j.next(q, "decided", 1), j.next(q, "held", 1)
	waiting := make(chan error, 1)
	go func() {
		_, err := q.Take(ctx)
		waiting <- err
	}()
	ended, cancel := context.WithCancel(ctx)
	cancel()
	_ = decided.Finish(ended) // The verdict stands, whether or not its answer is waited for.
	check(t, q.Close())
	check(t, q.Close())
	failsWith(t, <-waiting, client.ErrClosed)
	check(t, decided.Finish(ctx))
	failsWith(t, held.Finish(ctx), client.ErrLockLost)

	r := harness.Poll(t, j.kafkaWorker(), 1)[0]
	equal(t, []any{string(r.Value), r.DeliveryCount()}, []any{"held", int32(2)})
}

func queueLostConnection(t *testing.T, s *harness.Server) {
	j, ctx := newJobs(t, s, 1), harness.Context(t)
	j.add("unanswered", "held")
	// The first address loses the answer to the first Finish, and then answers nothing.
	var broken atomic.Bool
	first := relay(t, s.Addr, func() fault {
		return func(req wire.Request, forward func() wire.Response) wire.Response {
			if broken.Load() {
				return nil
			}
			resp := forward()
			settle, ok := req.(*wire.SettleJobs)
			if ok && slices.ContainsFunc(settle.Verdicts, func(v wire.Verdict) bool { return v.Action == wire.Finish }) {
				broken.Store(true)
				return nil
			}
			return resp
		}
	})
	q := j.queueOf(dial(t, first, s.Addr))
	unanswered, held := j.next(q, "unanswered", 1), j.next(q, "held", 1)
	failsWith(t, unanswered.Finish(ctx), client.ErrUnavailable)
	failsWith(t, context.Cause(await(held.Context())), client.ErrLockLost)

	again := j.next(q, "held", 2)
	failsWith(t, held.Reject(ctx), client.ErrLockLost)
	check(t, again.Release(ctx))
	j.finishNext(q, "held", 3)
}

// A job that comes for a Take which has given up goes back to the group.
func queueAbandonedTake(t *testing.T, s *harness.Server) {
	j := newJobs(t, s, 1)
	j.add("orphan")
	ctx, cancel := context.WithCancel(harness.Context(t))
	defer cancel()
	returned := make(chan struct{})
	q := j.queueOf(dial(t, relay(t, s.Addr, func() fault {
		return func(_ wire.Request, forward func() wire.Response) wire.Response {
			resp := forward()
			taken, ok := resp.(*wire.JobsTaken)
			if ok && len(taken.Partitions) > 0 && len(taken.Partitions[0].Jobs) > 0 {
				cancel()
				<-returned
			}
			return resp
		}
	})))
	_, err := q.Take(ctx)
	close(returned)
	failsWith(t, err, context.Canceled)
	j.finishNext(j.queue(), "orphan", 2)
}

func queueBatches(t *testing.T, s *harness.Server) {
	j, ctx := newJobs(t, s, 1), harness.Context(t)
	j.configure("share.isolation.level", "read_committed")
	producer := s.Kafka(t, kgo.DefaultProduceTopic(j.name), kgo.TransactionalID(j.name), kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ManualFlushing())
	padding, stamp := strings.Repeat(".", 200), time.UnixMilli(time.Now().UnixMilli()-60_000)
	for _, word := range []string{"first", "aborted", "second"} {
		check(t, producer.BeginTransaction())
		for i := range 3 {
			headers := []kgo.RecordHeader{{Key: "word", Value: []byte(word)}, {Key: "null"}}
			producer.Produce(ctx, &kgo.Record{Key: []byte{}, Value: fmt.Append(nil, word, i, padding), Headers: headers, Timestamp: stamp}, nil)
		}
		check(t, producer.Flush(ctx))
		check(t, producer.EndTransaction(ctx, word != "aborted"))
	}
	q := j.queue()
	for _, word := range []string{"first", "second"} {
		for i := range 3 {
			job := j.next(q, fmt.Sprint(word, i, padding), 1)
			equal(t, job.Key, []byte{})
			equal(t, job.Headers, []client.Header{{Key: "word", Value: []byte(word)}, {Key: "null"}})
			equal(t, job.Timestamp, stamp)
			check(t, job.Finish(ctx))
		}
	}
	j.add("after the markers")
	j.finishNext(q, "after the markers", 1)
	j.awaitNoLag()
}

// The cluster has a batch that is larger than the gateway will decompress.
func TestQueueGoesPastABatchThatItCannotDecode(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	check(t, err)
	t.Cleanup(cluster.Close)
	direct := &harness.Server{Addr: cluster.ListenAddrs()[0]}
	s := harness.Start(t, harness.Options{Args: []string{"--upstream", direct.Addr}, Env: []string{"SLUICE_LIMITS_MAX_DECOMPRESSED_BYTES=2MiB"}})
	j, ctx := newJobs(t, s, 1), harness.Context(t)
	producer := direct.Kafka(t, kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(8<<20))
	check(t, producer.ProduceSync(ctx, &kgo.Record{Topic: j.name, Value: make([]byte, 3<<20)}).FirstErr())
	j.add("readable")

	q := j.queue()
	job, err := q.Take(ctx)
	failsWith(t, err, client.ErrInvalid)
	for errors.Is(err, client.ErrInvalid) && strings.Contains(err.Error(), "offset 0: ") {
		job, err = q.Take(ctx)
	}
	check(t, err)
	equal(t, string(job.Value), "readable")
	check(t, job.Finish(ctx))
	j.awaitNoLag()
}
