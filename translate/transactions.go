package translate

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/nativewire"
)

// kafkaTransaction is how the engine knows a transactional producer.
type kafkaTransaction struct {
	id         string
	producerID int64
	epoch      int16
}

func checkTransactionalID(id string) error {
	if isReserved(id) {
		return fail(nativewire.CodeInvalidTxnID, "ids that start with %s are the gateway's own", engine.ReservedPrefix)
	}
	return checkName(nativewire.CodeInvalidTxnID, "transactional id", id)
}

func asKafkaTransaction(t nativewire.Transaction) (kafkaTransaction, error) {
	return kafkaTransaction{id: t.TransactionalID, producerID: int64(t.ProducerID), epoch: int16(t.ProducerEpoch)},
		cmp.Or(checkTransactionalID(t.TransactionalID), checkProducer(t.ProducerID, t.ProducerEpoch))
}

func (s *Session) initProducer(req *nativewire.InitProducer) (nativewire.Response, error) {
	var name *string
	if req.TransactionalID.Valid {
		name = &req.TransactionalID.Value
		if err := checkTransactionalID(*name); err != nil {
			return nil, err
		}
	}
	id, epoch := int64(-1), int16(-1)
	if req.Current.Valid {
		current := req.Current.Value
		if err := checkProducer(current.ProducerID, current.ProducerEpoch); err != nil {
			return nil, err
		}
		id, epoch = int64(current.ProducerID), int16(current.ProducerEpoch)
	}
	resp, err := s.initKafkaProducer(name, clamp32(req.TimeoutMs), id, epoch)
	if err != nil {
		return nil, err
	}
	return &nativewire.ProducerIDInitialized{ProducerID: uint64(resp.ProducerID), ProducerEpoch: uint16(resp.ProducerEpoch)}, nil
}

func (c *caller) initKafkaProducer(name *string, timeoutMs int32, id int64, epoch int16) (*kmsg.InitProducerIDResponse, error) {
	req := &kmsg.InitProducerIDRequest{TransactionalID: name, TransactionTimeoutMillis: timeoutMs, ProducerID: id, ProducerEpoch: epoch}
	return call(c, req, func(resp *kmsg.InitProducerIDResponse) error { return kafkaError(resp.ErrorCode, nil, "producer") })
}

func (s *Session) enrolPartitions(req *nativewire.EnrolPartitions) (nativewire.Response, error) {
	txn, err := asKafkaTransaction(req.Transaction)
	if err != nil || len(req.Partitions) == 0 {
		return &nativewire.Ok{}, err
	}
	return &nativewire.Ok{}, s.enrol(txn, req.Partitions)
}

func (c *caller) enrol(txn kafkaTransaction, partitions []nativewire.TopicPartition) error {
	if err := checkPartitions(partitions); err != nil {
		return err
	}
	req := &kmsg.AddPartitionsToTxnRequest{TransactionalID: txn.id, ProducerID: txn.producerID, ProducerEpoch: txn.epoch}
	for _, same := range groupBy(partitions, partitionTopic) {
		req.Topics = append(req.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: same[0].Topic, Partitions: numbers(same)})
	}
	_, err := call(c, req, func(resp *kmsg.AddPartitionsToTxnResponse) (err error) {
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode != 0 && (err == nil || is(err, kerr.OperationNotAttempted)) {
					err = partitionError(p.ErrorCode, nil, t.Topic, p.Partition)
				}
			}
		}
		return err
	})
	return err
}

func numbers(partitions []nativewire.TopicPartition) []int32 {
	out := make([]int32, len(partitions))
	for i, p := range partitions {
		out[i] = clamp32(p.Partition)
	}
	return out
}

func (c *caller) enrolGroup(txn kafkaTransaction, group string) error {
	req := &kmsg.AddOffsetsToTxnRequest{TransactionalID: txn.id, ProducerID: txn.producerID, ProducerEpoch: txn.epoch, Group: group}
	_, err := call(c, req, func(resp *kmsg.AddOffsetsToTxnResponse) error { return kafkaError(resp.ErrorCode, nil, "transaction") })
	return err
}

func (c *caller) commitInTransaction(txn kafkaTransaction, group string, member nativewire.Member, positions []nativewire.Position) error {
	req := &kmsg.TxnOffsetCommitRequest{
		TransactionalID: txn.id, ProducerID: txn.producerID, ProducerEpoch: txn.epoch,
		Group: group, MemberID: member.MemberID, Generation: member.MemberEpoch,
	}
	for _, same := range groupBy(positions, positionTopic) {
		topic := kmsg.TxnOffsetCommitRequestTopic{Topic: same[0].Topic}
		for _, p := range same {
			topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
				Partition: int32(p.Partition), Offset: clamp64(p.Offset), LeaderEpoch: -1,
			})
		}
		req.Topics = append(req.Topics, topic)
	}
	_, err := call(c, req, func(resp *kmsg.TxnOffsetCommitResponse) error {
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode != 0 {
					return partitionError(p.ErrorCode, nil, t.Topic, p.Partition)
				}
			}
		}
		return nil
	})
	return err
}

func (s *Session) endTransaction(req *nativewire.EndTransaction) (nativewire.Response, error) {
	txn, err := asKafkaTransaction(req.Transaction)
	if err != nil {
		return nil, err
	}
	return &nativewire.Ok{}, s.end(txn, req.Commit)
}

func (c *caller) end(txn kafkaTransaction, commit bool) error {
	req := &kmsg.EndTxnRequest{TransactionalID: txn.id, ProducerID: txn.producerID, ProducerEpoch: txn.epoch, Commit: commit}
	_, err := call(c, req, func(resp *kmsg.EndTxnResponse) error { return kafkaError(resp.ErrorCode, nil, "transaction") })
	return err
}
