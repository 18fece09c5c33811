package http

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/internal/front"
)

type rightsKey struct{}

// rightsOf returns the rights of the user behind a request that has passed login.
// With logins off, those are an anonymous superuser's.
func rightsOf(r *http.Request) *acl.Rights { return r.Context().Value(rightsKey{}).(*acl.Rights) }

var errUnavailable = errors.New("the server is not ready")

// login passes on the requests for which identify finds rights.
func login(identify func(*http.Request) (*acl.Rights, error), next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch rights, err := identify(r); {
		case err == nil:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), rightsKey{}, rights)))
		case errors.Is(err, errUnavailable):
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case errors.Is(err, front.ErrCleartext):
			http.Error(w, err.Error(), http.StatusForbidden)
		default:
			w.Header().Set("WWW-Authenticate", `Basic realm="sluice", charset="UTF-8"`)
			http.Error(w, err.Error(), http.StatusUnauthorized)
		}
	})
}

// withLogin passes on the requests of users, once the server is serving. The
// handler finds their rights with rightsOf.
func (s *Server) withLogin(h http.Handler) http.Handler {
	h = login(s.identify, h)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.whileServing(func() { h.ServeHTTP(w, r) }) {
			http.Error(w, errUnavailable.Error(), http.StatusServiceUnavailable)
		}
	})
}

// identify takes a password over a certificate, as the wire protocols do.
func (s *Server) identify(r *http.Request) (*acl.Rights, error) {
	if s.State.Unreadable() != nil {
		return nil, errUnavailable
	}
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	from, local := remote.Addr().Unmap(), r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).AddrPort().Addr().Unmap()
	name, password, hasPassword := r.BasicAuth()
	certified, expires := auth.CertificateUser(r.TLS, s.Config.Auth.ByCommonName())
	switch {
	case !s.Config.Logins():
		return s.ACLs.Rights(acl.Anonymous, from), nil
	case !hasPassword && certified != "" && time.Now().Before(expires):
		return s.ACLs.Rights(certified, from), nil
	case !s.TakesCleartext(r.TLS != nil, local, from):
		return nil, front.ErrCleartext
	case !hasPassword:
		return nil, errors.New("this server needs a login")
	}
	if err := s.Users.CheckPassword(r.Context(), from, name, password); err != nil {
		s.ReportLogin("http", name, remote, err)
		return nil, err
	}
	return s.ACLs.Rights(name, from), nil
}

// metricsHandler asks for a right to the cluster, since the series name tenants.
func (s *Server) metricsHandler() http.Handler {
	metrics := s.Metrics.Handler()
	if !s.Config.Logins() || s.Config.Auth.PublicMetrics {
		return metrics
	}
	return s.withLogin(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !rightsOf(r).Cluster(kmsg.ACLOperationDescribe) {
			http.Error(w, "this needs the right DESCRIBE on the cluster", http.StatusForbidden)
			return
		}
		metrics.ServeHTTP(w, r)
	}))
}

// httpHosts lists the names that the configuration gives this server.
func (s *Server) httpHosts() []string {
	hosts, addresses := slices.Clone(s.Config.HTTPHosts), []string{s.Config.HTTP}
	for _, l := range s.Config.AllListeners() {
		addresses = append(addresses, l.Listen, l.Advertise)
	}
	for _, address := range addresses {
		if host, _, err := net.SplitHostPort(address); err == nil {
			hosts = append(hosts, host)
		}
	}
	return hosts
}
