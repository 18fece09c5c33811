package api

import "github.com/twmb/franz-go/pkg/kmsg"

var offsetCommit = Row{
	MayWait:  true,
	byIDFrom: 10,
	size:     listing,
	layout: fields{
		text, i32.from(1), text.from(1), text.from(7), i64.from(2).until(4),
		structs(text.until(9), uuid.from(10), structs(i32, i64, i64.from(1).until(1), i32.from(6), text)),
	},
	parts: partsOf(
		listAt(func(req *kmsg.OffsetCommitRequest) *[]kmsg.OffsetCommitRequestTopic { return &req.Topics },
			func(t *kmsg.OffsetCommitRequestTopic) Name { return topicOrID(&t.Topic, t.TopicID) }),
		listAt(func(resp *kmsg.OffsetCommitResponse) *[]kmsg.OffsetCommitResponseTopic { return &resp.Topics },
			func(t *kmsg.OffsetCommitResponseTopic) Name { return topicOrID(&t.Topic, t.TopicID) }),
		refusedFirst,
		func(t *kmsg.OffsetCommitRequestTopic, why Refusal) kmsg.OffsetCommitResponseTopic {
			partitions := mapped(t.Partitions, func(p kmsg.OffsetCommitRequestTopicPartition) kmsg.OffsetCommitResponseTopicPartition {
				return kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: why.Code}
			})
			return kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: partitions}
		},
	),
	inRequest: names(func(req *kmsg.OffsetCommitRequest, visit Visitor) { visit(group(&req.Group)) }),
	refuse:    eachPart,
}

var offsetDelete = Row{
	MayWait: true,
	size:    listing,
	layout:  fields{text, structs(text, structs(i32))},
	parts: partsOf(
		listAt(func(req *kmsg.OffsetDeleteRequest) *[]kmsg.OffsetDeleteRequestTopic { return &req.Topics },
			func(t *kmsg.OffsetDeleteRequestTopic) Name { return topic(&t.Topic) }),
		listAt(func(resp *kmsg.OffsetDeleteResponse) *[]kmsg.OffsetDeleteResponseTopic { return &resp.Topics },
			func(t *kmsg.OffsetDeleteResponseTopic) Name { return topic(&t.Topic) }),
		refusedFirst,
		func(t *kmsg.OffsetDeleteRequestTopic, why Refusal) kmsg.OffsetDeleteResponseTopic {
			partitions := mapped(t.Partitions, func(p kmsg.OffsetDeleteRequestTopicPartition) kmsg.OffsetDeleteResponseTopicPartition {
				return kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: why.Code}
			})
			return kmsg.OffsetDeleteResponseTopic{Topic: t.Topic, Partitions: partitions}
		},
	),
	inRequest: names(func(req *kmsg.OffsetDeleteRequest, visit Visitor) { visit(group(&req.Group)) }),
	refuse:    atTop(func(resp *kmsg.OffsetDeleteResponse, why Refusal) { resp.ErrorCode = why.Code }),
}

// offsetFetch has one group and its topics up to v7, and a list of groups from v8.
var offsetFetch = Row{
	byIDFrom: 10,
	size:     listing,
	layout: fields{
		text.until(7),
		structs(text, list(i32)).until(7),
		structs(text, text.from(9), i32.from(9), structs(text.from(8).until(9), uuid.from(10), list(i32))).from(8),
		i8.from(7),
	},
	parts: splitBy(splitOffsetFetch),
	inRequest: names(func(req *kmsg.OffsetFetchRequest, visit Visitor) {
		if req.Version < 8 {
			visit(group(&req.Group))
		}
		for i := range req.Topics {
			t := &req.Topics[i]
			visit(topic(&t.Topic))
		}
		for i := range req.Groups {
			g := &req.Groups[i]
			visit(group(&g.Group))
			for j := range g.Topics {
				t := &g.Topics[j]
				visit(topicOrID(&t.Topic, t.TopicID))
			}
		}
	}),
	inReply: names(func(resp *kmsg.OffsetFetchResponse, visit Visitor) {
		for i := range resp.Topics {
			t := &resp.Topics[i]
			visit(topic(&t.Topic))
		}
		for i := range resp.Groups {
			g := &resp.Groups[i]
			visit(group(&g.Group))
			for j := range g.Topics {
				t := &g.Topics[j]
				visit(topicOrID(&t.Topic, t.TopicID))
			}
		}
	}),
	refuse: atTop(func(resp *kmsg.OffsetFetchResponse, why Refusal) { resp.ErrorCode = why.Code }).inVersions(2, 7),
}

func splitOffsetFetch(rest *kmsg.OffsetFetchRequest, s *sieve) func(*kmsg.OffsetFetchResponse) {
	if rest.Version >= 8 {
		return splitOffsetFetchGroups(rest, s)
	}
	refused := sift(s, &rest.Topics, func(t *kmsg.OffsetFetchRequestTopic) Name { return topic(&t.Topic) },
		func(t *kmsg.OffsetFetchRequestTopic, why Refusal) kmsg.OffsetFetchResponseTopic {
			partitions := mapped(t.Partitions, func(p int32) kmsg.OffsetFetchResponseTopicPartition {
				return kmsg.OffsetFetchResponseTopicPartition{Partition: p, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: why.Code}
			})
			return kmsg.OffsetFetchResponseTopic{Topic: t.Topic, Partitions: partitions}
		})
	return func(resp *kmsg.OffsetFetchResponse) {
		if resp.ErrorCode == 0 {
			resp.Topics = append(resp.Topics, refused...)
		}
	}
}

// splitOffsetFetchGroups judges the groups, and then the topics of those that pass.
// A group that loses all of its topics is still asked about.
func splitOffsetFetchGroups(rest *kmsg.OffsetFetchRequest, s *sieve) func(*kmsg.OffsetFetchResponse) {
	refusedGroups := sift(s, &rest.Groups, func(g *kmsg.OffsetFetchRequestGroup) Name { return group(&g.Group) },
		func(g *kmsg.OffsetFetchRequestGroup, why Refusal) kmsg.OffsetFetchResponseGroup {
			return kmsg.OffsetFetchResponseGroup{Group: g.Group, ErrorCode: why.Code}
		})
	refusedTopics := map[string][]kmsg.OffsetFetchResponseGroupTopic{}
	rest.Groups = mapped(rest.Groups, func(g kmsg.OffsetFetchRequestGroup) kmsg.OffsetFetchRequestGroup {
		refused := sift(s, &g.Topics, func(t *kmsg.OffsetFetchRequestGroupTopic) Name { return topicOrID(&t.Topic, t.TopicID) }, refuseFetchedOffsets)
		if len(refused) > 0 {
			refusedTopics[g.Group] = refused
		}
		return g
	})
	return func(resp *kmsg.OffsetFetchResponse) {
		for i := range resp.Groups {
			if g := &resp.Groups[i]; g.ErrorCode == 0 {
				g.Topics = append(g.Topics, refusedTopics[g.Group]...)
				delete(refusedTopics, g.Group) // A request can name a group many times.
			}
		}
		resp.Groups = append(resp.Groups, refusedGroups...)
	}
}

func refuseFetchedOffsets(t *kmsg.OffsetFetchRequestGroupTopic, why Refusal) kmsg.OffsetFetchResponseGroupTopic {
	partitions := mapped(t.Partitions, func(p int32) kmsg.OffsetFetchResponseGroupTopicPartition {
		return kmsg.OffsetFetchResponseGroupTopicPartition{Partition: p, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: why.Code}
	})
	return kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: partitions}
}
