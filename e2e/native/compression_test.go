package native

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
	wire "github.com/sluice/sluice/nativewire"
)

func padded(n int) []byte { return fmt.Appendf(nil, "%-2000d", n) }

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.Read(b) // It never fails.
	return b
}

func codecsShrinkWhatKafkaClientsRead(s scene) {
	const count = 200
	ctx, began, stamp := harness.Context(s), time.Now().Add(-time.Second), time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	for _, codec := range []client.Compression{client.Gzip, client.Snappy, client.LZ4, client.Zstd} {
		topic := fmt.Sprint(s.name, "-", codec)
		s.server.CreateTopic(s, topic, 1)
		var sent atomic.Int64
		c := s.dial(client.Config{Hooks: client.Hooks{OnRequest: func(e client.RequestEvent) { sent.Add(int64(e.BytesSent)) }}})
		p := newProducer(s.T, c, client.ProducerConfig{Compression: codec})
		for i := range count {
			m := client.Message{Topic: topic, Value: padded(i), Headers: []client.Header{{Key: "null"}, {Key: "n", Value: []byte{byte(i)}}}}
			if i >= count/2 && i%2 == 0 {
				m.Timestamp, m.Key = stamp, []byte{}
			}
			check(s.T, p.SendAsync(ctx, m, nil))
			if i == count/2-1 {
				check(s.T, p.Flush(ctx))
			}
		}
		check(s.T, p.Flush(ctx))
		if sent.Load() > count*2000/5 {
			s.Fatalf("%v sent %d bytes", codec, sent.Load())
		}
		incompressible := noise(5000)
		_, err := p.Send(ctx, client.Message{Topic: topic, Value: incompressible})
		check(s.T, errors.Join(err, p.Close()))

		records := harness.Poll(s, s.server.Kafka(s, kgo.ConsumeTopics(topic)), count+1)
		for i, r := range records[:count] {
			equal(s.T, []any{r.Value, r.Attrs.CompressionType(), r.Headers}, []any{padded(i), uint8(codec), []kgo.RecordHeader{{Key: "null"}, {Key: "n", Value: []byte{byte(i)}}}})
			if i >= count/2 && i%2 == 0 {
				equal(s.T, []any{r.Key, r.Timestamp.UnixMilli()}, []any{[]byte{}, stamp.UnixMilli()})
			} else if r.Key != nil || r.Timestamp.Before(began) || r.Timestamp.After(time.Now()) {
				s.Fatalf("record %d has key %q and time %v", i, r.Key, r.Timestamp)
			}
		}
		equal(s.T, []any{records[count].Value, records[count].Attrs.CompressionType()}, []any{incompressible, uint8(0)})
		for i, r := range take(s.T, newConsumer(s.T, s.sdk, client.ConsumerConfig{Topics: []string{topic}}), count) {
			equal(s.T, r.Value, padded(i))
		}
	}
}

func compressedBatchesAreStoredOnce(s scene) {
	s.create(1, 0)
	var publishes, retries atomic.Int64
	lossy := relay(s.T, s.server.Addr, func() fault {
		return func(req wire.Request, forward func() wire.Response) wire.Response {
			resp := forward()
			if _, ok := req.(*wire.PublishCompressed); ok && publishes.Add(1)%7 == 2 {
				return nil
			}
			return resp
		}
	})
	c := s.dial(client.Config{Addresses: []string{lossy}, Hooks: client.Hooks{OnRetry: func(client.RetryEvent) { retries.Add(1) }}})
	p, ctx := newProducer(s.T, c, client.ProducerConfig{Compression: client.LZ4, MaxBatchBytes: 10_000}), harness.Context(s)
	for i := range 60 {
		check(s.T, p.SendAsync(ctx, client.Message{Topic: s.name, Value: padded(i)}, nil))
	}
	check(s.T, p.Close())
	consumer := s.consumer(client.ConsumerConfig{})
	for i, r := range take(s.T, consumer, 60) {
		equal(s.T, r.Value, padded(i))
	}
	s.expectNothing(consumer)
	equal(s.T, retries.Load() > 0, true)
}

func compressedTransactions(s scene) {
	s.create(1, 0)
	p, ctx := newProducer(s.T, s.sdk, client.ProducerConfig{Compression: client.Zstd, TransactionalID: s.name}), harness.Context(s)
	for i, end := range []func() error{func() error { return p.Abort(ctx) }, func() error { return p.Commit(ctx) }} {
		check(s.T, p.Begin())
		_, err := p.Send(ctx, client.Message{Topic: s.name, Value: padded(i)})
		check(s.T, errors.Join(err, end()))
	}
	r := harness.Poll(s, s.server.Kafka(s, kgo.ConsumeTopics(s.name), kgo.FetchIsolationLevel(kgo.ReadCommitted())), 1)[0]
	equal(s.T, []any{r.Value, r.Attrs.CompressionType(), r.Attrs.IsTransactional()}, []any{padded(1), uint8(client.Zstd), true})
}

