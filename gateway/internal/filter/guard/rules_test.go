package guard

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/engine/api/apitest"
	"github.com/sluice/sluice/gateway/internal/filter"
)

// needs has the rights that each request needs, as in Kafka.
var needs = map[kmsg.Key][]grant{
	kmsg.Produce:              {onTxn(write), onTopic(write)},
	kmsg.Fetch:                {onTopic(read)},
	kmsg.ListOffsets:          {onTopic(describe)},
	kmsg.OffsetForLeaderEpoch: {onTopic(describe)},
	kmsg.DeleteRecords:        {onTopic(remove)},
	kmsg.DescribeProducers:    {onTopic(read)},

	kmsg.Metadata:                {onTopic(describe)},
	kmsg.DescribeTopicPartitions: {onTopic(describe)},
	kmsg.CreateTopics:            {onTopic(create)},
	kmsg.DeleteTopics:            {onTopic(remove)},
	kmsg.CreatePartitions:        {onTopic(alter)},

	kmsg.DescribeConfigs:         {onTopic(describeConfigs)},
	kmsg.AlterConfigs:            {onTopic(alterConfigs)},
	kmsg.IncrementalAlterConfigs: {onTopic(alterConfigs)},
	kmsg.ListConfigResources:     {onCluster(describeConfigs)},

	kmsg.FindCoordinator:        {onGroup(describe)},
	kmsg.JoinGroup:              {onGroup(read)},
	kmsg.SyncGroup:              {onGroup(read)},
	kmsg.Heartbeat:              {onGroup(read)},
	kmsg.LeaveGroup:             {onGroup(read)},
	kmsg.ConsumerGroupHeartbeat: {onGroup(read), onTopic(describe)},
	kmsg.DescribeGroups:         {onGroup(describe)},
	kmsg.ConsumerGroupDescribe:  {onGroup(describe)},
	kmsg.ListGroups:             {},
	kmsg.DeleteGroups:           {onGroup(remove)},

	kmsg.OffsetCommit: {onGroup(read), onTopic(read)},
	kmsg.OffsetFetch:  {onGroup(describe), onTopic(describe)},
	kmsg.OffsetDelete: {onGroup(remove), onTopic(read)},

	kmsg.ShareGroupHeartbeat:       {onGroup(read), onTopic(describe)},
	kmsg.ShareGroupDescribe:        {onGroup(describe)},
	kmsg.ShareFetch:                {onGroup(read), onTopic(read)},
	kmsg.ShareAcknowledge:          {onGroup(read), onTopic(read)},
	kmsg.DescribeShareGroupOffsets: {onGroup(describe), onTopic(describe)},
	kmsg.AlterShareGroupOffsets:    {onGroup(read), onTopic(read)},
	kmsg.DeleteShareGroupOffsets:   {onGroup(remove), onTopic(read)},

	kmsg.InitProducerID:       {onTxn(write)},
	kmsg.AddPartitionsToTxn:   {onTxn(write), onTopic(write)},
	kmsg.AddOffsetsToTxn:      {onTxn(write), onGroup(read)},
	kmsg.TxnOffsetCommit:      {onTxn(write), onGroup(read), onTopic(read)},
	kmsg.EndTxn:               {onTxn(write)},
	kmsg.WriteTxnMarkers:      {onCluster(alter)},
	kmsg.DescribeTransactions: {onTxn(describe)},
	kmsg.ListTransactions:     {},

	kmsg.DescribeQuorum:             {onCluster(describe)},
	kmsg.DescribeCluster:            {},
	kmsg.DescribeLogDirs:            {onCluster(describe)},
	kmsg.AlterReplicaLogDirs:        {onCluster(alter)},
	kmsg.ElectLeaders:               {onCluster(alter)},
	kmsg.AlterPartitionAssignments:  {onCluster(alter)},
	kmsg.ListPartitionReassignments: {onCluster(describe)},

	kmsg.DescribeACLs:                 {onCluster(describe)},
	kmsg.CreateACLs:                   {onCluster(alter)},
	kmsg.DeleteACLs:                   {onCluster(alter)},
	kmsg.DescribeUserSCRAMCredentials: {onCluster(describe)},
	kmsg.AlterUserSCRAMCredentials:    {onCluster(alter)},
	kmsg.DescribeClientQuotas:         {onCluster(describeConfigs)},
	kmsg.AlterClientQuotas:            {onCluster(alterConfigs)},
}

func neededAt(key kmsg.Key, version int16) []grant {
	switch {
	case key == kmsg.Produce && version < 3:
		return []grant{onTopic(write)}
	case key == kmsg.AddPartitionsToTxn && version >= 4:
		return []grant{onCluster(clusterAction)}
	}
	return needs[key]
}

var refusals = map[kmsg.ACLResourceType]*kerr.Error{
	api.Topic: kerr.TopicAuthorizationFailed, api.Group: kerr.GroupAuthorizationFailed,
	api.TransactionalID: kerr.TransactionalIDAuthorizationFailed, api.Cluster: kerr.ClusterAuthorizationFailed,
}

