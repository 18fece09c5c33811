package harness

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/nativewire"
)

// Context ends with the test, or after Patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Eventually waits until done reports true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for !done() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Kafka returns a franz-go client that retries quickly and is closed with the test.
func (s *Server) Kafka(t testing.TB, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(s.Addr), kgo.MetadataMinAge(20 * time.Millisecond), kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return min(time.Duration(tries)*20*time.Millisecond, time.Second) }),
	}, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

// CreateTopic creates a topic with configs given as name, value, name, value.
func (s *Server) CreateTopic(t testing.TB, name string, partitions int32, configs ...string) {
	t.Helper()
	byName := map[string]*string{}
	for i := 0; i < len(configs); i += 2 {
		byName[configs[i]] = &configs[i+1]
	}
	client := s.Kafka(t)
	defer client.Close()
	if _, err := kadm.NewClient(client).CreateTopic(Context(t), partitions, 1, byName, name); err != nil {
		t.Fatal(err)
	}
}

// Poll consumes until it has at least n records.
func Poll(t testing.TB, client *kgo.Client, n int) (records []*kgo.Record) {
	t.Helper()
	ctx := Context(t)
	for len(records) < n {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatalf("after %d of %d records: %v", len(records), n, err)
		}
		records = append(records, fetches.Records()...)
	}
	return records
}

// Get fetches a path from the HTTP listener.
func (s *Server) Get(t testing.TB, path string) (status int, body string) {
	t.Helper()
	resp, err := http.Get("http://" + s.HTTPAddr + path)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(data)
}

// Conn is a bare connection, for either protocol. Its methods fail the test.
type Conn struct {
	*net.TCPConn
	t testing.TB
}

// Dial opens a connection that is closed with the test.
func Dial(t testing.TB, addr string) *Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err == nil {
		t.Cleanup(func() { conn.Close() })
		err = conn.SetDeadline(time.Now().Add(Patience))
	}
	if err != nil {
		t.Fatal(err)
	}
	return &Conn{conn.(*net.TCPConn), t}
}

// Send writes bytes as they are.
func (c *Conn) Send(data []byte) {
	c.t.Helper()
	if _, err := c.Write(data); err != nil {
		c.t.Fatal(err)
	}
}

// ReadFrame returns the next frame without its length prefix.
func (c *Conn) ReadFrame() []byte {
	c.t.Helper()
	frame := make([]byte, 4)
	_, err := io.ReadFull(c, frame)
	if err == nil {
		frame = make([]byte, binary.BigEndian.Uint32(frame))
		_, err = io.ReadFull(c, frame)
	}
	if err != nil {
		c.t.Fatalf("read a reply: %v", err)
	}
	return frame
}

// ReadNative returns the next native response.
func (c *Conn) ReadNative() nativewire.Response {
	c.t.Helper()
	resp, err := nativewire.DecodeResponse(c.ReadFrame())
	if err != nil {
		c.t.Fatal(err)
	}
	return resp
}

// Native makes a native request, whose response must be an R.
func Native[R nativewire.Response](c *Conn, req nativewire.Request) R {
	c.t.Helper()
	c.Send(nativewire.AppendRequest(nil, req))
	got := c.ReadNative()
	resp, ok := got.(R)
	if !ok {
		c.t.Fatalf("%s was answered with %#v", nativewire.RequestName(req), got)
	}
	return resp
}

// KafkaFrame encodes a request at the version set in it.
func KafkaFrame(req kmsg.Request, correlationID int32) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, req, correlationID)
}

// ReadKafka returns the next response, which must be to that request.
func (c *Conn) ReadKafka(req kmsg.Request, correlationID int32) kmsg.Response {
	c.t.Helper()
	frame, resp, bodyAt := c.ReadFrame(), req.ResponseKind(), 4
	if got := int32(binary.BigEndian.Uint32(frame)); got != correlationID {
		c.t.Fatalf("got the reply to request %d, want %d", got, correlationID)
	}
	if resp.IsFlexible() && kmsg.Key(req.Key()) != kmsg.ApiVersions {
		bodyAt++
	}
	if err := resp.ReadFrom(frame[bodyAt:]); err != nil {
		c.t.Fatal(err)
	}
	return resp
}

// Kafka makes a request at the version set in it.
func (c *Conn) Kafka(req kmsg.Request) kmsg.Response {
	c.t.Helper()
	c.Send(KafkaFrame(req, 1))
	return c.ReadKafka(req, 1)
}
