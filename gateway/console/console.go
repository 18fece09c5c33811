// Package console is the read-only web console: static files, and the JSON that
// they draw. Everything about topics and groups is asked for through the
// viewer's own sessions, so the console shows nothing that a client with the
// same login could not see.
package console

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/gateway/metrics"
	"github.com/sluice/sluice/nativewire"
	"github.com/sluice/sluice/registry"
)

//go:embed assets
var assets embed.FS

// ErrForbidden is what a Viewer returns for what its user may not see.
var ErrForbidden = errors.New("not authorized")

// Viewer is the server as one logged-in user may see it.
type Viewer interface {
	// WithAdmin runs use with a Kafka admin client that has the user's rights.
	WithAdmin(ctx context.Context, use func(*kadm.Client) error) error
	// Read makes a native read with the user's rights.
	Read(ctx context.Context, req *nativewire.Read) nativewire.Response
	// Decode turns a key or value into JSON. Its schema is sought under subject first.
	Decode(ctx context.Context, frame registry.Frame, subject string) (registry.Decoded, error)
	Activity() (metrics.Activity, error)
	Clients() ([]Client, error)
	Quotas() ([]Quota, error)
}

// Client is one open connection.
type Client struct {
	Address  string    `json:"address"`
	Protocol string    `json:"protocol"`
	User     string    `json:"user"`
	ClientID string    `json:"clientId"`
	Since    time.Time `json:"since"`
	Requests int64     `json:"requests"`
}

// Quota is one budget that is in use.
type Quota struct {
	Entity string `json:"entity"`
	Quota  string `json:"quota"`
	// Limit and Rate are per second.
	Limit float64 `json:"limit"`
	Rate  float64 `json:"rate"`
	// Throttled says that requests have been held back within the last few seconds.
	Throttled bool `json:"throttled"`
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

// Handler serves everything under /console/, to requests that have been authenticated.
func Handler(viewerOf func(*http.Request) Viewer) http.Handler {
	mux, slots := http.NewServeMux(), make(chan struct{}, parallelRequests)
	api := func(name string, answer func(*http.Request, Viewer) (any, error)) {
		mux.HandleFunc("GET /console/api/"+name, func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
			defer cancel()
			select {
			case slots <- struct{}{}:
			case <-ctx.Done():
				respond(w, nil, ctx.Err())
				return
			}
			body, err := func() (any, error) {
				defer func() { <-slots }()
				return answer(r.WithContext(ctx), viewerOf(r))
			}()
			respond(w, body, err)
		})
	}
	api("activity", func(_ *http.Request, v Viewer) (any, error) { return v.Activity() })
	api("clients", func(_ *http.Request, v Viewer) (any, error) { return v.Clients() })
	api("quotas", func(_ *http.Request, v Viewer) (any, error) { return v.Quotas() })
	api("topics", withAdmin(topics))
	api("groups", withAdmin(groups))
	api("records", records)
	files, _ := fs.Sub(assets, "assets")
	mux.Handle("GET /console/", http.StripPrefix("/console/", http.FileServerFS(files)))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// withAdmin passes on a request's names, and its limit on rows if it has one.
func withAdmin[T any](answer func(ctx context.Context, admin *kadm.Client, maxRows int, names ...string) (T, error)) func(*http.Request, Viewer) (any, error) {
	return func(r *http.Request, v Viewer) (body any, err error) {
		maxRows, err := strconv.Atoi(r.URL.Query().Get("limit"))
		if err != nil || maxRows < 1 {
			maxRows = math.MaxInt
		}
		err = v.WithAdmin(r.Context(), func(admin *kadm.Client) (err error) {
			body, err = answer(r.Context(), admin, maxRows, r.URL.Query()["name"]...)
			return err
		})
		return body, err
	}
}

// failure is an error with its HTTP status.
type failure struct {
	status  int
	message string
}

func (f *failure) Error() string { return f.message }

func respond(w http.ResponseWriter, body any, err error) {
	status := http.StatusOK
	if err != nil {
		status, body = http.StatusBadGateway, map[string]string{"error": err.Error()}
		_, denied := errors.AsType[*kadm.AuthError](err)
		if f, ok := errors.AsType[*failure](err); ok {
			status = f.status
		} else if denied || errors.Is(err, ErrForbidden) {
			status = http.StatusForbidden
		} else if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.GroupIDNotFound) {
			status = http.StatusNotFound
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The browser has gone.
}
