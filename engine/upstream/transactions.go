package upstream

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *call) initProducerID(req *kmsg.InitProducerIDRequest) (*kmsg.InitProducerIDResponse, error) {
	type R = kmsg.InitProducerIDResponse
	if deref(req.TransactionalID) == "" {
		return query[*R](c, req)
	}
	return coordinated(c, transactionKey, *req.TransactionalID, req, func(r *R) int16 { return r.ErrorCode })
}

func (c *call) addPartitionsToTxn(req *kmsg.AddPartitionsToTxnRequest) (*kmsg.AddPartitionsToTxnResponse, error) {
	type (
		R  = kmsg.AddPartitionsToTxnResponse
		RT = kmsg.AddPartitionsToTxnResponseTopic
		RP = kmsg.AddPartitionsToTxnResponseTopicPartition
	)
	return coordinated(c, transactionKey, req.TransactionalID, req, func(r *R) int16 {
		return firstMove(r.Topics, func(t RT) []RP { return t.Partitions }, func(p RP) int16 { return p.ErrorCode })
	})
}

func (c *call) addOffsetsToTxn(req *kmsg.AddOffsetsToTxnRequest) (*kmsg.AddOffsetsToTxnResponse, error) {
	type R = kmsg.AddOffsetsToTxnResponse
	return coordinated(c, transactionKey, req.TransactionalID, req, func(r *R) int16 { return r.ErrorCode })
}

// txnOffsetCommit goes to the group's coordinator, not the transaction's.
func (c *call) txnOffsetCommit(req *kmsg.TxnOffsetCommitRequest) (*kmsg.TxnOffsetCommitResponse, error) {
	type (
		R  = kmsg.TxnOffsetCommitResponse
		RT = kmsg.TxnOffsetCommitResponseTopic
		RP = kmsg.TxnOffsetCommitResponseTopicPartition
	)
	return coordinated(c, groupKey, req.Group, req, func(r *R) int16 {
		return firstMove(r.Topics, func(t RT) []RP { return t.Partitions }, func(p RP) int16 { return p.ErrorCode })
	})
}

func (c *call) endTxn(req *kmsg.EndTxnRequest) (*kmsg.EndTxnResponse, error) {
	type R = kmsg.EndTxnResponse
	return coordinated(c, transactionKey, req.TransactionalID, req, func(r *R) int16 { return r.ErrorCode })
}

func (c *call) describeTransactions(req *kmsg.DescribeTransactionsRequest) (*kmsg.DescribeTransactionsResponse, error) {
	type A = kmsg.DescribeTransactionsResponseTransactionState
	return &kmsg.DescribeTransactionsResponse{TransactionStates: byCoordinator[string, A]{
		kind: transactionKey, key: itself,
		outcome: func(a *A) (string, int16) { return a.TransactionalID, a.ErrorCode },
		ask: asking(c, req, func(r *kmsg.DescribeTransactionsRequest, ids []string) { r.TransactionalIDs = ids },
			func(r *kmsg.DescribeTransactionsResponse) []A { return r.TransactionStates }),
	}.serve(c, req.TransactionalIDs)}, nil
}

func (c *call) listTransactions(req *kmsg.ListTransactionsRequest) (*kmsg.ListTransactionsResponse, error) {
	answers, ok := askAll[*kmsg.ListTransactionsResponse](c, req)
	if !ok {
		return &kmsg.ListTransactionsResponse{ErrorCode: kerr.CoordinatorLoadInProgress.Code}, nil
	}
	resp := &kmsg.ListTransactionsResponse{UnknownStateFilters: answers[0].UnknownStateFilters}
	for _, a := range answers {
		if a.ErrorCode != 0 {
			return a, nil
		}
		resp.TransactionStates = append(resp.TransactionStates, a.TransactionStates...)
	}
	resp.TransactionStates = distinct(resp.TransactionStates, func(t kmsg.ListTransactionsResponseTransactionState) string { return t.TransactionalID })
	return resp, nil
}
