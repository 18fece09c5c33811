package api

import "github.com/twmb/franz-go/pkg/kmsg"

var shareGroupHeartbeat = Row{
	MayWait: true,
	size:    listing,
	layout:  fields{text, text, i32, text, list(text)},
	inRequest: names(func(req *kmsg.ShareGroupHeartbeatRequest, visit Visitor) {
		visit(group(&req.GroupID))
		for i := range req.SubscribedTopicNames {
			visit(topic(&req.SubscribedTopicNames[i]))
		}
	}),
	inReply: names(func(resp *kmsg.ShareGroupHeartbeatResponse, visit Visitor) {
		if resp.Assignment != nil {
			for _, t := range resp.Assignment.TopicPartitions {
				visit(topicOrID(nil, t.TopicID))
			}
		}
	}),
	refuse: atTop(func(resp *kmsg.ShareGroupHeartbeatResponse, why Refusal) {
		resp.ErrorCode, resp.ErrorMessage = why.Code, why.Message
	}),
}

var shareGroupDescribe = Row{
	size:   listing,
	layout: fields{list(text), i8},
	parts: partsOf(
		listAt(func(req *kmsg.ShareGroupDescribeRequest) *[]string { return &req.GroupIDs }, group),
		listAt(func(resp *kmsg.ShareGroupDescribeResponse) *[]kmsg.ShareGroupDescribeResponseGroup {
			return &resp.Groups
		},
			func(g *kmsg.ShareGroupDescribeResponseGroup) Name { return group(&g.GroupID) }),
		refusedFirst,
		RefusedShareGroup,
	),
	inReply: names(func(resp *kmsg.ShareGroupDescribeResponse, visit Visitor) {
		for _, g := range resp.Groups {
			for _, m := range g.Members {
				for i := range m.SubscribedTopicNames {
					visit(topic(&m.SubscribedTopicNames[i]))
				}
				for i := range m.Assignment.TopicPartitions {
					t := &m.Assignment.TopicPartitions[i]
					visit(topicOrID(&t.Topic, t.TopicID))
				}
			}
		}
	}),
	refuse: eachPart,
}

// RefusedShareGroup is a group of a ShareGroupDescribe reply that has only an error code.
func RefusedShareGroup(name *string, why Refusal) kmsg.ShareGroupDescribeResponseGroup {
	refused := kmsg.NewShareGroupDescribeResponseGroup()
	refused.GroupID, refused.ErrorCode = *name, why.Code
	return refused
}

var describeShareGroupOffsets = Row{
	size:   listing,
	layout: fields{structs(text, structs(text, list(i32)))},
	parts:  splitBy(splitDescribeShareGroupOffsets),
	inRequest: names(func(req *kmsg.DescribeShareGroupOffsetsRequest, visit Visitor) {
		for i := range req.Groups {
			g := &req.Groups[i]
			visit(group(&g.GroupID))
			for j := range g.Topics {
				visit(topic(&g.Topics[j].Topic))
			}
		}
	}),
	inReply: names(func(resp *kmsg.DescribeShareGroupOffsetsResponse, visit Visitor) {
		for i := range resp.Groups {
			g := &resp.Groups[i]
			visit(group(&g.GroupID))
			for j := range g.Topics {
				t := &g.Topics[j]
				visit(topicOrID(&t.Topic, t.TopicID))
			}
		}
	}),
	refuse: eachPart,
}

// splitDescribeShareGroupOffsets judges the groups, and then the topics of those that pass.
// A group that loses all of its topics is still asked about.
func splitDescribeShareGroupOffsets(rest *kmsg.DescribeShareGroupOffsetsRequest, s *sieve) func(*kmsg.DescribeShareGroupOffsetsResponse) {
	type (
		askedGroup = kmsg.DescribeShareGroupOffsetsRequestGroup
		askedTopic = kmsg.DescribeShareGroupOffsetsRequestGroupTopic
	)
	refusedGroups := sift(s, &rest.Groups, func(g *askedGroup) Name { return group(&g.GroupID) },
		func(g *askedGroup, why Refusal) kmsg.DescribeShareGroupOffsetsResponseGroup {
			return kmsg.DescribeShareGroupOffsetsResponseGroup{GroupID: g.GroupID, ErrorCode: why.Code}
		})
	refusedTopics := map[string][]kmsg.DescribeShareGroupOffsetsResponseGroupTopic{}
	rest.Groups = mapped(rest.Groups, func(g askedGroup) askedGroup {
		refused := sift(s, &g.Topics, func(t *askedTopic) Name { return topic(&t.Topic) }, refuseStartOffsets)
		refusedTopics[g.GroupID] = append(refusedTopics[g.GroupID], refused...)
		return g
	})
	return func(resp *kmsg.DescribeShareGroupOffsetsResponse) {
		for i := range resp.Groups {
			if g := &resp.Groups[i]; g.ErrorCode == 0 {
				g.Topics = append(g.Topics, refusedTopics[g.GroupID]...)
				delete(refusedTopics, g.GroupID) // A request can name a group many times.
			}
		}
		resp.Groups = append(resp.Groups, refusedGroups...)
	}
}

