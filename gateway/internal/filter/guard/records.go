package guard

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/kafkawire"
)

func (c check) produce(req *kmsg.ProduceRequest) {
	var whole int16
	if req.TransactionID != nil {
		whole = c.txn(write, *req.TransactionID)
	}
	kept, refused := sift(req.Topics, func(t *kmsg.ProduceRequestTopic) int16 {
		return unless(whole, func() int16 { return c.topicAt(write, produceByID, t.TopicID, t.Topic) })
	}, refuseProduce)
	if len(refused) == 0 {
		c.session.inner.Submit(c.request)
		return
	}
	finish := func(r engine.Result) {
		if resp, ok := r.Response.(*kmsg.ProduceResponse); ok {
			resp.Topics = append(resp.Topics, refused...)
		}
		if req.Acks == 0 { // A closed connection is the only signal that such a client gets.
			r.NoReply, r.Err = true, cmp.Or(r.Err, errUnheeded)
		}
		c.request.Done(r)
	}
	if len(kept) == 0 {
		finish(engine.Result{Response: req.ResponseKind()})
		return
	}
	rest := *req
	rest.Topics = kept
	c.submit(&rest, finish)
}

func refuseProduce(t *kmsg.ProduceRequestTopic, code int16) kmsg.ProduceResponseTopic {
	return kmsg.ProduceResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: each(t.Partitions, func(p kmsg.ProduceRequestTopicPartition) kmsg.ProduceResponseTopicPartition {
		refusal := kmsg.NewProduceResponseTopicPartition()
		refusal.Partition, refusal.ErrorCode, refusal.BaseOffset = p.Partition, code, -1
		return refusal
	})}
}

// fetch keeps a refused topic out of any fetch session, by declining the session:
// a client would take the topic for a part of it, and never ask again. The
// partitions already in a session are checked by the engine, through Allows.
func (c check) fetch(req *kmsg.FetchRequest) {
	var whole int16
	if req.Version < 15 && req.ReplicaID >= 0 || req.Version >= 15 && req.ReplicaState.ID >= 0 {
		if c.cluster(clusterAction) != 0 {
			whole = kerr.TopicAuthorizationFailed.Code
		}
	}
	rest := *req
	var refused []kmsg.FetchResponseTopic
	rest.Topics, refused = sift(req.Topics, func(t *kmsg.FetchRequestTopic) int16 {
		code := unless(whole, func() int16 { return c.topicAt(read, fetchByID, t.TopicID, t.Topic) })
		if code == kerr.UnknownTopicID.Code {
			return 0 // It may join a session, since the response is judged too.
		}
		return code
	}, func(t *kmsg.FetchRequestTopic, code int16) kmsg.FetchResponseTopic {
		return kmsg.FetchResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: each(t.Partitions, func(p kmsg.FetchRequestTopicPartition) kmsg.FetchResponseTopicPartition {
			return refuseFetch(p.Partition, code)
		})}
	})
	if len(refused) > 0 {
		if req.Version >= 7 && req.SessionEpoch > 0 {
			answer(c, func(resp *kmsg.FetchResponse) { resp.ErrorCode = kerr.FetchSessionIDNotFound.Code })
			return
		}
		if rest.SessionEpoch = -1; len(rest.Topics) == 0 {
			answer(c, func(resp *kmsg.FetchResponse) { resp.Topics = refused })
			return
		}
	}
	c.submit(&rest, func(r engine.Result) {
		if resp, ok := r.Response.(*kmsg.FetchResponse); ok {
			if !c.rights.Super() {
				r.Spans = c.withhold(resp, r.Spans)
			}
			resp.Topics = append(resp.Topics, refused...)
		}
		c.request.Done(r)
	})
}

// withhold takes out what the user lost the right to while the fetch waited, and
// whatever came for an id whose name is not known.
func (c check) withhold(resp *kmsg.FetchResponse, spans []kafkawire.PartitionSpan) []kafkawire.PartitionSpan {
	for _, t := range resp.Topics {
		code := c.topicAt(read, fetchByID, t.TopicID, t.Topic)
		if code == 0 {
			continue
		}
		for i, p := range t.Partitions {
			t.Partitions[i] = refuseFetch(p.Partition, code)
		}
		spans = slices.DeleteFunc(spans, func(s kafkawire.PartitionSpan) bool {
			same := s.Topic == t.Topic && s.TopicID == t.TopicID
			if same {
				go s.Release()
			}
			return same
		})
	}
	return spans
}

