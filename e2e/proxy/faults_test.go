package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

func TestABatchNeverOvertakesOneThatFailed(t *testing.T) {
	t.Parallel()
	f := startFake(t)
	s := f.gateway(t)
	notLeader := error(kerr.NotLeaderForPartition)
	// The gateway has a route, the leader moves, a batch fails, and the gateway learns why.
	failFirst := func() (topic string, conn *harness.Conn, first *kmsg.ProduceRequest) {
		topic, conn = f.spreadTopic(t), harness.Dial(t, s.Addr)
		check(t, producedError(conn.Kafka(rawProduce(topic, -1, kafkawire.NoProducer, "0", 0))))
		f.moveLeaders(t, topic)
		first = rawProduce(topic, -1, kafkawire.NoProducer, "1", 0)
		first.Version = 11 // Its reply can name the new leader.
		resp := conn.Kafka(first).(*kmsg.ProduceResponse)
		equal(t, "the first batch", producedError(resp), notLeader)
		if hint := resp.Topics[0].Partitions[0].CurrentLeader; len(resp.Brokers) > 0 || hint.LeaderID != -1 {
			t.Fatalf("the reply points at %+v and %+v", hint, resp.Brokers)
		}
		conn.Kafka(&kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}})
		return topic, conn, first
	}
	logOf := func(topic string) []string {
		return advance(t, harness.Dial(t, s.Addr).Kafka(rawFetch(topic, 0, 0)), []int64{0})
	}

	topic, conn, _ := failFirst()
	equal(t, "the batch behind it", producedError(conn.Kafka(rawProduce(topic, -1, kafkawire.NoProducer, "2", 0))), notLeader)
	wantClosed(t, conn)
	equal(t, "the log", logOf(topic), []string{"0"})

	topic, conn, first := failFirst()
	check(t, producedError(conn.Kafka(first)))
	check(t, producedError(conn.Kafka(rawProduce(topic, -1, kafkawire.NoProducer, "2", 0))))
	equal(t, "the log after a resend", logOf(topic), []string{"0", "1", "2"})
}

func TestAFetchHidesTheNewLeader(t *testing.T) {
	t.Parallel()
	f := startFake(t)
	topic, conn := f.spreadTopic(t), harness.Dial(t, f.gateway(t).Addr)
	req := rawFetch(topic, 0, 0)
	req.Version, req.Topics[0].TopicID = 16, f.TopicInfo(topic).TopicID
	advance(t, conn.Kafka(req), []int64{0})
	f.moveLeaders(t, topic)
	resp := conn.Kafka(req).(*kmsg.FetchResponse)
	if p := resp.Topics[0].Partitions[0]; p.ErrorCode != kerr.NotLeaderForPartition.Code || p.CurrentLeader.LeaderID != -1 || len(resp.Brokers) > 0 {
		t.Fatalf("the reply is %+v", resp)
	}
	harness.Eventually(t, "the gateway to follow by itself", func() bool {
		return conn.Kafka(req).(*kmsg.FetchResponse).Topics[0].Partitions[0].ErrorCode == 0
	})
	req.ReplicaState.ID = 2
	equal(t, "a follower's fetch", conn.Kafka(req).(*kmsg.FetchResponse).Topics[0].Partitions[0].ErrorCode, kerr.TopicAuthorizationFailed.Code)
}

func TestAProduceIsNeverSentTwice(t *testing.T) {
	t.Parallel()
	f := startFake(t)
	topic, conn := f.spreadTopic(t), harness.Dial(t, f.gateway(t).Addr)
	var arrived atomic.Int32
	f.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		f.KeepControl()
		arrived.Add(1)
		return nil, errors.New("hang up"), true
	})
	equal(t, "the error", producedError(conn.Kafka(rawProduce(topic, -1, kafkawire.NoProducer, "0", 0))), error(kerr.RequestTimedOut))
	equal(t, "requests at the broker", arrived.Load(), 1)

	// A broker that hangs up is all that acks=0 ever hears.
	frame := harness.KafkaFrame(rawProduce(topic, 0, kafkawire.NoProducer, "1", 1), 1)
	harness.Eventually(t, "the client to be hung up on", func() bool {
		_, err := conn.Write(frame)
		return err != nil
	})
}

