package embedded

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/store"
)

// offsetForLeaderEpoch knows one epoch, which ends where the log does.
func (c *call) offsetForLeaderEpoch(req *kmsg.OffsetForLeaderEpochRequest) (*kmsg.OffsetForLeaderEpochResponse, error) {
	resp := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, rt := range req.Topics {
		answers := kmsg.OffsetForLeaderEpochResponseTopic{Topic: rt.Topic}
		for _, rp := range rt.Partitions {
			l, err := c.catalog.named(rt.Topic).log(rp.Partition)
			if err == nil {
				err = checkLeaderEpoch(rp.CurrentLeaderEpoch)
			}
			var bounds store.Bounds
			if err == nil {
				if err := c.settle(l); err != nil {
					return nil, err
				}
				bounds, err = l.Bounds()
			}
			a := kmsg.NewOffsetForLeaderEpochResponseTopicPartition()
			a.Partition, a.ErrorCode = rp.Partition, codeOf(err)
			if err == nil && rp.LeaderEpoch == store.LeaderEpoch {
				a.LeaderEpoch, a.EndOffset = store.LeaderEpoch, bounds.End
			}
			answers.Partitions = append(answers.Partitions, a)
		}
		resp.Topics = append(resp.Topics, answers)
	}
	return resp, nil
}
