// Package web is the door of the HTTP port: it keeps other sites' pages out,
// and gives handlers the rights of whoever has logged in.
//
// A handler behind [Login] asks the same ACLs as the wire protocols do:
//
//	if !web.Rights(r).Topic(kmsg.ACLOperationRead, topic) {
//		http.Error(w, "not authorized", http.StatusForbidden)
//	}
package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/gateway/acl"
)

type rightsKey struct{}

// Rights returns the rights of the user behind a request that has passed Login.
// With logins off, those are an anonymous superuser's.
func Rights(r *http.Request) *acl.Rights { return r.Context().Value(rightsKey{}).(*acl.Rights) }

// The errors from Login's identify that are not answered with a challenge.
var (
	ErrUnavailable = errors.New("the server is not ready")
	ErrCleartext   = errors.New("a password from another host needs TLS, or auth.allow_cleartext_passwords")
)

// Login passes on the requests for which identify finds rights.
func Login(identify func(*http.Request) (*acl.Rights, error), next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch rights, err := identify(r); {
		case err == nil:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), rightsKey{}, rights)))
		case errors.Is(err, ErrUnavailable):
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case errors.Is(err, ErrCleartext):
			http.Error(w, err.Error(), http.StatusForbidden)
		default:
			w.Header().Set("WWW-Authenticate", `Basic realm="sluice", charset="UTF-8"`)
			http.Error(w, err.Error(), http.StatusUnauthorized)
		}
	})
}

// SameOrigin refuses what a page from another origin makes a browser send, apart
// from following a link. Such a page can also point its own name at this server
// (DNS rebinding), so without TLS the Host must be one of hosts, or one that
// nobody can register.
func SameOrigin(hosts []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("X-Frame-Options", "DENY")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		switch host := (&url.URL{Host: r.Host}).Hostname(); {
		case r.TLS == nil && !ours(host, hosts):
			http.Error(w, fmt.Sprintf("this server does not answer to the name %.255q; if it should, add that to http_hosts", host), http.StatusForbidden)
		case foreign(r):
			http.Error(w, "pages from other origins cannot use this server", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// privateSuffixes are outside the public DNS.
var privateSuffixes = []string{".localhost", ".internal", ".svc", ".cluster.local"}

func ours(host string, hosts []string) bool {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	_, err := netip.ParseAddr(host)
	return err == nil || !strings.Contains(host, ".") ||
		slices.ContainsFunc(privateSuffixes, func(suffix string) bool { return strings.HasSuffix(host, suffix) }) ||
		slices.ContainsFunc(hosts, func(name string) bool { return strings.EqualFold(name, host) })
}

// foreign is stricter than net/http's CrossOriginProtection, which lets every GET through.
func foreign(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "": // Browsers send it only to HTTPS and loopback.
		origin, err := url.Parse(r.Header.Get("Origin"))
		return err != nil || origin.String() != "" && !strings.EqualFold(origin.Host, r.Host)
	}
	return r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") != "document"
}
