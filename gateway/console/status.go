package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// statusRoutes answer from memory. They do not queue behind the others, which hang while a cluster is away.
var statusRoutes = []string{"activity", "clients", "quotas", "limits"}

func activity(_ *http.Request, v Viewer) (any, error) { return v.Activity() }

// listClients has the oldest first, so that a page stays the same while others come and go.
func listClients(r *http.Request, v Viewer) (any, error) {
	clients, err := v.Clients()
	slices.SortFunc(clients, func(a, b Client) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Address, b.Address)) })
	return pageOf(r, clients, func(c Client) string { return strings.Join([]string{c.Address, c.Protocol, c.User, c.ClientID}, " ") }), err
}

// listQuotas has the throttled first and the idle last. It goes by name within those, so that rows keep their places.
func listQuotas(r *http.Request, v Viewer) (any, error) {
	quotas, err := v.Quotas(r.URL.Query().Get("tenant"))
	rank := func(q Quota) int {
		switch {
		case q.Throttled:
			return 0
		case q.Rate > 0:
			return 1
		}
		return 2
	}
	slices.SortFunc(quotas, func(a, b Quota) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Entity, b.Entity), cmp.Compare(a.Quota, b.Quota))
	})
	return pageOf(r, quotas, func(q Quota) string { return q.Entity + " " + q.Quota }), err
}

func listLimits(r *http.Request, v Viewer) (any, error) {
	limits, err := v.Limits()
	slices.SortFunc(limits, func(a, b Limit) int { return cmp.Compare(a.Name, b.Name) })
	return pageOf(r, limits, func(l Limit) string { return l.Name }), err
}
