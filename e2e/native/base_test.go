package native

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/e2e/harness"
	wire "github.com/sluice/sluice/nativewire"
)

func at(partition uint32) wire.Option[uint32] { return wire.Some(partition) }

func TestTopics(t *testing.T) {
	s := start(t)
	c := harness.Dial(t, s.Addr)
	answers(t, c, &wire.CreateTopic{Name: "a"}, &wire.TopicCreated{Name: "a", Partitions: 1})
	answers(t, c, &wire.CreateTopic{Name: "__b", Partitions: at(2)}, &wire.TopicCreated{Name: "__b", Partitions: 2})
	answers(t, c, &wire.CreatePartitions{Topic: "a", NewPartitionCount: 3}, &wire.PartitionsCreated{Topic: "a", NewPartitionCount: 3})
	answers(t, c, &wire.GetMetadata{Topic: "a"}, &wire.Metadata{Name: "a", Partitions: 3})
	harness.Native[*wire.ProducerIDInitialized](c, &wire.InitProducerID{}) // This makes a topic of the gateway's own.
	answers(t, c, &wire.ListTopics{}, &wire.Topics{Topics: []string{"__b", "a"}})

	cluster := harness.Native[*wire.ClusterMetadata](c, &wire.GetClusterMetadata{Topics: []string{"__b", "missing", "bad name"}})
	equal(t, fmt.Sprintf("%s:%d", cluster.Brokers[0].Host, cluster.Brokers[0].Port), s.Addr)
	if len(cluster.Topics) != 1 || !cluster.Topics[0].IsInternal || len(cluster.Topics[0].Partitions) != 2 {
		t.Fatalf("got %+v", cluster.Topics)
	}
	answers(t, c, &wire.DeleteTopic{Name: "__b"}, &wire.TopicDeleted{})
	answers(t, c, &wire.ListTopics{}, &wire.Topics{Topics: []string{"a"}})
}

