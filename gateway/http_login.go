package gateway

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/web"
)

// withLogin passes on the requests of users, once the server is serving. The
// handler finds their rights with web.Rights.
func (s *Server) withLogin(h http.Handler) http.Handler {
	h = web.Login(s.identify, h)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.whileServing(func() { h.ServeHTTP(w, r) }) {
			http.Error(w, web.ErrUnavailable.Error(), http.StatusServiceUnavailable)
		}
	})
}

// identify takes a password over a certificate, as the wire protocols do.
func (s *Server) identify(r *http.Request) (*acl.Rights, error) {
	if s.state.Unreadable() != nil {
		return nil, web.ErrUnavailable
	}
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	from, local := remote.Addr().Unmap(), r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).AddrPort().Addr().Unmap()
	name, password, hasPassword := r.BasicAuth()
	certified, expires := auth.CertificateUser(r.TLS, s.config.Auth.ByCommonName())
	switch {
	case !s.config.Logins():
		return s.acls.Rights(acl.Anonymous, from), nil
	case !hasPassword && certified != "" && time.Now().Before(expires):
		return s.acls.Rights(certified, from), nil
	case !s.takesCleartext(r.TLS != nil, local, from):
		return nil, web.ErrCleartext
	case !hasPassword:
		return nil, errors.New("this server needs a login")
	}
	if err := s.users.CheckPassword(r.Context(), from, name, password); err != nil {
		s.reportLogin("http", name, remote, err)
		return nil, err
	}
	return s.acls.Rights(name, from), nil
}

// metricsHandler asks for a right to the cluster, since the series name tenants.
func (s *Server) metricsHandler() http.Handler {
	metrics := s.metrics.Handler()
	if !s.config.Logins() || s.config.Auth.PublicMetrics {
		return metrics
	}
	return s.withLogin(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !web.Rights(r).Cluster(kmsg.ACLOperationDescribe) {
			http.Error(w, "this needs the right DESCRIBE on the cluster", http.StatusForbidden)
			return
		}
		metrics.ServeHTTP(w, r)
	}))
}

// httpHosts lists the names that the configuration gives this server.
func (s *Server) httpHosts() []string {
	hosts, addresses := slices.Clone(s.config.HTTPHosts), []string{s.config.HTTP}
	for _, l := range s.config.AllListeners() {
		addresses = append(addresses, l.Listen, l.Advertise)
	}
	for _, address := range addresses {
		if host, _, err := net.SplitHostPort(address); err == nil {
			hosts = append(hosts, host)
		}
	}
	return hosts
}
