package e2e

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
)

// A wide request is written in pieces, and the narrow one behind it must not get in between.
func TestWideProduceKeepsItsPlaceAndSurvivesAKill(t *testing.T) {
	t.Parallel()
	const partitions = 1500
	s := harness.Start(t, harness.Options{})
	s.CreateTopic(t, "t", partitions)
	request := func(from int32) *kmsg.ProduceRequest {
		topic := kmsg.ProduceRequestTopic{Topic: "t"}
		for i := from; i < partitions; i++ {
			batch := kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{Timestamp: time.Now().UnixMilli()})
			topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: i, Records: batch})
		}
		return &kmsg.ProduceRequest{Version: 7, Acks: -1, Topics: []kmsg.ProduceRequestTopic{topic}}
	}
	for round := range int64(2) {
		conn, wide, narrow := harness.Dial(t, s.Addr), request(0), request(partitions-1)
		conn.Send(append(harness.KafkaFrame(wide, 1), harness.KafkaFrame(narrow, 2)...))
		for _, p := range conn.ReadKafka(wide, 1).(*kmsg.ProduceResponse).Topics[0].Partitions {
			want := round
			if p.Partition == partitions-1 {
				want = 2 * round
			}
			if p.ErrorCode != 0 || p.BaseOffset != want {
				t.Fatalf("round %d: %+v", round, p)
			}
		}
		if p := conn.ReadKafka(narrow, 2).(*kmsg.ProduceResponse).Topics[0].Partitions[0]; p.BaseOffset != 2*round+1 {
			t.Fatalf("round %d: the narrow request got %+v", round, p)
		}
		s.Crash(t)
	}
}
