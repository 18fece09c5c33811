package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
)

const (
	writers        = 64
	bulkPartitions = 8
	// bulkRecords make the largest batch that fits 1 MiB, and Kafka's default limit.
	bulkRecords = 1013
)

// small keeps one acks=all record in flight for each writer.
func (r *run) small(s server, metric string, partitions int, warmUp time.Duration) error {
	t, err := r.createTopic(s, partitions)
	if err != nil {
		return err
	}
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
	r.record(s.name, metric+" MiB", residentMiB(s.pid))
	return r.finish(t)
}

func writeBulk(t *topic, acks int16, codec kafkawire.Codec, bytes int64) (int64, error) {
	l := load{topic: t, acks: acks, connections: bulkPartitions, inFlight: 5, batch: makeBatch(bulkRecords, codec)}
	l.requests = max(int(bytes>>20)/bulkPartitions, 1)
	batches, err := l.write()
	return batches * int64(len(l.batch)), err
}

// transfer times a movement of bytes, with the server's CPU beside the rate.
func (r *run) transfer(s server, metric string, move func() (int64, error)) (gibibytes float64, err error) {
	used := meter(s.pid)
	bytes, err := move()
	if err != nil {
		return 0, err
	}
	u, gibibytes := used(), float64(bytes)/(1<<30)
	r.record(s.name, metric+" MiB/s", gibibytes*1024/u.seconds)
	r.record(s.name, metric+" CPU s/GiB", u.server/gibibytes)
	return gibibytes, nil
}

// bulk warms a server up on the same work, and then repeats a measurement, each
// time on a new topic that is ready for that many GiB.
func (r *run) bulk(s server, acks int16, codec kafkawire.Codec, gibibytes float64, measure func(*topic) error) error {
	withTopic := func(use func(*topic) error) error {
		t, err := r.createTopic(s, bulkPartitions)
		if err == nil {
			err = use(t)
		}
		if err != nil {
			return err
		}
		return r.finish(t)
	}
	for began, warm := time.Now(), false; !warm; warm = time.Since(began) >= s.warmUp {
		err := withTopic(func(t *topic) error {
			_, err := writeBulk(t, acks, codec, r.gibibytes(0.5))
			return err
		})
		if err != nil {
			return err
		}
	}
	return repeat(func() error {
		return withTopic(func(t *topic) error {
			syscall.Sync()
			if err := r.warmMemory(gibibytes); err != nil {
				return err
			}
			return measure(t)
		})
	})
}

func (r *run) bulkSynced(s server) error {
	return r.bulk(s, -1, kafkawire.Uncompressed, 4, func(t *topic) error {
		_, err := r.transfer(s, "bulk-all", func() (int64, error) { return writeBulk(t, -1, kafkawire.Uncompressed, r.gibibytes(4)) })
		return err
	})
}

// bulkBuffered counts the machine's CPU until the data is on disk, since Kafka
// leaves that work to the kernel. It then reads the backlog that it has made.
func (r *run) bulkBuffered(s server) error {
	for _, codec := range []kafkawire.Codec{kafkawire.Uncompressed, kafkawire.LZ4} {
		err := r.bulk(s, 1, codec, 2, func(t *topic) error {
			used := meter(s.pid)
			gibibytes, err := r.transfer(s, codec.String(), func() (int64, error) { return writeBulk(t, 1, codec, r.gibibytes(2)) })
			if err != nil {
				return err
			}
			syscall.Sync()
			r.record(s.name, codec.String()+" machine s/GiB", used().machine/gibibytes)
			if codec == kafkawire.Uncompressed {
				_, err = r.transfer(s, "backlog", func() (int64, error) { return t.read(false) })
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func percentile(sorted []time.Duration, p int) time.Duration { return sorted[(len(sorted)-1)*p/100] }

// latency sends at a steady rate whatever the server does, and times each
// record until a consumer has it. The first half warms up.
func (r *run) latency(s server) error {
	const perSecond = 5000
	t, err := r.createTopic(s, 1)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(s.addr), kgo.DefaultProduceTopic(t.name), kgo.ConsumeTopics(t.name),
		kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(r.ctx, longestWorkload)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	total, began := int(2*r.duration.Seconds()*perSecond), time.Now()
	values := make([]byte, total*valueBytes)
	rand.Read(values)
	group.Go(func() error {
		for start, i := time.Now(), 0; i < total; i++ {
			time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / perSecond)))
			value := values[i*valueBytes:][:valueBytes]
			binary.BigEndian.PutUint64(value, uint64(time.Since(began)))
			client.Produce(ctx, &kgo.Record{Value: value}, nil)
		}
		return nil
	})
	delays := make([]time.Duration, 0, total)
	group.Go(func() error {
		for len(delays) < total {
			fetches := client.PollFetches(ctx)
			for record := range fetches.RecordsAll() {
				delays = append(delays, time.Since(began)-time.Duration(binary.BigEndian.Uint64(record.Value)))
			}
			if err := fetches.Err(); err != nil {
				return err
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	delays = delays[total/2:]
	slices.Sort(delays)
	r.record(s.name, "latency p50 ms", milliseconds(percentile(delays, 50)))
	r.record(s.name, "latency p99 ms", milliseconds(percentile(delays, 99)))
	return r.finish(t)
}

// restarts kills a server in the middle of the same work, at two sizes of store.
func (r *run) restarts(rounds int) error {
	return r.withSluice(harness.Options{}, func(process *harness.Server, s server) error {
		t, err := r.createTopic(s, writers)
		if err != nil {
			return err
		}
		for _, size := range []struct {
			metric string
			more   float64
		}{{"restart 1 GiB ms", 1}, {"restart 10 GiB ms", 9}} {
			if _, err := writeBulk(t, -1, kafkawire.Uncompressed, r.gibibytes(size.more)); err != nil {
				return err
			}
			for range rounds {
				l := load{topic: t, acks: -1, connections: writers, inFlight: 1, batch: makeBatch(1, kafkawire.Uncompressed), requests: 400}
				// A clean restart first, so that each kill leaves as much journal.
				err := errors.Join(process.Stop(), process.Resume())
				if err == nil {
					_, err = l.write()
				}
				process.Kill()
				began := time.Now()
				if err := cmp.Or(err, process.Resume()); err != nil {
					return err
				}
				l.requests = 1
				if _, err := l.write(); err != nil {
					return err
				}
				r.record(sluice, size.metric, milliseconds(time.Since(began)))
			}
		}
		return r.finish(t)
	})
}
