// Package tenants is the filter that answers the requests about tenants and their
// members, which package tenancy describes. It takes them as authorized, and shows a
// member only its own tenant.
package tenants

import (
	"context"
	"log/slog"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/refusal"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/gateway/tenant"
	"github.com/sluice/sluice/internal/lane"
	"github.com/sluice/sluice/internal/tenancy"
	"github.com/sluice/sluice/registry"
)

// Options are all required, but for Settings.
type Options struct {
	// No tenant can be made while Server.Logins is false.
	tenancy.Server
	Settings Settings

	Engine  engine.Engine
	State   *state.Store
	Tenants *tenant.Table
	Users   *auth.Users
	ACLs    *acl.Table
	Quotas  *quota.Table
	Schemas *registry.Registry
	Logger  *slog.Logger
}

type manager struct{ Options }

// New returns the filter.
func New(o Options) *filter.Filter {
	m := &manager{o}
	return &filter.Filter{Wrap: func(client *filter.Client, next engine.Session) engine.Session {
		return &session{next, client, m}
	}}
}

type session struct {
	engine.Session
	client  *filter.Client
	manager *manager
}

// maxResources bounds a request, each of whose resources may have the engine list all that it has.
const maxResources = 16

func (s *session) Submit(r *engine.Request) {
	switch r.Body.(type) {
	case *kmsg.DescribeConfigsRequest, *kmsg.IncrementalAlterConfigsRequest:
	default:
		s.Session.Submit(r)
		return
	}
	row := api.For(r.Body)
	var ours []bool
	row.RequestNames(r.Body, func(name api.Name) {
		ours = append(ours, name.Config == tenancy.Tenant || name.Config == tenancy.Member)
	})
	if !slices.Contains(ours, true) {
		s.Session.Submit(r)
		return
	}
	if slices.Contains(ours, false) || len(ours) > maxResources {
		code, message := refusal.Wire(refusal.Invalid("a request about tenants names at most %d, and no other kind of resource", maxResources))
		r.Done(engine.Result{Response: row.Refuse(r.Body, api.Refusal{Code: code, Message: message})})
		return
	}
	who := s.client.Principal()
	lane.Go(s.manager.Logger, func() { r.Done(engine.Result{Response: s.manager.serve(who, r.Body)}) }, r.Fail)
}

// serve answers a client. A closed connection does not cut it short, so that a deletion is not left half done.
func (m *manager) serve(who *filter.Principal, req kmsg.Request) kmsg.Response {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if req, ok := req.(*kmsg.DescribeConfigsRequest); ok {
		resp := api.EmptyReply(req).(*kmsg.DescribeConfigsResponse)
		for _, asked := range req.Resources {
			resp.Resources = append(resp.Resources, m.describe(ctx, who, asked)...)
		}
		return resp
	}
	alter := req.(*kmsg.IncrementalAlterConfigsRequest)
	resp := api.EmptyReply(req).(*kmsg.IncrementalAlterConfigsResponse)
	for _, asked := range alter.Resources {
		result := kmsg.IncrementalAlterConfigsResponseResource{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName}
		result.ErrorCode, result.ErrorMessage = refusal.Wire(m.alter(ctx, who, asked, alter.ValidateOnly))
		resp.Resources = append(resp.Resources, result)
	}
	return resp
}

func (m *manager) alter(ctx context.Context, who *filter.Principal, asked kmsg.IncrementalAlterConfigsRequestResource, validateOnly bool) error {
	c := change{name: asked.ResourceName, configs: map[string]*string{}, validateOnly: validateOnly}
	for _, config := range asked.Configs {
		switch {
		case config.Op == kmsg.IncrementalAlterConfigOpDelete:
			c.configs[config.Name] = nil
		case config.Op == kmsg.IncrementalAlterConfigOpSet && config.Value != nil:
			c.configs[config.Name] = config.Value
		default:
			return refusal.Invalid("%.100q can only be set to a value, or deleted", config.Name)
		}
	}
	switch {
	case asked.ResourceType == tenancy.Member && c.configs[tenancy.PasswordDigests] != nil:
		return m.checkPassword(ctx, who.Rights.From(), c)
	case !m.Logins:
		return refusal.New(kerr.SecurityDisabled, "tenants need logins, which are off; set SLUICE_ADMIN_PASSWORD")
	case asked.ResourceType == tenancy.Member:
		return m.alterMember(ctx, who.Tenant, c)
	}
	return m.alterTenant(ctx, c)
}
