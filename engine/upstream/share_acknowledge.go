package upstream

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/lane"
)

// Acknowledgements go to all their leaders at once, as ShareAcknowledge, whichever request brought them.

type (
	ackTopic     = kmsg.ShareAcknowledgeRequestTopic
	ackPartition = kmsg.ShareAcknowledgeRequestTopicPartition
	ackBatch     = kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch
)

func openAcknowledged(t *ackTopic) (topicKey, *[]ackPartition) {
	return topicKey{id: t.TopicID}, &t.Partitions
}

func (c *call) shareAcknowledge(req *kmsg.ShareAcknowledgeRequest) (*kmsg.ShareAcknowledgeResponse, error) {
	key, valid := shareKeyOf(req.GroupID, req.MemberID)
	if !valid {
		return refusal[*kmsg.ShareAcknowledgeResponse](req, kerr.InvalidRequest.Code), nil
	}
	if req.ShareSessionEpoch == openingEpoch {
		return refusal[*kmsg.ShareAcknowledgeResponse](req, kerr.InvalidShareSessionEpoch.Code), nil
	}
	s, _, code := c.enterShareSession(key, req.ShareSessionEpoch)
	if code != 0 {
		return refusal[*kmsg.ShareAcknowledgeResponse](req, code), nil
	}
	defer s.mu.Unlock()
	return c.acknowledge(s, req.Topics, req.IsRenewAck, req.ShareSessionEpoch == closingEpoch), nil
}

// acknowledge merges the leaders' answers. With last it then ends the session.
func (c *call) acknowledge(s *shareSession, topics []ackTopic, renews, last bool) *kmsg.ShareAcknowledgeResponse {
	router := route(c.ctx, c.Engine, topics, openAcknowledged)
	portions := splitTopics(topics, openAcknowledged, func(key topicKey, p *ackPartition) destination {
		return router.leaderByID(key, p.Partition)
	})
	if last {
		defer s.end()
		for b := range s.leaders {
			if b.isUp() {
				portionFor(&portions, destination{broker: b})
			}
		}
	}
	leaders := make([]*leaderSession, len(portions))
	for i, p := range portions {
		if p.broker != nil {
			leaders[i] = s.leaderAt(p.broker)
		}
	}
	answers := make([]*kmsg.ShareAcknowledgeResponse, len(portions))
	inParallel(portions, func(i int, p portion[ackTopic]) {
		req := &kmsg.ShareAcknowledgeRequest{IsRenewAck: renews, Topics: cloneAcknowledgements(p.items)}
		if p.broker == nil {
			answers[i] = refuseAcknowledgements(p.items, p.code)
		} else {
			answers[i] = c.acknowledgeAt(leaders[i], req, last)
		}
	})

	resp := &kmsg.ShareAcknowledgeResponse{}
	for i, a := range answers {
		if a.ErrorCode != 0 && len(portions[i].items) > 0 {
			c.shareSessions.restart(s)
			return &kmsg.ShareAcknowledgeResponse{ErrorCode: a.ErrorCode, ErrorMessage: a.ErrorMessage}
		}
		s.lockMillis = cmp.Or(a.AcquisitionLockTimeoutMillis, s.lockMillis)
		resp.ThrottleMillis = max(resp.ThrottleMillis, a.ThrottleMillis)
		resp.Topics = append(resp.Topics, a.Topics...)
	}
	resp.AcquisitionLockTimeoutMillis = s.lockMillis
	resp.Topics = mergeTopics(resp.Topics, func(t *kmsg.ShareAcknowledgeResponseTopic) (topicKey, *[]kmsg.ShareAcknowledgeResponseTopicPartition) {
		return topicKey{id: t.TopicID}, &t.Partitions
	})
	c.rewriteLeaders(resp)
	return resp
}

// acknowledgeAt stops waiting for a leader that has hung, but leaves the exchange to go on.
func (c *call) acknowledgeAt(l *leaderSession, req *kmsg.ShareAcknowledgeRequest, last bool) *kmsg.ShareAcknowledgeResponse {
	wanted, cancel := context.WithDeadline(c.ctx, l.giveUpAt())
	defer cancel()
	from, topics := c.sender(), req.Topics
	inDoubt := func() *kmsg.ShareAcknowledgeResponse {
		return refuseAcknowledgements(topics, kerr.RequestTimedOut.Code)
	}
	answer := make(chan *kmsg.ShareAcknowledgeResponse, 1)
	lane.Go(c.opts.Logger, func() {
		resp, err := l.acknowledge(wanted, from, req, last)
		switch {
		case wasNotSent(err), err == nil && resp.ErrorCode == kerr.ShareSessionLimitReached.Code:
			answer <- refuseAcknowledgements(topics, noLeader.code)
		case err != nil:
			answer <- inDoubt()
		default:
			// Records may have been released, or a partition may have room for more to be in flight.
			l.broker.shareWaiters.wakeOne(l.share.group, partitionsOf(topics))
			answer <- resp
		}
	}, nil)
	select {
	case resp := <-answer:
		return resp
	case <-wanted.Done():
		return inDoubt()
	}
}

