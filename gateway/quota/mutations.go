package quota

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// refusableFrom holds the first version of each change of topics whose client
// understands THROTTLING_QUOTA_EXCEEDED (KIP-599).
var refusableFrom = map[kmsg.Key]int16{kmsg.CreateTopics: 6, kmsg.DeleteTopics: 5, kmsg.CreatePartitions: 3}

// MutesForMutations reports whether a request changes topics at a version that
// cannot be refused, so that its connection has to be held back instead.
func MutesForMutations(key kmsg.Key, version int16) bool {
	from, mutates := refusableFrom[key]
	return mutates && version < from
}

// MutationMeter is a session that charges for the partitions that requests
// create and delete, in whichever protocol and on first use too. While the
// account is in debt it refuses the requests that can be refused, and creates
// no topic on first use.
type MutationMeter struct {
	engine.Session
	Engine engine.Engine
	// Account returns the session's account under that client id.
	Account   func(clientID string) *Account
	OnRefusal func(Throttle)
}

// Submit implements engine.Session.
func (m *MutationMeter) Submit(r *engine.Request) {
	var topics []kmsg.MetadataRequestTopic
	byName := func(name string) { topics = append(topics, kmsg.MetadataRequestTopic{Topic: &name}) }
	switch req := r.Body.(type) {
	case *kmsg.MetadataRequest:
		if req.AllowAutoTopicCreation || req.Version < 4 {
			topics = req.Topics
		}
	case *kmsg.CreateTopicsRequest:
		for _, t := range req.Topics {
			byName(t.Topic)
		}
	case *kmsg.CreatePartitionsRequest:
		for _, t := range req.Topics {
			byName(t.Topic)
		}
	case *kmsg.DeleteTopicsRequest:
		for _, name := range req.TopicNames {
			byName(name)
		}
		for _, t := range req.Topics {
			topics = append(topics, kmsg.MetadataRequestTopic{Topic: t.Topic, TopicID: t.TopicID})
		}
	}
	if len(topics) > 0 {
		if account := m.Account(r.ClientID); account.Limits(Mutations) {
			m.meter(r, account, topics)
			return
		}
	}
	m.Session.Submit(r)
}

func (m *MutationMeter) meter(r *engine.Request, account *Account, topics []kmsg.MetadataRequestTopic) {
	next, version := *r, r.Body.GetVersion()
	if debt := account.Wait(Kafka, Mutations); debt.Wait > 0 {
		if req, ok := r.Body.(*kmsg.MetadataRequest); ok {
			without := *req
			without.Version, without.AllowAutoTopicCreation = max(version, 4), false
			next.Body, next.Done = &without, func(result engine.Result) {
				if result.Response != nil {
					result.Response.SetVersion(version)
				}
				r.Done(result)
			}
			m.Session.Submit(&next)
			return
		}
		if !MutesForMutations(kmsg.Key(r.Body.Key()), version) {
			m.OnRefusal(debt)
			r.Done(engine.Result{Response: refuseMutation(r.Body, topics, debt.Millis())})
			return
		}
	}
	// No reply says how many partitions a topic had, so that is asked first. One
	// request cannot ask by both name and id.
	ask := &kmsg.MetadataRequest{Version: min(m.Engine.Versions().APIs[kmsg.Metadata].Max, 12), Topics: topics}
	for _, t := range topics {
		if t.Topic == nil || t.TopicID != [16]byte{} {
			ask.Topics = nil
		}
	}
	m.Session.Submit(&engine.Request{Body: ask, ClientID: r.ClientID, Done: func(asked engine.Result) {
		before, ok := asked.Response.(*kmsg.MetadataResponse)
		if !ok || asked.Err != nil {
			r.Done(engine.Result{Err: asked.Err})
			return
		}
		next.Done = func(result engine.Result) {
			account.Charge(Kafka, Mutations, mutated(r.Body, result.Response, before))
			r.Done(result)
		}
		m.Session.Submit(&next)
	}})
}

// mutated counts the partitions that a request created or deleted. Where the
// reply does not give a new topic's count, it is the one asked for, or else 1.
func mutated(req kmsg.Request, resp kmsg.Response, before *kmsg.MetadataResponse) (n int) {
	had, wanted := map[string]int{}, map[string]int{}
	for _, t := range before.Topics {
		if t.Topic != nil {
			had[*t.Topic] = len(t.Partitions)
		}
	}
	switch resp := resp.(type) {
	case *kmsg.MetadataResponse:
		for _, t := range resp.Topics {
			if t.Topic != nil && had[*t.Topic] == 0 && (t.ErrorCode == 0 || t.ErrorCode == kerr.LeaderNotAvailable.Code) {
				n += max(len(t.Partitions), 1)
			}
		}
	case *kmsg.CreateTopicsResponse:
		req := req.(*kmsg.CreateTopicsRequest)
		for _, t := range req.Topics {
			wanted[t.Topic] = max(int(t.NumPartitions), len(t.ReplicaAssignment), 1)
		}
		for _, t := range resp.Topics {
			if t.ErrorCode == 0 && !req.ValidateOnly {
				n += max(int(t.NumPartitions), wanted[t.Topic])
			}
		}
	case *kmsg.CreatePartitionsResponse:
		req := req.(*kmsg.CreatePartitionsRequest)
		for _, t := range req.Topics {
			wanted[t.Topic] = int(t.Count)
		}
		for _, t := range resp.Topics {
			if t.ErrorCode == 0 && !req.ValidateOnly {
				n += max(wanted[t.Topic]-had[t.Topic], 0)
			}
		}
	case *kmsg.DeleteTopicsResponse:
		for _, t := range resp.Topics {
			if t.ErrorCode == 0 && t.Topic != nil {
				n += had[*t.Topic]
			}
		}
	}
	return n
}

func refuseMutation(req kmsg.Request, topics []kmsg.MetadataRequestTopic, waitMillis int32) kmsg.Response {
	code, message := kerr.ThrottlingQuotaExceeded.Code, new("over the "+Mutations.String()+" quota")
	resp := req.ResponseKind()
	resp.(kmsg.SetThrottleResponse).SetThrottle(waitMillis)
	for _, t := range topics {
		switch resp := resp.(type) {
		case *kmsg.CreateTopicsResponse:
			resp.Topics = append(resp.Topics, kmsg.CreateTopicsResponseTopic{Topic: *t.Topic, ErrorCode: code, ErrorMessage: message, NumPartitions: -1, ReplicationFactor: -1})
		case *kmsg.CreatePartitionsResponse:
			resp.Topics = append(resp.Topics, kmsg.CreatePartitionsResponseTopic{Topic: *t.Topic, ErrorCode: code, ErrorMessage: message})
		case *kmsg.DeleteTopicsResponse:
			resp.Topics = append(resp.Topics, kmsg.DeleteTopicsResponseTopic{Topic: t.Topic, TopicID: t.TopicID, ErrorCode: code, ErrorMessage: message})
		}
	}
	return resp
}
