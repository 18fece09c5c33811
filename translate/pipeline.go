package translate

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/nativewire"
)

// A publish takes one of two paths. The quick one hands it to the engine behind
// the others, and is open when memory alone can decide everything about it. The
// careful one waits until the engine session is free, asks what it needs to
// know, and waits for the answer. A quick publish that the engine refuses for a
// passing reason bounces to the careful path, ahead of everything not yet sent.

func (s *Session) submitPublish(req nativewire.Request, done func(nativewire.Response)) {
	p, err := s.newPublish(req, done)
	if err != nil {
		done(s.refusal(err))
		return
	}
	s.submitted++
	p.number = s.submitted
	if s.tryQuick(p, false) {
		return
	}
	s.mu.Lock()
	s.queued++
	s.mu.Unlock()
	s.onLane(done, func() {
		if s.tryQuick(p, true) {
			s.dequeue()
			return
		}
		s.settle()
		resp := s.respond(p.carefully)
		s.dequeue()
		done(resp)
	})
}

func (s *Session) dequeue() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queued--
}

// tryQuick submits p if nothing is ahead of it and nothing has to be asked.
func (s *Session) tryQuick(p *publish, onLane bool) bool {
	s.mu.Lock()
	free := len(s.bounced) == 0 && (onLane || s.queued == 0)
	if free {
		s.inFlight++
	}
	s.mu.Unlock()
	if !free {
		return false
	}
	now := time.Now()
	if s.Err() != nil || !s.t.routes.choose(p, now) || p.base != nil && !s.t.producers.admit(p, now, onLane) {
		s.leave(p, false, false)
		return false
	}
	p.build(now)
	p.call.Done = p.answered
	s.client.Session.Submit(&p.call)
	return true
}

// answered ends the quick path.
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
	// Only the careful path knows which sequence a base producer is to use.
	bounce := err != nil && r.Err == nil && (mayRepublish(err) || p.base != nil && is(err, kerr.OutOfOrderSequenceNumber))
	s.leave(p, err == nil, bounce)
	if !bounce {
		p.done(resp)
	}
}

// mayRepublish includes an unknown topic, since a publish creates one.
func mayRepublish(err error) bool {
	return engine.NotReady(err) || is(err, kerr.UnknownTopicOrPartition)
}

// leave takes p out of flight.
func (s *Session) leave(p *publish, appended, bounce bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight--
	if bounce {
		s.bounced = append(s.bounced, p)
		s.queued++
		s.onLane(p.done, func() {
			s.settle()
			s.dequeue()
		})
	}
	if s.inFlight == 0 && len(s.bounced) == 0 {
		clear(s.landed)
	} else if appended {
		if s.landed == nil {
			s.landed = map[nativewire.TopicPartition]uint64{}
		}
		s.landed[p.target] = max(s.landed[p.target], p.number)
	}
	if s.inFlight == 0 {
		s.drained.Broadcast()
	}
}

// settle waits until the engine session is free, and finishes the publishes
// that bounced. It runs on the lane.
func (s *Session) settle() {
	s.mu.Lock()
	for s.inFlight > 0 {
		s.drained.Wait()
	}
	bounced, landed := s.bounced, s.landed
	s.bounced, s.landed = nil, nil
	s.mu.Unlock()

	slices.SortFunc(bounced, func(a, b *publish) int { return cmp.Compare(a.number, b.number) })
	for _, p := range bounced {
		if landed[p.target] > p.number {
			p.done(s.refusal(p.err)) // Sending it again would put it behind a later record.
		} else {
			p.done(s.respond(p.carefully))
		}
	}
}
