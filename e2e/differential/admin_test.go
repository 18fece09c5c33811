//go:build interop

package differential

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestCreatePartitions(t *testing.T) {
	compareVersions(t, kmsg.CreatePartitions, func(c *Conversation, version int16) {
		t, other := createTopic(c, "t", 2), createTopic(c, "other", 1)
		noAssignments := grow(t, 3)
		noAssignments.Assignment = []kmsg.CreatePartitionsRequestTopicAssignment{}
		for _, refused := range []kmsg.CreatePartitionsRequestTopic{
			grow(t, 2), grow(t, 1), grow(t, -1), grow(missingTopic(c), 2), grow(topic{name: c.Name("bad name")}, 2), noAssignments,
			grow(t, 4, []int32{1}), grow(t, 3, []int32{2}), grow(t, 3, []int32{1, 1}), grow(t, 3, []int32{}),
		} {
			Ask(c.Conn, version, growRequest(refused))
		}
		req := growRequest(grow(t, 3), grow(other, 2), grow(t, 4))
		for _, req.ValidateOnly = range []bool{true, false} {
			Ask(c.Conn, version, req)
			Ask(c.Conn, 12, metadataRequest(t.name, other.name))
		}
		Ask(c.Conn, version, growRequest(grow(t, 4, []int32{1}, []int32{1})))
		produce(c, t, 3, plainBatch(c, 1))
		fetch(c, t, 3, 0)
	})
}

func TestDescribeCluster(t *testing.T) {
	compareVersions(t, kmsg.DescribeCluster, func(c *Conversation, version int16) {
		Ask(c.Conn, 12, metadataRequest())
		for endpoint := range int8(4) {
			Ask(c.Conn, version, &kmsg.DescribeClusterRequest{EndpointType: endpoint})
		}
		Ask(c.Conn, version, &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true, IncludeFencedBrokers: true})
	})
}

func TestDescribeTopicPartitions(t *testing.T) {
	compareVersions(t, kmsg.DescribeTopicPartitions, func(c *Conversation, version int16) {
		a, b, z := createTopic(c, "a", 3), createTopic(c, "b", 2), createTopic(c, "z", 1)
		req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 2000}
		req.Topics = []kmsg.DescribeTopicPartitionsRequestTopic{
			{Topic: z.name}, {Topic: a.name}, {Topic: c.Name("missing")}, {Topic: b.name}, {Topic: a.name}, {Topic: c.Name("bad name")},
		}
		for _, req.ResponsePartitionLimit = range []int32{0, 2, 3, 5, 6, 2000} {
			req.Cursor = nil
			for {
				next := Ask(c.Conn, version, req).NextCursor
				if next == nil {
					break
				}
				req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: next.Topic, Partition: next.Partition}
			}
		}
		for _, req.Cursor = range []*kmsg.DescribeTopicPartitionsRequestCursor{{Topic: c.Name("c")}, {Topic: b.name, Partition: -1}, {Topic: b.name, Partition: 9}} {
			Ask(c.Conn, version, req)
		}
		// Other conversations' topics could fill a page that began before these.
		req.Topics, req.Cursor = nil, &kmsg.DescribeTopicPartitionsRequestCursor{Topic: a.name, Partition: 1}
		req.ResponsePartitionLimit = 4
		Ask(c.Conn, version, req)
	})
}

func TestDescribeLogDirs(t *testing.T) {
	compareVersions(t, kmsg.DescribeLogDirs, func(c *Conversation, version int16) {
		t := filled(c, "t", 2)
		createTopic(c, "empty", 1)
		for _, topics := range [][]kmsg.DescribeLogDirsRequestTopic{
			nil, {}, {{Topic: t.name}}, {{Topic: t.name, Partitions: []int32{1, 1, 5}}, {Topic: c.Name("missing"), Partitions: []int32{0}}},
		} {
			Ask(c.Conn, version, &kmsg.DescribeLogDirsRequest{Topics: topics})
		}
	})
}

