package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/kafkawire"
)

const (
	writers      = 64
	sweepWriters = 16
	// largestBatch is Kafka's default limit.
	largestBatch = 1<<20 + 12
)

// shape is a number of writers, each with one acks=all batch in flight.
type shape struct {
	metric              string
	writers, batchBytes int
}

// values returns the incompressible values of one batch.
func (s shape) values() [][]byte {
	values := make([][]byte, min(max(s.batchBytes/valueBytes, 1), bulkRecords))
	for i := range values {
		values[i] = make([]byte, min(s.batchBytes, valueBytes))
		rand.Read(values[i])
	}
	return values
}

// rate gives single records a second, and batches in MiB of values a second.
func (s shape) rate(batches float64) (float64, string) {
	if s.writers == writers {
		return batches, "records"
	}
	values := s.values()
	return batches * float64(len(values)*len(values[0])) / (1 << 20), "MiB"
}

// destination says where a writer's nth batch goes.
type destination func(writer, n int) (*topic, int32)

func (r *run) write(s server, shape shape, to destination) error {
	all, err := s.clients(shape.writers, func(int) []kgo.Opt {
		// ProduceSync ends the linger, which so only keeps its records in one batch.
		return []kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(time.Second), kgo.ProducerBatchMaxBytes(largestBatch + 1024)}
	})
	if err != nil {
		return err
	}
	defer all.close()
	values, sent := shape.values(), make([]int, shape.writers)
	batches := make([][]*kgo.Record, shape.writers)
	for i := range batches {
		for range values {
			batches[i] = append(batches[i], new(kgo.Record))
		}
	}
	done, used, err := r.repeatTimed(s, all, func(ctx context.Context, i int, c *kgo.Client) (int, error) {
		t, partition := to(i, sent[i])
		for j, record := range batches[i] {
			*record = kgo.Record{Topic: t.name, Partition: partition, Value: values[j]}
		}
		if sent[i] == 0 {
			// A record that waits for its topic's metadata would linger.
			time.AfterFunc(time.Millisecond, func() { _ = c.Flush(ctx) })
		}
		err := c.ProduceSync(ctx, batches[i]...).FirstErr()
		sent[i]++
		t.acked[partition].Add(int64(len(values)))
		return 1, err
	})
	if err != nil {
		return err
	}
	amount, unit := shape.rate(done)
	r.recordRate(s, shape.metric, unit, amount, used)
	return nil
}

// writeToNewTopic gives each writer a partition. It calls afterwards, if set, while the records are there.
func (r *run) writeToNewTopic(s server, shape shape, afterwards func(*topic) error) error {
	return r.withTopic(s, shape.writers, func(t *topic) error {
		err := r.write(s, shape, func(writer, _ int) (*topic, int32) { return t, int32(writer) })
		if err != nil || afterwards == nil {
			return err
		}
		return afterwards(t)
	})
}

// diskLimitOf measures a disk that is given every writer's batch in each sync, once.
func (r *run) diskLimitOf(shape shape) func() error {
	return func() error {
		syncs, err := r.syncsPerSecond(shape.writers * shape.batchBytes)
		amount, unit := shape.rate(syncs * float64(shape.writers))
		r.record(diskLimit, shape.metric+" "+unit+"/s", amount)
		return err
	}
}

var singleRecords = shape{"writers", writers, valueBytes}

func (r *run) manyWriters(p *pair) error {
	servers := p.firstWithSink()
	if synced := p.synced(); synced.name == syncedKafka {
		synced.warmUp = sluiceWarmUp
		servers = append(servers, synced)
	}
	turns := on(func(s server) error {
		return r.writeToNewTopic(s, singleRecords, func(*topic) error {
			if !s.storesNothing {
				r.record(s.name, "writers MiB", residentMiB(s.pid))
			}
			return nil
		})
	}, servers...)
	return r.alternate(r.withLimits(turns, r.diskLimitOf(singleRecords)))
}

// sweepShapes double from 256 bytes to 1 MiB.
func sweepShapes() (shapes []shape) {
	for bytes := 256; bytes <= 1<<20; bytes *= 2 {
		shapes = append(shapes, shape{"sweep " + humanize.IBytes(uint64(bytes)), sweepWriters, bytes})
	}
	return shapes
}

func (r *run) sweep(p *pair) error {
	if err := r.warmMemory(3); err != nil {
		return err
	}
	servers := p.withSink()
	for _, shape := range sweepShapes() {
		if !r.sizes.MatchString(fmt.Sprint(shape.batchBytes)) {
			continue
		}
		turns := on(func(s server) error { return r.writeToNewTopic(s, shape, nil) }, servers...)
		if err := r.alternate(r.withLimits(turns, r.diskLimitOf(shape))); err != nil {
			return err
		}
		for i := range servers {
			servers[i].warmUp = 0 // The next size runs the same code.
		}
	}
	return nil
}

// bareWriters leaves the client library out, and so shows a change in the server's own cost best.
func (r *run) bareWriters(p *pair) error {
	if r.otherBinary == "" {
		return nil
	}
	return r.alternate(on(func(s server) error { return r.small(s, "small", writers, r.duration/4) }, p.both()...))
}

// small keeps one acks=all record in flight on each of 64 bare sockets.
func (r *run) small(s server, metric string, partitions int, warmUp time.Duration) error {
	return r.withTopic(s, partitions, func(t *topic) error {
		l := load{topic: t, acks: -1, connections: writers, inFlight: 1, batch: makeBatch(1, kafkawire.Uncompressed), deadline: time.Now().Add(warmUp)}
		if _, err := l.write(); err != nil {
			return err
		}
		used := meter(s.pid)
		l.deadline = time.Now().Add(r.duration)
		records, err := l.write()
		if err != nil {
			return err
		}
		u := used()
		r.record(s.name, metric+" records/s", float64(records)/u.seconds)
		r.record(s.name, metric+" CPU µs/record", u.server*1e6/float64(records))
		return nil
	})
}
