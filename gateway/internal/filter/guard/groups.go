package guard

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
)

func (c check) findCoordinator(req *kmsg.FindCoordinatorRequest) {
	j := func(name api.Name) int16 {
		if name.Kind == api.Cluster { // Other kinds of coordinator are for brokers.
			return c.cluster(clusterAction)
		}
		return c.named(describe, name)
	}
	if req.Version < 4 {
		c.passUnless(c.firstRefusal(j))
		return
	}
	c.passAllowed(j)
}

func (c check) describeGroups() {
	passAllowedAndAmend(c, c.needing(describe), func(resp *kmsg.DescribeGroupsResponse) {
		for i := range resp.Groups {
			c.narrow(&resp.Groups[i].AuthorizedOperations, api.Group, resp.Groups[i].Group)
		}
	})
}

const readsHiddenTopicMessage = "the group reads a topic that this user may not describe"

// consumerGroupDescribe refuses a group that is assigned a hidden topic.
func (c check) consumerGroupDescribe() {
	passAllowedAndAmend(c, c.needing(describe), func(resp *kmsg.ConsumerGroupDescribeResponse) {
		for i := range resp.Groups {
			g := &resp.Groups[i]
			c.narrow(&g.AuthorizedOperations, api.Group, g.Group)
			if slices.ContainsFunc(g.Members, c.readsHiddenTopic) {
				*g = api.RefusedConsumerGroup(&g.Group, refusal(kerr.TopicAuthorizationFailed.Code))
				g.ErrorMessage = new(readsHiddenTopicMessage)
			}
		}
	})
}

func (c check) readsHiddenTopic(m kmsg.ConsumerGroupDescribeResponseGroupMember) bool {
	for _, t := range slices.Concat(m.Assignment.TopicPartitions, m.TargetAssignment.TopicPartitions) {
		if c.hidden(t.Topic) {
			return true
		}
	}
	return false
}

func (c check) listGroups() {
	passAndAmend(c, c.request.Body, func(resp *kmsg.ListGroupsResponse) {
		listsAll := c.rights.Cluster(describe)
		resp.Groups = slices.DeleteFunc(resp.Groups, func(g kmsg.ListGroupsResponseGroup) bool {
			return !c.rights.Tenant().Holds(g.Group) || !listsAll && !c.rights.Allows(describe, api.Group, g.Group)
		})
	})
}
