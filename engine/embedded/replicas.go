package embedded

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// The kinds of leader election (KIP-460).
const (
	preferredElection = 0
	uncleanElection   = 1
)

// electLeaders finds every partition already led by its only replica.
func (c *call) electLeaders(req *kmsg.ElectLeadersRequest) (*kmsg.ElectLeadersResponse, error) {
	resp := kmsg.NewPtrElectLeadersResponse()
	var invalid error
	if req.Topics != nil && len(req.Topics) == 0 {
		return resp, nil
	}
	if req.ElectionType != preferredElection && req.ElectionType != uncleanElection {
		invalid = engine.Errorf(kerr.InvalidRequest, "election type %d is neither preferred (0) nor unclean (1)", req.ElectionType)
		resp.ErrorCode = codeOf(invalid)
	} else if req.Topics == nil {
		for _, name := range c.catalog.names() {
			resp.Topics = append(resp.Topics, kmsg.ElectLeadersResponseTopic{Topic: name})
		}
	}
	for _, rt := range req.Topics {
		answers := kmsg.ElectLeadersResponseTopic{Topic: rt.Topic}
		for _, partition := range rt.Partitions {
			_, err := c.catalog.named(rt.Topic).log(partition)
			err = cmp.Or(invalid, err, error(kerr.ElectionNotNeeded))
			answers.Partitions = append(answers.Partitions, kmsg.ElectLeadersResponseTopicPartition{
				Partition: partition, ErrorCode: codeOf(err), ErrorMessage: messageOf(err),
			})
		}
		resp.Topics = append(resp.Topics, answers)
	}
	return resp, nil
}

// alterPartitionReassignments accepts the one assignment that a partition can have.
func (c *call) alterPartitionReassignments(req *kmsg.AlterPartitionAssignmentsRequest) (*kmsg.AlterPartitionAssignmentsResponse, error) {
	resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	resp.AllowReplicationFactorChange = req.AllowReplicationFactorChange
	for _, rt := range req.Topics {
		answers := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: rt.Topic}
		for _, rp := range rt.Partitions {
			_, err := c.catalog.named(rt.Topic).log(rp.Partition)
			if err == nil && rp.Replicas == nil {
				err = kerr.NoReassignmentInProgress
			} else if err == nil {
				err = c.checkReplicas(rp.Replicas)
			}
			answers.Partitions = append(answers.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{
				Partition: rp.Partition, ErrorCode: codeOf(err), ErrorMessage: messageOf(err),
			})
		}
		resp.Topics = append(resp.Topics, answers)
	}
	return resp, nil
}

// listPartitionReassignments has none to list, since none is ever under way.
func (c *call) listPartitionReassignments(*kmsg.ListPartitionReassignmentsRequest) (*kmsg.ListPartitionReassignmentsResponse, error) {
	return kmsg.NewPtrListPartitionReassignmentsResponse(), nil
}
