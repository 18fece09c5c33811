package embedded

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store"
)

// acceptReplicationHint ends each refusal that Options.AcceptReplication lifts.
const acceptReplicationHint = "this server keeps one copy of each record; set topics.accept_replication = true to accept the setting all the same"

var errRepeatedTopic = engine.Errorf(kerr.InvalidRequest, "the request names this topic more than once")

// maxCreatedPartitions is how many partitions one request may ask for, as in Kafka.
const maxCreatedPartitions = 10_000

func (c *call) createTopics(req *kmsg.CreateTopicsRequest) (*kmsg.CreateTopicsResponse, error) {
	partitions, asked := 0, map[string][]kmsg.CreateTopicsRequestTopicConfig{}
	for _, t := range req.Topics {
		partitions, asked[t.Topic] = partitions+max(c.partitionsOf(&t), 0), t.Configs
	}
	var outcomes []creation
	if partitions <= maxCreatedPartitions {
		outcomes = c.create(c.session.peer.Holder(), req.Topics, req.ValidateOnly)
	} else {
		err := engine.Errorf(kerr.PolicyViolation, "one request may create %d partitions, not %d", maxCreatedPartitions, partitions)
		for _, t := range req.Topics {
			outcomes = append(outcomes, creation{store.TopicSpec{Name: t.Topic}, err})
		}
	}
	resp := kmsg.NewPtrCreateTopicsResponse()
	for _, outcome := range outcomes {
		t := kmsg.NewCreateTopicsResponseTopic()
		t.Topic, t.ErrorCode, t.ErrorMessage = outcome.Name, codeOf(outcome.err), messageOf(outcome.err)
		t.Configs = []kmsg.CreateTopicsResponseTopicConfig{}
		if outcome.err == nil {
			t.TopicID, t.NumPartitions, t.ReplicationFactor = outcome.ID, int32(outcome.Partitions), 1
			if req.Version >= 5 {
				t.Configs = c.createdConfigs(asked[t.Topic])
			}
		}
		resp.Topics = append(resp.Topics, t)
	}
	return resp, nil
}

// createdConfigs lists a new topic's configs, with each value as it was written.
func (e *Engine) createdConfigs(asked []kmsg.CreateTopicsRequestTopicConfig) (configs []kmsg.CreateTopicsResponseTopicConfig) {
	own := map[string]string{}
	for _, config := range asked {
		own[config.Name] = *config.Value // planTopic has refused a config without one.
	}
	for _, entry := range e.configs.ofBroker().DescribeTopic(own) {
		if value, ok := own[entry.Name]; ok {
			entry.Value = &value
		} else if len(entry.ConfigSynonyms) > 0 {
			entry.Value = entry.ConfigSynonyms[0].Value
		}
		configs = append(configs, kmsg.CreateTopicsResponseTopicConfig{Name: entry.Name, Value: entry.Value, Source: int8(entry.Source)})
	}
	return configs
}

func (e *Engine) partitionsOf(t *kmsg.CreateTopicsRequestTopic) int {
	switch {
	case len(t.ReplicaAssignment) > 0:
		return len(t.ReplicaAssignment)
	case t.NumPartitions == -1:
		return int(e.opts.DefaultPartitions)
	}
	return int(t.NumPartitions)
}

type creation struct {
	store.TopicSpec
	err error
}

