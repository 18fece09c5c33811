package security

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

func TestTheOffsetsTopicShowsOnlyWhatItsReaderMayDescribe(t *testing.T) {
	t.Parallel()
	const describe = kmsg.ACLOperationDescribe
	s := start(t, "")
	s.createTopics("open", "secret")
	mayRead := onTopic(kmsg.ACLOperationRead, "__consumer_offsets")
	s.addUser("blind", mayRead)
	s.addUser("partial", mayRead, onTopic(describe, "open"), onGroup(describe, "ours"), onGroup(describe, "new-open"), onGroup(describe, "new-secret"))
	s.addUser("monitor", mayRead, onTopic(describe, "*"), onGroup(describe, "*"))

	root := s.bareKafka("admin")
	commit := func(group, topic string, offset int64) {
		root.Kafka(&kmsg.OffsetCommitRequest{Version: 8, Group: group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, Metadata: new(strings.Repeat("m", 4000))}}},
		}})
	}
	commit("ours", "open", 1)
	commit("ours", "secret", 2)
	for offset := range int64(300) { // More than one reply is screened at a time.
		commit("theirs", "open", offset)
	}
	commit("ours", "open", 3)
	for _, topic := range []string{"open", "secret"} {
		root.Kafka(&kmsg.ConsumerGroupHeartbeatRequest{
			Version: 1, Group: "new-" + topic, MemberID: "m", RebalanceTimeoutMillis: 60_000,
			SubscribedTopicNames: []string{topic}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		})
	}

	shownTo := func(user string) []string { return harness.ShownGroups(t, s.Kafka(t, as(user))) }
	equal(t, len(shownTo("blind")), 0)
	equal(t, strings.Join(shownTo("partial"), ", "), "ours open/0 1, ours open/0 3, "+
		"new-open kind 5, new-open kind 7, new-open kind 8, new-open kind 3, new-open kind 6, new-secret kind 3, new-secret kind 6")
	equal(t, len(shownTo("monitor")), 313)

	// A consumer with a fetch session gets past what it may not see.
	reader := s.Kafka(t, as("partial"), kgo.ConsumeTopics("__consumer_offsets"))
	harness.Poll(t, reader, 9)
	commit("theirs", "open", 4)
	commit("ours", "open", 5)
	last := harness.Poll(t, reader, 1)[0]
	equal(t, harness.DescribeShown(last.Key, last.Value), "ours open/0 5")

	// A share group cannot be given some records and not others.
	// The monitor gets as far as the engine, which has no such group.
	id := metadata(root, "__consumer_offsets").Topics[0].TopicID
	for user, want := range map[string]int16{"partial": kerr.TopicAuthorizationFailed.Code, "monitor": kerr.GroupIDNotFound.Code} {
		s.allow(user, onGroup(kmsg.ACLOperationRead, "workers"))
		resp := s.bareKafka(user).Kafka(&kmsg.ShareFetchRequest{
			Version: 1, GroupID: new("workers"), MemberID: &user, MaxBytes: 1 << 20, MaxRecords: 10, BatchSize: 10,
			Topics: []kmsg.ShareFetchRequestTopic{{TopicID: id, Partitions: []kmsg.ShareFetchRequestTopicPartition{{}}}},
		})
		equal(t, resp.(*kmsg.ShareFetchResponse).Topics[0].Partitions[0].ErrorCode, want)
	}
}

func TestBrokerConfigsDescribeTheListeners(t *testing.T) {
	t.Parallel()
	s := start(t, "[auth]\nkafka_session_lifetime = \"90s\"\n[[listeners]]\nlisten = \"127.0.0.1:0\"\nadvertise = \"broker.example:9093\"\n")
	names := []string{"advertised.listeners", "connections.max.reauth.ms", "listener.security.protocol.map", "offsets.topic.replication.factor", "sasl.enabled.mechanisms"}
	resp := s.bareKafka("admin").Kafka(&kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1", ConfigNames: slices.Clone(names)},
	}})
	var got []string
	for _, c := range resp.(*kmsg.DescribeConfigsResponse).Resources[0].Configs {
		got = append(got, *c.Value)
	}
	equal(t, strings.Join(got, " "), fmt.Sprintf("SASL_PLAINTEXT://%s,SASL_PLAINTEXT_2://broker.example:9093 90000 ", s.Addr)+
		"SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_PLAINTEXT_2:SASL_PLAINTEXT 1 SCRAM-SHA-256,SCRAM-SHA-512,PLAIN")
}
