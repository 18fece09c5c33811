package proxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/kafkawire"
)

// backend is a server on either engine.
type backend struct {
	*harness.Server
	// brokers holds the real addresses, if there are any.
	brokers []string
	// fake says that the cluster describes neither a member's regex nor a producer
	// outside a transaction.
	fake bool
	// replicas is the cluster's default replication factor, if it is above 1.
	replicas int
	// release names a Kafka that is too old for some of the tests.
	release string
	// moveLeaders gives a topic's partitions other leaders, if there are others.
	moveLeaders func(t *testing.T, topic string)
}

// kafka returns a client that fails the test if it is sent past the gateway.
func (b backend) kafka(t *testing.T, opts ...kgo.Opt) *kgo.Client {
	return b.Kafka(t, append([]kgo.Opt{kgo.Dialer(harness.DialOnly(t, b.Addr)), manual}, opts...)...)
}

func (b backend) fill(t *testing.T, records []*kgo.Record) {
	t.Helper()
	c := b.kafka(t)
	defer c.Close()
	check(t, c.ProduceSync(harness.Context(t), records...).FirstErr())
}

// partitions is enough to give each of three brokers some.
const partitions = 9

// tooNew holds the tests of what a release of Kafka does not have.
var tooNew = map[string][]string{
	oracle.Kafka39: {"consumer groups", "a regex follows its member", "the SDK"},
	oracle.Kafka28: {"consumer groups", "a regex follows its member", "the SDK"},
}

// newest returns the highest version of a request that the server offers, or -1.
func (b backend) newest(t *testing.T, key kmsg.Key) int16 {
	for _, k := range harness.Dial(t, b.Addr).Kafka(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys {
		if kmsg.Key(k.ApiKey) == key {
			return k.MaxVersion
		}
	}
	return -1
}

// upTo returns latest, unless the release is an old one that stops short of it.
func (b backend) upTo(t *testing.T, key kmsg.Key, latest int16) int16 {
	if b.release == "" {
		return latest
	}
	return min(b.newest(t, key), latest)
}

// testBehaviour is what clients can rely on, whichever engine is behind the gateway.
func testBehaviour(t *testing.T, b backend) {
	for name, test := range map[string]func(*testing.T, backend){
		"records keep their order through leader moves": orderThroughMoves,
		"every level of acks and every version":         acksAndVersions,
		"a record on any leader wakes a fetch":          anyLeaderWakes,
		"a fetch keeps to its limits":                   fetchLimits,
		"a repeated batch is stored once":               repeatedBatch,
		"transactions":                                  transactions,
		"classic groups":                                func(t *testing.T, b backend) { groups(t, b) },
		"consumer groups":                               func(t *testing.T, b backend) { groups(t, b, kgo.ServerSideBalancer()) },
		"a regex follows its member":                    regexSubscription,
		"administration":                                administration,
		"one broker is all that shows":                  oneBroker,
		"a fetch knows the latest end":                  latestEnd,
		"replicas are counted":                          replicasAreCounted,
		"sizes, elections and reassignments":            aboutReplicas,
		"the base protocol":                             baseProtocol,
		"the SDK without a group":                       sdkAlone,
		"the SDK":                                       sdkPipeline,
		"native order through leader moves":             nativeOrderThroughMoves,
	} {
		if slices.Contains(tooNew[b.release], name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, b)
		})
	}
}

func TestBehaviourOnTheEmbeddedEngine(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{Env: []string{"SLUICE_GROUPS_CONSUMER_HEARTBEAT_INTERVAL=100ms"}})
	testBehaviour(t, backend{Server: s, moveLeaders: func(*testing.T, string) {}})
}

func TestBehaviourOnAFakeCluster(t *testing.T) {
	t.Parallel()
	f := startFake(t)
	testBehaviour(t, backend{Server: f.gateway(t), brokers: f.ListenAddrs(), fake: true, replicas: 3, moveLeaders: f.moveLeaders})
}

