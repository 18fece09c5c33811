package group

// OffsetFetch, versions 1 to 10.

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
)

// offsetFetch returns the response and the groups that it tells of.
func (s *machine) offsetFetch(req *kmsg.OffsetFetchRequest) (*kmsg.OffsetFetchResponse, []string) {
	resp := &kmsg.OffsetFetchResponse{Version: req.Version}
	f := fetch{machine: s, byID: api.ByID(req), stable: req.RequireStable, budget: s.newReplyBudget()}
	if req.Version >= 8 {
		ids := make([]string, len(req.Groups))
		for i, asked := range req.Groups {
			ids[i] = asked.Group
			topics, err := f.group(asked)
			resp.Groups = append(resp.Groups, kmsg.OffsetFetchResponseGroup{Group: asked.Group, Topics: topics, ErrorCode: code(err)})
		}
		return resp, ids
	}

	asked := kmsg.OffsetFetchRequestGroup{Group: req.Group, MemberEpoch: -1}
	if req.Topics != nil || req.Version < 2 {
		asked.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(req.Topics))
	}
	for i, t := range req.Topics {
		asked.Topics[i] = kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions}
	}
	topics, err := f.group(asked)
	resp.ErrorCode = code(err)
	for _, t := range topics {
		topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp, []string{req.Group}
}

// fetch is one OffsetFetch request being answered.
type fetch struct {
	*machine
	byID, stable bool
	budget       replyBudget
}

func (f *fetch) group(asked kmsg.OffsetFetchRequestGroup) ([]kmsg.OffsetFetchResponseGroupTopic, *kerr.Error) {
	g := f.groups[asked.Group]
	if g == nil {
		g = new(group)
	}
	if g.isConsumer && (asked.MemberID != nil || asked.MemberEpoch >= 0) {
		switch m := g.members[orEmpty(asked.MemberID)]; {
		case m == nil:
			return nil, kerr.UnknownMemberID
		case m.epoch != asked.MemberEpoch:
			return nil, committer{knowsEpochs: true}.wrongEpoch(m)
		}
	}
	if asked.Topics == nil {
		if !f.budget.spend(int64(len(g.offsets)) * offsetCost) {
			return nil, kerr.InvalidRequest
		}
		return f.everything(g), nil
	}
	var topics, unknown []kmsg.OffsetFetchResponseGroupTopic
	for _, t := range asked.Topics {
		answer := kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic, TopicID: t.TopicID}
		topic, ok := f.topics.ByName(t.Topic)
		if f.byID {
			topic, ok = f.topics.ByID(t.TopicID)
		}
		for _, index := range t.Partitions {
			switch {
			case ok:
				answer.Partitions = append(answer.Partitions, f.partition(g, partition{Topic: topic.ID, Index: index}))
			case f.byID:
				answer.Partitions = append(answer.Partitions, noOffset(index, kerr.UnknownTopicID))
			default:
				answer.Partitions = append(answer.Partitions, noOffset(index, nil))
			}
		}
		if f.byID && !ok {
			unknown = append(unknown, answer)
		} else {
			topics = append(topics, answer)
		}
	}
	return append(topics, unknown...), nil
}

func (f *fetch) everything(g *group) (topics []kmsg.OffsetFetchResponseGroupTopic) {
	for id, indexes := range byTopic(sortedPartitions(g.offsets)) {
		t, ok := f.topics.ByID(id)
		if !ok {
			continue
		}
		answer := kmsg.OffsetFetchResponseGroupTopic{Topic: t.Name, TopicID: id}
		answer.Partitions = slices.Grow(answer.Partitions, len(indexes))
		for _, index := range indexes {
			answer.Partitions = append(answer.Partitions, f.partition(g, partition{Topic: id, Index: index}))
		}
		topics = append(topics, answer)
	}
	slices.SortFunc(topics, func(a, b kmsg.OffsetFetchResponseGroupTopic) int { return cmp.Compare(a.Topic, b.Topic) })
	return topics
}

func (f *fetch) partition(g *group, p partition) kmsg.OffsetFetchResponseGroupTopicPartition {
	o := g.offsets[p]
	switch {
	case f.stable && len(g.pending[p]) > 0:
		return noOffset(p.Index, kerr.UnstableOffsetCommit)
	case o == nil:
		return noOffset(p.Index, nil)
	case !f.budget.spend(int64(textCost(len(*o.metadata)))):
		return noOffset(p.Index, kerr.InvalidRequest)
	}
	return kmsg.OffsetFetchResponseGroupTopicPartition{Partition: p.Index, Offset: o.offset, LeaderEpoch: o.leaderEpoch, Metadata: o.metadata}
}

func noOffset(index int32, err *kerr.Error) kmsg.OffsetFetchResponseGroupTopicPartition {
	return kmsg.OffsetFetchResponseGroupTopicPartition{Partition: index, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: code(err)}
}
