package statefile

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	configs "github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/internal/typed"
	"github.com/sluice/sluice/kafkawire"
)

type topic struct {
	entry
	// partitions and replicas are 0 where the file leaves them to the server.
	partitions, replicas         int32
	partitionsLine, replicasLine int
	// configs has only those that are set on the topic.
	configs settings
	seed    *seed

	// The rest is for a topic on the server. defaults has the values that hold where configs has none.
	defaults map[string]string
	internal bool
	// hidden is why the caller may not see its configs.
	hidden error
}

const offsetsTopic = "__consumer_offsets"

func readTopic(t *table) {
	prefix, short := t.prefix(), t.requiredText("name")
	read := &topic{
		entry:      entry{t.fullName(prefix, short), t.line()},
		partitions: t.count("partitions", math.MaxInt32), partitionsLine: t.lineOf("partitions"),
		replicas: t.count("replication_factor", math.MaxInt16), replicasLine: t.lineOf("replication_factor"),
		configs: t.settings("config", configValue), seed: readSeed(t, prefix),
	}
	if short == "" {
		return
	}
	if err := kafkawire.CheckTopicName(read.name); err != nil {
		t.fail("name", "%w", err)
	} else if short == offsetsTopic {
		t.fail("name", "%s is the server's own topic", short)
	}
	addOnce(t, "topic", t.file.topics, read)
}

// configValue spells a value as the server will describe it. What the embedded
// engine refuses is left as it is, since a cluster may take it.
func configValue(name, value string) (string, error) {
	value, err := typed.Config(name, value)
	if normal, invalid := configs.Topics.Normalize(name, value); invalid == nil {
		return normal, err
	}
	return value, err
}

func (s *snapshot) loadTopics(ctx context.Context, wanted func(string) bool) error {
	listed, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, s.Kafka)
	if err != nil {
		return err
	}
	var names []string
	for _, m := range listed.Topics {
		t := &topic{entry: entry{name: *m.Topic}, partitions: int32(len(m.Partitions)), configs: settings{}, defaults: map[string]string{}}
		// To an outsider, a tenant's offsets look like an ordinary topic.
		t.internal = m.IsInternal || t.name == tenantOf(s.tenantsByPrefix, t.name).namePrefix()+offsetsTopic
		for _, partition := range m.Partitions {
			// A partition that is being moved has more for a while.
			if replicas := int32(len(partition.Replicas)); t.replicas == 0 || replicas < t.replicas {
				t.replicas = replicas
			}
		}
		s.topics[t.name] = t
		if !t.internal && wanted(t.name) {
			names = append(names, t.name)
		}
	}
	found, err := s.describe(ctx, kmsg.ConfigResourceTypeTopic, names)
	for _, d := range found {
		t, refused := s.topics[d.ResourceName], refusalOf(d.ErrorCode, d.ErrorMessage)
		switch {
		case errors.Is(refused, kerr.UnknownTopicOrPartition):
			delete(s.topics, d.ResourceName) // It has just been deleted.
		case isDenied(refused):
			t.hidden = refused
		case refused != nil:
			return fmt.Errorf("%s: %w", d.ResourceName, refused)
		default:
			t.takeConfigs(d.Configs)
		}
	}
	return err
}

func (t *topic) takeConfigs(all []kmsg.DescribeConfigsResponseResourceConfig) {
	for _, c := range all {
		if c.Value == nil {
			continue
		}
		if c.Source != kmsg.ConfigSourceDynamicTopicConfig {
			t.defaults[c.Name] = *c.Value
			continue
		}
		value, _ := configValue(c.Name, *c.Value)
		t.configs[c.Name] = setting{value: value}
		// The next synonym is the server's value, unless it counts in hours or minutes.
		if len(c.ConfigSynonyms) > 1 && c.ConfigSynonyms[1].Value != nil && filepath.Ext(c.ConfigSynonyms[1].Name) == filepath.Ext(c.Name) {
			t.defaults[c.Name] = *c.ConfigSynonyms[1].Value
		}
	}
}
