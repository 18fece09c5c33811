package main

import (
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/objectstore"
	"github.com/sluice/sluice/kafkawire"
)

var (
	bucketScale  = flag.Float64("scale", 1, "factor on the sizes in BenchmarkBucket")
	bucketWindow = flag.Duration("window", time.Minute, "how long BenchmarkBucket counts requests")
)

const (
	bucketRounds = 3
	// distance is what the proxy adds to each request, where latency matters.
	distance     = 30 * time.Millisecond
	defaultLease = 10 * time.Second
)

var bucketTargets = []target{
	{"Server CPU per small write, µs", "bucket small CPU µs/record", "no-bucket small CPU µs/record", "no bucket", -1.25},
	{"PUTs a second at light load, 10 partitions", "10-partitions PUT/s", "", "", -1.2},
	{"PUTs a second at light load, 10,000 partitions", "10000-partitions PUT/s", "", "", -1.2},
	{"LISTs a second, 10 partitions", "10-partitions LIST/s", "", "", 0},
	{"LISTs a second, 10,000 partitions", "10000-partitions LIST/s", "", "", 0},
	{"Acknowledgement with `bucket.wait`, 1 writer, p50 ms", "1-writers ack p50 ms", "library PUT p50 ms", "one PUT", -2.5},
	{"The same with 64 writers", "64-writers ack p50 ms", "library PUT p50 ms", "one PUT", -2.5},
	{"From an empty disk to the first write, 10 GiB, s", "10-GiB start s", "1-GiB start s", "1 GiB", -1.5},
	{"Of that, beyond the lease", "10-GiB start beyond the lease s", "", "", -5},
	{"From a kill to the follower's first write, s", "bucket takeover s", "", "", -15},
	{"Reading one evicted partition, MiB/s", "bucket one-partition MiB/s", "library transfer-manager MiB/s", "the transfer manager", 0.7},
	{"Reading eight evicted partitions, MiB/s", "bucket eight-partitions MiB/s", "library transfer-manager MiB/s", "the transfer manager", 0.7},
	{"Reading one evicted partition, MiB/s", "bucket one-partition MiB/s", "library download MiB/s", "16 GETs at a time", 0.7},
	{"Reading eight evicted partitions, MiB/s", "bucket eight-partitions MiB/s", "library download MiB/s", "16 GETs at a time", 0.7},
	{"Peak RSS through an outage of 10 GiB and the catch-up, MiB", "10-GiB peak MiB", "", "", -512},
}

// trial is a run against one MinIO. Its b is the row under way.
type trial struct {
	*run
	b     *testing.B
	store objectstore.Endpoint
	// datasets are filled by the first row that needs them, by their size in GiB.
	datasets map[float64]*dataset
}

// BenchmarkBucket measures the server against MinIO, and prints a table of medians.
// Each row also runs alone.
func BenchmarkBucket(b *testing.B) {
	r := &run{ctx: b.Context(), dir: b.TempDir(), duration: 3 * time.Second, scale: *bucketScale, samples: map[string][]float64{}}
	t := &trial{run: r, store: objectstore.StartMinIO(b), datasets: map[float64]*dataset{}}
	for _, row := range []struct {
		name    string
		measure func()
	}{
		{"cpu", t.cpu}, {"requests", t.requests}, {"wait", t.waiting}, {"takeover", t.takeover},
		{"memory", func() { t.dataset(10) }}, {"start", t.starts}, {"cold", t.coldReads}, {"neighbours", t.neighbours},
	} {
		b.Run(row.name, func(b *testing.B) {
			t.b = b
			syscall.Sync()
			row.measure()
		})
	}
	r.report(os.Stdout, bucketTargets)
}

func (t *trial) must(err error) {
	t.b.Helper()
	if err != nil {
		t.b.Fatal(err)
	}
}

// distant returns a way to the store on which each request takes that much longer.
func (t *trial) distant() *objectstore.Proxy {
	proxy := objectstore.StartProxy(t.b, t.store)
	proxy.SetDelay(distance)
	return proxy
}

