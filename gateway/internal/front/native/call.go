package native

import (
	"cmp"
	"errors"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/gateway/transport"
	"github.com/sluice/sluice/nativewire"
)

// call is one request, from its frame to its reply.
type call struct {
	handler  *handler
	exchange *transport.Exchange
	name     string
	start    time.Time

	terms filter.Call
	// isBatch marks a batch that has been admitted.
	isBatch bool
	// timedWhole is set if all the time until the reply is the server's work.
	timedWhole bool
}

// describe tells the filters what kind of request this is.
func (c *call) describe(req nativewire.Request) {
	c.terms = filter.Call{
		Client: &c.handler.Client, ClientID: c.handler.translated.ClientID(),
		RequestBytes: len(c.exchange.Frame), Writes: nativewire.IsPublish(c.exchange.Frame),
	}
	switch req := req.(type) {
	case *nativewire.RegisterSchema:
		c.terms.Writes = true
	case *nativewire.Consume, *nativewire.GetSchema, *nativewire.ReadAudit:
		c.terms.Reads = true
	case *nativewire.Read:
		c.terms.Reads = true
		if req.Group.Valid {
			c.terms.Group = &req.Group.Value
		}
	case *nativewire.TakeJobs:
		c.terms.Reads, c.terms.Group = true, &req.Group
	case *nativewire.CreateTopic, *nativewire.DeleteTopic, *nativewire.CreatePartitions:
		c.terms.ChangesPartitions = true
	}
}

// isTimedWhole reports whether all of a request's time counts against its quota.
// That holds for one that only looks something up, and for the registry's, as over REST.
func isTimedWhole(req nativewire.Request) bool {
	switch req.(type) {
	case *nativewire.Consume, *nativewire.ListTopics, *nativewire.GetMetadata, *nativewire.GetClusterMetadata, *nativewire.DescribeTopic,
		*nativewire.DescribeTopicConfigs, *nativewire.GetOffset, *nativewire.GetOffsetBounds, *nativewire.GetOffsetForTimestamp,
		*nativewire.ListGroups, *nativewire.DescribeGroup, *nativewire.DescribeQuotas, *nativewire.RegisterSchema, *nativewire.GetSchema,
		*nativewire.ReadAudit:
		return true
	}
	return false
}

// serve starts a request that has a login.
func (c *call) serve(req nativewire.Request) {
	if !c.admit(req) {
		return
	}
	h := c.handler
	c.timedWhole = isTimedWhole(req)
	if c.terms.Reads {
		h.translated.SetReadLimit(int(c.terms.Bill.ReadLimit()))
	}
	switch req := req.(type) {
	case *nativewire.DescribeQuotas, *nativewire.AlterQuotas:
		c.exchange.Go(func() { c.finish(h.manageQuotas(req)) })
	case *nativewire.RegisterSchema, *nativewire.GetSchema:
		c.exchange.Go(func() { c.finish(h.serveSchemas(req)) })
	case *nativewire.ReadAudit:
		c.exchange.Go(func() { c.finish(h.readAudit(req)) })
	default:
		h.translated.Submit(req, c.finish)
	}
	if !c.timedWhole {
		c.terms.Bill.ChargeTime(c.start)
	}
}

// finish answers for its own panic, since the translator cannot answer a second time.
func (c *call) finish(resp nativewire.Response) { c.exchange.Do(func() { c.reply(resp) }) }

func (c *call) reply(resp nativewire.Response) {
	bill, working := c.terms.Bill, c.start
	if bill.CountsTime() && !c.timedWhole {
		working = time.Now()
	}
	reply := transport.Reply{Data: encode(resp), Close: c.handler.translated.Err()}
	failure, failed := resp.(*nativewire.Error)
	if failed && errors.Is(reply.Close, engine.ErrInjected) {
		reply.Data = reply.Data[:0]
	}
	c.noteInjectedThrottle(resp)
	bill.ChargeTime(working)
	if c.terms.Reads {
		bill.Charge(quota.Consume, len(reply.Data))
	}

	counters := c.handler.Backend.Metrics.Native
	if failed {
		code, _ := failure.Split()
		counters.Failed(cmp.Or(string(code), "OTHER"))
	}
	counters.Served(c.name, c.start, len(c.exchange.Frame), len(reply.Data))
	c.exchange.Reply(reply)
}
