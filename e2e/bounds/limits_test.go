package bounds

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

func testPartitions(s site, o owner) {
	t, here, there := s.t, s.conn(s.first, o.name), s.conn(s.second, o.name)
	check(t, create(s.conn(s.first, "admin"), o.own("not-its-own"), 7))
	check(t, create(here, o.own("early"), 4))
	s.set(o, "--max-partitions", "10")
	equal(t, "use", s.use(o, "partitions"), "4/10")

	refused(t, create(there, o.own("a"), 7), "POLICY_VIOLATION", "max-partitions", o.name, "10")
	refused(t, create(there, o.own("early"), 100), "TOPIC_ALREADY_EXISTS")
	check(t, create(there, o.own("a"), 3))
	refused(t, grow(here, o.own("a"), 7), "max-partitions")
	check(t, grow(here, o.own("a"), 5))
	// What the engine refuses takes no room.
	refused(t, grow(here, o.own("missing"), 1), "UNKNOWN_TOPIC")
	_, err := firstUse(there, o.own("last"))
	check(t, err)
	equal(t, "use", s.use(o, "partitions"), "10/10")

	_, err = firstUse(here, o.own("b"))
	refused(t, err, "POLICY_VIOLATION")
	native := s.native(s.second, o.name)
	refused(t, askNative(native, &nativewire.CreateTopic{Name: o.own("b")}), "max-partitions")
	refused(t, askNative(native, &nativewire.Publish{Topic: o.own("b"), Value: []byte("v")}), "max-partitions")

	check(t, deleteTopic(here, o.own("a")))
	outcomes := createAll(there, kmsg.CreateTopicsRequestTopic{Topic: o.own("c"), NumPartitions: 3, ReplicationFactor: -1},
		kmsg.CreateTopicsRequestTopic{Topic: o.own("d"), NumPartitions: 3, ReplicationFactor: -1})
	check(t, outcomes[o.own("c")])
	refused(t, outcomes[o.own("d")], "max-partitions")
	if o.kind == "tenant" {
		refused(t, create(s.conn(s.first, "admin"), o.full("d"), 3), "max-partitions")
		refused(t, s.cli("tenant", "list"), "8/10")
		refused(t, s.try(o.name, "tenant", "describe", o.name).Stdout, "8/10")
	}
	if out := s.try(o.name, o.kind, "set", o.name, "--max-partitions", "none"); out.Code == 0 {
		t.Fatal("it lifted its own limit")
	}
	s.set(o, "--max-partitions", "none")
	check(t, create(there, o.own("d"), 30))
}

func testRacingCreations(s site, o owner) {
	s.set(o, "--max-partitions", "9")
	var conns []*harness.Conn
	for i := range 8 {
		conns = append(conns, s.conn([]*harness.Server{s.first, s.second}[i%2], o.name))
	}
	req := &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 30_000}
	for i, c := range conns {
		req.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: o.own(fmt.Sprint(i)), NumPartitions: 3, ReplicationFactor: -1}}
		c.Send(harness.KafkaFrame(req, 1))
	}
	created := 0
	for _, c := range conns {
		if c.ReadKafka(req, 1).(*kmsg.CreateTopicsResponse).Topics[0].ErrorCode == 0 {
			created++
		}
	}
	equal(s.t, "topics created", created, 3)
}

func testStoredBytes(s site, o owner) {
	t, admin := s.t, s.conn(s.first, "admin")
	here, there := s.conn(s.first, o.name), s.conn(s.second, o.name)
	check(t, create(admin, o.full("t"), 1))
	check(t, create(here, o.own("spare"), 1))
	s.set(o, "--max-stored-bytes", "100KiB")
	write := func(c *harness.Conn, topic string, bytes int) error {
		_, err := produce(c, nil, kafkawire.NoProducer, topic, 1, bytes)
		return err
	}
	harness.Eventually(t, "a leader", func() bool { return write(here, o.own("t"), 90<<10) == nil })
	refused(t, write(here, o.own("spare"), 20<<10), "POLICY_VIOLATION", "max-stored-bytes")

	// Another gateway learns of it from the cluster. Until then, it takes only writes that fail anyway.
	harness.Eventually(t, "the other gateway", func() bool {
		return strings.Contains(fmt.Sprint(write(there, o.own("missing"), 20<<10)), "max-stored-bytes") && strings.HasPrefix(s.use(o, "stored_bytes"), "92")
	})
	refused(t, askNative(s.native(s.first, o.name), &nativewire.Publish{Topic: o.own("t"), Value: make([]byte, 20<<10)}), "max-stored-bytes")
	producer := s.kafka(s.first, o.name, kgo.ProducerBatchCompression(kgo.NoCompression()))
	large := func() *kgo.Record { return &kgo.Record{Topic: o.own("spare"), Value: make([]byte, 20<<10)} }
	refused(t, producer.ProduceSync(harness.Context(t), large()).FirstErr(), "POLICY_VIOLATION")
	harness.Poll(t, s.kafka(s.first, o.name, kgo.ConsumeTopics(o.own("t"))), 1)

	check(t, deleteTopic(here, o.own("t")))
	harness.Eventually(t, "room", func() bool { return producer.ProduceSync(harness.Context(t), large()).FirstErr() == nil })
}

