package main

import (
	"context"
	"crypto/tls"
	"errors"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
)

// The subjects of the measurements.
const (
	sluice       = "sluice"
	defaultKafka = "default-kafka"
	syncedKafka  = "synced-kafka"
	otherSluice  = "other"
)

// The limits, which are recorded under the same metrics as the servers that they bound.
const (
	clientLimit   = "client"
	diskLimit     = "disk"
	loopbackLimit = "loopback"
	floorLimit    = "floor"
	brokerLimit   = "broker"
	relayLimit    = "HAProxy"
)

// password is every user's.
const password = "secret"

const (
	sluiceWarmUp = time.Second
	jvmWarmUp    = 12 * time.Second
	// firstJVMWarmUp is for a JVM that has compiled nothing yet.
	firstJVMWarmUp = 45 * time.Second
)

// server is a running subject. Its topics get configs.
type server struct {
	name, addr string
	// user, if set, is who clients log in as.
	user    string
	tls     *tls.Config
	pid     int
	configs map[string]*string
	// replicas is 0 for one.
	replicas int16
	warmUp   time.Duration
	// keepsDeleted says that deleting a topic may not give its room on the disk back.
	keepsDeleted bool
	// storesNothing marks a sink.
	storesNothing bool
}

// client returns a franz-go client that does not linger or compress.
func (s server) client(more ...kgo.Opt) (*kgo.Client, error) {
	opts := []kgo.Opt{
		kgo.SeedBrokers(s.addr), kgo.MetadataMinAge(10 * time.Millisecond),
		kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()),
	}
	if s.user != "" {
		opts = append(opts, kgo.SASL(plain.Auth{User: s.user, Pass: password}.AsMechanism()))
	}
	if s.tls != nil {
		opts = append(opts, kgo.DialTLSConfig(s.tls))
	}
	return kgo.NewClient(append(opts, more...)...)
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
	err = use(process, server{name: sluice, addr: process.Addr, pid: process.Process().Pid, warmUp: sluiceWarmUp})
	return errors.Join(err, process.Stop())
}

// node is a server that can be restarted, which changes its pid.
type node struct {
	server
	dataDir     string
	stop, start func(context.Context) error
	close       func()
}

func (r *run) launchSluice(name string, opts harness.Options) (*node, error) {
	dir, err := os.MkdirTemp(r.dir, "")
	if err != nil {
		return nil, err
	}
	process, err := harness.Launch(dir, opts)
	if err != nil {
		return nil, err
	}
	n := &node{server: server{name: name, addr: process.Addr, pid: process.Process().Pid, warmUp: sluiceWarmUp}, dataDir: process.DataDir}
	n.stop = func(context.Context) error { return process.Stop() }
	n.start = func(context.Context) error {
		if err := process.Resume(); err != nil {
			return err
		}
		n.pid = process.Process().Pid
		return nil
	}
	n.close = func() {
		process.Kill()
		os.RemoveAll(dir)
	}
	return n, nil
}

// kafkaOptions restore what the oracle shrinks: Kafka runs as its own start
// script and default configuration would have it.
func kafkaOptions() oracle.Options {
	return oracle.Options{
		JVM: append([]string{"-Xmx1G", "-Xms1G"}, kafkaJVM...),
		Properties: map[string]string{
			"num.network.threads": "3", "num.io.threads": "8", "background.threads": "10", "log.cleaner.dedupe.buffer.size": "134217728",
			"offsets.topic.num.partitions": "50", "transaction.state.log.num.partitions": "50",
			// The kernel sizes the socket buffers, as it does for Sluice. Kafka's 100 KiB would slow it down.
			"socket.send.buffer.bytes": "-1", "socket.receive.buffer.bytes": "-1",
			// A deleted topic goes at once, so that its pages are there for the next workload.
			"log.segment.delete.delay.ms": "0", "log.initial.task.delay.ms": "0",
		},
	}
}

// kafkaJVM is what Kafka's scripts give the broker and the tools alike.
var kafkaJVM = []string{
	"-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
	"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15",
}

func (r *run) launchKafka(opts oracle.Options) (*node, error) {
	cluster, err := oracle.Launch(r.ctx, opts)
	if err != nil {
		return nil, err
	}
	broker := cluster.Brokers[0]
	n := &node{server: server{name: defaultKafka, addr: broker.Addr, pid: broker.PID(), warmUp: jvmWarmUp}, dataDir: broker.DataDir()}
	n.stop, n.close = broker.Stop, cluster.Close
	n.start = func(ctx context.Context) error {
		if err := broker.Start(ctx); err != nil {
			return err
		}
		n.pid = broker.PID()
		return nil
	}
	return n, nil
}