func orderThroughMoves(t *testing.T, b backend) {
	const rounds, each = 5, 900
	c := b.kafka(t, kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(512))
	topic := newTopic(t, c, partitions)
	reader := b.kafka(t, kgo.ConsumeTopics(topic))
	for round := range rounds {
		for _, r := range numbered(topic, partitions, round*each, (round+1)*each) {
			c.Produce(t.Context(), r, func(_ *kgo.Record, err error) {
				if err != nil && t.Context().Err() == nil {
					t.Error(err)
				}
			})
		}
		b.moveLeaders(t, topic)
	}
	check(t, c.Flush(harness.Context(t)))
	equal(t, "records", byPartition(harness.Poll(t, reader, rounds*each)), byPartition(numbered(topic, partitions, 0, rounds*each)))
}

func acksAndVersions(t *testing.T, b backend) {
	c := b.kafka(t)
	topic, conn := newTopic(t, c, 3), harness.Dial(t, b.Addr)
	b.fill(t, numbered(topic, 3, 0, 3)) // Every leader is ready once this is through.
	described := conn.Kafka(&kmsg.MetadataRequest{Version: 11, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}})
	id := described.(*kmsg.MetadataResponse).Topics[0].TopicID

	// All are sent before any reply is read, with a reply of the gateway's own among them.
	var pipeline []kmsg.Request
	want := []string{"0"}
	for version := int16(3); version <= b.upTo(t, kmsg.Produce, 13); version++ {
		for _, acks := range []int16{0, 1, -1} {
			value := fmt.Sprint(version, acks, strings.Repeat("x", int(version%2)*5000))
			req := rawProduce(topic, acks, kafkawire.NoProducer, value, 0, 1, 2)
			req.Version = version
			if version == 13 {
				req.Topics[0].TopicID = id
			}
			pipeline, want = append(pipeline, req), append(want, value)
		}
		pipeline = append(pipeline, &kmsg.ApiVersionsRequest{})
	}
	for i, req := range pipeline {
		conn.Send(harness.KafkaFrame(req, int32(i)))
	}
	for i, req := range pipeline {
		if produce, ok := req.(*kmsg.ProduceRequest); !ok {
			conn.ReadKafka(req, int32(i))
		} else if produce.Acks != 0 {
			resp := conn.ReadKafka(req, int32(i))
			check(t, producedError(resp))
			equal(t, "partitions under the one topic", len(resp.(*kmsg.ProduceResponse).Topics[0].Partitions), 3)
		}
	}
	for version := int16(4); version <= b.upTo(t, kmsg.Fetch, 18); version++ {
		var got []string
		offsets := []int64{0}
		for len(got) < len(want) {
			req := rawFetch(topic, time.Second, offsets...)
			req.Version, req.Topics[0].TopicID = version, id
			got = append(got, advance(t, conn.Kafka(req), offsets)...)
		}
		equal(t, fmt.Sprint("values at version ", version), got, want)
	}

	conn.Send(harness.KafkaFrame(rawProduce(unique("missing"), 0, kafkawire.NoProducer, "lost", 0), 1))
	wantClosed(t, conn)
}

func wantClosed(t *testing.T, conn *harness.Conn) {
	t.Helper()
	if n, err := conn.Read(make([]byte, 1)); n > 0 || errors.Is(err, context.DeadlineExceeded) || strings.Contains(err.Error(), "timeout") {
		t.Fatalf("the connection is still open: read %d bytes, error %v", n, err)
	}
}

// The fetches wait for longer than the test's patience, so only a record can end one.
func anyLeaderWakes(t *testing.T, b backend) {
	c := b.kafka(t)
	topic, conn := newTopic(t, c, partitions), harness.Dial(t, b.Addr)
	check(t, c.ProduceSync(harness.Context(t), numbered(topic, partitions, 0, partitions)...).FirstErr())
	offsets := slices.Repeat([]int64{1}, partitions)
	for _, r := range numbered(topic, partitions, partitions, 3*partitions) {
		req := rawFetch(topic, 2*harness.Patience, offsets...)
		conn.Send(harness.KafkaFrame(req, 1))
		check(t, c.ProduceSync(harness.Context(t), r).FirstErr())
		resp := conn.ReadKafka(req, 1)
		equal(t, "what the fetch brought", advance(t, resp, offsets), []string{string(r.Value)})
		for _, p := range resp.(*kmsg.FetchResponse).Topics[0].Partitions {
			if p.HighWatermark != offsets[p.Partition] && p.HighWatermark != -1 {
				t.Fatalf("partition %d has the high watermark %d, and ends at %d", p.Partition, p.HighWatermark, offsets[p.Partition])
			}
		}
	}
	began := time.Now()
	equal(t, "an idle fetch", advance(t, conn.Kafka(rawFetch(topic, 300*time.Millisecond, offsets...)), offsets), nil)
	if took := time.Since(began); took < 290*time.Millisecond {
		t.Fatalf("an idle fetch came back after %v", took)
	}

	offsets[4] = 1000
	for _, p := range conn.Kafka(rawFetch(topic, 2*harness.Patience, offsets...)).(*kmsg.FetchResponse).Topics[0].Partitions {
		equal(t, "out of range", p.ErrorCode == kerr.OffsetOutOfRange.Code, p.Partition == 4)
	}
}

