package differential

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

func TestTranscriptsHideOnlyWhatServersMayChoose(t *testing.T) {
	now := time.Now()
	type script = []kmsg.Response
	producer := func(id int64) kmsg.Response { return &kmsg.InitProducerIDResponse{ProducerID: id} }
	topic := func(name string, id byte) kmsg.MetadataResponseTopic {
		return kmsg.MetadataResponseTopic{Topic: &name, TopicID: [16]byte{id}}
	}
	metadata := func(topics ...kmsg.MetadataResponseTopic) script {
		return script{&kmsg.MetadataResponse{Topics: topics}}
	}
	fetched := func(timestamp int64, value []byte) script {
		batch := kafkawire.BuildBatch(nil, kafkawire.NoProducer, kafkawire.Record{Timestamp: timestamp, Value: value})
		return script{&kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{{RecordBatches: batch}}}}}}
	}
	for name, c := range map[string]struct {
		kafka, sluice script
		equal         bool
	}{
		"other ids":          {script{producer(7), producer(8)}, script{producer(0), producer(1000)}, true},
		"an id reused":       {script{producer(7), producer(8)}, script{producer(1), producer(1)}, false},
		"no id":              {script{producer(7)}, script{producer(-1)}, false},
		"another order":      {metadata(topic("a", 1), topic("b", 2)), metadata(topic("b", 3), topic("a", 4)), true},
		"a zero topic id":    {metadata(topic("a", 1)), metadata(topic("a", 0)), false},
		"a foreign topic":    {metadata(topic("diff-2-a", 1)), metadata(), true},
		"an own topic":       {metadata(topic("diff-1-a", 1)), metadata(), false},
		"another clock":      {fetched(now.UnixMilli(), nil), fetched(now.UnixMilli()+1, nil), true},
		"another timestamp":  {fetched(5, nil), fetched(6, nil), false},
		"null against empty": {fetched(5, nil), fetched(5, []byte{}), false},
		"another error":      {script{&kmsg.HeartbeatResponse{ErrorCode: 25}}, script{&kmsg.HeartbeatResponse{ErrorCode: 27}}, false},
		"a missing answer":   {script{producer(1), producer(1)}, script{producer(1)}, false},
		"no answers":         {nil, nil, false},
	} {
		transcribe := func(responses script) *Conversation {
			conversation := newConversation(&Server{}, "diff-1-", now, rand.NewPCG(0, 0))
			for _, resp := range responses {
				conversation.add(name, conversation.render(resp))
			}
			return conversation
		}
		if problems := contrast(transcribe(c.kafka), transcribe(c.sluice)); (problems == nil) != c.equal {
			t.Errorf("%s: want equal=%t, got %q", name, c.equal, problems)
		}
	}
}
