package native

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	wire "github.com/sluice/sluice/nativewire"
)

func TestMain(m *testing.M) {
	if name := os.Getenv(workerVariable); name != "" {
		runWorker(name, os.Args[1])
	}
	harness.Main(m)
}

// start runs a server whose groups rebalance quickly. env holds more settings.
func start(t *testing.T, env ...string) *harness.Server {
	t.Helper()
	t.Parallel()
	return harness.Start(t, harness.Options{Env: append([]string{"SLUICE_GROUPS_CONSUMER_HEARTBEAT_INTERVAL=50ms"}, env...)})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func failsWith(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

// answers checks the whole response to a request.
func answers[R wire.Response](t *testing.T, c *harness.Conn, req wire.Request, want R) {
	t.Helper()
	equal(t, harness.Native[R](c, req), want)
}

// refuses checks how the Error that answers a request starts.
func refuses(t *testing.T, c *harness.Conn, req wire.Request, prefix string) {
	t.Helper()
	if got := harness.Native[*wire.Error](c, req).Message; !strings.HasPrefix(got, prefix) {
		t.Fatalf("%s was refused with %q, want %q", wire.RequestName(req), got, prefix)
	}
}

// consumed returns the values that Consume finds in a partition.
func consumed(c *harness.Conn, topic string, partition uint32) (values []string) {
	offset := uint64(0)
	for {
		read := harness.Native[*wire.Messages](c, &wire.Consume{Topic: topic, Partition: partition, Offset: offset, MaxMessages: 10_000})
		if len(read.Messages) == 0 {
			return values
		}
		for _, m := range read.Messages {
			values, offset = append(values, string(m.Value)), m.Offset+1
		}
	}
}

func dial(t *testing.T, addresses ...string) *client.Client {
	t.Helper()
	c, err := client.Dial(harness.Context(t), client.Config{Addresses: addresses})
	check(t, err)
	t.Cleanup(c.Close)
	return c
}

func newProducer(t *testing.T, c *client.Client, config client.ProducerConfig) *client.Producer {
	t.Helper()
	p, err := c.NewProducer(harness.Context(t), config)
	check(t, err)
	return p
}

func newConsumer(t *testing.T, c *client.Client, config client.ConsumerConfig) *client.Consumer {
	t.Helper()
	consumer, err := c.NewConsumer(harness.Context(t), config)
	check(t, err)
	t.Cleanup(func() { consumer.Close() })
	return consumer
}

func numbers(from, to int) (values []string) {
	for i := from; i < to; i++ {
		values = append(values, fmt.Sprint(i))
	}
	return values
}

// fill sends values to one partition.
func fill(t *testing.T, c *client.Client, topic string, partition uint32, values ...string) {
	t.Helper()
	p, ctx := newProducer(t, c, client.ProducerConfig{}), harness.Context(t)
	for _, v := range values {
		check(t, p.SendAsync(ctx, client.Message{Topic: topic, Partition: &partition, Value: []byte(v)}, nil))
	}
	check(t, p.Close())
}

func take(t *testing.T, consumer *client.Consumer, n int) (records []client.Record) {
	t.Helper()
	ctx := harness.Context(t)
	for len(records) < n {
		r, err := consumer.Next(ctx)
		check(t, err)
		records = append(records, r)
	}
	return records
}

func valuesOf(records []client.Record) (values []string) {
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return values
}

// A fault answers a request in the server's place, which it can reach through
// forward. If it returns nil, the client's connection is cut.
type fault func(req wire.Request, forward func() wire.Response) wire.Response

// relay returns the address of a go-between. newFault is called for each connection.
func relay(t *testing.T, server string, newFault func() fault) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			go relayConnection(front, server, newFault())
		}
	}()
	return listener.Addr().String()
}

func relayConnection(front net.Conn, server string, answer fault) {
	defer front.Close()
	back, err := net.Dial("tcp", server)
	if err != nil {
		return
	}
	defer back.Close()
	for {
		req, err := wire.DecodeRequest(readFrame(front))
		if err != nil {
			return
		}
		resp := answer(req, func() wire.Response {
			_, _ = back.Write(wire.AppendRequest(nil, req)) // A failure shows in the read.
			resp, _ := wire.DecodeResponse(readFrame(back))
			return resp
		})
		if resp == nil {
			return
		}
		_, _ = front.Write(wire.AppendResponse(nil, resp))
	}
}

// readFrame returns nil if the connection has ended.
func readFrame(r io.Reader) []byte {
	var size uint32
	if binary.Read(r, binary.BigEndian, &size) != nil {
		return nil
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return nil
	}
	return body
}