func TestAlterReplicaLogDirs(t *testing.T) {
	compareVersions(t, kmsg.AlterReplicaLogDirs, func(c *Conversation, version int16) {
		t := createTopic(c, "t", 1)
		own := Peek(c.Conn, 2, &kmsg.DescribeLogDirsRequest{}).Dirs[0].Dir
		for _, dir := range []string{own, own + "-other", "relative"} {
			Ask(c.Conn, version, &kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
				Dir: dir, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{
					{Topic: t.name, Partitions: []int32{0, 1}}, {Topic: c.Name("missing"), Partitions: []int32{0}},
				},
			}}})
		}
	})
}

func TestElectLeaders(t *testing.T) {
	compareVersions(t, kmsg.ElectLeaders, func(c *Conversation, version int16) {
		t := createTopic(c, "t", 2)
		for _, topics := range [][]kmsg.ElectLeadersRequestTopic{
			nil, {}, {{Topic: t.name, Partitions: []int32{0, 1, 2}}, {Topic: c.Name("missing"), Partitions: []int32{0}}},
		} {
			for kind := range int8(3) {
				Ask(c.Conn, version, &kmsg.ElectLeadersRequest{ElectionType: kind, Topics: topics, TimeoutMillis: 60_000})
			}
		}
	})
}

func TestAlterPartitionReassignments(t *testing.T) {
	compareVersions(t, kmsg.AlterPartitionAssignments, func(c *Conversation, version int16) {
		t := createTopic(c, "t", 1)
		for _, replicas := range [][]int32{nil, {}, {1}, {2}, {1, 1}, {1, 2}} {
			partitions := []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: replicas}, {Partition: 1, Replicas: replicas}}
			Ask(c.Conn, version, &kmsg.AlterPartitionAssignmentsRequest{
				TimeoutMillis: 60_000, AllowReplicationFactorChange: oneOf(c, true, false),
				Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{Topic: t.name, Partitions: partitions}, {Topic: c.Name("missing"), Partitions: partitions}},
			})
		}
		Ask(c.Conn, 12, metadataRequest(t.name))
	})
}

func TestListPartitionReassignments(t *testing.T) {
	compareVersions(t, kmsg.ListPartitionReassignments, func(c *Conversation, version int16) {
		t := createTopic(c, "t", 1)
		for _, topics := range [][]kmsg.ListPartitionReassignmentsRequestTopic{nil, {{Topic: t.name, Partitions: []int32{0, 1}}, {Topic: c.Name("missing")}}} {
			Ask(c.Conn, version, &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: 60_000, Topics: topics})
		}
	})
}

func TestACLsWithoutLogins(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.DescribeACLs, kmsg.CreateACLs, kmsg.DeleteACLs} {
		t.Run(key.Name(), func(t *testing.T) {
			compareVersions(t, key, func(c *Conversation, version int16) {
				const kind, pattern = kmsg.ACLResourceTypeTopic, kmsg.ACLResourcePatternTypeLiteral
				const op, permission = kmsg.ACLOperationRead, kmsg.ACLPermissionTypeAllow
				switch key {
				case kmsg.DescribeACLs:
					Ask(c.Conn, version, &kmsg.DescribeACLsRequest{ResourceType: kind, ResourcePatternType: pattern, Operation: op, PermissionType: permission})
				case kmsg.CreateACLs:
					Ask(c.Conn, version, &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
						ResourceType: kind, ResourceName: c.Name("t"), ResourcePatternType: pattern, Principal: "User:a", Host: "*", Operation: op, PermissionType: permission,
					}}})
				default:
					Ask(c.Conn, version, &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{
						ResourceType: kind, ResourceName: new(c.Name("t")), ResourcePatternType: pattern, Operation: op, PermissionType: permission,
					}}})
				}
			})
		})
	}
}