func TestEveryAPIHasARuleAndATest(t *testing.T) {
	for _, key := range apitest.Keys() {
		_, ruled := rules[key]
		_, tested := needs[key]
		beforeLogin := key == kmsg.ApiVersions || key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate
		if ruled == beforeLogin || tested != ruled {
			t.Errorf("%s has a rule: %v; a test: %v", key.Name(), ruled, tested)
		}
	}
}

// forEveryRequest runs check on each API and version, with those names in the request.
func (w *world) forEveryRequest(topic, txn string, check func(t *testing.T, key kmsg.Key, req kmsg.Request)) {
	for key := range needs {
		for version := range key.Request().MaxVersion() + 1 {
			if version == 0 && (key == kmsg.ShareFetch || key == kmsg.ShareAcknowledge) {
				continue // Kafka has withdrawn it.
			}
			req := apitest.Fill(key.Request(), version, w.naming(topic, txn))
			if metadata, ok := req.(*kmsg.MetadataRequest); ok {
				metadata.Topics[0].TopicID = api.TopicID{} // One that asks by id is judged by its reply.
			}
			w.t.Run(fmt.Sprintf("%s v%d", key.Name(), version), func(t *testing.T) { check(t, key, req) })
		}
	}
}

func TestARequestWithItsRightsPasses(t *testing.T) {
	w := newWorld(t)
	w.forEveryRequest("t", "x", func(t *testing.T, key kmsg.Key, req kmsg.Request) {
		grants := neededAt(key, req.GetVersion())
		if key == kmsg.Metadata { // Otherwise it is passed on as one that creates nothing.
			grants = append(grants, onTopic(create))
		}
		reply, passed := w.send(w.user(grants...), req, nil)
		if len(passed) != 1 || !reflect.DeepEqual(passed[0], req) || len(apitest.Codes(reply)) > 0 {
			t.Errorf("%+v was passed on as %+v, and answered with %+v", req, passed, reply)
		}
	})
	if w.denials > 0 {
		t.Errorf("%d denials were reported", w.denials)
	}
}

// others returns every right to the same thing that does not bring g with it.
func others(g grant) (grants []grant) {
	operations := []kmsg.ACLOperation{read, write, create, remove, alter, describe, describeConfigs, alterConfigs}
	for _, op := range operations {
		implies := g.op == describe && slices.Contains([]kmsg.ACLOperation{read, write, remove, alter}, op) || g.op == describeConfigs && op == alterConfigs
		if op != g.op && !implies {
			grants = append(grants, grant{op, g.kind, g.name})
		}
	}
	return grants
}

func TestEachRightIsNeededAndNoOtherWillDo(t *testing.T) {
	w := newWorld(t)
	w.forEveryRequest("t", "x", func(t *testing.T, key kmsg.Key, req kmsg.Request) {
		needed := neededAt(key, req.GetVersion())
		for i, lacking := range needed {
			w.denials = 0
			reply, passed := w.send(w.user(slices.Concat(needed[:i], others(lacking), needed[i+1:])...), req, nil)
			// A ShareFetch keeps a refused topic in its session, which another test covers.
			if w.mentions(passed, "t") && key != kmsg.ShareFetch || lacking.kind != api.Topic && len(passed) > 0 {
				t.Errorf("without %v, the guard passed on %+v", lacking, passed[0])
			}
			want := []int16{refusals[lacking.kind].Code}
			if key == kmsg.DescribeLogDirs && req.GetVersion() < 3 {
				want = nil // Those replies have no place for it.
			}
			if got := slices.Compact(apitest.Codes(reply)); !slices.Equal(got, want) || w.denials == 0 {
				t.Errorf("without %v, the reply has the codes %v, and %d denials were reported", lacking, got, w.denials)
			}
		}
	})
}

func TestTheGatewaysOwnNamesAreClosedToASuperuser(t *testing.T) {
	// The first three hold patterns, and of the other two only the replies matter.
	harmless := []kmsg.Key{kmsg.DescribeACLs, kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.DescribeLogDirs, kmsg.ListPartitionReassignments}
	for kind, names := range map[kmsg.ACLResourceType][2]string{api.Topic: {engine.StateName, "x"}, api.TransactionalID: {"t", engine.StateName}} {
		w := newWorld(t)
		w.forEveryRequest(names[0], names[1], func(t *testing.T, key kmsg.Key, req kmsg.Request) {
			if fetch, ok := req.(*kmsg.FetchRequest); ok {
				fetch.ForgottenTopics = nil // Anyone may stop reading a topic.
			}
			if fetch, ok := req.(*kmsg.ShareFetchRequest); ok {
				fetch.ForgottenTopicsData = nil
			}
			_, passed := w.send(w.client("root"), req, nil)
			for _, body := range passed {
				api.For(body).RequestNames(body, func(name api.Name) {
					reserved := name.Kind == kind && w.mentions(name, engine.StateName) || name.ID == w.ids[engine.StateName]
					if reserved && !slices.Contains(harmless, key) {
						t.Errorf("the guard passed on %+v", body)
					}
				})
			}
		})
	}
}

