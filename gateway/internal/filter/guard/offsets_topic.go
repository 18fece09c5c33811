package guard

// Kafka gives whoever may read its offsets topic the names of all groups and of their
// topics. Here a reader gets only the records whose names it may describe, on either
// engine. The others leave gaps in the offsets, as compaction does.

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/internal/offsetstopic"
	"github.com/sluice/sluice/kafkawire"
)

// screenedBytes is how much of one reply's spans is read into memory to be screened,
// beyond a first batch. The reader asks again for the rest.
const screenedBytes = 1 << 20

// mustScreen reports whether a topic shows groups, and the user may not see all of them.
// prefix is what the names in its records lack, if it is a tenant's.
func (c check) mustScreen(topic string) (prefix string, must bool) {
	prefix, must = strings.CutSuffix(topic, offsetstopic.Name)
	if !must || prefix != "" && prefix != c.session.guard.options.Tenants.Of(topic).Prefix() {
		return "", false
	}
	return prefix, !c.rights.Every(describe, api.Group) || !c.rights.Every(describe, api.Topic)
}

// allowsUnscreened is for a share group, which would lose the records that were kept from one of its members.
func (c check) allowsUnscreened(op kmsg.ACLOperation, topic string) bool {
	_, must := c.mustScreen(topic)
	return !must && c.rights.Topic(op, topic)
}

func (c check) mustScreenFetched(t kmsg.FetchResponseTopic) (prefix string, must bool) {
	if api.ByID(c.request.Body) {
		t.Topic, _ = c.session.guard.names.Name(t.TopicID)
	}
	return c.mustScreen(t.Topic)
}

// finishFetch hands over the result, which has a response, once it is screened.
func (c check) finishFetch(r engine.Result) {
	resp := r.Response.(*kmsg.FetchResponse)
	mustScreen := func(t kmsg.FetchResponseTopic) bool {
		_, must := c.mustScreenFetched(t)
		return must
	}
	if c.rights.Super() || !slices.ContainsFunc(resp.Topics, mustScreen) {
		c.request.Done(r)
		return
	}
	c.session.lookups.Go(c.session.guard.options.Logger, func() {
		room := screenedBytes
		for _, t := range resp.Topics {
			if prefix, must := c.mustScreenFetched(t); must {
				r.Spans = readSpans(t, r.Spans, &room)
				c.screenTopic(t, prefix)
			}
		}
		c.request.Done(r)
	}, c.request.Fail)
}

// readSpans moves the start of a topic's spans into its partitions, and returns the other spans.
func readSpans(t kmsg.FetchResponseTopic, spans []kafkawire.PartitionSpan, room *int) []kafkawire.PartitionSpan {
	return slices.DeleteFunc(spans, func(s kafkawire.PartitionSpan) bool {
		i := slices.IndexFunc(t.Partitions, func(p kmsg.FetchResponseTopicPartition) bool { return p.Partition == s.Partition })
		if s.Topic != t.Topic || s.TopicID != t.TopicID || i < 0 {
			return false
		}
		defer s.Release()
		if *room <= 0 {
			return true
		}
		start := batchBuffer{room: *room}
		if _, err := s.WriteTo(&start); err != nil && !errors.Is(err, errEnough) {
			t.Partitions[i] = api.RefusedFetchPartition(s.Partition, kerr.KafkaStorageError.Code)
			return true
		}
		t.Partitions[i].RecordBatches = start.data
		*room -= len(start.data)
		return true
	})
}

var errEnough = errors.New("enough has been read")

// batchBuffer takes bytes until its room is used up and it holds a whole batch.
type batchBuffer struct {
	data []byte
	room int
}

func (b *batchBuffer) Write(p []byte) (int, error) {
	b.data = append(b.data, p...)
	if first, _, _ := kafkawire.NextBatch(b.data); first != nil && len(b.data) >= b.room {
		return len(p), errEnough
	}
	return len(p), nil
}

func (c check) screenTopic(t kmsg.FetchResponseTopic, prefix string) {
	s := screen{check: c, prefix: prefix, asked: map[api.TopicID]bool{}}
	for i := range t.Partitions {
		p := &t.Partitions[i]
		screened, err := s.batches(p.RecordBatches)
		p.RecordBatches = screened
		if err != nil {
			*p = api.RefusedFetchPartition(p.Partition, kerr.KafkaStorageError.Code)
		}
	}
}

// screen judges the records of one topic in one reply.
type screen struct {
	check
	prefix string
	// asked has the ids that have been looked up, and err why that failed.
	asked map[api.TopicID]bool
	err   error
}

// batches keeps an emptied batch only at the end, where it moves the reader on.
func (s *screen) batches(data []byte) ([]byte, error) {
	var kept [][]byte
	endsEmpty := false
	for {
		batch, rest, err := kafkawire.NextBatch(data)
		if batch == nil || err != nil {
			return bytes.Join(kept, nil), errors.Join(err, s.err)
		}
		if !batch.Control() {
			if err := batch.CheckCRC(); err != nil { // The copy gets a new one.
				return nil, err
			}
			batch, err = batch.Filter(kafkawire.MaxWholeBytes, 0, s.shows)
			if err != nil {
				return nil, err
			}
		}
		if endsEmpty {
			kept = kept[:len(kept)-1]
		}
		kept, endsEmpty, data = append(kept, batch), len(batch) == kafkawire.BatchHeaderBytes, rest
	}
}

func (s *screen) shows(r kafkawire.Record) bool {
	_, group, ok := offsetstopic.ParseKey(r.Key)
	if !ok || !s.rights.Allows(describe, api.Group, s.prefix+group) {
		return false
	}
	topics, known := offsetstopic.TopicsIn(r.Key, r.Value)
	return known && !slices.ContainsFunc(topics.IDs, s.hiddenID) &&
		!slices.ContainsFunc(topics.Names, func(name string) bool { return s.hidden(s.prefix + name) })
}

// hiddenID is false for a topic that no longer exists, whose id tells nothing.
func (s *screen) hiddenID(id api.TopicID) bool {
	names := s.session.guard.names
	if _, known := names.Name(id); !known && !s.asked[id] && s.err == nil {
		s.asked[id] = true
		s.err = names.lookUp([]api.TopicID{id})
	}
	name, known := names.Name(id)
	return known && s.hidden(name)
}
