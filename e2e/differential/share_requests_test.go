package differential

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// What a worker may say of a record.
const (
	gap int8 = iota
	accept
	release
	reject
	renew
)

// verdict acknowledges the offsets from first to last, with one type for all or one for each.
type verdict struct {
	first, last int64
	types       []int8
}

func span(first, last int64, types ...int8) verdict { return verdict{first, last, types} }

// shareFetchRequest opens a session without partitions, and does not wait.
func shareFetchRequest(group, member string) *kmsg.ShareFetchRequest {
	return &kmsg.ShareFetchRequest{GroupID: &group, MemberID: &member, MaxBytes: 50 << 20, MaxRecords: 500, BatchSize: 500}
}

// alsoShareFetch adds a partition to the end of a request.
func alsoShareFetch(req *kmsg.ShareFetchRequest, t topic, partition int32, verdicts ...verdict) *kmsg.ShareFetchRequest {
	if n := len(req.Topics); n == 0 || req.Topics[n-1].TopicID != t.id {
		req.Topics = append(req.Topics, kmsg.ShareFetchRequestTopic{TopicID: t.id})
	}
	p := kmsg.ShareFetchRequestTopicPartition{Partition: partition}
	for _, v := range verdicts {
		p.AcknowledgementBatches = append(p.AcknowledgementBatches,
			kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{FirstOffset: v.first, LastOffset: v.last, AcknowledgeTypes: v.types})
	}
	last := &req.Topics[len(req.Topics)-1]
	last.Partitions = append(last.Partitions, p)
	return req
}

// alsoAcknowledge adds a partition to the end of a request.
func alsoAcknowledge(req *kmsg.ShareAcknowledgeRequest, t topic, partition int32, verdicts ...verdict) *kmsg.ShareAcknowledgeRequest {
	if n := len(req.Topics); n == 0 || req.Topics[n-1].TopicID != t.id {
		req.Topics = append(req.Topics, kmsg.ShareAcknowledgeRequestTopic{TopicID: t.id})
	}
	p := kmsg.ShareAcknowledgeRequestTopicPartition{Partition: partition}
	for _, v := range verdicts {
		p.AcknowledgementBatches = append(p.AcknowledgementBatches,
			kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{FirstOffset: v.first, LastOffset: v.last, AcknowledgeTypes: v.types})
	}
	last := &req.Topics[len(req.Topics)-1]
	last.Partitions = append(last.Partitions, p)
	return req
}

// shareOffsetsRequest asks about some partitions of a topic.
func shareOffsetsRequest(group string, t topic, partitions ...int32) *kmsg.DescribeShareGroupOffsetsRequest {
	req := allShareOffsetsRequest(group)
	req.Groups[0].Topics = []kmsg.DescribeShareGroupOffsetsRequestGroupTopic{{Topic: t.name, Partitions: partitions}}
	return req
}

func allShareOffsetsRequest(groups ...string) *kmsg.DescribeShareGroupOffsetsRequest {
	req := kmsg.NewPtrDescribeShareGroupOffsetsRequest()
	for _, group := range groups {
		req.Groups = append(req.Groups, kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: group})
	}
	return req
}

// moveRequest sets the start of some partitions of a topic.
func moveRequest(group string, t topic, start int64, partitions ...int32) *kmsg.AlterShareGroupOffsetsRequest {
	moved := kmsg.AlterShareGroupOffsetsRequestTopic{Topic: t.name}
	for _, partition := range partitions {
		moved.Partitions = append(moved.Partitions, kmsg.AlterShareGroupOffsetsRequestTopicPartition{Partition: partition, StartOffset: start})
	}
	return &kmsg.AlterShareGroupOffsetsRequest{GroupID: group, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{moved}}
}

func deleteShareOffsetsRequest(group string, topics ...topic) *kmsg.DeleteShareGroupOffsetsRequest {
	req := &kmsg.DeleteShareGroupOffsetsRequest{GroupID: group}
	for _, t := range topics {
		req.Topics = append(req.Topics, kmsg.DeleteShareGroupOffsetsRequestTopic{Topic: t.name})
	}
	return req
}
