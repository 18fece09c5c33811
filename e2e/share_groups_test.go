package e2e

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

// startShareGroupAtZero makes the share group "g", which reads the topic "t" from its start.
func startShareGroupAtZero(t *testing.T, s *harness.Server) {
	t.Helper()
	resp := askOnce[*kmsg.AlterShareGroupOffsetsResponse](t, s, &kmsg.AlterShareGroupOffsetsRequest{
		GroupID: "g", Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{{Topic: "t", Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{}}}},
	})
	if resp.ErrorCode != 0 || resp.Topics[0].Partitions[0].ErrorCode != 0 {
		t.Fatalf("%+v", resp)
	}
}

// workOff has a new worker accept so many records, and returns their keys.
func workOff(t *testing.T, s *harness.Server, count int) (keys string) {
	t.Helper()
	worker := s.Kafka(t, kgo.ShareGroup("g"), kgo.ConsumeTopics("t"))
	defer worker.Close()
	for count > 0 {
		fetches := worker.PollFetches(harness.Context(t))
		if err := fetches.Err(); err != nil {
			t.Fatalf("after %q: %v", keys, err)
		}
		for r := range fetches.RecordsAll() {
			keys += string(r.Key)
			count--
			r.Ack(kgo.AckAccept)
		}
	}
	if err := worker.FlushAcks(harness.Context(t)); err != nil {
		t.Fatal(err)
	}
	return keys
}

func shareLag(t *testing.T, s *harness.Server) int64 {
	req := &kmsg.DescribeShareGroupOffsetsRequest{Version: 1, Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: "g"}}}
	return askOnce[*kmsg.DescribeShareGroupOffsetsResponse](t, s, req).Groups[0].Topics[0].Partitions[0].Lag
}

func TestShareGroupPassesWhatCompactionRemoved(t *testing.T) {
	t.Parallel()
	s := startCompacting(t)
	startShareGroupAtZero(t, s)
	for _, keys := range []string{"a b c", "b d", "b d", "e c"} {
		putKeys(t, s, 0, keys)
	}
	harness.Eventually(t, "compaction", func() bool {
		return len(harness.Poll(t, s.Kafka(t, kgo.ConsumeTopics("t")), 5)) == 5
	})
	if got := workOff(t, s, 5); got != "abdec" {
		t.Errorf("the worker got %q", got)
	}
	harness.Eventually(t, "no lag", func() bool { return shareLag(t, s) == 0 })
}

func TestShareGroupCrossesTheGapOfARestore(t *testing.T) {
	t.Parallel()
	s := startWithTopic(t)
	startShareGroupAtZero(t, s)
	putKeys(t, s, 0, "a")
	workOff(t, s, 1)
	putKeys(t, s, 0, "b c")
	backup := s.Backup(t)
	workOff(t, s, 2)
	s.Restore(t, backup)
	putKeys(t, s, 0, "d")
	if lag := shareLag(t, s); lag != 3 {
		t.Errorf("the lag is %d", lag)
	}
	if got := workOff(t, s, 3); got != "bcd" {
		t.Errorf("the worker got %q", got)
	}
	if lag := shareLag(t, s); lag != 0 {
		t.Errorf("the lag is %d at the end", lag)
	}
}

func TestConsumeSaysThatItsGroupIsAShareGroup(t *testing.T) {
	t.Parallel()
	s := startWithTopic(t)
	startShareGroupAtZero(t, s)
	putKeys(t, s, 0, "a")
	out := harness.Run(t, s.Command(t, nil, "consume", "t", "--group", "g"), "")
	if out.Code == 0 || !strings.Contains(out.Stderr, "share group") {
		t.Errorf("%+v", out)
	}
}