func refuseStartOffsets(t *kmsg.DescribeShareGroupOffsetsRequestGroupTopic, why Refusal) kmsg.DescribeShareGroupOffsetsResponseGroupTopic {
	partitions := mapped(t.Partitions, func(p int32) kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition {
		return kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition{Partition: p, StartOffset: -1, Lag: -1, ErrorCode: why.Code, ErrorMessage: why.Message}
	})
	return kmsg.DescribeShareGroupOffsetsResponseGroupTopic{Topic: t.Topic, Partitions: partitions}
}

var alterShareGroupOffsets = Row{
	MayWait: true,
	size:    listing,
	layout:  fields{text, structs(text, structs(i32, i64))},
	parts: partsOf(
		listAt(func(req *kmsg.AlterShareGroupOffsetsRequest) *[]kmsg.AlterShareGroupOffsetsRequestTopic {
			return &req.Topics
		},
			func(t *kmsg.AlterShareGroupOffsetsRequestTopic) Name { return topic(&t.Topic) }),
		listAt(func(resp *kmsg.AlterShareGroupOffsetsResponse) *[]kmsg.AlterShareGroupOffsetsResponseTopic {
			return &resp.Topics
		},
			func(t *kmsg.AlterShareGroupOffsetsResponseTopic) Name { return topicOrID(&t.Topic, t.TopicID) }),
		refusedFirst,
		func(t *kmsg.AlterShareGroupOffsetsRequestTopic, why Refusal) kmsg.AlterShareGroupOffsetsResponseTopic {
			partitions := mapped(t.Partitions, func(p kmsg.AlterShareGroupOffsetsRequestTopicPartition) kmsg.AlterShareGroupOffsetsResponseTopicPartition {
				return kmsg.AlterShareGroupOffsetsResponseTopicPartition{Partition: p.Partition, ErrorCode: why.Code, ErrorMessage: why.Message}
			})
			return kmsg.AlterShareGroupOffsetsResponseTopic{Topic: t.Topic, Partitions: partitions}
		},
	),
	inRequest: names(func(req *kmsg.AlterShareGroupOffsetsRequest, visit Visitor) { visit(group(&req.GroupID)) }),
	refuse: atTop(func(resp *kmsg.AlterShareGroupOffsetsResponse, why Refusal) {
		resp.ErrorCode, resp.ErrorMessage = why.Code, why.Message
	}),
}

var deleteShareGroupOffsets = Row{
	MayWait: true,
	size:    listing,
	layout:  fields{text, structs(text)},
	parts: partsOf(
		listAt(func(req *kmsg.DeleteShareGroupOffsetsRequest) *[]kmsg.DeleteShareGroupOffsetsRequestTopic {
			return &req.Topics
		},
			func(t *kmsg.DeleteShareGroupOffsetsRequestTopic) Name { return topic(&t.Topic) }),
		listAt(func(resp *kmsg.DeleteShareGroupOffsetsResponse) *[]kmsg.DeleteShareGroupOffsetsResponseTopic {
			return &resp.Topics
		},
			func(t *kmsg.DeleteShareGroupOffsetsResponseTopic) Name { return topicOrID(&t.Topic, t.TopicID) }),
		refusedFirst,
		func(t *kmsg.DeleteShareGroupOffsetsRequestTopic, why Refusal) kmsg.DeleteShareGroupOffsetsResponseTopic {
			return kmsg.DeleteShareGroupOffsetsResponseTopic{Topic: t.Topic, ErrorCode: why.Code, ErrorMessage: why.Message}
		},
	),
	inRequest: names(func(req *kmsg.DeleteShareGroupOffsetsRequest, visit Visitor) { visit(group(&req.GroupID)) }),
	refuse: atTop(func(resp *kmsg.DeleteShareGroupOffsetsResponse, why Refusal) {
		resp.ErrorCode, resp.ErrorMessage = why.Code, why.Message
	}),
}
