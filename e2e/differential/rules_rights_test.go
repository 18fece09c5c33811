package differential

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/e2e/harness"
)

const (
	mayRead            = kmsg.ACLOperationRead
	mayWrite           = kmsg.ACLOperationWrite
	mayCreate          = kmsg.ACLOperationCreate
	mayDelete          = kmsg.ACLOperationDelete
	mayAlter           = kmsg.ACLOperationAlter
	mayDescribe        = kmsg.ACLOperationDescribe
	mayDescribeConfigs = kmsg.ACLOperationDescribeConfigs
	mayAlterConfigs    = kmsg.ACLOperationAlterConfigs
)

func onTopic(op kmsg.ACLOperation) right   { return right{op, kmsg.ACLResourceTypeTopic} }
func onGroup(op kmsg.ACLOperation) right   { return right{op, kmsg.ACLResourceTypeGroup} }
func onTxn(op kmsg.ACLOperation) right     { return right{op, kmsg.ACLResourceTypeTransactionalId} }
func onCluster(op kmsg.ACLOperation) right { return right{op, kmsg.ACLResourceTypeCluster} }

// subject is what a row's request is about: a topic, and a user, a group and a
// transactional id of the same name.
type subject struct {
	topic
	c *Conversation
}

type rightsRow struct {
	needs []right
	try   func(conn *Conn, version int16, s subject) (kmsg.Response, bool)
	// listing marks a request that is answered without the subject, in place of a refusal.
	listing bool
	// share marks a request whose subject is a share group, not a classic one.
	share bool
}

func row[R kmsg.Response, Q Request[R]](request func(subject) Q, needs ...right) rightsRow {
	return rightsRow{needs: needs, try: func(conn *Conn, version int16, s subject) (kmsg.Response, bool) {
		return Try[R](conn, version, request(s))
	}}
}

func listing(r rightsRow) rightsRow {
	r.listing = true
	return r
}

func ofShareGroup(r rightsRow) rightsRow {
	r.share = true
	return r
}

// inShareSession opens a session before the row's request, which would otherwise be refused for want of one.
func inShareSession(r rightsRow) rightsRow {
	try := r.try
	r.try = func(conn *Conn, version int16, s subject) (kmsg.Response, bool) {
		Try(conn, version, shareFetchRequest(s.name, "m"))
		return try(conn, version, s)
	}
	return ofShareGroup(r)
}

// beforeLogin lists the requests that an unauthenticated client may send.
var beforeLogin = []kmsg.Key{kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate}

var partitionZero = []int32{0}

