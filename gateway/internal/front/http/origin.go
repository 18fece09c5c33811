package http

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// sameOrigin refuses what a page from another origin makes a browser send, apart
// from following a link. Such a page can also point its own name at this server
// (DNS rebinding), so without TLS the Host must be one of hosts, or one that
// nobody can register.
func sameOrigin(hosts []string, next http.Handler) http.Handler {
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
