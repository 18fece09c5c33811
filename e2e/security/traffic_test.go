package security

import (
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/nativewire"
)

func TestTrafficIsCountedByTopicAndUser(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.createTopics("orders", "closed")
	s.addUser("kafka", onTopic(all, "orders"), onTopic(all, "missing"))
	s.addUser("native", onTopic(all, "orders"))
	value := make([]byte, 100<<10)

	// This client names topics by their ids.
	kafka := s.Kafka(t, as("kafka"), kgo.ConsumeTopics("orders"), kgo.ProducerBatchCompression(kgo.NoCompression()))
	check(t, kafka.ProduceSync(harness.Context(t), &kgo.Record{Topic: "orders", Value: value}, &kgo.Record{Topic: "orders"}).FirstErr())
	native := s.native("native")
	harness.Native[*nativewire.Published](native, &nativewire.Publish{Topic: "orders", Value: value})
	harness.Native[*nativewire.Messages](native, &nativewire.Consume{Topic: "orders", MaxMessages: 1000})
	harness.Poll(t, kafka, 3)
	for _, refused := range []string{"closed", "missing"} {
		if code, _ := produce(s.bareKafka("kafka"), refused, 10); code == 0 {
			t.Fatalf("a write to %s was taken", refused)
		}
	}

	scrape := func(user string) (int, string) {
		return get(t, "http://"+s.HTTPAddr+"/metrics", nil, func(r *http.Request) { r.SetBasicAuth(user, password(user)) })
	}
	_, scraped := scrape("admin")
	m := harness.ParseMetrics(t, scraped)
	stored := m[`sluice_topic_stored_bytes{topic="orders"}`]
	equal(t, stored > float64(2*len(value)), true)
	equal(t, m[`sluice_topic_produced_bytes_total{topic="orders"}`], stored)
	equal(t, m[`sluice_topic_produced_records_total{topic="orders"}`], 3.0)
	equal(t, m[`sluice_topic_fetched_bytes_total{topic="orders"}`], 2*stored)
	equal(t, m[`sluice_user_produced_bytes_total{user="kafka"}`]+m[`sluice_user_produced_bytes_total{user="native"}`], stored)
	equal(t, m[`sluice_user_produced_records_total{user="native"}`], 1.0)
	equal(t, m[`sluice_user_fetched_bytes_total{user="kafka"}`], stored)
	equal(t, m[`sluice_user_fetched_bytes_total{user="native"}`], stored)
	for _, unwanted := range []string{`_total{topic="closed"}`, `topic="missing"`, "__sluice"} {
		if strings.Contains(scraped, unwanted) {
			t.Errorf("the metrics have %s", unwanted)
		}
	}
	if status, answer := scrape("kafka"); status != http.StatusForbidden || strings.Contains(answer, "orders") {
		t.Errorf("a tenant got %d: %.200s", status, answer)
	}
}
