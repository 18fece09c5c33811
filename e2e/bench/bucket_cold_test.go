package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/objectstore"
	"github.com/sluice/sluice/kafkawire"
)

// dataset is a prefix that no server leads. Half of it is in a topic of one
// partition, and half in one of eight.
type dataset struct {
	name, prefix string
	one, eight   *topic
}

// dataset fills a prefix, unless an earlier row has. All of it is written during an
// outage, which makes this the measurement of memory as well.
func (t *trial) dataset(gibibytes float64) *dataset {
	if d := t.datasets[gibibytes]; d != nil {
		return d
	}
	d, proxy := &dataset{name: fmt.Sprint(gibibytes, "-GiB"), prefix: rand.Text()}, objectstore.StartProxy(t.b, t.store)
	s := harness.Start(t.b, onBucket(proxy.Endpoint, d.prefix))
	d.one, d.eight = t.topic(s, 1), t.topic(s, bulkPartitions)
	comeBack := proxy.GoAway(objectstore.Refusing)
	for _, made := range []*topic{d.one, d.eight} {
		l := load{topic: made, acks: -1, connections: len(made.acked), inFlight: 5, batch: makeBatch(bulkRecords, kafkawire.Uncompressed)}
		l.requests = max(int(t.gibibytes(gibibytes/2)>>20)/l.connections, 1)
		_, err := l.write()
		t.must(err)
	}
	t.record(d.name, "peak in the outage MiB", peakMiB(s.Process().Pid))
	comeBack()
	_, err := t.transfer(subject(d.name, s), "catch-up", func() (int64, error) {
		t.awaitShipped(s)
		return t.gibibytes(gibibytes), nil
	})
	t.must(err)
	t.record(d.name, "peak MiB", peakMiB(s.Process().Pid))
	t.must(s.Stop())
	t.must(os.RemoveAll(s.DataDir))
	t.datasets[gibibytes] = d
	return d
}

// peakMiB is the most that a process has ever had resident.
func peakMiB(pid int) float64 {
	return sumOf(procFields(fmt.Sprintf("/proc/%d/status", pid), "VmHWM:"), 0) / 1024
}

// awaitShipped waits until the bucket has all that a server has taken.
func (t *trial) awaitShipped(s *harness.Server) {
	const series = "sluice_bucket_unshipped_age_seconds"
	housekeeping{s, t.b}.await("the bucket to catch up", func() bool {
		age, ok := s.Metrics(t.b)[series]
		if !ok {
			t.b.Fatal("the metrics lack ", series)
		}
		return age == 0
	})
}

// restore serves a dataset from an empty disk, on which all of it is therefore evicted.
func (t *trial) restore(d *dataset) *harness.Server {
	s := harness.Start(t.b, onBucket(t.distant().Endpoint, d.prefix))
	d.one.addr, d.eight.addr = s.Addr, s.Addr
	return s
}

// starts times the first write on an empty disk: once after a clean stop, and then after kills.
func (t *trial) starts() {
	for _, d := range []*dataset{t.dataset(1), t.dataset(10)} {
		var s *harness.Server
		start := func() float64 {
			began := time.Now()
			s = t.restore(d)
			// The count of what can be read back leaves out this record, which lies beyond a gap.
			t.must(writeOne(s, &topic{name: d.eight.name, acked: make([]atomic.Int64, 1)}))
			return time.Since(began).Seconds()
		}
		t.record(d.name, "start after a clean stop s", start())
		for range bucketRounds {
			s.Kill()
			seconds := start()
			t.record(d.name, "start s", seconds)
			t.record(d.name, "start beyond the lease s", seconds-defaultLease.Seconds())
		}
		t.must(s.Stop())
	}
}

// head returns a topic that stands for the first bytes of another.
func head(whole *topic, bytes int64) *topic {
	part := &topic{server: whole.server, name: whole.name, acked: make([]atomic.Int64, len(whole.acked))}
	for p := range part.acked {
		part.acked[p].Store(max(bytes>>20/int64(len(part.acked)), 1) * bulkRecords)
	}
	return part
}

// coldReads compares a consumer of evicted records with the library's downloads, at the same distance.
func (t *trial) coldReads() {
	d, library, bytes := t.dataset(10), t.distant().Client(), t.gibibytes(2)
	peer, key := server{name: "library", pid: os.Getpid()}, t.largeObject(bytes)
	syscall.Sync()
	for range bucketRounds {
		_, err := t.transfer(peer, "transfer-manager", func() (int64, error) { return t.downloadManaged(library, key) })
		t.must(err)
		_, err = t.transfer(peer, "download", func() (int64, error) { return t.download(t.ctx, library, d, bytes) })
		t.must(err)
		for metric, whole := range map[string]*topic{"one-partition": d.one, "eight-partitions": d.eight} {
			s := t.restore(d)
			_, err = t.transfer(subject("bucket", s), metric, func() (int64, error) { return head(whole, bytes).read(false) })
			t.must(err)
			t.must(s.Stop())
		}
	}
}

func (t *trial) downloadedMiB(s *harness.Server) float64 {
	return s.Metrics(t.b)["sluice_bucket_received_bytes_total"] / (1 << 20)
}

// neighbours times records from a writer to a tail reader: alone, beside a cold reader, and beside
// a download that passes the server by. MinIO shares the cores, and the last shows what that costs.
func (t *trial) neighbours() {
	d, library := t.dataset(10), t.distant().Client()
	s, bytes := t.restore(d), t.gibibytes(1)
	type neighbour struct {
		name string
		work func() (int64, error)
	}
	turns := []neighbour{
		{"alone", nil},
		{"beside-a-cold-reader", func() (int64, error) { return head(d.eight, bytes).read(false) }},
		{"beside-a-download", func() (int64, error) { return t.download(t.ctx, library, d, bytes) }},
	}
	for range bucketRounds {
		for _, n := range turns {
			var stop atomic.Bool
			var beside errgroup.Group
			beside.Go(func() (err error) {
				for n.work != nil && err == nil && !stop.Load() {
					_, err = n.work()
				}
				return err
			})
			began, before := time.Now(), t.downloadedMiB(s)
			tail := subject(n.name, s)
			err := t.withTopic(tail, 1, func(made *topic) error { return t.latency(tail, made, audience{"latency", 1, 1, 5000}) })
			t.record(n.name, "server's downloads MiB/s", (t.downloadedMiB(s)-before)/time.Since(began).Seconds())
			stop.Store(true)
			t.must(beside.Wait())
			t.must(err)
		}
		slices.Reverse(turns)
	}
}
