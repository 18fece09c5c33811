package auditing

import (
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/engine/api/apitest"
	"github.com/sluice/sluice/gateway/internal/audit"
)

// unaudited are the APIs that only read, or that are the daily work of producers and consumers.
var unaudited = []kmsg.Key{
	kmsg.Produce, kmsg.Fetch, kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch, kmsg.DescribeProducers, kmsg.Metadata, kmsg.DescribeTopicPartitions,
	kmsg.DescribeConfigs, kmsg.ListConfigResources, kmsg.FindCoordinator, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup,
	kmsg.ConsumerGroupHeartbeat, kmsg.DescribeGroups, kmsg.ConsumerGroupDescribe, kmsg.ListGroups, kmsg.OffsetFetch, kmsg.InitProducerID,
	kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.EndTxn, kmsg.DescribeTransactions, kmsg.ListTransactions, kmsg.DescribeCluster,
	kmsg.DescribeLogDirs, kmsg.ListPartitionReassignments, kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate, kmsg.DescribeACLs,
	kmsg.ShareGroupHeartbeat, kmsg.ShareGroupDescribe, kmsg.ShareFetch, kmsg.ShareAcknowledge, kmsg.DescribeShareGroupOffsets,
	kmsg.DescribeUserSCRAMCredentials, kmsg.DescribeClientQuotas, kmsg.DescribeQuorum,
}

func TestEveryAPIIsAuditedOrKnownToChangeNothing(t *testing.T) {
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if api.Of(key) != nil && (describers[key] != nil) == slices.Contains(unaudited, key) {
			t.Errorf("%s must have a describer, or be listed as unaudited", key.Name())
		}
	}
}

func TestARefusalIsRecordedAtEveryVersion(t *testing.T) {
	for key, describe := range describers {
		for version := range key.Request().MaxVersion() + 1 {
			req := apitest.Fill(key.Request(), version, func(string, reflect.Value) {})
			rep := &report{options: &Options{TopicName: func(api.TopicID) (string, bool) { return "", false }}}
			describe(rep, req, api.Of(key).Refuse(req, api.Refusal{Code: kerr.ClusterAuthorizationFailed.Code}))
			if len(rep.entries) == 0 || slices.ContainsFunc(rep.entries, func(e audit.Entry) bool { return e.Result != audit.Denied }) {
				t.Errorf("%s v%d gave %+v", key.Name(), version, rep.entries)
			}
		}
	}
}