// rightsRows has requests that pass the ACLs with just these rights. Many then fail harmlessly.
var rightsRows = map[kmsg.Key]rightsRow{
	kmsg.Produce:              row(func(s subject) *kmsg.ProduceRequest { return produceRequest(s.topic, 0, plainBatch(s.c, 1)) }, onTopic(mayWrite)),
	kmsg.Fetch:                row(func(s subject) *kmsg.FetchRequest { return fetchRequest(s.topic, 0, 0) }, onTopic(mayRead)),
	kmsg.ListOffsets:          row(func(s subject) *kmsg.ListOffsetsRequest { return listOffsetsRequest(s.topic, 0, -1) }, onTopic(mayDescribe)),
	kmsg.OffsetForLeaderEpoch: row(func(s subject) *kmsg.OffsetForLeaderEpochRequest { return epochRequest(s.topic, 0, -1, 0) }, onTopic(mayDescribe)),
	kmsg.DeleteRecords:        row(func(s subject) *kmsg.DeleteRecordsRequest { return deleteRecordsRequest(s.topic, 0, 0) }, onTopic(mayDelete)),
	kmsg.DescribeProducers: row(func(s subject) *kmsg.DescribeProducersRequest {
		return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: s.name, Partitions: partitionZero}}}
	}, onTopic(mayRead)),

	kmsg.Metadata: row(func(s subject) *kmsg.MetadataRequest {
		req := metadataRequest(s.name)
		req.IncludeTopicAuthorizedOperations, req.IncludeClusterAuthorizedOperations = true, true
		return req
	}, onTopic(mayDescribe)),
	kmsg.DescribeTopicPartitions: row(func(s subject) *kmsg.DescribeTopicPartitionsRequest {
		return &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 10, Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: s.name}}}
	}, onTopic(mayDescribe)),
	kmsg.CreateTopics:     row(func(s subject) *kmsg.CreateTopicsRequest { return createRequest(newTopic(s.name, 1, 1)) }, onTopic(mayCreate)),
	kmsg.CreatePartitions: row(func(s subject) *kmsg.CreatePartitionsRequest { return growRequest(grow(s.topic, 1)) }, onTopic(mayAlter)),
	kmsg.DeleteTopics: row(func(s subject) *kmsg.DeleteTopicsRequest {
		return &kmsg.DeleteTopicsRequest{TopicNames: []string{s.name}, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: s.id}}, TimeoutMillis: 60_000}
	}, onTopic(mayDelete)),

	kmsg.DescribeConfigs: row(func(s subject) *kmsg.DescribeConfigsRequest {
		return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: s.name, ConfigNames: []string{"retention.ms"}},
			{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: s.name, ConfigNames: []string{"none"}},
			{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1", ConfigNames: []string{"none"}},
		}}
	}, onTopic(mayDescribeConfigs), onGroup(mayDescribeConfigs), onCluster(mayDescribeConfigs)),
	kmsg.AlterConfigs: row(func(s subject) *kmsg.AlterConfigsRequest {
		return &kmsg.AlterConfigsRequest{ValidateOnly: true, Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: s.name}}}
	}, onTopic(mayAlterConfigs)),
	kmsg.IncrementalAlterConfigs: row(func(s subject) *kmsg.IncrementalAlterConfigsRequest {
		return &kmsg.IncrementalAlterConfigsRequest{ValidateOnly: true, Resources: []kmsg.IncrementalAlterConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: s.name}, {ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"},
		}}
	}, onTopic(mayAlterConfigs), onCluster(mayAlterConfigs)),
	kmsg.ListConfigResources: row(func(subject) *kmsg.ListConfigResourcesRequest {
		return &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(kmsg.ConfigResourceTypeBroker)}}
	}, onCluster(mayDescribeConfigs)),

	kmsg.FindCoordinator: row(func(s subject) *kmsg.FindCoordinatorRequest {
		return &kmsg.FindCoordinatorRequest{CoordinatorKey: s.name, CoordinatorKeys: []string{s.name}}
	}, onGroup(mayDescribe)),
	kmsg.JoinGroup: row(func(s subject) *kmsg.JoinGroupRequest {
		return &kmsg.JoinGroupRequest{Group: s.name, SessionTimeoutMillis: 1}
	}, onGroup(mayRead)),
	kmsg.SyncGroup: row(func(s subject) *kmsg.SyncGroupRequest {
		return &kmsg.SyncGroupRequest{Group: s.name, MemberID: "m", ProtocolType: new("consumer"), Protocol: new("range")}
	}, onGroup(mayRead)),
	kmsg.Heartbeat: row(func(s subject) *kmsg.HeartbeatRequest { return &kmsg.HeartbeatRequest{Group: s.name, MemberID: "m"} }, onGroup(mayRead)),
	kmsg.LeaveGroup: row(func(s subject) *kmsg.LeaveGroupRequest {
		return &kmsg.LeaveGroupRequest{Group: s.name, MemberID: "m", Members: []kmsg.LeaveGroupRequestMember{{MemberID: "m"}}}
	}, onGroup(mayRead)),
	kmsg.ConsumerGroupHeartbeat: row(func(s subject) *kmsg.ConsumerGroupHeartbeatRequest {
		return &kmsg.ConsumerGroupHeartbeatRequest{Group: s.name, MemberID: "m", MemberEpoch: 7, RebalanceTimeoutMillis: -1, SubscribedTopicNames: []string{s.name}}
	}, onGroup(mayRead), onTopic(mayDescribe)),
	kmsg.DescribeGroups: row(func(s subject) *kmsg.DescribeGroupsRequest {
		return &kmsg.DescribeGroupsRequest{Groups: []string{s.name}}
	}, onGroup(mayDescribe)),
	kmsg.ConsumerGroupDescribe: row(func(s subject) *kmsg.ConsumerGroupDescribeRequest {
		return &kmsg.ConsumerGroupDescribeRequest{Groups: []string{s.name}, IncludeAuthorizedOperations: true}
	}, onGroup(mayDescribe)),
	kmsg.ListGroups:   listing(row(func(subject) *kmsg.ListGroupsRequest { return &kmsg.ListGroupsRequest{} }, onGroup(mayDescribe))),
	kmsg.DeleteGroups: row(func(s subject) *kmsg.DeleteGroupsRequest { return &kmsg.DeleteGroupsRequest{Groups: []string{s.name}} }, onGroup(mayDelete)),
	kmsg.OffsetCommit: row(subject.commit, onGroup(mayRead), onTopic(mayRead)),
	kmsg.OffsetFetch: row(func(s subject) *kmsg.OffsetFetchRequest {
		return &kmsg.OffsetFetchRequest{
			Group: s.name, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: s.name, Partitions: partitionZero}},
			Groups: []kmsg.OffsetFetchRequestGroup{{Group: s.name, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: s.name, TopicID: s.id, Partitions: partitionZero}}}},
		}
	}, onGroup(mayDescribe), onTopic(mayDescribe)),
	kmsg.OffsetDelete: row(func(s subject) *kmsg.OffsetDeleteRequest {
		return &kmsg.OffsetDeleteRequest{Group: s.name, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: s.name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}}}}
	}, onGroup(mayDelete), onTopic(mayRead)),

	kmsg.ShareGroupHeartbeat: ofShareGroup(row(func(s subject) *kmsg.ShareGroupHeartbeatRequest {
		return &kmsg.ShareGroupHeartbeatRequest{GroupID: s.name, MemberID: "m", MemberEpoch: 7, SubscribedTopicNames: []string{s.name}}
	}, onGroup(mayRead), onTopic(mayDescribe))),
	kmsg.ShareGroupDescribe: ofShareGroup(row(func(s subject) *kmsg.ShareGroupDescribeRequest {
		return &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{s.name}, IncludeAuthorizedOperations: true}
	}, onGroup(mayDescribe))),
	kmsg.ShareFetch: ofShareGroup(row(func(s subject) *kmsg.ShareFetchRequest {
		return alsoShareFetch(shareFetchRequest(s.name, "m"), s.topic, 9)
	}, onGroup(mayRead), onTopic(mayRead))),
	kmsg.ShareAcknowledge: inShareSession(row(func(s subject) *kmsg.ShareAcknowledgeRequest {
		return alsoAcknowledge(&kmsg.ShareAcknowledgeRequest{GroupID: &s.name, MemberID: new("m"), ShareSessionEpoch: 1}, s.topic, 9, span(0, 0, accept))
	}, onGroup(mayRead), onTopic(mayRead))),
	kmsg.DescribeShareGroupOffsets: ofShareGroup(row(func(s subject) *kmsg.DescribeShareGroupOffsetsRequest {
		return shareOffsetsRequest(s.name, s.topic, 0)
	}, onGroup(mayDescribe), onTopic(mayDescribe))),
	kmsg.AlterShareGroupOffsets: ofShareGroup(row(func(s subject) *kmsg.AlterShareGroupOffsetsRequest {
		return moveRequest(s.name, s.topic, 0, 0)
	}, onGroup(mayRead), onTopic(mayRead))),
	kmsg.DeleteShareGroupOffsets: ofShareGroup(row(func(s subject) *kmsg.DeleteShareGroupOffsetsRequest {
		return deleteShareOffsetsRequest(s.name, s.topic)
	}, onGroup(mayDelete), onTopic(mayRead))),

	kmsg.InitProducerID: row(func(s subject) *kmsg.InitProducerIDRequest {
		return &kmsg.InitProducerIDRequest{TransactionalID: &s.name, TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1}
	}, onTxn(mayWrite)),
	kmsg.AddPartitionsToTxn: row(func(s subject) *kmsg.AddPartitionsToTxnRequest {
		return &kmsg.AddPartitionsToTxnRequest{
			TransactionalID: s.name, ProducerID: strayProducer, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: s.name, Partitions: partitionZero}},
			Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
				TransactionalID: s.name, ProducerID: strayProducer, Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: s.name, Partitions: partitionZero}},
			}},
		}
	}, onTxn(mayWrite), onTopic(mayWrite)),
	kmsg.AddOffsetsToTxn: row(func(s subject) *kmsg.AddOffsetsToTxnRequest {
		return &kmsg.AddOffsetsToTxnRequest{TransactionalID: s.name, ProducerID: strayProducer, Group: s.name}
	}, onTxn(mayWrite), onGroup(mayRead)),
	kmsg.TxnOffsetCommit: row(func(s subject) *kmsg.TxnOffsetCommitRequest {
		return &kmsg.TxnOffsetCommitRequest{TransactionalID: s.name, ProducerID: strayProducer, Group: s.name, Generation: -1, Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: s.name, TopicID: s.id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{}},
		}}}
	}, onTxn(mayWrite), onGroup(mayRead), onTopic(mayRead)),
	kmsg.EndTxn: row(func(s subject) *kmsg.EndTxnRequest {
		return &kmsg.EndTxnRequest{TransactionalID: s.name, ProducerID: strayProducer}
	}, onTxn(mayWrite)),
	kmsg.WriteTxnMarkers: row(func(s subject) *kmsg.WriteTxnMarkersRequest {
		return &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			ProducerID: strayProducer, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: s.name, Partitions: []int32{9}}},
		}}}
	}, onCluster(mayAlter)),
	kmsg.DescribeTransactions: row(func(s subject) *kmsg.DescribeTransactionsRequest {
		return &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{s.name}}
	}, onTxn(mayDescribe)),
	kmsg.ListTransactions: listing(row(func(subject) *kmsg.ListTransactionsRequest { return kmsg.NewPtrListTransactionsRequest() }, onTxn(mayDescribe))),

	kmsg.DescribeCluster: row(func(subject) *kmsg.DescribeClusterRequest {
		return &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true}
	}),
	kmsg.DescribeQuorum: row(func(subject) *kmsg.DescribeQuorumRequest { return new(kmsg.DescribeQuorumRequest) }, onCluster(mayDescribe)),
	kmsg.DescribeLogDirs: row(func(subject) *kmsg.DescribeLogDirsRequest {
		return &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{}}
	}, onCluster(mayDescribe)),
	kmsg.AlterReplicaLogDirs: row(func(s subject) *kmsg.AlterReplicaLogDirsRequest {
		return &kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
			Dir: "/nowhere", Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: s.name, Partitions: partitionZero}},
		}}}
	}, onCluster(mayAlter)),
	kmsg.ElectLeaders: row(func(s subject) *kmsg.ElectLeadersRequest {
		return &kmsg.ElectLeadersRequest{TimeoutMillis: 60_000, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: s.name, Partitions: partitionZero}}}
	}, onCluster(mayAlter)),
	kmsg.AlterPartitionAssignments: row(func(s subject) *kmsg.AlterPartitionAssignmentsRequest {
		return &kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: 60_000, AllowReplicationFactorChange: true, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Topic: s.name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{}},
		}}}
	}, onCluster(mayAlter)),
	kmsg.ListPartitionReassignments: row(func(subject) *kmsg.ListPartitionReassignmentsRequest {
		return kmsg.NewPtrListPartitionReassignmentsRequest()
	}, onCluster(mayDescribe)),

	kmsg.DescribeACLs: row(func(s subject) *kmsg.DescribeACLsRequest { return describeACLs(aclsOf(s.name)) }, onCluster(mayDescribe)),
	kmsg.CreateACLs: row(func(s subject) *kmsg.CreateACLsRequest {
		return &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{onTopic(mayRead).creation(s.name+"-friend", s.name)}}
	}, onCluster(mayAlter)),
	kmsg.DeleteACLs: row(func(s subject) *kmsg.DeleteACLsRequest {
		return &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{aclsOf(s.name + "-friend")}}
	}, onCluster(mayAlter)),
	kmsg.DescribeUserSCRAMCredentials: row(func(s subject) *kmsg.DescribeUserSCRAMCredentialsRequest {
		return &kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: s.name}}}
	}, onCluster(mayDescribe)),
	kmsg.AlterUserSCRAMCredentials: row(func(s subject) *kmsg.AlterUserSCRAMCredentialsRequest {
		return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{credential(s.name + "-friend")}}
	}, onCluster(mayAlter)),
	kmsg.DescribeClientQuotas: row(func(s subject) *kmsg.DescribeClientQuotasRequest {
		return &kmsg.DescribeClientQuotasRequest{Components: []kmsg.DescribeClientQuotasRequestComponent{{EntityType: "user", Match: &s.name}}}
	}, onCluster(mayDescribeConfigs)),
	kmsg.AlterClientQuotas: row(func(s subject) *kmsg.AlterClientQuotasRequest {
		return quotaRequest("producer_byte_rate", 1000, "user="+s.name)
	}, onCluster(mayAlterConfigs)),
}