func testConnections(s site, o owner) {
	t := s.t
	s.set(o, "--max-connections", "2")
	first := s.conn(s.first, o.name)
	s.native(s.second, o.name)
	harness.Eventually(t, "both to be counted", func() bool { return s.use(o, "connections") == "2/2" })
	_, err := s.logIn(s.first, o.name)
	refused(t, err, "POLICY_VIOLATION", "max-connections")
	refused(t, askNative(harness.Dial(t, s.first.Addr), &nativewire.Authenticate{Username: o.name, Password: password}), "UNAVAILABLE", "max-connections")
	check(t, s.rest(s.first, o.name, "GET", "/subjects", ""))
	harness.Eventually(t, "the trail to have the refusal", func() bool {
		return strings.Contains(s.cli("audit", "--json"), o.name+" may have 2 connections")
	})

	first.Close()
	harness.Eventually(t, "room", func() bool {
		_, err := s.logIn(s.second, o.name)
		return err == nil
	})
}

func testGroups(s site, o owner) {
	t, here, there, topic := s.t, s.conn(s.first, o.name), s.conn(s.second, o.name), o.own("t")
	check(t, create(here, topic, 1))
	s.set(o, "--max-groups", "2")
	check(t, commit(here, o.own("a"), topic, ""))
	check(t, commit(there, o.own("b"), topic, ""))
	refused(t, commit(here, o.own("c"), topic, ""), "POLICY_VIOLATION")
	refused(t, s.try(o.name, "group", "reset", o.own("c"), "--topic", topic, "--to", "earliest", "--yes").Stderr, "max-groups")
	check(t, commit(there, o.own("a"), topic, ""))
	equal(t, "use", s.use(o, "groups"), "2/2")

	join := &kmsg.JoinGroupRequest{Version: 5, Group: o.own("c"), SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: 10_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}}}
	refused(t, kerr.ErrorForCode(there.Kafka(join).(*kmsg.JoinGroupResponse).ErrorCode), "POLICY_VIOLATION")
	beat := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	beat.Version, beat.Group, beat.MemberID, beat.SubscribedTopicNames = 1, o.own("c"), "m", []string{topic}
	answer := here.Kafka(beat).(*kmsg.ConsumerGroupHeartbeatResponse)
	refused(t, errorOf(answer.ErrorCode, answer.ErrorMessage), "max-groups")
	refused(t, askNative(s.native(s.first, o.name), &nativewire.CommitOffset{ConsumerGroup: o.own("c"), Topic: topic}), "max-groups")

	here.Kafka(&kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{o.own("a")}})
	check(t, commit(there, o.own("c"), topic, ""))
	refused(t, commit(here, o.own("a"), topic, ""), "POLICY_VIOLATION")
}

func testSchemas(s site, o owner) {
	t := s.t
	check(t, s.register(s.first, "admin", o.own("not-its-own"), 0))
	check(t, s.register(s.first, o.name, o.own("a"), 0))
	s.set(o, "--max-schemas", "2")
	check(t, s.register(s.second, o.name, o.own("b"), 0))
	refused(t, s.register(s.first, o.name, o.own("c"), 0), "422", "max-schemas")
	refused(t, s.register(s.first, o.name, o.own("a"), 1), "max-schemas")
	check(t, s.register(s.first, o.name, o.own("a"), 0))
	equal(t, "use", s.use(o, "schemas"), "2/2")

	check(t, s.rest(s.first, o.name, "DELETE", "/subjects/"+o.own("a"), ""))
	refused(t, s.register(s.second, o.name, o.own("c"), 0), "max-schemas")
	check(t, s.rest(s.first, o.name, "DELETE", "/subjects/"+o.own("a")+"?permanent=true", ""))
	check(t, s.register(s.second, o.name, o.own("c"), 0))
}

