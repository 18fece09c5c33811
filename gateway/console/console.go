// Package console is the web console: static files, and the JSON that
// they draw. Everything about topics and groups is asked for through the
// viewer's own sessions, so the console shows and changes nothing that a client
// with the same login could not.
package console

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

//go:embed assets
var assets embed.FS

// ErrForbidden is what a Viewer returns for what its user may not see.
var ErrForbidden = errors.New("you may not see this")

// Viewer is the server as one logged-in user may see it.
type Viewer interface {
	// WithAdmin runs use with a Kafka admin client that has the user's rights.
	WithAdmin(ctx context.Context, use func(*kadm.Client) error) error
	Reader
	Manager
}

const (
	requestTimeout = 15 * time.Second
	// parallelRequests bounds the memory that the console's readers take.
	parallelRequests = 4
)

// policy lets the pages load nothing but their own files, so that even markup
// that got into one could not run.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Handler serves everything under /console/. Requests for /console/api/ must have been authenticated.
func Handler(viewerOf func(*http.Request) Viewer) http.Handler {
	mux := http.NewServeMux()
	engineSlots, statusSlots := make(chan struct{}, parallelRequests), make(chan struct{}, parallelRequests)
	for route, answer := range routes() {
		method, name, _ := strings.Cut(route, " ")
		slots := engineSlots
		if slices.Contains(statusRoutes, name) {
			slots = statusSlots
		}
		mux.HandleFunc(method+" /console/api/"+name, func(w http.ResponseWriter, r *http.Request) {
			body, err := inSlot(slots, answer, r, viewerOf(r))
			respond(w, r, body, err)
		})
	}
	files, _ := fs.Sub(assets, "assets")
	mux.Handle("GET /console/", http.StripPrefix("/console/", http.FileServerFS(files)))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// inSlot gives up its slot before the answer is sent, so that a slow browser holds none.
func inSlot(slots chan struct{}, answer handler, r *http.Request, v Viewer) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	select {
	case slots <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer func() { <-slots }()
	return answer(r.WithContext(ctx), v)
}

func respond(w http.ResponseWriter, r *http.Request, body any, err error) {
	status := http.StatusOK
	if err != nil {
		f := failureOf(err)
		status, body = f.status, map[string]string{"error": f.message}
	}
	switch body := body.(type) {
	case nil:
		w.WriteHeader(http.StatusNoContent)
	case http.Handler:
		body.ServeHTTP(w, r)
	default:
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body) // The browser has gone.
	}
}
