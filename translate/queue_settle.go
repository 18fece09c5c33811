package translate

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/nativewire"
)

// Kafka's acknowledgements are the native actions, and one more for an offset that has no record.
const (
	ackGap     int8 = 0
	ackRelease      = int8(nativewire.Release)
	ackRenew        = int8(nativewire.Renew)
)

// acknowledgement settles the offsets from first through last.
type acknowledgement struct {
	queuePartition
	first, last int64
	kind        int8
	// verdict is its place in a SettleJobs.
	verdict int
}

// lockGone lists the ways in which a partition says that a member does not hold a record.
// After a change of leader Kafka takes an offset that it has not given out for an invalid request.
var lockGone = []*kerr.Error{
	kerr.InvalidRecordState, kerr.InvalidRequest, kerr.NotLeaderForPartition, kerr.FencedLeaderEpoch, kerr.FencedStateEpoch,
	kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.ShareSessionNotFound, kerr.InvalidShareSessionEpoch,
}

func (s *Session) settleJobs(req *nativewire.SettleJobs) (nativewire.Response, error) {
	if err := checkWorker(req.Group, req.MemberID); err != nil {
		return nil, err
	}
	acks, err := acknowledgementsOf(req.Verdicts)
	if err != nil {
		return nil, err
	}
	s.workAs(req.Group, req.MemberID)
	resp := &nativewire.JobsSettled{Errors: make([]nativewire.Option[string], len(acks))}
	// A partition takes all the acknowledgements of a request or none. So a refused
	// set is halved and sent again, until each lost lock stands alone.
	for sets := [][]acknowledgement{acks}; len(sets) > 0 && len(acks) > 0; sets = sets[1:] {
		answer, err := s.acknowledge(sets[0])
		if err != nil {
			return nil, err
		}
		if resp.LockMs == 0 {
			resp.LockMs = millisUntil(answer.lockedUntil)
		}
		for _, set := range groupBy(sets[0], func(a acknowledgement) queuePartition { return a.queuePartition }) {
			refusal := answer.of(set[0].queuePartition, req.Verdicts[set[0].verdict].Job.Topic)
			if len(set) > 1 && is(refusal, kerr.InvalidRecordState, kerr.InvalidRequest) {
				sets = append(sets, set[:len(set)/2], set[len(set)/2:])
				continue
			}
			for _, a := range set {
				if refusal != nil {
					resp.Errors[a.verdict] = nativewire.Some(s.refusal(verdictError(refusal, a.kind)).Message)
				}
			}
		}
	}
	return resp, nil
}

// acknowledgementsOf checks verdicts, and puts them in the order of their offsets.
func acknowledgementsOf(verdicts []nativewire.Verdict) ([]acknowledgement, error) {
	if len(verdicts) > nativewire.MaxJobs {
		return nil, fail(nativewire.CodeInvalidRequest, "a request settles at most %d jobs, and this one has %d", nativewire.MaxJobs, len(verdicts))
	}
	acks := make([]acknowledgement, len(verdicts))
	for i, v := range verdicts {
		if err := checkTopic(v.Job.Topic); err != nil {
			return nil, err
		}
		if v.Action < nativewire.Finish || v.Action > nativewire.Renew {
			return nil, fail(nativewire.CodeInvalidRequest, "there is no %v", v.Action)
		}
		offset := min(clamp64(v.Job.Offset), math.MaxInt64-1)
		acks[i] = acknowledgement{queuePartition{v.Job.TopicID, clamp32(v.Job.Partition)}, offset, offset, int8(v.Action), i}
	}
	order := func(a, b acknowledgement) int {
		return cmp.Or(bytes.Compare(a.topic[:], b.topic[:]), cmp.Compare(a.partition, b.partition), cmp.Compare(a.first, b.first))
	}
	slices.SortFunc(acks, order)
	for i := 1; i < len(acks); i++ {
		if order(acks[i-1], acks[i]) == 0 {
			job := verdicts[acks[i].verdict].Job
			return nil, fail(nativewire.CodeInvalidRequest, "offset %d of partition %d of topic '%s' is named twice", job.Offset, job.Partition, job.Topic)
		}
	}
	return acks, nil
}

