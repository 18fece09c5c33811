package upstream

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type numbered struct {
	name       string
	partitions []int
}

func openNumbered(t *numbered) (topicKey, *[]int) { return topicKey{name: t.name}, &t.partitions }

func TestSplitTopics(t *testing.T) {
	byParity := func(_ topicKey, p *int) destination { return destination{code: int16(*p % 2)} }
	for _, c := range []struct {
		name   string
		topics []numbered
		want   string
	}{
		{"nothing", nil, "[]"},
		{"a topic without partitions goes nowhere", []numbered{{"a", nil}}, "[]"},
		{"one destination", []numbered{{"a", []int{2, 0}}}, "[0:[{a [2 0]}]]"},
		{"the order is kept in each portion", []numbered{{"b", []int{3, 2, 1, 0}}, {"a", []int{1}}}, "[1:[{b [3 1]} {a [1]}] 0:[{b [2 0]}]]"},
		{"neighbours of one name are joined", []numbered{{"a", []int{0}}, {"a", []int{0, 2}}}, "[0:[{a [0 0 2]}]]"},
		{"others are not", []numbered{{"a", []int{0}}, {"b", []int{0}}, {"a", []int{2}}}, "[0:[{a [0]} {b [0]} {a [2]}]]"},
	} {
		before := fmt.Sprint(c.topics)
		portions := splitTopics(c.topics, openNumbered, byParity)
		got := fmt.Sprint(mapped(portions, func(s portion[numbered]) string { return fmt.Sprint(s.code, ":", s.items) }))
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
		if after := fmt.Sprint(c.topics); after != before {
			t.Errorf("%s: the request changed to %s", c.name, after)
		}
	}
}

func TestMergeTopics(t *testing.T) {
	for _, c := range []struct {
		name         string
		topics, want []numbered
	}{
		{"nothing", nil, nil},
		{"different topics stay apart", []numbered{{"b", []int{0}}, {"a", []int{0}}}, []numbered{{"b", []int{0}}, {"a", []int{0}}}},
		{
			"a topic stays where it first came",
			[]numbered{{"a", []int{1}}, {"a", []int{3}}, {"b", []int{1}}, {"a", []int{0}}, {"b", []int{0}}},
			[]numbered{{"a", []int{1, 3, 0}}, {"b", []int{1, 0}}},
		},
	} {
		if got := mergeTopics(c.topics, openNumbered); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}

func TestTopicsWithoutNamesAreMergedByID(t *testing.T) {
	answer := func(id byte) kmsg.ProduceResponseTopic {
		return kmsg.ProduceResponseTopic{TopicID: [16]byte{id}, Partitions: make([]kmsg.ProduceResponseTopicPartition, 1)}
	}
	merged := mergeTopics([]kmsg.ProduceResponseTopic{answer(1), answer(2), answer(1)}, openProduceAnswer)
	if counts := mapped(merged, func(t kmsg.ProduceResponseTopic) int { return len(t.Partitions) }); !slices.Equal(counts, []int{2, 1}) {
		t.Errorf("the topics have %v partitions", counts)
	}
}

func TestOnlyVersionsThatEveryBrokerServesAreOffered(t *testing.T) {
	type served = kmsg.ApiVersionsResponseApiKey
	newer := &kmsg.ApiVersionsResponse{ApiKeys: []served{
		{ApiKey: int16(kmsg.Fetch), MinVersion: 6, MaxVersion: 99},
		{ApiKey: int16(kmsg.ListOffsets), MinVersion: 5, MaxVersion: 7},
		{ApiKey: int16(kmsg.ConsumerGroupHeartbeat), MaxVersion: 1},
	}}
	older := &kmsg.ApiVersionsResponse{ApiKeys: []served{
		{ApiKey: int16(kmsg.Fetch), MaxVersion: 11},
		{ApiKey: int16(kmsg.ListOffsets), MaxVersion: 4},
	}}
	got := commonVersions([]*kmsg.ApiVersionsResponse{newer, older}).APIs
	delete(got, kmsg.DescribeQuorum) // The gateway needs no broker to serve it.
	if fetch := got[kmsg.Fetch]; len(got) != 1 || fetch.Min != 6 || fetch.Max != 11 {
		t.Errorf("got %v", got)
	}
}
