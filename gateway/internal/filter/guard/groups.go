package guard

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c check) findCoordinator(req *kmsg.FindCoordinatorRequest) {
	judge := func(key *string) int16 {
		switch req.CoordinatorType {
		case 0:
			return c.group(describe, *key)
		case 1:
			return c.txn(describe, *key)
		}
		return c.cluster(clusterAction)
	}
	if req.Version < 4 {
		gate(c, judge(&req.CoordinatorKey), func(resp *kmsg.FindCoordinatorResponse, code int16) {
			resp.ErrorCode, resp.ErrorMessage, resp.NodeID, resp.Port = code, explain(code), -1, -1
		})
		return
	}
	kept, refused := sift(req.CoordinatorKeys, judge, func(key *string, code int16) kmsg.FindCoordinatorResponseCoordinator {
		return kmsg.FindCoordinatorResponseCoordinator{Key: *key, ErrorCode: code, NodeID: -1, Port: -1}
	})
	rest := *req
	rest.CoordinatorKeys = kept
	forwardRest(c, &rest, len(kept), len(refused), func(resp *kmsg.FindCoordinatorResponse) { resp.Coordinators = append(resp.Coordinators, refused...) })
}

func (c check) joinGroup(req *kmsg.JoinGroupRequest) {
	gate(c, c.group(read, req.Group), func(resp *kmsg.JoinGroupResponse, code int16) {
		if resp.ErrorCode = code; req.Version < 7 {
			resp.Protocol = new("")
		}
	})
}

func (c check) syncGroup(req *kmsg.SyncGroupRequest) {
	gate(c, c.group(read, req.Group), func(resp *kmsg.SyncGroupResponse, code int16) { resp.ErrorCode = code })
}

func (c check) heartbeat(req *kmsg.HeartbeatRequest) {
	gate(c, c.group(read, req.Group), func(resp *kmsg.HeartbeatResponse, code int16) { resp.ErrorCode = code })
}

func (c check) leaveGroup(req *kmsg.LeaveGroupRequest) {
	gate(c, c.group(read, req.Group), func(resp *kmsg.LeaveGroupResponse, code int16) { resp.ErrorCode = code })
}

// consumerGroupHeartbeat leaves a regex to the engine, which matches it through Allows.
func (c check) consumerGroupHeartbeat(req *kmsg.ConsumerGroupHeartbeatRequest) {
	code := c.group(read, req.Group)
	for _, topic := range req.SubscribedTopicNames {
		code = unless(code, func() int16 { return c.topic(describe, topic) })
	}
	gate(c, code, func(resp *kmsg.ConsumerGroupHeartbeatResponse, code int16) { resp.ErrorCode = code })
}

func (c check) describeGroups(req *kmsg.DescribeGroupsRequest) {
	kept, refused := sift(req.Groups, func(g *string) int16 { return c.group(describe, *g) }, func(g *string, code int16) kmsg.DescribeGroupsResponseGroup {
		refusal := kmsg.NewDescribeGroupsResponseGroup()
		refusal.Group, refusal.ErrorCode = *g, code
		return refusal
	})
	rest := *req
	rest.Groups = kept
	forwardRest(c, &rest, len(kept), len(refused), func(resp *kmsg.DescribeGroupsResponse) {
		for i := range resp.Groups {
			c.narrow(&resp.Groups[i].AuthorizedOperations, groupResource, resp.Groups[i].Group)
		}
		resp.Groups = append(refused, resp.Groups...)
	})
}

func refuseConsumerGroup(group *string, code int16) kmsg.ConsumerGroupDescribeResponseGroup {
	refusal := kmsg.NewConsumerGroupDescribeResponseGroup()
	refusal.Group, refusal.ErrorCode = *group, code
	return refusal
}

// consumerGroupDescribe refuses a group that is assigned a hidden topic.
func (c check) consumerGroupDescribe(req *kmsg.ConsumerGroupDescribeRequest) {
	kept, refused := sift(req.Groups, func(g *string) int16 { return c.group(describe, *g) }, refuseConsumerGroup)
	rest := *req
	rest.Groups = kept
	forwardRest(c, &rest, len(kept), len(refused), func(resp *kmsg.ConsumerGroupDescribeResponse) {
		for i := range resp.Groups {
			g := &resp.Groups[i]
			c.narrow(&g.AuthorizedOperations, groupResource, g.Group)
			for _, m := range g.Members {
				for _, t := range slices.Concat(m.Assignment.TopicPartitions, m.TargetAssignment.TopicPartitions) {
					if c.hidden(t.Topic) {
						*g = refuseConsumerGroup(&g.Group, kerr.TopicAuthorizationFailed.Code)
						g.ErrorMessage = new("the group reads a topic that this user may not describe")
					}
				}
			}
		}
		resp.Groups = append(refused, resp.Groups...)
	})
}

func (c check) listGroups(req *kmsg.ListGroupsRequest) {
	forward(c, req, func(resp *kmsg.ListGroupsResponse) {
		if !c.rights.Cluster(describe) {
			resp.Groups = slices.DeleteFunc(resp.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return !c.rights.Allows(describe, groupResource, g.Group) })
		}
	})
}

func (c check) deleteGroups(req *kmsg.DeleteGroupsRequest) {
	kept, refused := sift(req.Groups, func(g *string) int16 { return c.group(remove, *g) }, func(g *string, code int16) kmsg.DeleteGroupsResponseGroup {
		return kmsg.DeleteGroupsResponseGroup{Group: *g, ErrorCode: code}
	})
	rest := *req
	rest.Groups = kept
	forwardRest(c, &rest, len(kept), len(refused), func(resp *kmsg.DeleteGroupsResponse) { resp.Groups = append(resp.Groups, refused...) })
}
