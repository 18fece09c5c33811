package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/nativewire"
)

// transaction is the open one. The producer's mu guards it, except for enrolled,
// which is the sender's.
type transaction struct {
	id       nativewire.Transaction
	sources  []*Consumer
	enrolled map[*queue]bool
	// started says that the server may know of the transaction.
	started bool
	// ending is set once Commit or Abort has been called.
	ending bool
	// commitSent says that the server may have committed it.
	commitSent bool
	// rewound says that the sources have been taken back, and may have delivered
	// since for the next transaction.
	rewound bool
	offers  []offer
	// err is why it can only be aborted.
	err error
}

var (
	errAborted   = errors.New("the transaction was aborted")
	errCommitted = invalid("too late to abort: the transaction has committed")
)

func (t *transaction) fail(err error) { t.err = cmp.Or(t.err, err) }

// noteCommitted tells the sources that their deliveries are handled.
func (t *transaction) noteCommitted() {
	for _, o := range t.offers {
		o.committed()
	}
}

// Transact runs work inside a transaction, and commits it if work returns nil.
// If anything fails it aborts, and can be called again unless the error is
// ErrFenced. The sources are those of [Producer.Begin].
func (p *Producer) Transact(ctx context.Context, work func() error, sources ...*Consumer) error {
	if err := p.beginAfresh(ctx, sources); err != nil {
		return err
	}
	err := work()
	if err == nil {
		err = p.Commit(ctx)
	}
	if err == nil {
		return nil
	}
	// Left open, it would hold up readers until it timed out.
	switch abortErr := p.Abort(context.WithoutCancel(ctx)); {
	case errors.Is(abortErr, errCommitted):
		return nil
	case abortErr != nil && !errors.Is(err, ErrFenced):
		return errors.Join(err, abortErr)
	}
	return err
}

// beginAfresh is Begin, after finishing an abort that the server has yet to confirm.
func (p *Producer) beginAfresh(ctx context.Context, sources []*Consumer) error {
	p.mu.Lock()
	aborting := p.txn != nil && p.txn.rewound
	p.mu.Unlock()
	if aborting {
		if err := p.Abort(ctx); err != nil && !errors.Is(err, errCommitted) {
			rewind(sources)
			return err
		}
	}
	return p.Begin(sources...)
}

// rewind keeps deliveries that no transaction took from being counted by a later one.
func rewind(sources []*Consumer) {
	for _, c := range sources {
		c.rewind()
	}
}

