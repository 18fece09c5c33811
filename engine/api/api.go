// Package api is what the request path knows about each of Kafka's APIs, as one
// [Row] for each: how large a request may be, whether it may wait, where the
// names are in it and in its reply, and how it is refused.
//
// Front ends and filters ask the row instead of keeping lists of their own, so
// they treat a new API rightly once it has one. An API with no row is not served.
// Which versions are served, and what they do, is up to the engines.
package api

import "github.com/twmb/franz-go/pkg/kmsg"

// Row describes one API. It is not modified.
type Row struct {
	// MayWait says that a request can wait for a disk, for records or for other
	// clients. If not, all the time until its reply is the server's work.
	MayWait bool
	// byIDFrom is the first version that names its topics by their ids, or 0 if none does.
	byIDFrom int16
	// throttledFrom is set if the request creates or deletes partitions. It is the
	// first version whose client understands THROTTLING_QUOTA_EXCEEDED (KIP-599).
	throttledFrom int16

	size size
	// layout is needed by the requests whose size is listing.
	layout fields

	// parts is set if the request is a list of things that are each refused alone.
	parts parts
	// inRequest and inReply visit the names that parts does not.
	inRequest, inReply walk
	// refuse writes the reply to a request that is refused as a whole.
	refuse refuser
}

// table is indexed by key.
var table = [...]*Row{
	kmsg.Produce:              &produce,
	kmsg.Fetch:                &fetch,
	kmsg.ListOffsets:          &listOffsets,
	kmsg.OffsetForLeaderEpoch: &offsetForLeaderEpoch,
	kmsg.DeleteRecords:        &deleteRecords,
	kmsg.DescribeProducers:    &describeProducers,

	kmsg.Metadata:                &metadata,
	kmsg.DescribeTopicPartitions: &describeTopicPartitions,
	kmsg.CreateTopics:            &createTopics,
	kmsg.DeleteTopics:            &deleteTopics,
	kmsg.CreatePartitions:        &createPartitions,

	kmsg.DescribeConfigs:         &describeConfigs,
	kmsg.AlterConfigs:            &alterConfigs,
	kmsg.IncrementalAlterConfigs: &incrementalAlterConfigs,
	kmsg.ListConfigResources:     &listConfigResources,

	kmsg.FindCoordinator:        &findCoordinator,
	kmsg.JoinGroup:              &joinGroup,
	kmsg.SyncGroup:              &syncGroup,
	kmsg.Heartbeat:              &heartbeat,
	kmsg.LeaveGroup:             &leaveGroup,
	kmsg.ConsumerGroupHeartbeat: &consumerGroupHeartbeat,
	kmsg.DescribeGroups:         &describeGroups,
	kmsg.ConsumerGroupDescribe:  &consumerGroupDescribe,
	kmsg.ListGroups:             &listGroups,
	kmsg.DeleteGroups:           &deleteGroups,

	kmsg.OffsetCommit: &offsetCommit,
	kmsg.OffsetFetch:  &offsetFetch,
	kmsg.OffsetDelete: &offsetDelete,

	kmsg.ShareGroupHeartbeat:       &shareGroupHeartbeat,
	kmsg.ShareGroupDescribe:        &shareGroupDescribe,
	kmsg.ShareFetch:                &shareFetch,
	kmsg.ShareAcknowledge:          &shareAcknowledge,
	kmsg.DescribeShareGroupOffsets: &describeShareGroupOffsets,
	kmsg.AlterShareGroupOffsets:    &alterShareGroupOffsets,
	kmsg.DeleteShareGroupOffsets:   &deleteShareGroupOffsets,

	kmsg.InitProducerID:       &initProducerID,
	kmsg.AddPartitionsToTxn:   &addPartitionsToTxn,
	kmsg.AddOffsetsToTxn:      &addOffsetsToTxn,
	kmsg.TxnOffsetCommit:      &txnOffsetCommit,
	kmsg.EndTxn:               &endTxn,
	kmsg.WriteTxnMarkers:      &writeTxnMarkers,
	kmsg.DescribeTransactions: &describeTransactions,
	kmsg.ListTransactions:     &listTransactions,

	kmsg.DescribeCluster:            &describeCluster,
	kmsg.DescribeQuorum:             &describeQuorum,
	kmsg.DescribeLogDirs:            &describeLogDirs,
	kmsg.AlterReplicaLogDirs:        &alterReplicaLogDirs,
	kmsg.ElectLeaders:               &electLeaders,
	kmsg.AlterPartitionAssignments:  &alterPartitionAssignments,
	kmsg.ListPartitionReassignments: &listPartitionReassignments,

	kmsg.ApiVersions:                  &apiVersions,
	kmsg.SASLHandshake:                &saslHandshake,
	kmsg.SASLAuthenticate:             &saslAuthenticate,
	kmsg.DescribeACLs:                 &describeACLs,
	kmsg.CreateACLs:                   &createACLs,
	kmsg.DeleteACLs:                   &deleteACLs,
	kmsg.DescribeUserSCRAMCredentials: &describeUsers,
	kmsg.AlterUserSCRAMCredentials:    &alterUsers,
	kmsg.DescribeClientQuotas:         &describeQuotas,
	kmsg.AlterClientQuotas:            &alterQuotas,
}

// Of returns an API's row, or nil if it has none.
func Of(key kmsg.Key) *Row {
	if key < 0 || int(key) >= len(table) {
		return nil
	}
	return table[key]
}

// For returns the row of a request's API, or nil if it has none.
func For(req kmsg.Request) *Row { return Of(kmsg.Key(req.Key())) }

// ByID reports whether a request names its topics by their ids, or may do so.
func ByID(req kmsg.Request) bool {
	row := For(req)
	return row != nil && row.byIDFrom > 0 && req.GetVersion() >= row.byIDFrom
}

// FirstVersionByID returns the version from which ByID holds, or 0 if it never does.
func FirstVersionByID(key kmsg.Key) int16 { return Of(key).byIDFrom }

// ChangesPartitions reports whether a request creates or deletes partitions.
func (r *Row) ChangesPartitions() bool { return r.throttledFrom > 0 }

// CanBeThrottled reports whether a request that changes partitions can be refused
// with THROTTLING_QUOTA_EXCEEDED at that version.
func (r *Row) CanBeThrottled(version int16) bool {
	return r.ChangesPartitions() && version >= r.throttledFrom
}
