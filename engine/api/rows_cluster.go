package api

import "github.com/twmb/franz-go/pkg/kmsg"

var describeCluster = Row{
	MayWait: true,
	size:    ordinary,
	refuse: atTop(func(resp *kmsg.DescribeClusterResponse, why Refusal) {
		resp.ErrorCode, resp.ErrorMessage = why.Code, why.Message
	}),
}

// describeQuorum names the log of the cluster's metadata, which is no topic of anybody's.
var describeQuorum = Row{
	MayWait: true,
	size:    ordinary,
	inRequest: names(func(req *kmsg.DescribeQuorumRequest, visit Visitor) {
		for i := range req.Topics {
			visit(Name{Kind: Cluster, Text: &req.Topics[i].Topic})
		}
	}),
	inReply: names(func(resp *kmsg.DescribeQuorumResponse, visit Visitor) {
		for i := range resp.Topics {
			visit(Name{Kind: Cluster, Text: &resp.Topics[i].Topic})
		}
	}),
	refuse: atTop(func(resp *kmsg.DescribeQuorumResponse, why Refusal) {
		resp.ErrorCode, resp.ErrorMessage = why.Code, why.Message
	}),
}

var describeLogDirs = Row{
	size:   listing,
	layout: fields{structs(text, list(i32))},
	inRequest: names(func(req *kmsg.DescribeLogDirsRequest, visit Visitor) {
		for i := range req.Topics {
			t := &req.Topics[i]
			visit(topic(&t.Topic))
		}
	}),
	inReply: names(func(resp *kmsg.DescribeLogDirsResponse, visit Visitor) {
		for i := range resp.Dirs {
			dir := &resp.Dirs[i]
			for j := range dir.Topics {
				t := &dir.Topics[j]
				visit(topic(&t.Topic))
			}
		}
	}),
	refuse: atTop(func(resp *kmsg.DescribeLogDirsResponse, why Refusal) { resp.ErrorCode = why.Code }),
}

var alterReplicaLogDirs = Row{
	MayWait: true,
	size:    listing,
	layout:  fields{structs(text, structs(text, list(i32)))},
	parts: splitBy(func(rest *kmsg.AlterReplicaLogDirsRequest, s *sieve) func(*kmsg.AlterReplicaLogDirsResponse) {
		var refused []kmsg.AlterReplicaLogDirsResponseTopic
		rest.Dirs = mapped(rest.Dirs, func(dir kmsg.AlterReplicaLogDirsRequestDir) kmsg.AlterReplicaLogDirsRequestDir {
			name := func(t *kmsg.AlterReplicaLogDirsRequestDirTopic) Name { return topic(&t.Topic) }
			refused = append(refused, sift(s, &dir.Topics, name, refuseMovedReplicas)...)
			return dir
		})
		return func(resp *kmsg.AlterReplicaLogDirsResponse) { resp.Topics = append(resp.Topics, refused...) }
	}),
	inRequest: names(func(req *kmsg.AlterReplicaLogDirsRequest, visit Visitor) {
		for i := range req.Dirs {
			dir := &req.Dirs[i]
			for j := range dir.Topics {
				t := &dir.Topics[j]
				visit(topic(&t.Topic))
			}
		}
	}),
	inReply: names(func(resp *kmsg.AlterReplicaLogDirsResponse, visit Visitor) {
		for i := range resp.Topics {
			t := &resp.Topics[i]
			visit(topic(&t.Topic))
		}
	}),
	refuse: eachPart,
}

func refuseMovedReplicas(t *kmsg.AlterReplicaLogDirsRequestDirTopic, why Refusal) kmsg.AlterReplicaLogDirsResponseTopic {
	partitions := mapped(t.Partitions, func(p int32) kmsg.AlterReplicaLogDirsResponseTopicPartition {
		return kmsg.AlterReplicaLogDirsResponseTopicPartition{Partition: p, ErrorCode: why.Code}
	})
	return kmsg.AlterReplicaLogDirsResponseTopic{Topic: t.Topic, Partitions: partitions}
}

var electLeaders = Row{
	MayWait: true,
	size:    listing,
	layout:  fields{i8.from(1), structs(text, list(i32)), i32},
	parts: partsOf(
		listAt(func(req *kmsg.ElectLeadersRequest) *[]kmsg.ElectLeadersRequestTopic { return &req.Topics },
			func(t *kmsg.ElectLeadersRequestTopic) Name { return topic(&t.Topic) }),
		listAt(func(resp *kmsg.ElectLeadersResponse) *[]kmsg.ElectLeadersResponseTopic { return &resp.Topics },
			func(t *kmsg.ElectLeadersResponseTopic) Name { return topic(&t.Topic) }),
		refusedLast,
		func(t *kmsg.ElectLeadersRequestTopic, why Refusal) kmsg.ElectLeadersResponseTopic {
			partitions := mapped(t.Partitions, func(p int32) kmsg.ElectLeadersResponseTopicPartition {
				return kmsg.ElectLeadersResponseTopicPartition{Partition: p, ErrorCode: why.Code, ErrorMessage: why.Message}
			})
			return kmsg.ElectLeadersResponseTopic{Topic: t.Topic, Partitions: partitions}
		},
	),
	refuse: atTop(func(resp *kmsg.ElectLeadersResponse, why Refusal) { resp.ErrorCode = why.Code }).andEachPart(),
}

var alterPartitionAssignments = Row{
	MayWait: true,
	size:    listing,
	layout:  fields{i32, i8.from(1), structs(text, structs(i32, list(i32)))},
	parts: partsOf(
		listAt(func(req *kmsg.AlterPartitionAssignmentsRequest) *[]kmsg.AlterPartitionAssignmentsRequestTopic {
			return &req.Topics
		},
			func(t *kmsg.AlterPartitionAssignmentsRequestTopic) Name { return topic(&t.Topic) }),
		listAt(func(resp *kmsg.AlterPartitionAssignmentsResponse) *[]kmsg.AlterPartitionAssignmentsResponseTopic {
			return &resp.Topics
		},
			func(t *kmsg.AlterPartitionAssignmentsResponseTopic) Name { return topic(&t.Topic) }),
		refusedLast,
		func(t *kmsg.AlterPartitionAssignmentsRequestTopic, why Refusal) kmsg.AlterPartitionAssignmentsResponseTopic {
			partitions := mapped(t.Partitions, func(p kmsg.AlterPartitionAssignmentsRequestTopicPartition) kmsg.AlterPartitionAssignmentsResponseTopicPartition {
				return kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: p.Partition, ErrorCode: why.Code, ErrorMessage: why.Message}
			})
			return kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic, Partitions: partitions}
		},
	),
	refuse: atTop(func(resp *kmsg.AlterPartitionAssignmentsResponse, why Refusal) {
		resp.ErrorCode, resp.ErrorMessage = why.Code, why.Message
	}).andEachPart(),
}

var listPartitionReassignments = Row{
	MayWait: true,
	size:    listing,
	layout:  fields{i32, structs(text, list(i32))},
	inRequest: names(func(req *kmsg.ListPartitionReassignmentsRequest, visit Visitor) {
		for i := range req.Topics {
			t := &req.Topics[i]
			visit(topic(&t.Topic))
		}
	}),
	inReply: names(func(resp *kmsg.ListPartitionReassignmentsResponse, visit Visitor) {
		for i := range resp.Topics {
			t := &resp.Topics[i]
			visit(topic(&t.Topic))
		}
	}),
	refuse: atTop(func(resp *kmsg.ListPartitionReassignmentsResponse, why Refusal) {
		resp.ErrorCode, resp.ErrorMessage = why.Code, why.Message
	}),
}
