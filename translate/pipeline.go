package translate

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/nativewire"
)

// A publish takes one of two paths. The fast path hands it to the engine behind the
// others, and is open when memory alone can decide everything about it. The slow
// path waits until the engine session is free, asks what it needs to know, and waits
// for the answer. If the engine is not ready for a publish on the fast path, that
// is retried on the slow path, ahead of everything not yet sent.

func (s *Session) submitPublish(req nativewire.Request, done func(nativewire.Response)) {
	p, err := s.newPublish(req, done)
	if err != nil {
		done(s.refusal(err))
		return
	}
	s.submitted++
	p.number = s.submitted
	if s.tryFastPath(p, false) {
		return
	}
	s.mu.Lock()
	s.queued++
	s.mu.Unlock()
	s.onLane(done, func() {
		if s.tryFastPath(p, true) {
			s.dequeue()
			return
		}
		s.drain()
		resp := s.respond(p.slowPath)
		s.dequeue()
		done(resp)
	})
}

func (s *Session) dequeue() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queued--
}

// tryFastPath submits p if nothing is ahead of it and nothing has to be asked.
func (s *Session) tryFastPath(p *publish, onLane bool) bool {
	s.mu.Lock()
	free := len(s.toRetry) == 0 && (onLane || s.queued == 0)
	if free {
		s.inFlight++
	}
	s.mu.Unlock()
	if !free {
		return false
	}
	if !s.prepare(p, onLane) {
		return false
	}
	p.call.Done = p.answered
	s.client.Session.Submit(&p.call)
	return true
}

// prepare builds the Produce of a publish that counts as in flight. Otherwise it
// takes p out of flight, even on a panic, or those behind it would wait for ever.
func (s *Session) prepare(p *publish, onLane bool) (built bool) {
	defer func() {
		if built {
			return
		}
		if p.admittedBy != nil {
			p.admittedBy.release(p.target, false)
		}
		s.endFlight(p, false, false)
	}()
	now := time.Now()
	if s.Err() != nil || !s.t.routes.choose(p, now) || p.base != nil && !s.t.producers.admit(p, now, onLane) {
		return false
	}
	if p.needsNumber && !p.tryNumber() {
		return false
	}
	p.build(now)
	return true
}

// answered ends the fast path.
func (p *publish) answered(r engine.Result) {
	s := p.s
	var resp nativewire.Response
	var err error
	if r.Err != nil {
		s.client.Fail(r.Err)
	}
	if r.Response == nil {
		err = fail(nativewire.CodeUnavailable, "%v", r.Err)
	} else {
		resp, err = p.outcome(r, false)
	}
	p.releaseBatch()
	if p.admittedBy != nil {
		p.admittedBy.release(p.target, err == nil)
	}
	if err != nil {
		p.err, resp = err, s.refusal(err)
	}
	if r.Throttle > 0 {
		resp = throttledFor(r.Throttle)
	}
	// Only the slow path knows which sequence a base producer is to use.
	retry := err != nil && r.Err == nil && !r.Injected && (p.mayResend(err) || p.base != nil && is(err, kerr.OutOfOrderSequenceNumber))
	if err != nil && !retry {
		p.endRun()
	}
	s.endFlight(p, err == nil, retry)
	if !retry {
		p.done(resp)
	}
}

// endFlight takes p out of flight.
func (s *Session) endFlight(p *publish, appended, retry bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight--
	if retry {
		s.toRetry = append(s.toRetry, p)
		s.queued++
		s.onLane(p.done, func() {
			s.drain()
			s.dequeue()
		})
	}
	if s.inFlight == 0 && len(s.toRetry) == 0 {
		clear(s.lastAppended)
	} else if appended {
		if s.lastAppended == nil {
			s.lastAppended = map[nativewire.TopicPartition]uint64{}
		}
		s.lastAppended[p.target] = max(s.lastAppended[p.target], p.number)
	}
	if s.inFlight == 0 {
		s.drained.Broadcast()
	}
}

// drain waits until the engine session is free, and finishes the publishes that
// are to be retried. It runs on the lane.
func (s *Session) drain() {
	s.mu.Lock()
	for s.inFlight > 0 {
		s.drained.Wait()
	}
	toRetry, lastAppended := s.toRetry, s.lastAppended
	s.toRetry, s.lastAppended = nil, nil
	s.mu.Unlock()

	slices.SortFunc(toRetry, func(a, b *publish) int { return cmp.Compare(a.number, b.number) })
	for _, p := range toRetry {
		if lastAppended[p.target] > p.number {
			p.done(s.refusal(p.err)) // Sending it again would put it behind a later record.
		} else {
			p.done(s.respond(p.slowPath))
		}
	}
}
