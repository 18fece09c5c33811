package embedded

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/group"
	"github.com/sluice/sluice/engine/embedded/txn"
	"github.com/sluice/sluice/kafkawire"
)

// call is a request other than Produce, being served.
type call struct {
	*Engine
	*engine.Request
	session *session
	// ctx ends when the session is closed. It is for waits, not for writes.
	ctx   context.Context
	spans []kafkawire.PartitionSpan
	// readyToRead keeps beforeReading from waiting once for each partition.
	readyToRead *topic
	// storageErr is the cause of the reply's first KAFKA_STORAGE_ERROR.
	storageErr error
}

// handler serves one API. An error from serve closes the connection.
type handler struct {
	kafkawire.Range
	serve func(*call) (kmsg.Response, error)
}

func serves[Req kmsg.Request, Resp kmsg.Response](oldest, newest int16, handle func(*call, Req) (Resp, error)) handler {
	return handler{kafkawire.Range{Min: oldest, Max: newest}, func(c *call) (kmsg.Response, error) {
		return handle(c, c.Body.(Req))
	}}
}

// apis feeds both dispatch and ApiVersions.
var apis = withCoordinators(map[kmsg.Key]handler{
	// Produce v0 to v2 are listed and refused, as in Kafka 4: older librdkafka
	// stops compressing if they are missing. Session.Submit serves the rest.
	kmsg.Produce:              {Range: kafkawire.Range{Min: 0, Max: 13}},
	kmsg.Fetch:                serves(4, 18, (*call).fetch),
	kmsg.ListOffsets:          serves(1, 11, (*call).listOffsets),
	kmsg.Metadata:             serves(0, 13, (*call).metadata),
	kmsg.FindCoordinator:      serves(0, 6, (*call).findCoordinator),
	kmsg.CreateTopics:         serves(2, 7, (*call).createTopics),
	kmsg.DeleteTopics:         serves(1, 6, (*call).deleteTopics),
	kmsg.OffsetForLeaderEpoch: serves(2, 4, (*call).offsetForLeaderEpoch),
	kmsg.DescribeProducers:    serves(0, 0, (*call).describeProducers),
	kmsg.WriteTxnMarkers:      serves(1, 2, (*call).writeTxnMarkers),

	kmsg.ShareFetch:                serves(1, 2, (*call).shareFetch),
	kmsg.ShareAcknowledge:          serves(1, 2, (*call).shareAcknowledge),
	kmsg.DescribeShareGroupOffsets: serves(0, 1, (*call).describeShareGroupOffsets),
	kmsg.AlterShareGroupOffsets:    serves(0, 0, (*call).alterShareGroupOffsets),
	kmsg.DeleteShareGroupOffsets:   serves(0, 0, (*call).deleteShareGroupOffsets),

	kmsg.CreatePartitions:           serves(0, 3, (*call).createPartitions),
	kmsg.DeleteRecords:              serves(0, 2, (*call).deleteRecords),
	kmsg.DescribeConfigs:            serves(1, 4, (*call).describeConfigs),
	kmsg.AlterConfigs:               serves(0, 2, (*call).alterConfigs),
	kmsg.IncrementalAlterConfigs:    serves(0, 1, (*call).incrementalAlterConfigs),
	kmsg.ListConfigResources:        serves(0, 1, (*call).listConfigResources),
	kmsg.DescribeCluster:            serves(0, 2, (*call).describeCluster),
	kmsg.DescribeQuorum:             serves(0, 2, (*call).describeQuorum),
	kmsg.DescribeTopicPartitions:    serves(0, 0, (*call).describeTopicPartitions),
	kmsg.DescribeLogDirs:            serves(1, 5, (*call).describeLogDirs),
	kmsg.AlterReplicaLogDirs:        serves(1, 2, (*call).alterReplicaLogDirs),
	kmsg.ElectLeaders:               serves(0, 2, (*call).electLeaders),
	kmsg.AlterPartitionAssignments:  serves(0, 1, (*call).alterPartitionReassignments),
	kmsg.ListPartitionReassignments: serves(0, 0, (*call).listPartitionReassignments),
})

func withCoordinators(table map[kmsg.Key]handler) map[kmsg.Key]handler {
	for key, versions := range group.APIs {
		table[key] = handler{versions, (*call).groupRequest}
	}
	// These two also concern what share groups have been delivered.
	table[kmsg.ShareGroupHeartbeat] = handler{group.APIs[kmsg.ShareGroupHeartbeat], (*call).shareGroupHeartbeat}
	table[kmsg.DeleteGroups] = handler{group.APIs[kmsg.DeleteGroups], (*call).deleteGroups}
	for key, versions := range txn.APIs {
		table[key] = handler{versions, (*call).transactionRequest}
	}
	return table
}

func versionsOf(clusterID string) kafkawire.Versions {
	v := kafkawire.Versions{
		APIs:      make(map[kmsg.Key]kafkawire.Range, len(apis)),
		ClusterID: clusterID,
		Features: []kafkawire.Feature{
			txn.Feature,
			{Name: "group.version", Supported: kafkawire.Range{Min: 0, Max: 1}, Level: 1},
			// Level 2 has dead letters.
			{Name: "share.version", Supported: kafkawire.Range{Min: 0, Max: 2}, Level: 2},
			// Tools read a cluster's release from this. The levels are those of Kafka 4.4.
			{Name: "metadata.version", Supported: kafkawire.Range{Min: 7, Max: 33}, Level: 33},
		},
	}
	for key, a := range apis {
		v.APIs[key] = a.Range
	}
	return v
}
