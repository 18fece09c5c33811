package engine

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

// Quorum is what the one node says of the quorum that it forms alone.
type Quorum struct {
	NodeID        int32
	Self          Address
	Epoch         int32
	HighWatermark int64
}

// Describe answers DescribeQuorum as a lone controller does: it leads, and lags behind nobody.
func (q Quorum) Describe(req *kmsg.DescribeQuorumRequest) *kmsg.DescribeQuorumResponse {
	resp := new(kmsg.DescribeQuorumResponse)
	if !asksForMetadataLog(req) {
		for _, t := range req.Topics {
			refused := kmsg.DescribeQuorumResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				refused.Partitions = append(refused.Partitions, kmsg.DescribeQuorumResponseTopicPartition{
					Partition: p.Partition, ErrorCode: kerr.UnknownTopicOrPartition.Code,
					ErrorMessage: new("ask for partition 0 of " + kafkawire.MetadataTopic + " alone"),
				})
			}
			resp.Topics = append(resp.Topics, refused)
		}
		return resp
	}
	now := time.Now().UnixMilli()
	resp.Topics = []kmsg.DescribeQuorumResponseTopic{{Topic: kafkawire.MetadataTopic, Partitions: []kmsg.DescribeQuorumResponseTopicPartition{{
		LeaderID: q.NodeID, LeaderEpoch: q.Epoch, HighWatermark: q.HighWatermark,
		CurrentVoters: []kmsg.DescribeQuorumResponseTopicPartitionReplicaState{
			{ReplicaID: q.NodeID, LogEndOffset: q.HighWatermark, LastFetchTimestamp: now, LastCaughtUpTimestamp: now},
		},
	}}}}
	resp.Nodes = []kmsg.DescribeQuorumResponseNode{{NodeID: q.NodeID, Listeners: []kmsg.DescribeQuorumResponseNodeListener{
		{Name: "CONTROLLER", Host: q.Self.Host, Port: uint16(q.Self.Port)},
	}}}
	return resp
}

func asksForMetadataLog(req *kmsg.DescribeQuorumRequest) bool {
	if len(req.Topics) != 1 || req.Topics[0].Topic != kafkawire.MetadataTopic {
		return false
	}
	partitions := req.Topics[0].Partitions
	return len(partitions) == 1 && partitions[0].Partition == 0
}
