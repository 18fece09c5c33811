// Package sluicetest gives a Go test a real broker of its own: the whole server,
// in the test's process, on a free loopback port and a temporary directory. Any
// number can run at once.
package sluicetest

import (
	"log/slog"
	"testing"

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

// Configure changes the server's settings. Leave its addresses alone.
func Configure(change func(*config.Config)) Option {
	return func(s *setup) { change(&s.config) }
}

// Start returns once the broker serves. Its warnings go to the test's log, and
// it is stopped, with all of its goroutines, when the test ends.
func Start(t testing.TB, options ...Option) *Server {
	t.Helper()
	s := setup{config: config.Default()}
	s.config.Listen, s.config.HTTP, s.config.DataDir = "127.0.0.1:0", "127.0.0.1:0", t.TempDir()
	s.config.Groups.InitialRebalanceDelay = 0 // A test should not wait for more members.
	for _, option := range options {
		option(&s)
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
	if len(s.topics) > 0 {
		if err := s.seed(t, server.Addr()); err != nil {
			t.Fatalf("seed Sluice's topics: %v", err)
		}
	}
	return &Server{Addr: server.Addr(), URL: "http://" + server.HTTPAddr()}
}

func (s *setup) seed(t testing.TB, addr string) error {
	ctx := t.Context()
	c, err := client.Dial(ctx, client.Config{Addresses: []string{addr}})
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
		if err := c.CreateTopic(ctx, topic.name, topic.partitions); err != nil {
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
