package console

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/typed"
)

// topicRights says which buttons a topic's page has.
func topicRights(r *http.Request, v Viewer) (any, error) {
	may := func(op kmsg.ACLOperation) bool {
		return v.May(op, kmsg.ACLResourceTypeTopic, r.URL.Query().Get("name"))
	}
	return map[string]bool{
		"write":     may(kmsg.ACLOperationWrite),
		"configure": may(kmsg.ACLOperationAlterConfigs),
		"delete":    may(kmsg.ACLOperationDelete) || v.May(kmsg.ACLOperationDelete, kmsg.ACLResourceTypeCluster, ""),
	}, nil
}

type newTopic struct {
	Name string `json:"name"`
	// These two are 0 for the server's defaults.
	Partitions int32              `json:"partitions"`
	Replicas   int16              `json:"replicas"`
	Configs    map[string]*string `json:"configs"`
}

// createTopic answers with the topic as the server has understood it.
func createTopic(r *http.Request, v Viewer, t newTopic) (any, error) {
	if err := parseConfigs(t.Configs); err != nil {
		return nil, err
	}
	var created kadm.CreateTopicResponse
	err := v.WithAdmin(r.Context(), func(admin *kadm.Client) error {
		create := admin.CreateTopics
		if isPreview(r) {
			create = admin.ValidateCreateTopics
		}
		answers, err := create(r.Context(), cmp.Or(t.Partitions, -1), cmp.Or(t.Replicas, -1), t.Configs, t.Name)
		created = answers[t.Name]
		return cmp.Or(err, answers.Error())
	})
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return nil, fail(http.StatusConflict, "There is a topic %q already.", t.Name)
	}
	t.Partitions, t.Replicas = created.NumPartitions, created.ReplicationFactor
	return t, refusal(err, created.ErrMessage, "create the topic %.300q", t.Name)
}

// parseConfigs replaces values such as 7d or 1GiB by those that Kafka takes.
func parseConfigs(configs map[string]*string) error {
	for name, text := range configs {
		if text == nil {
			continue
		}
		value, err := typed.Config(name, strings.TrimSpace(*text))
		if err != nil {
			return fail(http.StatusBadRequest, "The config %v.", err)
		}
		configs[name] = &value
	}
	return nil
}

func deleteTopic(r *http.Request, admin *kadm.Client) (any, error) {
	name := r.URL.Query().Get("name")
	answers, err := admin.DeleteTopics(r.Context(), name)
	return nil, topicRefusal(cmp.Or(err, answers.Error()), answers[name].ErrMessage, "delete", name)
}

func topicRefusal(err error, reason, deed, topic string) error {
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return about(err, "topic", topic)
	}
	return refusal(err, reason, "%s the topic %.300q", deed, topic)
}
