package translate

import (
	"cmp"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/nativewire"
)

// The times that ListOffsets takes to mean a partition's ends.
const (
	latest   = -1
	earliest = -2
)

// noMember commits from outside a group.
var noMember = nativewire.Member{MemberEpoch: -1}

type offsetMap map[nativewire.TopicPartition]int64

// listOffsets answers for every partition, or fails.
func (c *caller) listOffsets(partitions []nativewire.TopicPartition, timestamp int64, isolation int8) (offsetMap, error) {
	req := &kmsg.ListOffsetsRequest{ReplicaID: -1, IsolationLevel: isolation}
	for _, same := range groupBy(partitions, partitionTopic) {
		topic := kmsg.ListOffsetsRequestTopic{Topic: same[0].Topic}
		for _, p := range numbers(same) {
			topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: p, CurrentLeaderEpoch: -1, Timestamp: timestamp})
		}
		req.Topics = append(req.Topics, topic)
	}
	offsets := offsetMap{}
	_, err := call(c, req, func(resp *kmsg.ListOffsetsResponse) error {
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode != 0 {
					return partitionError(p.ErrorCode, nil, t.Topic, p.Partition)
				}
				offsets[nativewire.TopicPartition{Topic: t.Topic, Partition: uint32(p.Partition)}] = p.Offset
			}
		}
		if len(offsets) != len(partitions) {
			return engine.ErrUnanswered
		}
		return nil
	})
	return offsets, err
}

func (c *caller) listOffset(p nativewire.TopicPartition, timestamp int64) (int64, error) {
	offsets, err := c.listOffsets([]nativewire.TopicPartition{p}, timestamp, 0)
	return offsets[p], err
}

func (s *Session) getOffsetBounds(req *nativewire.GetOffsetBounds) (nativewire.Response, error) {
	if err := checkTopic(req.Topic); err != nil {
		return nil, err
	}
	var end int64
	start, err := s.listOffset(nativewire.TopicPartition(*req), earliest)
	if err == nil {
		end, err = s.listOffset(nativewire.TopicPartition(*req), latest)
	}
	return &nativewire.OffsetBounds{Earliest: uint64(start), Latest: uint64(end)}, s.whichIsMissing(err, req.Topic,
		failBare(nativewire.CodeUnknownTopicOrPartition, "Partition %d not found for topic '%s'", req.Partition, req.Topic))
}

func (s *Session) getOffsetForTimestamp(req *nativewire.GetOffsetForTimestamp) (nativewire.Response, error) {
	if err := checkTopic(req.Topic); err != nil {
		return nil, err
	}
	p := nativewire.TopicPartition{Topic: req.Topic, Partition: req.Partition}
	offset, err := s.listOffset(p, max(req.TimestampMs, 0)) // Negative times are marks to Kafka.
	return &nativewire.OffsetForTimestamp{Offset: optional(offset)}, s.whichIsMissing(err, req.Topic, invalidPartition(p))
}

func (s *Session) commitOffset(req *nativewire.CommitOffset) (nativewire.Response, error) {
	positions := []nativewire.Position{{Topic: req.Topic, Partition: req.Partition, Offset: req.Offset}}
	if err := cmp.Or(checkGroup(nativewire.CodeInvalidConsumerGroup, req.ConsumerGroup), checkStorable(positions)); err != nil {
		return nil, err
	}
	return &nativewire.OffsetCommitted{}, s.commit(req.ConsumerGroup, noMember, positions, false)
}

func checkStorable(positions []nativewire.Position) error {
	for _, p := range positions {
		if p.Offset > math.MaxInt64 {
			return fail(nativewire.CodeOffsetOutOfRange, "offset %d is above %d, the largest that can be stored", p.Offset, int64(math.MaxInt64))
		}
	}
	return checkPositions(positions)
}

