package upstream

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// This file checks a ShareFetch, has its acknowledgements sent, and builds its reply.
// share_acquire.go asks the leaders for records, and share_receive.go takes in their answers.

// shareGather is one client's ShareFetch, being put together.
type shareGather struct {
	*call
	share *shareSession
	req   *kmsg.ShareFetchRequest
	resp  *kmsg.ShareFetchResponse
	// answers holds the partitions that the reply lists.
	answers map[partitionKey]*kmsg.ShareFetchResponseTopicPartition
	// targets are the leaders, in the order in which they are asked.
	targets []*shareTarget
	// deadline is when to answer without records, and giveUp when to answer even though a poll is out.
	deadline, giveUp time.Time
	// done says that the reply has one leader's records, or an error at its top.
	done bool
}

func (c *call) shareFetch(req *kmsg.ShareFetchRequest) (*kmsg.ShareFetchResponse, error) {
	deadline := time.Now().Add(millis(req.MaxWaitMillis))
	acks := acknowledgementsIn(req)
	key, valid := shareKeyOf(req.GroupID, req.MemberID)
	asksForRecords := req.MaxBytes != 0 || req.MinBytes != 0 || req.MaxRecords != 0 || req.MaxWaitMillis != 0
	if !valid || req.IsRenewAck && asksForRecords || req.ShareSessionEpoch == openingEpoch && len(acks) > 0 {
		return refusal[*kmsg.ShareFetchResponse](req, kerr.InvalidRequest.Code), nil
	}
	s, waiting, code := c.enterShareSession(key, req.ShareSessionEpoch)
	if code != 0 {
		return refusal[*kmsg.ShareFetchResponse](req, code), nil
	}
	defer s.mu.Unlock()
	g := &shareGather{
		call: c, share: s, req: req, resp: &kmsg.ShareFetchResponse{}, deadline: deadline, giveUp: deadline.Add(leaderPatience),
		answers: map[partitionKey]*kmsg.ShareFetchResponseTopicPartition{},
	}
	if req.MaxRecords > 0 {
		s.lastFetch.Store(nil)
		defer func() { s.lastFetch.Store(new(time.Now())) }()
	}
	last := req.ShareSessionEpoch == closingEpoch
	if !last {
		g.updatePartitions()
	}
	if !g.done && (last || len(acks) > 0) {
		g.placeAcknowledged(c.acknowledge(s, acks, req.IsRenewAck, last))
	}
	if !g.done && !last && !req.IsRenewAck {
		g.layOut(waiting)
		if err := g.acquire(waiting); err != nil {
			return nil, err
		}
	}
	return g.reply(), nil
}

// updatePartitions changes the session's. Each leader hears of that with its next poll.
func (g *shareGather) updatePartitions() {
	partitions, opens := g.share.partitions, g.req.ShareSessionEpoch == openingEpoch
	if opens {
		partitions = map[partitionKey]bool{}
	}
	for _, t := range g.req.Topics {
		for _, p := range t.Partitions {
			partitions[partitionKey{topicKey{id: t.TopicID}, p.Partition}] = true
		}
	}
	if !opens && len(g.req.ForgottenTopicsData) > 0 {
		for _, t := range g.req.ForgottenTopicsData {
			for _, number := range t.Partitions {
				delete(partitions, partitionKey{topicKey{id: t.TopicID}, number})
			}
		}
		partitions = maps.Collect(maps.All(partitions)) // A map does not shrink.
	}
	g.share.partitions = partitions
	if !g.shareSessions.resize(g.share, len(partitions)) {
		g.share.partitions = map[partitionKey]bool{}
		g.fail(kerr.ShareSessionLimitReached.Code, new("the share sessions of this connection have too many partitions"))
	}
}

// fail answers with an error at the top, after which the client opens its session again.
func (g *shareGather) fail(code int16, message *string) {
	g.resp.ErrorCode, g.resp.ErrorMessage, g.done = code, message, true
	g.shareSessions.restart(g.share)
}

// answer finds or adds a partition of the reply.
func (g *shareGather) answer(key partitionKey) *kmsg.ShareFetchResponseTopicPartition {
	if g.answers[key] == nil {
		g.answers[key] = &kmsg.ShareFetchResponseTopicPartition{Partition: key.partition, Records: []byte{}}
	}
	return g.answers[key]
}

