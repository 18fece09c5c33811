package harness

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/offsetstopic"
)

// ShownGroups reads all of __consumer_offsets, and describes each record as DescribeShown does.
func ShownGroups(t testing.TB, c *kgo.Client) (shown []string) {
	t.Helper()
	ctx := Context(t)
	topics, err := kadm.NewClient(c).Metadata(ctx, offsetstopic.Name)
	topic := topics.Topics[offsetstopic.Name]
	if err != nil || topic.Err != nil {
		t.Fatal(err, topic.Err)
	}
	starts, err := kadm.NewClient(c).ListStartOffsets(ctx, topic.Topic)
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range topic.Partitions.Sorted() {
		start := starts[topic.Topic][p.Partition].Offset
		for offset, end := start, start+1; offset < end; {
			req, asked := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
			asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = p.Partition, offset, 8<<20
			req.Topics = []kmsg.FetchRequestTopic{{Topic: topic.Topic, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
			resp, err := req.RequestWith(ctx, c.Broker(int(p.Leader)))
			if err != nil {
				t.Fatal(err)
			}
			answer := &resp.Topics[0].Partitions[0]
			fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: offset}, answer, kgo.DefaultDecompressor(), nil)
			if fetched.Err != nil {
				t.Fatal(fetched.Err)
			}
			for _, r := range fetched.Records {
				shown = append(shown, DescribeShown(r.Key, r.Value))
			}
			offset, end = next, answer.HighWatermark
		}
	}
	return shown
}

// DescribeShown gives an offset as "group topic/partition offset", a classic group as "group
// protocol-type generation [the first member's topics]", and other records as "group kind N".
// A tombstone has "gone" in place of the value.
func DescribeShown(key, value []byte) string {
	var at kmsg.OffsetCommitKey
	var commit kmsg.OffsetCommitValue
	var classic kmsg.GroupMetadataValue
	kind, name, _ := offsetstopic.ParseKey(key)
	switch {
	case kind <= offsetstopic.Offset && at.ReadFrom(key) == nil:
		name += fmt.Sprintf(" %s/%d", at.Topic, at.Partition)
	case kind != offsetstopic.ClassicGroup:
		name += fmt.Sprint(" kind ", kind)
	}
	switch {
	case value == nil:
		return name + " gone"
	case kind <= offsetstopic.Offset && commit.ReadFrom(value) == nil:
		return fmt.Sprint(name, " ", commit.Offset)
	case kind == offsetstopic.ClassicGroup && classic.ReadFrom(value) == nil:
		var subscription kmsg.ConsumerMemberMetadata
		if len(classic.Members) > 0 {
			_ = subscription.ReadFrom(classic.Members[0].Subscription) // Another protocol's has no topics.
		}
		return fmt.Sprintf("%s %s %d %v", name, classic.ProtocolType, classic.Generation, subscription.Topics)
	}
	return name
}
