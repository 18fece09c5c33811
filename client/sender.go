package client

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/nativewire"
)

const (
	maxInFlight = 256
	// writeBytes is how much is gathered for one write.
	writeBytes = 256 << 10
)

// sender is a producer's goroutine. It pipelines batches while all goes well.
// After any refusal it sends nothing until every batch in flight is answered,
// and then decides each partition's next step from its first unstored batch.
type sender struct {
	*Producer
	// answers has room for every batch in flight.
	answers  chan answer
	inFlight int
	// conn carries all the batches in flight.
	conn *conn
	// trouble is the refusal to recover from.
	trouble error
	pause   backoff
	// resend flags the next batch as the one that follows a Throttled.
	resend bool
	// allowed is how many batches may be in flight. It starts again from one after a
	// Throttled, since whatever follows a refused batch is sent in vain.
	allowed int
	losses  []*LossError

	frames  []byte
	waiters []waiter
}

type answer struct {
	batch *batch
	resp  nativewire.Response
	err   error
}

func (s *sender) run() {
	defer close(s.stopped)
	for s.ctx.Err() == nil {
		if s.trouble == nil {
			s.trouble = s.sendReady()
		}
		if s.trouble != nil && s.inFlight == 0 {
			s.recover()
			continue
		}
		select {
		case a := <-s.answers:
			s.take(a)
			for len(s.answers) > 0 {
				s.take(<-s.answers)
			}
			s.report()
		case <-s.wake:
		case <-s.ctx.Done():
		}
	}
	for s.inFlight > 0 {
		s.take(<-s.answers)
	}
	s.mu.Lock()
	s.refusal = ErrClosed
	s.failAll(ErrClosed)
	s.mu.Unlock()
	s.report()
}

// sendReady sends every batch that may go now.
func (s *sender) sendReady() error {
	for s.inFlight < s.allowed && len(s.answers) == 0 {
		ready, enrol := s.pick()
		if len(ready) == 0 {
			s.report()
			return nil
		}
		if err := s.prepare(ready, enrol); err != nil {
			s.mu.Lock()
			for _, b := range ready {
				b.state, b.err = refused, notSent{err}
			}
			s.mu.Unlock()
			return err
		}
		s.frames, s.waiters = s.frames[:0], s.waiters[:0]
		for _, b := range ready {
			s.frames = nativewire.AppendRequest(slices.Grow(s.frames, b.bytes), s.request(b))
			s.waiters = append(s.waiters, waiter{deliver: func(resp nativewire.Response, err error) { s.answers <- answer{b, resp, err} }})
		}
		s.inFlight += len(ready)
		s.conn.send(s.frames, s.waiters...)
	}
	return nil
}

// notSent is the failure of a step that comes before sending.
type notSent struct{ error }

func (e notSent) Unwrap() error { return e.error }

// pick takes the next batches in turn, with the partitions that the transaction
// has yet to enrol for them.
func (s *sender) pick() (ready []*batch, enrol []nativewire.TopicPartition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.txn != nil && s.txn.err != nil {
		s.failAll(s.txn.err)
		return nil, nil
	}
	bytes := 0
	for turn, q := range s.busy {
		allowed, pipelined := 1, q.remembers(q.batches[0])
		if pipelined && !s.config.DisableIdempotence {
			allowed = window
		}
		at := slices.IndexFunc(q.batches[:min(allowed, len(q.batches))], func(b *batch) bool { return b.state == unsent })
		if at < 0 {
			continue
		}
		b := q.batches[at]
		if !b.numbered {
			b.numbered, b.sequence, q.sequence = true, q.sequence, advance(q.sequence, len(b.records))
		}
		if !pipelined && !s.config.DisableIdempotence {
			b.tier = Sync
		}
		b.state, b.sealed, b.first = inFlight, true, at == 0
		if s.txn != nil && !s.txn.enrolled[q] {
			enrol = append(enrol, nativewire.TopicPartition(q.TopicPartition))
		}
		ready = append(ready, b)
		bytes += b.bytes
		if bytes >= writeBytes || s.inFlight+len(ready) >= s.allowed {
			s.busy = slices.Concat(s.busy[turn+1:], s.busy[:turn+1])
			break
		}
	}
	return ready, enrol
}