func partitionerFailsOnlyItsRecord(s scene) {
	s.create(3, 0)
	ctx := harness.Context(s)
	byKey := func(m client.Message, partitions uint32) uint32 { return partitions - uint32(m.Key[0]) }
	p := newProducer(s.T, s.sdk, client.ProducerConfig{Partitioner: byKey})
	for key, want := range map[string]string{"\x00": "chose partition 3", "\x04": "chose partition 4294967295", "": "panicked"} {
		_, err := p.Send(ctx, client.Message{Topic: s.name, Key: []byte(key)})
		failsWith(s.T, err, client.ErrInvalid)
		equal(s.T, strings.Contains(err.Error(), want), true)
	}
	chosen, err := p.Send(ctx, client.Message{Topic: s.name, Key: []byte{1}})
	check(s.T, err)
	named, err := p.Send(ctx, client.Message{Topic: s.name, Partition: new(uint32(1))})
	check(s.T, errors.Join(err, p.Close()))
	equal(s.T, []client.Receipt{chosen, named}, []client.Receipt{{TopicPartition: s.partition(2)}, {TopicPartition: s.partition(1)}})

	p = newProducer(s.T, s.sdk, client.ProducerConfig{Partitioner: byKey, TransactionalID: s.name})
	check(s.T, p.Begin())
	failsWith(s.T, p.SendAsync(ctx, client.Message{Topic: s.name}, nil), client.ErrInvalid)
	failsWith(s.T, p.Commit(ctx), client.ErrInvalid)
}

func partitionerLearnsOfNewPartitions(s scene) {
	s.create(1, 0)
	ctx := harness.Context(s)
	p := newProducer(s.T, s.sdk, client.ProducerConfig{Partitioner: func(client.Message, uint32) uint32 { return 1 }})
	_, err := p.Send(ctx, client.Message{Topic: s.name})
	failsWith(s.T, err, client.ErrInvalid)
	check(s.T, s.sdk.CreatePartitions(ctx, s.name, 2))
	_, err = p.Send(ctx, client.Message{Topic: s.name})
	check(s.T, err)
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestCompressedBatchesMeetLimitsSchemasAndQuotas(t *testing.T) {
	s := newScene(t, start(t, "SLUICE_LIMITS_MAX_DECOMPRESSED_BYTES=2MiB"))
	ctx := harness.Context(t)
	var throttles atomic.Int64
	logged := make(logLines, 100)
	c := s.dial(client.Config{ClientID: "app", Logger: slog.New(slog.NewTextHandler(logged, nil)), Hooks: client.Hooks{OnThrottle: func(e client.ThrottleEvent) {
		if e.Quota == "produce_bytes_rate" && e.Request == "PublishCompressed" && e.Wait > 0 {
			throttles.Add(1)
		}
	}}})
	p := newProducer(t, c, client.ProducerConfig{Compression: client.Gzip, MaxBatchBytes: 5 << 20})
	outcomes := func(topic string, values ...[]byte) []error {
		errs := make([]error, len(values))
		for i, v := range values {
			check(t, p.SendAsync(ctx, client.Message{Topic: topic, Value: v}, func(_ client.Receipt, err error) { errs[i] = errors.Unwrap(err) }))
		}
		_ = p.Flush(ctx) // The callbacks have the failures.
		return errs
	}

	s.server.CreateTopic(t, "small", 1, "max.message.bytes", "10000")
	equal(t, outcomes("small", padded(0), make([]byte, 1<<20), noise(11_000), make([]byte, 3<<20), padded(1)),
		[]error{nil, nil, client.ErrTooLarge, client.ErrTooLarge, nil})

	id, err := c.RegisterSchema(ctx, "checked-value", `"string"`)
	check(t, err)
	s.server.CreateTopic(t, "checked", 1, "confluent.value.schema.validation", "true")
	valid := append([]byte{0, 0, 0, 0, byte(id), 0xa0, 0x1f}, padded(0)...) // Its length is 2000.
	equal(t, outcomes("checked", valid, valid, padded(0), valid), []error{nil, nil, client.ErrInvalid, nil})
	for line := range logged { // It leaves out the server's complaint, which may quote the record.
		if strings.Contains(line, "checked/0") {
			equal(t, strings.HasSuffix(line, " error=INVALID_RECORD\n"), true)
			break
		}
	}

	// Uncompressed, each of these would take about a minute.
	check(t, c.AlterQuotas(ctx, client.QuotaEntity{Type: "client-id", Name: "app"}, map[string]uint64{"produce_bytes_rate": 20_000}))
	sent := 0
	for ; throttles.Load() < 2; sent++ {
		equal(t, outcomes("limited", append(noise(10_000), make([]byte, 1<<20)...)), []error{nil})
	}
	_, next, err := c.OffsetBounds(ctx, client.TopicPartition{Topic: "limited"})
	check(t, err)
	equal(t, int(next), sent)
}

func TestBadCompressedBatchesAreRefused(t *testing.T) {
	c := harness.Dial(t, start(t).Addr)
	batch, err := kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{Value: padded(0)}).Recompress(kafkawire.Snappy, 1<<20)
	check(t, err)
	good := wire.PublishCompressed{Topic: "t", Durability: wire.Sync, Codec: 2, Count: 1, Records: batch[kafkawire.BatchHeaderBytes:]}
	for _, bad := range []struct {
		code  string
		spoil func(*wire.PublishCompressed)
	}{
		{"INVALID_REQUEST", func(r *wire.PublishCompressed) { r.Codec = 0 }},
		{"INVALID_REQUEST", func(r *wire.PublishCompressed) { r.Codec = 0x22 }},
		{"INVALID_REQUEST", func(r *wire.PublishCompressed) { r.Count = 0 }},
		{"INVALID_REQUEST", func(r *wire.PublishCompressed) { r.Count = 1 << 31 }},
		{"INVALID_RECORD", func(r *wire.PublishCompressed) { r.Count = 2 }},
		{"INVALID_RECORD", func(r *wire.PublishCompressed) { r.Codec = 4 }},
		{"INVALID_RECORD", func(r *wire.PublishCompressed) { r.Records = bytes.Clone(r.Records[:30]) }},
	} {
		req := good
		bad.spoil(&req)
		refuses(t, c, &req, bad.code)
	}
	answers(t, c, &good, &wire.BatchPublished{})
}