// Begin opens a transaction. Everything that the sources have delivered since
// their last commit, and deliver until Commit, counts as handled if and only if
// it commits. They need a Group or Name, and the policy [CommitDisabled].
func (p *Producer) Begin(sources ...*Consumer) error {
	for _, c := range sources {
		if c == nil || c.owner == "" || c.policy.automatic() {
			return invalid("a transaction's source needs a Group or Name, and the policy CommitDisabled")
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.refusal != nil:
		rewind(sources)
		return p.refusal
	case !p.transactional():
		return invalid("the producer has no TransactionalID")
	case p.txn != nil:
		return invalid("a transaction is still open; Commit or Abort it")
	}
	p.txn = &transaction{
		id:      nativewire.Transaction{TransactionalID: p.config.TransactionalID, ProducerID: p.identity.ProducerID, ProducerEpoch: p.identity.ProducerEpoch},
		sources: slices.Clone(sources), enrolled: map[*queue]bool{},
	}
	return nil
}

// Commit flushes and commits the transaction. After ErrUnavailable or the end of
// ctx it may have committed, and may be called again to find out. After any other
// error, call Abort.
func (p *Producer) Commit(ctx context.Context) error {
	txn, err := p.beginEnding(ctx, nil)
	if err != nil {
		return err
	}
	defer p.ending.release()
	p.mu.Lock()
	err = txn.err
	p.mu.Unlock()
	if err != nil {
		return p.failed(txn, err)
	}
	before := p.link.current.Load()
	if !txn.commitSent {
		txn.offers = nil
		for _, c := range txn.sources {
			offers, err := c.offer(ctx, func(req *nativewire.StoreOffsets) error {
				txn.started, req.Transaction = true, nativewire.Some(txn.id)
				return tell[*nativewire.Ok](ctx, p.link, req)
			})
			if err != nil {
				return p.failed(txn, err)
			}
			txn.offers = append(txn.offers, offers...)
		}
	}
	if txn.started {
		txn.commitSent = true
		if err := tell[*nativewire.Ok](ctx, p.link, &nativewire.EndTransaction{Transaction: txn.id, Commit: true}); err != nil {
			return p.failed(txn, err)
		}
	}
	txn.noteCommitted()
	p.finish(ctx, p.link.current.Load() != before)
	return nil
}

// Abort aborts the transaction and takes its sources back to what was last
// committed. If it fails with ErrUnavailable or the end of ctx, call it again.
func (p *Producer) Abort(ctx context.Context) error {
	txn, err := p.beginEnding(ctx, errAborted)
	if err != nil {
		return err
	}
	defer p.ending.release()
	if txn.started {
		err = tell[*nativewire.Ok](ctx, p.link, &nativewire.EndTransaction{Transaction: txn.id})
	}
	over := hasCode(err, nativewire.CodeInvalidTxnState)
	committed := over && txn.commitSent
	if committed && !txn.rewound {
		txn.noteCommitted()
	}
	p.takeBack(txn)
	switch {
	case errors.Is(err, ErrFenced) && !txn.commitSent:
		// Whoever fenced the producer has aborted it.
		p.fence(err)
		return err
	case err != nil && !over:
		return p.failed(txn, err)
	}
	p.finish(ctx, txn.started)
	if committed {
		return errCommitted
	}
	p.client.config.Logger.Info("aborted a transaction", "transactional_id", p.config.TransactionalID)
	return nil
}

// beginEnding takes the ending lock, and waits for every record's outcome.
func (p *Producer) beginEnding(ctx context.Context, failure error) (*transaction, error) {
	if err := p.ending.acquire(ctx); err != nil {
		return nil, err
	}
	p.mu.Lock()
	txn, err := p.txn, p.refusal
	if txn != nil {
		txn.ending = true
		txn.fail(failure)
	}
	p.mu.Unlock()
	if txn == nil {
		err = cmp.Or(err, invalid("no transaction is open"))
	} else {
		p.wake.raise()
		err = p.drain(ctx)
	}
	if err != nil {
		p.ending.release()
	}
	return txn, err
}

// failed notes that a step did not succeed, and returns err.
func (p *Producer) failed(txn *transaction, err error) error {
	if errors.Is(err, ErrFenced) {
		p.takeBack(txn)
		p.fence(err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mustRenew = true
	return err
}

// takeBack rewinds a transaction's sources, once.
func (p *Producer) takeBack(txn *transaction) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !txn.rewound {
		txn.rewound = true
		rewind(txn.sources)
	}
}

func (p *Producer) fence(err error) {
	p.client.config.Logger.Warn("the producer was fenced", "transactional_id", p.config.TransactionalID, "error", err)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.txn, p.unreported, p.refusal = nil, nil, cmp.Or(p.refusal, err)
}

// finish closes the transaction. After any trouble it takes a new epoch: that
// restarts the sequences, and keeps a request that is still on its way from
// landing in the next transaction.
func (p *Producer) finish(ctx context.Context, troubled bool) {
	p.mu.Lock()
	renew := (troubled || p.mustRenew) && p.refusal == nil
	req := p.initRequest()
	req.Current = nativewire.Some(p.identity)
	p.mu.Unlock()

	var resp *nativewire.ProducerIDInitialized
	var err error
	if renew {
		resp, err = ask[*nativewire.ProducerIDInitialized](context.WithoutCancel(ctx), p.link, req)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.txn, p.unreported = nil, nil // Commit and Abort have spoken for the records.
	switch {
	case err != nil:
		p.refusal = cmp.Or(p.refusal, fmt.Errorf("%w: it could not take a new epoch: %w", ErrFenced, err))
	case renew:
		p.identity, p.mustRenew = nativewire.ProducerEpoch(*resp), false
		for _, t := range p.topics {
			for _, q := range t.queues {
				q.restart(p.identity)
			}
		}
	}
}
