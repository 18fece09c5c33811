package differential

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// deadLetterPrefix must start the name of a dead-letter topic, and so comes before namePrefix.
const deadLetterPrefix = "dlq."

// maskShareEpochs keeps of a share group's epochs only whether they are positive,
// since Kafka takes one more for each topic that is new to the group.
func maskShareEpochs(_ *Server, _ kmsg.Request, resp kmsg.Response) {
	switch resp := resp.(type) {
	case *kmsg.ShareGroupHeartbeatResponse:
		resp.MemberEpoch = min(resp.MemberEpoch, 1)
	case *kmsg.ShareGroupDescribeResponse:
		for i := range resp.Groups {
			// The others show only whether they are behind the group's.
			g := &resp.Groups[i]
			for j := range g.Members {
				g.Members[j].MemberEpoch = min(g.GroupEpoch-g.Members[j].MemberEpoch, 1)
			}
			g.GroupEpoch, g.AssignmentEpoch = min(g.GroupEpoch, 1), g.GroupEpoch-g.AssignmentEpoch
		}
	}
}

// maskRefusedTopicIDs hides the id that Kafka gives of a topic which the client may not read.
func maskRefusedTopicIDs(from *Server, _ kmsg.Request, resp kmsg.Response) {
	moved, ok := resp.(*kmsg.AlterShareGroupOffsetsResponse)
	if !ok || !from.Kafka {
		return
	}
	for i := range moved.Topics {
		if t := &moved.Topics[i]; len(t.Partitions) > 0 && t.Partitions[0].ErrorCode == kerr.TopicAuthorizationFailed.Code {
			t.TopicID = [16]byte{}
		}
	}
}

// dropIdlePartitions takes out of a ShareFetch response the partitions that
// have nothing to tell. Whether Kafka lists one depends on timing.
func dropIdlePartitions(req kmsg.Request, resp kmsg.Response) {
	fetched, ok := resp.(*kmsg.ShareFetchResponse)
	if !ok {
		return
	}
	type partition struct {
		topic [16]byte
		index int32
	}
	acknowledged := make(map[partition]bool)
	for _, t := range req.(*kmsg.ShareFetchRequest).Topics {
		for _, p := range t.Partitions {
			acknowledged[partition{t.TopicID, p.Partition}] = len(p.AcknowledgementBatches) > 0
		}
	}
	for i := range fetched.Topics {
		t := &fetched.Topics[i]
		t.Partitions = without(t.Partitions, func(p kmsg.ShareFetchResponseTopicPartition) bool {
			return p.ErrorCode == 0 && p.AcknowledgeErrorCode == 0 && len(p.Records) == 0 && len(p.AcquiredRecords) == 0 &&
				!acknowledged[partition{t.TopicID, p.Partition}]
		})
	}
	fetched.Topics = without(fetched.Topics, func(t kmsg.ShareFetchResponseTopic) bool { return t.Partitions == nil })
}
