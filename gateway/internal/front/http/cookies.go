package http

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
)

// A session's secret has two halves. One is in a cookie, which no script can read. But a browser
// sends a cookie to every port of its host, so the page keeps the other half in its origin's own
// storage, and sends it in a header. Neither is a login alone.
const (
	sessionHeader = "Sluice-Session"
	cookiePrefix  = "sluice-"
	// A browser takes a cookie whose name starts so only over TLS, and only for the host that sets it.
	hostOnlyPrefix = "__Host-"
)

func joinSecret(ofCookie, ofPage string) string { return ofCookie + "." + ofPage }

// sessionSecrets returns what a request's secret may be. Other servers on the host have cookies of the same kind.
func sessionSecrets(r *http.Request) (secrets []string) {
	ofPage := r.Header.Get(sessionHeader)
	if ofPage == "" || len(ofPage) > 64 {
		return nil
	}
	for _, cookie := range r.Cookies() {
		if strings.HasPrefix(strings.TrimPrefix(cookie.Name, hostOnlyPrefix), cookiePrefix) {
			secrets = append(secrets, joinSecret(cookie.Value, ofPage))
		}
	}
	return secrets
}

// setSessionCookie removes the cookie if value is "". It has no date, so it ends with the browser.
func setSessionCookie(w http.ResponseWriter, r *http.Request, value string) {
	// The origin tells servers apart behind port mappings, and the address behind one proxy.
	origin := r.Header.Get("Origin")
	server := sha256.Sum256(fmt.Append(nil, origin, r.Context().Value(http.LocalAddrContextKey)))
	cookie := &http.Cookie{
		Name: fmt.Sprintf("%s%x", cookiePrefix, server[:4]), Value: value,
		Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode,
	}
	// Behind a proxy that ends TLS, the browser's Origin still tells of it.
	if r.TLS != nil || strings.HasPrefix(origin, "https:") || strings.EqualFold(r.Header.Get("X-Forwarded-Proto"), "https") {
		cookie.Name, cookie.Secure = hostOnlyPrefix+cookie.Name, true
	}
	if value == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(w, cookie)
}

// isFromPage reports whether the console's own script has sent a request.
func isFromPage(r *http.Request) bool { return r.Header.Get("X-Requested-With") == "sluice-console" }
