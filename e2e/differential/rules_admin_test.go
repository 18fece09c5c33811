package differential

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

// configOf returns a config's value and source.
func configOf(c *Conversation, r resource, name string) []any {
	described := Peek(c.Conn, 4, describeConfigsRequest(r, name)).Resources[0]
	expect(c, []any{described.ErrorCode, len(described.Configs)}, []any{0, 1})
	return []any{*described.Configs[0].Value, described.Configs[0].Source}
}

func setConfigs(c *Conversation, r resource, configs ...string) kmsg.IncrementalAlterConfigsResponseResource {
	return Peek(c.Conn, 1, editConfigsRequest(r, opSet, configs...)).Resources[0]
}

func TestRuleWhatStreamsAndConnectCreate(t *testing.T) {
	check(t, func(c *Conversation) {
		created := Peek(c.Conn, 7, createRequest(newTopic(c.Name("changelog"), 1, -1, "cleanup.policy=compact,delete",
			"message.timestamp.type=CreateTime", "segment.bytes=52428800", "retention.ms=-1", "min.compaction.lag.ms=1000"))).Topics[0]
		expect(c, created.ErrorCode, 0)
		t := topic{created.Topic, created.TopicID}
		produce(c, t, 0, plainBatch(c, 3))
		expect(c, Peek(c.Conn, 2, deleteRecordsRequest(t, 0, 2)).Topics[0].Partitions[0].LowWatermark, 2)

		t = createTopic(c, "connect-configs", 1, "cleanup.policy=compact")
		expect(c, configOf(c, t.resource(), "cleanup.policy"), []any{"compact", kmsg.ConfigSourceDynamicTopicConfig})
		expect(c, len(Peek(c.Conn, 0, kmsg.NewPtrDescribeClusterRequest()).ClusterID), 22)
	})
}

func TestRuleReplicationIsRefusedUnlessAccepted(t *testing.T) {
	create := func(c *Conversation) kmsg.CreateTopicsResponseTopic {
		return Peek(c.Conn, 7, createRequest(newTopic(c.Name("t"), 1, 3, "min.insync.replicas=2"))).Topics[0]
	}
	t.Run("refused", func(t *testing.T) {
		check(t, func(c *Conversation) {
			refused := create(c)
			expect(c, refused.ErrorCode, kerr.InvalidReplicationFactor)
			expect(c, strings.Contains(*refused.ErrorMessage, "topics.accept_replication"), true)
		})
	})
	t.Run("accepted", func(t *testing.T) {
		checkAlone(t, harness.Options{Config: "[topics]\naccept_replication = true\n"}, func(c *Conversation, _ func()) {
			created := create(c)
			expect(c, []any{created.ErrorCode, created.ReplicationFactor}, []any{0, 1})
			expect(c, produce(c, topic{created.Topic, created.TopicID}, 0, plainBatch(c, 1)).ErrorCode, 0)
		})
	})
}

func TestRuleWhatConsolesRead(t *testing.T) {
	check(t, func(c *Conversation) {
		expect(c, configOf(c, thisBroker, "delete.topic.enable"), []any{"true", kmsg.ConfigSourceDefaultConfig})
		expect(c, Peek(c.Conn, 2, describeACLs(aclsOf("nobody"))).ErrorCode == kerr.SecurityDisabled.Code, !*logins)
		features := Peek(c.Conn, 3, &kmsg.ApiVersionsRequest{ClientSoftwareName: "a", ClientSoftwareVersion: "1"}).FinalizedFeatures
		expect(c, slices.ContainsFunc(features, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool { return f.Name == "metadata.version" }), true)

		t, batch := createTopic(c, "t", 1), plainBatch(c, 3)
		produce(c, t, 0, batch)
		dir := Peek(c.Conn, 4, &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: t.name, Partitions: []int32{0}}}}).Dirs[0]
		expect(c, dir.Topics[0].Partitions[0].Size, len(batch))
		expect(c, 0 < dir.UsableBytes && dir.UsableBytes <= dir.TotalBytes, true)
		expect(c, configOf(c, thisBroker, "log.dirs")[0], dir.Dir)
	})
}

