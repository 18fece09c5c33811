package http

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/auth/sso"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/front"
	"github.com/sluice/sluice/gateway/internal/session"
	"github.com/sluice/sluice/gateway/quota"
)

type loginKey struct{}

// login is who is behind a request.
type login struct {
	who *filter.Principal
	// secret is that of the console's session, if the request came in one.
	secret string
}

// loginOf is for a request that has passed login.
func loginOf(r *http.Request) login { return r.Context().Value(loginKey{}).(login) }

// principalOf returns who is behind a request that has passed login. With logins
// off, that is an anonymous superuser.
func principalOf(r *http.Request) *filter.Principal { return loginOf(r).who }

// login passes on the requests for which identify finds a principal.
func (s *Server) login(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		found, err := s.identify(r)
		if err != nil {
			s.refuseLogin(w, r, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), loginKey{}, found)))
	})
}

func (s *Server) refuseLogin(w http.ResponseWriter, r *http.Request, err error) {
	switch {
	case errors.Is(err, sso.ErrUnavailable), errors.Is(err, session.ErrNoRoom):
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case errors.Is(err, front.ErrCleartext):
		http.Error(w, err.Error(), http.StatusForbidden)
	default:
		w.Header()["Www-Authenticate"] = s.challenges(r)
		http.Error(w, err.Error(), http.StatusUnauthorized)
	}
}

// challenges lists the ways to log in. A browser answers an offer of Basic by asking its user, so
// the console gets none, and nor does a refused token, which a signing-in proxy may have added.
func (s *Server) challenges(r *http.Request) []string {
	const basic, bearer = `Basic realm="sluice", charset="UTF-8"`, `Bearer realm="sluice"`
	isBrowser := r.Header.Get("Sec-Fetch-Site") != "" || strings.Contains(r.Header.Get("Accept"), "text/html")
	switch _, hasToken := auth.CutBearer(r.Header.Get("Authorization")); {
	case isFromPage(r), isBrowser && strings.HasPrefix(r.URL.Path, "/console/"):
		return []string{`Session realm="sluice"`}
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
	return s.ifServing(s.login(s.unlessChangesAreOff(s.connections.withinShare(h))))
}

func (s *Server) ifServing(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.whileServing(func() { next.ServeHTTP(w, r) }) {
			return
		}
		problem := "the server is not ready"
		if reason := s.waiting.Load(); reason != nil {
			problem += " (" + (*reason).Error() + ")"
		}
		http.Error(w, problem, http.StatusServiceUnavailable)
	})
}

// identify takes a session first. Then it takes a password or a token over a certificate, as the wire protocols do.
func (s *Server) identify(r *http.Request) (login, error) {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	from := remote.Addr().Unmap()
	if !s.Config.Logins() {
		return login{who: s.NewPrincipal(acl.Anonymous, filter.NoProof, from, time.Time{})}, nil
	}
	missing := errors.New("this server needs a login")
	if !s.takesSecrets(r) {
		missing = front.ErrCleartext
	} else if r.Header.Get(sessionHeader) != "" {
		secret, who, err := s.ResumeSession(sessionSecrets(r), from)
		if err == nil {
			return login{who, secret}, nil
		}
		missing = err
	}

	var attempt front.Attempt
	name, password, hasPassword := r.BasicAuth()
	token, hasToken := auth.CutBearer(r.Header.Get("Authorization"))
	switch certified, expires := auth.CertificateUser(r.TLS, s.Config.Auth.ByCommonName()); {
	case hasPassword:
		attempt = s.check(r, credentials{User: name, Password: password})
	case hasToken && s.Issuer != nil:
		attempt = s.check(r, credentials{Token: &token})
	case certified != "" && time.Now().Before(expires):
		who := s.NewPrincipal(certified, filter.Certificate, from, expires)
		attempt = front.Attempt{Protocol: quota.HTTP, From: remote, Proof: filter.Certificate, Who: who}
	default:
		return login{}, missing
	}
	s.ReportLogin(attempt)
	return login{who: attempt.Who}, attempt.Err
}

// credentials are a token, or else a user and a password.
type credentials struct {
	User     string  `json:"user"`
	Password string  `json:"password"`
	Token    *string `json:"token"`
}

// check leaves it to its caller to report the attempt.
func (s *Server) check(r *http.Request, given credentials) front.Attempt {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	from := remote.Addr().Unmap()
	attempt := front.Attempt{Protocol: quota.HTTP, From: remote, Proof: filter.Password, Name: given.User}
	if given.Token != nil {
		attempt.Proof, attempt.Name = filter.Token, ""
	}
	switch {
	case !s.takesSecrets(r):
		attempt.Err = front.ErrCleartext
	case given.Token != nil:
		attempt.Name, attempt.Who, attempt.Err = s.CheckToken(r.Context(), *given.Token, from)
	default:
		full, err := s.Users.CheckPassword(r.Context(), from, given.User, given.Password)
		attempt.Err = err
		if err == nil {
			attempt.Who = s.NewPrincipal(full, filter.Password, from, time.Time{})
		}
	}
	return attempt
}

func (s *Server) takesSecrets(r *http.Request) bool {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	local := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).AddrPort()
	return s.TakesCleartext(r.TLS != nil, local.Addr().Unmap(), remote.Addr().Unmap())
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
