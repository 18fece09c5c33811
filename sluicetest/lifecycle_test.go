package sluicetest_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/sluicetest"
)

func kafkaClient(t *testing.T, server *sluicetest.Server, opts ...kgo.Opt) *kgo.Client {
	quickly := kgo.RetryBackoffFn(func(int) time.Duration { return 5 * time.Millisecond })
	return (&harness.Server{Addr: server.Addr}).Kafka(t, append(opts, quickly, kgo.MetadataMinAge(10*time.Millisecond))...)
}

func TestCrashKeepsWhatWasAcknowledged(t *testing.T) {
	t.Parallel()
	server := sluicetest.Start(t, sluicetest.Topic("numbers", 1))
	producer, ctx := kafkaClient(t, server, kgo.ProducerLinger(0)), harness.Context(t)
	var acknowledged atomic.Int64
	var enough atomic.Bool
	ended := make(chan error)
	go func() {
		var err error
		for err == nil && !enough.Load() {
			err = producer.ProduceSync(ctx, &kgo.Record{Topic: "numbers", Value: fmt.Append(nil, acknowledged.Load())}).FirstErr()
			acknowledged.Add(1)
		}
		ended <- err
	}()
	for range 5 {
		before := acknowledged.Load()
		harness.Eventually(t, "more records are written", func() bool { return acknowledged.Load() > before+20 })
		server.Crash(t)
		if conn, err := net.Dial("tcp", server.Addr); err == nil {
			conn.Close()
			t.Error("a server that has crashed took a connection")
		}
		server.Restart(t)
	}
	enough.Store(true)
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
	for i, r := range harness.Poll(t, kafkaClient(t, server, kgo.ConsumeTopics("numbers")), int(acknowledged.Load())) {
		if string(r.Value) != strconv.Itoa(i) {
			t.Fatalf("record %d is %s", i, r.Value)
		}
	}
	server.Crash(t) // A test may end so.
}

func poll(ctx context.Context, t *testing.T, consumer *client.Consumer, want ...string) {
	t.Helper()
	var got []string
	for len(got) < len(want) {
		r, err := consumer.Next(ctx)
		if ctx.Err() != nil {
			t.Fatalf("after %q: %v", got, err)
		}
		if err == nil { // The consumer may report that it starts over.
			got = append(got, string(r.Value))
		} else {
			t.Log(err)
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestNativeClientsOutliveAReset(t *testing.T) {
	t.Parallel()
	for _, group := range []string{"", "billing"} {
		t.Run("group "+group, func(t *testing.T) {
			t.Parallel()
			server, ctx := sluicetest.Start(t, sluicetest.Topic("orders", 1, "seed")), harness.Context(t)
			c, err := client.Dial(ctx, client.Config{Addresses: []string{server.Addr}})
			must(t, err)
			defer c.Close()
			producer, err := c.NewProducer(ctx, client.ProducerConfig{})
			must(t, err)
			defer producer.Close()
			consumer, err := c.NewConsumer(ctx, client.ConsumerConfig{Topics: []string{"orders"}, Group: group})
			must(t, err)
			defer consumer.Close()
			for i, values := range [][]string{{"a", "b"}, {"c", "d", "e"}} {
				if i > 0 {
					server.Reset(t)
				}
				for _, value := range values {
					_, err := producer.Send(ctx, client.Message{Topic: "orders", Value: []byte(value)})
					must(t, err)
				}
				poll(ctx, t, consumer, append([]string{"seed"}, values...)...)
			}
		})
	}
}

func TestResetAppliesTheStateFileAndRestartDoesNot(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "kafka.toml")
	must(t, os.WriteFile(path, []byte("[[topics]]\nname = 'declared'\n"), 0o600))
	server, ctx := sluicetest.Start(t, sluicetest.StateFile(path)), harness.Context(t)
	c, err := client.Dial(ctx, client.Config{Addresses: []string{server.Addr}})
	must(t, err)
	defer c.Close()
	expect := func(want ...string) {
		t.Helper()
		if got, err := c.ListTopics(ctx); err != nil || !slices.Equal(got, want) {
			t.Fatalf("the topics are %q, %v; want %q", got, err, want)
		}
	}
	must(t, c.DeleteTopic(ctx, "declared"))
	must(t, c.CreateTopic(ctx, "added", 1))
	server.Crash(t)
	server.Restart(t)
	expect("added")
	server.Reset(t)
	expect("declared")
}

func TestResetEndsOnlyEarlierFaults(t *testing.T) {
	t.Parallel()
	server := sluicetest.Start(t)
	fault := sluicetest.Fault{Request: "Produce", Error: "NOT_LEADER_OR_FOLLOWER"}
	server.AddFault(t, fault)
	// A reader's connection keeps the old parts from closing until it leaves.
	reader := harness.Dial(t, server.Addr)
	reader.Kafka(&kmsg.FetchRequest{Version: 10, SessionEpoch: -1})
	server.Reset(t)
	if left := server.Faults(); len(left) > 0 {
		t.Errorf("the reset left %+v", left)
	}
	server.AddFault(t, fault)
	reader.Close()
	for range 50 {
		harness.Dial(t, server.Addr).Kafka(&kmsg.ApiVersionsRequest{})
	}
	if len(server.Faults()) != 1 {
		t.Error("a fault from after the reset has gone")
	}
}

func TestResetInACleanup(t *testing.T) {
	t.Parallel()
	server := sluicetest.Start(t, sluicetest.Topic("orders", 2, "seed"))
	t.Run("writes", func(t *testing.T) {
		t.Cleanup(func() { server.Reset(t) })
		must(t, kafkaClient(t, server).ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr())
	})
	ends, err := kadm.NewClient(kafkaClient(t, server)).ListEndOffsets(t.Context(), "orders")
	if got := ends["orders"]; err != nil || len(got) != 2 || got[0].Offset != 1 || got[1].Offset != 0 {
		t.Errorf("the topic ends at %+v, %v", got, err)
	}
}

func TestADataDirectoryIsUsed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	sluicetest.Start(t, sluicetest.Configure(func(c *config.Config) { c.DataDir = dir }))
	if files, err := os.ReadDir(dir); len(files) == 0 {
		t.Errorf("the directory is empty: %v", err)
	}
}

func TestFilesPutInTheDataDirectoryAreUsed(t *testing.T) {
	t.Parallel()
	earlier := t.TempDir()
	t.Run("earlier", func(t *testing.T) {
		sluicetest.Start(t, sluicetest.Topic("orders", 1, "kept"), sluicetest.Configure(func(c *config.Config) { c.DataDir = earlier }))
	})
	server := sluicetest.Start(t, sluicetest.Configure(func(c *config.Config) { must(t, os.CopyFS(c.DataDir, os.DirFS(earlier))) }))
	if got := harness.Poll(t, kafkaClient(t, server, kgo.ConsumeTopics("orders")), 1); string(got[0].Value) != "kept" {
		t.Errorf("read %q", got[0].Value)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
