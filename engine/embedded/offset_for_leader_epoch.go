package embedded

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// offsetForLeaderEpoch tells a reader how much of what it read in an epoch the log still has.
func (c *call) offsetForLeaderEpoch(req *kmsg.OffsetForLeaderEpochRequest) (*kmsg.OffsetForLeaderEpochResponse, error) {
	resp := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, rt := range req.Topics {
		answers := kmsg.OffsetForLeaderEpochResponseTopic{Topic: rt.Topic}
		for _, rp := range rt.Partitions {
			l, err := c.catalog.named(rt.Topic).log(rp.Partition)
			if err == nil {
				err = c.checkLeaderEpoch(rp.CurrentLeaderEpoch)
			}
			if err == nil {
				if err := c.awaitDurable(l); err != nil {
					return nil, err
				}
				_, err = l.Bounds()
			}
			a := kmsg.NewOffsetForLeaderEpochResponseTopicPartition()
			a.Partition, a.ErrorCode = rp.Partition, codeOf(err)
			if err == nil && 0 <= rp.LeaderEpoch && rp.LeaderEpoch <= c.leaderEpoch() {
				a.LeaderEpoch, a.EndOffset = l.EpochEnd(rp.LeaderEpoch)
			}
			answers.Partitions = append(answers.Partitions, a)
		}
		resp.Topics = append(resp.Topics, answers)
	}
	return resp, nil
}