const strayProducer = 1 << 40

func (s subject) commit() *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Group: s.name, Generation: -1, RetentionTimeMillis: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
		Topic: s.name, TopicID: s.id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{LeaderEpoch: -1}},
	}}}
}

func describeACLs(f kmsg.DeleteACLsRequestFilter) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
	}
}

// quotaRequest takes the entity as type=name, or a bare type for its default.
func quotaRequest(key string, rate float64, entity ...string) *kmsg.AlterClientQuotasRequest {
	entry := kmsg.AlterClientQuotasRequestEntry{Ops: []kmsg.AlterClientQuotasRequestEntryOp{{Key: key, Value: rate}}}
	for _, part := range entity {
		kind, name := splitConfig(part)
		entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: kind, Name: name})
	}
	return &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{entry}}
}

// refusesAnything reports whether any error code in a response is a lack of rights.
func refusesAnything(v reflect.Value) bool {
	v = reflect.Indirect(v)
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Name == "ErrorCode" && value.Int() != 0 && strings.HasSuffix(kerr.TypedErrorForCode(int16(value.Int())).Message, "AUTHORIZATION_FAILED") ||
				field.IsExported() && refusesAnything(value) {
				return true
			}
		}
	case reflect.Slice:
		for _, element := range v.Seq2() {
			if refusesAnything(element) {
				return true
			}
		}
	}
	return false
}

