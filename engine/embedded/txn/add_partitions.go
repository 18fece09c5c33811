package txn

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// addPartitions serves AddPartitionsToTxn. Clients send v0 to v3. Later
// versions are the form that brokers use: several transactions at once, each
// of which may only ask whether its partitions are enrolled.
func (c *Coordinator) addPartitions(ctx context.Context, req *kmsg.AddPartitionsToTxnRequest) (kmsg.Response, error) {
	resp := req.ResponseKind().(*kmsg.AddPartitionsToTxnResponse)
	if req.Version >= 4 {
		for _, t := range req.Transactions {
			result, err := c.addToTransaction(ctx, req.Version, t)
			if err != nil {
				return nil, err
			}
			resp.Transactions = append(resp.Transactions, result)
		}
		return resp, nil
	}

	only := kmsg.AddPartitionsToTxnRequestTransaction{TransactionalID: req.TransactionalID, ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch}
	for _, t := range req.Topics {
		only.Topics = append(only.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic(t))
	}
	result, err := c.addToTransaction(ctx, req.Version, only)
	if err != nil {
		return nil, err
	}
	for _, t := range result.Topics {
		topic := kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp, nil
}

func (c *Coordinator) addToTransaction(ctx context.Context, version int16, req kmsg.AddPartitionsToTxnRequestTransaction) (kmsg.AddPartitionsToTxnResponseTransaction, error) {
	var partitions []Partition
	var errs []*kerr.Error
	unusable := false
	for _, t := range req.Topics {
		for _, index := range t.Partitions {
			p := Partition{t.Topic, index}
			err := c.checkEnrollable(p, version)
			partitions, errs, unusable = append(partitions, p), append(errs, err), unusable || err != nil
		}
	}

	id, producer := req.TransactionalID, Producer{req.ProducerID, req.ProducerEpoch}
	var err error
	switch {
	case unusable:
		for i := range errs {
			if errs[i] == nil {
				errs[i] = kerr.OperationNotAttempted
			}
		}
	case req.VerifyOnly:
		err = c.whenIdle(ctx, id, func() {
			for i, p := range partitions {
				errs[i] = c.machine.verify(id, producer, p)
			}
		})
	default:
		var out outcome
		out, err = c.run(ctx, id, func(now int64) outcome { return c.machine.enrol(now, id, producer, partitions) })
		errs = slices.Repeat([]*kerr.Error{out.err}, len(errs))
	}

	result := kmsg.AddPartitionsToTxnResponseTransaction{TransactionalID: id}
	for _, t := range req.Topics {
		topic := kmsg.AddPartitionsToTxnResponseTransactionTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.AddPartitionsToTxnResponseTransactionTopicPartition{
				Partition: index, ErrorCode: code(errs[0], version >= 2),
			})
			errs = errs[1:]
		}
		result.Topics = append(result.Topics, topic)
	}
	return result, err
}

// checkEnrollable says why AddPartitionsToTxn may not name a partition.
func (c *Coordinator) checkEnrollable(p Partition, version int16) *kerr.Error {
	internal := p.Topic == offsetsPartition.Topic || p.Topic == "__transaction_state" || p.Topic == "__share_group_state"
	switch {
	case internal && version < 4:
		return kerr.TopicAuthorizationFailed
	case p == offsetsPartition, c.partitions.Exists(p):
		return nil
	}
	return kerr.UnknownTopicOrPartition
}
