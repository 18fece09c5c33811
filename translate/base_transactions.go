package translate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/nativewire"
)

const (
	defaultTimeoutMs = 60_000
	// maxLabelBytes bounds a transaction's id, which each producer keeps in memory.
	maxLabelBytes = 1024
)

// status is stored, so its words never change.
type status string

const (
	open      status = "open"
	committed status = "committed"
	aborted   status = "aborted"
	timedOut  status = "timed out"
)

// transaction is a base-protocol transaction. The engine always hears of a step
// before the record does, and each step can be repeated after a crash.
type transaction struct {
	ID         string `json:"id"`
	Status     status `json:"status"`
	DeadlineMs int64  `json:"deadline_ms,omitempty"`
	// Started says that the engine has a transaction to end.
	Started bool `json:"started,omitempty"`
	// Enrolled holds each topic's partitions, sorted.
	Enrolled map[string][]uint32 `json:"enrolled,omitempty"`
}

func (t *transaction) overdue(now time.Time) bool {
	return t.Status == open && now.UnixMilli() >= t.DeadlineMs
}

// mustBeOpen says why the transaction with the given id cannot go on.
func (t *transaction) mustBeOpen(id string) error {
	switch {
	case t.Status == "" || t.ID != id:
		return fail(nativewire.CodeInvalidTxnID, "%.100q is not this producer's transaction", id)
	case t.Status == timedOut:
		return fail(nativewire.CodeTransactionTimedOut, "transaction %.100q ran out of time and was aborted", id)
	case t.Status != open:
		return fail(nativewire.CodeInvalidTxnState, "transaction %.100q has been %s", id, t.Status)
	}
	return nil
}

func (state *producerState) mayPublish(txnID nativewire.Option[string], p nativewire.TopicPartition) error {
	_, enrolled := slices.BinarySearch(state.Txn.Enrolled[p.Topic], p.Partition)
	if !txnID.Valid {
		if enrolled {
			return fail(nativewire.CodeInvalidTxnState, "partition %d of topic '%s' is in an open transaction; use TransactionalPublish", p.Partition, p.Topic)
		}
		return nil
	}
	if err := state.Txn.mustBeOpen(txnID.Value); err != nil || enrolled {
		return err
	}
	return fail(nativewire.CodePartitionNotInTxn, "partition %d of topic '%s' has not been added to the transaction", p.Partition, p.Topic)
}

func (state *producerState) kafka() kafkaTransaction {
	return kafkaTransaction{id: state.TransactionalID, producerID: state.KafkaID, epoch: state.KafkaEpoch}
}

func (s *Session) beginTransaction(req *nativewire.BeginTransaction) (nativewire.Response, error) {
	if req.TxnID == "" || len(req.TxnID) > maxLabelBytes {
		return nil, fail(nativewire.CodeInvalidTxnID, "a transaction id has 1 to %d bytes, and this one has %d", maxLabelBytes, len(req.TxnID))
	}
	return &nativewire.TransactionStarted{TxnID: req.TxnID}, s.withProducer(req.ProducerID, req.ProducerEpoch, func(h *producer, state *producerState) error {
		limit := uint64(state.KafkaTimeoutMs)
		timeout := req.TimeoutMs.Or(min(defaultTimeoutMs, limit))
		switch {
		case state.Txn.Status == open && state.Txn.ID == req.TxnID:
			return nil
		case state.Txn.Status == open:
			return fail(nativewire.CodeConcurrentTransactions, "transaction %.100q is still open", state.Txn.ID)
		case timeout > limit:
			return fail(nativewire.CodeTransactionError, "a timeout of %d ms is above the limit of %d ms", timeout, limit)
		}
		state.Txn = transaction{ID: req.TxnID, Status: open, DeadlineMs: time.Now().UnixMilli() + int64(timeout)}
		return s.t.producers.save(h.id, state)
	})
}

