package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

func commitTo(t *testing.T, c *kgo.Client, group, topic string, offset int64) {
	t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	if err := kadm.NewClient(c).CommitAllOffsets(harness.Context(t), group, offsets); err != nil {
		t.Fatal(err)
	}
}

func wantShown(t *testing.T, c *kgo.Client, want ...string) {
	t.Helper()
	if got := harness.ShownGroups(t, c); strings.Join(got, "\n") != strings.Join(want, "\n") {
		t.Fatalf("the offsets topic has %q, not %q", got, want)
	}
}

func TestTheOffsetsTopicShowsCommitsAndTheirEnds(t *testing.T) {
	t.Parallel()
	s, ctx := harness.Start(t, harness.Options{}), harness.Context(t)
	s.CreateTopic(t, "a", 1)
	s.CreateTopic(t, "b", 1)
	c := s.Kafka(t)
	admin := kadm.NewClient(c)
	commitTo(t, c, "g", "a", 1)
	commitTo(t, c, "g", "a", 2)
	commitTo(t, c, "g", "b", 3)
	commitTo(t, c, "h", "a", 4)
	commitTo(t, c, "i", "a", 5)
	_, err1 := admin.DeleteOffsets(ctx, "g", kadm.TopicsSet{"a": {0: {}}})
	_, err2 := admin.DeleteTopic(ctx, "b")
	_, err3 := admin.DeleteGroup(ctx, "h")
	if err := errors.Join(err1, err2, err3); err != nil {
		t.Fatal(err)
	}
	history := []string{"g a/0 1", "g a/0 2", "g b/0 3", "h a/0 4", "i a/0 5", "g a/0 gone", "g b/0 gone", "h a/0 gone", "h gone"}
	wantShown(t, c, history...)
	s.Crash(t)
	c = s.Kafka(t)
	admin = kadm.NewClient(c)
	wantShown(t, c, history...)

	// The topic is only a view. It can be made anew, and follows Kafka's choice of partitions.
	_, err1 = admin.DeleteTopic(ctx, "__consumer_offsets")
	s.CreateTopic(t, "__consumer_offsets", 50)
	c = s.Kafka(t)
	wantShown(t, c, "i a/0 5")
	ends, err2 := kadm.NewClient(c).ListEndOffsets(ctx, "__consumer_offsets")
	if end, _ := ends.Lookup("__consumer_offsets", 'i'%50); end.Offset != 1 {
		t.Fatal(end, err1, err2)
	}
}

func TestTheOffsetsTopicShowsOnlyCommittedTransactions(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{})
	s.CreateTopic(t, "a", 1)
	c := s.Kafka(t)
	commitTo(t, c, "g", "a", 1)
	conn := harness.Dial(t, s.Addr)
	id := conn.Kafka(&kmsg.InitProducerIDRequest{TransactionalID: new("x"), TransactionTimeoutMillis: 60_000}).(*kmsg.InitProducerIDResponse)
	for i, commit := range []bool{false, true} {
		conn.Kafka(&kmsg.AddOffsetsToTxnRequest{TransactionalID: "x", ProducerID: id.ProducerID, Group: "g"})
		conn.Kafka(&kmsg.TxnOffsetCommitRequest{TransactionalID: "x", ProducerID: id.ProducerID, Group: "g", Topics: []kmsg.TxnOffsetCommitRequestTopic{
			{Topic: "a", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: int64(2 + i)}}},
		}})
		wantShown(t, c, "g a/0 1")
		conn.Kafka(&kmsg.EndTxnRequest{TransactionalID: "x", ProducerID: id.ProducerID, Commit: commit})
	}
	wantShown(t, c, "g a/0 1", "g a/0 3")
}

func TestTheOffsetsTopicFollowsARestoreAndExpiry(t *testing.T) {
	t.Parallel()
	s, ctx := harness.Start(t, harness.Options{}), harness.Context(t)
	s.CreateTopic(t, "a", 1)
	c := s.Kafka(t)
	commitTo(t, c, "g", "a", 0)
	backup := s.Backup(t)
	commitTo(t, c, "lost", "a", 0)
	s.Restore(t, backup)
	c = s.Kafka(t)
	moved, err := kadm.NewClient(c).FetchOffsets(ctx, "g")
	if err != nil || moved["a"][0].At == 0 {
		t.Fatal(moved, err)
	}
	wantShown(t, c, "g a/0 0", fmt.Sprint("g a/0 ", moved["a"][0].At))

	brief := harness.Start(t, harness.Options{Env: []string{"SLUICE_GROUPS_OFFSET_RETENTION=1s"}})
	brief.CreateTopic(t, "a", 1)
	c = brief.Kafka(t)
	commitTo(t, c, "g", "a", 7)
	harness.Eventually(t, "the offset to expire", func() bool { return len(harness.ShownGroups(t, c)) > 1 })
	wantShown(t, c, "g a/0 7", "g a/0 gone", "g gone")
}

func TestTheOffsetsTopicIsCompacted(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{Env: []string{"SLUICE_STORAGE_RETENTION_INTERVAL=100ms"}})
	s.CreateTopic(t, "a", 500)
	conn, c := harness.Dial(t, s.Addr), s.Kafka(t)
	const commits = 10 // Each has 2 MB of metadata.
	for offset := range int64(commits) {
		conn.Kafka(wideCommit(500, offset, strings.Repeat("m", 4000)))
	}
	var shown []string
	harness.Eventually(t, "compaction", func() bool {
		shown = harness.ShownGroups(t, c)
		return shown[0] != "g a/0 0"
	})
	if last := shown[len(shown)-1]; last != "g a/499 9" {
		t.Fatal(last)
	}
}

func TestABurstOfCommitsIsShownByItsLatestOffsets(t *testing.T) {
	t.Parallel()
	const partitions, commits = 2500, 20
	s := harness.Start(t, harness.Options{})
	s.CreateTopic(t, "a", partitions)
	conn, c := harness.Dial(t, s.Addr), s.Kafka(t)
	conn.Kafka(wideCommit(partitions, 0, ""))
	if shown := harness.ShownGroups(t, c); len(shown) != partitions {
		t.Fatalf("%d offsets are shown", len(shown))
	}
	for offset := range int64(commits) {
		conn.Kafka(wideCommit(partitions, 1+offset, ""))
	}
	shown := harness.ShownGroups(t, c)
	for p, last := range shown[len(shown)-partitions:] {
		if last != fmt.Sprintf("g a/%d %d", p, commits) {
			t.Fatalf("the topic has %s near its end", last)
		}
	}
}

func wideCommit(partitions int32, offset int64, metadata string) *kmsg.OffsetCommitRequest {
	topic := kmsg.OffsetCommitRequestTopic{Topic: "a"}
	for p := range partitions {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: p, Offset: offset, Metadata: &metadata})
	}
	return &kmsg.OffsetCommitRequest{Version: 8, Group: "g", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{topic}}
}
