package oracle

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

// AddrVariable names the environment variable that points [Shared] at a
// running broker.
const AddrVariable = "KAFKA_ORACLE"

// ClusterID is the id of every cluster that this package formats. ZooKeeper chooses its own.
const ClusterID = "c2x1aWNlLW9yYWNsZS0wMQ"

// Options configures a cluster. The zero value is one plaintext broker.
type Options struct {
	// Release is Version by default, or else Kafka39 or Kafka28.
	Release string
	// Brokers is the number of nodes, numbered from 1. Each is a controller
	// too, so a cluster of three outlives the loss of any one.
	Brokers int
	// Properties are laid over each node's server.properties. Clients use the
	// listener named CLIENT; brokers and controllers have plaintext ones of
	// their own, on which they are User:ANONYMOUS.
	Properties map[string]string
	// Protocol is the security protocol of CLIENT. The default is PLAINTEXT.
	Protocol string
	// FormatArgs are more arguments for formatting storage, like --add-scram.
	FormatArgs []string
	// JVM replaces QuickJVM, as a benchmark should.
	JVM []string
}

// Cluster is a running Apache Kafka.
type Cluster struct {
	// Brokers[i] has the node id i+1.
	Brokers []*Broker
	dir     string
	// zooKeeper is nil unless the release needs one.
	zooKeeper *exec.Cmd
}

// Start launches a cluster that ends with the test, or fails the test.
func Start(t testing.TB, opts Options) *Cluster {
	t.Helper()
	c, err := Launch(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// Shared returns the address of one broker with default options, and a function
// that gives it up. The broker may hold other tests' topics and groups.
func Shared(ctx context.Context) (addr string, release func(), err error) {
	if addr := os.Getenv(AddrVariable); addr != "" {
		return addr, func() {}, nil
	}
	c, err := Launch(ctx, Options{})
	if err != nil {
		return "", nil, err
	}
	return c.Brokers[0].Addr, c.Close, nil
}

// Launch formats and starts a cluster, and waits until every broker serves.
// The context limits only that wait.
func Launch(ctx context.Context, opts Options) (*Cluster, error) {
	opts.Release = cmp.Or(opts.Release, Version)
	if _, err := classpathOf(ctx, opts.Release); err != nil {
		return nil, err
	}
	opts.Brokers = max(opts.Brokers, 1)
	if opts.Protocol == "" {
		opts.Protocol = "PLAINTEXT"
	}
	if opts.JVM == nil {
		opts.JVM = QuickJVM
	}
	addrs, err := freeAddrs(3 * opts.Brokers)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "kafka-oracle-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	var voters []string
	for own := range slices.Chunk(addrs, 3) {
		id := len(c.Brokers) + 1
		c.Brokers = append(c.Brokers, &Broker{
			ID: int32(id), Addr: own[0], internalAddr: own[1], controllerAddr: own[2],
			dir: filepath.Join(dir, strconv.Itoa(id)), release: opts.Release, jvm: opts.JVM,
		})
		voters = append(voters, fmt.Sprintf("%d@%s", id, own[2]))
	}
	if opts.Release == Kafka28 {
		if err := c.startZooKeeper(ctx); err != nil {
			c.Close()
			return nil, err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, b := range c.Brokers {
		group.Go(func() error {
			if err := b.format(ctx, b.properties(opts, voters), opts.FormatArgs); err != nil {
				return err
			}
			return b.Start(ctx)
		})
	}
	if err := group.Wait(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Addrs returns the brokers' client addresses.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, b := range c.Brokers {
		addrs = append(addrs, b.Addr)
	}
	return addrs
}

// Bootstrap returns Addrs as one comma-separated string.
func (c *Cluster) Bootstrap() string { return strings.Join(c.Addrs(), ",") }

// Close kills the brokers and removes their data.
func (c *Cluster) Close() {
	for _, b := range c.Brokers {
		b.Kill()
	}
	c.stopZooKeeper()
	os.RemoveAll(c.dir)
}

func (b *Broker) properties(opts Options, voters []string) map[string]string {
	replicas := strconv.Itoa(min(opts.Brokers, 3))
	minISR := strconv.Itoa(min(opts.Brokers/2+1, 2))
	listeners := fmt.Sprintf("CLIENT://%s,INTERNAL://%s,CONTROLLER://%s", b.Addr, b.internalAddr, b.controllerAddr)
	p := map[string]string{
		"node.id":                        strconv.Itoa(int(b.ID)),
		"process.roles":                  "broker,controller",
		"log.dirs":                       b.DataDir(),
		"listeners":                      listeners,
		"advertised.listeners":           listeners,
		"listener.security.protocol.map": "CLIENT:" + opts.Protocol + ",INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"inter.broker.listener.name":     "INTERNAL",
		"controller.listener.names":      "CONTROLLER",
		"controller.quorum.voters":       strings.Join(voters, ","),

		"offsets.topic.replication.factor":                 replicas,
		"transaction.state.log.replication.factor":         replicas,
		"transaction.state.log.min.isr":                    minISR,
		"share.coordinator.state.topic.replication.factor": replicas,
		"share.coordinator.state.topic.min.isr":            minISR,

		// The rest makes a node small and quick to answer.
		"offsets.topic.num.partitions":                 strconv.Itoa(opts.Brokers),
		"transaction.state.log.num.partitions":         strconv.Itoa(opts.Brokers),
		"share.coordinator.state.topic.num.partitions": strconv.Itoa(opts.Brokers),
		"group.initial.rebalance.delay.ms":             "0",
		"controller.quorum.append.linger.ms":           "0",
		"log.cleaner.dedupe.buffer.size":               "4194304",
		"num.network.threads":                          "2",
		"num.io.threads":                               "4",
		"background.threads":                           "2",
	}
	if opts.Release == Kafka28 {
		_, first, _ := strings.Cut(voters[0], "@")
		b.useZooKeeper(p, first)
	}
	maps.Copy(p, opts.Properties)
	return p
}

// freeAddrs returns distinct loopback addresses that were free a moment ago. Their ports lie
// below those that the kernel gives to connections, which could take one while a JVM starts.
func freeAddrs(n int) ([]string, error) {
	const lowest, highest, maxFailures = 20_000, 32_000, 100
	var addrs []string
	for failures := 0; len(addrs) < n; {
		l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", lowest+rand.IntN(highest-lowest)))
		if err == nil {
			defer l.Close()
			addrs = append(addrs, l.Addr().String())
			continue
		}
		failures++
		if failures == maxFailures {
			return nil, fmt.Errorf("find a free port: %w", err)
		}
	}
	return addrs, nil
}
