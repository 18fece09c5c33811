package settings

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Entry is a config as DescribeConfigs reports it, with its synonyms and its
// documentation.
type Entry = kmsg.DescribeConfigsResponseResourceConfig

type synonym = kmsg.DescribeConfigsResponseResourceConfigConfigSynonym

// DescribeTopic lists every config of a topic that has set own.
func (b Broker) DescribeTopic(own map[string]string) []Entry {
	entries := b.describe(Topics, own, kmsg.ConfigSourceDynamicTopicConfig)
	b.describeTiering(entries, own)
	return entries
}

// DescribeGroup lists every config of a group that has set own.
func (b Broker) DescribeGroup(own map[string]string) []Entry {
	entries := b.describe(Groups, own, kmsg.ConfigSourceGroupConfig)
	// Kafka lists the default of a config that no broker sets under the config's own name.
	for i, d := range Groups {
		if d.BrokerName == "" {
			e := &entries[i]
			e.ConfigSynonyms = append(e.ConfigSynonyms, synonym{Name: d.Name, Value: &d.Default, Source: kmsg.ConfigSourceDefaultConfig})
		}
	}
	return entries
}

func (b Broker) describe(t Table, own map[string]string, source kmsg.ConfigSource) []Entry {
	entries := make([]Entry, len(t))
	for i, d := range t {
		var synonyms []synonym
		if value, ok := own[d.Name]; ok {
			synonyms = append(synonyms, synonym{Name: d.Name, Value: new(d.display(value)), Source: source})
		}
		entries[i] = d.entry(append(synonyms, b.synonyms(cmp.Or(d.BrokerName, d.Name))...))
	}
	return entries
}

// DescribeNode lists every config of this broker but the Listeners, which the gateway adds.
func (b Broker) DescribeNode() (entries []Entry) {
	for _, d := range Brokers {
		if _, gateways := Listeners.Lookup(d.Name); !gateways {
			entries = append(entries, d.entry(b.synonyms(d.Name)))
		}
	}
	return entries
}

// DescribeCluster lists what clients have set for all brokers, as they wrote it.
func (b Broker) DescribeCluster() (entries []Entry) {
	for _, d := range Brokers {
		if value, ok := b.Cluster[d.Name]; ok {
			e := d.entry([]synonym{{Name: d.Name, Value: &value, Source: kmsg.ConfigSourceDynamicDefaultBrokerConfig}})
			e.Value = &value
			entries = append(entries, e)
		}
	}
	return entries
}

// synonyms lists the values of a broker config, the one in force first.
func (b Broker) synonyms(name string) (list []synonym) {
	for _, layer := range []struct {
		values map[string]string
		source kmsg.ConfigSource
	}{
		{b.Node, kmsg.ConfigSourceDynamicBrokerConfig},
		{b.Cluster, kmsg.ConfigSourceDynamicDefaultBrokerConfig},
		{b.Static, kmsg.ConfigSourceStaticBrokerConfig},
	} {
		if value, ok := layer.values[name]; ok {
			list = append(list, synonym{Name: name, Value: &value, Source: layer.source})
		}
	}
	d, ok := Brokers.Lookup(name)
	if ok && d.unset && list != nil {
		d, ok = Brokers.Lookup(coarser[name])
	}
	if ok && !d.unset {
		list = append(list, synonym{Name: d.Name, Value: &d.Default, Source: kmsg.ConfigSourceDefaultConfig})
	}
	return list
}

func (d Definition) entry(synonyms []synonym) Entry {
	e := Entry{
		Name: d.Name, ReadOnly: d.ReadOnly, ConfigType: d.Type, Documentation: &d.Doc,
		Source: kmsg.ConfigSourceDefaultConfig, ConfigSynonyms: synonyms,
	}
	if len(synonyms) > 0 {
		e.Value, e.Source = new(d.display(*synonyms[0].Value)), synonyms[0].Source
	} else if !d.unset {
		e.Value = &d.Default
	}
	return e
}

// display normalizes a stored value. That of a read-only config already is.
func (d Definition) display(value string) string {
	if normal, ok := d.parse(trim(value)); ok {
		return normal
	}
	return value
}
