package embedded

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store"
)

const (
	// maxFetchBytes caps a reply whatever the client asks for, as in Kafka.
	maxFetchBytes = 55 << 20
	// Up to these sizes, for one partition and for the reply, copying batches
	// into the reply costs less than a sendfile of their own.
	inlinePartitionBytes = 32 << 10
	inlineReplyBytes     = 256 << 10

	// kafkaGoFetch is the version that kafka-go's Reader sends. Given nothing but a
	// batch without records, that reader goes back to offset 1 and repeats itself.
	kafkaGoFetch = 10
)

// fetchPartition is one partition of a fetch, and what the last read of it found.
type fetchPartition struct {
	partitionKey
	offset           int64
	maxBytes         int32
	leaderEpoch      int32
	lastFetchedEpoch int32
	// sent is what the client of a fetch session was last told.
	sent store.Bounds
	// topicFound is set once the topic has been seen to exist.
	topicFound bool
	// watched is the log that wakes the session. Its fetchSessions' lock guards it.
	watched *store.Log
	// caughtUp is the last read, if that was at the log's end.
	caughtUp caughtUp

	log *store.Log
	store.Slice
	err error
	// diverged is set if the client has read further in an epoch than the log goes.
	diverged *kmsg.FetchResponseTopicPartitionDivergingEpoch
}

// caughtUp spares a consumer of many partitions the reading of those in which nothing has happened.
type caughtUp struct {
	log     *store.Log
	version uint64
	bounds  store.Bounds
}

// partitionKey has the topic's name or its id, whichever the request's version uses.
type partitionKey struct {
	topic     string
	topicID   store.TopicID
	partition int32
}

// fetch returns whole batches only, where Kafka may end a partition with part of one.
func (c *call) fetch(req *kmsg.FetchRequest) (*kmsg.FetchResponse, error) {
	resp := kmsg.NewPtrFetchResponse()
	session, err := c.session.fetches.resolve(req)
	if err != nil {
		resp.ErrorCode = codeOf(err)
		return resp, nil
	}
	logs := c.findAllFetched(req, session.partitions)
	err = c.awaitRecords(req, session, logs)
	if errors.Is(err, errDiscarded) && c.dismissReaders(req, session.partitions) {
		err = nil
	}
	if err != nil {
		return nil, err
	}

	resp.SessionID = session.id
	c.session.bridged = slices.ContainsFunc(session.partitions, func(p *fetchPartition) bool { return p.Span != nil && p.Span.IsBridge() })
	listed, inline := session.changed(), 0
	inlineRoom, ok := c.reserveFetch(listed)
	if !ok {
		releaseSpans(listed)
		return nil, engine.ErrClosed
	}
	for _, p := range listed {
		last := len(resp.Topics) - 1
		if last < 0 || resp.Topics[last].Topic != p.topic || resp.Topics[last].TopicID != p.topicID {
			resp.Topics, last = append(resp.Topics, kmsg.FetchResponseTopic{Topic: p.topic, TopicID: p.topicID}), last+1
		}
		records := []byte{}
		if span := p.Span; span != nil {
			if n := span.Len(); c.WantSpans && (n > inlinePartitionBytes || inline+n > inlineRoom) {
				c.spans = append(c.spans, kafkawire.PartitionSpan{Topic: p.topic, TopicID: p.topicID, Partition: p.partition, Span: span})
			} else {
				records, p.err = span.Bytes()
				inline += n
				span.Release()
			}
		}
		c.noteFailure(p.err)
		resp.Topics[last].Partitions = append(resp.Topics[last].Partitions, p.answer(req, records))
		p.Slice = store.Slice{}
	}
	return resp, nil
}

func (c *call) awaitRecords(req *kmsg.FetchRequest, session *fetchSession, logs []*store.Log) error {
	if c.isDiscarded() {
		return errDiscarded
	}
	if err := c.awaitDurable(logs...); err != nil {
		return err
	}
	return c.poll(req, session)
}