func refuseFetch(partition int32, code int16) kmsg.FetchResponseTopicPartition {
	p := kmsg.NewFetchResponseTopicPartition()
	p.Partition, p.ErrorCode, p.HighWatermark = partition, code, -1
	p.RecordBatches, p.AbortedTransactions = []byte{}, []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
	return p
}

func (c check) listOffsets(req *kmsg.ListOffsetsRequest) {
	kept, refused := sift(req.Topics, func(t *kmsg.ListOffsetsRequestTopic) int16 { return c.topic(describe, t.Topic) },
		func(t *kmsg.ListOffsetsRequestTopic, code int16) kmsg.ListOffsetsResponseTopic {
			return kmsg.ListOffsetsResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(p kmsg.ListOffsetsRequestTopicPartition) kmsg.ListOffsetsResponseTopicPartition {
				return kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, ErrorCode: code, Timestamp: -1, Offset: -1, LeaderEpoch: -1}
			})}
		})
	rest := *req
	rest.Topics = kept
	forwardRest(c, &rest, len(kept), len(refused), func(resp *kmsg.ListOffsetsResponse) { resp.Topics = append(resp.Topics, refused...) })
}

func (c check) offsetForLeaderEpoch(req *kmsg.OffsetForLeaderEpochRequest) {
	broker := c.rights.Cluster(clusterAction)
	kept, refused := sift(req.Topics, func(t *kmsg.OffsetForLeaderEpochRequestTopic) int16 {
		if broker {
			return c.unreserved(t.Topic)
		}
		return c.topic(describe, t.Topic)
	}, func(t *kmsg.OffsetForLeaderEpochRequestTopic, code int16) kmsg.OffsetForLeaderEpochResponseTopic {
		return kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(p kmsg.OffsetForLeaderEpochRequestTopicPartition) kmsg.OffsetForLeaderEpochResponseTopicPartition {
			return kmsg.OffsetForLeaderEpochResponseTopicPartition{Partition: p.Partition, ErrorCode: code, LeaderEpoch: -1, EndOffset: -1}
		})}
	})
	rest := *req
	rest.Topics = kept
	forwardRest(c, &rest, len(kept), len(refused), func(resp *kmsg.OffsetForLeaderEpochResponse) { resp.Topics = append(resp.Topics, refused...) })
}

func (c check) deleteRecords(req *kmsg.DeleteRecordsRequest) {
	kept, refused := sift(req.Topics, func(t *kmsg.DeleteRecordsRequestTopic) int16 { return c.topic(remove, t.Topic) },
		func(t *kmsg.DeleteRecordsRequestTopic, code int16) kmsg.DeleteRecordsResponseTopic {
			return kmsg.DeleteRecordsResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(p kmsg.DeleteRecordsRequestTopicPartition) kmsg.DeleteRecordsResponseTopicPartition {
				return kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, ErrorCode: code, LowWatermark: -1}
			})}
		})
	rest := *req
	rest.Topics = kept
	forwardRest(c, &rest, len(kept), len(refused), func(resp *kmsg.DeleteRecordsResponse) { resp.Topics = append(resp.Topics, refused...) })
}

func (c check) describeProducers(req *kmsg.DescribeProducersRequest) {
	kept, refused := sift(req.Topics, func(t *kmsg.DescribeProducersRequestTopic) int16 { return c.topic(read, t.Topic) },
		func(t *kmsg.DescribeProducersRequestTopic, code int16) kmsg.DescribeProducersResponseTopic {
			return kmsg.DescribeProducersResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(p int32) kmsg.DescribeProducersResponseTopicPartition {
				return kmsg.DescribeProducersResponseTopicPartition{Partition: p, ErrorCode: code}
			})}
		})
	rest := *req
	rest.Topics = kept
	forwardRest(c, &rest, len(kept), len(refused), func(resp *kmsg.DescribeProducersResponse) { resp.Topics = append(resp.Topics, refused...) })
}
