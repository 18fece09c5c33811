package guard

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
)

// rule says what a request needs. An operation that is left out is not needed.
type rule struct {
	// A request is refused as a whole unless it has these rights: to the cluster,
	// and to every transactional id, group and topic that it names.
	cluster, txn, group, topic kmsg.ACLOperation
	// shared is a right to the cluster that covers what all tenants share, so no member has it.
	shared kmsg.ACLOperation
	// Then each part of it passes or is refused alone, by this right to what it names.
	eachPart kmsg.ACLOperation
	// Or then this takes over, for a request that needs more than a right to a name.
	then func(check)
}

func special[Req kmsg.Request](handle func(check, Req)) func(check) {
	return func(c check) { handle(c, c.request.Body.(Req)) }
}

// rules has every request that may pass.
var rules = map[kmsg.Key]rule{
	kmsg.Produce:              {then: special(check.produce)},
	kmsg.Fetch:                {then: special(check.fetch)},
	kmsg.ListOffsets:          {eachPart: describe},
	kmsg.OffsetForLeaderEpoch: {then: check.offsetForLeaderEpoch},
	kmsg.DeleteRecords:        {eachPart: remove},
	kmsg.DescribeProducers:    {eachPart: read},

	kmsg.Metadata:                {then: special(check.metadata)},
	kmsg.DescribeTopicPartitions: {then: special(check.describeTopicPartitions)},
	kmsg.CreateTopics:            {then: check.createTopics},
	kmsg.DeleteTopics:            {then: check.deleteTopics},
	kmsg.CreatePartitions:        {eachPart: alter},

	kmsg.DescribeConfigs:         {eachPart: describeConfigs},
	kmsg.AlterConfigs:            {then: check.alterConfigs},
	kmsg.IncrementalAlterConfigs: {then: check.alterConfigs},
	kmsg.ListConfigResources:     {cluster: describeConfigs, then: check.listConfigResources},

	kmsg.FindCoordinator: {then: special(check.findCoordinator)},
	kmsg.JoinGroup:       {group: read},
	kmsg.SyncGroup:       {group: read},
	kmsg.Heartbeat:       {group: read},
	kmsg.LeaveGroup:      {group: read},
	// A regex is left to the engine, which matches it through Request.Allows.
	kmsg.ConsumerGroupHeartbeat: {group: read, topic: describe},
	kmsg.DescribeGroups:         {then: check.describeGroups},
	kmsg.ConsumerGroupDescribe:  {then: check.consumerGroupDescribe},
	kmsg.ListGroups:             {then: check.listGroups},
	kmsg.DeleteGroups:           {eachPart: remove},

	kmsg.OffsetCommit: {group: read, eachPart: read},
	kmsg.OffsetFetch:  {then: special(check.offsetFetch)},
	kmsg.OffsetDelete: {group: remove, then: check.offsetDelete},

	kmsg.ShareGroupHeartbeat:       {group: read, topic: describe, then: check.shareGroupHeartbeat},
	kmsg.ShareGroupDescribe:        {then: check.shareGroupDescribe},
	kmsg.ShareFetch:                {group: read, then: special(check.shareFetch)},
	kmsg.ShareAcknowledge:          {group: read, then: special(check.shareAcknowledge)},
	kmsg.DescribeShareGroupOffsets: {then: check.describeShareGroupOffsets},
	kmsg.AlterShareGroupOffsets:    {group: read, then: check.alterShareGroupOffsets},
	kmsg.DeleteShareGroupOffsets:   {group: remove, then: check.deleteShareGroupOffsets},

	kmsg.InitProducerID:       {then: special(check.initProducerID)},
	kmsg.AddPartitionsToTxn:   {then: special(check.addPartitionsToTxn)},
	kmsg.AddOffsetsToTxn:      {txn: write, group: read},
	kmsg.TxnOffsetCommit:      {txn: write, group: read, eachPart: read},
	kmsg.EndTxn:               {txn: write},
	kmsg.WriteTxnMarkers:      {then: check.writeTxnMarkers},
	kmsg.DescribeTransactions: {then: check.describeTransactions},
	kmsg.ListTransactions:     {then: check.listTransactions},

	kmsg.DescribeCluster:            {then: check.describeCluster},
	kmsg.DescribeQuorum:             {cluster: describe},
	kmsg.DescribeLogDirs:            {cluster: describe, then: check.describeLogDirs},
	kmsg.AlterReplicaLogDirs:        {shared: alter, then: check.moveReplicas},
	kmsg.ElectLeaders:               {shared: alter, then: special(check.electLeaders)},
	kmsg.AlterPartitionAssignments:  {shared: alter, then: check.moveReplicas},
	kmsg.ListPartitionReassignments: {cluster: describe, then: check.listReassignments},

	kmsg.DescribeACLs:                 {cluster: describe},
	kmsg.CreateACLs:                   {cluster: alter},
	kmsg.DeleteACLs:                   {cluster: alter},
	kmsg.DescribeUserSCRAMCredentials: {cluster: describe},
	kmsg.AlterUserSCRAMCredentials:    {cluster: alter},
	kmsg.DescribeClientQuotas:         {cluster: describeConfigs, then: check.describeQuotas},
	kmsg.AlterClientQuotas:            {cluster: alterConfigs, then: special(check.alterQuotas)},
}

func (r rule) apply(c check) {
	switch code := r.judgeWhole(c); {
	case code != 0:
		c.refuse(code)
	case r.then != nil:
		r.then(c)
	case r.eachPart != none:
		c.passAllowed(c.needing(r.eachPart))
	default:
		c.pass()
	}
}

func (r rule) judgeWhole(c check) int16 {
	if r.shared != none {
		return c.sharedCluster(r.shared)
	}
	if r.cluster != none {
		if code := c.cluster(r.cluster); code != 0 {
			return code
		}
	}
	if r.txn == none && r.group == none && r.topic == none {
		return 0
	}
	return c.firstRefusal(func(name api.Name) int16 {
		op := r.operationOn(name.Kind)
		if op == none || name.Text == nil {
			return 0
		}
		return c.named(op, name)
	})
}

func (r rule) operationOn(kind kmsg.ACLResourceType) kmsg.ACLOperation {
	switch kind {
	case api.TransactionalID:
		return r.txn
	case api.Group:
		return r.group
	case api.Topic:
		return r.topic
	}
	return none
}
