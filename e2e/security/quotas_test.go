package security

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	nw "github.com/sluice/sluice/nativewire"
)

// startTenant starts a server with a topic t, and alice, who may use any topic or group.
func startTenant(t testing.TB) *server {
	s := start(t, "auth.public_metrics = true")
	s.createTopics("t")
	s.addUser("alice", onTopic(all, "*"), onGroup(all, "*"))
	return s
}

func atLeast[T int32 | uint64 | float64 | time.Duration](t testing.TB, got, least T) {
	t.Helper()
	if got < least {
		t.Fatalf("got %v, want at least %v", got, least)
	}
}

func batchOf(bytes int, resend bool) *nw.PublishBatch {
	return &nw.PublishBatch{Topic: "t", Durability: nw.Sync, Resend: resend, Records: []nw.NewRecord{{Value: make([]byte, bytes)}}}
}

func TestAProduceOverQuotaSucceedsAndMutesItsConnection(t *testing.T) {
	t.Parallel()
	s := startTenant(t)
	s.setQuota("producer_byte_rate", 100_000, "user=alice")
	c, began := s.bareKafka("alice"), time.Now()
	code, wait := produce(c, "t", 220_000)
	equal(t, code, 0)
	atLeast(t, wait, 1)
	metadata(c) // This client ignores the field.
	atLeast(t, time.Since(began), 2*time.Second)
	// The mute has paid the debt, so the client is not made to wait for it twice.
	_, wait = produce(c, "t", 0)
	if wait > 100 {
		t.Fatalf("told to wait %d ms more", wait)
	}

	// Without replies, and pipelined, it is held just the same.
	unanswered, began := produceRequest("t", 50_000), time.Now()
	unanswered.Acks = 0
	for range 3 {
		c.Send(harness.KafkaFrame(unanswered, 0))
	}
	metadata(c)
	atLeast(t, time.Since(began), 1300*time.Millisecond)
	atLeast(t, s.metric(`sluice_throttled_seconds_total{protocol="kafka",quota="producer_byte_rate",tenant="user:alice"}`), 2)
}

func TestReconnectingDoesNotEscapeADebt(t *testing.T) {
	t.Parallel()
	s := startTenant(t)
	s.setQuota("producer_byte_rate", 100, "user")
	s.Crash(t)
	_, wait := produce(s.bareKafka("alice"), "t", 100_000)
	atLeast(t, wait, 20_000)
	again, req := s.bareKafka("alice"), produceRequest("t", 1)
	again.Send(harness.KafkaFrame(req, 1))
	harness.Eventually(t, "the second produce to be held", func() bool {
		return s.metric(`sluice_throttled_total{protocol="kafka",quota="producer_byte_rate",tenant="user:alice"}`) >= 3
	})
	equal(t, harness.Native[*nw.OffsetBounds](s.native("admin"), &nw.GetOffsetBounds{Topic: "t"}).Latest, 1)
	s.setQuota("producer_byte_rate", 0, "user")
	equal(t, again.ReadKafka(req, 1).(*kmsg.ProduceResponse).Topics[0].Partitions[0].BaseOffset, 1)
}

func TestAFetchOverQuotaIsEmptyAndKeepsItsSession(t *testing.T) {
	t.Parallel()
	s := startTenant(t)
	writer := s.bareKafka("admin")
	for range 3 {
		produce(writer, "t", 40_000)
	}
	s.setQuota("consumer_byte_rate", 10_000, "user=alice")
	c, other, req := s.bareKafka("alice"), s.bareKafka("alice"), fetchRequest(0, "t")
	req.SessionEpoch = 0
	first := fetch(c, req)
	equal(t, len(first.Topics[0].Partitions[0].RecordBatches)/40_000, 1) // The quota caps it at one batch.

	req = fetchRequest(1, "t")
	req.SessionID, req.SessionEpoch = first.SessionID, 1
	for _, held := range []*kmsg.FetchResponse{fetch(c, req), fetch(other, fetchRequest(0, "t"))} {
		equal(t, []any{held.ErrorCode, len(held.Topics)}, "[0 0]")
		atLeast(t, held.ThrottleMillis, 1)
	}
	req.Topics, req.SessionEpoch = nil, 2
	second := fetch(c, req) // It would be empty again if the two above had been charged.
	equal(t, []any{second.ErrorCode, second.ThrottleMillis, second.Topics[0].Partitions[0].RecordBatches[7]}, "[0 0 1]")
}

