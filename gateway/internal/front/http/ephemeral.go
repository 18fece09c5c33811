package http

import (
	"io"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/internal/audit"
)

// controlClientID is how quotas know these requests.
const controlClientID = "sluice-control"

func (s *Server) routeControls(mux *http.ServeMux) {
	mux.Handle("POST /api/reset", s.control("server.reset", s.reset))
	mux.Handle("PUT /api/advertise", s.control("server.advertise", s.advertise))
}

// control passes on the requests of those who may alter an ephemeral server, with the
// entry to record. A member's rights to the cluster are only rights to its tenant.
func (s *Server) control(action string, do func(http.ResponseWriter, *http.Request, audit.Entry)) http.Handler {
	return s.withLogin(withWholeBody(s.bodyMemory, s.filtered(controlClientID, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who := principalOf(r)
		switch {
		case s.Controls == nil:
			http.Error(w, "only a server that was started with --ephemeral takes this request", http.StatusConflict)
		case who.Tenant != nil || !who.Rights.Cluster(kmsg.ACLOperationAlter):
			s.ReportDenial(who.Rights, kmsg.ACLOperationAlter, kmsg.ACLResourceTypeCluster, acl.ClusterName)
			http.Error(w, "this needs the right ALTER on the cluster, and a user outside all tenants", http.StatusForbidden)
		default:
			entry := audit.By(callOf(r).Client, "").Did(action, "cluster", acl.ClusterName, nil)
			entry.Result = audit.OK
			do(w, r, entry)
		}
	}))))
}

func (s *Server) reset(_ http.ResponseWriter, r *http.Request, entry audit.Entry) {
	afterRequest(r, func(w http.ResponseWriter) {
		if err := s.Controls.Reset(entry); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	})
}

func (s *Server) advertise(w http.ResponseWriter, r *http.Request, entry audit.Entry) {
	const longest = 512
	body, _ := io.ReadAll(io.LimitReader(r.Body, longest)) // It is in memory.
	address := strings.TrimSpace(strings.TrimPrefix(string(body), "\uFEFF"))
	if err := s.Controls.Advertise(address); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	entry.Details = map[string]string{"address": address}
	s.Audit.Commit(entry)
	w.WriteHeader(http.StatusNoContent)
}
