package main

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// audience is who reads a topic while records are sent to it at a steady rate.
type audience struct {
	metric                         string
	readers, partitions, perSecond int
}

var audiences = []audience{
	{"one-reader", 1, 1, 1000},
	{"many-readers", 100, 1, 100},
	{"many-partitions", 1, 2000, 200},
}

// latencyTurn is the floor's too, so that it is as likely to meet a stall of the disk.
func (r *run) latencyTurn() time.Duration { return 3 * r.duration }

func (r *run) latencies(p *pair) error {
	for _, a := range audiences {
		measure := func(s server, t *topic) error { return r.latency(s, t, a) }
		floor := func() error {
			times, err := r.floorTimes(r.latencyTurn(), time.Second/time.Duration(a.perSecond))
			r.record(floorLimit, a.metric+" p99 ms", milliseconds(percentile(times, 99)))
			return err
		}
		if err := r.alternateOn(p.both(), a.partitions, measure, floor); err != nil {
			return err
		}
	}
	return nil
}

// latency sends at a steady rate whatever the server does, and times each record until
// each reader has it. The first sixth of the records are not counted.
func (r *run) latency(s server, t *topic, a audience) error {
	from := map[int32]kgo.Offset{}
	for partition := range t.acked {
		from[int32(partition)] = kgo.NewOffset().At(t.acked[partition].Load())
	}
	readers, err := s.clients(a.readers, func(int) []kgo.Opt {
		return []kgo.Opt{kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.name: from})}
	})
	if err != nil {
		return err
	}
	defer readers.close()
	total, began := int(r.latencyTurn().Seconds()*float64(a.perSecond)), time.Now()
	delays := make([][]time.Duration, a.readers)
	group, ctx := errgroup.WithContext(r.ctx)
	group.Go(func() error { return sendSteadily(ctx, s, t, total, a.perSecond, began) })
	group.Go(func() error {
		return readers.each(ctx, func(ctx context.Context, i int, c *kgo.Client) (int, error) {
			for len(delays[i]) < total {
				fetches := c.PollFetches(ctx)
				if err := fetches.Err(); err != nil {
					return 0, err
				}
				for record := range fetches.RecordsAll() {
					delays[i] = append(delays[i], time.Since(began)-time.Duration(binary.BigEndian.Uint64(record.Value)))
				}
			}
			delays[i] = delays[i][total/6:]
			return 0, nil
		})
	})
	if err := group.Wait(); err != nil {
		return err
	}
	sorted := slices.Sorted(slices.Values(slices.Concat(delays...)))
	r.record(s.name, a.metric+" p50 ms", milliseconds(percentile(sorted, 50)))
	r.record(s.name, a.metric+" p99 ms", milliseconds(percentile(sorted, 99)))
	return nil
}

// sendSteadily writes to each partition in turn. A value starts with the time since began.
func sendSteadily(ctx context.Context, s server, t *topic, total, perSecond int, began time.Time) error {
	producer, err := s.client(kgo.DefaultProduceTopic(t.name), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return err
	}
	defer producer.Close()
	var failure firstError
	done := func(record *kgo.Record, err error) {
		failure.note(err)
		t.acked[record.Partition].Add(1)
	}
	random, start := shape{batchBytes: valueBytes}.values()[0], time.Now()
	for i := range total {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / time.Duration(perSecond))))
		value := slices.Clone(random)
		binary.BigEndian.PutUint64(value, uint64(time.Since(began)))
		producer.Produce(ctx, &kgo.Record{Partition: int32(i % len(t.acked)), Value: value}, done)
	}
	return failure.or(producer.Flush(ctx))
}
