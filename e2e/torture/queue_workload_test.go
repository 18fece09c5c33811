package torture

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
)

const shareGroup = "history-queue"

// startWorkers has Kafka's share consumers and the SDK's queues work through the topic in one group.
func (w *workload) startWorkers(s *harness.Server, addr string) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var working sync.WaitGroup
	w.stopWorkers = func() {
		cancel()
		working.Wait()
	}
	c, err := client.Dial(ctx, client.Config{Addresses: []string{addr}})
	must(w.t, err)
	w.t.Cleanup(c.Close)
	must(w.t, c.AlterGroupConfig(ctx, shareGroup, map[string]string{
		"share.auto.offset.reset": "earliest", "share.isolation.level": "read_committed",
		// Each fault can cost a record some deliveries, and one that has used them up is rightly skipped.
		"share.delivery.count.limit": "10",
	}))
	for _, name := range []string{"kafka-worker-1", "kafka-worker-2"} {
		worker := w.newKafkaWorker(s, name)
		working.Go(func() { worker.run(ctx) })
		w.workers = append(w.workers, name)
	}
	for _, name := range []string{"sdk-worker-1", "sdk-worker-2"} {
		queue, err := c.NewQueue(ctx, client.QueueConfig{Group: shareGroup, Topics: []string{topic}})
		must(w.t, err)
		for range 4 {
			working.Go(func() { w.workWithSDK(ctx, queue, name) })
		}
		w.workers = append(w.workers, name)
	}
	w.t.Cleanup(w.stopWorkers)
}

// took notes a delivery, unless it is of an end mark.
func (w *workload) took(worker string, asked time.Time, partition int32, offset int64, value []byte) *delivery {
	d := &delivery{worker: worker, partition: partition, asked: asked, taken: time.Now()}
	if string(value) != endMark {
		w.locked(func() {
			d.sighting = sighting{offset, w.writeWith(partition, value)}
			w.deliveries = append(w.deliveries, d)
		})
	}
	return d
}

// decide chooses a verdict. Only a first delivery is released, so that no record is given up for that.
func (w *workload) decide(d *delivery, count int) kgo.AckStatus {
	verdict := kgo.AckAccept
	switch luck := rand.IntN(10); {
	case luck == 0:
		verdict = kgo.AckReject
	case luck == 1 && count == 1:
		verdict = kgo.AckRelease
	}
	w.locked(func() { d.last, d.decided, d.clock[0] = verdict != kgo.AckRelease, time.Now(), w.clock })
	return verdict
}

func (w *workload) confirm(d *delivery) {
	w.locked(func() {
		d.confirmed, d.clock[1] = time.Now(), w.clock
		w.progress[d.worker]++
	})
}

// workOnIt keeps a lock for long enough that a second holder would be noticed.
func workOnIt() { time.Sleep(rand.N(3 * time.Millisecond)) }

func (w *workload) workWithSDK(ctx context.Context, queue *client.Queue, name string) {
	for ctx.Err() == nil {
		asked := time.Now()
		job, err := queue.Take(ctx)
		if err != nil {
			continue
		}
		d := w.took(name, asked, int32(job.Partition), int64(job.Offset), job.Value)
		workOnIt()
		settle := map[kgo.AckStatus]func(context.Context) error{kgo.AckAccept: job.Finish, kgo.AckRelease: job.Release, kgo.AckReject: job.Reject}
		if settle[w.decide(d, job.DeliveryCount)](ctx) == nil {
			w.confirm(d)
		}
	}
}

// kafkaWorker fetches only while it polls, so that it can tell how early a record may have been given out.
type kafkaWorker struct {
	*workload
	name   string
	client *kgo.Client
	// taken says, for each partition with an answer, whether all the verdicts of this round were taken. The history's mu guards it.
	taken map[int32]bool
}

func (w *workload) newKafkaWorker(s *harness.Server, name string) *kafkaWorker {
	k := &kafkaWorker{workload: w, name: name, taken: map[int32]bool{}}
	k.client = s.Kafka(w.t, kgo.ConsumeTopics(topic), kgo.ShareGroup(shareGroup), kgo.ShareMaxRecords(20), kgo.ShareMaxRecordsStrict(), kgo.ShareAckCallback(k.answered))
	return k
}

func (k *kafkaWorker) answered(_ *kgo.Client, results kgo.ShareAckResults) {
	k.locked(func() {
		for _, result := range results {
			soFar, answered := k.taken[result.Partition]
			k.taken[result.Partition] = result.Err == nil && (soFar || !answered)
		}
	})
}

func (k *kafkaWorker) run(ctx context.Context) {
	for ctx.Err() == nil {
		asked := time.Now()
		records := k.client.PollFetches(ctx).Records()
		var round []*delivery
		for _, r := range records {
			round = append(round, k.took(k.name, asked, r.Partition, r.Offset, r.Value))
		}
		workOnIt()
		k.locked(func() { clear(k.taken) })
		for i, r := range records {
			r.Ack(k.decide(round[i], int(r.DeliveryCount())))
		}
		if k.client.FlushAcks(ctx) != nil {
			return
		}
		for _, d := range round {
			var taken bool
			k.locked(func() { taken = k.taken[d.partition] })
			if taken {
				k.confirm(d)
			}
		}
	}
}

// checkWorkers lets the workers finish the committed log, and reports any anomaly.
func (w *workload) checkWorkers(committed *reading) {
	w.t.Helper()
	left := math.MaxInt
	for deadline := time.Now().Add(harness.Patience); left > 0 && time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		before := left
		w.locked(func() { left = len(w.skipped(committed)) })
		if left < before {
			deadline = time.Now().Add(harness.Patience)
		}
	}
	w.stopWorkers()
	w.locked(func() {
		w.reportAnomalies(w.queueAnomalies(committed))
		confirmed := 0
		for _, name := range w.workers {
			confirmed += w.progress[name]
		}
		w.t.Logf("%d deliveries to queue workers, and %d verdicts confirmed", len(w.deliveries), confirmed)
	})
}
