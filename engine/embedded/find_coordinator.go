package embedded

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

const groupCoordinator = 0

func (c *call) findCoordinator(req *kmsg.FindCoordinatorRequest) (*kmsg.FindCoordinatorResponse, error) {
	if req.CoordinatorType == groupCoordinator {
		c.ensureOffsetsTopic()
	}
	return engine.FindCoordinator(req, c.node.id, c.session.peer.Advertised), nil
}

// defaultTopic describes a topic that is created on first use.
func defaultTopic(name string) kmsg.CreateTopicsRequestTopic {
	t := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	if name == offsetsTopic {
		t.NumPartitions = 1
		for config, value := range offsetsTopicConfigs {
			t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: config, Value: &value})
		}
	}
	return t
}
