package client

import (
	"cmp"
	"errors"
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

	compressor compressor
	frames     []byte
	waiters    []waiter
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
			s.appendRequest(b)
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

// appendRequest adds a batch to the next write.
func (s *sender) appendRequest(b *batch) {
	req, before := s.request(b), len(s.frames)
	s.frames = nativewire.AppendRequest(slices.Grow(s.frames, b.bytes), req)
	b.wireBytes = len(s.frames) - before
	s.waiters = append(s.waiters, waiter{
		request: nativewire.RequestName(req), bytes: b.wireBytes,
		deliver: func(resp nativewire.Response, err error) { s.answers <- answer{b, resp, err} },
	})
}

func (s *sender) request(b *batch) nativewire.Request {
	q := b.queue
	req := &nativewire.PublishBatch{Topic: q.Topic, Partition: q.Partition, Durability: b.tier, Resend: s.resend, Records: b.records}
	s.resend = false
	if !s.config.DisableIdempotence {
		req.Producer = nativewire.Some(nativewire.BatchProducer{
			ProducerID: q.identity.ProducerID, ProducerEpoch: q.identity.ProducerEpoch, Sequence: b.sequence,
			TransactionalID: nativewire.Option[string]{Value: s.config.TransactionalID, Valid: s.transactional()},
		})
	}
	if s.config.Compression == Uncompressed {
		return req
	}
	if compressed := s.compressor.compress(req, b.created.UnixMilli()); compressed != nil {
		b.codec = s.config.Compression
		return compressed
	}
	b.codec = Uncompressed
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
		s.client.config.Logger.Error("acknowledged records were lost", "partition", loss.TopicPartition, "from", loss.From)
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
		s.noteOutcome(b)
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

func (s *sender) noteOutcome(b *batch) {
	config := &s.client.config
	var err error
	if b.state == failed {
		err = b.err
	}
	if err != nil && !errors.Is(err, errAborted) {
		var cause any = err
		if hasCode(err, nativewire.CodeInvalidRecord) {
			cause = nativewire.CodeInvalidRecord // A schema's complaint can quote the record.
		}
		config.Logger.Warn("records have failed", "partition", b.queue.TopicPartition, "records", len(b.records), "error", cause)
	}
	if config.Hooks.OnProduce == nil {
		return
	}
	e := ProduceEvent{
		TopicPartition: b.queue.TopicPartition, Records: len(b.records), WireBytes: b.wireBytes, Compression: b.codec,
		Took: time.Since(b.created), Err: err,
	}
	for i := range b.records {
		e.Bytes += payloadBytes(b.records[i].Key, b.records[i].Value, b.records[i].Headers)
	}
	config.Hooks.OnProduce(e)
}
