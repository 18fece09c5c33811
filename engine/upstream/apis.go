package upstream

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"
)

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

// apis feeds both dispatch and ApiVersions. It holds the versions whose every
// field is known not to name a broker, or is rewritten. Requests between
// brokers, and those that move replicas, are left out.
var apis = map[kmsg.Key]handler{
	// Produce v0 to v2 are listed and refused, as in Kafka 4: older librdkafka
	// stops compressing if they are missing. Session.Submit serves the rest.
	kmsg.Produce:              {Range: kafkawire.Range{Min: 0, Max: 13}},
	kmsg.Fetch:                serves(4, 18, (*call).fetch),
	kmsg.ListOffsets:          serves(1, 11, (*call).listOffsets),
	kmsg.OffsetForLeaderEpoch: serves(2, 4, (*call).offsetForLeaderEpoch),
	kmsg.DeleteRecords:        serves(0, 2, (*call).deleteRecords),
	kmsg.DescribeProducers:    serves(0, 0, (*call).describeProducers),

	kmsg.Metadata:                serves(0, 13, (*call).describeTopics),
	kmsg.DescribeCluster:         serves(0, 2, (*call).describeCluster),
	kmsg.DescribeQuorum:          serves(0, 2, (*call).describeQuorum),
	kmsg.DescribeTopicPartitions: serves(0, 0, (*call).describeTopicPartitions),
	kmsg.FindCoordinator:         serves(0, 6, (*call).findCoordinator),

	kmsg.CreateTopics:            serves(2, 7, (*call).createTopics),
	kmsg.DeleteTopics:            serves(1, 6, (*call).deleteTopics),
	kmsg.CreatePartitions:        serves(0, 3, (*call).createPartitions),
	kmsg.DescribeConfigs:         serves(1, 4, (*call).describeConfigs),
	kmsg.AlterConfigs:            serves(0, 2, (*call).alterConfigs),
	kmsg.IncrementalAlterConfigs: serves(0, 1, (*call).incrementalAlterConfigs),
	kmsg.ListConfigResources:     serves(0, 1, (*call).listConfigResources),

	kmsg.DescribeLogDirs:            serves(1, 5, (*call).describeLogDirs),
	kmsg.ElectLeaders:               serves(0, 2, (*call).electLeaders),
	kmsg.ListPartitionReassignments: serves(0, 0, (*call).listPartitionReassignments),

	kmsg.JoinGroup:              serves(0, 9, (*call).joinGroup),
	kmsg.SyncGroup:              serves(0, 5, (*call).syncGroup),
	kmsg.Heartbeat:              serves(0, 4, (*call).heartbeat),
	kmsg.LeaveGroup:             serves(0, 5, (*call).leaveGroup),
	kmsg.ConsumerGroupHeartbeat: serves(0, 1, (*call).consumerGroupHeartbeat),
	kmsg.OffsetCommit:           serves(2, 10, (*call).offsetCommit),
	kmsg.OffsetFetch:            serves(1, 10, (*call).offsetFetch),
	kmsg.OffsetDelete:           serves(0, 0, (*call).offsetDelete),
	kmsg.DescribeGroups:         serves(0, 6, (*call).describeGroups),
	kmsg.ConsumerGroupDescribe:  serves(0, 1, (*call).consumerGroupDescribe),
	kmsg.DeleteGroups:           serves(0, 3, (*call).deleteGroups),
	kmsg.ListGroups:             serves(0, 5, (*call).listGroups),

	// Version 0 of the first four was a preview, in Kafka 4.0.
	kmsg.ShareGroupHeartbeat:       serves(1, 1, (*call).shareGroupHeartbeat),
	kmsg.ShareGroupDescribe:        serves(1, 1, (*call).shareGroupDescribe),
	kmsg.ShareFetch:                serves(1, 2, (*call).shareFetch),
	kmsg.ShareAcknowledge:          serves(1, 2, (*call).shareAcknowledge),
	kmsg.DescribeShareGroupOffsets: serves(0, 1, (*call).describeShareGroupOffsets),
	kmsg.AlterShareGroupOffsets:    serves(0, 0, (*call).alterShareGroupOffsets),
	kmsg.DeleteShareGroupOffsets:   serves(0, 0, (*call).deleteShareGroupOffsets),

	kmsg.InitProducerID:       serves(0, 5, (*call).initProducerID),
	kmsg.AddPartitionsToTxn:   serves(0, 3, (*call).addPartitionsToTxn), // Later versions are for brokers.
	kmsg.AddOffsetsToTxn:      serves(0, 4, (*call).addOffsetsToTxn),
	kmsg.TxnOffsetCommit:      serves(0, 6, (*call).txnOffsetCommit),
	kmsg.EndTxn:               serves(0, 5, (*call).endTxn),
	kmsg.DescribeTransactions: serves(0, 0, (*call).describeTransactions),
	kmsg.ListTransactions:     serves(0, 2, (*call).listTransactions),
}