func (s *Session) storeOffsets(req *nativewire.StoreOffsets) (nativewire.Response, error) {
	member := req.Member.Or(noMember)
	err := cmp.Or(checkGroup(nativewire.CodeInvalidGroupID, req.Group), checkStorable(req.Positions))
	if err == nil && req.Member.Valid {
		err = checkName(nativewire.CodeInvalidRequest, "member id", member.MemberID)
	}
	if err != nil || len(req.Positions) == 0 {
		return &nativewire.Ok{}, err
	}
	positions, err := s.verifyTopics(req.Positions)
	if err != nil {
		return nil, err
	}
	if !req.Transaction.Valid {
		return &nativewire.Ok{}, s.commit(req.Group, member, positions, s.serves(kmsg.OffsetCommit, commitByID))
	}
	txn, err := asKafkaTransaction(req.Transaction.Value)
	if err == nil {
		err = s.enrolGroup(txn, req.Group)
	}
	if err != nil {
		return nil, err
	}
	return &nativewire.Ok{}, s.commitInTransaction(txn, req.Group, member, positions)
}

// verifyTopics refuses positions in a topic that has been replaced, since they
// would make readers skip its successor's records. It returns them with ids.
func (s *Session) verifyTopics(positions []nativewire.Position) ([]nativewire.Position, error) {
	names := make([]string, len(positions))
	for i, p := range positions {
		names[i] = p.Topic
	}
	topics, err := s.topicsByName(names)
	if err != nil {
		return nil, err
	}
	verified := make([]nativewire.Position, len(positions))
	for i, p := range positions {
		id, err := topics.id(p.Topic)
		if err != nil {
			return nil, err
		}
		if p.TopicID != id && p.TopicID != (nativewire.TopicID{}) {
			return nil, fail(nativewire.CodeUnknownTopicID, "topic '%s' has been deleted and created again", p.Topic)
		}
		p.TopicID = id
		verified[i] = p
	}
	return verified, nil
}

func (c *caller) commit(group string, member nativewire.Member, positions []nativewire.Position, byID bool) error {
	req := &kmsg.OffsetCommitRequest{Group: group, MemberID: member.MemberID, Generation: member.MemberEpoch, RetentionTimeMillis: -1}
	names := map[nativewire.TopicID]string{}
	for _, same := range groupBy(positions, positionTopic) {
		topic := kmsg.OffsetCommitRequestTopic{Topic: same[0].Topic}
		if byID {
			req.Version, topic = commitByID, kmsg.OffsetCommitRequestTopic{TopicID: same[0].TopicID}
			names[topic.TopicID] = same[0].Topic
		}
		for _, p := range same {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{
				Partition: int32(p.Partition), Offset: int64(p.Offset), Timestamp: -1, LeaderEpoch: -1,
			})
		}
		req.Topics = append(req.Topics, topic)
	}
	_, err := call(c, req, func(resp *kmsg.OffsetCommitResponse) error {
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode == kerr.GroupIDNotFound.Code {
					return kafkaError(p.ErrorCode, new("it has been deleted, or is a share group, which has no offsets to commit"), "group "+group)
				}
				if p.ErrorCode != 0 {
					return partitionError(p.ErrorCode, nil, cmp.Or(t.Topic, names[t.TopicID]), p.Partition)
				}
			}
		}
		return nil
	})
	if member == noMember && is(err, kerr.UnknownMemberID) {
		return fail(nativewire.CodeGroupNotEmpty, "group '%s' has live members, and only they may store its offsets", group)
	}
	return err
}

// stored returns a group's offsets in the given partitions, or in all for nil.
// Partitions with none are left out.
func (c *caller) stored(group string, partitions []nativewire.TopicPartition, stable bool) (offsetMap, error) {
	req := &kmsg.OffsetFetchRequest{Group: group, RequireStable: stable}
	for _, same := range groupBy(partitions, partitionTopic) {
		req.Topics = append(req.Topics, kmsg.OffsetFetchRequestTopic{Topic: same[0].Topic, Partitions: numbers(same)})
	}
	offsets := offsetMap{}
	_, err := call(c, req, func(resp *kmsg.OffsetFetchResponse) error {
		clear(offsets)
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode == 0 && p.Offset >= 0 {
					offsets[nativewire.TopicPartition{Topic: t.Topic, Partition: uint32(p.Partition)}] = p.Offset
				} else if err := partitionError(p.ErrorCode, nil, t.Topic, p.Partition); err != nil && !is(err, kerr.UnknownTopicOrPartition) {
					return err
				}
			}
		}
		return kafkaError(resp.ErrorCode, nil, aboutGroup(group))
	})
	if is(err, kerr.GroupIDNotFound) {
		err = nil
	}
	return offsets, err
}

