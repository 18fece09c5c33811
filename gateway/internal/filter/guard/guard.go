// Package guard is the filter that authorizes every request of every client.
// Kafka requests and translated native ones meet the same rules, on either engine,
// and so does the schema registry. A request with no rule is refused.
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
	"cmp"
	"errors"
	"fmt"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/tenant"
	"github.com/sluice/sluice/internal/lane"
)

// Why a request is refused outright, which closes its connection.
var (
	ErrNoRule  = errors.New("no rule authorizes this request")
	ErrNoLogin = errors.New("a login is required")
	errUnacked = errors.New("a produce with acks=0 was refused")
)

// Options are all required, but for Names and Tenants.
type Options struct {
	// Engine is asked for the names of topic ids.
	Engine engine.Engine
	// Names, if set, is where the guard keeps those, for other filters to read.
	Names *TopicNames
	// Tenants tells their offsets topics from other topics with such names.
	Tenants *tenant.Table
	// AutoCreate says whether Metadata requests create topics.
	AutoCreate bool
	// OnDenial is told of each refusal, but not of what listings leave out. It must not block.
	OnDenial func(who *acl.Rights, op kmsg.ACLOperation, resource kmsg.ACLResourceType, name string)
	Logger   *slog.Logger
}

// guard is what the guarded sessions of one gateway share.
type guard struct {
	options Options
	names   *TopicNames
}

// New returns the filter. It does not use the engine.
func New(o Options) *filter.Filter {
	g := &guard{options: o, names: cmp.Or(o.Names, new(TopicNames))}
	g.names.engine = o.Engine
	return &filter.Filter{
		Wrap: func(client *filter.Client, next engine.Session) engine.Session {
			return &session{guard: g, client: client, next: next}
		},
		Schemas: allowsSchemas,
		Views:   g.allowsView,
	}
}

// allowsView asks for a right to the cluster, as Kafka's requests for such figures do.
func (g *guard) allowsView(client *filter.Client, op kmsg.ACLOperation) bool {
	who := client.Principal()
	return who != nil && check{session: &session{guard: g}, rights: who.Rights}.cluster(op) == 0
}

type session struct {
	guard  *guard
	client *filter.Client
	next   engine.Session
	// lookups holds the requests that wait for topic names, and those behind them.
	lookups lane.Lane
}

func (s *session) Close() { s.next.Close() }

func (s *session) Submit(r *engine.Request) {
	who := s.client.Principal()
	if who == nil {
		r.Fail(ErrNoLogin)
		return
	}
	c := check{session: s, request: r, row: api.For(r.Body), rights: who.Rights}
	if req, ok := r.Body.(*kmsg.ProduceRequest); ok && s.lookups.Idle() && c.allowsWholly(req) {
		s.next.Submit(r)
		return
	}
	c.start()
}

func (c check) start() {
	key := kmsg.Key(c.request.Body.Key())
	rule, known := rules[key]
	if !known {
		c.request.Fail(fmt.Errorf("%w: %s", ErrNoRule, key.Name()))
		return
	}
	var unknown []api.TopicID
	if api.ByID(c.request.Body) && key != kmsg.Metadata { // The reply to that one has the names.
		c.row.RequestNames(c.request.Body, c.session.guard.names.collectUnknown(&unknown))
	}
	if len(unknown) == 0 && c.session.lookups.Idle() {
		rule.apply(c)
		return
	}
	c.afterLookup(unknown, func() { rule.apply(c) })
}

// afterLookup calls then once the engine has been asked for the topics' names.
// A request that was taken before Close still runs, so Close does not cut that short.
func (c check) afterLookup(ids []api.TopicID, then func()) {
	g := c.session.guard
	c.session.lookups.Go(g.options.Logger, func() {
		if err := g.names.lookUp(ids); err != nil {
			c.request.Fail(err)
			return
		}
		then()
	}, c.request.Fail)
}
