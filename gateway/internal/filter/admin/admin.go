// Package admin is the filter that answers Kafka's requests about ACLs, users, quotas
// and faults. The gateway keeps those itself, so on either engine the requests end here.
package admin

import (
	"context"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/filter/faults"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/gateway/tenant"
	"github.com/sluice/sluice/internal/lane"
	"github.com/sluice/sluice/kafkawire"
)

// New returns the filter.
func New(acls *acl.Table, users *auth.Users, quotas *quota.Table, injected *faults.Table, logger *slog.Logger) *filter.Filter {
	// handlers feeds both dispatch and ApiVersions.
	handlers := map[kmsg.Key]handler{
		kmsg.DescribeACLs:                 serves(1, 3, acls.Describe),
		kmsg.CreateACLs:                   serves(1, 3, acls.Create),
		kmsg.DeleteACLs:                   serves(1, 3, acls.Delete),
		kmsg.DescribeUserSCRAMCredentials: serves(0, 0, users.Describe),
		kmsg.AlterUserSCRAMCredentials:    serves(0, 0, users.Alter),
		kmsg.DescribeClientQuotas:         serves(0, 1, forAll(quotas.Describe)),
		kmsg.AlterClientQuotas:            serves(0, 1, quotas.Alter),
	}
	apis := map[kmsg.Key]kafkawire.Range{}
	for key, h := range handlers {
		apis[key] = h.versions
	}
	return &filter.Filter{APIs: apis, Wrap: func(client *filter.Client, next engine.Session) engine.Session {
		return &session{next, client, handlers, injected, logger}
	}}
}

type handler struct {
	versions kafkawire.Range
	// serve is given the tenant of the client. It may block.
	serve func(context.Context, *tenant.Tenant, kmsg.Request) kmsg.Response
}

func serves[Req kmsg.Request, Resp kmsg.Response](oldest, newest int16, handle func(context.Context, *tenant.Tenant, Req) Resp) handler {
	return handler{kafkawire.Range{Min: oldest, Max: newest}, func(ctx context.Context, home *tenant.Tenant, req kmsg.Request) kmsg.Response {
		return handle(ctx, home, req.(Req))
	}}
}

// forAll is for a request that the guard has already kept within the client's tenant.
func forAll[Req, Resp any](handle func(context.Context, Req) Resp) func(context.Context, *tenant.Tenant, Req) Resp {
	return func(ctx context.Context, _ *tenant.Tenant, req Req) Resp { return handle(ctx, req) }
}

type session struct {
	engine.Session
	client   *filter.Client
	handlers map[kmsg.Key]handler
	faults   *faults.Table
	logger   *slog.Logger
}

func (s *session) Submit(r *engine.Request) {
	if key := kmsg.Key(r.Body.Key()); key != kmsg.Produce { // A write is spared the look-up.
		if h, ours := s.handlers[key]; ours {
			s.answer(r, h)
			return
		}
		if resp := s.faults.Answer(s.client.Tenant(), r.Body); resp != nil {
			r.Done(engine.Result{Response: resp})
			return
		}
	}
	s.Session.Submit(r)
}

func (s *session) answer(r *engine.Request, h handler) {
	lane.Go(s.logger, func() {
		// Close does not cut this short, since a write would leave its transaction
		// open. The state has a time limit of its own.
		resp := h.serve(context.Background(), s.client.Tenant(), r.Body)
		resp.SetVersion(r.Body.GetVersion())
		r.Done(engine.Result{Response: resp})
	}, r.Fail)
}