// prepare gets the connection, identities and enrolments that ready needs.
func (s *sender) prepare(ready []*batch, enrol []nativewire.TopicPartition) (err error) {
	if s.inFlight == 0 {
		if s.conn, err = s.link.get(s.ctx); err != nil {
			return err
		}
	}
	for _, b := range ready {
		if b.queue.identity.ProducerEpoch >= math.MaxInt16 && !s.transactional() {
			resp, err := exchange[*nativewire.ProducerIDInitialized](s.ctx, s.conn, s.initRequest())
			if err != nil {
				return err
			}
			b.queue.identity = nativewire.ProducerEpoch(*resp)
		}
	}
	if len(enrol) == 0 {
		return nil
	}
	s.mu.Lock()
	txn := s.txn
	txn.started = true
	s.mu.Unlock()
	if _, err := exchange[*nativewire.Ok](s.ctx, s.conn, &nativewire.EnrolPartitions{Transaction: txn.id, Partitions: enrol}); err != nil {
		return err
	}
	for _, b := range ready {
		txn.enrolled[b.queue] = true
	}
	return nil
}

func (s *sender) request(b *batch) *nativewire.PublishBatch {
	q := b.queue
	req := &nativewire.PublishBatch{Topic: q.Topic, Partition: q.Partition, Durability: b.tier, Resend: s.resend, Records: b.records}
	s.resend = false
	if !s.config.DisableIdempotence {
		req.Producer = nativewire.Some(nativewire.BatchProducer{
			ProducerID: q.identity.ProducerID, ProducerEpoch: q.identity.ProducerEpoch, Sequence: b.sequence,
			TransactionalID: nativewire.Option[string]{Value: s.config.TransactionalID, Valid: s.transactional()},
		})
	}
	return req
}

func (s *sender) take(a answer) {
	s.inFlight--
	b := a.batch
	resp, err := expect[*nativewire.BatchPublished](a.resp, a.err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		b.state, b.err = refused, err
		b.doubtful = b.doubtful || errors.Is(err, ErrUnavailable) && !isThrottled(err)
		s.resend = s.resend || isThrottled(err)
		s.trouble = cmp.Or(s.trouble, err)
		return
	}
	b.state, b.offset = stored, resp.BaseOffset
	b.queue.confirmed, b.queue.acknowledged = true, time.Now()
	if b.tier != Buffered {
		b.queue.safe = b.offset + uint64(len(b.records))
	}
	s.pause, s.allowed = backoff{}, min(s.allowed+1, maxInFlight)
	s.retire(b.queue)
}

// recover runs with nothing in flight.
func (s *sender) recover() {
	s.mu.Lock()
	s.mustRenew = s.mustRenew || !isThrottled(s.trouble)
	for _, q := range slices.Clone(s.busy) {
		if len(q.batches) == 0 {
			continue // A failed transaction has taken them all.
		}
		if first := q.batches[0]; first.state == refused {
			s.decide(q)
		} else if errors.Is(s.trouble, ErrUnavailable) {
			s.expire(q, s.trouble)
		}
		for _, b := range q.batches {
			if b.state == refused {
				b.state = unsent
			}
		}
	}
	s.mu.Unlock()
	s.report()
	if errors.Is(s.trouble, ErrUnavailable) {
		s.pause.wait(s.ctx, s.trouble)
	}
	if isThrottled(s.trouble) {
		s.allowed = 1
	}
	s.trouble = nil
}

