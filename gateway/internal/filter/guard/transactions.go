package guard

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/gateway/acl"
)

// initProducerID treats a producer whose transactional id is the gateway's
// choice as one with none: it is for users who may write somewhere.
func (c check) initProducerID(req *kmsg.InitProducerIDRequest) {
	var code int16
	if req.TransactionalID != nil && !c.request.Reserved {
		code = c.txn(write, *req.TransactionalID)
	} else if !c.rights.AnyTopic(write) {
		code = c.cluster(kmsg.ACLOperationIdempotentWrite)
	}
	gate(c, code, func(resp *kmsg.InitProducerIDResponse, code int16) { resp.ErrorCode, resp.ProducerEpoch = code, -1 })
}

// addPartitionsToTxn is all or nothing. From v4 it is a request between brokers.
func (c check) addPartitionsToTxn(req *kmsg.AddPartitionsToTxnRequest) {
	if req.Version >= 4 {
		code := c.cluster(clusterAction)
		for _, txn := range req.Transactions {
			if acl.Reserved(txn.TransactionalID) {
				code = cmp.Or(code, c.txn(write, txn.TransactionalID))
			}
			for _, t := range txn.Topics {
				code = cmp.Or(code, c.unreserved(t.Topic))
			}
		}
		gate(c, code, func(resp *kmsg.AddPartitionsToTxnResponse, code int16) { resp.ErrorCode = code })
		return
	}
	whole := c.txn(write, req.TransactionalID)
	codes := each(req.Topics, func(t kmsg.AddPartitionsToTxnRequestTopic) int16 {
		return unless(whole, func() int16 { return c.topic(write, t.Topic) })
	})
	gate(c, cmp.Or(whole, cmp.Or(codes...)), func(resp *kmsg.AddPartitionsToTxnResponse, _ int16) {
		for i, t := range req.Topics {
			resp.Topics = append(resp.Topics, kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(p int32) kmsg.AddPartitionsToTxnResponseTopicPartition {
				return kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: p, ErrorCode: cmp.Or(codes[i], kerr.OperationNotAttempted.Code)}
			})})
		}
	})
}

func (c check) txnAndGroup(id, group string) int16 {
	return unless(c.txn(write, id), func() int16 { return c.group(read, group) })
}

func (c check) addOffsetsToTxn(req *kmsg.AddOffsetsToTxnRequest) {
	gate(c, c.txnAndGroup(req.TransactionalID, req.Group), func(resp *kmsg.AddOffsetsToTxnResponse, code int16) { resp.ErrorCode = code })
}

func (c check) txnOffsetCommit(req *kmsg.TxnOffsetCommitRequest) {
	whole := c.txnAndGroup(req.TransactionalID, req.Group)
	kept, refused := sift(req.Topics, func(t *kmsg.TxnOffsetCommitRequestTopic) int16 {
		return unless(whole, func() int16 { return c.topicAt(read, txnOffsetsByID, t.TopicID, t.Topic) })
	}, func(t *kmsg.TxnOffsetCommitRequestTopic, code int16) kmsg.TxnOffsetCommitResponseTopic {
		return kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: each(t.Partitions, func(p kmsg.TxnOffsetCommitRequestTopicPartition) kmsg.TxnOffsetCommitResponseTopicPartition {
			return kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: code}
		})}
	})
	rest := *req
	rest.Topics = kept
	forwardUnless(c, whole, &rest, len(kept), len(refused), func(resp *kmsg.TxnOffsetCommitResponse) { resp.Topics = append(refused, resp.Topics...) })
}

func (c check) endTxn(req *kmsg.EndTxnRequest) {
	gate(c, c.txn(write, req.TransactionalID), func(resp *kmsg.EndTxnResponse, code int16) { resp.ErrorCode = code })
}

func (c check) writeTxnMarkers(req *kmsg.WriteTxnMarkersRequest) {
	var code int16
	if !c.rights.Cluster(clusterAction) {
		code = c.cluster(alter)
	}
	for _, m := range req.Markers {
		for _, t := range m.Topics {
			code = cmp.Or(code, c.unreserved(t.Topic))
		}
	}
	gate(c, code, func(resp *kmsg.WriteTxnMarkersResponse, code int16) {
		for _, m := range req.Markers {
			resp.Markers = append(resp.Markers, kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID, Topics: each(m.Topics, func(t kmsg.WriteTxnMarkersRequestMarkerTopic) kmsg.WriteTxnMarkersResponseMarkerTopic {
				return kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(p int32) kmsg.WriteTxnMarkersResponseMarkerTopicPartition {
					return kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: p, ErrorCode: code}
				})}
			})})
		}
	})
}

func (c check) describeTransactions(req *kmsg.DescribeTransactionsRequest) {
	kept, refused := sift(req.TransactionalIDs, func(id *string) int16 { return c.txn(describe, *id) },
		func(id *string, code int16) kmsg.DescribeTransactionsResponseTransactionState {
			return kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: *id, ErrorCode: code}
		})
	rest := *req
	rest.TransactionalIDs = kept
	forwardRest(c, &rest, len(kept), len(refused), func(resp *kmsg.DescribeTransactionsResponse) {
		for i := range resp.TransactionStates {
			topics := &resp.TransactionStates[i].Topics
			*topics = slices.DeleteFunc(*topics, func(t kmsg.DescribeTransactionsResponseTransactionStateTopic) bool { return c.hidden(t.Topic) })
		}
		resp.TransactionStates = append(resp.TransactionStates, refused...)
	})
}

func (c check) listTransactions(req *kmsg.ListTransactionsRequest) {
	forward(c, req, func(resp *kmsg.ListTransactionsResponse) {
		resp.TransactionStates = slices.DeleteFunc(resp.TransactionStates, func(t kmsg.ListTransactionsResponseTransactionState) bool {
			return !c.rights.Allows(describe, txnResource, t.TransactionalID)
		})
	})
}
