package http

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/inprocess"
	"github.com/sluice/sluice/gateway/quota"
)

// An HTTP request has no client id, so quotas know it by what it uses.
const (
	registryClientID = "sluice-registry"
	consoleClientID  = "sluice-console"
)

type callKey struct{}

// callOf returns the call of a request that has passed filtered.
func callOf(r *http.Request) *filter.Call { return r.Context().Value(callKey{}).(*filter.Call) }

// filtered passes on the requests that the filters admit, and answers the others
// with 429. The body of a POST or PUT counts as written, and must have been received.
// Every answer counts as read. The request must have a login.
func (s *Server) filtered(clientID string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		remote, _ := netip.ParseAddrPort(r.RemoteAddr)
		client := &filter.Client{Protocol: quota.HTTP, Peer: engine.Peer{Remote: remote, Advertised: inprocess.Address}}
		client.SetPrincipal(principalOf(r))
		call := &filter.Call{Client: client, ClientID: clientID, Reads: true}
		if r.Method == http.MethodPost || r.Method == http.MethodPut {
			call.Writes, call.RequestBytes = true, int(r.ContentLength)
		}
		if !s.Filters.Admit(call) {
			s.ReportThrottle(quota.HTTP, call.Throttle)
			refuseAsThrottled(w, call.Throttle)
			return
		}
		next.ServeHTTP(billedWriter{w, call.Bill}, r.WithContext(context.WithValue(r.Context(), callKey{}, call)))
	})
}

// refuseAsThrottled gives the whole wait, since a client that came back sooner would be refused again.
func refuseAsThrottled(w http.ResponseWriter, debt quota.Throttle) {
	seconds := int64(math.Ceil(debt.Wait.Seconds()))
	w.Header().Set("Retry-After", strconv.FormatInt(seconds, 10))
	http.Error(w, fmt.Sprintf("over the quota %s; try again in %d s", debt.Kind, seconds), http.StatusTooManyRequests)
}

// billedWriter charges for an answer as it is written.
type billedWriter struct {
	http.ResponseWriter
	bill quota.Bill
}

func (w billedWriter) Write(data []byte) (int, error) {
	w.bill.Charge(quota.Consume, len(data))
	return w.ResponseWriter.Write(data)
}

// Unwrap is for http.ResponseController.
func (w billedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// timed charges for the time that next takes. It comes after any wait for a turn.
func timed(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer callOf(r).Bill.ChargeTime(time.Now())
		next.ServeHTTP(w, r)
	})
}
