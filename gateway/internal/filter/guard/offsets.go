package guard

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

func (c check) offsetCommit(req *kmsg.OffsetCommitRequest) {
	whole := c.group(read, req.Group)
	kept, refused := sift(req.Topics, func(t *kmsg.OffsetCommitRequestTopic) int16 {
		return unless(whole, func() int16 { return c.topicAt(read, offsetsByID, t.TopicID, t.Topic) })
	}, func(t *kmsg.OffsetCommitRequestTopic, code int16) kmsg.OffsetCommitResponseTopic {
		return kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: each(t.Partitions, func(p kmsg.OffsetCommitRequestTopicPartition) kmsg.OffsetCommitResponseTopicPartition {
			return kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: code}
		})}
	})
	rest := *req
	rest.Topics = kept
	forwardUnless(c, whole, &rest, len(kept), len(refused), func(resp *kmsg.OffsetCommitResponse) { resp.Topics = append(refused, resp.Topics...) })
}

func (c check) offsetDelete(req *kmsg.OffsetDeleteRequest) {
	if code := c.group(remove, req.Group); code != 0 {
		answer(c, func(resp *kmsg.OffsetDeleteResponse) { resp.ErrorCode = code })
		return
	}
	kept, refused := sift(req.Topics, func(t *kmsg.OffsetDeleteRequestTopic) int16 { return c.topic(read, t.Topic) },
		func(t *kmsg.OffsetDeleteRequestTopic, code int16) kmsg.OffsetDeleteResponseTopic {
			return kmsg.OffsetDeleteResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(p kmsg.OffsetDeleteRequestTopicPartition) kmsg.OffsetDeleteResponseTopicPartition {
				return kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: code}
			})}
		})
	rest := *req
	rest.Topics = kept
	forward(c, &rest, func(resp *kmsg.OffsetDeleteResponse) {
		if resp.ErrorCode == 0 {
			resp.Topics = append(refused, resp.Topics...)
		}
	})
}

// offsetFetch has two forms: one group up to v7, and several from v8. In both,
// null in place of the topics asks for all.
func (c check) offsetFetch(req *kmsg.OffsetFetchRequest) {
	if req.Version >= 8 {
		c.offsetFetchGroups(req)
		return
	}
	whole := c.group(describe, req.Group)
	if whole != 0 && req.Version >= 2 {
		answer(c, func(resp *kmsg.OffsetFetchResponse) { resp.ErrorCode = whole })
		return
	}
	kept, refused := sift(req.Topics, func(t *kmsg.OffsetFetchRequestTopic) int16 {
		return unless(whole, func() int16 { return c.topic(describe, t.Topic) })
	}, func(t *kmsg.OffsetFetchRequestTopic, code int16) kmsg.OffsetFetchResponseTopic {
		return kmsg.OffsetFetchResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(p int32) kmsg.OffsetFetchResponseTopicPartition {
			return kmsg.OffsetFetchResponseTopicPartition{Partition: p, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: code}
		})}
	})
	rest := *req
	rest.Topics = kept
	forwardUnless(c, whole, &rest, len(kept), len(refused), func(resp *kmsg.OffsetFetchResponse) {
		resp.Topics = slices.DeleteFunc(resp.Topics, func(t kmsg.OffsetFetchResponseTopic) bool { return c.hidden(t.Topic) })
		if resp.ErrorCode == 0 {
			resp.Topics = append(resp.Topics, refused...)
		}
	})
}

func (c check) offsetFetchGroups(req *kmsg.OffsetFetchRequest) {
	kept, refusedGroups := sift(req.Groups, func(g *kmsg.OffsetFetchRequestGroup) int16 { return c.group(describe, g.Group) },
		func(g *kmsg.OffsetFetchRequestGroup, code int16) kmsg.OffsetFetchResponseGroup {
			return kmsg.OffsetFetchResponseGroup{Group: g.Group, ErrorCode: code}
		})
	if len(kept) == 0 && len(refusedGroups) > 0 {
		answer(c, func(resp *kmsg.OffsetFetchResponse) { resp.Groups = refusedGroups })
		return
	}
	rest, refusedTopics := *req, map[string][]kmsg.OffsetFetchResponseGroupTopic{}
	rest.Groups = each(kept, func(g kmsg.OffsetFetchRequestGroup) kmsg.OffsetFetchRequestGroup {
		g.Topics, refusedTopics[g.Group] = sift(g.Topics, func(t *kmsg.OffsetFetchRequestGroupTopic) int16 {
			return c.topicAt(describe, offsetsByID, t.TopicID, t.Topic)
		}, func(t *kmsg.OffsetFetchRequestGroupTopic, code int16) kmsg.OffsetFetchResponseGroupTopic {
			return kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: each(t.Partitions, func(p int32) kmsg.OffsetFetchResponseGroupTopicPartition {
				return kmsg.OffsetFetchResponseGroupTopicPartition{Partition: p, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: code}
			})}
		})
		return g
	})
	names := &c.session.guard.names
	hidden := func(t kmsg.OffsetFetchResponseGroupTopic) bool {
		if req.Version < offsetsByID {
			return c.hidden(t.Topic)
		}
		name, known := names.get(t.TopicID)
		return known && c.hidden(name) || !known && !c.rights.Super()
	}
	c.submit(&rest, func(r engine.Result) {
		resp, ok := r.Response.(*kmsg.OffsetFetchResponse)
		if !ok {
			c.request.Done(r)
			return
		}
		finish := func() {
			for i := range resp.Groups {
				if g := &resp.Groups[i]; g.ErrorCode == 0 {
					g.Topics = append(slices.DeleteFunc(g.Topics, hidden), refusedTopics[g.Group]...)
					delete(refusedTopics, g.Group)
				}
			}
			resp.Groups = append(resp.Groups, refusedGroups...)
			c.request.Done(r)
		}
		var missing []topicID
		for _, g := range resp.Groups {
			for _, t := range g.Topics {
				missing = names.note(missing, t.TopicID)
			}
		}
		if len(missing) == 0 || req.Version < offsetsByID || c.rights.Super() {
			finish()
		} else {
			c.afterLookup(missing, finish)
		}
	})
}
