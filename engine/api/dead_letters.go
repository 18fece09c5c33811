package api

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// DeadLetterConfig is the group config whose value is a topic's name (KIP-1191).
const DeadLetterConfig = "errors.deadletterqueue.topic.name"

// DeadLetterTopics visits the values of DeadLetterConfig that a request sets or a reply
// describes. Each points into the message, and comes with the index of its resource.
func DeadLetterTopics(message any, visit func(resource int, value *string)) {
	found := func(resource int, kind kmsg.ConfigResourceType, name string, value *string) {
		if kind == kmsg.ConfigResourceTypeGroupConfig && name == DeadLetterConfig && value != nil {
			visit(resource, value)
		}
	}
	switch m := message.(type) {
	case *kmsg.AlterConfigsRequest:
		for i, r := range m.Resources {
			for _, c := range r.Configs {
				found(i, r.ResourceType, c.Name, c.Value)
			}
		}
	case *kmsg.IncrementalAlterConfigsRequest:
		for i, r := range m.Resources {
			for _, c := range r.Configs {
				if c.Op != kmsg.IncrementalAlterConfigOpDelete {
					found(i, r.ResourceType, c.Name, c.Value)
				}
			}
		}
	case *kmsg.DescribeConfigsResponse:
		for i, r := range m.Resources {
			for _, c := range r.Configs {
				found(i, r.ResourceType, c.Name, c.Value)
				for _, synonym := range c.ConfigSynonyms {
					found(i, r.ResourceType, synonym.Name, synonym.Value)
				}
			}
		}
	}
}

// DeadLetterTopic returns the topic that a value of DeadLetterConfig names, or "" for none.
// Kafka trims a config's value. It refuses a name that starts like an internal topic's.
func DeadLetterTopic(value string) (topic string, allowed bool) {
	topic = strings.TrimSpace(strings.TrimFunc(value, func(r rune) bool { return r <= ' ' }))
	return topic, !strings.HasPrefix(topic, "__")
}
