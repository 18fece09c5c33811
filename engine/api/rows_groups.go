package api

import "github.com/twmb/franz-go/pkg/kmsg"

// findCoordinator has one key up to v3, and a list from v4. Its reply does not say
// of what kind the keys are.
var findCoordinator = Row{
	MayWait: true,
	size:    listing,
	layout:  fields{text.until(3), i8.from(1), list(text).from(4)},
	parts: splitBy(func(rest *kmsg.FindCoordinatorRequest, s *sieve) func(*kmsg.FindCoordinatorResponse) {
		refused := sift(s, &rest.CoordinatorKeys, func(key *string) Name { return coordinated(rest.CoordinatorType, key) },
			func(key *string, why Refusal) kmsg.FindCoordinatorResponseCoordinator {
				return kmsg.FindCoordinatorResponseCoordinator{Key: *key, ErrorCode: why.Code, NodeID: -1, Port: -1}
			})
		return func(resp *kmsg.FindCoordinatorResponse) { resp.Coordinators = append(resp.Coordinators, refused...) }
	}),
	inRequest: names(func(req *kmsg.FindCoordinatorRequest, visit Visitor) {
		if req.Version < 4 {
			visit(coordinated(req.CoordinatorType, &req.CoordinatorKey))
		}
		for i := range req.CoordinatorKeys {
			key := &req.CoordinatorKeys[i]
			visit(coordinated(req.CoordinatorType, key))
		}
	}),
	inReply: names(func(resp *kmsg.FindCoordinatorResponse, visit Visitor) {
		for i := range resp.Coordinators {
			visit(Name{Kind: kmsg.ACLResourceTypeUnknown, Text: &resp.Coordinators[i].Key})
		}
	}),
	refuse: atTop(func(resp *kmsg.FindCoordinatorResponse, why Refusal) {
		resp.ErrorCode, resp.ErrorMessage, resp.NodeID, resp.Port = why.Code, why.Message, -1, -1
	}).inVersions(0, 3),
}

var joinGroup = Row{
	MayWait:   true,
	size:      members,
	inRequest: names(func(req *kmsg.JoinGroupRequest, visit Visitor) { visit(group(&req.Group)) }),
	refuse: atTop(func(resp *kmsg.JoinGroupResponse, why Refusal) {
		resp.ErrorCode = why.Code
		if resp.Version < 7 {
			resp.Protocol = new("")
		}
	}),
}

var syncGroup = Row{
	MayWait:   true,
	size:      members,
	inRequest: names(func(req *kmsg.SyncGroupRequest, visit Visitor) { visit(group(&req.Group)) }),
	refuse:    atTop(func(resp *kmsg.SyncGroupResponse, why Refusal) { resp.ErrorCode = why.Code }),
}

var heartbeat = Row{
	MayWait:   true,
	size:      ordinary,
	inRequest: names(func(req *kmsg.HeartbeatRequest, visit Visitor) { visit(group(&req.Group)) }),
	refuse:    atTop(func(resp *kmsg.HeartbeatResponse, why Refusal) { resp.ErrorCode = why.Code }),
}

var leaveGroup = Row{
	MayWait:   true,
	size:      ordinary,
	inRequest: names(func(req *kmsg.LeaveGroupRequest, visit Visitor) { visit(group(&req.Group)) }),
	refuse:    atTop(func(resp *kmsg.LeaveGroupResponse, why Refusal) { resp.ErrorCode = why.Code }),
}

var consumerGroupHeartbeat = Row{
	MayWait: true,
	size:    listing,
	layout:  fields{text, text, i32, text, text, i32, list(text), text.from(1), text, structs(uuid, list(i32))},
	inRequest: names(func(req *kmsg.ConsumerGroupHeartbeatRequest, visit Visitor) {
		visit(group(&req.Group))
		for i := range req.SubscribedTopicNames {
			name := &req.SubscribedTopicNames[i]
			visit(topic(name))
		}
		for _, t := range req.Topics {
			visit(topicOrID(nil, t.TopicID))
		}
	}),
	inReply: names(func(resp *kmsg.ConsumerGroupHeartbeatResponse, visit Visitor) {
		if resp.Assignment != nil {
			for _, t := range resp.Assignment.Topics {
				visit(topicOrID(nil, t.TopicID))
			}
		}
	}),
	refuse: atTop(func(resp *kmsg.ConsumerGroupHeartbeatResponse, why Refusal) { resp.ErrorCode = why.Code }),
}

