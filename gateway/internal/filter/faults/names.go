package faults

import (
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/gateway/internal/refusal"
	"github.com/sluice/sluice/nativewire"
)

// requestKind is what a request's name stands for.
type requestKind struct {
	name string
	key  kmsg.Key
	// native keeps the fault to native clients. key is then the Kafka request that does their work.
	native bool
}

// nativeRequests has those that reach an engine, apart from the publishes and those that have Kafka's own name.
var nativeRequests = map[string]kmsg.Key{
	"Consume": kmsg.Fetch, "Read": kmsg.Fetch,

	"CreateTopic": kmsg.CreateTopics, "DeleteTopic": kmsg.DeleteTopics,
	"ListTopics": kmsg.Metadata, "GetMetadata": kmsg.Metadata, "DescribeTopic": kmsg.Metadata, "GetClusterMetadata": kmsg.Metadata,
	"AlterTopicConfig": kmsg.IncrementalAlterConfigs, "AlterGroupConfig": kmsg.IncrementalAlterConfigs, "DescribeTopicConfigs": kmsg.DescribeConfigs,

	"GetOffsetBounds": kmsg.ListOffsets, "GetOffsetForTimestamp": kmsg.ListOffsets,
	"CommitOffset": kmsg.OffsetCommit, "StoreOffsets": kmsg.OffsetCommit,
	"GetOffset": kmsg.OffsetFetch, "FetchOffsets": kmsg.OffsetFetch, "DeleteOffset": kmsg.OffsetDelete,

	"DescribeGroup": kmsg.OffsetFetch, "DeleteGroup": kmsg.DeleteGroups, "GroupHeartbeat": kmsg.ConsumerGroupHeartbeat,
	"QueueHeartbeat": kmsg.ShareGroupHeartbeat, "TakeJobs": kmsg.ShareFetch, "SettleJobs": kmsg.ShareAcknowledge,

	"InitProducer": kmsg.InitProducerID, "EnrolPartitions": kmsg.AddPartitionsToTxn,
	"EndTransaction": kmsg.EndTxn, "CommitTransaction": kmsg.EndTxn, "AbortTransaction": kmsg.EndTxn,
}

// covers reports whether a request is of this kind. native is the name of the native request that it
// was made for. Users need not know which of the ways to write or read records their client takes.
func (k *requestKind) covers(key kmsg.Key, isNative bool, native string) bool {
	if key != k.key || k.native && !isNative {
		return false
	}
	return !k.native || key == kmsg.Produce || key == kmsg.Fetch || native == k.name
}

// beforeLogin are answered by the front end, and so pass no filter.
var beforeLogin = []kmsg.Key{kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate}

// namingTopics and namingGroups are the requests that can be matched by those.
var (
	namingTopics = []kmsg.Key{
		kmsg.Produce, kmsg.Fetch, kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch, kmsg.DeleteRecords, kmsg.DescribeProducers,
		kmsg.Metadata, kmsg.DescribeTopicPartitions, kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions,
		kmsg.DescribeConfigs, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs,
		kmsg.ConsumerGroupHeartbeat, kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.OffsetDelete,
		kmsg.ShareGroupHeartbeat, kmsg.ShareFetch, kmsg.ShareAcknowledge,
		kmsg.DescribeShareGroupOffsets, kmsg.AlterShareGroupOffsets, kmsg.DeleteShareGroupOffsets,
		kmsg.AddPartitionsToTxn, kmsg.TxnOffsetCommit, kmsg.WriteTxnMarkers,
		kmsg.DescribeLogDirs, kmsg.AlterReplicaLogDirs, kmsg.ElectLeaders, kmsg.AlterPartitionAssignments, kmsg.ListPartitionReassignments,
	}
	namingGroups = []kmsg.Key{
		kmsg.DescribeConfigs, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs,
		kmsg.FindCoordinator, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup, kmsg.ConsumerGroupHeartbeat,
		kmsg.DescribeGroups, kmsg.ConsumerGroupDescribe, kmsg.DeleteGroups, kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.OffsetDelete,
		kmsg.ShareGroupHeartbeat, kmsg.ShareGroupDescribe, kmsg.ShareFetch, kmsg.ShareAcknowledge,
		kmsg.DescribeShareGroupOffsets, kmsg.AlterShareGroupOffsets, kmsg.DeleteShareGroupOffsets,
		kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit,
	}
	heartbeats = []kmsg.Key{kmsg.Heartbeat, kmsg.ConsumerGroupHeartbeat, kmsg.ShareGroupHeartbeat}
)

func onlyReads(key kmsg.Key) bool {
	return strings.Contains(key.Name(), "Describe") || strings.HasPrefix(key.Name(), "List") ||
		slices.Contains([]kmsg.Key{kmsg.Fetch, kmsg.Metadata, kmsg.OffsetFetch, kmsg.OffsetForLeaderEpoch, kmsg.FindCoordinator}, key)
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold makes NOT_COORDINATOR, NotCoordinator and not-coordinator the same.
func fold(name string) string { return strings.ToLower(separators.Replace(name)) }

// nearest returns the end of a message that suggests one of the names, if any is close.
func nearest(typed string, names []string) string {
	distance := func(name string) int { return levenshtein.ComputeDistance(fold(typed), fold(name)) }
	best := slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) })
	if distance(best) > 1+len(typed)/4 {
		return ""
	}
	return "; did you mean " + best + "?"
}

func findRequest(typed string) (*requestKind, error) {
	var known []string
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		switch {
		case fold(key.Name()) != fold(typed) || kmsg.RequestForKey(key.Int16()) == nil:
			if api.Of(key) != nil {
				known = append(known, key.Name())
			}
		case api.Of(key) == nil:
			return nil, refusal.Invalid("this server does not offer %s", key.Name())
		case slices.Contains(beforeLogin, key):
			return nil, refusal.Invalid("%s comes before a login, and faults hit only the requests after it", key.Name())
		default:
			return &requestKind{name: key.Name(), key: key}, nil
		}
	}
	for _, req := range nativewire.Requests() {
		name := nativewire.RequestName(req)
		key, reachesEngine := nativeRequests[name]
		if strings.Contains(name, "Publish") {
			key, reachesEngine = kmsg.Produce, true
		}
		switch {
		case fold(name) != fold(typed):
			known = append(known, name)
		case !reachesEngine:
			return nil, refusal.Invalid("the gateway answers %s by itself, and faults hit only requests about topics, groups and transactions", name)
		default:
			return &requestKind{name: name, key: key, native: true}, nil
		}
	}
	return nil, refusal.Invalid("there is no request %q in either protocol%s", typed, nearest(typed, known))
}

// kafkaNames has Kafka's names for the errors that kerr knows by others. Both are accepted.
var kafkaNames = map[*kerr.Error]string{kerr.NotLeaderForPartition: "NOT_LEADER_OR_FOLLOWER"}

// findError returns the code and Kafka's name of an error that is given by name or number.
func findError(typed string) (int16, string, error) {
	const highestCode = 1000
	var known []string
	for code := int16(-1); code < highestCode; code++ {
		e := kerr.TypedErrorForCode(code)
		if e == nil || e.Code != code {
			continue
		}
		name, renamed := kafkaNames[e]
		if !renamed {
			name = e.Message
		}
		if typed == strconv.Itoa(int(code)) || fold(typed) == fold(name) || fold(typed) == fold(e.Message) {
			return code, name, nil
		}
		known = append(known, name)
	}
	return 0, "", refusal.Invalid("%q is not the name or number of a Kafka error, such as NOT_LEADER_OR_FOLLOWER or 6%s", typed, nearest(typed, known))
}
