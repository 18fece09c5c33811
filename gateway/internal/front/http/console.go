package http

import (
	"context"
	"net/http"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/console"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/inprocess"
	"github.com/sluice/sluice/registry/rest"
)

// routeConsole gives the static files to anybody: they hold no data, and the login page is among them.
func (s *Server) routeConsole(mux *http.ServeMux) {
	mux.Handle("GET /{$}", rest.Home(http.RedirectHandler("/console/", http.StatusFound)))
	pages := console.Handler(func(r *http.Request) console.Viewer { return viewer{s, callOf(r).Client} })
	mux.Handle("GET /console/", pages)
	api := s.filtered(consoleClientID, inTurn(s.consoleWorkers, timed(pages)))
	mux.Handle("GET /console/api/", s.withLogin(api))
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete, console.MethodQuery} {
		mux.Handle(method+" /console/api/", s.withLogin(withWholeBody(s.bodyMemory, api)))
	}
}

// viewer implements console.Viewer.
type viewer struct {
	server *Server
	client *filter.Client
}

func (v viewer) open() engine.Session { return v.server.Filters.Open(v.client) }

func (v viewer) WithAdmin(ctx context.Context, use func(*kadm.Client) error) error {
	return inprocess.WithAdmin(ctx, v.server.Logger, v.server.Filters.Versions(), v.open, use)
}
