package guard

import "github.com/twmb/franz-go/pkg/kmsg"

func rule[Req kmsg.Request](apply func(check, Req)) func(check) {
	return func(c check) { apply(c, c.request.Body.(Req)) }
}

// rules has every request that may pass but Produce, which is called directly
// so that nothing escapes to the heap.
var rules = map[kmsg.Key]func(check){
	kmsg.Fetch:                rule(check.fetch),
	kmsg.ListOffsets:          rule(check.listOffsets),
	kmsg.OffsetForLeaderEpoch: rule(check.offsetForLeaderEpoch),
	kmsg.DeleteRecords:        rule(check.deleteRecords),
	kmsg.DescribeProducers:    rule(check.describeProducers),

	kmsg.Metadata:                rule(check.metadata),
	kmsg.DescribeTopicPartitions: rule(check.describeTopicPartitions),
	kmsg.CreateTopics:            rule(check.createTopics),
	kmsg.DeleteTopics:            rule(check.deleteTopics),
	kmsg.CreatePartitions:        rule(check.createPartitions),

	kmsg.DescribeConfigs:         rule(check.describeConfigs),
	kmsg.AlterConfigs:            rule(check.alterConfigs),
	kmsg.IncrementalAlterConfigs: rule(check.incrementalAlterConfigs),
	kmsg.ListConfigResources:     rule(check.listConfigResources),

	kmsg.FindCoordinator:        rule(check.findCoordinator),
	kmsg.JoinGroup:              rule(check.joinGroup),
	kmsg.SyncGroup:              rule(check.syncGroup),
	kmsg.Heartbeat:              rule(check.heartbeat),
	kmsg.LeaveGroup:             rule(check.leaveGroup),
	kmsg.DescribeGroups:         rule(check.describeGroups),
	kmsg.ListGroups:             rule(check.listGroups),
	kmsg.DeleteGroups:           rule(check.deleteGroups),
	kmsg.ConsumerGroupHeartbeat: rule(check.consumerGroupHeartbeat),
	kmsg.ConsumerGroupDescribe:  rule(check.consumerGroupDescribe),
	kmsg.OffsetCommit:           rule(check.offsetCommit),
	kmsg.OffsetFetch:            rule(check.offsetFetch),
	kmsg.OffsetDelete:           rule(check.offsetDelete),

	kmsg.InitProducerID:       rule(check.initProducerID),
	kmsg.AddPartitionsToTxn:   rule(check.addPartitionsToTxn),
	kmsg.AddOffsetsToTxn:      rule(check.addOffsetsToTxn),
	kmsg.TxnOffsetCommit:      rule(check.txnOffsetCommit),
	kmsg.EndTxn:               rule(check.endTxn),
	kmsg.WriteTxnMarkers:      rule(check.writeTxnMarkers),
	kmsg.DescribeTransactions: rule(check.describeTransactions),
	kmsg.ListTransactions:     rule(check.listTransactions),

	kmsg.DescribeCluster:            rule(check.describeCluster),
	kmsg.DescribeLogDirs:            rule(check.describeLogDirs),
	kmsg.AlterReplicaLogDirs:        rule(check.alterReplicaLogDirs),
	kmsg.ElectLeaders:               rule(check.electLeaders),
	kmsg.AlterPartitionAssignments:  rule(check.alterReassignments),
	kmsg.ListPartitionReassignments: rule(check.listReassignments),

	kmsg.DescribeACLs:                 rule(check.describeACLs),
	kmsg.CreateACLs:                   rule(check.createACLs),
	kmsg.DeleteACLs:                   rule(check.deleteACLs),
	kmsg.DescribeUserSCRAMCredentials: rule(check.describeUsers),
	kmsg.AlterUserSCRAMCredentials:    rule(check.alterUsers),
	kmsg.DescribeClientQuotas:         rule(check.describeQuotas),
	kmsg.AlterClientQuotas:            rule(check.alterQuotas),
}
