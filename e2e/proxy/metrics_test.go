package proxy

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
)

func TestGatewayShowsTrafficAndLag(t *testing.T) {
	t.Parallel()
	f := startFake(t)
	s, topic := f.gateway(t), f.spreadTopic(t)
	// The parts go to three brokers, and the one for no partition is refused first.
	req, c := rawProduce(topic, -1, kafkawire.NoProducer, "value", 0, 1, 2, 9), harness.Dial(t, s.Addr)
	req.Topics[0].Partitions[3].Records = kafkawire.BuildBatch(nil, kafkawire.NoProducer, make([]kafkawire.Record, 5)...)
	batchBytes := float64(len(req.Topics[0].Partitions[0].Records))
	c.Kafka(req)
	equal(t, "records", len(advance(t, c.Kafka(rawFetch(topic, harness.Patience, 0)).(*kmsg.FetchResponse), []int64{0})), 1)
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, 1, -1)
	check(t, kadm.NewClient(s.Kafka(t)).CommitAllOffsets(harness.Context(t), "g", offsets))

	var m map[string]float64
	harness.Eventually(t, "the lag", func() bool {
		m = s.Metrics(t)
		return m[fmt.Sprintf(`sluice_group_lag{group="g",topic=%q}`, topic)] == 2
	})
	label := fmt.Sprintf("{topic=%q}", topic)
	equal(t, "records produced", m["sluice_topic_produced_records_total"+label], 3)
	equal(t, "bytes produced", m["sluice_topic_produced_bytes_total"+label], 3*batchBytes)
	equal(t, "bytes fetched", m["sluice_topic_fetched_bytes_total"+label], batchBytes)
	equal(t, "fetch memory", m[`sluice_limit_max{limit="cluster.fetch_memory"}`], 64<<20)
}