// rewriteLeaders makes the hints at new leaders name the one broker.
func (c *call) rewriteLeaders(resp *kmsg.ShareAcknowledgeResponse) {
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			if misrouted(p.ErrorCode) {
				c.routes.markStale(topicKey{id: t.TopicID})
			}
			hint := shownLeader(p.ErrorCode, leader{p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch})
			p.CurrentLeader = kmsg.ShareAcknowledgeResponseTopicPartitionCurrentLeader{LeaderID: hint.id, LeaderEpoch: hint.epoch}
			p.UnknownTags = kmsg.Tags{}
			if hint.id == engine.NodeID {
				self := c.session.peer.Advertised
				resp.NodeEndpoints = []kmsg.ShareAcknowledgeResponseNodeEndpoint{{NodeID: engine.NodeID, Host: self.Host, Port: self.Port}}
			}
		}
	}
}

// shownLeader returns the hint that goes with a partition's code. Kafka leaves
// it zero unless the code is one for which clients read it.
func shownLeader(code int16, hint leader) leader {
	switch {
	case code != kerr.NotLeaderForPartition.Code && code != kerr.FencedLeaderEpoch.Code:
		return leader{}
	case hint.id < 0 || hint.epoch < 0:
		return leader{-1, -1}
	}
	return leader{engine.NodeID, hint.epoch}
}

func refuseAcknowledgements(topics []ackTopic, code int16) *kmsg.ShareAcknowledgeResponse {
	refuse := func(p ackPartition) kmsg.ShareAcknowledgeResponseTopicPartition {
		answer := kmsg.ShareAcknowledgeResponseTopicPartition{Partition: p.Partition, ErrorCode: code}
		answer.CurrentLeader.LeaderID, answer.CurrentLeader.LeaderEpoch = -1, -1
		return answer
	}
	return &kmsg.ShareAcknowledgeResponse{Topics: mapped(topics, func(t ackTopic) kmsg.ShareAcknowledgeResponseTopic {
		return kmsg.ShareAcknowledgeResponseTopic{TopicID: t.TopicID, Partitions: mapped(t.Partitions, refuse)}
	})}
}

// cloneAcknowledgements makes a copy that can outlive the client's request.
func cloneAcknowledgements(topics []ackTopic) []ackTopic {
	cloneBatch := func(b ackBatch) ackBatch {
		return ackBatch{FirstOffset: b.FirstOffset, LastOffset: b.LastOffset, AcknowledgeTypes: slices.Clone(b.AcknowledgeTypes)}
	}
	clonePartition := func(p ackPartition) ackPartition {
		return ackPartition{Partition: p.Partition, AcknowledgementBatches: mapped(p.AcknowledgementBatches, cloneBatch)}
	}
	return mapped(topics, func(t ackTopic) ackTopic {
		return ackTopic{TopicID: t.TopicID, Partitions: mapped(t.Partitions, clonePartition)}
	})
}

// acknowledgementsIn returns those that a ShareFetch carries.
func acknowledgementsIn(req *kmsg.ShareFetchRequest) (topics []ackTopic) {
	for _, t := range req.Topics {
		topic := ackTopic{TopicID: t.TopicID}
		for _, p := range t.Partitions {
			batches := mapped(p.AcknowledgementBatches, func(b kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch) ackBatch { return ackBatch(b) })
			if len(batches) > 0 {
				topic.Partitions = append(topic.Partitions, ackPartition{Partition: p.Partition, AcknowledgementBatches: batches})
			}
		}
		if len(topic.Partitions) > 0 {
			topics = append(topics, topic)
		}
	}
	return topics
}

func partitionsOf(topics []ackTopic) map[partitionKey]bool {
	keys := map[partitionKey]bool{}
	for _, t := range topics {
		for _, p := range t.Partitions {
			keys[partitionKey{topicKey{id: t.TopicID}, p.Partition}] = true
		}
	}
	return keys
}
