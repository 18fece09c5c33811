package upstream

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// byLeader describes a request whose partitions each go to their leader. T and P
// are its topics and partitions, and RT and RP those of its response.
type byLeader[T, P, RT, RP any] struct {
	open       opener[T, P]
	partition  func(*P) int32
	openAnswer opener[RT, RP]
	code       func(*RP) int16
	ask        asker[T, RT]
}

func (l byLeader[T, P, RT, RP]) serve(c *call, topics []T) (answers []RT) {
	router := route(c.ctx, c.Engine, topics, l.open)
	portions := splitTopics(topics, l.open, func(key topicKey, p *P) destination { return router.leaderOf(key, l.partition(p)) })
	answers = scatter(portions, l.ask, noLeader.code)
	for i := range answers {
		key, partitions := l.openAnswer(&answers[i])
		for j := range *partitions {
			if misrouted(l.code(&(*partitions)[j])) {
				c.routes.markStale(key)
			}
		}
	}
	return mergeTopics(answers, l.openAnswer)
}

// scatter sends each portion to its broker, and joins the answers. The items of a
// broker that fails get the code unreachable.
func scatter[T, A any](portions []portion[T], ask asker[T, A], unreachable int16) (answers []A) {
	var mu sync.Mutex
	inParallel(portions, func(_ int, s portion[T]) {
		var got []A
		if s.broker != nil {
			var err error
			if got, err = ask.forward(s.broker, s.items); err != nil {
				s.code = unreachable
			}
		}
		if s.code != 0 {
			got = ask.refuse(s.items, s.code)
		}
		mu.Lock()
		defer mu.Unlock()
		answers = append(answers, got...)
	})
	return answers
}

// asker gets the answers, A, to some of a request's items, T: from a broker, or as refusals.
type asker[T, A any] struct {
	forward func(*broker, []T) ([]A, error)
	refuse  func(items []T, code int16) []A
}

// asking makes an asker of how to put items into a copy of req, and how to take
// the answers from its response.
func asking[Req any, PReq interface {
	*Req
	kmsg.Request
}, Resp kmsg.Response, T, A any](c *call, req PReq, put func(PReq, []T), get func(Resp) []A) asker[T, A] {
	with := func(items []T) PReq {
		part := PReq(new(*req))
		put(part, items)
		return part
	}
	return asker[T, A]{
		forward: func(b *broker, items []T) ([]A, error) {
			resp, err := forward[Resp](c, b, with(items))
			if err != nil {
				return nil, err
			}
			return get(resp), nil
		},
		refuse: func(items []T, code int16) []A { return get(refusal[Resp](with(items), code)) },
	}
}

func (c *call) listOffsets(req *kmsg.ListOffsetsRequest) (*kmsg.ListOffsetsResponse, error) {
	type (
		T  = kmsg.ListOffsetsRequestTopic
		P  = kmsg.ListOffsetsRequestTopicPartition
		RT = kmsg.ListOffsetsResponseTopic
		RP = kmsg.ListOffsetsResponseTopicPartition
	)
	return &kmsg.ListOffsetsResponse{Topics: byLeader[T, P, RT, RP]{
		open:       func(t *T) (topicKey, *[]P) { return topicKey{name: t.Topic}, &t.Partitions },
		partition:  func(p *P) int32 { return p.Partition },
		openAnswer: func(t *RT) (topicKey, *[]RP) { return topicKey{name: t.Topic}, &t.Partitions },
		code:       func(p *RP) int16 { return p.ErrorCode },
		ask: asking(c, req, func(r *kmsg.ListOffsetsRequest, topics []T) { r.ReplicaID, r.Topics = -1, topics },
			func(r *kmsg.ListOffsetsResponse) []RT { return r.Topics }),
	}.serve(c, req.Topics)}, nil
}

func (c *call) offsetForLeaderEpoch(req *kmsg.OffsetForLeaderEpochRequest) (*kmsg.OffsetForLeaderEpochResponse, error) {
	type (
		T  = kmsg.OffsetForLeaderEpochRequestTopic
		P  = kmsg.OffsetForLeaderEpochRequestTopicPartition
		RT = kmsg.OffsetForLeaderEpochResponseTopic
		RP = kmsg.OffsetForLeaderEpochResponseTopicPartition
	)
	return &kmsg.OffsetForLeaderEpochResponse{Topics: byLeader[T, P, RT, RP]{
		open:       func(t *T) (topicKey, *[]P) { return topicKey{name: t.Topic}, &t.Partitions },
		partition:  func(p *P) int32 { return p.Partition },
		openAnswer: func(t *RT) (topicKey, *[]RP) { return topicKey{name: t.Topic}, &t.Partitions },
		code:       func(p *RP) int16 { return p.ErrorCode },
		ask: asking(c, req, func(r *kmsg.OffsetForLeaderEpochRequest, topics []T) { r.ReplicaID, r.Topics = -1, topics },
			func(r *kmsg.OffsetForLeaderEpochResponse) []RT { return r.Topics }),
	}.serve(c, req.Topics)}, nil
}

func (c *call) deleteRecords(req *kmsg.DeleteRecordsRequest) (*kmsg.DeleteRecordsResponse, error) {
	type (
		T  = kmsg.DeleteRecordsRequestTopic
		P  = kmsg.DeleteRecordsRequestTopicPartition
		RT = kmsg.DeleteRecordsResponseTopic
		RP = kmsg.DeleteRecordsResponseTopicPartition
	)
	return &kmsg.DeleteRecordsResponse{Topics: byLeader[T, P, RT, RP]{
		open:       func(t *T) (topicKey, *[]P) { return topicKey{name: t.Topic}, &t.Partitions },
		partition:  func(p *P) int32 { return p.Partition },
		openAnswer: func(t *RT) (topicKey, *[]RP) { return topicKey{name: t.Topic}, &t.Partitions },
		code:       func(p *RP) int16 { return p.ErrorCode },
		ask: asking(c, req, func(r *kmsg.DeleteRecordsRequest, topics []T) { r.Topics = topics },
			func(r *kmsg.DeleteRecordsResponse) []RT { return r.Topics }),
	}.serve(c, req.Topics)}, nil
}

func (c *call) describeProducers(req *kmsg.DescribeProducersRequest) (*kmsg.DescribeProducersResponse, error) {
	type (
		T  = kmsg.DescribeProducersRequestTopic
		RT = kmsg.DescribeProducersResponseTopic
		RP = kmsg.DescribeProducersResponseTopicPartition
	)
	return &kmsg.DescribeProducersResponse{Topics: byLeader[T, int32, RT, RP]{
		open:       func(t *T) (topicKey, *[]int32) { return topicKey{name: t.Topic}, &t.Partitions },
		partition:  func(p *int32) int32 { return *p },
		openAnswer: func(t *RT) (topicKey, *[]RP) { return topicKey{name: t.Topic}, &t.Partitions },
		code:       func(p *RP) int16 { return p.ErrorCode },
		ask: asking(c, req, func(r *kmsg.DescribeProducersRequest, topics []T) { r.Topics = topics },
			func(r *kmsg.DescribeProducersResponse) []RT { return r.Topics }),
	}.serve(c, req.Topics)}, nil
}
