package api

import "github.com/twmb/franz-go/pkg/kmsg"

var initProducerID = Row{
	MayWait:   true,
	size:      ordinary,
	inRequest: names(func(req *kmsg.InitProducerIDRequest, visit Visitor) { visit(transaction(req.TransactionalID)) }),
	refuse: atTop(func(resp *kmsg.InitProducerIDResponse, why Refusal) {
		resp.ErrorCode, resp.ProducerEpoch = why.Code, -1
	}),
}

// addPartitionsToTxn is a request between brokers from v4, with a list of transactions.
var addPartitionsToTxn = Row{
	MayWait: true,
	size:    listing,
	layout: fields{
		text.until(3), i64.until(3), i16.until(3),
		structs(text, list(i32)).until(3),
		structs(text, i64, i16, i8, structs(text, list(i32))).from(4),
	},
	parts: partsOf(
		listAt(func(req *kmsg.AddPartitionsToTxnRequest) *[]kmsg.AddPartitionsToTxnRequestTopic { return &req.Topics },
			func(t *kmsg.AddPartitionsToTxnRequestTopic) Name { return topic(&t.Topic) }),
		listAt(func(resp *kmsg.AddPartitionsToTxnResponse) *[]kmsg.AddPartitionsToTxnResponseTopic {
			return &resp.Topics
		},
			func(t *kmsg.AddPartitionsToTxnResponseTopic) Name { return topic(&t.Topic) }),
		refusedLast,
		func(t *kmsg.AddPartitionsToTxnRequestTopic, why Refusal) kmsg.AddPartitionsToTxnResponseTopic {
			partitions := mapped(t.Partitions, func(p int32) kmsg.AddPartitionsToTxnResponseTopicPartition {
				return kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: p, ErrorCode: why.Code}
			})
			return kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic, Partitions: partitions}
		},
	),
	inRequest: names(func(req *kmsg.AddPartitionsToTxnRequest, visit Visitor) {
		if req.Version < 4 {
			visit(transaction(&req.TransactionalID))
		}
		for i := range req.Transactions {
			txn := &req.Transactions[i]
			visit(transaction(&txn.TransactionalID))
			for j := range txn.Topics {
				t := &txn.Topics[j]
				visit(topic(&t.Topic))
			}
		}
	}),
	inReply: names(func(resp *kmsg.AddPartitionsToTxnResponse, visit Visitor) {
		for i := range resp.Transactions {
			txn := &resp.Transactions[i]
			visit(transaction(&txn.TransactionalID))
			for j := range txn.Topics {
				t := &txn.Topics[j]
				visit(topic(&t.Topic))
			}
		}
	}),
	refuse: atTop(func(resp *kmsg.AddPartitionsToTxnResponse, why Refusal) { resp.ErrorCode = why.Code }).inVersions(4, 5),
}

var addOffsetsToTxn = Row{
	MayWait: true,
	size:    ordinary,
	inRequest: names(func(req *kmsg.AddOffsetsToTxnRequest, visit Visitor) {
		visit(transaction(&req.TransactionalID))
		visit(group(&req.Group))
	}),
	refuse: atTop(func(resp *kmsg.AddOffsetsToTxnResponse, why Refusal) { resp.ErrorCode = why.Code }),
}

