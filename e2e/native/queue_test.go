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
	for engine, start := range queueEngines {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			s := start(t, longLock)
			// The cases mostly wait, so they all run at once, however few tests may be parallel.
			var cases sync.WaitGroup
			cases.Go(func() { t.Run("renewal", func(t *testing.T) { queueRenewal(t, start(t, shortLock)) }) })
			for name, run := range map[string]func(*testing.T, *harness.Server){
				"verdicts": queueVerdicts, "shared with Kafka": queueSharedWithKafka, "close": queueClose,
				"lost connection": queueLostConnection, "abandoned take": queueAbandonedTake, "batches": queueBatches,
				"large jobs": queueLargeJobs, "one lost lock": queueOneLostLock, "refusals": queueRefusals,
			} {
				cases.Go(func() { t.Run(name, func(t *testing.T) { run(t, s) }) })
			}
			cases.Wait()
		})
	}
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

// join is a bare member. It returns a request for its partitions.
func (j jobs) join(c *harness.Conn, maxJobs uint32) *wire.TakeJobs {
	beat := &wire.QueueHeartbeat{Group: j.name, Member: wire.Member{MemberID: "bare"}, Topics: []string{j.name}}
	take := &wire.TakeJobs{Group: j.name, MemberID: "bare", MaxJobs: maxJobs, MaxWaitMs: 100}
	harness.Eventually(j.t, "an assignment", func() bool {
		c.Send(wire.AppendRequest(nil, beat))
		if resp, ok := c.ReadNative().(*wire.GroupAssigned); ok {
			beat.Member.MemberEpoch, take.From = resp.MemberEpoch, resp.Assigned.Value
		}
		return len(take.From) > 0
	})
	return take
}

// takeSome waits for the next response with jobs.
func takeSome(t *testing.T, c *harness.Conn, req *wire.TakeJobs) (jobs []wire.Job) {
	harness.Eventually(t, "jobs", func() bool {
		for _, p := range harness.Native[*wire.JobsTaken](c, req).Partitions {
			jobs = append(jobs, p.Jobs...)
		}
		return len(jobs) > 0
	})
	return jobs
}

// Jobs that outgrow a response when they are decompressed come with the next, as the same delivery.
func queueLargeJobs(t *testing.T, s *harness.Server) {
	const count = 20
	j := newJobs(t, s, 1)
	producer := s.Kafka(t, kgo.DefaultProduceTopic(j.name), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	for range count {
		check(t, producer.ProduceSync(harness.Context(t), &kgo.Record{Value: make([]byte, 900<<10)}).FirstErr())
	}
	c := harness.Dial(t, s.Addr)
	take, responses := j.join(c, count), 0
	for offset := uint64(0); offset < count; responses++ {
		for _, job := range takeSome(t, c, take) {
			equal(t, []any{job.Record.Offset, len(job.Record.Value), job.DeliveryCount}, []any{offset, 900 << 10, uint16(1)})
			offset++
		}
	}
	if responses < 2 {
		t.Error("one response held more than its limit")
	}
}

func queueOneLostLock(t *testing.T, s *harness.Server) {
	j := newJobs(t, s, 1)
	j.add(numbers(0, 5)...)
	c := harness.Dial(t, s.Addr)
	take := j.join(c, 5)
	for taken := 0; taken < 5; {
		taken += len(takeSome(t, c, take))
	}
	settle := func(action wire.Action, offsets ...uint64) (codes []string) {
		req := &wire.SettleJobs{Group: j.name, MemberID: "bare"}
		for _, offset := range offsets {
			req.Verdicts = append(req.Verdicts, wire.Verdict{Job: wire.Position{Topic: j.name, TopicID: take.From[0].TopicID, Offset: offset}, Action: action})
		}
		for _, refusal := range harness.Native[*wire.JobsSettled](c, req).Errors {
			code, _, _ := strings.Cut(refusal.Value, ":")
			codes = append(codes, code)
		}
		return codes
	}
	equal(t, settle(wire.Release, 1), []string{""})
	equal(t, settle(wire.Renew, 2, 1), []string{"", "LOCK_LOST"})
	equal(t, settle(wire.Finish, 4, 1, 0, 3, 2), []string{"", "LOCK_LOST", "", "", ""})
	j.finishNext(j.queue(), "1", 2)
	j.awaitNoLag()
}

func queueRefusals(t *testing.T, s *harness.Server) {
	j, c := newJobs(t, s, 1), harness.Dial(t, s.Addr)
	job := wire.Position{Topic: j.name}
	settle := func(verdicts ...wire.Verdict) wire.Request {
		return &wire.SettleJobs{Group: j.name, MemberID: "m", Verdicts: verdicts}
	}
	refuses(t, c, &wire.TakeJobs{MemberID: "m"}, "INVALID_GROUP_ID: ")
	refuses(t, c, &wire.TakeJobs{Group: j.name, MemberID: strings.Repeat("m", 37)}, "INVALID_REQUEST: the member id")
	refuses(t, c, &wire.TakeJobs{Group: j.name, MemberID: "m", From: []wire.Assignment{{Topic: j.name, Partitions: []uint32{0, 0}}}}, "INVALID_PARTITION: ")
	refuses(t, c, settle(wire.Verdict{Job: job}), "INVALID_REQUEST: there is no action 0")
	refuses(t, c, settle(wire.Verdict{Job: job, Action: wire.Finish}, wire.Verdict{Job: job, Action: wire.Reject}), "INVALID_REQUEST: offset 0")
	refuses(t, c, settle(make([]wire.Verdict, wire.MaxJobs+1)...), "INVALID_REQUEST: a request settles at most")

	ctx := harness.Context(t)
	_, err := j.sdk.NewQueue(ctx, client.QueueConfig{Topics: []string{j.name}})
	failsWith(t, err, client.ErrInvalid)
	_, err = j.sdk.NewQueue(ctx, client.QueueConfig{Group: j.name, Topics: []string{"no spaces"}})
	failsWith(t, err, client.ErrInvalid)
	failsWith(t, j.sdk.AlterGroupConfig(ctx, j.name, map[string]string{"colour": "red"}), client.ErrInvalid)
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
