package upstream

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

const (
	// spreadWait bounds the wait for every broker to learn of a change.
	spreadWait = 5 * time.Second
	// ownReplicas is the least that the gateway's topics get, if there are as many
	// brokers. A cluster's default is often 1, and then one broker's death would stop every gateway.
	ownReplicas = 3
)

var noAssignments = "replicas cannot be placed through a gateway, which shows the cluster as one broker; leave the assignment out"

func (c *call) createTopics(req *kmsg.CreateTopicsRequest) (*kmsg.CreateTopicsResponse, error) {
	sent := *req
	var refused []kmsg.CreateTopicsResponseTopic
	sent.Topics, refused = sift(req.Topics, func(t kmsg.CreateTopicsRequestTopic) bool { return len(t.ReplicaAssignment) == 0 },
		func(t kmsg.CreateTopicsRequestTopic) kmsg.CreateTopicsResponseTopic {
			return kmsg.CreateTopicsResponseTopic{
				Topic: t.Topic, ErrorCode: kerr.InvalidReplicaAssignment.Code, ErrorMessage: &noAssignments, NumPartitions: -1, ReplicationFactor: -1,
			}
		})
	for i, t := range sent.Topics {
		if t.ReplicationFactor == -1 && strings.HasPrefix(t.Topic, engine.ReservedPrefix) {
			sent.Topics[i].ReplicationFactor = max(c.defaultReplicas(sent, t), int16(min(len(c.brokers.live()), ownReplicas)))
		}
	}
	resp, err := command[*kmsg.CreateTopicsResponse](c, &sent)
	if err != nil {
		return nil, err
	}
	created := map[string]int{}
	for _, t := range resp.Topics {
		if !req.ValidateOnly && (t.ErrorCode == 0 || t.ErrorCode == kerr.TopicAlreadyExists.Code) {
			created[t.Topic] = 1
		}
	}
	c.awaitSpread(created)
	resp.Topics = append(resp.Topics, refused...)
	return resp, nil
}

// defaultReplicas asks how many replicas the cluster would give t. It returns 0 or less if it does not say.
func (c *call) defaultReplicas(req kmsg.CreateTopicsRequest, t kmsg.CreateTopicsRequestTopic) int16 {
	req.Topics, req.ValidateOnly = []kmsg.CreateTopicsRequestTopic{t}, true
	if resp, err := command[*kmsg.CreateTopicsResponse](c, &req); err == nil && len(resp.Topics) == 1 {
		return resp.Topics[0].ReplicationFactor
	}
	return 0
}

func (c *call) createPartitions(req *kmsg.CreatePartitionsRequest) (*kmsg.CreatePartitionsResponse, error) {
	sent := *req
	var refused []kmsg.CreatePartitionsResponseTopic
	sent.Topics, refused = sift(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) bool { return len(t.Assignment) == 0 },
		func(t kmsg.CreatePartitionsRequestTopic) kmsg.CreatePartitionsResponseTopic {
			return kmsg.CreatePartitionsResponseTopic{Topic: t.Topic, ErrorCode: kerr.InvalidReplicaAssignment.Code, ErrorMessage: &noAssignments}
		})
	resp, err := command[*kmsg.CreatePartitionsResponse](c, &sent)
	if err != nil {
		return nil, err
	}
	counts, grown := map[string]int{}, map[string]int{}
	for _, t := range sent.Topics {
		counts[t.Topic] = int(t.Count)
	}
	for _, t := range resp.Topics {
		if !req.ValidateOnly && t.ErrorCode == 0 {
			grown[t.Topic] = counts[t.Topic]
		}
	}
	c.awaitSpread(grown)
	resp.Topics = append(resp.Topics, refused...)
	return resp, nil
}

func (c *call) deleteTopics(req *kmsg.DeleteTopicsRequest) (*kmsg.DeleteTopicsResponse, error) {
	resp, err := command[*kmsg.DeleteTopicsResponse](c, req)
	if err != nil {
		return nil, err
	}
	deleted := map[string]int{}
	for _, t := range resp.Topics {
		if t.ErrorCode == 0 && t.Topic != nil {
			deleted[*t.Topic] = 0
		}
	}
	c.awaitSpread(deleted)
	return resp, nil
}

// awaitSpread waits until every broker shows each topic with at least that many
// partitions, or not at all if that is 0. A client that sees one broker expects
// its next request to find what it has just done.
func (c *call) awaitSpread(partitions map[string]int) {
	if len(partitions) == 0 {
		return
	}
	defer c.routes.namesChanged()
	var topics []kmsg.MetadataRequestTopic
	for name := range partitions {
		topics = append(topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	lags := func(t kmsg.MetadataResponseTopic) bool {
		want := partitions[deref(t.Topic)]
		return t.ErrorCode != kerr.TopicAuthorizationFailed.Code && (len(t.Partitions) < want || want == 0 && t.ErrorCode == 0)
	}
	ctx, cancel := context.WithTimeout(c.session.waiting, spreadWait)
	defer cancel()
	inParallel(c.brokers.live(), func(_ int, b *broker) {
		for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
			resp, err := b.metadata(ctx, topics)
			if err == nil && !slices.ContainsFunc(resp.Topics, lags) {
				c.routes.learn(resp)
				return
			}
			if err != nil || !sleep(ctx, pause) {
				return
			}
		}
	})
}