var txnOffsetCommit = Row{
	MayWait:  true,
	byIDFrom: 6,
	size:     listing,
	layout: fields{
		text, text, i64, i16, i32.from(3), text.from(3), text.from(3),
		structs(text.until(5), uuid.from(6), structs(i32, i64, i32.from(2), text)),
	},
	parts: partsOf(
		listAt(func(req *kmsg.TxnOffsetCommitRequest) *[]kmsg.TxnOffsetCommitRequestTopic { return &req.Topics },
			func(t *kmsg.TxnOffsetCommitRequestTopic) Name { return topicOrID(&t.Topic, t.TopicID) }),
		listAt(func(resp *kmsg.TxnOffsetCommitResponse) *[]kmsg.TxnOffsetCommitResponseTopic { return &resp.Topics },
			func(t *kmsg.TxnOffsetCommitResponseTopic) Name { return topicOrID(&t.Topic, t.TopicID) }),
		refusedFirst,
		func(t *kmsg.TxnOffsetCommitRequestTopic, why Refusal) kmsg.TxnOffsetCommitResponseTopic {
			partitions := mapped(t.Partitions, func(p kmsg.TxnOffsetCommitRequestTopicPartition) kmsg.TxnOffsetCommitResponseTopicPartition {
				return kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: why.Code}
			})
			return kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: partitions}
		},
	),
	inRequest: names(func(req *kmsg.TxnOffsetCommitRequest, visit Visitor) {
		visit(transaction(&req.TransactionalID))
		visit(group(&req.Group))
	}),
	refuse: eachPart,
}

var endTxn = Row{
	MayWait:   true,
	size:      ordinary,
	inRequest: names(func(req *kmsg.EndTxnRequest, visit Visitor) { visit(transaction(&req.TransactionalID)) }),
	refuse:    atTop(func(resp *kmsg.EndTxnResponse, why Refusal) { resp.ErrorCode = why.Code }),
}

var writeTxnMarkers = Row{
	MayWait: true,
	size:    ordinary,
	inRequest: names(func(req *kmsg.WriteTxnMarkersRequest, visit Visitor) {
		for i := range req.Markers {
			m := &req.Markers[i]
			for j := range m.Topics {
				t := &m.Topics[j]
				visit(topic(&t.Topic))
			}
		}
	}),
	inReply: names(func(resp *kmsg.WriteTxnMarkersResponse, visit Visitor) {
		for i := range resp.Markers {
			m := &resp.Markers[i]
			for j := range m.Topics {
				t := &m.Topics[j]
				visit(topic(&t.Topic))
			}
		}
	}),
	refuse: writes(func(req *kmsg.WriteTxnMarkersRequest, resp *kmsg.WriteTxnMarkersResponse, why Refusal) {
		for _, m := range req.Markers {
			refused := kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID}
			for _, t := range m.Topics {
				partitions := mapped(t.Partitions, func(p int32) kmsg.WriteTxnMarkersResponseMarkerTopicPartition {
					return kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: p, ErrorCode: why.Code}
				})
				refused.Topics = append(refused.Topics, kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic, Partitions: partitions})
			}
			resp.Markers = append(resp.Markers, refused)
		}
	}),
}

var describeTransactions = Row{
	size:   listing,
	layout: fields{list(text)},
	parts: partsOf(
		listAt(func(req *kmsg.DescribeTransactionsRequest) *[]string { return &req.TransactionalIDs }, transaction),
		listAt(func(resp *kmsg.DescribeTransactionsResponse) *[]kmsg.DescribeTransactionsResponseTransactionState {
			return &resp.TransactionStates
		},
			func(t *kmsg.DescribeTransactionsResponseTransactionState) Name {
				return transaction(&t.TransactionalID)
			}),
		refusedLast,
		func(name *string, why Refusal) kmsg.DescribeTransactionsResponseTransactionState {
			return kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: *name, ErrorCode: why.Code}
		},
	),
	inReply: names(func(resp *kmsg.DescribeTransactionsResponse, visit Visitor) {
		for i := range resp.TransactionStates {
			txn := &resp.TransactionStates[i]
			for j := range txn.Topics {
				t := &txn.Topics[j]
				visit(topic(&t.Topic))
			}
		}
	}),
	refuse: eachPart,
}

var listTransactions = Row{
	size: ordinary,
	inReply: names(func(resp *kmsg.ListTransactionsResponse, visit Visitor) {
		for i := range resp.TransactionStates {
			txn := &resp.TransactionStates[i]
			visit(transaction(&txn.TransactionalID))
		}
	}),
	refuse: atTop(func(resp *kmsg.ListTransactionsResponse, why Refusal) { resp.ErrorCode = why.Code }),
}
