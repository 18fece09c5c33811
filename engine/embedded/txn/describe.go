package txn

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// kafkaStates are the names that a ListTransactions filter may use, including
// those of states that no transaction here is ever in.
var kafkaStates = []string{
	empty.String(), ongoing.String(), committed.String(), aborted.String(),
	"PrepareCommit", "PrepareAbort", "PrepareEpochFence", "Dead",
}

// describe serves DescribeTransactions.
func (c *Coordinator) describe(req *kmsg.DescribeTransactionsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DescribeTransactionsResponse)
	// A repeated id shares its description, so that a request's cost in memory
	// is not its length times the size of a transaction.
	seen := map[string]kmsg.DescribeTransactionsResponseTransactionState{}
	for _, id := range req.TransactionalIDs {
		state, ok := seen[id]
		if !ok {
			c.locked(func() { state = c.machine.describe(id) })
			seen[id] = state
		}
		resp.TransactionStates = append(resp.TransactionStates, state)
	}
	return resp
}

func (m *machine) describe(id string) kmsg.DescribeTransactionsResponseTransactionState {
	state := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id}
	t := m.byID[id]
	switch {
	case id == "":
		state.ErrorCode = kerr.InvalidRequest.Code
		return state
	case t == nil:
		state.ErrorCode = kerr.TransactionalIDNotFound.Code
		return state
	}
	state.State, state.TimeoutMillis, state.StartTimestamp = t.Phase.String(), t.TimeoutMillis, t.StartedMillis
	state.ProducerID, state.ProducerEpoch = t.Producer.ID, t.Producer.Epoch
	for _, p := range t.sortedPartitions() {
		if n := len(state.Topics); n == 0 || state.Topics[n-1].Topic != p.Topic {
			state.Topics = append(state.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: p.Topic})
		}
		topic := &state.Topics[len(state.Topics)-1]
		topic.Partitions = append(topic.Partitions, p.Index)
	}
	return state
}

// list serves ListTransactions.
func (c *Coordinator) list(req *kmsg.ListTransactionsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.ListTransactionsResponse)
	var pattern *regexp.Regexp
	if p := req.TransactionalIDPattern; p != nil && *p != "" {
		var err error
		if pattern, err = regexp.Compile(*p); err != nil {
			resp.ErrorCode = kerr.InvalidRegularExpression.Code
			return resp
		}
		pattern.Longest() // So that a match of the whole id is found if there is one.
	}
	states := slices.Compact(slices.Sorted(slices.Values(req.StateFilters)))
	for _, name := range states {
		if !slices.Contains(kafkaStates, name) {
			resp.UnknownStateFilters = append(resp.UnknownStateFilters, name)
		}
	}
	producers := slices.Sorted(slices.Values(req.ProducerIDFilters))
	byAge := req.Version >= 1 && req.DurationFilterMillis >= 0

	var listed []kmsg.ListTransactionsResponseTransactionState
	c.locked(func() {
		now := time.Now().UnixMilli()
		for id, t := range c.machine.byID {
			if passes(states, t.Phase.String()) && passes(producers, t.Producer.ID) && (!byAge || now-t.StartedMillis > req.DurationFilterMillis) {
				listed = append(listed, kmsg.ListTransactionsResponseTransactionState{
					TransactionalID: id, ProducerID: t.Producer.ID, TransactionState: t.Phase.String(),
				})
			}
		}
	})
	// A client chooses what its pattern costs, so it runs outside the lock.
	listed = slices.DeleteFunc(listed, func(s kmsg.ListTransactionsResponseTransactionState) bool {
		return pattern != nil && pattern.FindString(s.TransactionalID) != s.TransactionalID
	})
	slices.SortFunc(listed, func(a, b kmsg.ListTransactionsResponseTransactionState) int {
		return cmp.Compare(a.TransactionalID, b.TransactionalID)
	})
	resp.TransactionStates = listed
	return resp
}

// passes reports whether a sorted filter is empty or holds v.
func passes[T cmp.Ordered](filter []T, v T) bool {
	_, found := slices.BinarySearch(filter, v)
	return found || len(filter) == 0
}
