package kafka

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/quota"
)

// Over its quota, a Kafka client is served, told how long to wait, and not read
// from for that long (KIP-219). A fetch is the exception: it gets no records.

// postpone has a request tried again when its debt is one that a mute can pay. It
// looks at least once a second, in case the quota has been raised.
func (c *call) postpone() {
	debt := c.terms.Throttle
	debt.Wait = min(max(debt.Wait-quota.MaxWait, 0)+time.Millisecond, time.Second)
	c.handler.Backend.ReportThrottle(quota.Kafka, debt)
	c.exchange.Postpone(debt.Wait)
}

// mute comes before the request is served and not at its reply, so that it holds
// back the produces that are pipelined behind this one.
func (c *call) mute() {
	if throttle := c.terms.Throttle; throttle.Wait > 0 {
		c.handler.Backend.ReportThrottle(quota.Kafka, throttle)
		c.handler.Conn.Mute(min(throttle.Wait, quota.MaxWait))
	}
}

// limitFetch reports whether the fetch is still to be submitted.
func (c *call) limitFetch(req *kmsg.FetchRequest) bool {
	req.MaxBytes = min(req.MaxBytes, c.terms.Bill.ReadLimit())
	if !c.terms.NoRecords {
		return true
	}
	// The engine has to hear of a fetch in a session, to keep that in step.
	req.MaxWaitMillis, req.MaxBytes = 0, 1
	return req.Version >= 7 && req.SessionEpoch > 0
}

// limitShareFetch has a client in debt acquire nothing, where Kafka would acquire records and
// then drop them. The request is always submitted, for its acknowledgements and its session.
func (c *call) limitShareFetch(req *kmsg.ShareFetchRequest) {
	req.MaxBytes = min(req.MaxBytes, c.terms.Bill.ReadLimit())
	if c.terms.NoRecords {
		req.MaxWaitMillis, req.MinBytes, req.MaxRecords = 0, 0, 0
	}
}

// hasAcquired reports whether a reply hands out a share group's records. Those are sent even
// to a client in debt, since nobody else can have them until their locks expire.
func hasAcquired(resp kmsg.Response) bool {
	fetched, ok := resp.(*kmsg.ShareFetchResponse)
	return ok && slices.ContainsFunc(fetched.Topics, func(t kmsg.ShareFetchResponseTopic) bool {
		return slices.ContainsFunc(t.Partitions, func(p kmsg.ShareFetchResponseTopicPartition) bool { return len(p.Records) > 0 })
	})
}

// applyThrottle writes what is left of the wait into a result, and takes out the
// records of a fetch that is to get none.
func (c *call) applyThrottle(r *engine.Result) {
	wait := min(c.terms.Throttle.Wait, quota.MaxWait)
	if wait == 0 {
		return
	}
	if resp, ok := r.Response.(*kmsg.FetchResponse); ok && c.terms.NoRecords {
		for _, span := range r.Spans {
			go span.Release()
		}
		resp.Topics, r.Spans = nil, nil
	}
	if resp, ok := r.Response.(kmsg.ThrottleResponse); ok {
		left := quota.Throttle{Wait: max(wait-time.Since(c.start), time.Millisecond)}
		fromEngine, _ := resp.Throttle()
		resp.(kmsg.SetThrottleResponse).SetThrottle(max(left.Millis(), fromEngine))
	}
}
