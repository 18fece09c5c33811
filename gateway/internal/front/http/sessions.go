package http

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/internal/front"
)

// routeSessions leaves these routes outside the quotas, so that a user who is over
// one can still log in and out, and is told of it.
func (s *Server) routeSessions(mux *http.ServeMux) {
	const path = "/console/api/session"
	withUser := func(h http.HandlerFunc) http.Handler { return s.ifServing(s.login(s.connections.withinShare(h))) }
	mux.Handle("POST "+path, s.ifServing(http.HandlerFunc(s.startSession)))
	mux.Handle("GET "+path, withUser(func(w http.ResponseWriter, r *http.Request) { writeJSON(w, s.describeUser(r)) }))
	mux.Handle("PUT "+path, withUser(s.useSession))
	mux.Handle("DELETE "+path, withUser(s.endSession))
	mux.HandleFunc("GET /console/api/server", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, s.describeServer()) })
}

func writeJSON(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(body) // The browser has gone.
}

// startSession answers with the page's half of the secret.
func (s *Server) startSession(w http.ResponseWriter, r *http.Request) {
	var given credentials
	problem := ""
	switch err := json.NewDecoder(http.MaxBytesReader(w, r.Body, front.MaxUnauthenticatedBytes)).Decode(&given); {
	case !s.Config.Logins():
		problem = "logins are off on this server"
	case err != nil:
		problem = "a login is a JSON object of up to 16 KiB, with a user and a password, or a token"
	case given.Token != nil && s.Issuer == nil:
		problem = "this server takes no tokens (auth.oidc.issuer)"
	}
	if problem != "" {
		http.Error(w, problem, http.StatusBadRequest)
		return
	}

	ofCookie, ofPage := rand.Text(), rand.Text()
	attempt := s.check(r, given)
	attempt.StartsSession = true
	if attempt.Err == nil {
		attempt.Err = s.StartSession(r.Context(), joinSecret(ofCookie, ofPage), attempt.Who, given.Password)
	}
	s.ReportLogin(attempt)
	switch {
	case errors.Is(attempt.Err, auth.ErrTooManyAttempts):
		http.Error(w, attempt.Err.Error(), http.StatusTooManyRequests)
	case attempt.Err != nil:
		s.refuseLogin(w, r, attempt.Err)
	default:
		// The new cookie takes the place of any that the browser had.
		s.Sessions.End(sessionSecrets(r)...)
		setSessionCookie(w, r, ofCookie)
		writeJSON(w, map[string]string{"key": ofPage})
	}
}

// useSession is how the page tells of a click or a key.
func (s *Server) useSession(w http.ResponseWriter, r *http.Request) {
	s.Sessions.Use(loginOf(r).secret)
	w.WriteHeader(http.StatusNoContent)
}

func (s *Server) endSession(w http.ResponseWriter, r *http.Request) {
	if secret := loginOf(r).secret; secret != "" {
		s.Sessions.End(secret)
		s.AuditLogout(principalOf(r))
	}
	setSessionCookie(w, r, "")
	w.WriteHeader(http.StatusNoContent)
}
