package embedded

import (
	"errors"
	"slices"
	"time"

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

	log *store.Log
	store.Slice
	err error
	// diverged is set if the client has read further in an epoch than the log goes.
	diverged *kmsg.FetchResponseTopicPartitionDivergingEpoch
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
	logs := make([]*store.Log, len(session.partitions))
	for i, p := range session.partitions {
		p.log, p.err = c.findFetched(req, p)
		logs[i] = p.log
	}
	err = c.awaitRecords(req, session.partitions, logs)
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

func (c *call) awaitRecords(req *kmsg.FetchRequest, partitions []*fetchPartition, logs []*store.Log) error {
	if c.isDiscarded() {
		return errDiscarded
	}
	if err := c.awaitDurable(logs...); err != nil {
		return err
	}
	return c.poll(req, partitions)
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

func (c *call) findFetched(req *kmsg.FetchRequest, p *fetchPartition) (*store.Log, error) {
	t, l, err := c.catalog.partition(api.ByID(req), p.topicID, p.topic, p.partition)
	p.topicFound = p.topicFound || t != nil
	switch {
	case t == nil && p.topicFound:
		return nil, kerr.UnknownTopicOrPartition
	case t != nil && c.Allows != nil && !c.Allows(kmsg.ACLOperationRead, t.Name):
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
	c.beforeReading(t)
	return l, nil
}

const (
	// maxDownloadWait is how long a fetch that has nothing else outstays its wait for evicted batches.
	maxDownloadWait = 15 * time.Second
	// downloadRetry is how often it asks for them again, in case too many downloads were under way.
	downloadRetry = 50 * time.Millisecond
)

// poll reads the partitions until the request is satisfied or its time is up. Evicted batches
// are downloaded meanwhile, so a partition that is far behind does not hold up the others.
func (c *call) poll(req *kmsg.FetchRequest, partitions []*fetchPartition) error {
	if req.MaxWaitMillis <= 0 || len(partitions) == 0 {
		c.readPartitions(req, partitions)
		if !onlyDownloading(partitions) {
			return nil
		}
	}
	wake := make(chan struct{}, 1)
	for _, p := range partitions {
		if p.log != nil {
			p.log.Watch(wake)
		}
	}
	defer func() {
		for _, p := range partitions {
			if p.log != nil {
				p.log.Unwatch(wake)
			}
		}
	}()
	wait, began := time.Duration(req.MaxWaitMillis)*time.Millisecond, time.Now()
	deadline := time.NewTimer(wait)
	defer deadline.Stop()
	for expired := false; ; {
		ready := c.readPartitions(req, partitions)
		var retry <-chan time.Time
		if onlyDownloading(partitions) && time.Since(began) < max(wait, maxDownloadWait) {
			retry = time.After(downloadRetry)
		} else if ready || expired {
			return nil
		}
		releaseSpans(partitions)
		select {
		case <-wake:
		case <-retry:
		case <-deadline.C:
			expired = true
		case <-c.ctx.Done():
			return c.ctx.Err()
		case <-c.discarded:
			return errDiscarded
		}
	}
}

// onlyDownloading reports whether all that there is to say is still on its way from the bucket.
func onlyDownloading(partitions []*fetchPartition) (downloading bool) {
	for _, p := range partitions {
		if p.Span != nil || p.err != nil || p.diverged != nil {
			return false
		}
		downloading = downloading || p.Downloading
	}
	return downloading
}

// readPartitions reports whether waiting is over. The first batch found is taken
// whatever its size, so that no record can block its consumer (KIP-74).
func (c *call) readPartitions(req *kmsg.FetchRequest, partitions []*fetchPartition) (ready bool) {
	total, unread, limit := 0, 0, min(int(req.MaxBytes), maxFetchBytes)
	for _, p := range partitions {
		p.Slice, p.diverged = store.Slice{}, p.divergence()
		if p.diverged != nil {
			p.Bounds, p.err = p.log.Bounds()
		} else if p.log != nil {
			p.Slice, p.err = p.log.Read(store.Query{
				Offset: p.offset, MaxBytes: max(min(int(p.maxBytes), limit-total), 0),
				AtLeastOne: total == 0, Committed: req.IsolationLevel == 1, SkipEmpty: req.Version == kafkaGoFetch, NoWait: true,
			})
		}
		if p.Span != nil && (!p.Span.IsBridge() || !c.session.bridged) {
			total += p.Span.Len()
		}
		// As in Kafka, the others are still waited for, or a consumer that has lost one topic would spin.
		if p.log == nil && slices.Contains(refusedUnread, codeOf(p.err)) {
			unread++
			continue
		}
		ready = ready || p.err != nil || p.diverged != nil || p.More
	}
	return ready || unread == len(partitions) || total >= min(int(req.MinBytes), limit)
}

func (p *fetchPartition) divergence() *kmsg.FetchResponseTopicPartitionDivergingEpoch {
	if p.log == nil || p.lastFetchedEpoch < 0 {
		return nil
	}
	epoch, end := p.log.EpochEnd(p.lastFetchedEpoch)
	if p.offset <= end {
		return nil
	}
	return &kmsg.FetchResponseTopicPartitionDivergingEpoch{Epoch: epoch, EndOffset: end}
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