func TestRepliesLeaveOutWhatTheUserMayNotSee(t *testing.T) {
	w := newWorld(t, "secret")
	client := w.user(onCluster(describeConfigs), onCluster(alter), onGroup(describe), onTxn(describe))
	for _, req := range []kmsg.Request{
		&kmsg.MetadataRequest{Version: 12},
		&kmsg.DescribeTopicPartitionsRequest{},
		&kmsg.ListConfigResourcesRequest{Version: 1},
		&kmsg.DescribeLogDirsRequest{Version: 4},
		&kmsg.ElectLeadersRequest{Version: 2},
		&kmsg.ListPartitionReassignmentsRequest{},
		&kmsg.OffsetFetchRequest{Version: 7, Group: "g"},
		&kmsg.OffsetFetchRequest{Version: 9, Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g"}}},
		&kmsg.OffsetFetchRequest{Version: 10, Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g"}}},
		&kmsg.ConsumerGroupDescribeRequest{Groups: []string{"g"}},
		&kmsg.ShareGroupDescribeRequest{Version: 1, GroupIDs: []string{"g"}},
		&kmsg.DescribeShareGroupOffsetsRequest{Version: 1, Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: "g"}}},
		&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"x"}},
	} {
		resp := apitest.Fill(req.ResponseKind(), req.GetVersion(), w.naming("secret", "x"))
		if page, ok := resp.(*kmsg.DescribeTopicPartitionsResponse); ok {
			page.NextCursor = nil
		}
		reply, passed := w.send(client, req, resp)
		if len(passed) != 1 {
			t.Errorf("%T was passed on %d times", req, len(passed))
		}
		api.For(req).ReplyNames(reply, func(name api.Name) {
			if name.Kind == api.Topic {
				t.Errorf("%T v%d shows a topic: %+v", reply, req.GetVersion(), reply)
			}
		})
	}

	for _, req := range []kmsg.Request{&kmsg.ListGroupsRequest{}, &kmsg.ListTransactionsRequest{}} {
		for user, want := range map[*filter.Client]int{client: 1, w.user(): 0} {
			reply, _ := w.send(user, req, apitest.Fill(req.ResponseKind(), 0, w.naming("t", "x")))
			listed := 0
			api.For(req).ReplyNames(reply, func(api.Name) { listed++ })
			if listed != want {
				t.Errorf("%T lists %d names, want %d", reply, listed, want)
			}
		}
	}
}

func TestRightsThatStandInForOthers(t *testing.T) {
	w := newWorld(t)
	filled := func(key kmsg.Key) kmsg.Request { return apitest.Fill(key.Request(), 2, w.naming("t", "x")) }
	follower := filled(kmsg.Fetch).(*kmsg.FetchRequest)
	follower.ReplicaID = 1
	brokerConfigs := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker}}}
	groupConfigs := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "g"}}}
	for name, c := range map[string]struct {
		req    kmsg.Request
		grants []grant
	}{
		"creating any topic":            {filled(kmsg.CreateTopics), []grant{onCluster(create)}},
		"deleting any topic":            {filled(kmsg.DeleteTopics), []grant{onCluster(remove)}},
		"a broker asks for an epoch":    {filled(kmsg.OffsetForLeaderEpoch), []grant{onCluster(clusterAction)}},
		"a broker writes markers":       {filled(kmsg.WriteTxnMarkers), []grant{onCluster(clusterAction)}},
		"a follower fetches":            {follower, []grant{onCluster(clusterAction), onTopic(read)}},
		"a writer gets a producer id":   {&kmsg.InitProducerIDRequest{}, []grant{onTopic(write)}},
		"the old right to producer ids": {&kmsg.InitProducerIDRequest{}, []grant{onCluster(kmsg.ACLOperationIdempotentWrite)}},
		"a transaction's coordinator":   {&kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: 1, CoordinatorKey: "x"}, []grant{onTxn(describe)}},
		"a coordinator for brokers":     {&kmsg.FindCoordinatorRequest{Version: 6, CoordinatorType: 2, CoordinatorKeys: []string{"g"}}, []grant{onCluster(clusterAction)}},
		"a broker's configs":            {brokerConfigs, []grant{onCluster(describeConfigs)}},
		"a group's configs":             {groupConfigs, []grant{onGroup(describeConfigs)}},
	} {
		_, with := w.send(w.user(c.grants...), c.req, nil)
		_, without := w.send(w.user(c.grants[1:]...), c.req, nil)
		if len(with) != 1 || len(without) != 0 {
			t.Errorf("%s: %d requests passed with the right, and %d without", name, len(with), len(without))
		}
	}
}