func TestThrottledPublishesAreNotExecutedOrOvertaken(t *testing.T) {
	t.Parallel()
	s := startTenant(t)
	s.setQuota("producer_byte_rate", 1000, "user=alice", "client-id=app")
	c := s.native("alice")
	harness.Native[*nw.Welcome](c, &nw.Hello{Version: 1, ClientID: "app"})
	harness.Native[*nw.BatchPublished](c, batchOf(500_000, false)) // Far more than a second's budget.
	equal(t, harness.Native[*nw.Throttled](c, batchOf(1, false)), &nw.Throttled{ThrottleTimeMs: 30_000, QuotaType: "produce_bytes_rate", Entity: "alice:app"})
	harness.Native[*nw.Throttled](c, batchOf(1, true))
	harness.Native[*nw.Published](s.native("alice"), &nw.Publish{Topic: "t"}) // It has another client id.

	s.setQuota("producer_byte_rate", 0, "user=alice", "client-id=app")
	harness.Native[*nw.Throttled](c, batchOf(1, false))
	harness.Native[*nw.Throttled](c, &nw.Publish{Topic: "t"})
	equal(t, harness.Native[*nw.OffsetBounds](c, &nw.GetOffsetBounds{Topic: "t"}).Latest, 2)
	equal(t, harness.Native[*nw.BatchPublished](c, batchOf(1, true)).BaseOffset, 2)
	equal(t, harness.Native[*nw.BatchPublished](c, batchOf(1, false)).BaseOffset, 3)
}

func TestBothClientsDeliverInOrderUnderOneBudget(t *testing.T) {
	t.Parallel()
	s, ctx := startTenant(t), harness.Context(t)
	s.createTopics("k")
	const records, size, rate = 300, 1000, 300_000
	s.setQuota("producer_byte_rate", rate, "user=alice")
	s.setQuota("consumer_byte_rate", rate, "user=alice")
	sdk, kafka := s.sdk("alice"), s.Kafka(t, as("alice"), kgo.ProducerBatchMaxBytes(20_000), kgo.ProducerBatchCompression(kgo.NoCompression()))
	producer, err := sdk.NewProducer(ctx, client.ProducerConfig{MaxBatchBytes: 5000})
	check(t, err)
	began := time.Now()
	for i := range records {
		value := fmt.Appendf(nil, "%0*d", size, i)
		check(t, producer.SendAsync(ctx, client.Message{Topic: "t", Value: value}, func(client.Receipt, error) {}))
		kafka.Produce(ctx, &kgo.Record{Topic: "k", Value: value}, nil)
	}
	check(t, producer.Close())
	check(t, kafka.Flush(ctx))
	atLeast(t, time.Since(began), 1400*time.Millisecond) // With a budget each, it would take under a second.

	began = time.Now()
	consumer, err := sdk.NewConsumer(ctx, client.ConsumerConfig{Topics: []string{"t"}})
	check(t, err)
	for i, r := range harness.Poll(t, s.Kafka(t, as("alice"), kgo.ConsumeTopics("k")), records) {
		native, err := consumer.Next(ctx)
		check(t, err)
		equal(t, string(native.Value), fmt.Sprintf("%0*d", size, i))
		equal(t, string(r.Value), string(native.Value))
	}
	atLeast(t, time.Since(began), time.Second)
	check(t, consumer.Close())
}

func TestRequestsAndTheirTimeAreLimitedInBothProtocols(t *testing.T) {
	t.Parallel()
	s := startTenant(t)
	for key, rate := range map[string]float64{"request_rate": 2, "request_percentage": 0.01} {
		s.setQuota(key, rate, "user=alice")
		kafka, native := s.bareKafka("alice"), s.native("alice")
		harness.Eventually(t, "a throttled Metadata", func() bool { return metadata(kafka).ThrottleMillis > 0 })
		harness.Eventually(t, "a throttled ListTopics", func() bool {
			refusal, ok := ask(native, &nw.ListTopics{}).(*nw.Throttled)
			return ok && refusal.QuotaType == key && refusal.Entity == "user:alice"
		})
		s.setQuota(key, 0, "user=alice")
	}
}

func TestMutationsAreLimitedInBothProtocols(t *testing.T) {
	t.Parallel()
	s := startTenant(t)
	kafka, native := s.bareKafka("alice"), s.native("alice")
	createTopic := func(version int16, name string) *kmsg.CreateTopicsResponse {
		return kafka.Kafka(&kmsg.CreateTopicsRequest{Version: version, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: 1, ReplicationFactor: 1}}}).(*kmsg.CreateTopicsResponse)
	}
	for _, spend := range []nw.Request{
		&nw.CreateTopic{Name: "wide", Partitions: nw.Some[uint32](2)}, &nw.CreatePartitions{Topic: "wide", NewPartitionCount: 3},
		&nw.DeleteTopic{Name: "wide"}, &nw.Publish{Topic: "on-first-use"},
	} {
		s.setQuota("controller_mutation_rate", 0.01, "user=alice")
		equal(t, codeOf(ask(native, spend)), "")
		equal(t, harness.Native[*nw.Throttled](native, &nw.CreateTopic{Name: "more"}).QuotaType, "controller_mutation_rate")
		refusal := createTopic(7, "more")
		equal(t, refusal.Topics[0].ErrorCode, kerr.ThrottlingQuotaExceeded)
		atLeast(t, refusal.ThrottleMillis, 1)
		equal(t, metadata(kafka, "more").Topics[0].ErrorCode, kerr.UnknownTopicOrPartition)
		s.setQuota("controller_mutation_rate", 0, "user=alice")
	}
	s.setQuota("controller_mutation_rate", 0.04, "user=alice")
	createTopic(5, "first")
	old := createTopic(5, "second") // This version cannot be refused.
	equal(t, old.Topics[0].ErrorCode, 0)
	atLeast(t, old.ThrottleMillis, 1)
}

