package embedded

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store"
)

type activeProducer = kmsg.DescribeProducersResponseTopicPartitionActiveProducer

// describeProducers serves v0.
func (c *call) describeProducers(req *kmsg.DescribeProducersRequest) (*kmsg.DescribeProducersResponse, error) {
	resp := kmsg.NewPtrDescribeProducersResponse()
	listed := 0
	for _, rt := range req.Topics {
		answers := kmsg.DescribeProducersResponseTopic{Topic: rt.Topic}
		badName, t := kafkawire.CheckTopicName(rt.Topic), c.catalog.named(rt.Topic)
		for _, partition := range rt.Partitions {
			l, err := t.log(partition)
			if badName != nil {
				err = engine.Errorf(kerr.InvalidTopicException, "%v", badName)
			} else if err == nil {
				_, err = l.Bounds()
			}
			if err == nil && listed >= maxListedProducers {
				err = engine.Errorf(kerr.InvalidRequest, "one reply lists at most %d producers; ask for fewer partitions", maxListedProducers)
			}
			answer := kmsg.DescribeProducersResponseTopicPartition{Partition: partition, ErrorCode: codeOf(err), ErrorMessage: messageOf(err)}
			if err == nil {
				listed += l.ProducerCount()
				if !c.reserve(listed*listedProducerBytes, true) {
					return nil, engine.ErrClosed
				}
				answer.ActiveProducers = activeProducers(l)
			}
			answers.Partitions = append(answers.Partitions, answer)
		}
		resp.Topics = append(resp.Topics, answers)
	}
	// The lists cover batches that may not be durable yet. If the disk has
	// failed, they are still the best that an operator can be told.
	_ = c.store.Apply(c.ctx, &store.Change{})
	return resp, c.ctx.Err()
}

func activeProducers(l *store.Log) (list []activeProducer) {
	for _, p := range l.Producers() {
		list = append(list, activeProducer{
			ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
			CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: p.TransactionStart,
		})
	}
	return list
}
