package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

// A session skips the partitions that it has read to their ends, until something happens there.
func TestAFetchSessionNoticesChangesToQuietPartitions(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{})
	s.CreateTopic(t, "events", 3)
	ctx, conn := harness.Context(t), harness.Dial(t, s.Addr)
	producer := s.Kafka(t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	write := func(partition int32) func() {
		return func() { must(producer.ProduceSync(ctx, &kgo.Record{Topic: "events", Partition: partition}).FirstErr()) }
	}
	trim := func() {
		offsets := kadm.Offsets{}
		offsets.AddOffset("events", 1, 1, -1)
		_, err := kadm.NewClient(producer).DeleteRecords(ctx, offsets)
		must(err)
	}
	const forever = 600_000
	var id int32
	for epoch, step := range []struct {
		from              map[int32]int64
		forget            []int32
		wait              int32
		before, meanwhile func()
		want              string
	}{
		{from: map[int32]int64{0: 0}, wait: 1, want: "0:0-0"},
		{from: map[int32]int64{1: 0}, wait: 1, want: "1:0-0"},
		{from: map[int32]int64{2: 0}, wait: 1, want: "2:0-0"},
		{wait: forever, meanwhile: write(1), want: "1:0-1+"},
		{from: map[int32]int64{1: 1}, wait: forever, before: write(2), want: "2:0-1+"},
		{from: map[int32]int64{2: 1}, wait: 1, before: trim, want: "1:1-1"},
		{from: map[int32]int64{2: 0}, wait: forever, want: "2:0-1+"},
		{forget: []int32{2}, wait: 1, before: write(2)},
		{from: map[int32]int64{2: 2}, wait: 1, want: "2:0-2"},
		{wait: forever, meanwhile: write(2), want: "2:0-3+"},
	} {
		req := kmsg.NewPtrFetchRequest()
		req.Version, req.SessionID, req.SessionEpoch, req.MaxWaitMillis, req.MinBytes = 12, id, int32(epoch), step.wait, 1
		req.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: "events", Partitions: step.forget}}
		for partition, offset := range step.from {
			p := kmsg.NewFetchRequestTopicPartition()
			p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, 1<<20
			req.Topics = []kmsg.FetchRequestTopic{{Topic: "events", Partitions: []kmsg.FetchRequestTopicPartition{p}}}
		}
		if step.before != nil {
			step.before()
		}
		conn.Send(harness.KafkaFrame(req, 1))
		if step.meanwhile != nil {
			step.meanwhile()
		}
		resp := conn.ReadKafka(req, 1).(*kmsg.FetchResponse)
		var listed []string
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				listed = append(listed, fmt.Sprintf("%d:%d-%d%s", p.Partition, p.LogStartOffset, p.HighWatermark, strings.Repeat("+", min(len(p.RecordBatches), 1))))
			}
		}
		if got := strings.Join(listed, " "); got != step.want || resp.ErrorCode != 0 {
			t.Fatalf("fetch %d listed %q with code %d, want %q", epoch, got, resp.ErrorCode, step.want)
		}
		id = resp.SessionID
	}
}
