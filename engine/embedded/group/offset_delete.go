package group

// OffsetDelete, version 0.

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *machine) offsetDelete(req *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	g := s.groups[req.Group]
	switch {
	case req.Group == "":
		return &kmsg.OffsetDeleteResponse{ErrorCode: kerr.InvalidGroupID.Code}
	case g == nil || g.isShare:
		return &kmsg.OffsetDeleteResponse{ErrorCode: kerr.GroupIDNotFound.Code}
	case !g.isConsumer && !g.isEmpty() && g.protocolType != consumerProtocolType:
		return &kmsg.OffsetDeleteResponse{ErrorCode: kerr.NonEmptyGroup.Code}
	}
	var list offsetList
	for _, t := range req.Topics {
		list.addTopic(s.topics, t.Topic, [16]byte{}, false)
		for _, p := range t.Partitions {
			list.add(p.Partition, nil)
		}
	}
	for _, t := range list.known {
		for i, e := range t.entries {
			if g.consumes(t.Name) {
				t.entries[i].err = kerr.GroupSubscribedToTopic
			} else {
				s.dropOffset(g, partition{Topic: t.ID, Index: e.index})
			}
		}
	}
	resp := new(kmsg.OffsetDeleteResponse)
	for _, t := range list.inReplyOrder() {
		topic := kmsg.OffsetDeleteResponseTopic{Topic: t.Name}
		for _, e := range t.entries {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: e.index, ErrorCode: code(e.err)})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
