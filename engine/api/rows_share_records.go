package api

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// acknowledgements counts the batches but not their types, which stay one byte each once decoded.
var acknowledgements = structs(i64, i64, text)

var shareFetch = Row{
	MayWait:  true,
	byIDFrom: 1,
	size:     listing,
	layout: fields{
		text, text, i32, i32, i32, i32, i32.from(1), i32.from(1), i8.from(2), i8.from(2),
		structs(uuid, structs(i32, i32.until(0), acknowledgements)),
		structs(uuid, list(i32)),
	},
	parts: splitBy(splitShareFetch),
	inRequest: names(func(req *kmsg.ShareFetchRequest, visit Visitor) {
		visit(group(req.GroupID))
		for _, t := range req.Topics {
			visit(topicOrID(nil, t.TopicID))
		}
		for _, t := range req.ForgottenTopicsData {
			visit(topicOrID(nil, t.TopicID))
		}
	}),
	inReply: names(func(resp *kmsg.ShareFetchResponse, visit Visitor) {
		for _, t := range resp.Topics {
			visit(topicOrID(nil, t.TopicID))
		}
	}),
	refuse: atTop(func(resp *kmsg.ShareFetchResponse, why Refusal) {
		resp.ErrorCode, resp.ErrorMessage = why.Code, why.Message
	}),
}

// RefusedShareFetchPartition is a partition of a ShareFetch reply that has an error and no records.
func RefusedShareFetchPartition(partition int32, why Refusal) kmsg.ShareFetchResponseTopicPartition {
	return kmsg.ShareFetchResponseTopicPartition{Partition: partition, ErrorCode: why.Code, ErrorMessage: why.Message, Records: []byte{}}
}

// WithoutAcknowledgements returns a copy of a ShareFetch's topic that only joins the session.
func WithoutAcknowledgements(t kmsg.ShareFetchRequestTopic) kmsg.ShareFetchRequestTopic {
	t.Partitions = slices.Clone(t.Partitions)
	for i := range t.Partitions {
		t.Partitions[i].AcknowledgementBatches = nil
	}
	return t
}

// splitShareFetch refuses a topic twice over, as Kafka does: its fetch, unless the request
// only renews locks or ends the session, and its acknowledgements, if the request has any.
func splitShareFetch(rest *kmsg.ShareFetchRequest, s *sieve) func(*kmsg.ShareFetchResponse) {
	fetches := rest.ShareSessionEpoch != -1 && !rest.IsRenewAck
	acknowledges := slices.ContainsFunc(rest.Topics, func(t kmsg.ShareFetchRequestTopic) bool {
		return slices.ContainsFunc(t.Partitions, func(p kmsg.ShareFetchRequestTopicPartition) bool { return len(p.AcknowledgementBatches) > 0 })
	})
	refused := sift(s, &rest.Topics, func(t *kmsg.ShareFetchRequestTopic) Name { return topicOrID(nil, t.TopicID) },
		func(t *kmsg.ShareFetchRequestTopic, why Refusal) kmsg.ShareFetchResponseTopic {
			partitions := mapped(t.Partitions, func(p kmsg.ShareFetchRequestTopicPartition) kmsg.ShareFetchResponseTopicPartition {
				answer := RefusedShareFetchPartition(p.Partition, why)
				if !fetches {
					answer.ErrorCode, answer.ErrorMessage = 0, nil
				}
				if acknowledges {
					answer.AcknowledgeErrorCode, answer.AcknowledgeErrorMessage = why.Code, why.Message
				}
				return answer
			})
			return kmsg.ShareFetchResponseTopic{TopicID: t.TopicID, Partitions: partitions}
		})
	return func(resp *kmsg.ShareFetchResponse) {
		if len(refused) > 0 && resp.ErrorCode == 0 && (fetches || acknowledges) {
			mergeShareRefusals(resp, refused)
		}
	}
}

// mergeShareRefusals lists no partition twice. The reply can have a refused one already,
// since it covers the whole session. Records that were acquired for it are not dropped here.
func mergeShareRefusals(resp *kmsg.ShareFetchResponse, refused []kmsg.ShareFetchResponseTopic) {
	type partition struct {
		topic  TopicID
		number int32
	}
	topicAt, partitionAt := map[TopicID]int{}, map[partition]int{}
	for i, t := range resp.Topics {
		topicAt[t.TopicID] = i
		for j, p := range t.Partitions {
			partitionAt[partition{t.TopicID, p.Partition}] = j
		}
	}
	for _, t := range refused {
		if _, listed := topicAt[t.TopicID]; !listed {
			topicAt[t.TopicID] = len(resp.Topics)
			resp.Topics = append(resp.Topics, kmsg.ShareFetchResponseTopic{TopicID: t.TopicID})
		}
		into := &resp.Topics[topicAt[t.TopicID]]
		for _, p := range t.Partitions {
			at, listed := partitionAt[partition{t.TopicID, p.Partition}]
			switch {
			case !listed:
				partitionAt[partition{t.TopicID, p.Partition}] = len(into.Partitions)
				into.Partitions = append(into.Partitions, p)
			case len(into.Partitions[at].AcquiredRecords) == 0:
				into.Partitions[at] = p
			default:
				into.Partitions[at].AcknowledgeErrorCode = p.AcknowledgeErrorCode
				into.Partitions[at].AcknowledgeErrorMessage = p.AcknowledgeErrorMessage
			}
		}
	}
}

var shareAcknowledge = Row{
	MayWait:  true,
	byIDFrom: 1,
	size:     listing,
	layout:   fields{text, text, i32, i8.from(2), structs(uuid, structs(i32, acknowledgements))},
	parts: partsOf(
		listAt(func(req *kmsg.ShareAcknowledgeRequest) *[]kmsg.ShareAcknowledgeRequestTopic { return &req.Topics },
			func(t *kmsg.ShareAcknowledgeRequestTopic) Name { return topicOrID(nil, t.TopicID) }),
		listAt(func(resp *kmsg.ShareAcknowledgeResponse) *[]kmsg.ShareAcknowledgeResponseTopic { return &resp.Topics },
			func(t *kmsg.ShareAcknowledgeResponseTopic) Name { return topicOrID(nil, t.TopicID) }),
		refusedLast,
		func(t *kmsg.ShareAcknowledgeRequestTopic, why Refusal) kmsg.ShareAcknowledgeResponseTopic {
			partitions := mapped(t.Partitions, func(p kmsg.ShareAcknowledgeRequestTopicPartition) kmsg.ShareAcknowledgeResponseTopicPartition {
				return kmsg.ShareAcknowledgeResponseTopicPartition{Partition: p.Partition, ErrorCode: why.Code, ErrorMessage: why.Message}
			})
			return kmsg.ShareAcknowledgeResponseTopic{TopicID: t.TopicID, Partitions: partitions}
		},
	),
	inRequest: names(func(req *kmsg.ShareAcknowledgeRequest, visit Visitor) { visit(group(req.GroupID)) }),
	refuse: atTop(func(resp *kmsg.ShareAcknowledgeResponse, why Refusal) {
		resp.ErrorCode, resp.ErrorMessage = why.Code, why.Message
	}),
}
