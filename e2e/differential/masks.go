package differential

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/kafkawire"

	"github.com/sluice/sluice/engine/embedded/settings"
)

// maskAPIs leaves of ApiVersions what both servers must agree on. The rest is
// held against Kafka's table by a test of its own.
func maskAPIs(_ *Server, _ kmsg.Request, resp kmsg.Response) {
	if resp, ok := resp.(*kmsg.ApiVersionsResponse); ok && resp.ErrorCode == 0 {
		shared := []string{"group.version", "metadata.version", "share.version", "transaction.version"}
		resp.ApiKeys = without(resp.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey > kmsg.Metadata.Int16() })
		resp.SupportedFeatures = without(resp.SupportedFeatures, func(f kmsg.ApiVersionsResponseSupportedFeature) bool { return !slices.Contains(shared, f.Name) })
		resp.FinalizedFeatures = without(resp.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool { return !slices.Contains(shared, f.Name) })
		resp.FinalizedFeaturesEpoch = min(resp.FinalizedFeaturesEpoch, 0)
	}
}

// eachConfig lets amend change each described config, or drop it by returning false.
func eachConfig(resp kmsg.Response, amend func(*kmsg.DescribeConfigsResponseResource, *settings.Entry) (keep bool)) {
	switch resp := resp.(type) {
	case *kmsg.DescribeConfigsResponse:
		for i := range resp.Resources {
			r := &resp.Resources[i]
			var kept []settings.Entry
			for _, e := range r.Configs {
				if amend(r, &e) {
					kept = append(kept, e)
				}
			}
			r.Configs = kept
		}
	case *kmsg.CreateTopicsResponse:
		for _, t := range resp.Topics {
			for i, c := range t.Configs {
				e := settings.Entry{Name: c.Name, Value: c.Value, Source: kmsg.ConfigSource(c.Source)}
				amend(&kmsg.DescribeConfigsResponseResource{ResourceType: kmsg.ConfigResourceTypeTopic}, &e)
				t.Configs[i].Value, t.Configs[i].Source = e.Value, int8(e.Source)
			}
		}
	}
}

// dropSource makes a config read as if one source had not set it to its default.
func dropSource(e *settings.Entry, source kmsg.ConfigSource) {
	e.ConfigSynonyms = without(e.ConfigSynonyms, func(s kmsg.DescribeConfigsResponseResourceConfigConfigSynonym) bool { return s.Source == source })
	if e.Source == source {
		e.Source = kmsg.ConfigSourceDefaultConfig
	}
}

// ownFacts are the broker configs whose true values differ from server to server.
var ownFacts = []string{
	"log.dirs", "listeners", "advertised.listeners", "listener.security.protocol.map", "sasl.enabled.mechanisms", "max.connections",
	"group.max.size", "group.consumer.max.size", "group.share.max.size", "log.retention.check.interval.ms", "offsets.topic.segment.bytes",
}

// fixedAtStart are the broker configs that Kafka lets clients alter, and Sluice takes from its configuration.
var fixedAtStart = []string{
	"listeners", "advertised.listeners", "listener.security.protocol.map", "sasl.enabled.mechanisms", "ssl.client.auth", "max.connections",
	"producer.id.expiration.ms", "errors.deadletterqueue.topic.name.prefix", "errors.deadletterqueue.auto.create.topics.enable",
}

func maskConfigs(from *Server, _ kmsg.Request, resp kmsg.Response) {
	if resp, ok := resp.(*kmsg.ListConfigResourcesResponse); ok && from.Kafka {
		resp.ConfigResources = without(resp.ConfigResources, func(r kmsg.ListConfigResourcesResponseConfigResource) bool {
			return r.Type == int8(kmsg.ConfigResourceTypeBrokerLogger)
		})
	}
	tables := map[kmsg.ConfigResourceType]settings.Table{
		kmsg.ConfigResourceTypeBroker: settings.Brokers, kmsg.ConfigResourceTypeGroupConfig: settings.Groups,
	}
	eachConfig(resp, func(r *kmsg.DescribeConfigsResponseResource, e *settings.Entry) bool {
		if slices.Contains(ownFacts, e.Name) {
			e.Value, e.Source, e.ConfigSynonyms = nil, 0, nil
		}
		e.ReadOnly = e.ReadOnly || from.Kafka && slices.Contains(fixedAtStart, e.Name)
		if !from.Kafka {
			return true
		}
		// Kafka sets this for the whole cluster, for the sake of its replicas.
		if e.Name == "min.insync.replicas" {
			dropSource(e, kmsg.ConfigSourceDynamicDefaultBrokerConfig)
			return r.ResourceType != kmsg.ConfigResourceTypeBroker || r.ResourceName != ""
		}
		table, limited := tables[r.ResourceType]
		_, known := table.Lookup(e.Name)
		return known || !limited
	})
}