func TestRefusals(t *testing.T) {
	c := harness.Dial(t, start(t).Addr)
	harness.Native[*wire.TopicCreated](c, &wire.CreateTopic{Name: "t"})
	for _, row := range []struct {
		req  wire.Request
		want string
	}{
		{&wire.CreateTopic{Name: "t"}, "Topic 't' already exists"},
		{&wire.CreateTopic{Name: "a b"}, "INVALID_TOPIC_NAME: "},
		{&wire.CreateTopic{Name: "it exists"}, "INVALID_TOPIC_NAME: the request was refused"},
		{&wire.CreateTopic{Name: "n", Partitions: at(0)}, "INVALID_PARTITION_COUNT: "},
		{&wire.CreateTopic{Name: "n", Partitions: at(math.MaxUint32)}, "POLICY_VIOLATION: "},
		{&wire.CreatePartitions{Topic: "t", NewPartitionCount: 1}, "INVALID_PARTITIONS: "},
		{&wire.CreatePartitions{Topic: "x", NewPartitionCount: 2}, "UNKNOWN_TOPIC_OR_PARTITION: "},
		{&wire.DeleteTopic{Name: "x"}, "Topic not found: x"},
		{&wire.GetMetadata{Topic: "x"}, "Topic not found: x"},
		{&wire.Consume{Topic: "x", MaxMessages: 1}, "Topic not found: x"},
		{&wire.Consume{Topic: "t", Partition: 1}, "INVALID_PARTITION: "},
		{&wire.Consume{Topic: "__sluice_producers", MaxMessages: 1}, "INVALID_TOPIC_NAME: "},
		{&wire.Publish{Topic: "__sluice_producers"}, "INVALID_TOPIC_NAME: "},
		{&wire.Publish{Topic: "t", Partition: at(math.MaxUint32)}, "Partition not found: 4294967295"},
		{&wire.Publish{Topic: "t", Value: make([]byte, 2<<20)}, "MESSAGE_TOO_LARGE: "},
		{&wire.GetOffsetBounds{Topic: "x"}, "Topic not found: x"},
		{&wire.GetOffsetBounds{Topic: "t", Partition: 1}, "Partition 1 not found for topic 't'"},
		{&wire.GetOffsetForTimestamp{Topic: "x"}, "Topic not found: x"},
		{&wire.GetOffsetForTimestamp{Topic: "t", Partition: 1}, "INVALID_PARTITION: "},
		{&wire.CommitOffset{Topic: "t"}, "INVALID_CONSUMER_GROUP: "},
		{&wire.CommitOffset{ConsumerGroup: "g", Topic: "t", Partition: 1}, "UNKNOWN_TOPIC_OR_PARTITION: "},
		{&wire.CommitOffset{ConsumerGroup: "g", Topic: "t", Offset: math.MaxUint64}, "OFFSET_OUT_OF_RANGE: "},
		{&wire.GetOffset{ConsumerGroup: strings.Repeat("g", 1<<15), Topic: "t"}, "INVALID_CONSUMER_GROUP: "},
		{&wire.GetOffset{ConsumerGroup: "g", Topic: "Not Found"}, "INVALID_TOPIC_NAME: the request was refused"},
		{&wire.DescribeGroup{}, "INVALID_GROUP_ID: "},
		{&wire.DescribeGroup{ConsumerGroup: "x"}, "Consumer group 'x' not found"},
		{&wire.DeleteGroup{ConsumerGroup: "x"}, "Consumer group 'x' not found"},
		{&wire.DeleteRecords{Topic: "x"}, "UNKNOWN_TOPIC_OR_PARTITION: "},
		{&wire.AlterTopicConfig{Topic: "x"}, "UNKNOWN_TOPIC_OR_PARTITION: "},
		{&wire.AlterTopicConfig{Topic: "t", Configs: []wire.TopicConfigEntry{{Key: "colour"}}}, "INVALID_CONFIG: "},
		{&wire.IdempotentPublish{Topic: "t", ProducerID: 5}, "UNKNOWN_PRODUCER_ID: "},
		{&wire.PublishBatch{Topic: "t", Durability: 4, Records: make([]wire.NewRecord, 1)}, "INVALID_REQUEST: malformed message: PublishBatch: unknown durability byte 4"},
		{&wire.PublishBatch{Topic: "t", Durability: wire.Sync}, "INVALID_REQUEST: "},
		{&wire.Read{Positions: []wire.Position{{Topic: "t"}, {Topic: "t"}}}, "INVALID_PARTITION: "},
		{&wire.InitProducer{TransactionalID: wire.Some("__sluice_producer_1"), TimeoutMs: 1000}, "INVALID_TXN_ID: "},
		{&wire.Hello{}, "UNSUPPORTED: "},
	} {
		refuses(t, c, row.req, row.want)
	}
	answers(t, c, &wire.ListTopics{}, &wire.Topics{Topics: []string{"t"}})
	answers(t, c, &wire.Hello{Version: 9}, &wire.Welcome{Version: 1, MaxRequestBytes: 10 << 20})
	refuses(t, c, &wire.GetMetadata{Topic: "x"}, "UNKNOWN_TOPIC_OR_PARTITION: Topic not found: x")
}

func TestEveryRequestWithEmptyFieldsGetsAnAnswer(t *testing.T) {
	c := harness.Dial(t, start(t).Addr)
	for _, req := range wire.Requests() {
		c.Send(wire.AppendRequest(nil, req))
		if refusal, ok := c.ReadNative().(*wire.Error); ok && strings.HasPrefix(refusal.Message, "UNKNOWN_SERVER_ERROR") {
			t.Errorf("%s: %s", wire.RequestName(req), refusal.Message)
		}
	}
}

