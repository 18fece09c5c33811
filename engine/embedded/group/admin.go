package group

// ListGroups, versions 0 to 5; DescribeGroups, 0 to 6; ConsumerGroupDescribe,
// 0 and 1; DeleteGroups, 0 to 3.

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// allOperations is every operation that applies to a group. Whoever enforces
// ACLs narrows it.
const allOperations = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationDescribe |
	1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs

func (s *machine) listGroups(req *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	states, types := map[string]bool{}, map[string]bool{}
	for _, state := range req.StatesFilter {
		states[strings.ToLower(strings.TrimSpace(state))] = true
	}
	for _, kind := range req.TypesFilter {
		types[strings.ToLower(kind)] = true
	}
	resp := new(kmsg.ListGroupsResponse)
	for _, g := range s.groups {
		listed := kmsg.ListGroupsResponseGroup{Group: g.id, ProtocolType: g.protocolType, GroupState: g.stateName(), GroupType: "classic"}
		if g.isConsumer {
			listed.ProtocolType, listed.GroupType = consumerProtocolType, "consumer"
		}
		if g.isShare {
			listed.ProtocolType, listed.GroupType = shareProtocolType, "share"
		}
		if (len(states) == 0 || states[strings.ToLower(listed.GroupState)]) && (len(types) == 0 || types[listed.GroupType]) {
			resp.Groups = append(resp.Groups, listed)
		}
	}
	slices.SortFunc(resp.Groups, func(a, b kmsg.ListGroupsResponseGroup) int { return cmp.Compare(a.Group, b.Group) })
	return resp
}

// admit finds a group that is to be described, or else says why it is not.
func (b *replyBudget) admit(id string, find func(string) (*group, *engine.CodedError)) (_ *group, code int16, message *string) {
	if id == "" {
		return nil, kerr.InvalidGroupID.Code, nil
	}
	g, p := find(id)
	if p == nil && !b.spend(g.cost) {
		p = askedTooOften()
	}
	if p != nil {
		return nil, p.Err.Code, &p.Message
	}
	return g, 0, nil
}

func askedTooOften() *engine.CodedError {
	return engine.Errorf(kerr.InvalidRequest, "the request repeats groups so often that the answer would be too large")
}

func (s *machine) describeGroups(req *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	resp := new(kmsg.DescribeGroupsResponse)
	budget := s.newReplyBudget()
	for _, id := range req.Groups {
		d := kmsg.NewDescribeGroupsResponseGroup()
		d.Group = id
		var p *engine.CodedError
		switch g := s.groups[id]; {
		case g == nil:
			d.State, p = "Dead", noSuchGroup(id)
		case g.isShare:
			d.State, p = "Dead", isShareGroup(id)
		case g.isConsumer:
			d.State, p = "Dead", engine.Errorf(kerr.GroupIDNotFound, "group %q uses the consumer protocol", id)
		case !budget.spend(g.cost):
			p = askedTooOften()
		default:
			g.describeClassic(&d)
		}
		// Before v6 a missing group is told by its state alone.
		if p != nil && (req.Version >= 6 || d.State == "") {
			d.ErrorCode, d.ErrorMessage = p.Err.Code, &p.Message
		} else if req.IncludeAuthorizedOperations {
			d.AuthorizedOperations = allOperations
		}
		resp.Groups = append(resp.Groups, d)
	}
	return resp
}

func (g *group) describeClassic(d *kmsg.DescribeGroupsResponseGroup) {
	d.State, d.ProtocolType = g.stateName(), g.protocolType
	if g.state == stable {
		d.Protocol = g.protocol
	}
	for _, m := range g.sortedMembers() {
		described := kmsg.DescribeGroupsResponseGroupMember{
			MemberID: m.id, InstanceID: m.instanceID, ClientID: m.clientID, ClientHost: m.clientHost, MemberAssignment: m.assignment,
		}
		if g.state == stable {
			described.ProtocolMetadata = m.metadata(g.protocol)
		}
		d.Members = append(d.Members, described)
	}
}

func (s *machine) consumerGroupDescribe(req *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	resp := new(kmsg.ConsumerGroupDescribeResponse)
	budget := s.newReplyBudget()
	for _, id := range req.Groups {
		d := kmsg.NewConsumerGroupDescribeResponseGroup()
		d.Group = id
		g, code, message := budget.admit(id, s.findConsumerGroup)
		d.ErrorCode, d.ErrorMessage = code, message
		if g != nil {
			d.State, d.Epoch, d.AssignmentEpoch, d.AssignorName = g.stateName(), g.epoch, g.targetEpoch, g.assignorName()
			for _, m := range g.sortedMembers() {
				d.Members = append(d.Members, s.describeConsumer(m))
			}
			if req.IncludeAuthorizedOperations {
				d.AuthorizedOperations = allOperations
			}
		}
		resp.Groups = append(resp.Groups, d)
	}
	return resp
}

func (s *machine) describeConsumer(m *member) kmsg.ConsumerGroupDescribeResponseGroupMember {
	held := map[partition]int32{}
	maps.Copy(held, m.assigned)
	maps.Copy(held, m.revoking)
	d := kmsg.ConsumerGroupDescribeResponseGroupMember{
		MemberID: m.id, InstanceID: m.instanceID, RackID: m.rack, MemberEpoch: m.epoch, ClientID: m.clientID, ClientHost: m.clientHost,
		SubscribedTopics: slices.Clone(m.topics), SubscribedTopicRegex: new(m.regex),
		Assignment: s.describeAssignment(sortedPartitions(held)), TargetAssignment: s.describeAssignment(m.target),
	}
	if !m.isClassic() {
		d.MemberType = 1
	}
	return d
}

func (s *machine) describeAssignment(partitions []partition) (a kmsg.Assignment) {
	for id, indexes := range byTopic(partitions) {
		if t, ok := s.topics.ByID(id); ok {
			a.TopicPartitions = append(a.TopicPartitions, kmsg.AssignmentTopicPartition{TopicID: id, Topic: t.Name, Partitions: indexes})
		}
	}
	return a
}

func (s *machine) deleteGroups(req *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	resp := new(kmsg.DeleteGroupsResponse)
	seen := map[string]bool{}
	for _, id := range req.Groups {
		if seen[id] {
			continue
		}
		seen[id] = true
		result := kmsg.DeleteGroupsResponseGroup{Group: id}
		switch g := s.groups[id]; {
		case g == nil:
			result.ErrorCode = kerr.GroupIDNotFound.Code
		case !g.isEmpty():
			result.ErrorCode = kerr.NonEmptyGroup.Code
		default:
			s.dropOffsets(g, func(partition) bool { return true })
			s.deleteGroup(g)
		}
		resp.Groups = append(resp.Groups, result)
	}
	return resp
}
