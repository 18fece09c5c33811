package ephemeral

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

func TestASchemaIDNeverChangesItsMeaning(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Ephemeral: true})
	url := "http://" + server.HTTPAddr
	register := func(kind string, id int) {
		t.Helper()
		_, got := call(t, "POST", url+"/subjects/"+kind+"/versions", fmt.Sprintf(`{"schema": "\"%s\""}`, kind), "Content-Type", "application/json")
		var answer struct{ ID int }
		if json.Unmarshal([]byte(got), &answer) != nil || answer.ID != id {
			t.Fatalf("%s got %s, want the id %d", kind, got, id)
		}
	}
	register("string", 1)
	register("long", 2)
	reset(t, server)
	register("double", 3)
	if status, answer := call(t, "GET", url+"/schemas/ids/1", ""); status != http.StatusNotFound {
		t.Errorf("a schema outlived the reset: %s", answer)
	}
	reset(t, server)
	register("long", 2)
	register("int", 4)
	register("string", 1)
}

func TestAReaderByNameIsToldToStartOver(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Ephemeral: true})
	fetch := kmsg.NewPtrFetchRequest()
	fetch.Version, fetch.MinBytes = 10, 1
	atEnd := kmsg.NewFetchRequestTopicPartition()
	atEnd.FetchOffset, atEnd.PartitionMaxBytes = 2, 1<<20
	fetch.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{atEnd}}}
	produce(t, server.Kafka(t, kgo.AllowAutoTopicCreation()), "one", "two")
	waiting, idle, changing := harness.Dial(t, server.Addr), harness.Dial(t, server.Addr), harness.Dial(t, server.Addr)
	for _, conn := range []*harness.Conn{waiting, idle, changing} {
		conn.Kafka(fetch)
	}
	fetch.MaxWaitMillis = 60_000
	waiting.Send(harness.KafkaFrame(fetch, 1))
	reset(t, server)
	reset(t, server)
	produce(t, server.Kafka(t, kgo.AllowAutoTopicCreation()), "1", "2", "3")
	idle.Send(harness.KafkaFrame(fetch, 1))
	for _, conn := range []*harness.Conn{waiting, idle} {
		if code := conn.ReadKafka(fetch, 1).(*kmsg.FetchResponse).Topics[0].Partitions[0].ErrorCode; code != kerr.OffsetOutOfRange.Code {
			t.Errorf("a fetch got the code %d", code)
		}
		conn.Send(harness.KafkaFrame(fetch, 2))
	}
	changing.Send(harness.KafkaFrame(&kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{topic}}, 1))
	for _, conn := range []*harness.Conn{waiting, idle, changing} {
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("a connection from before the reset was not closed: %v", err)
		}
	}
}

func TestAMemberIsToldToJoinAgain(t *testing.T) {
	t.Parallel()
	conn := harness.Dial(t, harness.Start(t, harness.Options{Ephemeral: true}).Addr)
	consumer := conn.Kafka(&kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: "gone", MemberID: "m", MemberEpoch: 3})
	worker := conn.Kafka(&kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: "gone", MemberID: "m", MemberEpoch: 3})
	for _, code := range []int16{consumer.(*kmsg.ConsumerGroupHeartbeatResponse).ErrorCode, worker.(*kmsg.ShareGroupHeartbeatResponse).ErrorCode} {
		if code != kerr.UnknownMemberID.Code {
			t.Errorf("a heartbeat got the code %d", code)
		}
	}
}

func TestTopicIDsAndEpochsMoveOnInOneCluster(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Ephemeral: true})
	describe := func() *kmsg.MetadataResponse {
		server.CreateTopic(t, topic, 1)
		req := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: new(topic)}}}
		return harness.Dial(t, server.Addr).Kafka(req).(*kmsg.MetadataResponse)
	}
	before := describe()
	survivor := server.Kafka(t, kgo.MetadataMinAge(10*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return time.Millisecond }))
	produce(t, survivor, "before")
	reset(t, server)
	after := describe()
	was, is := before.Topics[0], after.Topics[0]
	if *before.ClusterID != *after.ClusterID || was.TopicID == is.TopicID || was.Partitions[0].LeaderEpoch >= is.Partitions[0].LeaderEpoch {
		t.Errorf("the cluster %s with %+v became %s with %+v", *before.ClusterID, was, *after.ClusterID, is)
	}
	if err := survivor.ProduceSync(harness.Context(t), &kgo.Record{Topic: topic}).FirstErr(); !errors.Is(err, kerr.UnknownTopicID) {
		t.Errorf("a write to the old topic ended with %v", err)
	}
	survivor.PurgeTopicsFromClient(topic)
	produce(t, survivor, "after")
}