func fetchLimits(t *testing.T, b backend) {
	const size, rounds = 100_000, 3
	c := b.kafka(t, kgo.ProducerBatchCompression(kgo.NoCompression()))
	topic, conn := newTopic(t, c, partitions), harness.Dial(t, b.Addr)
	for range rounds {
		records := numbered(topic, partitions, 0, partitions)
		for _, r := range records {
			r.Value = bytes.Repeat(r.Value, size)
		}
		check(t, c.ProduceSync(harness.Context(t), records...).FirstErr())
	}
	for limit, most := range map[int32]int{10: 1, 2.5 * size: 2} {
		for offsets, count := make([]int64, partitions), 0; count < rounds*partitions; {
			req := rawFetch(topic, harness.Patience, offsets...)
			req.MaxBytes = limit
			got := advance(t, conn.Kafka(req), offsets)
			count += len(got)
			if len(got) == 0 || len(got) > most || got[0] != strings.Repeat(got[0][:1], size) {
				t.Fatalf("a fetch of %d bytes brought %d records, or a damaged one", limit, len(got))
			}
		}
	}
}

func repeatedBatch(t *testing.T, b backend) {
	c := b.kafka(t)
	topic, conn := newTopic(t, c, 1), harness.Dial(t, b.Addr)
	b.fill(t, numbered(topic, 1, 0, 1))
	id, epoch, err := c.ProducerID(harness.Context(t))
	check(t, err)
	req := rawProduce(topic, -1, kafkawire.Producer{ID: id, Epoch: epoch}, "once", 0)
	for range 2 {
		resp := harness.Dial(t, b.Addr).Kafka(req)
		check(t, producedError(resp))
		equal(t, "offset", resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0].BaseOffset, 1)
	}
	equal(t, "a gap", producedError(conn.Kafka(rawProduce(topic, -1, kafkawire.Producer{ID: id, Epoch: epoch, BaseSequence: 5}, "gap", 0))), error(kerr.OutOfOrderSequenceNumber))
	equal(t, "the log", advance(t, conn.Kafka(rawFetch(topic, 0, 0)), []int64{0}), []string{"0", "once"})
}

func transactions(t *testing.T, b backend) {
	ctx, id, group := harness.Context(t), unique("txn"), unique("group")
	admin := kadm.NewClient(b.kafka(t))
	in, out := newTopic(t, b.kafka(t), partitions), newTopic(t, b.kafka(t), partitions)
	b.fill(t, numbered(in, partitions, 0, 90))
	session, err := kgo.NewGroupTransactSession(kgo.SeedBrokers(b.Addr), manual, kgo.TransactionalID(id), kgo.ConsumerGroup(group),
		kgo.ConsumeTopics(in), kgo.FetchMaxWait(200*time.Millisecond), kgo.MetadataMinAge(20*time.Millisecond))
	check(t, err)
	defer session.Close()
	for round, copied := 0, 0; copied < 90; round++ {
		fetches := session.PollRecords(ctx, 30)
		check(t, fetches.Err())
		check(t, session.Begin())
		var copies []*kgo.Record
		for _, r := range fetches.Records() {
			copies = append(copies, &kgo.Record{Topic: out, Partition: r.Partition, Value: r.Value})
		}
		check(t, session.ProduceSync(ctx, copies...).FirstErr())
		committed, err := session.End(ctx, round != 1)
		check(t, err)
		if committed {
			copied += len(copies)
		}
	}
	got := harness.Poll(t, b.kafka(t, kgo.ConsumeTopics(out), kgo.FetchIsolationLevel(kgo.ReadCommitted())), 90)
	equal(t, "committed records", byPartition(got), byPartition(numbered(out, partitions, 0, 90)))

	if b.upTo(t, kmsg.ListTransactions, 0) == 0 {
		listed, err := admin.ListTransactions(ctx, nil, nil)
		check(t, err)
		described, err := admin.DescribeTransactions(ctx, id)
		check(t, errors.Join(err, described[id].Err))
		equal(t, "the producer id, listed and described", listed[id].ProducerID, described[id].ProducerID)
	}

	_, _, err = b.kafka(t, kgo.TransactionalID(id)).ProducerID(ctx)
	check(t, err)
	check(t, session.Begin())
	if err := session.ProduceSync(ctx, numbered(out, 1, 0, 1)...).FirstErr(); err == nil {
		t.Fatal("a fenced producer could write")
	}
}

