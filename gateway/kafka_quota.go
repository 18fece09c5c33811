package gateway

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/quota"
)

// Over its quota, a Kafka client is served, told how long to wait, and not read
// from for that long (KIP-219). A fetch is the exception: it gets no records.

var (
	requestQuotas  = []quota.Kind{quota.Requests, quota.Time}
	produceQuotas  = []quota.Kind{quota.Requests, quota.Time, quota.Produce}
	mutationQuotas = []quota.Kind{quota.Requests, quota.Time, quota.Mutations}
)

// neverWaiting are the requests whose whole time is the server's work. Of the
// others, which wait for disks, records or members, only decoding, starting
// and encoding count against request_percentage.
var neverWaiting = []kmsg.Key{
	kmsg.Metadata, kmsg.DescribeTopicPartitions, kmsg.ListOffsets, kmsg.OffsetFetch, kmsg.DescribeConfigs, kmsg.ListConfigResources,
	kmsg.DescribeGroups, kmsg.ConsumerGroupDescribe, kmsg.ListGroups, kmsg.DescribeTransactions, kmsg.ListTransactions,
	kmsg.DescribeProducers, kmsg.DescribeLogDirs, kmsg.DescribeACLs, kmsg.DescribeClientQuotas, kmsg.DescribeUserSCRAMCredentials,
}

// submitMetered submits a call whose account has limits.
func (c *kafkaCall) submitMetered(account *quota.Account) {
	k, key, start := c.client, c.header.Key, c.start
	quotas := requestQuotas
	if key == kmsg.Produce {
		quotas = produceQuotas
	} else if quota.MutesForMutations(key, c.header.Version) {
		quotas = mutationQuotas
	}
	// A new connection escapes the mute, so a debt that no mute would pay stops
	// requests before they are served.
	if debt := account.Wait(quota.Kafka, quotas...); debt.Wait > quota.MaxWait {
		debt.Wait = min(debt.Wait-quota.MaxWait+time.Millisecond, time.Second)
		k.server.backend.ReportThrottle(quota.Kafka, debt)
		c.exchange.Postpone(debt.Wait)
		return
	}
	c.account = account
	account.Charge(quota.Kafka, quota.Requests, 1)
	if key == kmsg.Produce {
		account.Charge(quota.Kafka, quota.Produce, len(c.exchange.Frame))
	}
	c.throttle = account.Wait(quota.Kafka, quotas...)
	if req, ok := c.Body.(*kmsg.FetchRequest); ok && !c.limitFetch(req) {
		return
	}
	if c.throttle.Wait > 0 {
		k.server.backend.ReportThrottle(quota.Kafka, c.throttle)
		// Muting now, and not at the reply, holds the produces pipelined behind this one.
		k.conn.Mute(min(c.throttle.Wait, quota.MaxWait))
	}
	if slices.Contains(neverWaiting, key) {
		c.Done = func(r engine.Result) {
			account.ChargeTime(quota.Kafka, start)
			c.finish(r)
		}
		k.session.Submit(&c.Request)
		return
	}
	k.session.Submit(&c.Request)
	account.ChargeTime(quota.Kafka, start)
}

// limitFetch reports whether the fetch is still to be submitted.
func (c *kafkaCall) limitFetch(req *kmsg.FetchRequest) bool {
	req.MaxBytes = min(req.MaxBytes, c.account.ReadLimit())
	debt := c.account.Wait(quota.Kafka, quota.Consume)
	if debt.Wait == 0 {
		return true
	}
	if c.throttle, c.emptied = c.throttle.Or(debt), true; req.Version >= 7 && req.SessionEpoch > 0 {
		// The engine has to hear of it, to keep its fetch session in step.
		req.MaxWaitMillis, req.MaxBytes = 0, 1
		return true
	}
	c.client.server.backend.ReportThrottle(quota.Kafka, c.throttle)
	c.client.conn.Mute(min(c.throttle.Wait, quota.MaxWait))
	c.finish(engine.Result{Response: req.ResponseKind()})
	return false
}

// reportWait writes what is left of the wait into a result.
func (c *kafkaCall) reportWait(r *engine.Result) {
	if resp, ok := r.Response.(*kmsg.FetchResponse); ok && c.emptied {
		for _, span := range r.Spans {
			go span.Release()
		}
		resp.Topics, r.Spans = nil, nil
	}
	resp, ok := r.Response.(kmsg.ThrottleResponse)
	if !ok || c.throttle.Wait == 0 {
		return
	}
	left := quota.Throttle{Wait: max(min(c.throttle.Wait, quota.MaxWait)-time.Since(c.start), time.Millisecond)}
	fromEngine, _ := resp.Throttle()
	resp.(kmsg.SetThrottleResponse).SetThrottle(max(left.Millis(), fromEngine))
}
