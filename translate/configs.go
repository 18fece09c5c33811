package translate

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/nativewire"
)

// kafkaSpelling rewrites the words that the native protocol spells freely.
func kafkaSpelling(key, value string) string {
	if key == "cleanup.policy" || key == "compression.type" {
		value = strings.ToLower(value)
	}
	if key == "compression.type" && value == "none" {
		return "uncompressed"
	}
	return value
}

func (s *Session) alterTopicConfig(req *nativewire.AlterTopicConfig) (nativewire.Response, error) {
	if err := checkTopic(req.Topic); err != nil {
		return nil, err
	}
	changes, restored := configChanges(req.Configs)
	if err := s.checkKeys(req.Topic, restored); err != nil {
		return nil, err
	}
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: req.Topic, Configs: changes}
	return &nativewire.TopicConfigAltered{Topic: req.Topic, ChangedCount: uint64(len(req.Configs))}, s.alterConfigs(resource, aboutTopic(req.Topic))
}

func (s *Session) alterGroupConfig(req *nativewire.AlterGroupConfig) (nativewire.Response, error) {
	if err := checkGroup(nativewire.CodeInvalidGroupID, req.Group); err != nil {
		return nil, err
	}
	changes, _ := configChanges(req.Configs)
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: req.Group, Configs: changes}
	return &nativewire.Ok{}, s.alterConfigs(resource, aboutGroup(req.Group))
}

// configChanges also returns the keys that go back to their defaults.
func configChanges(entries []nativewire.TopicConfigEntry) (changes []kmsg.IncrementalAlterConfigsRequestResourceConfig, restored []string) {
	seen := map[string]bool{}
	for _, entry := range slices.Backward(entries) { // The last entry for a key wins.
		if seen[entry.Key] {
			continue
		}
		seen[entry.Key] = true
		config := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: entry.Key, Op: kmsg.IncrementalAlterConfigOpDelete}
		if entry.Value.Valid {
			config.Op, config.Value = kmsg.IncrementalAlterConfigOpSet, new(kafkaSpelling(entry.Key, entry.Value.Value))
		} else {
			restored = append(restored, entry.Key)
		}
		changes = append(changes, config)
	}
	return changes, restored
}

func (s *Session) alterConfigs(resource kmsg.IncrementalAlterConfigsRequestResource, subject string) error {
	req := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
	_, err := call(&s.caller, req, func(resp *kmsg.IncrementalAlterConfigsResponse) error {
		for _, r := range resp.Resources {
			return kafkaError(r.ErrorCode, r.ErrorMessage, subject)
		}
		return engine.ErrUnanswered
	})
	return recode(err, kerr.InvalidRequest, nativewire.CodeInvalidConfig)
}

// checkKeys refuses unknown keys, which Kafka lets a client delete.
func (s *Session) checkKeys(topic string, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	described, err := s.configs([]string{topic})
	if err != nil {
		return err
	}
	for _, r := range described {
		if r.ErrorCode != 0 {
			return kafkaError(r.ErrorCode, r.ErrorMessage, aboutTopic(topic))
		}
		for _, key := range keys {
			if !slices.ContainsFunc(r.Configs, func(c kmsg.DescribeConfigsResponseResourceConfig) bool { return c.Name == key }) {
				return fail(nativewire.CodeInvalidConfig, "%.100q is not a topic setting", key)
			}
		}
	}
	return nil
}

func (s *Session) configs(topics []string) ([]kmsg.DescribeConfigsResponseResource, error) {
	req := &kmsg.DescribeConfigsRequest{IncludeSynonyms: true}
	for _, topic := range topics {
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic})
	}
	resp, err := call(&s.caller, req, func(*kmsg.DescribeConfigsResponse) error { return nil })
	if err != nil {
		return nil, err
	}
	return resp.Resources, nil
}

func (s *Session) describeTopicConfigs(req *nativewire.DescribeTopicConfigs) (nativewire.Response, error) {
	resp := &nativewire.TopicConfigsDescribed{}
	names := slices.DeleteFunc(slices.Clone(req.Topics), func(name string) bool { return checkTopic(name) != nil })
	if len(req.Topics) == 0 {
		topics, err := s.existing(nil)
		if err != nil {
			return nil, err
		}
		for _, t := range topics {
			names = append(names, *t.Topic)
		}
	}
	if len(names) == 0 {
		return resp, nil
	}
	slices.Sort(names)
	described, err := s.configs(slices.Compact(names))
	for _, r := range described {
		err := kafkaError(r.ErrorCode, r.ErrorMessage, aboutTopic(r.ResourceName))
		if is(err, kerr.UnknownTopicOrPartition) || len(req.Topics) == 0 && is(err, kerr.TopicAuthorizationFailed) {
			continue
		}
		if err != nil {
			return nil, err
		}
		values := map[string]nativewire.TopicConfigValue{}
		for _, c := range r.Configs {
			if c.Value != nil {
				values[c.Name] = nativewire.TopicConfigValue{Value: *c.Value, IsDefault: equalsDefault(c)}
			}
		}
		resp.Configs = append(resp.Configs, nativewire.TopicConfigDescription{Topic: r.ResourceName, Configs: values})
	}
	return resp, err
}

// unlistedDefaults covers the settings whose broker defaults are in hours, and
// so are missing from their synonyms or not comparable with them.
var unlistedDefaults = map[string]string{"retention.ms": "604800000", "segment.ms": "604800000"}

// equalsDefault reports whether restoring a setting would leave its value as it is.
func equalsDefault(c kmsg.DescribeConfigsResponseResourceConfig) bool {
	if c.Source != kmsg.ConfigSourceDynamicTopicConfig {
		return true
	}
	fallback, unlisted := unlistedDefaults[c.Name]
	for _, s := range c.ConfigSynonyms {
		if s.Source != kmsg.ConfigSourceDynamicTopicConfig && s.Value != nil && (!unlisted || strings.HasSuffix(s.Name, ".ms")) {
			return *s.Value == *c.Value
		}
	}
	return unlisted && *c.Value == fallback
}