func TestIdleLeadersAreNotAskedAgain(t *testing.T) {
	t.Parallel()
	f := startFake(t)
	s := f.gateway(t)
	topic, reader, writer := f.spreadTopic(t), harness.Dial(t, s.Addr), harness.Dial(t, s.Addr)
	var idle atomic.Int32
	watch(f, kmsg.Fetch, func(req *kmsg.FetchRequest) {
		if req.Topics[0].Topic == topic && req.Topics[0].Partitions[0].Partition != 0 {
			idle.Add(1)
		}
	})
	offsets := make([]int64, 3)
	for range 50 {
		check(t, producedError(writer.Kafka(rawProduce(topic, -1, kafkawire.NoProducer, "x", 0))))
		equal(t, "the fetch", advance(t, reader.Kafka(rawFetch(topic, harness.Patience, offsets...)), offsets), []string{"x"})
	}
	if n := idle.Load(); n > 4 {
		t.Fatalf("two idle leaders got %d fetches, where a probe and a poll each would do", n)
	}

	// A client whose partitions keep changing does not pile up connections.
	for i := range 100 {
		req := rawFetch(topic, harness.Patience, 0, 0, 0)
		req.Topics[0].Partitions[1].PartitionMaxBytes = int32(1000 + i)
		reader.Kafka(req)
	}
	if n := metric(t, s, "sluice_upstream_connections"); n > 30 {
		t.Fatalf("the gateway has %v connections to the cluster", n)
	}
}

func TestADeadBrokerGivesErrorsThatClientsRetry(t *testing.T) {
	t.Parallel()
	f := startFake(t)
	s := f.gateway(t)
	topic, conn := f.spreadTopic(t), harness.Dial(t, s.Addr)
	group := unique("group")
	dead := f.CoordinatorFor(group)
	alive := (dead + 1) % 3
	f.ports[dead].setUnplugged(true)

	for _, p := range conn.Kafka(rawProduce(topic, -1, kafkawire.NoProducer, "0", dead, alive)).(*kmsg.ProduceResponse).Topics[0].Partitions {
		equal(t, "a produce is retriable", kerr.IsRetriable(kerr.ErrorForCode(p.ErrorCode)), p.Partition == dead)
	}
	offsets := make([]int64, 3)
	offsets[alive] = 1
	began := time.Now()
	for _, p := range conn.Kafka(rawFetch(topic, harness.Patience, offsets...)).(*kmsg.FetchResponse).Topics[0].Partitions {
		equal(t, "a fetch is retriable", kerr.IsRetriable(kerr.ErrorForCode(p.ErrorCode)), p.Partition == dead)
	}
	if took := time.Since(began); took < 90*time.Millisecond {
		t.Fatalf("a fetch from a dead leader failed in %v, so a client would spin", took)
	}
	listed := conn.Kafka(&kmsg.ListOffsetsRequest{Version: 4, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: dead, CurrentLeaderEpoch: -1, Timestamp: -1}}},
	}}).(*kmsg.ListOffsetsResponse)
	equal(t, "codes", []int16{
		listed.Topics[0].Partitions[0].ErrorCode,
		conn.Kafka(&kmsg.HeartbeatRequest{Group: group}).(*kmsg.HeartbeatResponse).ErrorCode,
		conn.Kafka(&kmsg.DescribeGroupsRequest{Groups: []string{group}}).(*kmsg.DescribeGroupsResponse).Groups[0].ErrorCode,
		conn.Kafka(&kmsg.ListGroupsRequest{}).(*kmsg.ListGroupsResponse).ErrorCode,
	}, []int16{kerr.NotLeaderForPartition.Code, kerr.CoordinatorNotAvailable.Code, kerr.CoordinatorNotAvailable.Code, kerr.CoordinatorLoadInProgress.Code})

	check(t, f.RemoveNode(dead))
	c := s.Kafka(t, manual, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic))
	check(t, c.ProduceSync(harness.Context(t), numbered(topic, 3, 0, 3)...).FirstErr())
	harness.Poll(t, c, 4)
	harness.Eventually(t, "the gateway to drop the broker", func() bool { return metric(t, s, "sluice_upstream_brokers") == 2 })
}