// reserveFetch waits for the memory to list the partitions, and returns how many
// bytes of batches may be copied too. When memory is short, none are.
func (c *call) reserveFetch(listed []*fetchPartition) (inline int, ok bool) {
	listing := len(listed) * listedPartitionBytes
	for _, p := range listed {
		listing += len(p.Aborted) * listedProducerBytes
		if p.Span != nil && p.Span.Len() <= inlinePartitionBytes {
			inline = min(inline+p.Span.Len(), inlineReplyBytes)
		}
	}
	if c.reserve(listing+3*inline, false) {
		return inline, true
	}
	return 0, c.reserve(listing, true)
}

func releaseSpans(partitions []*fetchPartition) {
	for _, p := range partitions {
		if p.Span != nil {
			p.Span.Release()
			p.Span = nil
		}
	}
}

// fetchedTopic is what a fetch finds out once for a run of one topic's partitions.
type fetchedTopic struct {
	*topic
	denied bool
}

// findAllFetched gives each partition its log or its error, and returns the logs.
func (c *call) findAllFetched(req *kmsg.FetchRequest, partitions []*fetchPartition) []*store.Log {
	logs := make([]*store.Log, len(partitions))
	var t fetchedTopic
	for i, p := range partitions {
		if i == 0 || p.topic != partitions[i-1].topic || p.topicID != partitions[i-1].topicID {
			t.topic, _, _ = c.catalog.partition(api.ByID(req), p.topicID, p.topic, 0)
			t.denied = t.topic != nil && c.Allows != nil && !c.Allows(kmsg.ACLOperationRead, t.Name)
		}
		p.log, p.err = c.findFetched(req, t, p)
		logs[i] = p.log
	}
	return logs
}

func (c *call) findFetched(req *kmsg.FetchRequest, t fetchedTopic, p *fetchPartition) (*store.Log, error) {
	l, err := t.log(p.partition)
	p.topicFound = p.topicFound || t.topic != nil
	switch {
	case !p.topicFound && api.ByID(req):
		return nil, kerr.UnknownTopicID
	case t.denied:
		return nil, kerr.TopicAuthorizationFailed
	case err != nil:
		return nil, err
	case req.Version < 15 && req.ReplicaID >= 0 || req.Version >= 15 && req.ReplicaState.ID >= 0:
		return nil, kerr.NotLeaderForPartition // There are no followers.
	}
	if err := c.checkLeaderEpoch(max(p.leaderEpoch, -1)); err != nil {
		return nil, err
	}
	if p.lastFetchedEpoch > c.leaderEpoch() {
		return nil, kerr.OffsetOutOfRange
	}
	c.beforeReading(t.topic)
	return l, nil
}

// refusedUnread has the codes with which Kafka's list of aborted transactions is empty, not null.
var refusedUnread = []int16{kerr.UnknownTopicID.Code, kerr.UnknownTopicOrPartition.Code, kerr.TopicAuthorizationFailed.Code}

func (p *fetchPartition) answer(req *kmsg.FetchRequest, records []byte) kmsg.FetchResponseTopicPartition {
	a := kmsg.NewFetchResponseTopicPartition()
	a.Partition, a.HighWatermark, a.RecordBatches = p.partition, -1, []byte{}
	if p.err != nil {
		a.ErrorCode = codeForOldClient(codeOf(p.err), req.Version <= 5)
		if slices.Contains(refusedUnread, a.ErrorCode) {
			a.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
		}
		return a
	}
	a.HighWatermark, a.LastStableOffset, a.LogStartOffset, a.RecordBatches = p.End, p.Stable, p.Start, records
	if p.diverged != nil {
		a.DivergingEpoch = *p.diverged
	} else if req.IsolationLevel == 1 {
		a.AbortedTransactions = make([]kmsg.FetchResponseTopicPartitionAbortedTransaction, len(p.Aborted))
		for i, aborted := range p.Aborted {
			a.AbortedTransactions[i].ProducerID, a.AbortedTransactions[i].FirstOffset = aborted.ProducerID, aborted.FirstOffset
		}
	}
	return a
}