func TestConnectionsOfAnAddressAreLimited(t *testing.T) {
	t.Parallel()
	s := startTenant(t)
	s.setQuota("connection_creation_rate", 1, "ip=127.0.0.1")
	var last *harness.Conn
	for range 50 {
		last = harness.Dial(t, s.Addr)
	}
	harness.Eventually(t, "refusals", func() bool { return s.metric(`sluice_connections_closed_total{reason="quota"}`) >= 30 })
	last.Close()
}

func TestAGroupsQuotaAppliesToReadsThatNameIt(t *testing.T) {
	t.Parallel()
	s := startTenant(t)
	produce(s.bareKafka("admin"), "t", 100_000)
	check(t, s.sdk("admin").AlterQuotas(harness.Context(t), client.QuotaEntity{Type: "consumer-group", Name: "g"}, map[string]uint64{"consume_bytes_rate": 100}))
	c, req := s.native("alice"), &nw.Read{Group: nw.Some("g"), MaxBytes: 1 << 20, Positions: []nw.Position{{Topic: "t"}}}
	harness.Native[*nw.RecordsRead](c, req)
	equal(t, harness.Native[*nw.Throttled](s.native("admin"), req).Entity, "group:g")
	req.Group = nw.Some("another")
	harness.Native[*nw.RecordsRead](c, req)
}

func TestEachProtocolSeesTheOthersSettings(t *testing.T) {
	t.Parallel()
	s := startTenant(t)
	c := s.native("admin")
	set := func(kind, name, key string, value uint64) nw.QuotaAlteration {
		return nw.QuotaAlteration{EntityType: kind, EntityName: nw.Option[string]{Value: name, Valid: name != ""}, QuotaKey: key, QuotaValue: nw.Some(value)}
	}
	good := set("user", "bob", "produce_bytes_rate", 7)
	for _, bad := range []nw.QuotaAlteration{
		set("tenant", "x", "request_rate", 1), set("user", "x", "producer_byte_rate", 1), set("user", "x", "request_rate", 0),
		set("consumer-group", "", "request_rate", 1), set("consumer-group", "g", "produce_bytes_rate", 1), set("ip", "", "request_rate", 1),
	} {
		equal(t, codeOf(ask(c, &nw.AlterQuotas{Alterations: []nw.QuotaAlteration{good, bad}})), "INVALID_CONFIG")
	}
	equal(t, harness.Native[*nw.QuotasDescribed](c, &nw.DescribeQuotas{}).Entries, "[]")

	altered := ask(c, &nw.AlterQuotas{Alterations: []nw.QuotaAlteration{good, set("default", "ignored", "request_rate", 9000), set("user", "bob", "request_rate", math.MaxUint64)}})
	equal(t, altered, &nw.QuotasAltered{AlteredCount: 3})
	s.setQuota("consumer_byte_rate", 5, "user")
	s.Restart(t)
	inForce := harness.Native[*nw.QuotasDescribed](s.native("admin"), &nw.DescribeQuotas{Entities: []nw.QuotaEntity{
		{EntityType: "user", EntityName: nw.Some("bob")}, {EntityType: "consumer-group"}, {EntityType: "client-id", EntityName: nw.Some("app")},
	}}).Entries
	equal(t, len(inForce), 2)
	equal(t, inForce[0].Quotas, map[string]uint64{"produce_bytes_rate": 7, "consume_bytes_rate": 5, "request_rate": math.MaxUint64})
	equal(t, inForce[1].Quotas["request_rate"], 9000)
	described := s.bareKafka("admin").Kafka(&kmsg.DescribeClientQuotasRequest{Components: []kmsg.DescribeClientQuotasRequestComponent{{EntityType: "user", Match: new("bob")}}})
	value := described.(*kmsg.DescribeClientQuotasResponse).Entries[0].Values[0]
	equal(t, []any{value.Key, value.Value}, "[producer_byte_rate 7]")
}
