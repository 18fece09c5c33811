// Package sluicetest gives a Go test a real broker of its own: the whole server,
// in the test's process, on a free loopback port and with its data in memory. Any
// number can run at once.
package sluicetest

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/gateway"
)

// Server is a broker that lasts as long as its test.
type Server struct {
	// Addr is the host:port for Kafka and native clients.
	Addr string
	// URL is where the schema registry, the console and the metrics are.
	URL string

	gateway *gateway.Server
	topics  []seed
}

// Option changes what Start does.
type Option func(*setup)

type setup struct {
	config config.Config
	topics []seed
}

type seed struct {
	name       string
	partitions uint32
	values     []string
}

// Topic creates a topic, and writes any values to its first partition.
func Topic(name string, partitions uint32, values ...string) Option {
	return func(s *setup) { s.topics = append(s.topics, seed{name, partitions, values}) }
}

// StateFile starts the server with what a file for "sluice apply" declares.
func StateFile(path string) Option {
	return func(s *setup) { s.config.Apply = path }
}

// Configure changes the server's settings. Leave its addresses alone. A server that is given
// a DataDir or files in it, a bucket or an upstream cluster, or whose Ephemeral is cleared, keeps its data
// there and not in memory, and cannot be reset or crashed.
func Configure(change func(*config.Config)) Option {
	return func(s *setup) { change(&s.config) }
}

// Start returns once the broker serves. Its warnings go to the test's log, and
// it is stopped, with all of its goroutines, when the test ends.
func Start(t testing.TB, options ...Option) *Server {
	t.Helper()
	s, scratch := setup{config: config.DefaultEphemeral()}, t.TempDir()
	s.config.Listen, s.config.HTTP, s.config.DataDir = "127.0.0.1:0", "127.0.0.1:0", scratch
	s.config.AllowFaults = true
	for _, option := range options {
		option(&s)
	}
	prepared, _ := os.ReadDir(scratch) // An option may have put a data directory there.
	if s.config.DataDir != scratch || len(prepared) > 0 || s.config.Bucket.URL != "" || len(s.config.Upstream) > 0 {
		s.config.Ephemeral = false
	}
	if s.config.Ephemeral && s.config.Storage.EphemeralBytes == config.Default().Storage.EphemeralBytes {
		s.config.Storage.EphemeralBytes = 1 << 40 // A test may write as much as its machine holds.
	}
	server, err := gateway.Start(s.config, slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})))
	if err != nil {
		t.Fatalf("start Sluice: %v", err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Errorf("stop Sluice: %v", err)
		}
	})
	started := &Server{Addr: server.Addr(), URL: "http://" + server.HTTPAddr(), gateway: server, topics: s.topics}
	started.seed(t)
	return started
}

const seedTime = 5 * time.Minute

func (s *Server) seed(t testing.TB) {
	t.Helper()
	if len(s.topics) == 0 {
		return
	}
	// The test's context has ended if this is a Reset in a Cleanup.
	ctx, cancel := context.WithTimeout(context.Background(), seedTime)
	defer cancel()
	if err := s.writeTopics(ctx); err != nil {
		t.Fatalf("seed Sluice's topics: %v", err)
	}
}

// create allows for a client that has outlived a reset, and has made the topic by first use.
func (s seed) create(ctx context.Context, c *client.Client) error {
	err := c.CreateTopic(ctx, s.name, s.partitions)
	if !errors.Is(err, client.ErrExists) {
		return err
	}
	found, err := c.DescribeTopic(ctx, s.name)
	if err != nil || found.Partitions == s.partitions {
		return err
	}
	return c.CreatePartitions(ctx, s.name, s.partitions)
}

func (s *Server) writeTopics(ctx context.Context) error {
	c, err := client.Dial(ctx, client.Config{Addresses: []string{s.Addr}})
	if err != nil {
		return err
	}
	defer c.Close()
	producer, err := c.NewProducer(ctx, client.ProducerConfig{})
	if err != nil {
		return err
	}
	defer producer.Close()
	for _, topic := range s.topics {
		if err := topic.create(ctx, c); err != nil {
			return err
		}
		for _, value := range topic.values {
			m := client.Message{Topic: topic.name, Partition: new(uint32(0)), Value: append([]byte{}, value...)}
			if err := producer.SendAsync(ctx, m, nil); err != nil {
				return err
			}
		}
	}
	return producer.Flush(ctx)
}
