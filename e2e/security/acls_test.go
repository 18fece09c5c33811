package security

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/nativewire"
)

func TestOwnTopicsAreHiddenAndClosedWithLoginsOff(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{})
	c, native := harness.Dial(t, s.Addr), harness.Dial(t, s.Addr)
	for _, name := range []string{"__sluice_state", "__sluice.state", "..sluice.producers"} {
		equal(t, metadata(c, name).Topics[0].ErrorCode, kerr.TopicAuthorizationFailed)
	}
	harness.Native[*nativewire.ProducerIDInitialized](native, &nativewire.InitProducerID{})
	harness.Native[*nativewire.QuotasAltered](native, &nativewire.AlterQuotas{Alterations: []nativewire.QuotaAlteration{{
		EntityType: "user", EntityName: nativewire.Some("u"), QuotaKey: "request_rate", QuotaValue: nativewire.Some[uint64](1),
	}}})
	s.CreateTopic(t, "visible", 1)

	for _, req := range []kmsg.Request{
		&kmsg.MetadataRequest{Version: 12}, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}},
		&kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 1}, &kmsg.DescribeLogDirsRequest{Version: 4},
		&kmsg.ListConfigResourcesRequest{Version: 1}, &kmsg.ListTransactionsRequest{}, &kmsg.ElectLeadersRequest{Version: 2},
	} {
		if encoded := c.Kafka(req).AppendTo(nil); strings.Contains(string(encoded), "__sluice") {
			t.Errorf("%T shows %q", req, encoded)
		}
	}
	ctx, admin := harness.Context(t), kadm.NewClient(s.Kafka(t))
	for _, name := range []string{"__sluice_state", "__sluice_producers"} {
		code, _ := produce(c, name, 1)
		equal(t, code, kerr.TopicAuthorizationFailed)
		equal(t, fetch(c, fetchRequest(0, name)).Topics[0].Partitions[0].ErrorCode, kerr.TopicAuthorizationFailed)
		_, err := admin.DeleteTopic(ctx, name)
		contains(t, err, "TOPIC_AUTHORIZATION_FAILED")
		altered, err := admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("delete")}}, name)
		contains(t, fmt.Sprint(altered, err), "TOPIC_AUTHORIZATION_FAILED")
	}
	fencing := &kmsg.InitProducerIDRequest{Version: 2, TransactionalID: new("__sluice_state"), TransactionTimeoutMillis: 1000}
	equal(t, c.Kafka(fencing).(*kmsg.InitProducerIDResponse).ErrorCode, kerr.TransactionalIDAuthorizationFailed)

	joined := c.Kafka(&kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: "g", MemberID: "m", RebalanceTimeoutMillis: 1000, SubscribedTopicRegex: new("__sluice.*|visible"),
		Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}).(*kmsg.ConsumerGroupHeartbeatResponse)
	equal(t, len(joined.Assignment.Topics), 1)
}

func TestOnlyThoseWhoMayCreateATopicDoSoByUsingIt(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.createTopics("there")
	s.addUser("alice", onTopic(write, "*"), onTopic(create, "mine"), onTopic(create, "mine-too"))
	var got []string
	for _, topic := range metadata(s.bareKafka("alice"), "there", "mine", "theirs").Topics {
		got = append(got, fmt.Sprint(*topic.Topic, " ", topic.ErrorCode))
	}
	equal(t, slices.Sorted(slices.Values(got)), "[mine 0 theirs 29 there 0]")
	old := s.bareKafka("alice").Kafka(&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("theirs")}}})
	equal(t, old.(*kmsg.MetadataResponse).Topics[0].ErrorCode, kerr.TopicAuthorizationFailed)
	native := s.native("alice")
	equal(t, codeOf(ask(native, &nativewire.Publish{Topic: "theirs"})), "AUTHORIZATION_FAILED")
	harness.Native[*nativewire.Published](native, &nativewire.Publish{Topic: "mine-too"})
	topics, err := s.admin.ListTopics(harness.Context(t))
	check(t, err)
	equal(t, topics.Names(), "[mine mine-too there]")
}

