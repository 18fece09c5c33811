package embedded

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine/embedded/ledger"
	"github.com/sluice/sluice/engine/embedded/txn"
)

// submitTransactional has the coordinator admit p's transactional batches, and
// submits p under its lock. If it refuses them all, it leaves p to the caller.
func (e *Engine) submitTransactional(p *produceCall) (submitted bool) {
	for {
		w := txn.Write{Version: p.req.Version}
		var indexes []int
		refusals := map[int]error{}
		for i, a := range p.change.Appends {
			if !a.Batch.Transactional() {
				continue
			}
			producer := txn.Producer{ID: a.Batch.ProducerID(), Epoch: a.Batch.ProducerEpoch()}
			switch {
			case p.req.TransactionID == nil:
				refusals[i] = refuse(kerr.TransactionalIDAuthorizationFailed, "a transactional batch needs a transactional id")
			case len(indexes) > 0 && producer != w.Producer:
				refusals[i] = refuse(kerr.InvalidProducerIDMapping, "the transactional batches of a request must have one producer")
			default:
				w.TransactionalID, w.Producer, indexes = *p.req.TransactionID, producer, append(indexes, i)
				w.Partitions = append(w.Partitions, txn.Partition{Topic: p.targets[i].topic.Name, Index: p.targets[i].answer.Partition})
			}
		}
		if len(refusals) == 0 {
			if len(indexes) == 0 {
				return false
			}
			codes := e.txns.Admit(w, func(records []ledger.Record, done func(error)) {
				p.change.Records = records
				p.change.Done = func(err error) {
					done(err)
					p.finish(err)
				}
				e.store.Submit(&p.change)
			})
			if codes == nil {
				return true
			}
			for j, code := range codes {
				refusals[indexes[j]] = kerr.ErrorForCode(code)
			}
		}
		p.drop(refusals)
	}
}

// drop takes refused batches out of the change, by their index.
func (p *produceCall) drop(refusals map[int]error) {
	kept := 0
	for i, a := range p.change.Appends {
		if err := refusals[i]; err != nil {
			p.fail(p.targets[i].answer, nil, err)
			continue
		}
		p.change.Appends[kept], p.targets[kept] = a, p.targets[i]
		kept++
	}
	p.change.Appends, p.targets = p.change.Appends[:kept], p.targets[:kept]
}