var describeGroups = Row{
	size:   listing,
	layout: fields{list(text), i8.from(3)},
	parts: partsOf(
		listAt(func(req *kmsg.DescribeGroupsRequest) *[]string { return &req.Groups }, group),
		listAt(func(resp *kmsg.DescribeGroupsResponse) *[]kmsg.DescribeGroupsResponseGroup { return &resp.Groups },
			func(g *kmsg.DescribeGroupsResponseGroup) Name { return group(&g.Group) }),
		refusedFirst,
		func(name *string, why Refusal) kmsg.DescribeGroupsResponseGroup {
			refused := kmsg.NewDescribeGroupsResponseGroup()
			refused.Group, refused.ErrorCode = *name, why.Code
			return refused
		},
	),
	refuse: eachPart,
}

var consumerGroupDescribe = Row{
	size:   listing,
	layout: fields{list(text), i8},
	parts: partsOf(
		listAt(func(req *kmsg.ConsumerGroupDescribeRequest) *[]string { return &req.Groups }, group),
		listAt(func(resp *kmsg.ConsumerGroupDescribeResponse) *[]kmsg.ConsumerGroupDescribeResponseGroup {
			return &resp.Groups
		},
			func(g *kmsg.ConsumerGroupDescribeResponseGroup) Name { return group(&g.Group) }),
		refusedFirst,
		RefusedConsumerGroup,
	),
	inReply: names(func(resp *kmsg.ConsumerGroupDescribeResponse, visit Visitor) {
		for _, g := range resp.Groups {
			for _, m := range g.Members {
				for i := range m.SubscribedTopics {
					name := &m.SubscribedTopics[i]
					visit(topic(name))
				}
				for i := range m.Assignment.TopicPartitions {
					t := &m.Assignment.TopicPartitions[i]
					visit(topicOrID(&t.Topic, t.TopicID))
				}
				for i := range m.TargetAssignment.TopicPartitions {
					t := &m.TargetAssignment.TopicPartitions[i]
					visit(topicOrID(&t.Topic, t.TopicID))
				}
			}
		}
	}),
	refuse: eachPart,
}

// RefusedConsumerGroup is a group of a ConsumerGroupDescribe reply that has only an error code.
func RefusedConsumerGroup(name *string, why Refusal) kmsg.ConsumerGroupDescribeResponseGroup {
	refused := kmsg.NewConsumerGroupDescribeResponseGroup()
	refused.Group, refused.ErrorCode = *name, why.Code
	return refused
}

var listGroups = Row{
	size: ordinary,
	inReply: names(func(resp *kmsg.ListGroupsResponse, visit Visitor) {
		for i := range resp.Groups {
			g := &resp.Groups[i]
			visit(group(&g.Group))
		}
	}),
	refuse: atTop(func(resp *kmsg.ListGroupsResponse, why Refusal) { resp.ErrorCode = why.Code }),
}

var deleteGroups = Row{
	MayWait: true,
	size:    listing,
	layout:  fields{list(text)},
	parts: partsOf(
		listAt(func(req *kmsg.DeleteGroupsRequest) *[]string { return &req.Groups }, group),
		listAt(func(resp *kmsg.DeleteGroupsResponse) *[]kmsg.DeleteGroupsResponseGroup { return &resp.Groups },
			func(g *kmsg.DeleteGroupsResponseGroup) Name { return group(&g.Group) }),
		refusedLast,
		func(name *string, why Refusal) kmsg.DeleteGroupsResponseGroup {
			return kmsg.DeleteGroupsResponseGroup{Group: *name, ErrorCode: why.Code}
		},
	),
	refuse: eachPart,
}