func TestARefusalDoesNotShowWhetherATopicExists(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.addUser("nobody")
	harness.Native[*nativewire.Published](s.native("admin"), &nativewire.Publish{Topic: "real"})
	native := s.native("nobody")
	for _, request := range []func(string) nativewire.Request{
		func(topic string) nativewire.Request { return &nativewire.Publish{Topic: topic} },
		func(topic string) nativewire.Request {
			return &nativewire.Publish{Topic: topic, Partition: nativewire.Some[uint32](7)}
		},
		func(topic string) nativewire.Request { return &nativewire.Consume{Topic: topic, MaxMessages: 1} },
		func(topic string) nativewire.Request { return &nativewire.GetOffsetBounds{Topic: topic} },
		func(topic string) nativewire.Request { return &nativewire.CreateTopic{Name: topic} },
		func(topic string) nativewire.Request { return &nativewire.DeleteTopic{Name: topic} },
	} {
		equal(t, ask(native, request("real")), strings.ReplaceAll(fmt.Sprint(ask(native, request("fake"))), "fake", "real"))
	}
}

func TestARevokedRightEndsAFetchSessionsAndALongPollsReading(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.createTopics("a", "b")
	s.addUser("alice", onTopic(read, "a"))
	writer, reader, poller := s.bareKafka("admin"), s.bareKafka("alice"), s.bareKafka("alice")
	opening := fetchRequest(0, "a")
	opening.SessionEpoch = 0
	next := fetchRequest(0)
	next.SessionID, next.SessionEpoch = fetch(reader, opening).SessionID, 1

	// A refused topic joins no session, so that its client keeps asking for it.
	mixed := fetchRequest(0, "a", "b")
	mixed.SessionEpoch = 0
	partly := fetch(poller, mixed)
	equal(t, []any{partly.SessionID, partly.Topics[0].Partitions[0].ErrorCode, partly.Topics[1].Partitions[0].ErrorCode}, "[0 0 29]")

	poll := fetchRequest(0, "a")
	poll.MaxWaitMillis = 60_000
	poller.Send(harness.KafkaFrame(poll, 2))
	s.revokeAll("alice")
	produce(writer, "a", 100<<10)
	for _, resp := range []*kmsg.FetchResponse{fetch(reader, next), poller.ReadKafka(poll, 2).(*kmsg.FetchResponse)} {
		p := resp.Topics[0].Partitions[0]
		equal(t, []any{p.ErrorCode, len(p.RecordBatches)}, "[29 0]")
	}
}

func TestTopicIDsAreJudgedByTheirNames(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.createTopics("open", "shut")
	s.addUser("alice", onTopic(write, "open"))
	topics := metadata(s.bareKafka("admin"), "open", "shut").Topics
	s.Restart(t) // The server has to look the ids up.
	c := s.bareKafka("alice")
	// The first waits for a lookup, and those behind it must not overtake.
	ids := [][16]byte{topics[0].TopicID, topics[1].TopicID, {1}, topics[0].TopicID}
	var frames []byte
	req := produceRequest("", 1)
	req.Version = 13
	for i, id := range ids {
		req.Topics[0].TopicID = id
		frames = append(frames, harness.KafkaFrame(req, int32(i))...)
	}
	c.Send(frames)
	for i, want := range []string{"[0 0]", "[29 -1]", "[100 -1]", "[0 1]"} {
		p := c.ReadKafka(req, int32(i)).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
		equal(t, []any{p.ErrorCode, p.BaseOffset}, want)
	}
	byID := c.Kafka(&kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: ids[1]}}}).(*kmsg.MetadataResponse).Topics[0]
	equal(t, []any{byID.ErrorCode, byID.Topic}, "[29 <nil>]")

	req.Acks, req.Topics[0].TopicID = 0, ids[1]
	c.Send(harness.KafkaFrame(req, 9))
	closed(t, c)
}

func TestATransactionalPipelineRunsOnItsRightsAlone(t *testing.T) {
	t.Parallel()
	s, ctx := start(t, ""), harness.Context(t)
	s.createTopics("in", "out")
	s.addUser("etl", onTopic(read, "in"), onTopic(write, "out"), onGroup(read, "g"), onTxn(write, "x"))
	check(t, s.kafka.ProduceSync(ctx, &kgo.Record{Topic: "in", Value: []byte("v")}).FirstErr())
	session, err := kgo.NewGroupTransactSession(kgo.SeedBrokers(s.Addr), as("etl"), kgo.TransactionalID("x"), kgo.ConsumerGroup("g"), kgo.ConsumeTopics("in"))
	check(t, err)
	defer session.Close()
	in := harness.Poll(t, session.Client(), 1)[0]
	check(t, session.Begin())
	check(t, session.ProduceSync(ctx, &kgo.Record{Topic: "out", Value: in.Value}).FirstErr())
	committed, err := session.End(ctx, kgo.TryCommit)
	equal(t, []any{committed, err}, "[true <nil>]")
	out := harness.Native[*nativewire.Messages](s.native("admin"), &nativewire.Consume{Topic: "out", MaxMessages: 9})
	equal(t, len(out.Messages), 1)
}
