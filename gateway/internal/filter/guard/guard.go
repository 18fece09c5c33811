// Package guard authorizes every request of every client. It wraps a client's
// engine session, so Kafka requests and translated native ones meet the same
// rules, on either engine. A request with no rule is refused.
//
// It runs with logins off as well, when all that it does is hide and close the
// gateway's own topics and transactional ids.
//
// A rule passes a request on whole, answers it, or passes on a copy without the
// refused parts and adds those to the response. It never changes the caller's
// request. An allowed Produce passes on the caller's goroutine with no
// allocation, unless it names a topic id that the guard has yet to learn.
package guard

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/internal/lane"
)

// Why a request is refused outright, which closes its connection.
var (
	ErrNoRule   = errors.New("no rule authorizes this request")
	ErrNoLogin  = errors.New("a login is required")
	errUnheeded = errors.New("a produce with acks=0 was refused")
)

// Options are all required.
type Options struct {
	// Engine is asked for the names of topic ids.
	Engine engine.Engine
	// AutoCreate says whether Metadata requests create topics.
	AutoCreate bool
	// OnDenial is told of each refusal, but not of what listings leave out. It must not block.
	OnDenial func(who *acl.Rights, op kmsg.ACLOperation, resource kmsg.ACLResourceType, name string)
}

// Guard is what the guarded sessions of one gateway share.
type Guard struct {
	options Options
	names   topicNames
}

// New returns a Guard. It does not use the engine.
func New(o Options) *Guard { return &Guard{options: o, names: topicNames{engine: o.Engine}} }

// HasRule reports whether requests of that kind can pass.
func HasRule(key kmsg.Key) bool { return key == kmsg.Produce || rules[key] != nil }

// Session is a guarded engine.Session.
type Session struct {
	guard  *Guard
	inner  engine.Session
	rights *acl.Rights
	// lookups holds the requests that wait for topic names, and those behind them.
	lookups lane.Lane
}

// Wrap guards a session. Nothing passes until SetRights has been called.
func (g *Guard) Wrap(inner engine.Session) *Session { return &Session{guard: g, inner: inner} }

// SetRights says whose requests follow. The session must be idle.
func (s *Session) SetRights(rights *acl.Rights) { s.rights = rights }

// Rights returns what SetRights was last given.
func (s *Session) Rights() *acl.Rights { return s.rights }

// Close implements engine.Session.
func (s *Session) Close() { s.inner.Close() }

// Submit implements engine.Session.
func (s *Session) Submit(r *engine.Request) {
	if s.rights == nil {
		r.Done(engine.Result{Err: ErrNoLogin})
		return
	}
	c := check{s, r, s.rights}
	if missing := s.guard.names.missingFrom(r.Body); len(missing) > 0 || !s.lookups.Idle() {
		c.afterLookup(missing, c.run)
	} else {
		c.run()
	}
}

func (c check) run() {
	key := kmsg.Key(c.request.Body.Key())
	if req, ok := c.request.Body.(*kmsg.ProduceRequest); ok {
		c.produce(req)
	} else if rule := rules[key]; rule != nil {
		rule(c)
	} else {
		c.request.Done(engine.Result{Err: fmt.Errorf("%w: %s", ErrNoRule, key.Name())})
	}
}

// afterLookup calls then once the engine has been asked for the topics' names.
// A request that was taken before Close still runs, so Close does not cut that short.
func (c check) afterLookup(ids []topicID, then func()) {
	c.session.lookups.Go(nil, func() {
		if err := c.session.guard.names.lookUp(ids); err != nil {
			c.request.Done(engine.Result{Err: err})
		} else {
			then()
		}
	}, c.request.Fail)
}