// features are those that switch on nothing outside apis.
var features = []string{"group.version", "metadata.version", shareFeature, "transaction.version"}

// Brokers list shareAPIs even while shareFeature is off, and then refuse them.
const shareFeature = "share.version"

var shareAPIs = []kmsg.Key{
	kmsg.ShareGroupHeartbeat, kmsg.ShareGroupDescribe, kmsg.ShareFetch, kmsg.ShareAcknowledge,
	kmsg.DescribeShareGroupOffsets, kmsg.AlterShareGroupOffsets, kmsg.DeleteShareGroupOffsets,
}

func rangesOf(resp *kmsg.ApiVersionsResponse) map[kmsg.Key]kafkawire.Range {
	ranges := make(map[kmsg.Key]kafkawire.Range, len(resp.ApiKeys))
	for _, k := range resp.ApiKeys {
		ranges[kmsg.Key(k.ApiKey)] = kafkawire.Range{Min: k.MinVersion, Max: k.MaxVersion}
	}
	return ranges
}

// commonVersions returns what both this package and every one of the brokers serve.
func commonVersions(brokers []*kmsg.ApiVersionsResponse) kafkawire.Versions {
	v := kafkawire.Versions{APIs: map[kmsg.Key]kafkawire.Range{}, FeaturesEpoch: brokers[0].FinalizedFeaturesEpoch}
	for key, a := range apis {
		v.APIs[key] = a.Range
	}
	for _, b := range brokers {
		theirs := rangesOf(b)
		for key, ours := range v.APIs {
			if key == kmsg.DescribeQuorum { // The gateway answers it for any cluster.
				continue
			}
			r, served := theirs[key]
			if key == kmsg.Produce {
				r.Min = 0
			}
			common := kafkawire.Range{Min: max(ours.Min, r.Min), Max: min(ours.Max, r.Max)}
			v.APIs[key] = common
			if !served || common.Min > common.Max {
				delete(v.APIs, key)
			}
		}
		v.FeaturesEpoch = min(v.FeaturesEpoch, b.FinalizedFeaturesEpoch)
	}
	for _, name := range features {
		each := mapped(brokers, func(b *kmsg.ApiVersionsResponse) kafkawire.Feature { return featureOf(b, name) })
		if lowest := slices.MinFunc(each, func(a, b kafkawire.Feature) int { return int(a.Level - b.Level) }); lowest.Supported.Max > 0 {
			v.Features = append(v.Features, lowest)
		}
	}
	dropShareGroupsIfOff(&v)
	return v
}

func dropShareGroupsIfOff(v *kafkawire.Versions) {
	isOn := slices.ContainsFunc(v.Features, func(f kafkawire.Feature) bool { return f.Name == shareFeature && f.Level > 0 })
	if isOn && v.Serves(kmsg.ShareFetch, 1) {
		return
	}
	v.Features = slices.DeleteFunc(v.Features, func(f kafkawire.Feature) bool { return f.Name == shareFeature })
	for _, key := range shareAPIs {
		delete(v.APIs, key)
	}
}

func featureOf(resp *kmsg.ApiVersionsResponse, name string) kafkawire.Feature {
	feature := kafkawire.Feature{Name: name}
	for _, f := range resp.SupportedFeatures {
		if f.Name == name {
			feature.Supported = kafkawire.Range{Min: f.MinVersion, Max: f.MaxVersion}
		}
	}
	for _, f := range resp.FinalizedFeatures {
		if f.Name == name {
			feature.Level, feature.Supported.Max = f.MaxVersionLevel, max(feature.Supported.Max, f.MaxVersionLevel)
		}
	}
	return feature
}
