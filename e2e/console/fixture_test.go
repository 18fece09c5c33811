// Package console tests the web console, the metrics and the command line on a
// server with logins, tenants and traffic.
package console

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
)

// afterTests stops the browser, if one was started.
var afterTests = func() {}

func TestMain(m *testing.M) {
	harness.Main(m)
	afterTests()
}

const (
	password = "every user's password"
	markup   = `<img src=x onerror="document.title='ran'">`
)

type site struct {
	*harness.Server
	t *testing.T
}

func (s site) try(user, stdin string, args ...string) harness.Outcome {
	env := []string{"SLUICE_USER=" + user, "SLUICE_PASSWORD=" + password, "SLUICE_NEW_PASSWORD=" + password}
	return harness.Run(s.t, s.Command(s.t, env, args...), stdin)
}

// admin runs a command line as the superuser.
func (s site) admin(stdin, line string, more ...string) string {
	s.t.Helper()
	got := s.try("admin", stdin, append(strings.Fields(line), more...)...)
	if got.Code != 0 {
		s.t.Fatalf("sluice %s: %+v", line, got)
	}
	return got.Stdout
}

func (s site) kafkaAs(user string, opts ...kgo.Opt) *kgo.Client {
	return s.Kafka(s.t, append(opts, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha256Mechanism()))...)
}

func (s site) get(user, path string) (status int, body string) {
	s.t.Helper()
	req, _ := http.NewRequestWithContext(harness.Context(s.t), http.MethodGet, "http://"+s.HTTPAddr+path, nil)
	if user != "" {
		req.SetBasicAuth(user, password)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data)
}

// startSite sets a server up as an operator would, with the command line.
func startSite(t *testing.T, args ...string) site {
	s := site{harness.Start(t, harness.Options{Env: []string{"SLUICE_ADMIN_PASSWORD=" + password}, Args: args}), t}
	s.admin("", "topic create clicks orders payments")
	for user, topic := range map[string]string{"analytics": "clicks", "billing": "payments"} {
		s.admin("", "user set "+user)
		s.admin("", "acl add "+user+" --operation read,write --group "+user+" --topic "+topic)
	}
	s.admin("", "quota set user=analytics producer_byte_rate=200KiB")
	s.admin("", "quota set user=billing producer_byte_rate=150KiB")
	s.admin(`{"type": "record", "name": "Order", "fields": [{"name": "quantity", "type": "int"}]}`, "schema register orders-value - --type avro")

	avro, _ := json.Marshal(append(binary.BigEndian.AppendUint32([]byte{0}, 1), 2*21))
	quoted, _ := json.Marshal(markup)
	s.admin(fmt.Sprintf(`{"key": "first", "value": {"id": 9007199254740993}, "headers": [{"key": "source", "value": "web"}]}
		{"key": "second", "value_base64": %s}
		{"key": %s, "value": %[2]s, "headers": [{"key": %[2]s, "value": %[2]s}]}
		{"key": "binary", "value_base64": "3q2+7w==", "timestamp": %d}`, avro, quoted, time.Now().Add(30*time.Minute).UnixMilli()), "produce orders --json")
	s.admin("", "consume orders --max 1 --group", markup)
	return s
}

// startTraffic has analytics flood past its quota, and billing stay under its own.
func (s site) startTraffic() {
	ctx, stop := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	repeat := func(pause time.Duration, step func()) {
		workers.Go(func() {
			for ctx.Err() == nil {
				step()
				time.Sleep(pause)
			}
		})
	}
	flood := s.kafkaAs("analytics", kgo.ClientID("click-collector"), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0))
	repeat(0, func() { flood.ProduceSync(ctx, &kgo.Record{Topic: "clicks", Value: make([]byte, 8<<10)}) })
	reader := s.kafkaAs("analytics", kgo.ClientID(markup), kgo.ConsumerGroup("analytics"), kgo.ConsumeTopics("clicks"))
	repeat(0, func() { reader.PollFetches(ctx) })

	sdk, err := client.Dial(ctx, client.Config{Addresses: []string{s.Addr}, ClientID: "invoicer", User: "billing", Password: password})
	if err != nil {
		s.t.Fatal(err)
	}
	producer, err := sdk.NewProducer(ctx, client.ProducerConfig{})
	if err != nil {
		s.t.Fatal(err)
	}
	repeat(50*time.Millisecond, func() { _, _ = producer.Send(ctx, client.Message{Topic: "payments", Value: make([]byte, 5<<10)}) })
	s.t.Cleanup(func() {
		stop()
		workers.Wait()
		sdk.Close()
	})
}