// create makes the acceptable topics in one commit, and has an outcome for each distinct name.
func (e *Engine) create(holder limit.Holder, topics []kmsg.CreateTopicsRequestTopic, validateOnly bool) (outcomes []creation) {
	e.adminMu.Lock()
	defer e.adminMu.Unlock()
	mentions := map[string]int{}
	for _, t := range topics {
		mentions[t.Topic]++
	}
	var specs []store.TopicSpec
	taken, room := map[string]string{}, e.partitionRoomFor(holder)
	for _, t := range topics {
		if mentions[t.Topic] == 0 {
			continue
		}
		spec, err := e.planTopic(&t, taken[collisionKey(t.Topic)])
		if mentions[t.Topic] > 1 {
			err = errRepeatedTopic
		}
		needed := t.Topic == engine.StateName || isAuditTopic(t.Topic) || t.Topic == offsetsTopic && spec.Partitions == 1
		if err == nil && !needed {
			err = room.take(spec.Partitions)
		}
		mentions[t.Topic] = 0
		if err == nil {
			specs, taken[collisionKey(t.Topic)] = append(specs, spec), t.Topic
		}
		outcomes = append(outcomes, creation{spec, err})
	}
	if !validateOnly {
		err := room.put(specs)
		for i := range outcomes {
			outcomes[i].err = cmp.Or(outcomes[i].err, err)
		}
	}
	return outcomes
}

// planTopic checks one topic. rival is a colliding name that the same request creates.
func (e *Engine) planTopic(t *kmsg.CreateTopicsRequestTopic, rival string) (spec store.TopicSpec, err error) {
	spec = store.TopicSpec{ID: newID(), Name: t.Topic, Partitions: e.partitionsOf(t), Config: map[string]string{}}
	if err := kafkawire.CheckTopicName(t.Topic); err != nil {
		return spec, engine.Errorf(kerr.InvalidTopicException, "%v", err)
	}
	if t.Topic == kafkawire.MetadataTopic {
		return spec, engine.Errorf(kerr.InvalidRequest, "the name %s is reserved", t.Topic)
	}
	if existing := e.catalog.colliding(t.Topic); existing != nil {
		rival = existing.Name
	}
	if rival == t.Topic {
		return spec, engine.Errorf(kerr.TopicAlreadyExists, "topic %q already exists", t.Topic)
	} else if rival != "" {
		return spec, engine.Errorf(kerr.InvalidTopicException, "topic %q differs from %q only in '.' and '_'", t.Topic, rival)
	}
	for _, config := range t.Configs {
		if config.Value == nil {
			return spec, engine.Errorf(kerr.InvalidConfig, "config %q has no value", config.Name)
		}
		if spec.Config[config.Name], err = settings.Topics.Normalize(config.Name, *config.Value); err != nil {
			return spec, err
		}
	}
	if err := e.configs.ofBroker().CheckTopic(nil, spec.Config); err != nil {
		return spec, err
	}
	if len(t.ReplicaAssignment) > 0 {
		return spec, e.checkAssignment(t)
	}
	switch factor := t.ReplicationFactor; {
	case factor == 0 || factor < -1:
		return spec, engine.Errorf(kerr.InvalidReplicationFactor, "the replication factor must be positive, or -1 for the default, not %d", factor)
	case spec.Partitions <= 0:
		return spec, engine.Errorf(kerr.InvalidPartitions, "the partition count must be positive, or -1 for the default, not %d", t.NumPartitions)
	case factor > 1 && !e.opts.AcceptReplication:
		return spec, engine.Errorf(kerr.InvalidReplicationFactor, "replication factor %d is refused: %s", factor, acceptReplicationHint)
	}
	return spec, nil
}

func (e *Engine) checkAssignment(t *kmsg.CreateTopicsRequestTopic) error {
	if t.ReplicationFactor != -1 || t.NumPartitions != -1 {
		return engine.Errorf(kerr.InvalidRequest, "with a replica assignment, the partition count and replication factor must be -1")
	}
	seen := make([]bool, len(t.ReplicaAssignment))
	for _, a := range t.ReplicaAssignment {
		if a.Partition < 0 || int(a.Partition) >= len(seen) || seen[a.Partition] {
			return engine.Errorf(kerr.InvalidReplicaAssignment, "the assignment must name each partition from 0 to %d once", len(seen)-1)
		}
		seen[a.Partition] = true
		if err := e.checkReplicas(a.Replicas); err != nil {
			return err
		}
	}
	return nil
}
