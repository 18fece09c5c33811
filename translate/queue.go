package translate

import (
	"cmp"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/nativewire"
)

const (
	// maxMemberIDBytes is Kafka's limit for the member of a share session.
	maxMemberIDBytes = 36
	// recordLimit is the acquire mode that does not round up to whole batches.
	recordLimit = 1
)

// queuePartition names a partition as the share requests do.
type queuePartition struct {
	topic     nativewire.TopicID
	partition int32
}

// shareSession is a connection's side of a Kafka share session. Native clients
// see neither its epochs nor its list of partitions.
type shareSession struct {
	group, member string
	// epoch is that of the next request. At 0 the session has to be opened, which
	// is also the way on after any doubt, since it leaves the member its locks.
	epoch int32
	// partitions are those of the last fetch.
	partitions []queuePartition
	// unsent is what was acquired, and did not fit the last response.
	unsent acquisition
}

func checkWorker(group, member string) error {
	if member == "" || len(member) > maxMemberIDBytes {
		return fail(nativewire.CodeInvalidRequest, "the member id of a queue has 1 to %d bytes, and this one has %d", maxMemberIDBytes, len(member))
	}
	return checkGroup(nativewire.CodeInvalidGroupID, group)
}

// queueHeartbeat always names the topics, and so is always given the whole assignment.
func (s *Session) queueHeartbeat(req *nativewire.QueueHeartbeat) (nativewire.Response, error) {
	err := checkWorker(req.Group, req.Member.MemberID)
	for _, topic := range req.Topics {
		err = cmp.Or(err, checkTopic(topic))
	}
	if err != nil {
		return nil, err
	}
	kreq := &kmsg.ShareGroupHeartbeatRequest{
		GroupID: req.Group, MemberID: req.Member.MemberID, MemberEpoch: req.Member.MemberEpoch,
		SubscribedTopicNames: append([]string{}, req.Topics...),
	}
	beat, err := call(&s.caller, kreq, func(resp *kmsg.ShareGroupHeartbeatResponse) error {
		return kafkaError(resp.ErrorCode, resp.ErrorMessage, aboutGroup(req.Group))
	})
	if err != nil {
		return nil, err
	}
	resp := &nativewire.GroupAssigned{MemberEpoch: beat.MemberEpoch, HeartbeatIntervalMs: uint32(max(beat.HeartbeatIntervalMillis, 0))}
	if beat.Assignment == nil {
		return resp, nil
	}
	var assigned []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic
	for _, t := range beat.Assignment.TopicPartitions {
		assigned = append(assigned, kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic(t))
	}
	resp.Assigned.Valid = true
	resp.Assigned.Value, err = s.nameAssignment(req.Topics, nil, assigned)
	return resp, err
}

// workAs makes the connection's share session that member's. A connection has
// only one, so another member's is closed, which releases its jobs.
func (s *Session) workAs(group, member string) {
	old := s.share
	if old.group == group && old.member == member {
		return
	}
	s.share = shareSession{group: group, member: member}
	if old.epoch > 0 {
		closing := &kmsg.ShareAcknowledgeRequest{GroupID: &old.group, MemberID: &old.member, ShareSessionEpoch: -1}
		_, _ = call(&s.caller, closing, func(*kmsg.ShareAcknowledgeResponse) error { return nil }) // The locks run out by themselves.
	}
}

// advance follows the answer to a request of the session.
func (share *shareSession) advance(err error) {
	switch {
	case err != nil:
		share.epoch = 0
	case share.epoch == math.MaxInt32:
		share.epoch = 1
	default:
		share.epoch++
	}
}

// sessionLost reports whether the engine turned a request away because it does not know the session as we do.
func (s *Session) sessionLost(err error) bool {
	return is(err, kerr.ShareSessionNotFound, kerr.InvalidShareSessionEpoch) && !s.client.Injected()
}

// shareFetched is a ShareFetch's response.
type shareFetched struct {
	*kmsg.ShareFetchResponse
	damage
}

// shareFetch makes req the session's next request, for just these partitions.
func (s *Session) shareFetch(req *kmsg.ShareFetchRequest, partitions []queuePartition) (fetched shareFetched, err error) {
	share := &s.share
	req.GroupID, req.MemberID, req.ShareSessionEpoch = new(share.group), new(share.member), share.epoch
	req.Topics, req.ForgottenTopicsData = nil, nil
	wanted := make(map[queuePartition]bool, len(partitions))
	for _, ofTopic := range groupBy(partitions, queuePartitionTopic) {
		topic := kmsg.ShareFetchRequestTopic{TopicID: ofTopic[0].topic}
		for _, p := range ofTopic {
			wanted[p] = true
			topic.Partitions = append(topic.Partitions, kmsg.ShareFetchRequestTopicPartition{Partition: p.partition})
		}
		req.Topics = append(req.Topics, topic)
	}
	var forgotten []queuePartition
	for _, p := range share.partitions {
		if share.epoch > 0 && !wanted[p] {
			forgotten = append(forgotten, p)
		}
	}
	for _, ofTopic := range groupBy(forgotten, queuePartitionTopic) {
		topic := kmsg.ShareFetchRequestForgottenTopicsData{TopicID: ofTopic[0].topic}
		for _, p := range ofTopic {
			topic.Partitions = append(topic.Partitions, p.partition)
		}
		req.ForgottenTopicsData = append(req.ForgottenTopicsData, topic)
	}

	result, err := s.once(&engine.Request{Body: req})
	if err == nil {
		fetched = shareFetched{result.Response.(*kmsg.ShareFetchResponse), damage{result.Reason}}
		err = kafkaError(fetched.ErrorCode, fetched.ErrorMessage, aboutGroup(share.group))
	}
	share.advance(err)
	share.partitions = partitions
	return fetched, err
}

func queuePartitionTopic(p queuePartition) nativewire.TopicID { return p.topic }
