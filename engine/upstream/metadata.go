package upstream

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// thisNode is every partition's replica list. Nothing modifies it.
var thisNode = []int32{engine.NodeID}

// asOneBroker returns a partition's leader and in-sync replicas as clients see them.
func asOneBroker(leader int32) (int32, []int32) {
	if leader < 0 {
		return -1, []int32{}
	}
	return engine.NodeID, thisNode
}

// describeTopics serves Metadata. Leader epochs pass through, so that consumers
// still notice a log that an unclean election has cut.
func (c *call) describeTopics(req *kmsg.MetadataRequest) (*kmsg.MetadataResponse, error) {
	resp, err := query[*kmsg.MetadataResponse](c, req)
	if err != nil {
		return nil, err
	}
	c.learnBrokers(resp)
	if req.Version >= 10 { // Earlier versions would make us forget ids and epochs.
		c.routes.learn(resp)
	}
	self := c.session.peer.Advertised
	resp.Brokers = []kmsg.MetadataResponseBroker{{NodeID: engine.NodeID, Host: self.Host, Port: self.Port}}
	resp.ControllerID, resp.UnknownTags = engine.NodeID, kmsg.Tags{}
	creating := (req.AllowAutoTopicCreation || req.Version < 4) && c.createsTopics.Load()
	for n, t := range resp.Topics {
		// Kafka calls a topic unknown while it creates it, and a native publish would give up.
		if creating && t.ErrorCode == kerr.UnknownTopicOrPartition.Code {
			resp.Topics[n].ErrorCode = kerr.LeaderNotAvailable.Code
		}
		for i, p := range t.Partitions {
			shown := kmsg.MetadataResponseTopicPartition{ErrorCode: p.ErrorCode, Partition: p.Partition, LeaderEpoch: p.LeaderEpoch, Replicas: thisNode}
			shown.Leader, shown.ISR = asOneBroker(p.Leader)
			if p.ErrorCode == kerr.ReplicaNotAvailable.Code {
				shown.ErrorCode = 0
			}
			t.Partitions[i] = shown
		}
	}
	return resp, nil
}

func (c *call) describeCluster(req *kmsg.DescribeClusterRequest) (*kmsg.DescribeClusterResponse, error) {
	resp, err := query[*kmsg.DescribeClusterResponse](c, req)
	if err != nil {
		return nil, err
	}
	resp.Brokers, resp.ControllerID, resp.UnknownTags = nil, -1, kmsg.Tags{}
	if resp.ErrorCode == 0 {
		self := c.session.peer.Advertised
		resp.Brokers, resp.ControllerID = []kmsg.DescribeClusterResponseBroker{{NodeID: engine.NodeID, Host: self.Host, Port: self.Port}}, engine.NodeID
	}
	return resp, nil
}

func (c *call) describeTopicPartitions(req *kmsg.DescribeTopicPartitionsRequest) (*kmsg.DescribeTopicPartitionsResponse, error) {
	if len(req.Topics) == 0 && c.Allows != nil {
		// Naming the topics keeps the hidden ones out of the pages and the cursor.
		c.routes.namesChanged()
		names, err := c.topicNames(c.ctx)
		if err != nil {
			return nil, err
		}
		named := *req
		for _, name := range names {
			if c.Allows(kmsg.ACLOperationDescribe, name) && (req.Cursor == nil || name >= req.Cursor.Topic) {
				named.Topics = append(named.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
			}
		}
		if len(named.Topics) == 0 {
			return kmsg.NewPtrDescribeTopicPartitionsResponse(), nil
		}
		if req.Cursor != nil && named.Topics[0].Topic != req.Cursor.Topic {
			named.Cursor = nil
		}
		req = &named
	}
	resp, err := query[*kmsg.DescribeTopicPartitionsResponse](c, req)
	if err != nil {
		return nil, err
	}
	for _, t := range resp.Topics {
		for i, p := range t.Partitions {
			shown := kmsg.DescribeTopicPartitionsResponseTopicPartition{
				ErrorCode: p.ErrorCode, Partition: p.Partition, LeaderEpoch: p.LeaderEpoch, Replicas: thisNode,
				EligibleLeaderReplicas: []int32{}, LastKnownELR: []int32{},
			}
			shown.LeaderID, shown.ISR = asOneBroker(p.LeaderID)
			t.Partitions[i] = shown
		}
	}
	return resp, nil
}
