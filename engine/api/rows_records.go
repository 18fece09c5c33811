package api

import "github.com/twmb/franz-go/pkg/kmsg"

var produce = Row{
	MayWait:  true,
	byIDFrom: 13,
	size:     records,
	parts: partsOf(
		listAt(func(req *kmsg.ProduceRequest) *[]kmsg.ProduceRequestTopic { return &req.Topics },
			func(t *kmsg.ProduceRequestTopic) Name { return topicOrID(&t.Topic, t.TopicID) }),
		listAt(func(resp *kmsg.ProduceResponse) *[]kmsg.ProduceResponseTopic { return &resp.Topics },
			func(t *kmsg.ProduceResponseTopic) Name { return topicOrID(&t.Topic, t.TopicID) }),
		refusedLast,
		func(t *kmsg.ProduceRequestTopic, why Refusal) kmsg.ProduceResponseTopic {
			partitions := mapped(t.Partitions, func(p kmsg.ProduceRequestTopicPartition) kmsg.ProduceResponseTopicPartition {
				refused := kmsg.NewProduceResponseTopicPartition()
				refused.Partition, refused.ErrorCode, refused.BaseOffset = p.Partition, why.Code, -1
				return refused
			})
			return kmsg.ProduceResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: partitions}
		},
	),
	inRequest: names(func(req *kmsg.ProduceRequest, visit Visitor) { visit(transaction(req.TransactionID)) }),
	refuse:    eachPart,
}

var fetch = Row{
	MayWait:  true,
	byIDFrom: 13,
	size:     listing,
	layout: fields{
		i32.until(14), i32, i32, i32.from(3), i8.from(4), i32.from(7), i32.from(7),
		structs(text.until(12), uuid.from(13), structs(i32, i32.from(9), i64, i32.from(12), i64.from(5), i32)),
		structs(text.from(7).until(12), uuid.from(13), list(i32)).from(7),
		text.from(11),
	},
	parts: partsOf(
		listAt(func(req *kmsg.FetchRequest) *[]kmsg.FetchRequestTopic { return &req.Topics },
			func(t *kmsg.FetchRequestTopic) Name { return topicOrID(&t.Topic, t.TopicID) }),
		listAt(func(resp *kmsg.FetchResponse) *[]kmsg.FetchResponseTopic { return &resp.Topics },
			func(t *kmsg.FetchResponseTopic) Name { return topicOrID(&t.Topic, t.TopicID) }),
		refusedLast,
		func(t *kmsg.FetchRequestTopic, why Refusal) kmsg.FetchResponseTopic {
			partitions := mapped(t.Partitions, func(p kmsg.FetchRequestTopicPartition) kmsg.FetchResponseTopicPartition {
				return RefusedFetchPartition(p.Partition, why.Code)
			})
			return kmsg.FetchResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: partitions}
		},
	),
	inRequest: names(func(req *kmsg.FetchRequest, visit Visitor) {
		for i := range req.ForgottenTopics {
			t := &req.ForgottenTopics[i]
			visit(topicOrID(&t.Topic, t.TopicID))
		}
	}),
	refuse: eachPart,
}

// RefusedFetchPartition is a partition of a Fetch reply that has an error and no records.
func RefusedFetchPartition(partition int32, code int16) kmsg.FetchResponseTopicPartition {
	p := kmsg.NewFetchResponseTopicPartition()
	p.Partition, p.ErrorCode, p.HighWatermark = partition, code, -1
	p.RecordBatches, p.AbortedTransactions = []byte{}, []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
	return p
}

var listOffsets = Row{
	size:   listing,
	layout: fields{i32, i8.from(2), structs(text, structs(i32, i32.from(4), i64, i32.until(0))), i32.from(10)},
	parts: partsOf(
		listAt(func(req *kmsg.ListOffsetsRequest) *[]kmsg.ListOffsetsRequestTopic { return &req.Topics },
			func(t *kmsg.ListOffsetsRequestTopic) Name { return topic(&t.Topic) }),
		listAt(func(resp *kmsg.ListOffsetsResponse) *[]kmsg.ListOffsetsResponseTopic { return &resp.Topics },
			func(t *kmsg.ListOffsetsResponseTopic) Name { return topic(&t.Topic) }),
		refusedLast,
		func(t *kmsg.ListOffsetsRequestTopic, why Refusal) kmsg.ListOffsetsResponseTopic {
			partitions := mapped(t.Partitions, func(p kmsg.ListOffsetsRequestTopicPartition) kmsg.ListOffsetsResponseTopicPartition {
				return kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, ErrorCode: why.Code, Timestamp: -1, Offset: -1, LeaderEpoch: -1}
			})
			return kmsg.ListOffsetsResponseTopic{Topic: t.Topic, Partitions: partitions}
		},
	),
	refuse: eachPart,
}

