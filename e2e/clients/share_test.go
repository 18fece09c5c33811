//go:build interop

package clients

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
)

// shareClients have share consumers.
var shareClients = []client{
	{name: "java-4.4", install: javaShare},
	{name: "confluent-kafka", install: confluentKafka},
}

func javaShare(t *testing.T) []string {
	files := sources(t, "java")
	maps.Copy(files, sources(t, "java-share"))
	return javaDriver(t, oracle.Version, "ShareDriver", files)
}

// configureQueue has the scenario's group start at the earliest record, and sets more configs.
func (s *scenario) configureQueue(configs map[string]string) {
	all := map[string]string{"share.auto.offset.reset": "earliest"}
	maps.Copy(all, configs)
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: s.topic}
	for name, value := range all {
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: &value})
	}
	req := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
	resp, err := req.RequestWith(harness.Context(s), s.kafka())
	check(s.T, err)
	check(s.T, kerr.ErrorForCode(resp.Resources[0].ErrorCode))
}

// delivered is what the drivers print for the first so many deliveries of records.
func delivered(times int, records []string) (lines []string) {
	for count := 1; count <= times; count++ {
		for _, record := range records {
			lines = append(lines, fmt.Sprint(count, " ", record))
		}
	}
	return lines
}

// workers waits until the share group has so many members, each with partitions.
func (s *scenario) workers(want int) {
	s.Helper()
	becomes(s.T, "the number of members with partitions", want, func() (got int) {
		described, err := s.admin.DescribeShareGroups(harness.Context(s), s.topic)
		check(s.T, err)
		for _, member := range described[s.topic].Members {
			if len(member.Assignment[s.topic]) == 0 {
				return -1
			}
			got++
		}
		return got
	})
}

// finished waits until the share group has no lag.
func (s *scenario) finished() {
	s.Helper()
	client := s.kafka()
	req := &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: s.topic}}}
	becomes(s.T, "the lags", make([]int64, len(codecs)), func() (lags []int64) {
		resp, err := req.RequestWith(harness.Context(s), client)
		check(s.T, err)
		for _, t := range resp.Groups[0].Topics {
			for _, p := range t.Partitions {
				lags = append(lags, p.Lag)
			}
		}
		return lags
	})
}

// queue has members of a share group come and go. Each record must be delivered once.
func (s *scenario) queue() {
	s.configureQueue(nil)
	want := delivered(1, s.write("alone"))
	first := s.start("work", s.topic)
	s.expect(want, first)
	s.finished()

	second := s.start("work", s.topic)
	s.workers(2)
	want = append(want, delivered(1, s.write("shared"))...)
	s.expect(want, first, second)
	s.finished()

	first.stop()
	s.workers(1)
	want = append(want, delivered(1, s.write("inherited"))...)
	s.expect(want, first, second)
	s.finished()
	second.stop()
	s.workers(0)
	s.expect(want, first, second)
}

// verdicts has a worker accept, release and reject records, among a transaction's aborted record and marker.
func (s *scenario) verdicts() {
	const limit = 3
	deadLetters := "dlq." + s.topic
	_, err := s.admin.CreateTopic(harness.Context(s), 1, 1, map[string]*string{"errors.deadletterqueue.group.enable": new("true")}, deadLetters)
	check(s.T, err)
	s.configureQueue(map[string]string{
		"share.delivery.count.limit": fmt.Sprint(limit), "share.isolation.level": "read_committed",
		"errors.deadletterqueue.topic.name": deadLetters, "errors.deadletterqueue.copy.record.enable": "true",
	})
	want := slices.Concat(delivered(1, s.write("good")), delivered(2, s.write("flaky")))
	s.abort("aborted")
	want = slices.Concat(want, delivered(1, s.write("bad")), delivered(limit, s.write("poison")), delivered(1, s.write("slow")))

	worker := s.start("judge", s.topic)
	s.expect(want, worker)
	var dead []string
	for _, r := range harness.Poll(s, s.kafka(kgo.ConsumeTopics(deadLetters)), 2*len(codecs)) {
		dead = append(dead, string(r.Key))
	}
	sameLines(s.T, "dead letters", dead, slices.Repeat([]string{"bad", "poison"}, len(codecs)))
	sameLines(s.T, "delivered", worker.stop(), want)
}
