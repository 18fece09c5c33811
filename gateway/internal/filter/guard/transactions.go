package guard

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
)

// initProducerID treats a producer whose transactional id is the gateway's
// choice as one with none: it is for users who may write somewhere.
func (c check) initProducerID(req *kmsg.InitProducerIDRequest) {
	switch {
	case req.TransactionalID != nil && !c.request.Reserved:
		c.passUnless(c.txn(write, *req.TransactionalID))
	case c.rights.AnyTopic(write):
		c.pass()
	default:
		c.passUnless(c.cluster(kmsg.ACLOperationIdempotentWrite))
	}
}

// addPartitionsToTxn is all or nothing. From v4 it is a request between brokers.
func (c check) addPartitionsToTxn(req *kmsg.AddPartitionsToTxnRequest) {
	if req.Version >= 4 {
		c.passUnless(cmp.Or(c.cluster(clusterAction), c.firstRefusal(c.unreserved)))
		return
	}
	if code := c.txn(write, req.TransactionalID); code != 0 {
		c.refuse(code)
		return
	}
	allowed := true
	s := c.split(func(name api.Name) int16 {
		code := c.named(write, name)
		allowed = allowed && code == 0
		return cmp.Or(code, kerr.OperationNotAttempted.Code)
	})
	if allowed {
		c.pass()
		return
	}
	c.answer(c.onlyRefusals(s))
}

func (c check) writeTxnMarkers() {
	var code int16
	if !c.rights.Cluster(clusterAction) {
		code = c.cluster(alter)
	}
	c.passUnless(cmp.Or(code, c.firstRefusal(c.unreserved)))
}

func (c check) describeTransactions() {
	passAllowedAndAmend(c, c.needing(describe), func(resp *kmsg.DescribeTransactionsResponse) {
		for i := range resp.TransactionStates {
			topics := &resp.TransactionStates[i].Topics
			*topics = slices.DeleteFunc(*topics, func(t kmsg.DescribeTransactionsResponseTransactionStateTopic) bool { return c.hidden(t.Topic) })
		}
	})
}

func (c check) listTransactions() {
	passAndAmend(c, c.request.Body, func(resp *kmsg.ListTransactionsResponse) {
		resp.TransactionStates = slices.DeleteFunc(resp.TransactionStates, func(t kmsg.ListTransactionsResponseTransactionState) bool {
			return !c.rights.Allows(describe, api.TransactionalID, t.TransactionalID)
		})
	})
}
