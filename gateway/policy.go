package gateway

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/internal/filter/guard"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/kafkawire"
)

// ownAPI is a Kafka request that the gateway answers itself, on either engine.
type ownAPI struct {
	kafkawire.Range
	// serve may block. It is nil for the requests that come before a login.
	serve func(context.Context, *Server, kmsg.Request) kmsg.Response
}

func serves[T any, Req kmsg.Request, Resp kmsg.Response](oldest, newest int16, of func(*Server) T, handle func(T, context.Context, Req) Resp) ownAPI {
	return ownAPI{kafkawire.Range{Min: oldest, Max: newest}, func(ctx context.Context, s *Server, req kmsg.Request) kmsg.Response {
		return handle(of(s), ctx, req.(Req))
	}}
}

func aclsOf(s *Server) *acl.Table   { return s.acls }
func usersOf(s *Server) *auth.Users { return s.users }

// ownAPIs feeds both dispatch and ApiVersions.
var ownAPIs = map[kmsg.Key]ownAPI{
	kmsg.ApiVersions:      {Range: kafkawire.Range{Min: 0, Max: 5}},
	kmsg.SASLHandshake:    {Range: kafkawire.Range{Min: 0, Max: 1}},
	kmsg.SASLAuthenticate: {Range: kafkawire.Range{Min: 0, Max: 2}},

	kmsg.DescribeACLs:                 serves(1, 3, aclsOf, (*acl.Table).Describe),
	kmsg.CreateACLs:                   serves(1, 3, aclsOf, (*acl.Table).Create),
	kmsg.DeleteACLs:                   serves(1, 3, aclsOf, (*acl.Table).Delete),
	kmsg.DescribeUserSCRAMCredentials: serves(0, 0, usersOf, (*auth.Users).Describe),
	kmsg.AlterUserSCRAMCredentials:    serves(0, 0, usersOf, (*auth.Users).Alter),
	kmsg.DescribeClientQuotas:         serves(0, 1, (*Server).Quotas, (*quota.Table).Describe),
	kmsg.AlterClientQuotas:            serves(0, 1, (*Server).Quotas, (*quota.Table).Alter),
}

// versions is what clients are offered: our own requests, and those of the
// engine that the guard can judge.
func (s *Server) versions() kafkawire.Versions {
	v := s.engine.Versions()
	offered := make(map[kmsg.Key]kafkawire.Range, len(v.APIs)+len(ownAPIs))
	for key, versions := range v.APIs {
		if guard.HasRule(key) {
			offered[key] = versions
		}
	}
	for key, api := range ownAPIs {
		offered[key] = api.Range
	}
	v.APIs = offered
	return v
}

// openPolicy loads what decides who may do what, and how much.
func (s *Server) openPolicy() (err error) {
	c := &s.config
	if s.users, err = auth.Open(s.state, string(c.AdminPassword)); err != nil {
		return err
	}
	if s.acls, err = acl.Open(s.state, acl.Options{Enforce: c.Logins(), Superusers: append([]string{auth.Admin}, c.Auth.Superusers...)}); err != nil {
		return err
	}
	if users, acls := s.users.Len(), s.acls.Len(); users+acls > 0 && !c.Logins() && !c.AllowAnonymous {
		return fmt.Errorf("this data has %d users and %d ACLs, and logins are off, so none of them would apply; "+
			"set SLUICE_ADMIN_PASSWORD to turn logins on, or pass --allow-anonymous to let everyone in", users, acls)
	}
	if s.quotas, err = quota.Open(s.state); err != nil {
		return err
	}
	s.onClose(func() error { s.quotas.Close(); return nil })
	if len(c.Upstream) > 0 {
		stop := s.quotas.Share(s.engine, s.logger)
		s.onClose(func() error { stop(); return nil })
	}
	s.guard = guard.New(guard.Options{Engine: s.engine, AutoCreate: c.Topics.AutoCreate, OnDenial: s.backend.ReportDenial})
	return nil
}

// Quotas returns the budgets that both protocols draw on.
func (s *Server) Quotas() *quota.Table { return s.quotas }

// openSession returns a client's only way to the engine and to the gateway's own
// requests. Nothing passes until it has been given rights.
func (s *Server) openSession(peer engine.Peer, p quota.Protocol) (session *guard.Session) {
	account := func(clientID string) *quota.Account { return s.quotas.Account(nil, session.Rights().User(), clientID) }
	session = s.guard.Wrap(&quota.MutationMeter{
		Session: &quota.Courtesy{Session: &ownRequests{s.engine.Open(peer), s}, Account: account}, Engine: s.engine, Account: account,
		OnRefusal: func(t quota.Throttle) { s.backend.ReportThrottle(p, t) },
	})
	return session
}

// ownRequests is a session that answers ownAPIs, and leaves the rest to the engine.
type ownRequests struct {
	engine.Session
	server *Server
}

func (o *ownRequests) Submit(r *engine.Request) {
	serve := ownAPIs[kmsg.Key(r.Body.Key())].serve
	if serve == nil {
		o.Session.Submit(r)
		return
	}
	go func() {
		var result engine.Result
		defer func() {
			if p := recover(); p != nil {
				o.server.logger.Error("panic while serving a request", "api", kmsg.NameForKey(r.Body.Key()), "panic", p, "stack", string(debug.Stack()))
				result = engine.Result{Err: fmt.Errorf("internal error: %v", p)}
			}
			r.Done(result)
		}()
		// Close does not cut this short, since a write would leave its transaction
		// open. The state has a time limit of its own.
		result.Response = serve(context.Background(), o.server, r.Body)
		result.Response.SetVersion(r.Body.GetVersion())
	}()
}