func (s *Session) addPartitionsToTxn(req *nativewire.AddPartitionsToTxn) (nativewire.Response, error) {
	resp := &nativewire.PartitionsAddedToTxn{TxnID: req.TxnID}
	return resp, s.withProducer(req.ProducerID, req.ProducerEpoch, func(h *producer, state *producerState) error {
		if err := state.Txn.mustBeOpen(req.TxnID); err != nil {
			return err
		}
		var added []nativewire.TopicPartition
		enrolled := map[string][]uint32{}
		maps.Copy(enrolled, state.Txn.Enrolled)
		for _, asked := range groupBy(req.Partitions, partitionTopic) {
			topic := asked[0].Topic
			all := slices.Clone(enrolled[topic])
			for _, p := range asked {
				all = append(all, p.Partition)
			}
			slices.Sort(all)
			all = slices.Compact(all)
			for _, partition := range all {
				if _, had := slices.BinarySearch(enrolled[topic], partition); !had {
					added = append(added, nativewire.TopicPartition{Topic: topic, Partition: partition})
				}
			}
			enrolled[topic] = all
		}
		for _, partitions := range enrolled {
			resp.PartitionCount += uint64(len(partitions))
		}
		if len(added) == 0 {
			return nil
		}
		if err := s.enrol(state.kafka(), added); err != nil {
			return err
		}
		state.Txn.Started, state.Txn.Enrolled = true, enrolled
		return s.t.producers.save(h.id, state)
	})
}

func (s *Session) addOffsetsToTxn(req *nativewire.AddOffsetsToTxn) (nativewire.Response, error) {
	var positions []nativewire.Position
	seen := map[nativewire.TopicPartition]bool{}
	for _, o := range slices.Backward(req.Offsets) { // The last offset for a partition wins.
		if o.Offset < 0 {
			return nil, fail(nativewire.CodeOffsetOutOfRange, "offset %d is negative", o.Offset)
		}
		if p := (nativewire.TopicPartition{Topic: o.Topic, Partition: o.Partition}); !seen[p] {
			seen[p] = true
			positions = append(positions, nativewire.Position{Topic: o.Topic, Partition: o.Partition, Offset: uint64(o.Offset)})
		}
	}
	if err := cmp.Or(checkGroup(nativewire.CodeInvalidGroupID, req.GroupID), checkPositions(positions)); err != nil {
		return nil, err
	}
	return &nativewire.OffsetsAddedToTxn{TxnID: req.TxnID}, s.withProducer(req.ProducerID, req.ProducerEpoch, func(h *producer, state *producerState) error {
		if err := state.Txn.mustBeOpen(req.TxnID); err != nil || len(positions) == 0 {
			return err
		}
		if err := s.enrolGroup(state.kafka(), req.GroupID); err != nil {
			return err
		}
		if !state.Txn.Started {
			state.Txn.Started = true
			if err := s.t.producers.save(h.id, state); err != nil {
				return err
			}
		}
		return s.commitInTransaction(state.kafka(), req.GroupID, noMember, positions)
	})
}

func (s *Session) finishTransaction(txnID string, id uint64, epoch uint16, verdict status) error {
	return s.withProducer(id, epoch, func(_ *producer, state *producerState) error {
		if state.Txn.ID == txnID && state.Txn.Status == verdict {
			return nil
		}
		if err := state.Txn.mustBeOpen(txnID); err != nil {
			return err
		}
		if state.Txn.Started {
			if err := s.end(state.kafka(), verdict == committed); err != nil {
				return err
			}
		}
		state.Txn = transaction{ID: txnID, Status: verdict}
		return s.t.producers.save(id, state)
	})
}

// watchDeadline aborts the transaction in watched, unless it has moved on.
func (ps *producers) watchDeadline(h *producer, watched *producerState) error {
	if err := ps.catchUp(); err != nil {
		return err
	}
	h.gate.Lock()
	defer h.gate.Unlock()
	if h.current() != watched {
		return nil
	}
	return ps.expire(h.id, new(*watched))
}

// expire aborts an overdue transaction under the producer's own epoch, so that
// its sequences carry on. The caller holds the gate.
func (ps *producers) expire(id uint64, state *producerState) error {
	verdict := timedOut
	if state.Txn.Started {
		err := ps.t.unguarded(func(c *caller) error { return c.end(state.kafka(), false) })
		switch {
		case is(err, kerr.InvalidTxnState):
			verdict = committed // The engine took a commit that was never recorded here.
		case is(err, kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping):
			// The engine's own timeout came first.
		case err != nil:
			return err
		}
	}
	state.Txn = transaction{ID: state.Txn.ID, Status: verdict}
	return ps.save(id, state)
}