func onBucket(store objectstore.Endpoint, prefix string, args ...string) harness.Options {
	return harness.Options{Args: append(args, "--bucket", objectstore.URL(prefix)), Env: store.Env()}
}

func subject(name string, s *harness.Server) server {
	return server{name: name, addr: s.Addr, pid: s.Process().Pid, keepsDeleted: true}
}

func (t *trial) topic(s *harness.Server, partitions int) *topic {
	made, err := t.createTopic(subject("", s), partitions)
	t.must(err)
	return made
}

// writeOne writes a record to a topic's first partition, on a server.
func writeOne(s *harness.Server, to *topic) error {
	to.addr = s.Addr
	l := load{topic: to, acks: -1, connections: 1, inFlight: 1, batch: makeBatch(1, kafkawire.Uncompressed), requests: 1}
	_, err := l.write()
	return err
}

func (t *trial) cpu() {
	turns := []string{"bucket", "no-bucket"}
	for range bucketRounds {
		for _, name := range turns {
			var opts harness.Options
			if name == "bucket" {
				opts = onBucket(t.store, rand.Text())
			}
			syscall.Sync()
			t.must(t.withSluice(opts, func(s *harness.Server, _ server) error {
				return t.small(subject(name, s), "small", writers, time.Second)
			}))
		}
		slices.Reverse(turns)
	}
}

// requests has two servers at once take 50 records a second, each for the next partition.
func (t *trial) requests() {
	type counted struct {
		housekeeping
		proxy      *objectstore.Proxy
		conn       *harness.Conn
		partitions int
	}
	var servers []counted
	for _, partitions := range []int{10_000, 10} {
		proxy := t.distant()
		h := housekeeping{harness.Start(t.b, onBucket(proxy.Endpoint, rand.Text())), t.b}
		h.CreateTopic(t.b, "wide", int32(partitions))
		h.writeAcross(int32(partitions), valueBytes, kafkawire.NoProducer)
		servers = append(servers, counted{h, proxy, harness.Dial(t.b, h.Addr), partitions})
	}
	sent := 0
	write := func(duration time.Duration) {
		tick := time.NewTicker(20 * time.Millisecond)
		defer tick.Stop()
		for end := time.Now().Add(duration); time.Now().Before(end); sent++ {
			<-tick.C
			for _, s := range servers {
				t.produceTo(s.conn, "wide", sent%s.partitions)
			}
		}
	}
	write(5 * time.Second) // The start and the first upload are not counted.
	before := []map[string]int{servers[0].proxy.Counts(), servers[1].proxy.Counts()}
	write(*bucketWindow)
	for i, s := range servers {
		after := s.proxy.Counts()
		for _, kind := range []string{"PUT", "LIST", "GET", "DELETE"} {
			t.record(fmt.Sprint(s.partitions, "-partitions"), kind+"/s", float64(after[kind]-before[i][kind])/bucketWindow.Seconds())
		}
	}
}

// takeover kills the leader just after a write, and times the next one. It does likewise with a clean stop.
func (t *trial) takeover() {
	opts := onBucket(t.distant().Endpoint, rand.Text(), "--failover")
	leader, follower := harness.Standby(t.b, opts), harness.Standby(t.b, opts)
	t.must(leader.Resume())
	made := t.topic(leader, writers)
	_, err := writeBulk(made, -1, kafkawire.Uncompressed, t.gibibytes(0.125))
	t.must(err)
	t.awaitShipped(leader)
	for range bucketRounds {
		for metric, end := range map[string]func(){"takeover s": func() { leader.Kill() }, "handover s": func() { t.must(leader.Stop()) }} {
			t.must(follower.Spawn())
			time.Sleep(time.Second)
			t.must(writeOne(leader, made))
			began := time.Now()
			end()
			harness.Eventually(t.b, "the follower's first write", func() bool { return writeOne(follower, made) == nil })
			t.record("bucket", metric, time.Since(began).Seconds())
			leader, follower = follower, leader
		}
	}
}