func TestTheGatewayOutlastsItsCluster(t *testing.T) {
	t.Parallel()
	f := startFake(t)
	unplug := func(unplugged bool) {
		for _, p := range f.ports {
			p.setUnplugged(unplugged)
		}
	}
	unplug(true)
	time.AfterFunc(time.Second, func() { unplug(false) })
	s := f.gateway(t)
	topic, c := f.spreadTopic(t), s.Kafka(t, manual)
	check(t, c.ProduceSync(harness.Context(t), numbered(topic, 3, 0, 3)...).FirstErr())
	status := func(want int) func() bool {
		return func() bool {
			got, body := s.Get(t, "/readyz")
			if strings.Contains(body, "127.0.0.1") {
				t.Fatalf("/readyz gives an address away: %s", body)
			}
			return got == want
		}
	}

	from := len(s.Log())
	unplug(true)
	harness.Eventually(t, "/readyz to fail", status(http.StatusServiceUnavailable))
	harness.Eventually(t, "the log to say why", func() bool {
		_, why, _ := strings.Cut(s.Log()[from:], "cannot reach the upstream cluster")
		return strings.Contains(why, f.ListenAddrs()[0])
	})
	for _, r := range numbered(topic, 3, 3, 9) {
		c.Produce(t.Context(), r, nil)
	}
	unplug(false)
	harness.Eventually(t, "/readyz to pass", status(http.StatusOK))
	equal(t, "records", byPartition(harness.Poll(t, s.Kafka(t, kgo.ConsumeTopics(topic)), 9)), byPartition(numbered(topic, 3, 0, 9)))
}