var offsetForLeaderEpoch = Row{
	MayWait: true,
	size:    listing,
	layout:  fields{i32.from(3), structs(text, structs(i32, i32.from(2), i32))},
	parts: partsOf(
		listAt(func(req *kmsg.OffsetForLeaderEpochRequest) *[]kmsg.OffsetForLeaderEpochRequestTopic {
			return &req.Topics
		},
			func(t *kmsg.OffsetForLeaderEpochRequestTopic) Name { return topic(&t.Topic) }),
		listAt(func(resp *kmsg.OffsetForLeaderEpochResponse) *[]kmsg.OffsetForLeaderEpochResponseTopic {
			return &resp.Topics
		},
			func(t *kmsg.OffsetForLeaderEpochResponseTopic) Name { return topic(&t.Topic) }),
		refusedLast,
		func(t *kmsg.OffsetForLeaderEpochRequestTopic, why Refusal) kmsg.OffsetForLeaderEpochResponseTopic {
			partitions := mapped(t.Partitions, func(p kmsg.OffsetForLeaderEpochRequestTopicPartition) kmsg.OffsetForLeaderEpochResponseTopicPartition {
				return kmsg.OffsetForLeaderEpochResponseTopicPartition{Partition: p.Partition, ErrorCode: why.Code, LeaderEpoch: -1, EndOffset: -1}
			})
			return kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic, Partitions: partitions}
		},
	),
	refuse: eachPart,
}

var deleteRecords = Row{
	MayWait: true,
	size:    listing,
	layout:  fields{structs(text, structs(i32, i64)), i32},
	parts: partsOf(
		listAt(func(req *kmsg.DeleteRecordsRequest) *[]kmsg.DeleteRecordsRequestTopic { return &req.Topics },
			func(t *kmsg.DeleteRecordsRequestTopic) Name { return topic(&t.Topic) }),
		listAt(func(resp *kmsg.DeleteRecordsResponse) *[]kmsg.DeleteRecordsResponseTopic { return &resp.Topics },
			func(t *kmsg.DeleteRecordsResponseTopic) Name { return topic(&t.Topic) }),
		refusedLast,
		func(t *kmsg.DeleteRecordsRequestTopic, why Refusal) kmsg.DeleteRecordsResponseTopic {
			partitions := mapped(t.Partitions, func(p kmsg.DeleteRecordsRequestTopicPartition) kmsg.DeleteRecordsResponseTopicPartition {
				return kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, ErrorCode: why.Code, LowWatermark: -1}
			})
			return kmsg.DeleteRecordsResponseTopic{Topic: t.Topic, Partitions: partitions}
		},
	),
	refuse: eachPart,
}

var describeProducers = Row{
	size:   listing,
	layout: fields{structs(text, list(i32))},
	parts: partsOf(
		listAt(func(req *kmsg.DescribeProducersRequest) *[]kmsg.DescribeProducersRequestTopic { return &req.Topics },
			func(t *kmsg.DescribeProducersRequestTopic) Name { return topic(&t.Topic) }),
		listAt(func(resp *kmsg.DescribeProducersResponse) *[]kmsg.DescribeProducersResponseTopic { return &resp.Topics },
			func(t *kmsg.DescribeProducersResponseTopic) Name { return topic(&t.Topic) }),
		refusedLast,
		func(t *kmsg.DescribeProducersRequestTopic, why Refusal) kmsg.DescribeProducersResponseTopic {
			partitions := mapped(t.Partitions, func(p int32) kmsg.DescribeProducersResponseTopicPartition {
				return kmsg.DescribeProducersResponseTopicPartition{Partition: p, ErrorCode: why.Code}
			})
			return kmsg.DescribeProducersResponseTopic{Topic: t.Topic, Partitions: partitions}
		},
	),
	refuse: eachPart,
}
