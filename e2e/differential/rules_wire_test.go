package differential

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

func TestRuleNewerApiVersionsGetsAV0Refusal(t *testing.T) {
	check(t, func(c *Conversation) {
		refusal := Peek(c.Conn, 99, &kmsg.ApiVersionsRequest{ClientSoftwareName: "a", ClientSoftwareVersion: "1"})
		expect(c, refusal.ErrorCode, kerr.UnsupportedVersion)
		expect(c, len(refusal.ApiKeys), 1)
		expect(c, []int16{refusal.ApiKeys[0].ApiKey, refusal.ApiKeys[0].MaxVersion}, []int16{18, newest(kmsg.ApiVersions)})

		// The connection is still open. A flexible body is read here after a v0
		// header, so a tag byte in the header would garble it.
		resp := Peek(c.Conn, 3, &kmsg.ApiVersionsRequest{ClientSoftwareName: "a", ClientSoftwareVersion: "1"})
		expect(c, resp.ErrorCode, 0)
		expect(c, len(resp.ApiKeys), len(advertised))
	})
}

func TestRuleVersionsThatClientsProbeOrHardCode(t *testing.T) {
	for clients, needed := range map[string]map[kmsg.Key][]int16{
		"librdkafka": {
			kmsg.Produce: {0, 3, 7}, kmsg.Fetch: {4, 10}, kmsg.FindCoordinator: {0}, kmsg.ListOffsets: {1},
			kmsg.InitProducerID: {0}, kmsg.SASLHandshake: {0, 1}, kmsg.ApiVersions: {0}, kmsg.JoinGroup: {0},
		},
		"those that assume Kafka 4's floors": {
			kmsg.Fetch: {4}, kmsg.ListOffsets: {1}, kmsg.OffsetCommit: {2}, kmsg.OffsetFetch: {1},
			kmsg.CreateTopics: {2}, kmsg.DeleteTopics: {1}, kmsg.DescribeConfigs: {1}, kmsg.Metadata: {0},
		},
		"kafka-go":                        {kmsg.Metadata: {1}, kmsg.SyncGroup: {0}, kmsg.Heartbeat: {0}, kmsg.LeaveGroup: {0}},
		"KafkaJS":                         {kmsg.Produce: {7}, kmsg.Fetch: {11}, kmsg.Metadata: {6}, kmsg.JoinGroup: {5}},
		"kafka-python":                    {kmsg.Produce: {8}, kmsg.DescribeACLs: {2}},
		"those that address topics by id": {kmsg.Metadata: {10, 12}, kmsg.Fetch: {13}, kmsg.Produce: {13}},
	} {
		for key, versions := range needed {
			for _, version := range versions {
				if r, ok := advertised[key]; !ok || !r.Contains(version) {
					t.Errorf("%s need %s v%d", clients, key.Name(), version)
				}
			}
		}
	}
}

func TestRuleEveryAdvertisedVersionIsAnswered(t *testing.T) {
	t.Parallel()
	addr := harness.Start(t, harness.Options{}).Addr
	for key, versions := range advertised {
		for version := versions.Min; version <= versions.Max; version++ {
			req := key.Request()
			if produce, ok := req.(*kmsg.ProduceRequest); ok {
				produce.Acks = 1
				if version < 3 {
					continue // Listed for librdkafka's sake, and refused.
				}
			}
			req.SetVersion(version)
			conn := harness.Dial(t, addr)
			t.Run(fmt.Sprintf("%s v%d", key.Name(), version), func(*testing.T) { conn.Kafka(req) })
			conn.Close()
		}
	}
}

func TestRuleRepliesKeepTheOrderOfRequests(t *testing.T) {
	check(t, func(c *Conversation) {
		t := createTopic(c, "t", 1)
		poll := fetchRequest(t, 0, 0)
		poll.MinBytes, poll.MaxWaitMillis = 1, 50
		polled := Start(c.Conn, 11, poll)
		versions := Start(c.Conn, 0, kmsg.NewPtrApiVersionsRequest())
		metadata := Start(c.Conn, 0, metadataRequest(t.name))
		synced := Start(c.Conn, 7, produceRequest(t, 0, plainBatch(c, 1)))
		refused := Start(c.Conn, 7, produceRequest(t, 1, plainBatch(c, 1)))
		expect(c, polled.Wait().Topics[0].Partitions[0].HighWatermark, 0)
		expect(c, versions.Wait().ErrorCode, 0)
		expect(c, len(metadata.Wait().Topics), 1)
		expect(c, synced.Wait().Topics[0].Partitions[0].ErrorCode, 0)
		expect(c, refused.Wait().Topics[0].Partitions[0].ErrorCode, kerr.UnknownTopicOrPartition)
	})
}

