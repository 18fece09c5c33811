package namespace

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/offsetstopic"
)

// offsetsTopic is where Kafka keeps every group's offsets, so no member may see the real
// one. A tenant gets a topic of that name, marked as internal, when a member first asks for it.
// Until then it uses up no limit. The embedded engine shows the tenant's groups there.
const offsetsTopic = offsetstopic.Name

const (
	// createVersion is the first that can leave the replication to the cluster.
	createVersion       = 4
	createTimeoutMillis = 10_000
)

func isOffsetsTopic(name *string) bool { return name != nil && *name == offsetsTopic }

func asksForOffsetsTopic(req kmsg.Request) bool {
	metadata, ok := req.(*kmsg.MetadataRequest)
	return ok && slices.ContainsFunc(metadata.Topics, func(t kmsg.MetadataRequestTopic) bool { return isOffsetsTopic(t.Topic) })
}

// submitForOffsetsTopic creates the topic if it is missing, with the member's rights, and asks again.
func (s *session) submitForOffsetsTopic(sp space, r *engine.Request) {
	create := *r
	create.Body = &kmsg.CreateTopicsRequest{Version: createVersion, TimeoutMillis: createTimeoutMillis, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: offsetsTopic, NumPartitions: 1, ReplicationFactor: -1},
	}}
	create.Done = func(result engine.Result) {
		if result.Err != nil {
			r.Fail(result.Err)
			return
		}
		s.submitRenamed(sp, r)
	}
	first := *r
	first.Done = func(result engine.Result) {
		resp, ok := result.Response.(*kmsg.MetadataResponse)
		missing := ok && slices.ContainsFunc(resp.Topics, func(t kmsg.MetadataResponseTopic) bool {
			return isOffsetsTopic(t.Topic) && t.ErrorCode == kerr.UnknownTopicOrPartition.Code
		})
		if !missing || result.Err != nil {
			r.Done(result)
			return
		}
		s.submitRenamed(sp, &create)
	}
	s.submitRenamed(sp, &first)
}

// markOffsetsTopic takes a reply with short names.
func markOffsetsTopic(resp kmsg.Response) {
	switch resp := resp.(type) {
	case *kmsg.MetadataResponse:
		for i := range resp.Topics {
			resp.Topics[i].IsInternal = isOffsetsTopic(resp.Topics[i].Topic)
		}
	case *kmsg.DescribeTopicPartitionsResponse:
		for i := range resp.Topics {
			resp.Topics[i].IsInternal = isOffsetsTopic(resp.Topics[i].Topic)
		}
	}
}