func TestRuleAdministrationOutlivesACrash(t *testing.T) {
	checkAlone(t, harness.Options{Config: "[topics.defaults]\n\"segment.ms\" = \"90000\"\n\"retention.bytes\" = \"5000000\"\n"}, func(c *Conversation, crash func()) {
		t, group := filled(c, "t", 1), groupResource("g")
		expect(c, setConfigs(c, allBrokers, "message.max.bytes=500", "log.retention.bytes=6000000", "group.consumer.assignment.interval.ms=0").ErrorCode, 0)
		expect(c, setConfigs(c, thisBroker, "message.max.bytes=1000").ErrorCode, 0)
		expect(c, setConfigs(c, t.resource(), "retention.ms=-1").ErrorCode, 0)
		expect(c, setConfigs(c, group, "consumer.heartbeat.interval.ms=7000").ErrorCode, 0)
		expect(c, Peek(c.Conn, 3, growRequest(grow(t, 2))).Topics[0].ErrorCode, 0)
		Peek(c.Conn, 2, deleteRecordsRequest(t, 0, 4))
		for member := range 2 {
			expect(c, configOf(c, t.resource(), "retention.ms"), []any{-1, kmsg.ConfigSourceDynamicTopicConfig})
			expect(c, configOf(c, t.resource(), "max.message.bytes"), []any{1000, kmsg.ConfigSourceDynamicBrokerConfig})
			expect(c, configOf(c, t.resource(), "retention.bytes"), []any{6000000, kmsg.ConfigSourceDynamicDefaultBrokerConfig})
			expect(c, configOf(c, t.resource(), "segment.ms"), []any{90000, kmsg.ConfigSourceStaticBrokerConfig})
			expect(c, configOf(c, group, "consumer.assignment.interval.ms"), []any{0, kmsg.ConfigSourceDynamicDefaultBrokerConfig})
			expect(c, produce(c, t, 1, sized(c, 800)).ErrorCode, 0)
			expect(c, produce(c, t, 1, sized(c, 1000)).ErrorCode, kerr.MessageTooLarge)
			expect(c, offsetAndTime(c, t, -2), []int64{4, -1})

			join := kmsg.NewPtrConsumerGroupHeartbeatRequest()
			join.Group, join.MemberID, join.RebalanceTimeoutMillis = group.name, fmt.Sprint(member), 60_000
			join.SubscribedTopicNames, join.Topics = []string{t.name}, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
			expect(c, Peek(c.Conn, 1, join).HeartbeatIntervalMillis, 7000)
			crash()
		}
	})
}

func TestRuleConfigsThatCannotBeHonouredAreRefused(t *testing.T) {
	checkAlone(t, harness.Options{}, func(c *Conversation, _ func()) {
		t := createTopic(c, "t", 1, "min.compaction.lag.ms=100")
		for config, r := range map[string]resource{
			"num.io.threads=8":                     thisBroker,
			"log.cleaner.max.compaction.lag.ms=99": allBrokers,
			"streams.session.timeout.ms=50000":     groupResource("g"),
			"remote.storage.enable=true":           t.resource(),
		} {
			refused := setConfigs(c, r, config)
			name, _ := splitConfig(config)
			expect(c, refused.ErrorCode != 0 && strings.Contains(*refused.ErrorMessage, strings.TrimPrefix(name, "log.cleaner.")), true)
		}
		expect(c, len(Peek(c.Conn, 4, describeConfigsRequest(allBrokers)).Resources[0].Configs), 0)
	})
}

func TestRuleAdministrationIsBounded(t *testing.T) {
	check(t, func(c *Conversation) {
		t := createTopic(c, "t", 1)
		expect(c, Peek(c.Conn, 3, growRequest(grow(t, math.MaxInt32))).Topics[0].ErrorCode, kerr.PolicyViolation)
		req := describeConfigsRequest(t.resource())
		req.Resources = slices.Repeat(req.Resources, 17)
		answers := Peek(c.Conn, 4, req).Resources
		expect(c, []any{answers[15].ErrorCode, answers[16].ErrorCode}, []any{0, kerr.InvalidRequest.Code})
		for broker, code := range []any{0, kerr.InvalidConfig} {
			config := "leader.replication.throttled.replicas="
			for partition := range 3000 {
				config += fmt.Sprintf("%d:%d,", partition, broker)
			}
			expect(c, Peek(c.Conn, 1, editConfigsRequest(t.resource(), opAppend, config)).Resources[0].ErrorCode, code)
		}
	})
}