func verdictError(refusal error, kind int8) error {
	if !is(refusal, lockGone...) {
		return refusal
	}
	f := *refusal.(*failure) //nolint:errorlint // It comes straight from partitionError.
	f.code = nativewire.CodeLockLost
	// Only its text tells a group's refusal to renew any lock from the loss of this one. These are Kafka's words and ours.
	renewsNone := strings.Contains(f.detail, "is not enabled") || strings.Contains(f.detail, "acknowledge.enable is false")
	if kind == ackRenew && renewsNone {
		f.code = nativewire.CodeUnsupported
	}
	return &f
}

// acknowledged is the engine's answer to some acknowledgements.
type acknowledged struct {
	partitions  map[queuePartition]kmsg.ShareAcknowledgeResponseTopicPartition
	lockedUntil time.Time
}

func (a acknowledged) of(p queuePartition, topic string) error {
	answer, ok := a.partitions[p]
	if !ok {
		return fail(nativewire.CodeUnavailable, "%v", engine.ErrUnanswered)
	}
	return partitionError(answer.ErrorCode, answer.ErrorMessage, topic, p.partition)
}

// acknowledge sends acknowledgements that are in order within each partition.
func (s *Session) acknowledge(acks []acknowledgement) (acknowledged, error) {
	began := time.Now()
	resp, err := s.shareAcknowledge(acks)
	if s.sessionLost(err) {
		resp, err = s.shareAcknowledge(acks)
	}
	if err != nil {
		return acknowledged{}, err
	}
	answer := acknowledged{
		partitions:  map[queuePartition]kmsg.ShareAcknowledgeResponseTopicPartition{},
		lockedUntil: began.Add(time.Duration(resp.AcquisitionLockTimeoutMillis) * time.Millisecond),
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			answer.partitions[queuePartition{t.TopicID, p.Partition}] = p
		}
	}
	return answer, nil
}

// acknowledgeQuietly is for offsets that no client knows of. If it fails, their
// locks run out, and whoever is given them next settles them.
func (s *Session) acknowledgeQuietly(acks []acknowledgement) { _, _ = s.acknowledge(acks) }

func (s *Session) shareAcknowledge(acks []acknowledgement) (*kmsg.ShareAcknowledgeResponse, error) {
	share := &s.share
	if share.epoch == 0 { // Only a fetch can open a session. This one asks for no record.
		if _, err := s.shareFetch(&kmsg.ShareFetchRequest{ShareAcquireMode: recordLimit}, share.partitions); err != nil {
			return nil, err
		}
	}
	req := &kmsg.ShareAcknowledgeRequest{GroupID: new(share.group), MemberID: new(share.member), ShareSessionEpoch: share.epoch}
	for _, ofTopic := range groupBy(acks, func(a acknowledgement) nativewire.TopicID { return a.topic }) {
		topic := kmsg.ShareAcknowledgeRequestTopic{TopicID: ofTopic[0].topic}
		for _, ofPartition := range groupBy(ofTopic, func(a acknowledgement) int32 { return a.partition }) {
			p := kmsg.ShareAcknowledgeRequestTopicPartition{Partition: ofPartition[0].partition}
			for _, a := range ofPartition {
				req.IsRenewAck = req.IsRenewAck || a.kind == ackRenew
				p.AcknowledgementBatches = append(p.AcknowledgementBatches, kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{
					FirstOffset: a.first, LastOffset: a.last, AcknowledgeTypes: []int8{a.kind},
				})
			}
			topic.Partitions = append(topic.Partitions, p)
		}
		req.Topics = append(req.Topics, topic)
	}
	resp, err := call(&s.caller, req, func(*kmsg.ShareAcknowledgeResponse) error { return nil })
	if err == nil {
		err = kafkaError(resp.ErrorCode, resp.ErrorMessage, aboutGroup(share.group))
	}
	share.advance(err)
	return resp, err
}