func groups(t *testing.T, b backend, opts ...kgo.Opt) {
	ctx, group, admin := harness.Context(t), unique("group"), kadm.NewClient(b.kafka(t))
	topic := newTopic(t, b.kafka(t), partitions)
	var mu sync.Mutex
	var owned [2]int
	var members [2]*kgo.Client
	for i := range members {
		count := func(sign int) func(context.Context, *kgo.Client, map[string][]int32) {
			return func(_ context.Context, _ *kgo.Client, changed map[string][]int32) {
				mu.Lock()
				defer mu.Unlock()
				owned[i] += sign * len(changed[topic])
			}
		}
		members[i] = b.kafka(t, append(opts, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(100*time.Millisecond),
			kgo.OnPartitionsAssigned(count(1)), kgo.OnPartitionsRevoked(count(-1)), kgo.OnPartitionsLost(count(-1)))...)
	}
	var shares [2]int
	harness.Eventually(t, "the members to share the partitions", func() bool {
		mu.Lock()
		defer mu.Unlock()
		shares = owned
		return owned[0]+owned[1] == partitions && min(owned[0], owned[1]) == partitions/2
	})
	b.fill(t, numbered(topic, partitions, 0, 90))
	var got []*kgo.Record
	for i, m := range members {
		got = append(got, harness.Poll(t, m, 10*shares[i])...)
		check(t, m.CommitUncommittedOffsets(ctx))
	}
	equal(t, "records", byPartition(got), byPartition(numbered(topic, partitions, 0, 90)))
	members[0].Close()
	members[1].Close()

	b.fill(t, numbered(topic, partitions, 90, 99))
	next := b.kafka(t, append(opts, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic))...)
	equal(t, "records after resuming", byPartition(harness.Poll(t, next, 9)), byPartition(numbered(topic, partitions, 90, 99)))
	next.Close()
	deleted, err := admin.DeleteGroup(ctx, group)
	check(t, errors.Join(err, deleted.Err))
}