// walkRights sends a request at each version as an unauthenticated client, as a user with no
// rights, with all but one of those in its row, and with just those.
func walkRights(c *Conversation, key kmsg.Key) {
	r, ok := rightsRows[key]
	if !ok {
		c.Fatalf("%s has no row", key.Name())
	}
	s := subject{createTopic(c, "subject", 1), c}
	addUser(c, s.name)
	if r.share {
		expect(c, Peek(c.Conn, 0, moveRequest(s.name, s.topic, 0, 0)).ErrorCode, 0)
	} else {
		PeekUntil(c.Conn, 8, s.commit(), func(resp *kmsg.OffsetCommitResponse) bool { return resp.Topics[0].Partitions[0].ErrorCode == 0 })
	}
	Peek(c.Conn, 2, &kmsg.InitProducerIDRequest{TransactionalID: &s.name, TransactionTimeoutMillis: 60_000})
	unauthenticated, user := c.DialWith(noLogin), c.DialWith(loginOf(s.name))

	var versions []int16
	for v := advertised[key].Min; v <= advertised[key].Max; v++ {
		if key == kmsg.Produce && v < 3 {
			continue
		}
		if _, answered := r.try(unauthenticated, v, s); answered {
			c.Fatalf("v%d answers an unauthenticated client", v)
		}
		versions = append(versions, v)
	}
	walk := func(versions []int16, needs []right) {
		try := func(rights []right) {
			setRights(c, s.name, s.name, rights...)
			for _, v := range versions {
				resp, answered := r.try(user, v, s)
				refused := refusesAnything(reflect.ValueOf(resp)) || r.listing && !strings.Contains(fmt.Sprint(resp), s.name)
				// Until v3, DescribeLogDirs has no field to refuse with, and lists nothing.
				if dirs, ok := resp.(*kmsg.DescribeLogDirsResponse); ok {
					refused = len(dirs.Dirs) == 0
				}
				if !answered || refused != (len(rights) < len(needs)) {
					c.Fatalf("v%d with %v of %v: %+v", v, rights, needs, resp)
				}
			}
		}
		if len(needs) > 1 {
			try(nil)
		}
		for i := range needs {
			try(slices.Delete(slices.Clone(needs), i, i+1))
		}
		try(needs)
	}
	if key == kmsg.AddPartitionsToTxn { // From v4 it is a request between brokers.
		walk(versions[4:], []right{onCluster(kmsg.ACLOperationClusterAction)})
		versions = versions[:4]
	}
	walk(versions, r.needs)
}

func guardedAPIs() []kmsg.Key {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(advertised)), func(key kmsg.Key) bool { return slices.Contains(beforeLogin, key) })
}

func TestRuleEveryRequestNeedsItsRights(t *testing.T) {
	t.Parallel()
	server := &Server{Addr: harness.Start(t, withLogins).Addr, Login: loginOf("admin")}
	for _, key := range guardedAPIs() {
		if err := server.Talk(func(c *Conversation) { walkRights(c, key) }); err != nil {
			t.Errorf("%s: %v", key.Name(), err)
		}
	}
}
