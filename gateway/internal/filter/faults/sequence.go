package faults

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/kafkawire"
)

// A partition lets a producer that it does not know start at any sequence. So if a fault refuses
// a producer's first batch, one that is pipelined behind it would be stored, and the first could
// then never be. Such batches get the answer that the partition gives to any other gap.
//
// That first batch need not have sequence 0: a partition forgets its producers when they have been
// idle for long, or its topic is made anew. So the batches behind any refused one are held back.

// gap has the sequences of the first and the last batch that were refused in a row.
type gap struct{ first, last int32 }

// endsAt reports whether a batch shows that the producer has gone back. Unless it is
// yet to store sequence 0, it may know that the partition has the first batch already.
func (g gap) endsAt(sequence int32) bool {
	return sequence <= g.first || g.first > 0 && sequence <= g.last
}

type producerPartition struct {
	topic     string
	id        api.TopicID
	partition int32
	producer  int64
	epoch     int16
}

// sequenceOf returns -1 for a batch that has no producer.
func sequenceOf(t *kmsg.ProduceRequestTopic, p kmsg.ProduceRequestTopicPartition) (producerPartition, int32) {
	batch, _, _ := kafkawire.NextBatch(p.Records)
	if batch == nil || batch.ProducerID() < 0 {
		return producerPartition{}, -1
	}
	return producerPartition{t.Topic, t.TopicID, p.Partition, batch.ProducerID(), batch.ProducerEpoch()}, batch.BaseSequence()
}

func (s *session) noteGaps(r *rule, req *kmsg.ProduceRequest) {
	if s.gaps == nil || len(s.gaps) >= maxRemembered { // Most are then of producers that gave up.
		s.gaps = map[producerPartition]gap{}
	}
	for _, t := range req.Topics {
		if r.topic != "" && !s.is(api.Name{Kind: api.Topic, Text: &t.Topic, ID: t.TopicID}, api.Topic, r.topic) {
			continue
		}
		for _, p := range t.Partitions {
			key, sequence := sequenceOf(&t, p)
			if sequence >= 0 && !s.widenGap(key, sequence) {
				s.gaps[key] = gap{sequence, sequence}
			}
		}
	}
}

// widenGap reports whether a batch lies behind a refused one. Otherwise the gap, if there was one, is over.
func (s *session) widenGap(key producerPartition, sequence int32) bool {
	g, open := s.gaps[key]
	if !open || g.endsAt(sequence) {
		delete(s.gaps, key)
		return false
	}
	s.gaps[key] = gap{g.first, sequence}
	return true
}

// keepSequence takes the batches that would overtake a refused one out of a Produce.
// It reports whether anything is left to submit, and otherwise answers the request.
func (c *call) keepSequence() bool {
	req, ok := c.request.Body.(*kmsg.ProduceRequest)
	if !ok || len(c.gaps) == 0 {
		return true
	}
	rest, early := *req, *req
	rest.Topics, early.Topics = nil, nil
	for _, t := range req.Topics {
		kept, refused := t, t
		kept.Partitions, refused.Partitions = nil, nil
		for _, p := range t.Partitions {
			if c.widenGap(sequenceOf(&t, p)) {
				refused.Partitions = append(refused.Partitions, p)
			} else {
				kept.Partitions = append(kept.Partitions, p)
			}
		}
		if len(kept.Partitions) > 0 {
			rest.Topics = append(rest.Topics, kept)
		}
		if len(refused.Partitions) > 0 {
			early.Topics = append(early.Topics, refused)
		}
	}
	if len(early.Topics) == 0 {
		return true
	}
	refusals := api.For(req).Refuse(&early, api.Refusal{Code: kerr.OutOfOrderSequenceNumber.Code}).(*kmsg.ProduceResponse)
	if len(rest.Topics) == 0 {
		c.request.Done(engine.Result{Response: refusals})
		return false
	}
	c.request.Body = &rest
	amend(&c.request, func(result *engine.Result) {
		if resp, ok := result.Response.(*kmsg.ProduceResponse); ok {
			mergeProduced(resp, refusals)
		}
	})
	return true
}

// mergeProduced lists no topic twice, which clients take for a broken reply.
func mergeProduced(into, from *kmsg.ProduceResponse) {
	for _, t := range from.Topics {
		at := slices.IndexFunc(into.Topics, func(other kmsg.ProduceResponseTopic) bool {
			return t.Topic != "" && other.Topic == t.Topic || t.Topic == "" && other.TopicID == t.TopicID
		})
		if at < 0 {
			into.Topics = append(into.Topics, t)
		} else {
			into.Topics[at].Partitions = append(into.Topics[at].Partitions, t.Partitions...)
		}
	}
}
