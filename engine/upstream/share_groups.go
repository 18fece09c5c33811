package upstream

import "github.com/twmb/franz-go/pkg/kmsg"

// These are the requests about share groups that go to a group's coordinator.

func (c *call) shareGroupHeartbeat(req *kmsg.ShareGroupHeartbeatRequest) (*kmsg.ShareGroupHeartbeatResponse, error) {
	type R = kmsg.ShareGroupHeartbeatResponse
	return coordinated(c, groupKey, req.GroupID, req, func(r *R) int16 { return r.ErrorCode })
}

func (c *call) alterShareGroupOffsets(req *kmsg.AlterShareGroupOffsetsRequest) (*kmsg.AlterShareGroupOffsetsResponse, error) {
	type R = kmsg.AlterShareGroupOffsetsResponse
	return coordinated(c, groupKey, req.GroupID, req, func(r *R) int16 { return r.ErrorCode })
}

func (c *call) deleteShareGroupOffsets(req *kmsg.DeleteShareGroupOffsetsRequest) (*kmsg.DeleteShareGroupOffsetsResponse, error) {
	type R = kmsg.DeleteShareGroupOffsetsResponse
	return coordinated(c, groupKey, req.GroupID, req, func(r *R) int16 { return r.ErrorCode })
}

func (c *call) shareGroupDescribe(req *kmsg.ShareGroupDescribeRequest) (*kmsg.ShareGroupDescribeResponse, error) {
	type (
		R  = kmsg.ShareGroupDescribeResponse
		RG = kmsg.ShareGroupDescribeResponseGroup
	)
	return &R{Groups: byCoordinator[string, RG]{
		kind: groupKey, key: itself,
		outcome: func(g *RG) (string, int16) { return g.GroupID, g.ErrorCode },
		ask:     asking(c, req, func(r *kmsg.ShareGroupDescribeRequest, groups []string) { r.GroupIDs = groups }, func(r *R) []RG { return r.Groups }),
	}.serve(c, req.GroupIDs)}, nil
}

func (c *call) describeShareGroupOffsets(req *kmsg.DescribeShareGroupOffsetsRequest) (*kmsg.DescribeShareGroupOffsetsResponse, error) {
	type (
		R  = kmsg.DescribeShareGroupOffsetsResponse
		G  = kmsg.DescribeShareGroupOffsetsRequestGroup
		RG = kmsg.DescribeShareGroupOffsetsResponseGroup
	)
	return &R{Groups: byCoordinator[G, RG]{
		kind: groupKey, key: func(g G) string { return g.GroupID },
		outcome: func(g *RG) (string, int16) { return g.GroupID, g.ErrorCode },
		ask:     asking(c, req, func(r *kmsg.DescribeShareGroupOffsetsRequest, groups []G) { r.Groups = groups }, func(r *R) []RG { return r.Groups }),
	}.serve(c, req.Groups)}, nil
}