// decide deals with a partition whose first batch was refused.
func (s *sender) decide(q *queue) {
	b := q.batches[0]
	_, early := errors.AsType[notSent](b.err)
	switch {
	case errors.Is(b.err, ErrUnavailable):
		s.expire(q, b.err)
	case early:
		s.giveUp(q, b.err)
	case (hasCode(b.err, nativewire.CodeMessageTooLarge) || hasCode(b.err, nativewire.CodeInvalidRecord)) && len(b.records) > 1 && !b.doubtful:
		q.splitFirst() // Only the records at fault are to fail.
	case hasCode(b.err, nativewire.CodeOutOfOrderSequence) && !b.first:
		// It may only have overtaken a batch that the server was retrying.
	case hasCode(b.err, nativewire.CodeOutOfOrderSequence) && q.confirmed && !s.transactional():
		// Everything before this batch was acknowledged, so the log has lost some.
		s.losses = append(s.losses, &LossError{q.TopicPartition, q.safe})
		s.nextEpoch(q)
	default:
		if errors.Is(b.err, ErrNotFound) {
			s.topics[q.Topic].partitions = 0
		}
		s.giveUp(q, b.err)
	}
}

// expire gives up if a partition's first batch has waited too long.
func (s *sender) expire(q *queue, cause error) {
	if waited := time.Since(q.batches[0].created); waited > s.config.DeliveryTimeout {
		s.giveUp(q, fmt.Errorf("not acknowledged after %v: %w", waited.Round(time.Millisecond), cause))
	}
}

// giveUp fails a partition's first batch, and those that cannot be sent without it.
func (s *sender) giveUp(q *queue, err error) {
	if s.txn != nil {
		s.txn.fail(err)
		s.failAll(err)
		return
	}
	first := q.batches[0]
	for _, b := range q.batches {
		// If the first may have been stored, so may the doubtful ones behind it, and
		// under a new epoch they would be stored twice.
		expired := errors.Is(err, ErrUnavailable) && time.Since(b.created) > s.config.DeliveryTimeout
		if b.state != stored && (b == first || first.doubtful && b.doubtful || expired) {
			b.state, b.sealed, b.err = failed, true, err
			if b.doubtful && !errors.Is(err, ErrUnavailable) {
				b.err = fmt.Errorf("%w; an earlier attempt may have been stored: %w", err, ErrUnavailable)
			}
		}
	}
	s.retire(q)
	s.nextEpoch(q)
}

// nextEpoch closes the gap in a partition's sequence. A partition accepts a higher
// epoch that starts at 0, and from then on refuses stragglers of the lower one.
func (s *sender) nextEpoch(q *queue) {
	q.restart(nativewire.ProducerEpoch{ProducerID: q.identity.ProducerID, ProducerEpoch: min(q.identity.ProducerEpoch+1, math.MaxInt16)})
}

// failAll fails every batch that is not in flight.
func (s *sender) failAll(err error) {
	for _, q := range slices.Clone(s.busy) {
		for _, b := range q.batches {
			if b.state == unsent || b.state == refused {
				b.state, b.sealed, b.err = failed, true, err
			}
		}
		s.retire(q)
	}
}

// retire moves the leading batches that have an outcome on to be reported.
func (s *sender) retire(q *queue) {
	n := 0
	for ; n < len(q.batches) && q.batches[n].state >= stored; n++ {
		b := q.batches[n]
		s.buffered -= b.bytes + heldBytes*len(b.records)
		if b.state == failed && b.async {
			s.unreported = cmp.Or(s.unreported, b.err)
		}
		s.finished = append(s.finished, b)
	}
	q.batches = slices.Delete(q.batches, 0, n)
	if len(q.batches) == 0 {
		s.busy = slices.DeleteFunc(s.busy, func(other *queue) bool { return other == q })
	}
	if n > 0 && s.room != nil {
		close(s.room)
		s.room = nil
	}
}

// report runs the callbacks that are due, with no lock held.
func (s *sender) report() {
	for _, loss := range s.losses {
		if s.config.OnLoss != nil {
			s.config.OnLoss(loss)
			continue
		}
		s.mu.Lock()
		s.unreported = errors.Join(s.unreported, loss)
		s.mu.Unlock()
	}
	s.losses = nil
	if len(s.finished) == 0 { // Only this goroutine changes it.
		return
	}
	for _, b := range s.finished {
		b.report()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.finished {
		if b.done != nil {
			close(b.done)
		}
	}
	clear(s.finished)
	s.finished = s.finished[:0]
}
