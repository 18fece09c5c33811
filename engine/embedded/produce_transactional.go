package embedded

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/ledger"
	"github.com/sluice/sluice/engine/embedded/txn"
	"github.com/sluice/sluice/store"
)

// submitTransactional has the coordinator admit p's transactional batches, and
// submits p under its lock. If it refuses them all, it leaves p to the caller.
func (e *Engine) submitTransactional(p *produceCall) (submitted bool) {
	for {
		w, indexes, err := p.transactionalWrite()
		if err != nil {
			p.drop(func(int) error { return err })
		}
		if len(indexes) == 0 {
			return false
		}
		codes := e.txns.Admit(w, func(records []ledger.Record, done func(error)) {
			p.change.Records = records
			p.change.Done = func(err error) {
				done(err)
				p.finish(err)
			}
			e.submitForCoordinator(&p.change)
		})
		if codes == nil {
			return true
		}
		refusals := make([]error, len(p.targets))
		for j, code := range codes {
			i := indexes[j]
			refusals[i] = kerr.ErrorForCode(code)
			// A fenced producer can recover, even if its id has since been retired.
			if code != 0 && w.Producer.Epoch < p.change.Appends[i].Log.Producer(w.Producer.ID).Epoch {
				refusals[i] = kerr.InvalidProducerEpoch
			}
		}
		p.drop(func(i int) error { return refusals[i] })
	}
}

// transactionalWrite describes the transactional batches, and says which of
// the change's appends they are. An error is for the whole request.
func (p *produceCall) transactionalWrite() (w txn.Write, indexes []int, err error) {
	w.Version = p.req.Version
	for i := range p.change.Appends {
		a := &p.change.Appends[i]
		if !a.Batch.Transactional() {
			continue
		}
		producer := txn.Producer{ID: a.Batch.ProducerID(), Epoch: a.Batch.ProducerEpoch()}
		if p.req.TransactionID == nil {
			return w, nil, engine.Errorf(kerr.TransactionalIDAuthorizationFailed, "a transactional batch needs a transactional id")
		}
		if len(indexes) > 0 && producer != w.Producer {
			return w, nil, engine.Errorf(kerr.InvalidProducerIDMapping, "the transactional batches of a request must have one producer and epoch")
		}
		if w.Enrols() && a.Batch.BaseSequence() != 0 {
			a.Check = checkNotFirstBatch
		}
		w.TransactionalID, w.Producer, indexes = *p.req.TransactionID, producer, append(indexes, i)
		w.Partitions = append(w.Partitions, txn.Partition{Topic: p.targets[i].topic.Name, Index: p.targets[i].answer.Partition})
	}
	return w, indexes, nil
}

// checkNotFirstBatch is for a batch whose sequence is not 0. Under KIP-890 each
// transaction starts at 0, so without a predecessor it has overtaken one.
func checkNotFirstBatch(known store.Producer) error {
	if known.LastSequence < 0 {
		return engine.Errorf(kerr.OutOfOrderSequenceNumber, "producer %d must start its transaction at sequence 0", known.ID)
	}
	return nil
}

// drop takes refused batches out of the change, by their index.
func (p *produceCall) drop(refusal func(int) error) {
	kept := 0
	for i, a := range p.change.Appends {
		if err := refusal(i); err != nil {
			p.fail(p.targets[i].answer, nil, err)
			continue
		}
		p.change.Appends[kept], p.targets[kept] = a, p.targets[i]
		kept++
	}
	p.change.Appends, p.targets = p.change.Appends[:kept], p.targets[:kept]
}
