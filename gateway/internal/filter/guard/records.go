package guard

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/kafkawire"
)

// allowsWholly is the rule for a Produce, for the usual case that all of it passes.
// It allocates nothing and reports nothing. If it says no, produce decides.
func (c check) allowsWholly(req *kmsg.ProduceRequest) bool {
	if id := req.TransactionID; id != nil && !c.request.Reserved && !c.rights.Allows(write, api.TransactionalID, *id) {
		return false
	}
	byID := api.ByID(req)
	for i := range req.Topics {
		name, known := req.Topics[i].Topic, true
		if byID {
			name, known = c.session.guard.names.Name(req.Topics[i].TopicID)
		}
		if !known || !c.rights.Topic(write, name) {
			return false
		}
	}
	return true
}

func (c check) produce(req *kmsg.ProduceRequest) {
	j := c.needing(write)
	if req.TransactionID != nil {
		if code := c.txn(write, *req.TransactionID); code != 0 {
			j = func(api.Name) int16 { return code }
		}
	}
	s := c.split(j)
	if s.Refused == 0 {
		c.pass()
		return
	}
	finish := func(r engine.Result) {
		if r.Response != nil {
			s.AddRefusals(r.Response)
		}
		if req.Acks == 0 { // A closed connection is the only signal that such a client gets.
			r.NoReply, r.Err = true, cmp.Or(r.Err, errUnacked)
		}
		c.request.Done(r)
	}
	if s.Kept == 0 {
		finish(engine.Result{Response: api.EmptyReply(req)})
		return
	}
	c.submit(s.Rest, finish)
}

// fetch keeps a refused topic out of any fetch session, by declining the session:
// a client would take the topic for a part of it, and never ask again. The
// partitions already in a session are checked by the engine, through Allows.
func (c check) fetch(req *kmsg.FetchRequest) {
	asReplica := req.Version < 15 && req.ReplicaID >= 0 || req.Version >= 15 && req.ReplicaState.ID >= 0
	falseReplica := asReplica && c.cluster(clusterAction) != 0
	s := c.split(func(name api.Name) int16 {
		if falseReplica {
			return kerr.TopicAuthorizationFailed.Code
		}
		code := c.named(read, name)
		if code == kerr.UnknownTopicID.Code && !c.foreignTopic(name.ID) {
			return 0 // It may join a session, since the response is judged too.
		}
		return code
	})
	switch {
	case s.Refused == 0:
	case req.Version >= 7 && req.SessionEpoch > 0:
		c.answer(&kmsg.FetchResponse{Version: req.Version, ErrorCode: kerr.FetchSessionIDNotFound.Code})
		return
	case s.Kept == 0:
		c.answer(c.onlyRefusals(s))
		return
	default:
		s.Rest.(*kmsg.FetchRequest).SessionEpoch = -1
	}
	c.submit(s.Rest, func(r engine.Result) {
		resp, ok := r.Response.(*kmsg.FetchResponse)
		if !ok {
			c.request.Done(r)
			return
		}
		if !c.rights.Super() {
			r.Spans = c.withhold(resp, r.Spans)
		}
		s.AddRefusals(resp)
		c.finishFetch(r)
	})
}

// withhold takes out what the user lost the right to while the fetch waited, and
// whatever came for an id whose name is not known.
func (c check) withhold(resp *kmsg.FetchResponse, spans []kafkawire.PartitionSpan) []kafkawire.PartitionSpan {
	for _, t := range resp.Topics {
		code := c.topicOrID(read, t.Topic, t.TopicID)
		if code == 0 {
			continue
		}
		for i, p := range t.Partitions {
			t.Partitions[i] = api.RefusedFetchPartition(p.Partition, code)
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

func (c check) offsetForLeaderEpoch() {
	if c.rights.Cluster(clusterAction) {
		c.passAllowed(c.unreserved)
		return
	}
	c.passAllowed(c.needing(describe))
}
