package http

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/fault"
)

// routeFaults makes the requests that "sluice fault" does, so the same rights and audit trail apply.
func (s *Server) routeFaults(mux *http.ServeMux) {
	route := func(pattern string, handler http.HandlerFunc) {
		mux.Handle(pattern, s.withLogin(withWholeBody(s.bodyMemory, s.filtered(fault.ManagerID, timed(handler)))))
	}
	route("GET /api/faults", s.listFaults)
	route("POST /api/faults", s.addFault)
	route("DELETE /api/faults", s.clearFaults)
	route("DELETE /api/faults/{id}", s.clearFaults)
	// Like the console's files, its sign that faults are active is for every user and outside the quotas.
	mux.Handle("GET /console/api/faults", s.withLogin(http.HandlerFunc(s.countFaults)))
}

// filteredRequests makes Kafka requests as the client of an HTTP request.
type filteredRequests struct {
	server *Server
	http   *http.Request
}

func (f filteredRequests) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	session := f.server.Filters.Open(callOf(f.http).Client)
	defer session.Close()
	result, err := engine.Call(ctx, session, fault.ManagerID, req)
	return result.Response, err
}

func (s *Server) listFaults(w http.ResponseWriter, r *http.Request) {
	faults, err := fault.List(r.Context(), filteredRequests{s, r})
	answerFaults(w, http.StatusOK, faults, err)
}

func (s *Server) addFault(w http.ResponseWriter, r *http.Request) {
	var f fault.Fault
	body, _ := io.ReadAll(r.Body) // It is in memory.
	err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), &f)
	if err != nil {
		answerFaults(w, 0, nil, &fault.Refusal{Code: kerr.InvalidRequest, Message: "the body is not a fault in JSON: " + err.Error()})
		return
	}
	f, err = fault.Add(r.Context(), filteredRequests{s, r}, f)
	answerFaults(w, http.StatusCreated, f, err)
}

func (s *Server) clearFaults(w http.ResponseWriter, r *http.Request) {
	answerFaults(w, http.StatusNoContent, nil, fault.Clear(r.Context(), filteredRequests{s, r}, r.PathValue("id")))
}

// countFaults tells a member only of its tenant's faults.
func (s *Server) countFaults(w http.ResponseWriter, r *http.Request) {
	faults, _ := s.Faults.List(principalOf(r).Tenant, "") // A server that refuses faults has none.
	active := 0
	for _, f := range faults {
		if !f.Spent() {
			active++
		}
	}
	answerFaults(w, http.StatusOK, map[string]int{"active": active}, nil)
}

var faultStatuses = map[*kerr.Error]int{
	kerr.InvalidRequest:             http.StatusBadRequest,
	kerr.PolicyViolation:            http.StatusForbidden,
	kerr.ClusterAuthorizationFailed: http.StatusForbidden,
	kerr.ResourceNotFound:           http.StatusNotFound,
}

// answerFaults writes the status and value, unless there is an error.
func answerFaults(w http.ResponseWriter, status int, value any, err error) {
	if err != nil {
		code, _ := errors.AsType[*kerr.Error](err)
		status, value = cmp.Or(faultStatuses[code], http.StatusServiceUnavailable), map[string]string{"error": err.Error()}
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if value != nil {
		_ = json.NewEncoder(w).Encode(value) // It fails only if the client has gone.
	}
}
