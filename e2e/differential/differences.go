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
	{"`__consumer_offsets` is a view of the groups, and the only internal topic.", maskInternalTopics},
	{"The quorum is the one node, and has no log.", maskQuorum},
	{"Leader epochs and producer ids are large, and a restore leaves a gap in the offsets.", nil},
	{"Only the APIs in the table are served.", maskAPIs},
	{"Brokers and groups have only the configs that mean something here.", maskConfigs},
	{"Topics have four more configs, which ask for schemas.", maskValidationConfigs},
	{"Two defaults differ.", maskDefaults},
	{"What Kafka leaves for later is done at once.", nil},
	{"A fetch holds nothing that clients would discard.", maskAbortedList},
	{"Committed offsets may be kept longer.", nil},
	{"Timestamps are reported only where they are true.", maskDuplicateTime},
	{"An odd request is served, or refused with its own fault.", nil},
	{"ACLs and logins are stricter in a few places.", maskCreatedCounts},
	{"Share groups start sooner, and count only what can be delivered.", maskShareEpochs},
	{"A refusal to move a share group does not give the topic's id.", maskRefusedTopicIDs},
}

func isInternal(topic string) bool {
	return topic == "__consumer_offsets" || topic == "__transaction_state" || topic == "__share_group_state"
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
	list = slices.DeleteFunc(list, drop)
	if len(list) == 0 {
		return nil
	}
	return list
}