func testSharedRates(s site, o owner) {
	t := s.t
	if o.kind == "user" {
		refused(t, s.try("admin", "user", "set", o.name, "--quota", "request_rate=1").Stderr, "unknown flag")
		return
	}
	colleague := o.own("colleague")
	s.addOwner(colleague, o.name)
	s.set(o, "--quota", "producer_byte_rate=1KiB")
	here, there := s.conn(s.first, o.name), s.native(s.second, colleague)
	check(t, create(here, "t", 1))
	// The tenant's owner cannot lift it for one user.
	equal(t, "exit code", s.try(o.name, "quota", "set", "user="+colleague, "producer_byte_rate=1GiB").Code, 0)

	publish := func(c *harness.Conn, bytes int) nativewire.Response {
		return harness.Native[nativewire.Response](c, &nativewire.Publish{Topic: "t", Value: make([]byte, bytes)})
	}
	publish(there, 0)
	harness.Eventually(t, "a large write", func() bool {
		_, throttled := publish(s.native(s.first, o.name), 900<<10).(*nativewire.Throttled)
		return !throttled
	})
	harness.Eventually(t, "the colleague's wait", func() bool {
		wait, throttled := publish(there, 0).(*nativewire.Throttled)
		return throttled && time.Duration(wait.ThrottleTimeMs)*time.Millisecond > 20*time.Second
	})
	refused(t, s.register(s.second, colleague, "s", 0), "429", "producer_byte_rate")
	check(t, s.register(s.second, "admin", o.own("s"), 0))

	s.set(o, "--quota", "producer_byte_rate=none")
	check(t, s.register(s.second, colleague, "s", 0))
}

func TestLimitsHoldAfterARestart(t *testing.T) {
	t.Parallel()
	s := embedded(t)
	o := s.newOwner("user", "bob")
	c := s.conn(s.first, "bob")
	check(t, create(c, "t", 2))
	check(t, commit(c, "g", "t", ""))
	check(t, s.register(s.first, "bob", "s", 0))
	_, err := produce(c, nil, kafkawire.NoProducer, "t", 1, 5000)
	check(t, err)
	s.set(o, "--max-partitions", "2", "--max-groups", "1", "--max-schemas", "1", "--max-stored-bytes", "4000")

	s.first.Crash(t)
	c = s.conn(s.first, "bob")
	_, err = produce(c, nil, kafkawire.NoProducer, "t", 1, 1)
	refused(t, err, "max-stored-bytes")
	refused(t, create(c, "u", 1), "max-partitions")
	refused(t, commit(c, "h", "t", ""), "POLICY_VIOLATION")
	refused(t, s.register(s.first, "bob", "r", 0), "max-schemas")
	refused(t, s.cli("user", "describe"), "bob", "2/2", "1/1")
}

func TestANewTenantOfAnOldNameStartsEmpty(t *testing.T) {
	t.Parallel()
	s := embedded(t)
	for _, name := range []string{"first", "second"} {
		s.set(s.newOwner("tenant", "acme"), "--max-partitions", "2", "--max-groups", "1")
		c := s.conn(s.first, "acme")
		check(t, create(c, name, 2))
		check(t, commit(c, name, name, ""))
		s.cli("tenant", "delete", "acme", "--yes")
	}
}

func TestBadSettingsChangeNothing(t *testing.T) {
	t.Parallel()
	s := embedded(t)
	s.newOwner("tenant", "acme")
	for flag, words := range map[string]string{
		"--max-partitions=-1": "0 or more", "--max-groups=many": "whole number", "--max-stored-bytes=lots": "size", "--max-schemas=": "none",
		"--quota=speed=1": "producer_byte_rate", "--quota=request_rate=0": "above 0", "--topic-names=(": "missing closing",
		"--topic-rule=retention.msec=1..2": "retention.msec", "--topic-rule=partitions=5..2": "empty", "--topic-rule=partitions": "NAME=VALUE",
		"--topic-rule=partitions=1-5": "MIN..MAX", "--topic-rule=cleanup.policy=compact..delete": "not a number", "--topic-default=partitions=0": "1 or more",
		"--topic-default=retention.ms=-1": "at most 1000",
	} {
		out := s.try("admin", "tenant", "set", "acme", "--topic-rule", "retention.ms=..1000", flag)
		refused(t, out.Stderr, words)
	}
	refused(t, s.cli("tenant", "describe", "acme", "--json"), `"settings":{}`)
	refused(t, s.try("admin", "user", "set", "acme", "--max-groups", "1").Stderr, "sluice tenant set")
}
