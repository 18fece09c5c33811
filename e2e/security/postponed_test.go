package security

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

func TestAPostponedRequestCostsOnlyItsFrame(t *testing.T) {
	t.Parallel()
	s := startTenant(t)
	s.setQuota("producer_byte_rate", 1000, "user=alice")
	produce(s.bareKafka("alice"), "t", 500_000)

	wide := produceRequest("t", 0)
	wide.Topics[0].Partitions = make([]kmsg.ProduceRequestTopicPartition, 20_000)
	waiting := s.bareKafka("alice")
	waiting.Send(harness.KafkaFrame(wide, 1))
	harness.Eventually(t, "the request has been postponed three times", func() bool {
		return s.metric(`sluice_throttled_total{protocol="kafka",quota="producer_byte_rate",tenant="user:alice"}`) >= 4
	})
	// Once decoded, it is charged 8 MB.
	if held := s.metric("\nsluice_request_memory_bytes"); held == 0 || held > 1<<20 {
		t.Errorf("%v bytes are held", held)
	}
	code, _ := produce(s.bareKafka("admin"), "t", 100_000)
	equal(t, code, 0)

	s.setQuota("producer_byte_rate", 0, "user=alice")
	equal(t, len(waiting.ReadKafka(wide, 1).(*kmsg.ProduceResponse).Topics[0].Partitions), 20_000)
}
