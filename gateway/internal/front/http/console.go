package http

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/console"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/inprocess"
	"github.com/sluice/sluice/gateway/metrics"
	"github.com/sluice/sluice/registry/rest"
)

// throttledFor is how long after its last wait a tenant still shows as throttled.
const throttledFor = 2 * time.Second

// routeConsole leaves the static files outside the quotas, so that a user who is
// over one still gets a page that says so.
func (s *Server) routeConsole(mux *http.ServeMux) {
	mux.Handle("GET /{$}", rest.Home(http.RedirectHandler("/console/", http.StatusFound)))
	pages := console.Handler(func(r *http.Request) console.Viewer { return viewer{s, callOf(r).Client} })
	mux.Handle("GET /console/", s.withLogin(inTurn(s.consoleWorkers, pages)))
	mux.Handle("GET /console/api/", s.withLogin(s.filtered(consoleClientID, inTurn(s.consoleWorkers, timed(pages)))))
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

// need guards what tells of other users.
func (v viewer) need(op kmsg.ACLOperation) error {
	if !v.server.Filters.MayView(v.client, op) {
		return fmt.Errorf("%w: this needs the right %v on the cluster", console.ErrForbidden, op)
	}
	return nil
}

func (v viewer) Activity() (metrics.Activity, error) {
	if err := v.need(kmsg.ACLOperationDescribe); err != nil {
		return metrics.Activity{}, err
	}
	if home := v.client.Tenant(); home != nil {
		return v.server.Metrics.TenantActivity(home.Short), nil
	}
	return v.server.Metrics.Activity(), nil
}

func (v viewer) Clients() (list []console.Client, err error) {
	if err := v.need(kmsg.ACLOperationDescribe); err != nil {
		return nil, err
	}
	list = v.server.Clients(v.client.Tenant())
	slices.SortFunc(list, func(a, b console.Client) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Address, b.Address))
	})
	return list, nil
}

func (v viewer) Quotas() (list []console.Quota, err error) {
	if err := v.need(kmsg.ACLOperationDescribeConfigs); err != nil {
		return nil, err
	}
	home := v.client.Tenant()
	for _, u := range v.server.Quotas.Usage() {
		if home != nil && !u.BelongsTo(home) {
			continue
		}
		list = append(list, console.Quota{
			Entity: home.HidePrefix(u.Tenant), Quota: u.Kind.String(), Limit: u.Rate, Rate: u.Recent, Throttled: time.Since(u.ThrottledUntil) < throttledFor,
		})
	}
	return list, nil
}
