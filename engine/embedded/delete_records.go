package embedded

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/store"
)

// deleteRecords moves the logs' starts in one commit.
func (c *call) deleteRecords(req *kmsg.DeleteRecordsRequest) (*kmsg.DeleteRecordsResponse, error) {
	resp := kmsg.NewPtrDeleteRecordsResponse()
	resp.Topics = make([]kmsg.DeleteRecordsResponseTopic, len(req.Topics))
	var trims []store.Trim
	var trimmed []*kmsg.DeleteRecordsResponseTopicPartition
	for i, rt := range req.Topics {
		answers := make([]kmsg.DeleteRecordsResponseTopicPartition, len(rt.Partitions))
		resp.Topics[i] = kmsg.DeleteRecordsResponseTopic{Topic: rt.Topic, Partitions: answers}
		for j, rp := range rt.Partitions {
			t, l, err := c.catalog.partition(false, store.TopicID{}, rt.Topic, rp.Partition)
			if err := c.awaitDurable(l); err != nil {
				return nil, err
			}
			if err == nil {
				rp.Offset, err = c.trimOffset(t, l, rp.Offset)
			}
			answers[j] = kmsg.DeleteRecordsResponseTopicPartition{Partition: rp.Partition, LowWatermark: -1, ErrorCode: codeOf(err)}
			if err == nil {
				trims, trimmed = append(trims, store.Trim{Log: l, Offset: rp.Offset}), append(trimmed, &answers[j])
			}
		}
	}
	commitErr := c.store.Apply(context.Background(), &store.Change{Trims: trims})
	for i, answer := range trimmed {
		bounds, err := trims[i].Log.Bounds()
		answer.ErrorCode = codeOf(cmp.Or(commitErr, err))
		if answer.ErrorCode == 0 {
			answer.LowWatermark = bounds.Start
		}
	}
	return resp, nil
}

// trimOffset checks the offset that a log is asked to start at.
func (e *Engine) trimOffset(t *topic, l *store.Log, offset int64) (int64, error) {
	bounds, err := l.Bounds()
	switch {
	case err != nil:
		return 0, err
	case e.showsGroups(t):
		return 0, errInternalTopic
	case t.settings.Compact && !t.settings.Delete:
		return 0, kerr.PolicyViolation
	case offset == latestOffset:
		return bounds.End, nil
	case offset < 0 || offset > bounds.End:
		return 0, kerr.OffsetOutOfRange
	}
	return offset, nil
}
