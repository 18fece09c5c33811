package guard

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
)

// shareGroupHeartbeat keeps other tenants' topics out of a member's assignment. They get
// there if it sends the member id of an outsider who has joined the tenant's group.
func (c check) shareGroupHeartbeat() {
	if c.rights.Tenant() == nil {
		c.pass()
		return
	}
	passAndAmendByID(c, c.request.Body, func(resp *kmsg.ShareGroupHeartbeatResponse) {
		if a := resp.Assignment; a != nil {
			a.TopicPartitions = slices.DeleteFunc(a.TopicPartitions, func(t kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition) bool {
				return c.foreignTopic(t.TopicID)
			})
		}
	})
}

// shareGroupDescribe refuses a group that is assigned a hidden topic.
func (c check) shareGroupDescribe() {
	readsHiddenTopic := func(m kmsg.ShareGroupDescribeResponseGroupMember) bool {
		return slices.ContainsFunc(m.Assignment.TopicPartitions, func(t kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition) bool {
			return c.hidden(t.Topic)
		})
	}
	passAllowedAndAmend(c, c.needing(describe), func(resp *kmsg.ShareGroupDescribeResponse) {
		for i := range resp.Groups {
			g := &resp.Groups[i]
			c.narrow(&g.AuthorizedOperations, api.Group, g.GroupID)
			if slices.ContainsFunc(g.Members, readsHiddenTopic) {
				*g = api.RefusedShareGroup(&g.GroupID, refusal(kerr.TopicAuthorizationFailed.Code))
				g.ErrorMessage = new(readsHiddenTopicMessage)
			}
		}
	})
}

// describeShareGroupOffsets judges the reply too, since null in place of the topics asks for all.
func (c check) describeShareGroupOffsets() {
	passAllowedAndAmend(c, c.needing(describe), func(resp *kmsg.DescribeShareGroupOffsetsResponse) {
		for i := range resp.Groups {
			g := &resp.Groups[i]
			g.Topics = slices.DeleteFunc(g.Topics, func(t kmsg.DescribeShareGroupOffsetsResponseGroupTopic) bool { return c.hidden(t.Topic) })
		}
	})
}

func (c check) alterShareGroupOffsets() {
	passReadable(c, func(resp *kmsg.AlterShareGroupOffsetsResponse) int16 { return resp.ErrorCode })
}

func (c check) deleteShareGroupOffsets() {
	passReadable(c, func(resp *kmsg.DeleteShareGroupOffsetsResponse) int16 { return resp.ErrorCode })
}