// Every heartbeat after the first leaves the regex out, and comes on a new connection.
func regexSubscription(t *testing.T, b backend) {
	ctx, admin, prefix := harness.Context(t), kadm.NewClient(b.kafka(t)), unique("regex")
	create := func(name string) [16]byte {
		created, err := admin.CreateTopic(ctx, 1, -1, nil, name)
		check(t, err)
		return created.ID
	}
	want := map[[16]byte]bool{create(prefix + "-a"): true, create(prefix + "named"): true}
	create("not-" + prefix + "-a")
	pattern := prefix + "-.*|" + engine.ReservedPrefix + ".*"
	req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	req.Version, req.Group, req.MemberID, req.RebalanceTimeoutMillis = 1, unique("group"), "AAAAAAAAAAAAAAAAAAAAAg", 60_000
	req.SubscribedTopicRegex, req.SubscribedTopicNames, req.Topics = &pattern, []string{prefix + "named"}, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	assigned, conn := map[[16]byte]bool{}, harness.Dial(t, b.Addr)
	beat := func() bool {
		if !b.fake {
			conn.Close()
			conn = harness.Dial(t, b.Addr)
		}
		resp := conn.Kafka(req).(*kmsg.ConsumerGroupHeartbeatResponse)
		if kerr.IsRetriable(kerr.ErrorForCode(resp.ErrorCode)) {
			return false
		}
		check(t, kerr.ErrorForCode(resp.ErrorCode))
		req.MemberEpoch, req.SubscribedTopicRegex, req.SubscribedTopicNames = resp.MemberEpoch, nil, nil
		if resp.Assignment != nil {
			clear(assigned)
			req.Topics = req.Topics[:0]
			for _, topic := range resp.Assignment.Topics {
				assigned[topic.TopicID] = true
				req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: topic.TopicID, Partitions: topic.Partitions})
			}
		}
		return maps.Equal(assigned, want)
	}
	harness.Eventually(t, "the matching topics", beat)
	want[create(prefix+"-b")] = true
	harness.Eventually(t, "a new topic that matches", beat)

	described := harness.Dial(t, b.Addr).Kafka(&kmsg.ConsumerGroupDescribeRequest{Groups: []string{req.Group}})
	member := described.(*kmsg.ConsumerGroupDescribeResponse).Groups[0].Members[0]
	if !b.fake {
		equal(t, "the subscription", append(member.SubscribedTopics, *member.SubscribedTopicRegex), []string{prefix + "named", pattern})
	}

	req.SubscribedTopicRegex, want = new(""), map[[16]byte]bool{}
	details, err := admin.ListTopics(ctx, prefix+"named")
	check(t, err)
	want[details[prefix+"named"].ID] = true
	harness.Eventually(t, "the named topic alone", beat)

	req.SubscribedTopicRegex = new("(")
	equal(t, "a bad regex", harness.Dial(t, b.Addr).Kafka(req).(*kmsg.ConsumerGroupHeartbeatResponse).ErrorCode, kerr.InvalidRegularExpression.Code)
}

func administration(t *testing.T, b backend) {
	ctx, admin := harness.Context(t), kadm.NewClient(b.kafka(t))
	topic := newTopic(t, b.kafka(t), 2)
	grown, err := admin.UpdatePartitions(ctx, partitions, topic)
	check(t, errors.Join(err, grown.Error()))
	b.fill(t, numbered(topic, partitions, 0, 5*partitions))

	var cut kadm.Offsets
	for p := range int32(partitions) {
		cut.AddOffset(topic, p, int64(p%5), -1)
	}
	trimmed, err := admin.DeleteRecords(ctx, cut)
	check(t, errors.Join(err, trimmed.Error()))
	starts, err := admin.ListStartOffsets(ctx, topic)
	check(t, errors.Join(err, starts.Error()))
	ends, err := admin.ListEndOffsets(ctx, topic)
	check(t, errors.Join(err, ends.Error()))
	for p := range int32(partitions) {
		equal(t, "bounds", []int64{starts[topic][p].Offset, ends[topic][p].Offset}, []int64{int64(p % 5), 5})
	}

	_, err = admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new("123456789")}}, topic)
	check(t, err)
	harness.Eventually(t, "the new config", func() bool {
		described, err := admin.DescribeTopicConfigs(ctx, topic)
		check(t, err)
		return slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == "retention.ms" && c.MaybeValue() == "123456789" })
	})

	// Enough groups to have some on every coordinator.
	var groups []string
	for range 12 {
		groups = append(groups, unique("group"))
		check(t, admin.CommitAllOffsets(ctx, groups[len(groups)-1], cut))
	}
	listed, err := admin.ListGroups(ctx)
	check(t, err)
	described, err := admin.DescribeGroups(ctx, groups...)
	check(t, errors.Join(err, described.Error()))
	fetched := admin.FetchManyOffsets(ctx, groups...)
	for _, g := range groups {
		equal(t, "the group", fmt.Sprint(listed[g].Group, described[g].State, fetched[g].Fetched[topic][3].At), fmt.Sprint(g, "Empty", 3))
	}
	deleted, err := admin.DeleteGroups(ctx, groups...)
	check(t, errors.Join(err, deleted.Error()))

	_, err = admin.DeleteTopic(ctx, topic)
	check(t, err)
	resp := harness.Dial(t, b.Addr).Kafka(rawProduce(topic, -1, kafkawire.NoProducer, "late", 0))
	equal(t, "a produce to a deleted topic", producedError(resp), error(kerr.UnknownTopicOrPartition))
}

