package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Difference is a way in which Sluice answers otherwise than Kafka on purpose.
type Difference struct {
	// Summary opens the difference's entry in docs/kafka-compatibility.md.
	Summary string
	// Mask hides the difference in one server's response. It is nil if
	// conversations steer clear of the difference, or wait until it has passed.
	Mask func(from *Server, req kmsg.Request, resp kmsg.Response)
}

// Differences is the one list of them. A test keeps the manual's list equal to it.
var Differences = []Difference{
	{"`__consumer_offsets` is always empty, and there is no `__transaction_state`.", maskInternalTopics},
	{"The leader epoch is always 0.", nil},
	{"Ending a transaction is one atomic step.", nil},
	{"Only the APIs in the table are served.", maskAPIs},
	{"Brokers and groups have only the configs that mean something here.", maskConfigs},
	{"Two defaults differ.", maskDefaults},
	{"A topic created on first use is described at once.", nil},
	{"A fetch holds whole batches, and its session ends with its connection.", nil},
	{"A repeated batch reports an append time only on a `LogAppendTime` topic.", maskDuplicateTime},
	{"A search for the latest timestamp never finds a deleted record.", nil},
	{"A malformed part of a request is refused alone, and never dropped.", nil},
	{"A regex subscription is matched at once.", nil},
	{"Offset retention starts no earlier than the last commit and the last member's leaving.", nil},
	{"Odd group requests are served like any other.", nil},
	{"A fetch lists just the aborted transactions that it overlaps, by first offset.", maskAbortedList},
	{"Each transactional write is judged afresh.", nil},
	{"A quiet partition is compacted on time.", nil},
}

func isInternal(topic string) bool {
	return topic == "__consumer_offsets" || topic == "__transaction_state"
}

func maskInternalTopics(_ *Server, _ kmsg.Request, resp kmsg.Response) {
	switch resp := resp.(type) {
	case *kmsg.MetadataResponse:
		resp.Topics = without(resp.Topics, func(t kmsg.MetadataResponseTopic) bool { return t.Topic != nil && isInternal(*t.Topic) })
	case *kmsg.DescribeTopicPartitionsResponse:
		resp.Topics = without(resp.Topics, func(t kmsg.DescribeTopicPartitionsResponseTopic) bool { return t.Topic != nil && isInternal(*t.Topic) })
	case *kmsg.ListConfigResourcesResponse:
		resp.ConfigResources = without(resp.ConfigResources, func(r kmsg.ListConfigResourcesResponseConfigResource) bool { return isInternal(r.Name) })
	case *kmsg.ElectLeadersResponse:
		resp.Topics = without(resp.Topics, func(t kmsg.ElectLeadersResponseTopic) bool { return isInternal(t.Topic) })
	case *kmsg.DescribeLogDirsResponse:
		for i := range resp.Dirs {
			dir := &resp.Dirs[i]
			dir.Topics = without(dir.Topics, func(t kmsg.DescribeLogDirsResponseDirTopic) bool { return isInternal(t.Topic) })
		}
	}
}

// without drops elements, and leaves nil in place of an empty list as kmsg does.
func without[E any](list []E, drop func(E) bool) []E {
	if list = slices.DeleteFunc(list, drop); len(list) == 0 {
		return nil
	}
	return list
}
