package main

import (
	"errors"
	"os"
	"time"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
	"github.com/sluice/sluice/kafkawire"
)

// The subjects of the measurements.
const (
	sluice       = "sluice"
	defaultKafka = "default-kafka"
	syncedKafka  = "synced-kafka"
	machine      = "machine"
)

// password is every user's.
const password = "secret"

// server is a running subject. Its topics get configs.
type server struct {
	name, addr string
	// user, if set, is who the small and the bulk workloads log in as.
	user    string
	pid     int
	configs map[string]*string
	warmUp  time.Duration // Before each bulk workload.
	// keepsDeleted says that a bucket on the same disk holds on to deleted topics.
	keepsDeleted bool
}

// withSluice runs a fresh server for as long as use does.
func (r *run) withSluice(opts harness.Options, use func(*harness.Server, server) error) error {
	dir, err := os.MkdirTemp(r.dir, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	process, err := harness.Launch(dir, opts)
	if err != nil {
		return err
	}
	err = use(process, server{name: sluice, addr: process.Addr, pid: process.Process().Pid})
	return errors.Join(err, process.Stop())
}

func (r *run) sluiceRound() error {
	began := time.Now()
	return r.withSluice(harness.Options{}, func(_ *harness.Server, s server) error {
		if err := r.firstWrite(s, began); err != nil {
			return err
		}
		return r.steps(
			step{"small", func() error { return r.small(s, "small", writers, r.duration/2) }},
			step{"spread", func() error { return r.small(s, "spread", 1000, r.duration/4) }},
			step{"latency", func() error { return r.latency(s) }},
			step{"publish", func() error {
				return repeat(func() error { return errors.Join(r.rawSync(), r.rawRoundTrip(), r.publishes(s)) })
			}},
			step{"bulk-all", func() error { return r.bulkSynced(s) }},
			step{"bulk-one", func() error { return r.bulkBuffered(s) }},
			step{"queue", func() error { return r.queues(s) }},
			step{"sdk", func() error { return repeat(func() error { return r.sdk(s) }) }},
		)
	})
}

// kafkaOptions restore what the oracle shrinks: Kafka runs as its own start
// script and default configuration would have it.
var kafkaOptions = oracle.Options{
	JVM: []string{
		"-Xmx1G", "-Xms1G", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
		"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15",
	},
	Properties: map[string]string{
		"num.network.threads": "3", "num.io.threads": "8", "background.threads": "10", "log.cleaner.dedupe.buffer.size": "134217728",
		// The kernel sizes the socket buffers, as it does for Sluice. Kafka's 100 KiB would slow it down.
		"socket.send.buffer.bytes": "-1", "socket.receive.buffer.bytes": "-1",
		// A deleted topic goes at once, so that its pages are there for the next workload.
		"log.segment.delete.delay.ms": "0", "log.initial.task.delay.ms": "0",
	},
}

const jvmWarmUp = 15 * time.Second

func (r *run) kafkaRound() error {
	cluster, err := oracle.Launch(r.ctx, kafkaOptions)
	if err != nil {
		return err
	}
	defer cluster.Close()
	// The timed start is a second one, so that formatting is not held against Kafka.
	broker := cluster.Brokers[0]
	if err := broker.Stop(r.ctx); err != nil {
		return err
	}
	began := time.Now()
	if err := broker.Start(r.ctx); err != nil {
		return err
	}
	plain := server{name: defaultKafka, addr: broker.Addr, pid: broker.PID(), warmUp: jvmWarmUp}
	synced := server{name: syncedKafka, addr: plain.addr, pid: plain.pid, warmUp: jvmWarmUp, configs: map[string]*string{"flush.messages": new("1")}}
	if err := r.firstWrite(plain, began); err != nil {
		return err
	}
	return r.steps(
		step{"small", func() error { return r.small(plain, "small", writers, jvmWarmUp) }},
		step{"small", func() error { return r.small(synced, "small", writers, r.duration/2) }},
		step{"latency", func() error { return r.latency(synced) }},
		step{"bulk-all", func() error { return r.bulkSynced(synced) }},
		step{"bulk-one", func() error { return r.bulkBuffered(plain) }},
		step{"queue", func() error { return r.queues(plain) }},
		step{"proxy", func() error { return repeat(func() error { return r.proxies(plain) }) }},
	)
}

// firstWrite ends the timing of a start, and then takes the idle server's size.
func (r *run) firstWrite(s server, began time.Time) error {
	t, err := r.createTopic(s, 1)
	if err != nil {
		return err
	}
	load := load{topic: t, acks: -1, connections: 1, inFlight: 1, batch: makeBatch(1, kafkawire.Uncompressed), requests: 1}
	if _, err := load.write(); err != nil || !r.only.MatchString("start") {
		return err
	}
	r.record(s.name, "start ms", milliseconds(time.Since(began)))
	time.Sleep(time.Second)
	r.record(s.name, "idle MiB", residentMiB(s.pid))
	return nil
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
