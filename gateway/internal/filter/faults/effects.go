package faults

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/gateway/quota"
)

// hit gives a request the rule's effect.
func (c call) hit(r *rule) {
	if r.Delay > 0 {
		c.due = c.due.Add(r.Delay)
		c.wait(r, c.due)
	}
	switch {
	case r.isCleared():
		c.proceed()
	case r.code != 0:
		c.refuse(r)
	case r.Disconnect:
		c.disconnected = true
		c.request.Fail(engine.ErrInjected)
	case r.LoseReply:
		c.disconnected = true
		amend(&c.request, func(result *engine.Result) { *result = engine.Result{Err: engine.ErrInjected} })
		c.proceed()
	case r.Throttle > 0 && c.client.Protocol == quota.Native:
		c.throttledBy, c.throttledUntil = r, time.Now().Add(r.Throttle)
		c.turnAway(r.Throttle)
	case r.Throttle > 0:
		c.throttle(r)
	case r.Rebalance:
		c.rebalance()
	default:
		c.proceed()
	}
}

// turnAway is a native client's throttle, under which a request is not executed.
func (c call) turnAway(wait time.Duration) {
	resp := api.For(c.request.Body).Refuse(c.request.Body, api.Refusal{Code: kerr.ThrottlingQuotaExceeded.Code})
	c.request.Done(engine.Result{Response: resp, Injected: true, Throttle: wait})
}

// throttle is a Kafka client's: the request is served, but a fetch with no records. The
// reply says how long to wait, and the connection's next request does not start sooner.
func (c call) throttle(r *rule) {
	answered := make(chan struct{})
	markAnswered := sync.OnceFunc(func() { close(answered) })
	amend(&c.request, func(result *engine.Result) {
		markAnswered()
		if resp, ok := result.Response.(kmsg.ThrottleResponse); ok {
			fromEngine, _ := resp.Throttle()
			resp.(kmsg.SetThrottleResponse).SetThrottle(max(int32(r.Throttle.Milliseconds()), fromEngine))
		}
	})
	switch req := c.request.Body.(type) {
	case *kmsg.FetchRequest:
		c.request.Done(engine.Result{Response: api.EmptyReply(req)})
	case *kmsg.ShareFetchRequest: // It still runs, for its acknowledgements and its session.
		idle := *req
		idle.MaxWaitMillis, idle.MinBytes, idle.MaxRecords = 0, 0, 0
		c.request.Body = &idle
		c.proceed()
	default:
		c.proceed()
	}
	select {
	case <-answered:
		c.wait(r, time.Now().Add(r.Throttle))
	case <-c.closed:
	}
}

// leaveFetchSession makes a client send full fetches while a fault may hit them. Those of a session do not
// name their topics, and one that the engine did not see would put the two sides out of step.
func (c call) leaveFetchSession(req *kmsg.FetchRequest) {
	if req.Version >= 7 && req.SessionEpoch > 0 {
		c.request.Done(engine.Result{Response: &kmsg.FetchResponse{Version: req.Version, ErrorCode: kerr.FetchSessionIDNotFound.Code}})
		return
	}
	full := *req
	full.SessionEpoch = -1
	c.request.Body = &full
	c.proceed()
}
