package guard

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/acl"
)

// metadataWithChoice is the first version that can ask for no topic to be created.
const metadataWithChoice = 4

func refuseMetadata(name *string, id topicID) kmsg.MetadataResponseTopic {
	t := kmsg.NewMetadataResponseTopic()
	t.Topic, t.TopicID, t.ErrorCode = name, id, kerr.TopicAuthorizationFailed.Code
	return t
}

func (c check) mayCreate(topic string) bool {
	return c.rights.Topic(create, topic) || c.rights.Cluster(create) && !acl.Reserved(topic)
}

// metadata asks twice if the user may create only some of the topics: first
// without creating any, and then for those that are missing and allowed.
func (c check) metadata(req *kmsg.MetadataRequest) {
	all := req.Topics == nil || req.Version == 0 && len(req.Topics) == 0
	creates := req.AllowAutoTopicCreation || req.Version < metadataWithChoice
	limited := false
	kept, refused := sift(req.Topics, func(t *kmsg.MetadataRequestTopic) int16 {
		if t.Topic == nil {
			return 0
		}
		code := c.topic(describe, *t.Topic)
		if code != 0 && t.TopicID != (topicID{}) {
			code = 0 // The id counts, so the response is judged.
		}
		limited = limited || creates && code == 0 && !c.mayCreate(*t.Topic)
		return code
	}, func(t *kmsg.MetadataRequestTopic, _ int16) kmsg.MetadataResponseTopic {
		return refuseMetadata(t.Topic, topicID{})
	})

	rest := *req
	if rest.Topics = kept; limited || len(refused) > 0 {
		rest.Version, rest.AllowAutoTopicCreation = max(req.Version, metadataWithChoice), creates && !limited
	}
	finish := func(r engine.Result) {
		if resp, ok := r.Response.(*kmsg.MetadataResponse); ok {
			resp.Version = req.Version
			c.session.guard.names.learn(resp.Topics)
			resp.Topics = append(c.describable(resp.Topics, all), refused...)
			c.narrowCluster(&resp.AuthorizedOperations)
		}
		c.request.Done(r)
	}
	if limited && c.session.guard.options.AutoCreate {
		c.submit(&rest, func(r engine.Result) { c.createMissing(rest, r, finish) })
	} else {
		c.submit(&rest, finish)
	}
}

func (c check) createMissing(again kmsg.MetadataRequest, first engine.Result, finish func(engine.Result)) {
	again.Topics, again.AllowAutoTopicCreation = nil, true
	var settled []kmsg.MetadataResponseTopic
	resp, ok := first.Response.(*kmsg.MetadataResponse)
	if !ok || first.Err != nil {
		finish(first)
		return
	}
	for _, t := range resp.Topics {
		switch {
		case t.Topic == nil || t.ErrorCode != kerr.UnknownTopicOrPartition.Code:
			settled = append(settled, t)
		case c.mayCreate(*t.Topic):
			again.Topics = append(again.Topics, kmsg.MetadataRequestTopic{Topic: t.Topic})
		default:
			c.topic(create, *t.Topic)
			settled = append(settled, refuseMetadata(t.Topic, topicID{}))
		}
	}
	if resp.Topics = settled; len(again.Topics) == 0 {
		finish(first)
		return
	}
	c.submit(&again, func(r engine.Result) {
		if resp, ok := r.Response.(*kmsg.MetadataResponse); ok {
			resp.Topics = append(settled, resp.Topics...)
		}
		finish(r)
	})
}

// describable leaves hidden topics out of a listing. One that was asked for by
// its id is refused, without its name.
func (c check) describable(topics []kmsg.MetadataResponseTopic, listing bool) []kmsg.MetadataResponseTopic {
	shown := topics[:0]
	for _, t := range topics {
		switch {
		case t.Topic == nil || t.ErrorCode == kerr.InvalidRequest.Code || t.ErrorCode == kerr.UnknownTopicID.Code:
			shown = append(shown, t)
		case !c.hidden(*t.Topic):
			c.narrow(&t.AuthorizedOperations, topicResource, *t.Topic)
			shown = append(shown, t)
		case listing:
		case c.request.Body.GetVersion() >= metadataByID && t.TopicID != (topicID{}):
			shown = append(shown, refuseMetadata(nil, t.TopicID))
		default:
			shown = append(shown, refuseMetadata(t.Topic, topicID{}))
		}
	}
	return shown
}

func (c check) describeTopicPartitions(req *kmsg.DescribeTopicPartitionsRequest) {
	kept, refused := sift(req.Topics, func(t *kmsg.DescribeTopicPartitionsRequestTopic) int16 { return c.topic(describe, t.Topic) },
		func(t *kmsg.DescribeTopicPartitionsRequestTopic, code int16) kmsg.DescribeTopicPartitionsResponseTopic {
			refusal := kmsg.NewDescribeTopicPartitionsResponseTopic()
			refusal.Topic, refusal.ErrorCode = new(t.Topic), code
			return refusal
		})
	rest := *req
	if at := req.Cursor; at != nil && len(refused) > 0 {
		refused = slices.DeleteFunc(refused, func(t kmsg.DescribeTopicPartitionsResponseTopic) bool { return *t.Topic < at.Topic })
		if c.hidden(at.Topic) { // A cursor has to be at one of the topics asked for.
			kept = slices.DeleteFunc(slices.Clone(kept), func(t kmsg.DescribeTopicPartitionsRequestTopic) bool { return t.Topic < at.Topic })
			rest.Cursor = nil
		}
	}
	if rest.Topics = kept; len(kept) == 0 && len(req.Topics) > 0 {
		answer(c, func(resp *kmsg.DescribeTopicPartitionsResponse) { resp.Topics = refused })
		return
	}
	c.submit(&rest, func(r engine.Result) {
		resp, ok := r.Response.(*kmsg.DescribeTopicPartitionsResponse)
		if !ok {
			c.request.Done(r)
			return
		}
		resp.Topics = slices.DeleteFunc(resp.Topics, func(t kmsg.DescribeTopicPartitionsResponseTopic) bool { return t.Topic == nil || c.hidden(*t.Topic) })
		for i := range resp.Topics {
			c.narrow(&resp.Topics[i].AuthorizedOperations, topicResource, *resp.Topics[i].Topic)
		}
		resp.Topics = append(resp.Topics, refused...)
		c.advanceCursor(r, resp)
	})
}