func maskValidationConfigs(_ *Server, _ kmsg.Request, resp kmsg.Response) {
	isOurs := func(name string) bool {
		_, ours := settings.Validation.Lookup(name)
		return ours
	}
	switch resp := resp.(type) {
	case *kmsg.DescribeConfigsResponse:
		eachConfig(resp, func(_ *kmsg.DescribeConfigsResponseResource, e *settings.Entry) bool { return !isOurs(e.Name) })
	case *kmsg.CreateTopicsResponse:
		for i := range resp.Topics {
			t := &resp.Topics[i]
			t.Configs = slices.DeleteFunc(t.Configs, func(c kmsg.CreateTopicsResponseTopicConfig) bool { return isOurs(c.Name) })
		}
	}
}

func maskDefaults(from *Server, _ kmsg.Request, resp kmsg.Response) {
	if !from.Kafka {
		return
	}
	eachConfig(resp, func(_ *kmsg.DescribeConfigsResponseResource, e *settings.Entry) bool {
		var ours string
		switch e.Name {
		case "max.message.bytes", "message.max.bytes":
			ours = strconv.Itoa(settings.DefaultMaxMessageBytes)
		default:
			return true
		}
		if e.Source == kmsg.ConfigSourceDefaultConfig {
			e.Value = &ours
		}
		if n := len(e.ConfigSynonyms); n > 0 && e.ConfigSynonyms[n-1].Source == kmsg.ConfigSourceDefaultConfig {
			e.ConfigSynonyms[n-1].Value = &ours
		}
		return true
	})
}

func maskDuplicateTime(from *Server, _ kmsg.Request, resp kmsg.Response) {
	produced, ok := resp.(*kmsg.ProduceResponse)
	if !ok || !from.Kafka {
		return
	}
	// Conversations stamp their records in the past, and servers never do.
	for _, t := range produced.Topics {
		for i, p := range t.Partitions {
			if time.Since(time.UnixMilli(p.LogAppendTime)) > 30*time.Minute {
				t.Partitions[i].LogAppendTime = -1
			}
		}
	}
}

// maskAbortedList sorts Kafka's list, which is in the order of the markers, and
// takes out the transactions that begin after the batches returned.
func maskAbortedList(from *Server, _ kmsg.Request, resp kmsg.Response) {
	fetched, ok := resp.(*kmsg.FetchResponse)
	if !ok || !from.Kafka {
		return
	}
	type aborted = kmsg.FetchResponseTopicPartitionAbortedTransaction
	for _, t := range fetched.Topics {
		for i := range t.Partitions {
			p, end := &t.Partitions[i], int64(0)
			for b, rest, _ := kafkawire.NextBatch(p.RecordBatches); b != nil; b, rest, _ = kafkawire.NextBatch(rest) {
				end = b.NextOffset()
			}
			p.AbortedTransactions = slices.DeleteFunc(p.AbortedTransactions, func(a aborted) bool { return a.FirstOffset >= end })
			slices.SortFunc(p.AbortedTransactions, func(a, b aborted) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
		}
	}
}

// maskCreatedCounts hides the counts of a new topic whose creator may not see its configs.
func maskCreatedCounts(_ *Server, _ kmsg.Request, resp kmsg.Response) {
	if created, ok := resp.(*kmsg.CreateTopicsResponse); ok {
		for i := range created.Topics {
			if t := &created.Topics[i]; t.ConfigErrorCode != 0 {
				t.NumPartitions, t.ReplicationFactor = -1, -1
			}
		}
	}
}

// withoutShared returns a response without what a tenant's members do not have: the
// right CLUSTER_ACTION, and the offsets topic among a transaction's partitions.
func withoutShared(resp kmsg.Response) kmsg.Response {
	const clusterAction = 1 << kmsg.ACLOperationClusterAction
	switch resp := resp.(type) {
	case *kmsg.MetadataResponse:
		resp.AuthorizedOperations &^= clusterAction
	case *kmsg.DescribeClusterResponse:
		resp.ClusterAuthorizedOperations &^= clusterAction
	case *kmsg.DescribeTransactionsResponse:
		for i := range resp.TransactionStates {
			txn := &resp.TransactionStates[i]
			txn.Topics = without(txn.Topics, func(t kmsg.DescribeTransactionsResponseTransactionStateTopic) bool { return isInternal(t.Topic) })
		}
	}
	return resp
}

// maskQuorum leaves of a quorum who leads and votes, and whether it has caught up.
func maskQuorum(_ *Server, _ kmsg.Request, resp kmsg.Response) {
	quorum, ok := resp.(*kmsg.DescribeQuorumResponse)
	if !ok {
		return
	}
	for _, t := range quorum.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			p.LeaderEpoch, p.HighWatermark = 0, 0
			for j := range p.CurrentVoters {
				p.CurrentVoters[j].LogEndOffset = 0
			}
		}
	}
	for _, node := range quorum.Nodes {
		for i := range node.Listeners {
			node.Listeners[i].Host, node.Listeners[i].Port = "", 0
		}
	}
}
