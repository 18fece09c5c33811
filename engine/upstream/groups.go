package upstream

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *call) joinGroup(req *kmsg.JoinGroupRequest) (*kmsg.JoinGroupResponse, error) {
	type R = kmsg.JoinGroupResponse
	resp, err := coordinated(c, groupKey, req.Group, req, func(r *R) int16 { return r.ErrorCode })
	if err == nil && resp.ErrorCode == noCoordinator {
		resp.MemberID = req.MemberID // The member keeps its id for the next try.
	}
	return resp, err
}

func (c *call) syncGroup(req *kmsg.SyncGroupRequest) (*kmsg.SyncGroupResponse, error) {
	type R = kmsg.SyncGroupResponse
	return coordinated(c, groupKey, req.Group, req, func(r *R) int16 { return r.ErrorCode })
}

func (c *call) heartbeat(req *kmsg.HeartbeatRequest) (*kmsg.HeartbeatResponse, error) {
	type R = kmsg.HeartbeatResponse
	return coordinated(c, groupKey, req.Group, req, func(r *R) int16 { return r.ErrorCode })
}

func (c *call) leaveGroup(req *kmsg.LeaveGroupRequest) (*kmsg.LeaveGroupResponse, error) {
	type R = kmsg.LeaveGroupResponse
	return coordinated(c, groupKey, req.Group, req, func(r *R) int16 { return r.ErrorCode })
}

func (c *call) offsetDelete(req *kmsg.OffsetDeleteRequest) (*kmsg.OffsetDeleteResponse, error) {
	type R = kmsg.OffsetDeleteResponse
	return coordinated(c, groupKey, req.Group, req, func(r *R) int16 { return r.ErrorCode })
}

func (c *call) offsetCommit(req *kmsg.OffsetCommitRequest) (*kmsg.OffsetCommitResponse, error) {
	type (
		R  = kmsg.OffsetCommitResponse
		RT = kmsg.OffsetCommitResponseTopic
		RP = kmsg.OffsetCommitResponseTopicPartition
	)
	return coordinated(c, groupKey, req.Group, req, func(r *R) int16 {
		return firstMove(r.Topics, func(t RT) []RP { return t.Partitions }, func(p RP) int16 { return p.ErrorCode })
	})
}

func (c *call) offsetFetch(req *kmsg.OffsetFetchRequest) (*kmsg.OffsetFetchResponse, error) {
	type (
		R  = kmsg.OffsetFetchResponse
		RT = kmsg.OffsetFetchResponseTopic
		RP = kmsg.OffsetFetchResponseTopicPartition
		G  = kmsg.OffsetFetchRequestGroup
		RG = kmsg.OffsetFetchResponseGroup
	)
	if req.Version >= 8 {
		return &R{Groups: byCoordinator[G, RG]{
			kind: groupKey, key: func(g G) string { return g.Group },
			outcome: func(g *RG) (string, int16) { return g.Group, g.ErrorCode },
			ask:     asking(c, req, func(r *kmsg.OffsetFetchRequest, groups []G) { r.Groups = groups }, func(r *R) []RG { return r.Groups }),
		}.serve(c, req.Groups)}, nil
	}
	return coordinated(c, groupKey, req.Group, req, func(r *R) int16 {
		return cmp.Or(r.ErrorCode, firstMove(r.Topics, func(t RT) []RP { return t.Partitions }, func(p RP) int16 { return p.ErrorCode }))
	})
}

func (c *call) describeGroups(req *kmsg.DescribeGroupsRequest) (*kmsg.DescribeGroupsResponse, error) {
	type RG = kmsg.DescribeGroupsResponseGroup
	return &kmsg.DescribeGroupsResponse{Groups: byCoordinator[string, RG]{
		kind: groupKey, key: itself,
		outcome: func(g *RG) (string, int16) { return g.Group, g.ErrorCode },
		ask: asking(c, req, func(r *kmsg.DescribeGroupsRequest, groups []string) { r.Groups = groups },
			func(r *kmsg.DescribeGroupsResponse) []RG { return r.Groups }),
	}.serve(c, req.Groups)}, nil
}

// describeConsumerGroups gives the members' subscriptions as the cluster has them.
func (c *call) describeConsumerGroups(req *kmsg.ConsumerGroupDescribeRequest) []kmsg.ConsumerGroupDescribeResponseGroup {
	type RG = kmsg.ConsumerGroupDescribeResponseGroup
	return byCoordinator[string, RG]{
		kind: groupKey, key: itself,
		outcome: func(g *RG) (string, int16) { return g.Group, g.ErrorCode },
		ask: asking(c, req, func(r *kmsg.ConsumerGroupDescribeRequest, groups []string) { r.Groups = groups },
			func(r *kmsg.ConsumerGroupDescribeResponse) []RG { return r.Groups }),
	}.serve(c, req.Groups)
}

func (c *call) deleteGroups(req *kmsg.DeleteGroupsRequest) (*kmsg.DeleteGroupsResponse, error) {
	type RG = kmsg.DeleteGroupsResponseGroup
	return &kmsg.DeleteGroupsResponse{Groups: byCoordinator[string, RG]{
		kind: groupKey, key: itself,
		outcome: func(g *RG) (string, int16) { return g.Group, g.ErrorCode },
		ask: asking(c, req, func(r *kmsg.DeleteGroupsRequest, groups []string) { r.Groups = groups },
			func(r *kmsg.DeleteGroupsResponse) []RG { return r.Groups }),
	}.serve(c, req.Groups)}, nil
}

func (c *call) listGroups(req *kmsg.ListGroupsRequest) (*kmsg.ListGroupsResponse, error) {
	answers, ok := askAll[*kmsg.ListGroupsResponse](c, req)
	if !ok {
		return &kmsg.ListGroupsResponse{ErrorCode: kerr.CoordinatorLoadInProgress.Code}, nil
	}
	resp := &kmsg.ListGroupsResponse{}
	for _, a := range answers {
		if a.ErrorCode != 0 {
			return a, nil
		}
		resp.Groups = append(resp.Groups, a.Groups...)
	}
	resp.Groups = distinct(resp.Groups, func(g kmsg.ListGroupsResponseGroup) string { return g.Group })
	return resp, nil
}
