package settings

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// assignmentIntervals are the group configs whose defaults clients may alter.
var assignmentIntervals = []string{"consumer.assignment.interval.ms", "share.assignment.interval.ms"}

// Groups is the table of group configs. Their limits are Kafka's defaults.
var Groups = sorted(slices.Concat(shareGroups, Table{
	int32Between("consumer.session.timeout.ms", 45_000, 45_000, 60_000).broker("group.consumer.session.timeout.ms").
		doc("How long a member of a KIP-848 group may stay silent."),
	int32Between("consumer.heartbeat.interval.ms", 5_000, 5_000, 15_000).broker("group.consumer.heartbeat.interval.ms").
		doc("How often a member of a KIP-848 group sends a heartbeat."),
	int32Between("consumer.assignment.interval.ms", 1_000, 0, 15_000).broker("group.consumer.assignment.interval.ms").
		doc("The least time between two assignments of a KIP-848 group."),
}))

// coarser maps a broker config to the one that holds its default, in hours.
var coarser = map[string]string{
	"log.retention.ms":   "log.retention.hours",
	"log.roll.ms":        "log.roll.hours",
	"log.roll.jitter.ms": "log.roll.jitter.hours",
}

// Brokers is the table of broker configs. Clients may alter topics' defaults and
// those of assignmentIntervals. The others report how the server was started.
var Brokers = brokerTable(
	fact(kmsg.ConfigTypeInt, "node.id", "", "The id of the one broker."),
	fact(kmsg.ConfigTypeInt, "broker.id", "-1", "The id of the one broker."),
	fact(kmsg.ConfigTypeList, "log.dirs", "", "The data directory."),
	fact(kmsg.ConfigTypeBoolean, "auto.create.topics.enable", "true", "Whether asking for a topic's metadata may create it."),
	fact(kmsg.ConfigTypeBoolean, "delete.topic.enable", "true", "Topics can always be deleted."),
	fact(kmsg.ConfigTypeInt, "num.partitions", "1", "The partitions of a topic created without a count."),
	fact(kmsg.ConfigTypeInt, "default.replication.factor", "1", "There is one copy of each partition."),
	fact(kmsg.ConfigTypeInt, "log.retention.hours", "168", "Applies where log.retention.ms is not set."),
	fact(kmsg.ConfigTypeInt, "log.roll.hours", "168", "Applies where log.roll.ms is not set."),
	fact(kmsg.ConfigTypeInt, "log.roll.jitter.hours", "0", "Segments are rolled without jitter."),
	fact(kmsg.ConfigTypeInt, "group.min.session.timeout.ms", "6000", "The shortest session that a classic member may ask for."),
	fact(kmsg.ConfigTypeInt, "group.max.session.timeout.ms", "1800000", "The longest session that a classic member may ask for."),
	fact(kmsg.ConfigTypeInt, "group.initial.rebalance.delay.ms", "3000", "How long an empty classic group waits for more members."),
	fact(kmsg.ConfigTypeList, "group.consumer.assignors", "uniform,range", "The assignors of KIP-848 groups; the first is the default."),
	fact(kmsg.ConfigTypeList, "group.share.assignors", "simple", "The assignor of share groups."),
	fact(kmsg.ConfigTypeInt, "group.share.max.size", "200", "The most members of a share group."),
	fact(kmsg.ConfigTypeString, "errors.deadletterqueue.topic.name.prefix", DeadLetterPrefix, "How the name of a dead-letter topic starts."),
	fact(kmsg.ConfigTypeBoolean, "errors.deadletterqueue.auto.create.topics.enable", "false", "Dead-letter topics must be created beforehand."),
	fact(kmsg.ConfigTypeInt, "offsets.retention.minutes", "10080", "How long unused offsets are kept."),
	fact(kmsg.ConfigTypeInt, "offset.metadata.max.bytes", "4096", "The longest metadata of a committed offset."),
	fact(kmsg.ConfigTypeInt, "transaction.max.timeout.ms", "900000", "The longest timeout that a transaction may ask for."),
	fact(kmsg.ConfigTypeInt, "transactional.id.expiration.ms", "604800000", "How long an idle transactional id is remembered."),
)

// fact defines a read-only config. An empty default stands for none.
func fact(kind kmsg.ConfigType, name, def, doc string) Definition {
	return Definition{
		Name: name, Type: kind, Default: def, Doc: doc, ReadOnly: true, unset: def == "",
		accepts: "left alone, because it is fixed when the server starts",
		parse:   func(s string) (string, bool) { return s, false },
	}
}

func brokerTable(t ...Definition) Table {
	t = slices.Concat(t, engineFacts, Listeners)
	for _, d := range Groups {
		switch {
		case d.BrokerName == "":
			continue
		case slices.Contains(assignmentIntervals, d.Name):
			d.Name, d.BrokerName = d.BrokerName, ""
		default:
			d = fact(d.Type, d.BrokerName, d.Default, d.Doc)
		}
		t = append(t, d)
	}
	for _, d := range Topics {
		if d.BrokerName != "" {
			d.topicName, d.Name, d.BrokerName = d.Name, d.BrokerName, ""
			d.unset = coarser[d.Name] != "" || d.topicName == "flush.ms"
			t = append(t, d)
		}
	}
	return sorted(t)
}

// Broker holds the values that lie between the defaults and a topic's or a
// group's own, under their broker names. Its maps are never modified.
type Broker struct {
	// Static comes from the server's configuration.
	Static map[string]string
	// Cluster and Node are set by clients, for all brokers and for this one.
	Cluster, Node map[string]string
	// Bucket says that the server has one.
	Bucket bool
}

// StaticTopicDefaults renames topic configs for Broker.Static. One that has no
// broker name keeps its own.
func StaticTopicDefaults(topicConfigs map[string]string) map[string]string {
	static := make(map[string]string)
	for name, value := range topicConfigs {
		d, _ := Topics.Lookup(name)
		static[cmp.Or(d.BrokerName, name)] = value
	}
	return static
}

// TopicDefaults returns what b sets for every topic, under topic names.
func (b Broker) TopicDefaults() map[string]string {
	defaults := make(map[string]string)
	for _, layer := range []map[string]string{b.Static, b.Cluster, b.Node} {
		for name, value := range layer {
			if d, isBrokers := Brokers.Lookup(name); d.topicName != "" || !isBrokers {
				defaults[cmp.Or(d.topicName, name)] = value
			}
		}
	}
	return defaults
}

// GroupValues returns what clients have set for a group, itself or through b.
func (b Broker) GroupValues(own map[string]string) map[string]string {
	var merged map[string]string
	for _, name := range assignmentIntervals {
		d, _ := Groups.Lookup(name)
		if value := cmp.Or(b.Node[d.BrokerName], b.Cluster[d.BrokerName]); value != "" {
			if merged == nil {
				merged = map[string]string{}
			}
			merged[name] = d.display(value)
		}
	}
	if merged == nil {
		return own
	}
	maps.Copy(merged, own)
	return merged
}

// CheckGroup says why a group's normalized configs do not fit together with b's.
func (b Broker) CheckGroup(own map[string]string) error {
	v := make(values)
	for _, e := range b.DescribeGroup(own) {
		v[e.Name] = *e.Value
	}
	for _, kind := range []string{"consumer", "share"} {
		heartbeat, session := kind+".heartbeat.interval.ms", kind+".session.timeout.ms"
		if v.int64(heartbeat) >= v.int64(session) {
			return invalid(heartbeat, v[heartbeat], "below "+session+", which is "+v[session])
		}
	}
	return nil
}