func TestPublishAndConsume(t *testing.T) {
	c := harness.Dial(t, start(t).Addr)
	before, large := time.Now().UnixMilli(), bytes.Repeat([]byte{7}, 1<<20)
	answers(t, c, &wire.Publish{Topic: "t", Value: []byte("a")}, &wire.Published{})
	answers(t, c, &wire.Publish{Topic: "t", Key: []byte{}, Value: large}, &wire.Published{Offset: 1})
	answers(t, c, &wire.Publish{Topic: "t", Key: []byte("k")}, &wire.Published{Offset: 2})

	read := func(offset, limit uint64) []wire.MessageData {
		return harness.Native[*wire.Messages](c, &wire.Consume{Topic: "t", Offset: offset, MaxMessages: limit}).Messages
	}
	all := read(0, math.MaxUint64)
	if len(all) != 3 || all[0].Key != nil || all[1].Key == nil || !bytes.Equal(all[1].Value, large) || all[0].Timestamp < before {
		t.Fatalf("got %d records, starting with %+v", len(all), all[0])
	}
	equal(t, []int{len(read(0, 0)), len(read(1, 1)), len(read(3, 5)), len(read(math.MaxUint64, 5))}, []int{0, 1, 0, 0})
	answers(t, c, &wire.GetOffsetForTimestamp{Topic: "t", TimestampMs: -1}, &wire.OffsetForTimestamp{Offset: wire.Some(uint64(0))})
	answers(t, c, &wire.GetOffsetForTimestamp{Topic: "t", TimestampMs: all[2].Timestamp + 1}, &wire.OffsetForTimestamp{})

	trim := func(partition uint32, offset uint64) wire.DeleteRecordsResult {
		req := &wire.DeleteRecords{Topic: "t", PartitionOffsets: []wire.PartitionOffset{{Partition: partition, Offset: offset}}}
		result := harness.Native[*wire.RecordsDeleted](c, req).Results[0]
		result.Error.Value, _, _ = strings.Cut(result.Error.Value, ":")
		return result
	}
	equal(t, trim(0, 2), wire.DeleteRecordsResult{LowWatermark: 2})
	equal(t, trim(0, math.MaxUint64), wire.DeleteRecordsResult{LowWatermark: 2, Error: wire.Some("OFFSET_OUT_OF_RANGE")})
	equal(t, trim(5, 0), wire.DeleteRecordsResult{Partition: 5, Error: wire.Some("UNKNOWN_TOPIC_OR_PARTITION")})
	answers(t, c, &wire.GetOffsetBounds{Topic: "t"}, &wire.OffsetBounds{Earliest: 2, Latest: 3})
	equal(t, read(0, 5), all[2:])
}

func TestKeysGoWhereKafkaClientsPutThem(t *testing.T) {
	s := start(t)
	s.CreateTopic(t, "t", 3)
	c, kafka := harness.Dial(t, s.Addr), kgo.StickyKeyPartitioner(nil).ForTopic("t")
	for _, partitions := range []int{3, 7} {
		for n := range 12 {
			key := []byte("abcdefghijkl"[:n])
			got := harness.Native[*wire.Published](c, &wire.Publish{Topic: "t", Key: key})
			equal(t, int(got.Partition), kafka.Partition(&kgo.Record{Key: key}, partitions))
		}
		_, err := kadm.NewClient(s.Kafka(t)).UpdatePartitions(harness.Context(t), 7, "t")
		check(t, err)
	}
}

func TestPipelinedPublishesKeepTheirOrderIntoATopicThatWasDeleted(t *testing.T) {
	s := start(t)
	c := harness.Dial(t, s.Addr)
	for range 3 {
		var frames []byte
		for _, v := range numbers(0, 300) {
			frames = wire.AppendRequest(frames, &wire.Publish{Topic: "t", Partition: at(0), Value: []byte(v)})
		}
		c.Send(frames)
		for offset := range uint64(300) {
			equal(t, c.ReadNative(), wire.Response(&wire.Published{Offset: offset}))
		}
		equal(t, consumed(c, "t", 0), numbers(0, 300))
		_, err := kadm.NewClient(s.Kafka(t)).DeleteTopic(harness.Context(t), "t")
		check(t, err)
	}
}

func TestPublishWithoutAutoCreation(t *testing.T) {
	c := harness.Dial(t, start(t, "SLUICE_TOPICS_AUTO_CREATE=false").Addr)
	refuses(t, c, &wire.Publish{Topic: "t"}, "Topic not found: t")
}

