package client

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/nativewire"
)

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
		s.link.pause(s.ctx, &s.pause, s.requestName(), s.trouble)
	}
	if isThrottled(s.trouble) {
		s.allowed = 1
	}
	s.trouble = nil
}

func (s *sender) requestName() string {
	if s.config.Compression == Uncompressed {
		return "PublishBatch"
	}
	return "PublishCompressed"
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
