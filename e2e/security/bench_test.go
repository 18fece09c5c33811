package security

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/client"
)

const (
	benchRate   = 10 << 20
	benchRecord = 1 << 10
	benchTime   = 20 * time.Second
)

// flood is alice's use of both protocols, in bytes of values.
type flood struct {
	kafka, native atomic.Int64
	running       sync.WaitGroup
}

// write sends flat out through both protocols until ctx ends, with each client's default batching.
func (f *flood) write(ctx context.Context, s *server) {
	value := make([]byte, benchRecord)
	kafka, sdk := s.Kafka(s.t, as("alice"), kgo.ProducerBatchCompression(kgo.NoCompression())), s.sdk("alice")
	producer, err := sdk.NewProducer(ctx, client.ProducerConfig{})
	check(s.t, err)
	count := func(total *atomic.Int64, err error) {
		if err == nil && ctx.Err() == nil {
			total.Add(benchRecord)
		}
	}
	f.running.Go(func() {
		defer kafka.Close()
		done := func(_ *kgo.Record, err error) { count(&f.kafka, err) }
		for ctx.Err() == nil {
			kafka.Produce(ctx, &kgo.Record{Topic: "t", Value: value}, done)
		}
	})
	f.running.Go(func() {
		defer sdk.Close()
		done := func(_ client.Receipt, err error) { count(&f.native, err) }
		for producer.SendAsync(ctx, client.Message{Topic: "t", Value: value}, done) == nil {
		}
	})
}

func (f *flood) read(ctx context.Context, s *server) {
	kafka := s.Kafka(s.t, as("alice"), kgo.ConsumeTopics("t"))
	consumer, err := s.sdk("alice").NewConsumer(ctx, client.ConsumerConfig{Topics: []string{"t"}})
	check(s.t, err)
	f.running.Go(func() {
		for ctx.Err() == nil {
			f.kafka.Add(int64(kafka.PollFetches(ctx).NumRecords()) * benchRecord)
		}
	})
	f.running.Go(func() {
		for ctx.Err() == nil {
			records, _ := consumer.NextBatch(ctx, 10_000) // A failure shows as a low share.
			f.native.Add(int64(len(records)) * benchRecord)
		}
	})
}

func (f *flood) report(b *testing.B) {
	f.running.Wait()
	budget := benchRate * benchTime.Seconds() / 100
	kafka, native := float64(f.kafka.Load())/budget, float64(f.native.Load())/budget
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(kafka+native, "%-of-quota")
	b.ReportMetric(kafka, "%-kafka")
	b.ReportMetric(native, "%-native")
	if total := kafka + native; total < 95 || total > 105 || min(kafka, native) < 20 {
		b.Errorf("Kafka got %.1f%% of the quota and native %.1f%%; want 95%% to 105%% together, and at least 20%% each", kafka, native)
	}
}

func forTime(b *testing.B, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(b.Context(), d)
	b.Cleanup(cancel)
	return ctx
}

func BenchmarkWriteQuota(b *testing.B) {
	s, f := startTenant(b), new(flood)
	s.setQuota("producer_byte_rate", benchRate, "user=alice")
	f.write(forTime(b, benchTime), s)
	f.report(b)
}

func BenchmarkReadQuota(b *testing.B) {
	s, f := startTenant(b), new(flood)
	// There is enough for either protocol to overrun the quota alone.
	filler := s.Kafka(b, as("admin"), kgo.ProducerBatchCompression(kgo.NoCompression()))
	value := make([]byte, benchRecord)
	for range int(1.2 * benchRate * benchTime.Seconds() / benchRecord) {
		filler.Produce(b.Context(), &kgo.Record{Topic: "t", Value: value}, nil)
	}
	check(b, filler.Flush(b.Context()))
	s.setQuota("consumer_byte_rate", benchRate, "user=alice")
	f.read(forTime(b, benchTime), s)
	f.report(b)
}

// BenchmarkNeighbour has bob write a synced record every 2 ms, in turns of being
// alone and beside alice, who floods against her quota.
func BenchmarkNeighbour(b *testing.B) {
	for _, rate := range []float64{1 << 20, benchRate} {
		b.Run(fmt.Sprintf("%vMiB", rate/(1<<20)), func(b *testing.B) {
			s := startTenant(b)
			s.createTopics("quiet")
			s.addUser("bob", onTopic(write, "quiet"))
			s.setQuota("producer_byte_rate", rate, "user=alice")
			bob := s.Kafka(b, as("bob"), kgo.ProducerLinger(0))
			measure := func(ctx context.Context) (took []time.Duration) {
				for ctx.Err() == nil {
					began := time.Now()
					check(b, bob.ProduceSync(b.Context(), &kgo.Record{Topic: "quiet", Value: make([]byte, benchRecord)}).FirstErr())
					took = append(took, time.Since(began))
					time.Sleep(2 * time.Millisecond)
				}
				return took
			}
			measure(forTime(b, time.Second))
			var alone, beside []time.Duration
			for range 2 {
				alone = append(alone, measure(forTime(b, benchTime/2))...)
				ctx, f := forTime(b, benchTime/2), new(flood)
				f.write(ctx, s)
				beside = append(beside, measure(ctx)...)
				f.running.Wait()
			}
			p99 := func(took []time.Duration) float64 {
				return slices.Sorted(slices.Values(took))[len(took)*99/100].Seconds() * 1000
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(p99(alone), "ms-p99-alone")
			b.ReportMetric(p99(beside), "ms-p99-beside")
			b.ReportMetric(p99(beside)/p99(alone), "times")
			if p99(beside) > 1.5*p99(alone) {
				b.Errorf("p99 is %.2f ms beside the flood and %.2f ms alone; want at most 1.5 times", p99(beside), p99(alone))
			}
		})
	}
}
