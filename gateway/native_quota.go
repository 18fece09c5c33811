package gateway

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/nativewire"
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

var readQuotas = []quota.Kind{quota.Requests, quota.Time, quota.Consume}

// nativeThrottle is what a connection remembers of its refusals. Only Serve uses it.
type nativeThrottle struct {
	// resendDue is set from a refused publish on an extended connection until one
	// is flagged as the resend. Those between would overtake the refused one.
	resendDue quota.Throttle
	// until is the end of the last wait.
	until time.Time
	// wasteUntil is when what has been wasted so far is made up for.
	wasteUntil time.Time
}

// meter reports whether the call may be executed, and charges for it if so.
// Otherwise it answers the call.
func (c *nativeCall) meter(rights *acl.Rights, req nativewire.Request) bool {
	n, quotas, publish, resend := c.client, requestQuotas, nativewire.IsPublish(c.exchange.Frame), false
	switch req := req.(type) {
	case *nativewire.PublishBatch:
		resend = req.Resend
	case *nativewire.Consume:
		c.reads = true
	case *nativewire.Read:
		// Anyone can name a group, and only its own readers may use up its budget.
		if c.reads = true; req.Group.Valid && rights.Allows(kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, req.Group.Value) {
			c.group = n.server.quotas.GroupAccount(req.Group.Value)
		}
	case *nativewire.CreateTopic, *nativewire.DeleteTopic, *nativewire.CreatePartitions:
		quotas = mutationQuotas
	}
	if publish {
		quotas = produceQuotas
	} else if c.reads {
		quotas = readQuotas
	}
	_, flaggable := req.(*nativewire.PublishBatch)
	if t := &n.throttle; publish && !resend && t.resendDue.Wait > 0 {
		again := t.resendDue
		again.Wait = max(t.until.Sub(c.start), time.Millisecond)
		c.refuse(again)
		return false
	}
	if debt := c.account.Wait(quota.Native, quotas...).Or(c.group.Wait(quota.Native, quotas...)); debt.Wait > 0 {
		if debt.Wait += restTime; flaggable {
			n.throttle.resendDue = debt
		}
		c.refuse(debt)
		return false
	}
	if flaggable {
		n.throttle.resendDue = quota.Throttle{}
	}
	c.account.Charge(quota.Native, quota.Requests, 1)
	c.group.Charge(quota.Native, quota.Requests, 1)
	if size := len(c.exchange.Frame); publish && c.account != nil {
		c.account.Charge(quota.Native, quota.Produce, size)
		n.throttle.wasteUntil = n.throttle.wasteUntil.Add(-wasteFactor * wasteTime(size))
	}
	if c.reads {
		n.translated.SetReadLimit(int(min(c.account.ReadLimit(), c.group.ReadLimit())))
	}
	return true
}

func wasteTime(bytes int) time.Duration { return time.Duration(bytes) * time.Second / wasteRate }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (c *nativeCall) refuse(debt quota.Throttle) {
	n, t := c.client, &c.client.throttle
	// Only the part of the wait that is new to this connection counts as time throttled.
	added, until := debt, c.start.Add(min(debt.Wait, quota.MaxWait))
	added.Wait, t.until = max(until.Sub(later(t.until, c.start)), 0), until
	n.server.backend.ReportThrottle(quota.Native, added)

	t.wasteUntil = later(t.wasteUntil, c.start).Add(wasteTime(max(len(c.exchange.Frame), refusalBytes)))
	if over := t.wasteUntil.Sub(c.start) - wasteTime(wasteBytes); over > 0 {
		n.conn.Mute(over)
	}
	c.account, c.group = nil, nil
	c.finish(&nativewire.Throttled{ThrottleTimeMs: uint64(debt.Millis()), QuotaType: debt.Kind.Native(), Entity: debt.Tenant})
}

// waitsForNothing is neverWaiting for native requests.
func waitsForNothing(req nativewire.Request) bool {
	switch req.(type) {
	case *nativewire.Consume, *nativewire.ListTopics, *nativewire.GetMetadata, *nativewire.GetClusterMetadata, *nativewire.DescribeTopic,
		*nativewire.DescribeTopicConfigs, *nativewire.GetOffset, *nativewire.GetOffsetBounds, *nativewire.GetOffsetForTimestamp,
		*nativewire.ListGroups, *nativewire.DescribeGroup, *nativewire.DescribeQuotas:
		return true
	}
	return false
}

// manageQuotas needs the rights that Kafka's requests for the same job do. It may block.
func (n *nativeClient) manageQuotas(rights *acl.Rights, req nativewire.Request) nativewire.Response {
	op := kmsg.ACLOperationDescribeConfigs
	alter, alters := req.(*nativewire.AlterQuotas)
	if alters {
		op = kmsg.ACLOperationAlterConfigs
	}
	switch {
	case !rights.Cluster(op):
		n.server.backend.ReportDenial(rights, op, kmsg.ACLResourceTypeCluster, acl.ClusterName)
		return nativewire.Errorf(nativewire.CodeAuthorizationFailed, "this needs the right %v on the cluster", op)
	case alters:
		return n.server.quotas.AlterNative(context.Background(), alter)
	}
	return n.server.quotas.DescribeNative(n.ctx, req.(*nativewire.DescribeQuotas))
}
