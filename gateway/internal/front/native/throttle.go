package native

import (
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/nativewire"
	"github.com/sluice/sluice/translate"
)

// Over its quota, a native request is answered with Throttled and not executed.

// restTime is added to each wait. The budget that builds up meanwhile lets a run
// of requests through, where otherwise every second one would be refused.
const restTime = 25 * time.Millisecond

// Reading what it then refuses costs the server too. A connection may waste
// wasteBytes at once, wasteRate a second and wasteFactor times what it gets
// through, with each refusal counting as at least refusalBytes. Past that it is
// not read from for a while.
const (
	wasteBytes   = 32 << 20
	wasteRate    = 8 << 20
	wasteFactor  = 4
	refusalBytes = 32 << 10
)

// throttleState is what a connection remembers of its refusals. Only Serve uses it, apart from injected.
type throttleState struct {
	// resendDue is set from a refused publish on an extended connection until one
	// is flagged as the resend. Those between would overtake the refused one.
	resendDue quota.Throttle
	// until is the end of the last wait.
	until time.Time
	// wasteUntil is when what has been wasted so far is made up for.
	wasteUntil time.Time
	// injected says that a fault has throttled a batch since, which also makes a resend due.
	injected atomic.Bool
}

// admit reports whether the call may be executed. Otherwise it answers the call.
func (c *call) admit(req nativewire.Request) bool {
	t := &c.handler.throttle
	var isBatch, isResend bool
	switch req := req.(type) {
	case *nativewire.PublishBatch:
		isBatch, isResend = true, req.Resend
	case *nativewire.PublishCompressed:
		isBatch, isResend = true, req.Resend
	}
	if isResend {
		t.injected.Store(false)
	}
	if t.injected.Load() && nativewire.IsPublish(c.exchange.Frame) {
		c.finish(&nativewire.Throttled{ThrottleTimeMs: 1, QuotaType: translate.FaultQuota, Entity: translate.FaultQuota})
		return false
	}
	if t.resendDue.Wait > 0 && nativewire.IsPublish(c.exchange.Frame) && !isResend {
		again := t.resendDue
		again.Wait = max(t.until.Sub(c.start), time.Millisecond)
		c.refuse(again)
		return false
	}

	c.describe(req)
	if !c.handler.Backend.Filters.Admit(&c.terms) {
		debt := c.terms.Throttle
		debt.Wait += restTime
		if isBatch {
			t.resendDue = debt
		}
		c.refuse(debt)
		return false
	}
	if isBatch {
		t.resendDue, c.isBatch = quota.Throttle{}, true
	}
	if c.terms.Writes && t.wasteUntil.After(c.start) {
		t.wasteUntil = t.wasteUntil.Add(-wasteFactor * wasteTime(len(c.exchange.Frame)))
	}
	return true
}

// noteInjectedThrottle sees each response. A batch that was admitted can be throttled only by a fault.
func (c *call) noteInjectedThrottle(resp nativewire.Response) {
	if _, throttled := resp.(*nativewire.Throttled); throttled && c.isBatch {
		c.handler.throttle.injected.Store(true)
	}
}

func wasteTime(bytes int) time.Duration { return time.Duration(bytes) * time.Second / wasteRate }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (c *call) refuse(debt quota.Throttle) {
	h, t := c.handler, &c.handler.throttle
	// Only the part of the wait that is new to this connection counts as time throttled.
	until := c.start.Add(min(debt.Wait, quota.MaxWait))
	added := debt
	added.Wait = max(until.Sub(later(t.until, c.start)), 0)
	t.until = until
	h.Backend.ReportThrottle(quota.Native, added)

	t.wasteUntil = later(t.wasteUntil, c.start).Add(wasteTime(max(len(c.exchange.Frame), refusalBytes)))
	if over := t.wasteUntil.Sub(c.start) - wasteTime(wasteBytes); over > 0 {
		h.Conn.Mute(over)
	}
	c.finish(&nativewire.Throttled{ThrottleTimeMs: uint64(debt.Millis()), QuotaType: debt.Kind.Native(), Entity: h.Client.Tenant().HidePrefix(debt.Tenant)})
}
