package main

import (
	"syscall"

	"github.com/sluice/sluice/kafkawire"
)

const (
	bulkPartitions = 8
	// bulkRecords make the largest batch that fits 1 MiB, and Kafka's default limit.
	bulkRecords = 1013
	bulkGiB     = 1
)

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

// bulk has the servers take turns at a measurement, each time on a new topic.
func (r *run) bulk(servers []server, measure func(server, *topic) error, limit func() error) error {
	if err := r.warmMemory(bulkGiB); err != nil {
		return err
	}
	turns := on(func(s server) error {
		return r.withTopic(s, bulkPartitions, func(t *topic) error { return measure(s, t) })
	}, servers...)
	return r.alternate(r.withLimits(turns, limit))
}

func (r *run) bulkSynced(p *pair) error {
	const metric = "bulk-all"
	return r.bulk([]server{p.ours.server, p.synced()}, func(s server, t *topic) error {
		_, err := r.transfer(s, metric, func() (int64, error) { return writeBulk(t, -1, kafkawire.Uncompressed, r.gibibytes(bulkGiB)) })
		return err
	}, func() error { return r.rawDisk(metric) })
}

// bulkBuffered counts the machine's CPU until the data is on disk, since Kafka
// leaves that work to the kernel. It then reads the backlog that it has made.
func (r *run) bulkBuffered(p *pair) error {
	for _, codec := range []kafkawire.Codec{kafkawire.Uncompressed, kafkawire.LZ4} {
		metric := codec.String()
		err := r.bulk(p.both(), func(s server, t *topic) error {
			used := meter(s.pid)
			gibibytes, err := r.transfer(s, metric, func() (int64, error) { return writeBulk(t, 1, codec, r.gibibytes(bulkGiB)) })
			if err != nil {
				return err
			}
			syscall.Sync()
			r.record(s.name, metric+" machine s/GiB", used().machine/gibibytes)
			if codec == kafkawire.Uncompressed {
				_, err = r.transfer(s, "backlog", func() (int64, error) { return t.read(false) })
			}
			return err
		}, func() error {
			if err := r.rawDisk(metric); err != nil || codec != kafkawire.Uncompressed {
				return err
			}
			return r.rawLoopback("backlog", nil, nil)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
