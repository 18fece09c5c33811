package http

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/auth/sso"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/front"
	"github.com/sluice/sluice/gateway/quota"
)

type principalKey struct{}

// principalOf returns who is behind a request that has passed login. With logins
// off, that is an anonymous superuser.
func principalOf(r *http.Request) *filter.Principal {
	return r.Context().Value(principalKey{}).(*filter.Principal)
}

var errUnavailable = errors.New("the server is not ready")

// login passes on the requests for which identify finds a principal.
func (s *Server) login(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch who, err := s.identify(r); {
		case err == nil:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), principalKey{}, who)))
		case errors.Is(err, errUnavailable), errors.Is(err, sso.ErrUnavailable):
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case errors.Is(err, front.ErrCleartext):
			http.Error(w, err.Error(), http.StatusForbidden)
		default:
			w.Header()["Www-Authenticate"] = s.challenges(r)
			http.Error(w, err.Error(), http.StatusUnauthorized)
		}
	})
}

// challenges lists the ways to log in. A refused token gets no offer of Basic, for
// which a browser behind a signing-in proxy would ask its user.
func (s *Server) challenges(r *http.Request) []string {
	const basic, bearer = `Basic realm="sluice", charset="UTF-8"`, `Bearer realm="sluice"`
	switch _, hasToken := auth.CutBearer(r.Header.Get("Authorization")); {
	case s.Issuer == nil:
		return []string{basic}
	case hasToken:
		return []string{bearer + `, error="invalid_token"`}
	}
	return []string{basic, bearer}
}

// withLogin passes on the requests of users, once the server is serving. The
// handler finds the user with principalOf.
func (s *Server) withLogin(h http.Handler) http.Handler {
	h = s.login(s.connections.withinShare(h))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.whileServing(func() { h.ServeHTTP(w, r) }) {
			http.Error(w, errUnavailable.Error(), http.StatusServiceUnavailable)
		}
	})
}

// identify takes a password or a token over a certificate, as the wire protocols do.
func (s *Server) identify(r *http.Request) (*filter.Principal, error) {
	if s.State.Unreadable() != nil {
		return nil, errUnavailable
	}
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	from, local := remote.Addr().Unmap(), r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).AddrPort().Addr().Unmap()
	name, password, hasPassword := r.BasicAuth()
	token, hasToken := auth.CutBearer(r.Header.Get("Authorization"))
	hasToken = hasToken && s.Issuer != nil
	certified, expires := auth.CertificateUser(r.TLS, s.Config.Auth.ByCommonName())
	attempt := front.Attempt{Protocol: quota.HTTP, From: remote, Proof: filter.Password, Name: name}
	if hasToken {
		attempt.Proof = filter.Token
	}
	takesSecrets := s.TakesCleartext(r.TLS != nil, local, from)
	switch hasSecret := hasPassword || hasToken; {
	case !s.Config.Logins():
		return s.NewPrincipal(acl.Anonymous, filter.NoProof, from, time.Time{}), nil
	case !hasSecret && certified != "" && time.Now().Before(expires):
		attempt.Proof, attempt.Who = filter.Certificate, s.NewPrincipal(certified, filter.Certificate, from, expires)
	case !hasSecret && !takesSecrets:
		return nil, front.ErrCleartext
	case !hasSecret:
		return nil, errors.New("this server needs a login")
	case !takesSecrets:
		attempt.Err = front.ErrCleartext
	case hasToken:
		attempt.Name, attempt.Who, attempt.Err = s.CheckToken(r.Context(), token, from)
	default:
		name, attempt.Err = s.Users.CheckPassword(r.Context(), from, name, password)
		if attempt.Err == nil {
			attempt.Who = s.NewPrincipal(name, filter.Password, from, time.Time{})
		}
	}
	s.ReportLogin(attempt)
	if attempt.Err != nil {
		return nil, attempt.Err
	}
	return attempt.Who, nil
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
