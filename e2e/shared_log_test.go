package e2e

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

func rawFetch(topic string, offset int64, wait time.Duration) *kmsg.FetchRequest {
	req, p := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	p.FetchOffset, p.PartitionMaxBytes = offset, 8<<20
	req.Version, req.MaxWaitMillis, req.MinBytes = 12, int32(wait.Milliseconds()), 1
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	return req
}

func storedCodec(t *testing.T, s *harness.Server, topic string) kafkawire.Codec {
	resp := harness.Dial(t, s.Addr).Kafka(rawFetch(topic, 0, 0)).(*kmsg.FetchResponse)
	return kafkawire.Batch(resp.Topics[0].Partitions[0].RecordBatches).Codec()
}

func readNatively(t *testing.T, s *harness.Server, topic string) (all []nativewire.MessageData) {
	t.Helper()
	conn := harness.Dial(t, s.Addr)
	for {
		got := harness.Native[*nativewire.Messages](conn, &nativewire.Consume{Topic: topic, Offset: uint64(len(all)), MaxMessages: 1000})
		if len(got.Messages) == 0 {
			return all
		}
		all = append(all, got.Messages...)
	}
}

func TestKafkaRecordsAreReadNatively(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{})
	codecs := map[kafkawire.Codec]kgo.CompressionCodec{
		kafkawire.Uncompressed: kgo.NoCompression(), kafkawire.Gzip: kgo.GzipCompression(), kafkawire.Snappy: kgo.SnappyCompression(),
		kafkawire.LZ4: kgo.Lz4Compression(), kafkawire.Zstd: kgo.ZstdCompression(),
	}
	value := func(i int) string { return strings.Repeat(fmt.Sprint("value ", i), 200) }
	for round := range 2 {
		for codec, option := range codecs {
			var records []*kgo.Record
			for i := range 100 {
				records = append(records, &kgo.Record{Topic: codec.String(), Key: fmt.Append(nil, 100*round+i), Value: []byte(value(100*round + i))})
			}
			client := s.Kafka(t, kgo.AllowAutoTopicCreation(), kgo.ProducerBatchCompression(option))
			if err := client.ProduceSync(harness.Context(t), records...).FirstErr(); err != nil {
				t.Fatal(err)
			}
		}
		for _, when := range []string{"before", "after"} {
			for codec := range codecs {
				got := readNatively(t, s, codec.String())
				if stored := storedCodec(t, s, codec.String()); len(got) != 100*(round+1) || stored != codec {
					t.Fatalf("%s the kill, %v has %d records, stored as %v", when, codec, len(got), stored)
				}
				for i, m := range got {
					if m.Offset != uint64(i) || string(m.Key) != fmt.Sprint(i) || string(m.Value) != value(i) {
						t.Fatalf("%s the kill, record %d of %v is %+v", when, i, codec, m)
					}
				}
			}
			s.Crash(t)
		}
	}
}

func TestNativeRecordsAreReadByAKafkaGroup(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{})
	s.CreateTopic(t, "orders", 3)
	publish := func(from, to int) map[string]nativewire.Published {
		conn, placed := harness.Dial(t, s.Addr), map[string]nativewire.Published{}
		for i := from; i < to; i++ {
			key := fmt.Sprint(i)
			placed[key] = *harness.Native[*nativewire.Published](conn, &nativewire.Publish{Topic: "orders", Key: []byte(key), Value: []byte("order " + key)})
		}
		return placed
	}
	consume := func(want map[string]nativewire.Published) {
		client := s.Kafka(t, kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
		defer client.Close()
		for _, r := range harness.Poll(t, client, len(want)) {
			got := nativewire.Published{Offset: uint64(r.Offset), Partition: uint32(r.Partition)}
			if placed, ok := want[string(r.Key)]; !ok || placed != got || string(r.Value) != "order "+string(r.Key) {
				t.Fatalf("did not expect %s=%s at %+v", r.Key, r.Value, got)
			}
			delete(want, string(r.Key))
		}
		if err := client.CommitUncommittedOffsets(harness.Context(t)); err != nil {
			t.Fatal(err)
		}
	}
	consume(publish(0, 30))
	second := publish(30, 60)
	s.Crash(t)
	consume(second)
	consume(publish(60, 90))
}

