package native

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	wire "github.com/sluice/sluice/nativewire"
)

// ledger adds up events, and takes a log.
type ledger struct {
	mu   sync.Mutex
	sums map[string]int
	log  bytes.Buffer
}

func (l *ledger) add(what string, n int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sums[what] += n
	return l.sums[what]
}

func (l *ledger) sum(what string) int { return l.add(what, 0) }

func (l *ledger) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.Write(p)
}

type countedConn struct {
	net.Conn
	ledger *ledger
}

func (c countedConn) Write(p []byte) (int, error) {
	c.ledger.add("written", len(p))
	return c.Conn.Write(p)
}

func hooksAccountForEverything(s scene) {
	s.create(1, 0)
	var cut atomic.Bool
	address := relay(s.T, s.server.Addr, func() fault {
		return func(req wire.Request, forward func() wire.Response) wire.Response {
			if _, ok := req.(*wire.Ping); ok && !cut.Swap(true) {
				return nil
			}
			return forward()
		}
	})
	l, ctx := &ledger{sums: map[string]int{}}, harness.Context(s)
	c := s.dial(client.Config{
		Addresses: []string{address}, Logger: slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelDebug})),
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return countedConn{conn, l}, err
		},
		Hooks: client.Hooks{
			OnConnect:    func(client.ConnectEvent) { l.add("open", 1) },
			OnDisconnect: func(client.DisconnectEvent) { l.add("open", -1) },
			OnRetry:      func(e client.RetryEvent) { l.add("retry of "+e.Request, 1) },
			OnRequest: func(e client.RequestEvent) {
				l.add("sent", e.BytesSent)
				l.add(fmt.Sprint(e.Request, " failed: ", e.Err != nil), 1)
			},
			OnProduce: func(e client.ProduceEvent) {
				l.add(fmt.Sprint("produced to ", e.TopicPartition), 1000*e.Records+e.Bytes)
			},
			OnConsume: func(e client.ConsumeEvent) { l.add(fmt.Sprint("consumed, lag ", e.Lag), 1000*e.Records+e.Bytes) },
		},
	})
	check(s.T, c.Ping(ctx))
	equal(s.T, []int{l.sum("Ping failed: true"), l.sum("retry of Ping"), l.sum("Ping failed: false")}, []int{1, 1, 1})
	fill(s.T, c, s.name, 0, "confidential", "two")
	equal(s.T, l.sum("produced to "+s.name+"/0"), 2015)
	equal(s.T, l.sum("sent"), l.sum("written"))

	consumer := newConsumer(s.T, c, client.ConsumerConfig{Topics: []string{s.name}, Group: s.name})
	s.expect(consumer, "confidential", "two")
	equal(s.T, l.sum("consumed, lag 0"), 2015)
	check(s.T, c.AlterGroupConfig(ctx, s.name+"-workers", map[string]string{"share.auto.offset.reset": "earliest"}))
	q, err := c.NewQueue(ctx, client.QueueConfig{Group: s.name + "-workers", Topics: []string{s.name}})
	check(s.T, err)
	jobs{t: s.T}.finishNext(q, "confidential", 1)
	equal(s.T, l.sum("consumed, lag -1"), 1012)

	c.Close()
	harness.Eventually(s, "each connection's end to be told", func() bool { return l.sum("open") == 0 })
	l.mu.Lock()
	defer l.mu.Unlock()
	for text, want := range map[string]bool{"lost a connection": true, "will try again": true, "the assignment has changed": true, "confidential": false} {
		if strings.Contains(l.log.String(), text) != want {
			s.Errorf("the log is wrong about %q:\n%s", text, &l.log)
		}
	}
}
