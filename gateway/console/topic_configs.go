package console

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type topicConfig struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// IsSet is false for a default.
	IsSet bool `json:"isSet"`
}

// listTopicConfigs has those that the topic sets first.
func listTopicConfigs(r *http.Request, admin *kadm.Client) (any, error) {
	name := r.URL.Query().Get("name")
	described, err := admin.DescribeTopicConfigs(r.Context(), name)
	found, missing := described.On(name, nil)
	err = cmp.Or(err, missing, found.Err)
	if err != nil {
		return nil, topicRefusal(err, found.ErrMessage, "see the configs of", name)
	}
	slices.SortFunc(found.Configs, func(a, b kadm.Config) int { return cmp.Compare(a.Key, b.Key) })
	var set, defaults []topicConfig
	for _, c := range found.Configs {
		if c.Source == kmsg.ConfigSourceDynamicTopicConfig {
			set = append(set, topicConfig{c.Key, c.MaybeValue(), true})
		} else {
			defaults = append(defaults, topicConfig{c.Key, c.MaybeValue(), false})
		}
	}
	return pageOf(r, append(set, defaults...), func(c topicConfig) string { return c.Name }), nil
}

// alterTopicConfigs takes null for a return to the default, and answers with the values as Kafka takes them.
func alterTopicConfigs(r *http.Request, v Viewer, configs map[string]*string) (any, error) {
	if err := parseConfigs(configs); err != nil {
		return nil, err
	}
	var changes []kadm.AlterConfig
	for name, value := range configs {
		change := kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: value}
		if value == nil {
			change.Op = kadm.DeleteConfig
		}
		changes = append(changes, change)
	}
	topic := r.URL.Query().Get("name")
	return configs, v.WithAdmin(r.Context(), func(admin *kadm.Client) error {
		alter := admin.AlterTopicConfigs
		if isPreview(r) {
			alter = admin.ValidateAlterTopicConfigs
		}
		answers, err := alter(r.Context(), changes, topic)
		altered, missing := answers.On(topic, nil)
		return topicRefusal(cmp.Or(err, missing, altered.Err), altered.ErrMessage, "configure", topic)
	})
}