func TestNullEmptyAndHeadersComeBackAsSent(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{})
	headers := []kgo.RecordHeader{{Key: "b", Value: []byte("1")}, {Key: "a"}, {Key: "b", Value: []byte{}}}
	sent := []*kgo.Record{{Topic: "t", Headers: headers}, {Topic: "t", Key: []byte{}, Value: []byte{}}}
	client := s.Kafka(t, kgo.AllowAutoTopicCreation(), kgo.ConsumeTopics("t"))
	if err := client.ProduceSync(harness.Context(t), sent...).FirstErr(); err != nil {
		t.Fatal(err)
	}
	show := func(r *kgo.Record) string { return fmt.Sprintf("%#v %#v %d", r.Key, r.Value, len(r.Headers)) }
	got := harness.Poll(t, client, 2)
	if show(got[0]) != show(sent[0]) || show(got[1]) != show(sent[1]) || fmt.Sprintf("%#v", got[0].Headers) != fmt.Sprintf("%#v", headers) {
		t.Fatalf("got %s and %s, with %#v", show(got[0]), show(got[1]), got[0].Headers)
	}
}

func TestIdempotentProducerThroughTwentyKills(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{Config: "storage.journal_bytes = '1MiB'"})
	const partitions = 3
	s.CreateTopic(t, "t", partitions, "segment.bytes", "1048576")
	producer := s.Kafka(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.MaxBufferedRecords(200), kgo.ProducerBatchMaxBytes(4000), kgo.ProducerBatchCompression(kgo.NoCompression()))

	var acked atomic.Int64
	var stop atomic.Bool
	produced := make(chan int, 1)
	go func() {
		i := 0
		for ; !stop.Load() && t.Context().Err() == nil; i++ {
			want := int64(i / partitions)
			record := &kgo.Record{Topic: "t", Partition: int32(i % partitions), Key: fmt.Append(nil, want), Value: make([]byte, 200)}
			producer.Produce(t.Context(), record, func(r *kgo.Record, err error) {
				acked.Add(1)
				if (err != nil || r.Offset != want) && t.Context().Err() == nil {
					t.Errorf("record %d was acknowledged at %d, with error %v", want, r.Offset, err)
				}
			})
		}
		produced <- i
	}()
	for range 20 {
		target := acked.Load() + 600
		harness.Eventually(t, "the producer to make progress", func() bool { return acked.Load() >= target })
		s.Crash(t)
	}
	stop.Store(true)
	total := <-produced
	if err := producer.Flush(harness.Context(t)); err != nil {
		t.Fatal(err)
	}

	var next [partitions]int64
	for _, r := range harness.Poll(t, s.Kafka(t, kgo.ConsumeTopics("t")), total) {
		if string(r.Key) != fmt.Sprint(next[r.Partition]) || r.Offset != next[r.Partition] {
			t.Fatalf("partition %d has record %s at offset %d, want %d", r.Partition, r.Key, r.Offset, next[r.Partition])
		}
		next[r.Partition]++
	}
	for p := range uint32(partitions) {
		if end := harness.Native[*nativewire.OffsetBounds](harness.Dial(t, s.Addr), &nativewire.GetOffsetBounds{Topic: "t", Partition: p}).Latest; int64(end) != next[p] {
			t.Fatalf("partition %d ends at %d, want %d", p, end, next[p])
		}
	}
}

func TestLargeBacklogArrivesWhole(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{})
	conn := harness.Dial(t, s.Addr)
	value := func(i int) []byte { return []byte(strings.Repeat(string(rune('a'+i)), 1<<20>>(i%3*5))) }
	for i := range 24 {
		harness.Native[*nativewire.Published](conn, &nativewire.Publish{Topic: "t", Value: value(i)})
	}
	for range 2 {
		for i, r := range harness.Poll(t, s.Kafka(t, kgo.ConsumeTopics("t")), 24) {
			if string(r.Value) != string(value(i)) {
				t.Fatalf("record %d has %d wrong bytes", i, len(r.Value))
			}
		}
		s.Restart(t)
	}
}
