package limits

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/engine/api"
)

// everyName returns an item for each of as many names as the default limits allow, all of the greatest length.
func everyName[T any](item func(name string) T) []T {
	items := make([]T, 100_000)
	for i := range items {
		items[i] = item(fmt.Sprintf("%0249d", i))
	}
	return items
}

func TestOneRequestCanNameAllThatMayExist(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	c, names := harness.Dial(t, s.Addr), everyName(func(name string) string { return name })
	for _, build := range []func() kmsg.Request{
		func() kmsg.Request {
			return &kmsg.MetadataRequest{Version: 12, Topics: everyName(func(name string) kmsg.MetadataRequestTopic { return kmsg.MetadataRequestTopic{Topic: &name} })}
		},
		func() kmsg.Request {
			return &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: -1, Topics: everyName(func(name string) kmsg.ListOffsetsRequestTopic {
				return kmsg.ListOffsetsRequestTopic{Topic: name, Partitions: make([]kmsg.ListOffsetsRequestTopicPartition, 1)}
			})}
		},
		func() kmsg.Request {
			return &kmsg.DescribeConfigsRequest{Version: 4, Resources: everyName(func(name string) kmsg.DescribeConfigsRequestResource {
				return kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name}
			})}
		},
		func() kmsg.Request { return &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: names} },
		func() kmsg.Request { return &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorKeys: names} },
		func() kmsg.Request { return &kmsg.DescribeGroupsRequest{Version: 5, Groups: names} },
		func() kmsg.Request { return &kmsg.ConsumerGroupDescribeRequest{Groups: names} },
		func() kmsg.Request {
			return &kmsg.OffsetFetchRequest{Version: 8, Groups: everyName(func(name string) kmsg.OffsetFetchRequestGroup { return kmsg.OffsetFetchRequestGroup{Group: name} })}
		},
		func() kmsg.Request { return &kmsg.DeleteGroupsRequest{Version: 2, Groups: names} },
		func() kmsg.Request { return &kmsg.DescribeTransactionsRequest{TransactionalIDs: names} },
	} {
		req, answered := build(), 0
		api.For(req).ReplyNames(c.Kafka(req), func(api.Name) { answered++ })
		if answered != len(names) {
			t.Errorf("%T was answered about %d names", req, answered)
		}
	}
}

func TestARequestOfTooManyElementsIsNotDecoded(t *testing.T) {
	s := harness.Start(t, harness.Options{})
	c := harness.Dial(t, s.Addr)
	c.Send(harness.KafkaFrame(&kmsg.DescribeGroupsRequest{Version: 5, Groups: make([]string, 500_001)}, 1))
	if rest, err := io.ReadAll(c); len(rest) > 0 || err != nil {
		t.Fatalf("want a closed connection; got %d bytes and the error %v", len(rest), err)
	}
	harness.Eventually(t, "the log names the limit", func() bool {
		return strings.Contains(s.Log(), "DescribeGroups lists over 500000 things (it follows limits.max_partitions")
	})
}