func (m offsetMap) find(p nativewire.TopicPartition) nativewire.Option[uint64] {
	offset, ok := m[p]
	return nativewire.Option[uint64]{Value: uint64(offset), Valid: ok}
}

func (s *Session) getOffset(req *nativewire.GetOffset) (nativewire.Response, error) {
	var offsets offsetMap
	p := nativewire.TopicPartition{Topic: req.Topic, Partition: req.Partition}
	err := cmp.Or(checkGroup(nativewire.CodeInvalidConsumerGroup, req.ConsumerGroup), checkTopic(req.Topic))
	if err == nil {
		offsets, err = s.stored(req.ConsumerGroup, []nativewire.TopicPartition{p}, false)
	}
	return &nativewire.Offset{Offset: offsets.find(p)}, without(err, "not found", "no offset")
}

// fetchOffsets reads identities first. If a topic is replaced meanwhile, its
// offsets come with the old identity, which a Read then refuses.
func (s *Session) fetchOffsets(req *nativewire.FetchOffsets) (nativewire.Response, error) {
	resp := &nativewire.OffsetsFetched{Partitions: make([]nativewire.PartitionOffsets, len(req.Partitions))}
	if err := checkPartitions(req.Partitions); err != nil || len(req.Partitions) == 0 {
		return resp, err
	}
	var names []string
	for _, p := range req.Partitions {
		names = append(names, p.Topic)
	}
	topics, err := s.topicsByName(names)
	for i := 0; i < len(names) && err == nil; i++ {
		resp.Partitions[i].TopicID, err = topics.id(names[i])
	}
	var stored, start, stable, end offsetMap
	if err == nil && req.Group.Valid {
		if err = checkGroup(nativewire.CodeInvalidGroupID, req.Group.Value); err == nil {
			stored, err = s.stored(req.Group.Value, req.Partitions, req.Stable)
		}
	}
	if err == nil {
		start, err = s.listOffsets(req.Partitions, earliest, 0)
	}
	if err == nil {
		stable, err = s.listOffsets(req.Partitions, latest, 1)
	}
	if err == nil {
		end, err = s.listOffsets(req.Partitions, latest, 0)
	}
	for i, p := range req.Partitions {
		o := &resp.Partitions[i]
		o.Stored, o.Earliest, o.Stable, o.Latest = stored.find(p), uint64(start[p]), uint64(stable[p]), uint64(end[p])
	}
	return resp, err
}

func (s *Session) deleteOffset(req *nativewire.DeleteOffset) (nativewire.Response, error) {
	if err := cmp.Or(checkGroup(nativewire.CodeInvalidGroupID, req.Group), checkTopic(req.Topic)); err != nil {
		return nil, err
	}
	kreq := &kmsg.OffsetDeleteRequest{Group: req.Group, Topics: []kmsg.OffsetDeleteRequestTopic{
		{Topic: req.Topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: clamp32(req.Partition)}}},
	}}
	_, err := call(&s.caller, kreq, func(resp *kmsg.OffsetDeleteResponse) error {
		if resp.ErrorCode == 0 && len(resp.Topics) == 1 && len(resp.Topics[0].Partitions) == 1 {
			return partitionError(resp.Topics[0].Partitions[0].ErrorCode, nil, req.Topic, clamp32(req.Partition))
		}
		return cmp.Or(kafkaError(resp.ErrorCode, nil, aboutGroup(req.Group)), engine.ErrUnanswered)
	})
	if is(err, kerr.GroupIDNotFound) {
		err = nil
	}
	return &nativewire.Ok{}, recode(err, kerr.GroupSubscribedToTopic, nativewire.CodeGroupNotEmpty)
}
