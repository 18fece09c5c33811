// Package faults is the filter that fails requests on purpose, so that users can test how
// their clients cope, and the table of the faults that it has been asked for.
//
// It stands just behind the guard: it sees full names, knows those of topic ids, and spends
// no hit on a request that is refused anyway. It uses nothing but Kafka's requests, so it
// works on either engine. Only clients of the two wire protocols are hit, never the console.
//
// From the first request that a fault may hit, a connection's requests go through a lane.
// They can wait there, in order, without holding up an event loop.
package faults

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/internal/lane"
)

// maxRemembered bounds each set of partitions or members that clients can add to.
const maxRemembered = 10_000

// New returns the filter, or nil if faults are not allowed.
func New(table *Table, topicName func(api.TopicID) (string, bool)) *filter.Filter {
	if table == nil {
		return nil
	}
	return &filter.Filter{Wrap: func(client *filter.Client, next engine.Session) engine.Session {
		if client.Protocol == quota.HTTP {
			return next
		}
		return &session{table: table, topicName: topicName, client: client, next: next, closed: make(chan struct{})}
	}}
}

type session struct {
	table     *Table
	topicName func(api.TopicID) (string, bool)
	client    *filter.Client
	next      engine.Session
	closed    chan struct{}
	closing   sync.Once

	// usesLane and shared are for Submit, and for a fetch, which has the session to itself.
	usesLane bool
	shared   sharedPartitions
	lane     lane.Lane

	// The rest is the lane's.

	// disconnected drops the requests that were pipelined behind a closed connection.
	disconnected bool
	// throttledBy turns a native client's requests away until throttledUntil.
	throttledBy    *rule
	throttledUntil time.Time
	gaps           map[producerPartition]gap
}

func (s *session) Close() {
	s.closing.Do(func() { close(s.closed) })
	s.next.Close()
}

func (s *session) Submit(r *engine.Request) {
	switch req := r.Body.(type) {
	case *kmsg.ShareFetchRequest:
		s.shared.note(req)
	case *kmsg.JoinGroupRequest:
		r = s.table.markRejoin(r, req)
	}
	rules, newest := s.table.concerning(s.client, r, 0)
	if !s.usesLane && len(rules) == 0 {
		s.forward(r, newest)
		return
	}
	s.enqueue(r, rules, newest)
}

func (s *session) enqueue(r *engine.Request, rules []*rule, newest int) {
	s.usesLane = true
	c := call{session: s, request: *r, rules: rules, newest: newest, due: time.Now()}
	s.lane.Go(s.table.logger, c.start, r.Fail)
}

// forward passes on a request that has got past the rules up to the number newest.
func (s *session) forward(r *engine.Request, newest int) {
	switch req := r.Body.(type) {
	case *kmsg.FetchRequest:
		r = s.watchFetch(*r, req, newest)
	case *kmsg.ShareFetchRequest:
		r = s.watchShareFetch(*r, req.GroupID)
	case *kmsg.ConsumerGroupHeartbeatRequest:
		r = s.table.steerRevoking(*r, req)
	}
	s.next.Submit(r)
}

// wait returns at a time, or sooner if the rule is cleared or the session closed.
func (s *session) wait(r *rule, until time.Time) {
	if setDelayed := s.client.Peer.SetDelayed; setDelayed != nil {
		setDelayed(true)
		defer setDelayed(false)
	}
	select {
	case <-time.After(time.Until(until)):
	case <-r.cleared:
	case <-s.closed:
	}
}

// call is a request, or what earlier rules have left of it, on its way past the rules. It runs on the lane.
type call struct {
	*session
	request engine.Request
	rules   []*rule
	// newest is the number of the last rule that had been added when rules were chosen.
	newest int
	// due is the request's arrival plus its delays so far. So the delays of pipelined requests overlap.
	due time.Time
}

func (c call) start() {
	if c.disconnected {
		c.request.Fail(engine.ErrInjected)
		return
	}
	if left := time.Until(c.throttledUntil); left > 0 && !c.throttledBy.isCleared() {
		c.turnAway(left)
		return
	}
	if req, ok := c.request.Body.(*kmsg.FetchRequest); ok && len(c.rules) > 0 {
		c.leaveFetchSession(req)
		return
	}
	c.proceed()
}

// proceed lets the next rule that hits the request take over, or else submits it.
func (c call) proceed() {
	for len(c.rules) > 0 {
		r := c.rules[0]
		c.rules = c.rules[1:]
		if !c.matches(r) {
			continue
		}
		if number := r.take(); number > 0 {
			c.log(r, number)
			c.hit(r)
			return
		}
	}
	if c.keepSequence() {
		c.forward(&c.request, c.newest)
	}
}

func (c *call) log(r *rule, number int) {
	r.logging.Do(func() {
		c.table.logger.Warn("a fault hit a request", "fault", r.ID, "hits", number, "effect", r.Effect(),
			"request", kmsg.NameForKey(c.request.Body.Key()), "client", c.client.Peer.Remote, "user", c.client.Identity().User)
	})
}

// amend has change see the result before the client does.
func amend(r *engine.Request, change func(*engine.Result)) {
	done := r.Done
	r.Done = func(result engine.Result) {
		change(&result)
		done(result)
	}
}
