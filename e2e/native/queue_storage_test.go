package native

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
	wire "github.com/sluice/sluice/nativewire"
)

func queueNamesADamagedSegment(t *testing.T) {
	j, ctx := newJobs(t, startForQueues(t, longLock), 2), harness.Context(t)
	padding := strings.Repeat(" ", 70<<10)
	producer := j.server.Kafka(t, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for _, text := range []string{"to be hurt", "second", "third"} {
		check(t, producer.ProduceSync(ctx, &kgo.Record{Topic: j.name, Value: []byte(text + padding)}).FirstErr())
	}
	check(t, j.server.Stop())
	segment := damageSegment(t, j.server, "to be hurt")
	check(t, j.server.Resume())

	q := j.queue()
	_, err := q.Take(ctx)
	equal(t, strings.Contains(fmt.Sprint(err), segment+" is damaged at byte"), true)
	equal(t, strings.HasPrefix(fmt.Sprint(err), "KAFKA_STORAGE_ERROR: partition 0"), true)

	fill(t, j.sdk, j.name, 1, "healthy")
	job, err := q.Take(ctx)
	for err != nil && ctx.Err() == nil {
		job, err = q.Take(ctx)
	}
	check(t, err)
	equal(t, string(job.Value), "healthy")
	check(t, job.Finish(ctx))
}

// damageSegment flips a bit of some text, and returns the name of its file.
func damageSegment(t *testing.T, s *harness.Server, text string) string {
	names, err := filepath.Glob(filepath.Join(s.DataDir, "segments", "*.log"))
	check(t, err)
	for _, name := range names {
		data, err := os.ReadFile(name)
		check(t, err)
		if at := bytes.Index(data, []byte(text)); at >= 0 {
			data[at] ^= 1
			check(t, os.WriteFile(name, data, 0o600))
			return name
		}
	}
	t.Fatalf("%q is in none of %v", text, names)
	return ""
}

// A batch keeps its range of offsets when compaction thins it out. Those that are empty must not cost a request each.
func queueOfACompactedTopic(t *testing.T) {
	const size = 1000
	s := harness.Start(t, harness.Options{Env: []string{"SLUICE_STORAGE_RETENTION_INTERVAL=100ms"}})
	j, ctx := jobs{t: t, server: s, sdk: dial(t, s.Addr), name: "compacted"}, harness.Context(t)
	s.CreateTopic(t, j.name, 1, "cleanup.policy", "compact", "min.cleanable.dirty.ratio", "0", "max.compaction.lag.ms", "100")
	j.configure("share.auto.offset.reset", "earliest")
	producer := s.Kafka(t, kgo.DefaultProduceTopic(j.name), kgo.ManualFlushing())
	for i := range size {
		key := "overwritten"
		if i == 300 || i == 301 {
			key = fmt.Sprint(i)
		}
		producer.Produce(ctx, &kgo.Record{Key: []byte(key), Value: fmt.Append(nil, i)}, nil)
	}
	check(t, producer.Flush(ctx))
	harness.Eventually(t, "compaction", func() bool { return len(consumed(harness.Dial(t, s.Addr), j.name, 0)) == 3 })

	var takes atomic.Int64
	q := j.queueOf(dial(t, relay(t, s.Addr, func() fault {
		return func(req wire.Request, forward func() wire.Response) wire.Response {
			if _, ok := req.(*wire.TakeJobs); ok {
				takes.Add(1)
			}
			return forward()
		}
	})))
	check(t, j.next(q, "300", 1).Release(ctx))
	j.finishNext(q, "300", 2)
	j.finishNext(q, "301", 1)
	j.finishNext(q, "999", 1)
	equal(t, takes.Load() < 20, true)
	j.awaitNoLag()
}
