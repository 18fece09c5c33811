package http

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/gateway/console"
	"github.com/sluice/sluice/internal/address"
)

// whyNoChanges returns "" if the console may make changes for this request.
//
// Without logins, a console that others can reach was perhaps opened to them as a view,
// while the port of the clients was not. So by default it changes things only for this machine.
func (s *Server) whyNoChanges(r *http.Request) string {
	switch allowed := s.Config.Console.Changes; {
	case allowed != nil && !*allowed:
		return "Changes from the console are turned off on this server (console.changes)."
	case allowed != nil || s.Config.Logins() || s.isLocal(r):
		return ""
	}
	return "Logins are off and other machines may reach this console, so it makes no changes. To allow them, turn logins on or set SLUICE_CONSOLE_CHANGES=true."
}

var proxyHeaders = []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip"}

// isLocal reports whether only this machine can reach the port, and a request shows no sign of a proxy.
func (s *Server) isLocal(r *http.Request) bool {
	listen, _, _ := net.SplitHostPort(s.Config.HTTP)
	remote, _, _ := net.SplitHostPort(r.RemoteAddr)
	if !address.IsLoopback(listen) || !address.IsLoopback(remote) || !address.IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
		return false
	}
	// A proxy may put its own Host on a request, but leaves the browser's Origin.
	origin := r.Header.Get("Origin")
	if origin != "" && !strings.HasSuffix(origin, "://"+r.Host) {
		return false
	}
	return !slices.ContainsFunc(proxyHeaders, func(name string) bool { return r.Header.Get(name) != "" })
}

// unlessChangesAreOff refuses the changes that are asked of the console, or that its pages ask of another route.
func (s *Server) unlessChangesAreOff(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isChange := r.Method != http.MethodGet && r.Method != http.MethodHead && r.Method != console.MethodQuery
		isConsole := strings.HasPrefix(r.URL.Path, "/console/") || isFromPage(r) || loginOf(r).secret != ""
		if isChange && isConsole {
			if reason := s.whyNoChanges(r); reason != "" {
				http.Error(w, reason, http.StatusForbidden)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}
