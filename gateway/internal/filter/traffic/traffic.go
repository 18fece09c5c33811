// Package traffic is the filter that counts the record batches which are produced
// and fetched, by topic and by user. It counts only what succeeded, so a name that
// a client makes up never becomes a label.
package traffic

import (
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/metrics"
	"github.com/sluice/sluice/kafkawire"
)

// New returns the filter, which belongs behind the guard. nameOf must not block.
func New(m *metrics.Metrics, nameOf func(api.TopicID) (string, bool)) *filter.Filter {
	return &filter.Filter{Wrap: func(client *filter.Client, next engine.Session) engine.Session {
		return &session{Session: next, client: client, metrics: m, nameOf: nameOf}
	}}
}

type session struct {
	engine.Session
	client  *filter.Client
	metrics *metrics.Metrics
	nameOf  func(api.TopicID) (string, bool)
	// last spares a client that keeps to one topic the look-ups.
	last atomic.Pointer[foundCounters]
}

type foundCounters struct {
	countersKey
	counters [2]*metrics.Traffic
}

type countersKey struct {
	who        *filter.Principal
	topic      string
	id         api.TopicID
	generation uint64
}

func (s *session) Submit(r *engine.Request) {
	switch r.Body.(type) {
	case *kmsg.ProduceRequest:
		s.submitProduce(r)
	case *kmsg.FetchRequest, *kmsg.ShareFetchRequest:
		s.submitFetch(r)
	default:
		s.Session.Submit(r)
	}
}

func (s *session) submitFetch(r *engine.Request) {
	next := *r
	next.Done = func(result engine.Result) {
		switch resp := result.Response.(type) {
		case *kmsg.FetchResponse:
			s.countFetched(resp, result.Spans)
		case *kmsg.ShareFetchResponse:
			s.countAcquired(resp)
		}
		r.Done(result)
	}
	s.Session.Submit(&next)
}

// write is a Produce on its way. They are reused, so that counting one allocates nothing.
type write struct {
	session  *session
	original *engine.Request
	passedOn engine.Request
	// done is the method finish, bound once.
	done func(engine.Result)
}

var writes sync.Pool

func (s *session) submitProduce(r *engine.Request) {
	w, reused := writes.Get().(*write)
	if !reused {
		w = new(write)
		w.done = w.finish
	}
	w.session, w.original, w.passedOn = s, r, *r
	w.passedOn.Done = w.done
	s.Session.Submit(&w.passedOn)
}

// finish gives w back last, since a panic before that has it called again.
func (w *write) finish(result engine.Result) {
	if resp, ok := result.Response.(*kmsg.ProduceResponse); ok && result.Err == nil {
		w.session.countProduced(w.original.Body.(*kmsg.ProduceRequest), resp)
	}
	w.original.Done(result)
	if result.Err == nil { // After a failure, the engine may not have let go of it.
		*w = write{done: w.done}
		writes.Put(w)
	}
}

// partition names one as a request does, by its topic's name or else its id.
type partition struct {
	topic string
	id    api.TopicID
	index int32
}

// refusedIn returns the partitions that failed, which is nil if all went well. A
// cluster's brokers answer in any order, so the reply need not follow the request.
func refusedIn(resp *kmsg.ProduceResponse) (refused map[partition]bool) {
	for i := range resp.Topics {
		topic := &resp.Topics[i]
		for j := range topic.Partitions {
			if topic.Partitions[j].ErrorCode == 0 {
				continue
			}
			if refused == nil {
				refused = map[partition]bool{}
			}
			refused[partition{topic.Topic, topic.TopicID, topic.Partitions[j].Partition}] = true
		}
	}
	return refused
}

func (s *session) countProduced(req *kmsg.ProduceRequest, resp *kmsg.ProduceResponse) {
	refused := refusedIn(resp)
	for i := range req.Topics {
		topic := &req.Topics[i]
		var bytes, records int64
		for j := range topic.Partitions {
			sent := &topic.Partitions[j]
			batch := kafkawire.Batch(sent.Records)
			if len(batch) >= kafkawire.BatchHeaderBytes && !refused[partition{topic.Topic, topic.TopicID, sent.Partition}] {
				bytes += int64(len(batch))
				records += int64(max(batch.RecordCount(), 0))
			}
		}
		if bytes == 0 {
			continue
		}
		for _, traffic := range s.countersOf(topic.Topic, topic.TopicID) {
			traffic.ProducedBytes.Add(bytes)
			traffic.ProducedRecords.Add(records)
		}
	}
}

func (s *session) countFetched(resp *kmsg.FetchResponse, spans []kafkawire.PartitionSpan) {
	for i := range resp.Topics {
		topic, bytes := &resp.Topics[i], 0
		for j := range topic.Partitions {
			bytes += len(topic.Partitions[j].RecordBatches)
		}
		s.addFetched(topic.Topic, topic.TopicID, bytes)
	}
	for _, span := range spans {
		s.addFetched(span.Topic, span.TopicID, span.Len())
	}
}

func (s *session) countAcquired(resp *kmsg.ShareFetchResponse) {
	for _, topic := range resp.Topics {
		bytes := 0
		for i := range topic.Partitions {
			bytes += len(topic.Partitions[i].Records)
		}
		s.addFetched("", topic.TopicID, bytes)
	}
}

func (s *session) addFetched(topic string, id api.TopicID, bytes int) {
	if bytes == 0 {
		return
	}
	for _, traffic := range s.countersOf(topic, id) {
		traffic.FetchedBytes.Add(int64(bytes))
	}
}

// countersOf returns the user's and the topic's. A topic comes with its name or else its id.
func (s *session) countersOf(topic string, id api.TopicID) [2]*metrics.Traffic {
	users, topics := s.metrics.Users, s.metrics.Topics
	key := countersKey{s.client.Principal(), topic, id, users.Generation() + topics.Generation()}
	if last := s.last.Load(); last != nil && last.countersKey == key {
		return last.counters
	}
	known := topic != ""
	if !known {
		topic, known = s.nameOf(id)
	}
	if !known {
		return [2]*metrics.Traffic{users.Of(key.who.Name), topics.Of(metrics.Other)}
	}
	counters := [2]*metrics.Traffic{users.Of(key.who.Name), topics.Of(topic)}
	// Only the first topic is kept, so that a client of many does not allocate for each.
	if last := s.last.Load(); last == nil || last.who != key.who || last.generation != key.generation {
		s.last.Store(&foundCounters{key, counters})
	}
	return counters
}
