package faults

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
)

// refuse answers with the rule's error. If the reply has a code for each topic or
// group, those that the rule does not name are served as usual.
func (c call) refuse(r *rule) {
	body, row := c.request.Body, api.For(c.request.Body)
	why := api.Refusal{Code: r.code, Message: new("injected by fault " + r.ID)}
	amend(&c.request, func(result *engine.Result) { result.Injected = true })
	if resp := topLevel(body, r.code); resp != nil {
		c.request.Done(engine.Result{Response: resp})
		return
	}
	switch req := body.(type) {
	case *kmsg.MetadataRequest:
		c.refuseMetadata(r, req)
		return
	case *kmsg.ShareFetchRequest:
		if r.topic != "" {
			c.refuseSharedTopic(r, req, why)
			return
		}
	case *kmsg.ProduceRequest:
		c.noteGaps(r, req)
		if req.Acks == 0 { // A closed connection is the only signal that such a client gets.
			c.disconnected = true
			amend(&c.request, func(result *engine.Result) { result.NoReply, result.Err = true, cmp.Or(result.Err, engine.ErrInjected) })
		}
	}

	var split api.Split
	if row.HasParts() {
		split = row.Split(body, c.judge(r, why))
	}
	// A ShareAcknowledge moves its session to the next epoch, even if none of its topics is left.
	if split.Refused == 0 || split.Kept == 0 && body.Key() != kmsg.ShareAcknowledge.Int16() {
		c.request.Done(engine.Result{Response: row.Refuse(body, why)})
		return
	}
	if rest, ok := split.Rest.(*kmsg.FetchRequest); ok {
		rest.MaxWaitMillis = 0 // Kafka answers at once if any partition has an error.
	}
	c.proceedWithRest(split)
}

func (c call) proceedWithRest(split api.Split) {
	c.request.Body = split.Rest
	amend(&c.request, func(result *engine.Result) {
		if result.Response != nil {
			split.AddRefusals(result.Response)
		}
	})
	c.proceed()
}

// judge picks the parts that are the rule's topic or, if it has none, its group.
func (c *call) judge(r *rule, why api.Refusal) api.Judge {
	return func(name api.Name) api.Refusal {
		if r.topic != "" && c.is(name, api.Topic, r.topic) || r.topic == "" && r.group != "" && c.is(name, api.Group, r.group) {
			return why
		}
		return api.Refusal{}
	}
}

var fetchSessionErrors = []int16{kerr.FetchSessionIDNotFound.Code, kerr.InvalidFetchSessionEpoch.Code, kerr.FetchSessionTopicIDError.Code}

// topLevel returns the reply for the errors that clients expect above the topics, and otherwise nil.
func topLevel(body kmsg.Request, code int16) kmsg.Response {
	switch req := body.(type) {
	case *kmsg.FetchRequest:
		if req.Version >= 7 && slices.Contains(fetchSessionErrors, code) {
			return &kmsg.FetchResponse{Version: req.Version, ErrorCode: code}
		}
	case *kmsg.MetadataRequest:
		if req.Version >= 13 && code == kerr.RebootstrapRequired.Code {
			return &kmsg.MetadataResponse{Version: req.Version, ControllerID: -1, ErrorCode: code}
		}
	}
	return nil
}

// refuseMetadata asks the engine even if no topic is left, since the reply must list the broker.
func (c call) refuseMetadata(r *rule, req *kmsg.MetadataRequest) {
	isHit := func(name api.Name) bool { return r.topic == "" || c.is(name, api.Topic, r.topic) }
	if asksForAll(req) {
		amend(&c.request, func(result *engine.Result) {
			resp, ok := result.Response.(*kmsg.MetadataResponse)
			if !ok {
				return
			}
			resp.Topics = slices.Clone(resp.Topics)
			for i, t := range resp.Topics {
				if isHit(api.Name{Kind: api.Topic, Text: t.Topic}) {
					resp.Topics[i] = api.RefusedMetadataTopic(t.Topic, t.TopicID, r.code)
				}
			}
		})
		c.proceed()
		return
	}
	split := api.For(req).Split(req, func(name api.Name) api.Refusal {
		if isHit(name) {
			return api.Refusal{Code: r.code}
		}
		return api.Refusal{}
	})
	if rest := split.Rest.(*kmsg.MetadataRequest); rest.Version == 0 {
		rest.Version = 1 // In v0, an empty list means all topics.
		amend(&c.request, func(result *engine.Result) {
			if result.Response != nil {
				result.Response.SetVersion(0)
			}
		})
	}
	c.proceedWithRest(split)
}

// refuseSharedTopic keeps the topic in its share session, since a client names a partition only once.
// The engine is told that the topic may not be read, so that it acquires and acknowledges nothing of it.
func (c call) refuseSharedTopic(r *rule, req *kmsg.ShareFetchRequest, why api.Refusal) {
	rest := *req
	rest.MaxWaitMillis, rest.Topics = 0, slices.Clone(req.Topics)
	isHit := func(id api.TopicID) bool { return c.is(api.Name{Kind: api.Topic, ID: id}, api.Topic, r.topic) }
	for i, t := range rest.Topics {
		if isHit(t.TopicID) {
			rest.Topics[i] = api.WithoutAcknowledgements(t)
		}
	}
	allows := c.request.Allows
	c.request.Allows = func(op kmsg.ACLOperation, topic string) bool { return topic != r.topic && allows(op, topic) }

	split := api.For(req).Split(req, c.judge(r, why))
	split.Rest = &rest
	addRefusals := split.AddRefusals
	split.AddRefusals = func(resp kmsg.Response) {
		for _, t := range resp.(*kmsg.ShareFetchResponse).Topics {
			for i := range t.Partitions {
				if p := &t.Partitions[i]; isHit(t.TopicID) && p.ErrorCode == kerr.TopicAuthorizationFailed.Code {
					p.ErrorCode, p.ErrorMessage = why.Code, why.Message
				}
			}
		}
		addRefusals(resp)
	}
	c.proceedWithRest(split)
}
