package gateway

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/guard"
)

// openPolicy loads what decides who may do what.
func (s *Server) openPolicy() (err error) {
	s.acls, err = acl.Open(s.state, acl.Options{})
	s.guard = guard.New(guard.Options{Engine: s.engine, AutoCreate: s.config.Topics.AutoCreate, OnDenial: s.reportDenial})
	return err
}

func (s *Server) reportDenial(who *acl.Rights, op kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) {
	if s.closes.allow() {
		s.logger.Info("denied", "user", who.User(), "client", who.From(), "operation", op, "resource", resource, "name", name)
	}
}

// openSession gives a client its only way to the engine.
func (c *client) openSession() *guard.Session {
	session := c.server.guard.Wrap(c.server.engine.Open(c.peer))
	session.SetRights(c.server.acls.Rights(acl.Anonymous, c.peer.Remote.Addr()))
	return session
}
