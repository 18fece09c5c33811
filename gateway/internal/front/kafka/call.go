package kafka

import (
	"cmp"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/front"
	"github.com/sluice/sluice/gateway/metrics"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/gateway/transport"
	"github.com/sluice/sluice/internal/buffers"
	"github.com/sluice/sluice/kafkawire"
)

const (
	// largeBytes is the size from which decoding and authorizing a request would
	// hold up an event loop. A Produce is mostly records, which are not decoded.
	largeBytes = 256 << 10
	// elementBytes is what an element of a request's lists can take until it is
	// answered. On the wire it may take one byte.
	elementBytes = 400
)

// call is one request, from its frame to its reply.
type call struct {
	handler  *handler
	exchange *transport.Exchange
	header   kafkawire.Header
	start    time.Time

	terms   filter.Call
	request engine.Request
}

// serve asks the filters before it decodes anything. So a request that has to
// wait costs only its frame, however often it is tried.
func (c *call) serve() {
	switch {
	case !c.admit():
		c.postpone()
	case c.header.Key == kmsg.JoinGroup && c.handler.joinsTooSoon:
		c.handler.joinsTooSoon = false
		c.exchange.Go(c.submitFirstJoin)
	case c.header.Key != kmsg.Produce && len(c.exchange.Frame) > largeBytes:
		c.exchange.Go(c.submitLarge)
	default:
		c.submit()
	}
}

func (c *call) admit() bool {
	h, key, row := c.handler, c.header.Key, api.Of(c.header.Key)
	clientID := h.ClientID()
	if sent := kafkawire.PeekClientID(c.exchange.Frame); string(sent) != clientID {
		clientID = string(sent)
	}
	c.terms = filter.Call{
		Client: &h.Client, ClientID: clientID, RequestBytes: len(c.exchange.Frame), ServedInDebt: true,
		Writes: key == kmsg.Produce, Reads: key == kmsg.Fetch || key == kmsg.ShareFetch,
		ChangesPartitions: row.ChangesPartitions() && !row.CanBeThrottled(c.header.Version),
	}
	if key == kmsg.ShareFetch {
		c.terms.Group = kafkawire.PeekShareGroup(c.exchange.Frame)
	}
	return h.Backend.Filters.Admit(&c.terms)
}

// submitLarge bounds a request's elements, and waits for the memory that they will take.
func (c *call) submitLarge() {
	h, key := c.handler, c.header.Key
	limit := h.limits.MaxElements()
	elements := api.Of(key).Elements(key, c.header.Version, kafkawire.RequestBody(c.exchange.Frame), limit)
	if elements > limit {
		c.exchange.Fail(fmt.Errorf("%w: %s lists over %d things%s", front.ErrOversized, key.Name(), limit, api.Of(key).SizeHint()))
		return
	}
	waitStart := time.Now()
	if !h.Conn.Reserve(elements*elementBytes, true) {
		c.exchange.Fail(engine.ErrClosed)
		return
	}
	c.start = c.start.Add(time.Since(waitStart)) // That wait was no work.
	c.submit()
}

func (c *call) submit() {
	clientID, body, err := kafkawire.DecodeRequest(c.exchange.Frame)
	if err != nil {
		c.exchange.Fail(err)
		return
	}
	if c.handler.Backend.Discarded.Load() && !c.handler.leadsToFetch(body) {
		c.exchange.Fail(errDiscarded)
		return
	}
	if req, ok := body.(*kmsg.ProduceRequest); ok && !chargePartitions(c.exchange, req) {
		c.exchange.Reply(transport.Reply{})
		return
	}
	c.handler.Count(clientID)
	c.request = engine.Request{Body: body, ClientID: clientID, WantSpans: true, Done: c.finish}
	c.mute()
	if req, ok := body.(*kmsg.FetchRequest); ok {
		c.handler.noteFetch(req)
		if !c.limitFetch(req) {
			c.finish(engine.Result{Response: req.ResponseKind()})
			return
		}
	}
	if req, ok := body.(*kmsg.ShareFetchRequest); ok {
		c.limitShareFetch(req)
	}
	c.handler.session.Submit(&c.request)
	if c.mayWait() {
		c.terms.Bill.ChargeTime(c.start)
	}
}

// mayWait says how the request counts against request_percentage. If it may wait,
// only decoding, starting and encoding count. If not, all of its time does.
func (c *call) mayWait() bool { return api.Of(c.header.Key).MayWait }

// chargePartitions accounts for the memory of a Produce's topics and partitions.
func chargePartitions(x *transport.Exchange, req *kmsg.ProduceRequest) bool {
	const few = 4
	elements := 0
	for i := range req.Topics {
		elements += 1 + len(req.Topics[i].Partitions)
	}
	return elements <= few || x.Charge(elements*elementBytes)
}

func (c *call) finish(r engine.Result) {
	bill, working := c.terms.Bill, c.start
	if bill.CountsTime() && c.mayWait() {
		working = time.Now()
	}
	c.applyThrottle(&r)
	reply := c.encode(r)
	bill.ChargeTime(working)
	if c.terms.Reads && (!c.terms.NoRecords || hasAcquired(r.Response)) {
		bill.Charge(quota.Consume, reply.Size())
	}

	counters := c.handler.Backend.Metrics.Kafka
	countFailures(counters, r.Response)
	counters.Served(c.header.Key.Name(), c.start, len(c.exchange.Frame), reply.Size())
	c.exchange.Reply(reply)
}

func (c *call) encode(r engine.Result) transport.Reply {
	reply := transport.Reply{Close: r.Err}
	var err error
	switch {
	case len(r.Spans) > 0:
		reply.Data, reply.Splices, err = kafkawire.EncodeFetchResponse(c.header.CorrelationID, r.Response.(*kmsg.FetchResponse), r.Spans)
	case r.Response != nil && !r.NoReply:
		reply.Data, err = kafkawire.AppendResponse(buffers.Get(kafkawire.SizeHint(r.Response)), c.header.CorrelationID, r.Response)
	}
	if err != nil {
		reply.Close = err
		for _, span := range r.Spans {
			span.Release()
		}
	}
	return reply
}

// countFailures counts the partitions that a write or a read failed for.
func countFailures(m *metrics.Protocol, resp kmsg.Response) {
	count := func(code int16) {
		if code != 0 {
			m.Failed(kerr.TypedErrorForCode(code).Message)
		}
	}
	switch resp := resp.(type) {
	case *kmsg.ProduceResponse:
		for _, t := range resp.Topics {
			for i := range t.Partitions {
				count(t.Partitions[i].ErrorCode)
			}
		}
	case *kmsg.FetchResponse:
		for _, t := range resp.Topics {
			for i := range t.Partitions {
				count(t.Partitions[i].ErrorCode)
			}
		}
	case *kmsg.ShareFetchResponse:
		for _, t := range resp.Topics {
			for i := range t.Partitions {
				count(cmp.Or(t.Partitions[i].ErrorCode, t.Partitions[i].AcknowledgeErrorCode))
			}
		}
	case *kmsg.ShareAcknowledgeResponse:
		for _, t := range resp.Topics {
			for i := range t.Partitions {
				count(t.Partitions[i].ErrorCode)
			}
		}
	}
}