// advanceCursor moves the next page's cursor past hidden topics, so that it names none.
func (c check) advanceCursor(r engine.Result, resp *kmsg.DescribeTopicPartitionsResponse) {
	at := resp.NextCursor
	if at == nil || !c.hidden(at.Topic) {
		c.request.Done(r)
		return
	}
	next := kmsg.NewPtrDescribeTopicPartitionsRequest()
	next.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: at.Topic, Partition: at.Partition}
	c.submit(next, func(ahead engine.Result) {
		page, ok := ahead.Response.(*kmsg.DescribeTopicPartitionsResponse)
		if !ok || ahead.Err != nil {
			c.request.Done(engine.Result{Err: ahead.Err})
			return
		}
		resp.NextCursor = page.NextCursor
		for _, t := range slices.Backward(page.Topics) {
			if t.Topic != nil && !c.hidden(*t.Topic) {
				resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: *t.Topic}
			}
		}
		c.advanceCursor(r, resp)
	})
}

// createTopics differs from Kafka in telling the creator how many partitions
// and replicas a topic got, even if it may not see the configs.
func (c check) createTopics(req *kmsg.CreateTopicsRequest) {
	kept, refused := sift(req.Topics, func(t *kmsg.CreateTopicsRequestTopic) int16 {
		if c.mayCreate(t.Topic) {
			return 0
		}
		return c.topic(create, t.Topic)
	}, func(t *kmsg.CreateTopicsRequestTopic, code int16) kmsg.CreateTopicsResponseTopic {
		return kmsg.CreateTopicsResponseTopic{
			Topic: t.Topic, ErrorCode: code, ErrorMessage: explain(code), NumPartitions: -1, ReplicationFactor: -1,
			Configs: []kmsg.CreateTopicsResponseTopicConfig{},
		}
	})
	rest := *req
	rest.Topics = kept
	forwardRest(c, &rest, len(kept), len(refused), func(resp *kmsg.CreateTopicsResponse) {
		for i := range resp.Topics {
			if t := &resp.Topics[i]; t.ErrorCode == 0 && !c.rights.Topic(describeConfigs, t.Topic) {
				t.Configs, t.ConfigErrorCode = []kmsg.CreateTopicsResponseTopicConfig{}, kerr.TopicAuthorizationFailed.Code
			}
		}
		resp.Topics = append(resp.Topics, refused...)
	})
}

func (c check) deleteTopics(req *kmsg.DeleteTopicsRequest) {
	anyTopic := c.rights.Cluster(remove)
	judge := func(name *string) int16 {
		if anyTopic {
			return c.unreserved(*name)
		}
		return c.topic(remove, *name)
	}
	names, refused := sift(req.TopicNames, judge, func(name *string, code int16) kmsg.DeleteTopicsResponseTopic {
		return kmsg.DeleteTopicsResponseTopic{Topic: new(*name), ErrorCode: code, ErrorMessage: explain(code)}
	})
	topics, more := sift(req.Topics, func(t *kmsg.DeleteTopicsRequestTopic) (code int16) {
		if t.Topic != nil {
			code = judge(t.Topic)
		}
		if code != 0 || t.TopicID == (topicID{}) {
			return code
		}
		if name, known := c.session.guard.names.get(t.TopicID); known {
			return judge(&name)
		}
		return c.topicAt(remove, 0, t.TopicID, "")
	}, func(t *kmsg.DeleteTopicsRequestTopic, code int16) kmsg.DeleteTopicsResponseTopic {
		refusal := kmsg.DeleteTopicsResponseTopic{Topic: t.Topic, TopicID: t.TopicID, ErrorCode: code, ErrorMessage: explain(code)}
		if name, known := c.session.guard.names.get(t.TopicID); known && !c.hidden(name) {
			refusal.Topic = &name
		}
		return refusal
	})
	rest := *req
	rest.TopicNames, rest.Topics, refused = names, topics, append(refused, more...)
	forwardRest(c, &rest, len(names)+len(topics), len(refused), func(resp *kmsg.DeleteTopicsResponse) { resp.Topics = append(resp.Topics, refused...) })
}

func (c check) createPartitions(req *kmsg.CreatePartitionsRequest) {
	kept, refused := sift(req.Topics, func(t *kmsg.CreatePartitionsRequestTopic) int16 { return c.topic(alter, t.Topic) },
		func(t *kmsg.CreatePartitionsRequestTopic, code int16) kmsg.CreatePartitionsResponseTopic {
			return kmsg.CreatePartitionsResponseTopic{Topic: t.Topic, ErrorCode: code}
		})
	rest := *req
	rest.Topics = kept
	forwardRest(c, &rest, len(kept), len(refused), func(resp *kmsg.CreatePartitionsResponse) { resp.Topics = append(resp.Topics, refused...) })
}