func TestGroupOffsets(t *testing.T) {
	s := start(t)
	s.CreateTopic(t, "t", 2)
	c := harness.Dial(t, s.Addr)
	answers(t, c, &wire.GetOffset{ConsumerGroup: "g", Topic: "missing"}, &wire.Offset{})
	for _, offset := range []uint64{9, 0} {
		answers(t, c, &wire.CommitOffset{ConsumerGroup: "g", Topic: "t", Partition: 1, Offset: offset}, &wire.OffsetCommitted{})
		answers(t, c, &wire.GetOffset{ConsumerGroup: "g", Topic: "t", Partition: 1}, &wire.Offset{Offset: wire.Some(offset)})
	}
	answers(t, c, &wire.ListGroups{}, &wire.Groups{Groups: []string{"g"}})
	answers(t, c, &wire.DescribeGroup{ConsumerGroup: "g"}, &wire.GroupDescription{ConsumerGroup: "g", Offsets: map[string]map[uint32]uint64{"t": {1: 0}}})

	beat := &wire.GroupHeartbeat{Group: "g", Member: wire.Member{MemberID: "m"}, RebalanceTimeoutMs: 1000, Topics: []string{"t"}}
	harness.Native[*wire.GroupAssigned](c, beat)
	refuses(t, c, &wire.CommitOffset{ConsumerGroup: "g", Topic: "t"}, "NON_EMPTY_GROUP: ")
	refuses(t, c, &wire.DeleteOffset{Group: "g", Topic: "t", Partition: 1}, "NON_EMPTY_GROUP: ")
	refuses(t, c, &wire.DeleteGroup{ConsumerGroup: "g"}, "NON_EMPTY_GROUP: ")
	beat.Member.MemberEpoch = -1
	harness.Native[*wire.GroupAssigned](c, beat)
	answers(t, c, &wire.DeleteGroup{ConsumerGroup: "g"}, &wire.GroupDeleted{})
	answers(t, c, &wire.GetOffset{ConsumerGroup: "g", Topic: "t", Partition: 1}, &wire.Offset{})
}

func TestTopicSettings(t *testing.T) {
	s := start(t)
	s.CreateTopic(t, "t", 1)
	c := harness.Dial(t, s.Addr)
	describe := func() map[string]wire.TopicConfigValue {
		return harness.Native[*wire.TopicConfigsDescribed](c, &wire.DescribeTopicConfigs{Topics: []string{"missing", "t"}}).Configs[0].Configs
	}
	defaults, setAll := describe(), &wire.AlterTopicConfig{Topic: "t"}
	for key, value := range map[string]string{
		"retention.ms": "604800000", "retention.bytes": "-1", "max.message.bytes": "1114112", "segment.bytes": "1073741824",
		"segment.ms": "604800000", "min.insync.replicas": "1", "cleanup.policy": "delete", "compression.type": "producer",
	} {
		equal(t, defaults[key], wire.TopicConfigValue{Value: value, IsDefault: true})
		setAll.Configs = append(setAll.Configs, wire.TopicConfigEntry{Key: key, Value: wire.Some(value)})
	}
	answers(t, c, setAll, &wire.TopicConfigAltered{Topic: "t", ChangedCount: 8})
	equal(t, describe(), defaults)

	entries := []wire.TopicConfigEntry{{Key: "compression.type", Value: wire.Some("None")}, {Key: "retention.ms", Value: wire.Some("soon")}}
	refuses(t, c, &wire.AlterTopicConfig{Topic: "t", Configs: entries}, "INVALID_CONFIG: ")
	equal(t, describe(), defaults)
	harness.Native[*wire.TopicConfigAltered](c, &wire.AlterTopicConfig{Topic: "t", Configs: entries[:1]})
	equal(t, describe()["compression.type"], wire.TopicConfigValue{Value: "uncompressed"})
	harness.Native[*wire.TopicConfigAltered](c, &wire.AlterTopicConfig{Topic: "t", Configs: []wire.TopicConfigEntry{{Key: "compression.type"}}})
	equal(t, describe(), defaults)
}
