package embedded

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/store"
)

func (c *call) createPartitions(req *kmsg.CreatePartitionsRequest) (*kmsg.CreatePartitionsResponse, error) {
	mentions := map[string]int{}
	for _, t := range req.Topics {
		mentions[t.Topic]++
	}
	c.adminMu.Lock()
	defer c.adminMu.Unlock()
	var outcomes []creation
	var specs []store.TopicSpec
	room := c.partitionRoomFor(c.session.peer.Holder())
	for _, rt := range req.Topics {
		if mentions[rt.Topic] == 0 {
			continue
		}
		t := c.catalog.named(rt.Topic)
		err := c.checkGrowth(t, &rt)
		if mentions[rt.Topic] > 1 {
			err = errRepeatedTopic
		}
		mentions[rt.Topic] = 0
		if err == nil {
			err = room.take(int(rt.Count) - len(t.Logs))
		}
		if err == nil {
			specs = append(specs, store.TopicSpec{ID: t.ID, Name: t.Name, Partitions: int(rt.Count), Config: t.Config})
		}
		outcomes = append(outcomes, creation{store.TopicSpec{Name: rt.Topic}, err})
	}
	var commitErr error
	if !req.ValidateOnly {
		commitErr = room.put(specs)
	}
	resp := kmsg.NewPtrCreatePartitionsResponse()
	for _, outcome := range outcomes {
		err := cmp.Or(outcome.err, commitErr)
		resp.Topics = append(resp.Topics, kmsg.CreatePartitionsResponseTopic{Topic: outcome.Name, ErrorCode: codeOf(err), ErrorMessage: messageOf(err)})
	}
	return resp, nil
}

func (e *Engine) checkGrowth(t *topic, rt *kmsg.CreatePartitionsRequestTopic) error {
	if t == nil {
		return kerr.UnknownTopicOrPartition
	}
	more := int(rt.Count) - len(t.Logs)
	if more <= 0 {
		return engine.Errorf(kerr.InvalidPartitions, "the topic has %d partitions, and the new count must be higher, not %d", len(t.Logs), rt.Count)
	}
	if rt.Assignment != nil && len(rt.Assignment) != more {
		return engine.Errorf(kerr.InvalidReplicaAssignment, "%d new partitions need as many assignments, not %d", more, len(rt.Assignment))
	}
	for _, a := range rt.Assignment {
		if err := e.checkReplicas(a.Replicas); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) checkReplicas(replicas []int32) error {
	if !slices.Equal(replicas, e.node.alone) {
		return engine.Errorf(kerr.InvalidReplicaAssignment, "a partition's replicas must be %v, the only broker", e.node.alone)
	}
	return nil
}