func TestRuleNoAcksGetsNoReplyAndFailureCloses(t *testing.T) {
	check(t, func(c *Conversation) {
		t := createTopic(c, "t", 1)
		req := produceRequest(t, 0, plainBatch(c, 2))
		req.Acks = 0
		Start(c.Conn, 7, req)
		expect(c, produce(c, t, 0, plainBatch(c, 1)).BaseOffset, 2)
		req.Topics[0].Partitions[0].Partition = 1
		_, answered := Try(c.Conn, 7, req)
		expect(c, answered, false)
	})
}

func TestRuleEveryAddressIsTheAdvertisedOne(t *testing.T) {
	addresses := func(c *Conversation) []string {
		broker := Peek(c.Conn, 12, metadataRequest()).Brokers[0]
		single := Peek(c.Conn, 0, &kmsg.FindCoordinatorRequest{CoordinatorKey: "g"})
		batched := Peek(c.Conn, 4, &kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"g"}}).Coordinators[0]
		described := Peek(c.Conn, 0, kmsg.NewPtrDescribeClusterRequest()).Brokers[0]
		join := func(host string, port int32) string { return fmt.Sprintf("%s:%d", host, port) }
		return slices.Compact([]string{
			join(broker.Host, broker.Port), join(single.Host, single.Port), join(batched.Host, batched.Port), join(described.Host, described.Port),
		})
	}
	t.Run("the one dialled", func(t *testing.T) {
		check(t, func(c *Conversation) { expect(c, addresses(c), []string{c.server.Addr}) })
	})
	t.Run("the one configured", func(t *testing.T) {
		checkAlone(t, harness.Options{Args: []string{"--advertise", "broker.invalid:19092"}}, func(c *Conversation, _ func()) {
			expect(c, addresses(c), []string{"broker.invalid:19092"})
		})
	})
}

func TestRuleEmptyAndNullTopicLists(t *testing.T) {
	check(t, func(c *Conversation) {
		t := createTopic(c, "t", 1)
		lists := func(version int16, topics []kmsg.MetadataRequestTopic) bool {
			return slices.ContainsFunc(Peek(c.Conn, version, &kmsg.MetadataRequest{Topics: topics}).Topics,
				func(listed kmsg.MetadataResponseTopic) bool { return *listed.Topic == t.name })
		}
		empty := []kmsg.MetadataRequestTopic{}
		expect(c, []bool{lists(0, empty), lists(1, nil), lists(1, empty)}, []bool{true, true, false})
	})
}

func TestRuleAutoCreationNeedsBothSidesToAllowIt(t *testing.T) {
	ask := func(c *Conversation, version int16, name string, allow bool) int16 {
		req := metadataRequest(c.Name(name))
		req.AllowAutoTopicCreation = allow
		return Peek(c.Conn, version, req).Topics[0].ErrorCode
	}
	t.Run("on", func(t *testing.T) {
		check(t, func(c *Conversation) {
			expect(c, ask(c, 4, "a", false), kerr.UnknownTopicOrPartition)
			expect(c, ask(c, 4, "a", true), 0)
			expect(c, ask(c, 3, "b", false), 0)
			expect(c, ask(c, 4, "bad name", true), kerr.InvalidTopicException)
		})
	})
	t.Run("off", func(t *testing.T) {
		checkAlone(t, harness.Options{Config: "[topics]\nauto_create = false\n"}, func(c *Conversation, _ func()) {
			expect(c, ask(c, 3, "a", true), kerr.UnknownTopicOrPartition)
			expect(c, ask(c, 4, "a", true), kerr.UnknownTopicOrPartition)
			expect(c, len(Peek(c.Conn, 4, metadataRequest()).Topics), 0)
		})
	})
}

func TestRuleTopicIDsAndEpochsOutliveACrash(t *testing.T) {
	checkAlone(t, harness.Options{}, func(c *Conversation, crash func()) {
		t := createTopic(c, "t", 1)
		expect(c, t.id != [16]byte{}, true)
		before := Peek(c.Conn, 12, metadataRequest(t.name))
		crash()
		after := Peek(c.Conn, 12, metadataRequest(t.name))
		expect(c, *after.ClusterID, *before.ClusterID)
		expect(c, after.Topics[0].TopicID, t.id)
		expect(c, after.Topics[0].Partitions[0].LeaderEpoch >= before.Topics[0].Partitions[0].LeaderEpoch, true)
		expect(c, fetch(c, t, 0, 0).Topics[0].TopicID, t.id)

		deleteTopic(c, t)
		expect(c, createTopic(c, "t", 1).id != t.id, true)
		expect(c, fetch(c, t, 0, 0).Topics[0].Partitions[0].ErrorCode, kerr.UnknownTopicID)
		expect(c, produce(c, t, 0, plainBatch(c, 1)).ErrorCode, kerr.UnknownTopicID)
	})
}