func (g *shareGather) placeAcknowledged(acknowledged *kmsg.ShareAcknowledgeResponse) {
	if acknowledged.ErrorCode != 0 {
		g.fail(acknowledged.ErrorCode, acknowledged.ErrorMessage)
	}
	g.noteThrottle(acknowledged.ThrottleMillis)
	for _, t := range acknowledged.Topics {
		for _, p := range t.Partitions {
			a := g.answer(partitionKey{topicKey{id: t.TopicID}, p.Partition})
			a.AcknowledgeErrorCode, a.AcknowledgeErrorMessage = p.ErrorCode, p.ErrorMessage
		}
	}
}

func (g *shareGather) noteThrottle(ms int32) {
	if ms > 0 {
		g.resp.ThrottleMillis = max(g.resp.ThrottleMillis, ms)
		g.answerWithin(0)
	}
}

// answerWithin brings the deadline forward.
func (g *shareGather) answerWithin(d time.Duration) {
	g.deadline = earlier(g.deadline, time.Now().Add(d))
}

// layOut deals the session's partitions out to their leaders, and refuses those that have none.
func (g *shareGather) layOut(ctx context.Context) {
	keys := slices.Collect(maps.Keys(g.share.partitions))
	router := route(ctx, g.Engine, keys, func(key *partitionKey) (topicKey, *[]int32) { return key.topicKey, nil })
	byBroker, mayWait := map[*broker]*shareTarget{}, false
	for _, key := range keys {
		to := router.leaderByID(key.topicKey, key.partition)
		if known, _ := g.routes.find(key.topicKey); known != nil && !g.mayRead(known.name) {
			to = destination{code: kerr.TopicAuthorizationFailed.Code}
		}
		mayWait = mayWait || to.broker != nil || to == noLeader
		if to.broker == nil {
			g.refuse(key, to.code, nil, leader{-1, -1})
			continue
		}
		if byBroker[to.broker] == nil {
			byBroker[to.broker] = &shareTarget{leaderSession: g.share.leaderAt(to.broker), wanted: map[partitionKey]bool{}}
		}
		byBroker[to.broker].wanted[key] = true
	}
	if !mayWait {
		g.answerWithin(0)
	}
	// The leader that last gave records comes last, so that a busy one starves no other.
	place := func(t *shareTarget) uint32 { return uint32(t.broker.id - g.share.lastLeader - 1) }
	g.targets = slices.SortedFunc(maps.Values(byBroker), func(a, b *shareTarget) int { return cmp.Compare(place(a), place(b)) })
}

func (g *shareGather) mayRead(topic string) bool {
	return g.Allows == nil || g.Allows(kmsg.ACLOperationRead, topic)
}

// refuse gives a partition an error. The next fetch looks for its leader again, so that must come soon.
func (g *shareGather) refuse(key partitionKey, code int16, message *string, hint leader) {
	a := g.answer(key)
	a.ErrorCode, a.ErrorMessage = code, message
	hint = shownLeader(code, hint)
	a.CurrentLeader.LeaderID, a.CurrentLeader.LeaderEpoch = hint.id, hint.epoch
	if misrouted(code) {
		g.routes.markStale(key.topicKey)
	}
	if code == noLeader.code {
		g.answerWithin(failurePause)
	}
}

func (g *shareGather) reply() *kmsg.ShareFetchResponse {
	resp := g.resp
	if resp.ErrorCode != 0 {
		return resp
	}
	resp.AcquisitionLockTimeoutMillis = g.share.lockMillis
	for _, key := range slices.SortedFunc(maps.Keys(g.answers), compareByID) {
		if n := len(resp.Topics); n == 0 || resp.Topics[n-1].TopicID != key.id {
			resp.Topics = append(resp.Topics, kmsg.ShareFetchResponseTopic{TopicID: key.id})
		}
		topic, a := &resp.Topics[len(resp.Topics)-1], g.answers[key]
		topic.Partitions = append(topic.Partitions, *a)
		if a.CurrentLeader.LeaderID == engine.NodeID {
			self := g.session.peer.Advertised
			resp.NodeEndpoints = []kmsg.ShareFetchResponseNodeEndpoint{{NodeID: engine.NodeID, Host: self.Host, Port: self.Port}}
		}
	}
	return resp
}

func compareByID(a, b partitionKey) int {
	return cmp.Or(slices.Compare(a.id[:], b.id[:]), cmp.Compare(a.partition, b.partition))
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
