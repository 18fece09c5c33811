package gateway

import (
	"fmt"

	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/gateway/tenant"
)

// openPolicy loads what decides who may do what, and how much.
func (s *service) openPolicy() (err error) {
	c := &s.config
	if s.tenants, err = tenant.Open(s.state); err != nil {
		return err
	}
	if e, ok := s.engine.(*embedded.Engine); ok {
		e.UseTenants(func(full string) string { return s.tenants.Of(full).Prefix() })
	}
	if s.users, err = auth.Open(s.state, s.tenants, s.server.secrets); err != nil {
		return err
	}
	if s.acls, err = acl.Open(s.state, acl.Options{Enforce: c.Logins(), Tenants: s.tenants, Superusers: append([]string{auth.Admin}, c.Auth.Superusers...)}); err != nil {
		return err
	}
	users, acls, tenants := s.users.Len(), s.acls.Len(), s.tenants.Len()
	if users+acls+tenants > 0 && !c.Logins() && !c.AllowAnonymous {
		return fmt.Errorf("this data has %d tenants, %d users and %d ACLs, and logins are off, so none of them would apply; "+
			"set SLUICE_ADMIN_PASSWORD to turn logins on, or pass --allow-anonymous to let everyone in", tenants, users, acls)
	}
	if s.quotas, err = quota.Open(s.state); err != nil {
		return err
	}
	s.onClose(func() error { s.quotas.Close(); return nil })
	if len(c.Upstream) > 0 {
		stop := s.quotas.Share(s.engine, s.fleet(), s.logger)
		s.onClose(func() error { stop(); return nil })
	}
	return nil
}
