package limits

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
)

func join(c *harness.Conn, group string, metadataBytes int) int16 {
	return c.Kafka(&kmsg.JoinGroupRequest{
		Version: 3, Group: group, SessionTimeoutMillis: 600_000, RebalanceTimeoutMillis: 600_000,
		ProtocolType: "test", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "p", Metadata: make([]byte, metadataBytes)}},
	}).(*kmsg.JoinGroupResponse).ErrorCode
}

func initProducer(c *harness.Conn, id string) *kmsg.InitProducerIDResponse {
	req := &kmsg.InitProducerIDRequest{Version: 1, TransactionalID: &id, TransactionTimeoutMillis: 60_000}
	return c.Kafka(req).(*kmsg.InitProducerIDResponse)
}

func produceAs(c *harness.Conn, transactionalID *string, p kafkawire.Producer) {
	batch := kafkawire.BuildBatch(nil, p, kafkawire.Record{Timestamp: -1})
	c.Kafka(&kmsg.ProduceRequest{Version: 8, TransactionID: transactionalID, Acks: -1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}})
}

func TestEachLimitShowsWhenItRefuses(t *testing.T) {
	t.Parallel()
	// Each press goes past its limit several times.
	for key, tc := range map[string]struct {
		max   int
		press func(*testing.T, *harness.Server, *harness.Conn)
	}{
		"max_connections": {3, func(t *testing.T, s *harness.Server, _ *harness.Conn) {
			for range 6 {
				harness.Dial(t, s.Addr)
			}
		}},
		"max_partitions": {2, func(t *testing.T, s *harness.Server, _ *harness.Conn) {
			_, err := kadm.NewClient(s.Kafka(t)).CreateTopics(harness.Context(t), 2, 1, nil, "a", "b")
			must(t, err)
		}},
		"max_groups": {1, func(_ *testing.T, _ *harness.Server, c *harness.Conn) {
			for i := range 3 {
				join(c, fmt.Sprint(i), 0)
			}
		}},
		"group_memory": {1 << 20, func(_ *testing.T, _ *harness.Server, c *harness.Conn) {
			for i := range 3 {
				join(c, fmt.Sprint(i), 200<<10)
			}
		}},
		"max_transactional_ids": {2, func(_ *testing.T, _ *harness.Server, c *harness.Conn) {
			for i := range 5 {
				initProducer(c, fmt.Sprint(i))
			}
		}},
		"max_producers": {100, func(_ *testing.T, _ *harness.Server, c *harness.Conn) {
			for id := range int64(103) {
				produceAs(c, nil, kafkawire.Producer{ID: id})
			}
		}},
		"max_aborted_transactions": {100, func(_ *testing.T, _ *harness.Server, c *harness.Conn) {
			id := "aborts"
			p := initProducer(c, id)
			for sequence := range int32(103) {
				c.Kafka(&kmsg.AddPartitionsToTxnRequest{
					TransactionalID: id, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch,
					Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "t", Partitions: []int32{0}}},
				})
				produceAs(c, &id, kafkawire.Producer{ID: p.ProducerID, Epoch: p.ProducerEpoch, BaseSequence: min(sequence, 100), Transactional: true})
				c.Kafka(&kmsg.EndTxnRequest{TransactionalID: id, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch})
			}
		}},
		"schema_memory": {10_000, func(t *testing.T, s *harness.Server, _ *harness.Conn) {
			for i := range 4 {
				schema := fmt.Sprintf(`{"schemaType": "JSON", "schema": "{\"title\": \"%d%s\"}"}`, i, strings.Repeat("x", 3000))
				request(t, http.MethodPost, fmt.Sprintf("http://%s/subjects/%d/versions", s.HTTPAddr, i), schema)
			}
		}},
	} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			s := harness.Start(t, harness.Options{Config: fmt.Sprintf("limits.%s = %d", key, tc.max)})
			c := harness.Dial(t, s.Addr)
			c.Kafka(&kmsg.MetadataRequest{Version: 9, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: new("t")}}})
			tc.press(t, s, c)

			label, line := fmt.Sprintf(`{limit="limits.%s"}`, key), `msg="refused at a limit" limit=limits.`+key
			var m map[string]float64
			harness.Eventually(t, "refusals", func() bool {
				m = s.Metrics(t)
				return m["sluice_limit_refusals_total"+label] >= 2 && strings.Contains(s.Log(), line)
			})
			if used, limit := m["sluice_limit_used"+label], m["sluice_limit_max"+label]; limit != float64(tc.max) || used <= 0 || used > limit {
				t.Errorf("%v of %v is used, and the limit is %d", used, limit, tc.max)
			}
		})
	}
}

func TestFullGroupMemoryDoesNotPassAsAFullGroup(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{Config: `limits.group_memory = "1MiB"`})
	c := harness.Dial(t, s.Addr)
	if first, second := join(c, "a", 250<<10), join(c, "b", 250<<10); first != 0 || second != kerr.PolicyViolation.Code {
		t.Errorf("the joins got the codes %d and %d", first, second)
	}
	req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	req.Version, req.Group, req.MemberID, req.RebalanceTimeoutMillis = 1, "c", "m", 1000
	req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	for i := range 1000 {
		req.SubscribedTopicNames = append(req.SubscribedTopicNames, fmt.Sprint("topic-", i))
	}
	resp := c.Kafka(req).(*kmsg.ConsumerGroupHeartbeatResponse)
	if resp.ErrorCode != kerr.PolicyViolation.Code || !strings.Contains(*resp.ErrorMessage, "limits.group_memory") {
		t.Errorf("the heartbeat got %+v", resp)
	}
}

func TestMetricsShowTheBuildAndOnlyLimitsThatTheManualLists(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/operations.md")
	must(t, err)
	_, scraped := harness.Start(t, harness.Options{}).Get(t, "/metrics")
	if !regexp.MustCompile(`sluice_build_info\{go="go.+",version=".+"\} 1`).MatchString(scraped) {
		t.Error("there is no build info")
	}
	limits := regexp.MustCompile(`sluice_limit_max\{limit="(.+)"\}`).FindAllStringSubmatch(scraped, -1)
	if len(limits) == 0 {
		t.Error("there are no limits")
	}
	for _, found := range limits {
		if !strings.Contains(string(manual), "`"+found[1]+"`") {
			t.Errorf("the manual lacks the limit %s", found[1])
		}
	}
}