func oneBroker(t *testing.T, b backend) {
	topic, conn := newTopic(t, b.kafka(t), partitions), harness.Dial(t, b.Addr)
	b.fill(t, numbered(topic, partitions, 0, partitions))
	host, digits, _ := net.SplitHostPort(b.Addr)
	port, _ := strconv.Atoi(digits)
	self := fmt.Sprint(engine.NodeID, host, port)
	nodes := slices.Repeat([]int32{engine.NodeID}, 1+2*max(b.replicas, 1))

	for version := range b.upTo(t, kmsg.Metadata, 13) + 1 {
		resp := conn.Kafka(&kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).(*kmsg.MetadataResponse)
		equal(t, "brokers", len(resp.Brokers), 1)
		equal(t, "the broker", fmt.Sprint(resp.Brokers[0].NodeID, resp.Brokers[0].Host, resp.Brokers[0].Port), self)
		for _, p := range resp.Topics[0].Partitions {
			equal(t, "a partition's nodes", slices.Concat([]int32{p.Leader}, p.Replicas, p.ISR), nodes)
		}
	}
	old := conn.Kafka(&kmsg.FindCoordinatorRequest{CoordinatorKey: "g"}).(*kmsg.FindCoordinatorResponse)
	equal(t, "the coordinator", fmt.Sprint(old.NodeID, old.Host, old.Port), self)
	for _, c := range conn.Kafka(&kmsg.FindCoordinatorRequest{Version: b.upTo(t, kmsg.FindCoordinator, 4), CoordinatorKey: "a", CoordinatorKeys: []string{"a", "b", "c"}}).(*kmsg.FindCoordinatorResponse).Coordinators {
		equal(t, "a coordinator", fmt.Sprint(c.NodeID, c.Host, c.Port), self)
	}
	cluster := conn.Kafka(&kmsg.DescribeClusterRequest{Version: b.upTo(t, kmsg.DescribeCluster, 1), EndpointType: 1}).(*kmsg.DescribeClusterResponse)
	equal(t, "the cluster", fmt.Sprint(len(cluster.Brokers), " ", cluster.ControllerID, cluster.Brokers[0].Host, cluster.Brokers[0].Port), "1 "+self)
	quorum := conn.Kafka(&kmsg.DescribeQuorumRequest{Version: 2, Topics: []kmsg.DescribeQuorumRequestTopic{
		{Topic: kafkawire.MetadataTopic, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}},
	}}).(*kmsg.DescribeQuorumResponse)
	log, voter := quorum.Topics[0].Partitions[0], quorum.Nodes[0].Listeners[0]
	equal(t, "the quorum", fmt.Sprint(len(log.CurrentVoters)+len(log.Observers), " ", log.LeaderID, voter.Host, voter.Port), "1 "+self)
	if b.upTo(t, kmsg.DescribeTopicPartitions, 0) == 0 {
		paged := conn.Kafka(&kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 100, Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: topic}}})
		for _, p := range paged.(*kmsg.DescribeTopicPartitionsResponse).Topics[0].Partitions {
			equal(t, "a partition's nodes", slices.Concat([]int32{p.LeaderID}, p.Replicas, p.ISR), nodes)
		}
	}

	configs := conn.Kafka(&kmsg.DescribeConfigsRequest{Version: 4, IncludeSynonyms: true, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"},
	}}).(*kmsg.DescribeConfigsResponse)
	if r := configs.Resources[0]; r.ErrorCode != 0 || r.ResourceName != "1" || len(r.Configs) == 0 {
		t.Fatalf("the broker's configs are %+v", r)
	}
	if !bytes.Contains(configs.AppendTo(nil), []byte("PLAINTEXT://"+b.Addr)) {
		t.Fatal("the broker's configs lack the gateway's listener")
	}
	for _, address := range b.brokers {
		if bytes.Contains(configs.AppendTo(nil), []byte(address)) {
			t.Fatalf("the broker's configs name %s", address)
		}
	}
}