func TestVersionsAreThoseThatBothServe(t *testing.T) {
	t.Parallel()
	versionsOf := func(f *fake) map[kmsg.Key]int16 {
		highest := map[kmsg.Key]int16{}
		for _, k := range harness.Dial(t, f.gateway(t).Addr).Kafka(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys {
			highest[kmsg.Key(k.ApiKey)] = k.MaxVersion
		}
		return highest
	}
	old := versionsOf(startFake(t, kfake.MaxVersions(kversion.V2_8_0())))
	if _, listed := old[kmsg.ConsumerGroupHeartbeat]; listed || old[kmsg.Fetch] != 12 || old[kmsg.Produce] != 9 {
		t.Errorf("in front of Kafka 2.8 the versions are %v", old)
	}

	f := startFake(t)
	future := harness.Dial(t, f.ListenAddrs()[0]).Kafka(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys
	for i := range future {
		if kmsg.Key(future[i].ApiKey) == kmsg.Fetch {
			future[i].MaxVersion = 99
		}
	}
	f.ControlKey(int16(kmsg.ApiVersions), func(req kmsg.Request) (kmsg.Response, error, bool) {
		f.KeepControl()
		return &kmsg.ApiVersionsResponse{Version: req.GetVersion(), ApiKeys: future}, nil, true
	})
	got := versionsOf(f)
	equal(t, "Fetch in front of a later Kafka", got[kmsg.Fetch], 18)
	for _, key := range []kmsg.Key{kmsg.WriteShareGroupState, kmsg.WriteTxnMarkers, kmsg.AlterReplicaLogDirs, kmsg.UpdateFeatures, kmsg.AlterPartitionAssignments} {
		if _, listed := got[key]; listed {
			t.Errorf("%s is offered", key.Name())
		}
	}
}

func TestClientsThatDoNotReadHoldBoundedMemory(t *testing.T) {
	t.Parallel()
	const limit, records = 4 << 20, 24
	f := startFake(t)
	s := f.gateway(t, "SLUICE_CLUSTER_FETCH_MEMORY=4MiB")
	topic, writer := f.spreadTopic(t), harness.Dial(t, s.Addr)
	value := strings.Repeat("x", 900_000)
	for range records {
		check(t, producedError(writer.Kafka(rawProduce(topic, -1, kafkawire.NoProducer, value, 0))))
	}
	check(t, producedError(writer.Kafka(rawProduce(topic, -1, kafkawire.NoProducer, "small", 1))))
	var stalled []*harness.Conn
	for range 10 {
		conn := harness.Dial(t, s.Addr)
		conn.Send(bytes.Repeat(harness.KafkaFrame(rawFetch(topic, harness.Patience, 0), 1), 20))
		stalled = append(stalled, conn)
	}
	harness.Eventually(t, "the memory to fill", func() bool {
		held := metric(t, s, "sluice_upstream_fetch_bytes")
		if held > limit {
			t.Fatalf("%v bytes are held", held)
		}
		return held == limit
	})
	offsets := []int64{records, 0}
	equal(t, "a small fetch meanwhile", advance(t, writer.Kafka(rawFetch(topic, harness.Patience, offsets...)), offsets), []string{"small"})

	for _, conn := range stalled {
		conn.Close()
	}
	c := s.Kafka(t, kgo.ConsumeTopics(topic))
	harness.Poll(t, c, records+1)
	c.Close()
	harness.Eventually(t, "the memory to be freed", func() bool { return metric(t, s, "sluice_upstream_fetch_bytes") == 0 })
}

func TestAHungBrokerHoldsUpOnlyItsOwnPartitions(t *testing.T) {
	t.Parallel()
	f := startFake(t, kfake.SleepOutOfOrder())
	s := f.gateway(t)
	topic, reader, writer := f.spreadTopic(t), harness.Dial(t, s.Addr), harness.Dial(t, s.Addr)
	f.ControlKey(int16(kmsg.Fetch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		f.KeepControl()
		if f.CurrentNode() == 2 && req.(*kmsg.FetchRequest).Topics[0].Topic == topic {
			f.SleepControl(func() { <-t.Context().Done() })
		}
		return nil, nil, false
	})
	offsets := make([]int64, 3)
	for i := range int32(10) {
		check(t, producedError(writer.Kafka(rawProduce(topic, -1, kafkawire.NoProducer, "x", i%2))))
		equal(t, "the fetch", advance(t, reader.Kafka(rawFetch(topic, harness.Patience, offsets...)), offsets), []string{"x"})
	}
}

func TestTheClientIDOfKafkasOwnAdminIsNotPassedOn(t *testing.T) {
	t.Parallel()
	f := startFake(t)
	s := f.gateway(t)
	for sent, want := range map[string]string{"billing": "billing", "__admin_client": "sluice"} {
		group := unique("group")
		s.Kafka(t, kgo.ClientID(sent), kgo.ConsumerGroup(group), kgo.ConsumeTopics(f.spreadTopic(t)))
		seen, err := f.WaitGroupStable(harness.Context(t), group, 1)
		check(t, err)
		equal(t, "the client id at the broker", seen.Members[0].ClientID, want)
	}
}

func TestPerBrokerAdministrationIsRefused(t *testing.T) {
	t.Parallel()
	conn := harness.Dial(t, startFake(t).gateway(t).Addr)
	placed := conn.Kafka(&kmsg.CreateTopicsRequest{Version: 5, TimeoutMillis: 30_000, Topics: []kmsg.CreateTopicsRequestTopic{{
		Topic: "placed", NumPartitions: -1, ReplicationFactor: -1, ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{1}}},
	}}}).(*kmsg.CreateTopicsResponse)
	altered := conn.Kafka(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "log.retention.ms", Value: new("1")}},
	}}}).(*kmsg.IncrementalAlterConfigsResponse)
	equal(t, "codes", []int16{placed.Topics[0].ErrorCode, altered.Resources[0].ErrorCode}, []int16{kerr.InvalidReplicaAssignment.Code, kerr.InvalidRequest.Code})
}

func TestAPublishWaitsForATopicOnlyIfTheClusterCreatesIt(t *testing.T) {
	t.Parallel()
	for _, creates := range []bool{true, false} {
		f, topic := startFake(t, kfake.BrokerConfigs(map[string]string{"auto.create.topics.enable": fmt.Sprint(creates)})), unique("topic")
		conn, asked := harness.Dial(t, f.gateway(t).Addr), 0
		// Kafka's first answers for a topic that it is creating are those for one that it never will.
		f.ControlKey(int16(kmsg.Metadata), func(r kmsg.Request) (kmsg.Response, error, bool) {
			f.KeepControl()
			if req := r.(*kmsg.MetadataRequest); req.AllowAutoTopicCreation {
				asked++
				req.AllowAutoTopicCreation = creates && asked > 2
			}
			return nil, nil, false
		})
		conn.Send(nativewire.AppendRequest(nil, &nativewire.Publish{Topic: topic, Partition: nativewire.Some[uint32](0)}))
		got := conn.ReadNative()
		if creates {
			equal(t, "the answer", got, nativewire.Response(&nativewire.Published{}))
		} else {
			equal(t, "the answer", got, nativewire.Response(&nativewire.Error{Message: "Topic not found: " + topic}))
		}
	}
}
