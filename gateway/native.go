package gateway

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sluice/sluice/gateway/acl"
	"github.com/sluice/sluice/gateway/auth"
	"github.com/sluice/sluice/gateway/internal/front"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/gateway/transport"
	"github.com/sluice/sluice/internal/buffers"
	"github.com/sluice/sluice/nativewire"
	"github.com/sluice/sluice/translate"
)

// nativeClient speaks the native protocol, in which every frame gets a reply.
type nativeClient struct {
	*client
	translated *translate.Session
	// scram is the login under way.
	scram    *auth.Scram
	throttle nativeThrottle
}

func newNativeClient(c *client) *nativeClient {
	c.server.metrics.Native.Connections.Inc()
	// Pooling clients of this protocol fail a call on a closed connection
	// instead of dialling again. TCP keep-alives find the dead ones.
	c.conn.SetIdleTimeout(0)
	c.openSession(quota.Native)
	n := &nativeClient{client: c, translated: c.server.translator.Open(c.session, c.peer)}
	if who := c.login.Load(); who != nil && c.server.config.Logins() {
		n.translated.SetUser(who.rights.User())
	}
	return n
}

func (n *nativeClient) Close() {
	n.server.metrics.Native.Connections.Dec()
	n.translated.Close()
}

func encodeNative(resp nativewire.Response) []byte {
	return nativewire.AppendResponse(buffers.Get(nativewire.SizeHint(resp)), resp)
}

func (n *nativeClient) Admit(size int, head []byte) (bool, *transport.Reply) {
	if n.login.Load() == nil && size > strangerBytes {
		return false, &transport.Reply{Data: encodeNative(refuseStranger(front.ErrNoLogin)), Close: fmt.Errorf("%w, and it sent a request of %d bytes", front.ErrNoLogin, size)}
	}
	if limit := int(n.server.config.Limits.MaxNativeRequestBytes); size > limit {
		detail := fmt.Sprintf("the request has %d bytes, and the limit is %d (limits.max_native_request_bytes)", size, limit)
		return false, &transport.Reply{
			Data:  encodeNative(nativewire.Errorf(nativewire.CodeRequestTooLarge, "%s", detail)),
			Close: fmt.Errorf("%w: %s", front.ErrOversized, detail),
		}
	}
	return nativewire.IsPublish(head), nil
}

func (n *nativeClient) Serve(x *transport.Exchange) {
	c := &nativeCall{client: n, exchange: x, name: "Invalid", start: time.Now()}
	req, err := nativewire.DecodeRequest(x.Frame)
	if err != nil {
		c.finish(nativewire.Errorf(nativewire.CodeInvalidRequest, "%v", err))
		return
	}
	if batch, ok := req.(*nativewire.PublishBatch); ok && !chargeRecords(x, batch) {
		x.Reply(transport.Reply{})
		return
	}
	c.name = nativewire.RequestName(req)
	n.count(n.translated.ClientID())
	who := n.login.Load()
	_, hello := req.(*nativewire.Hello)
	_, ping := req.(*nativewire.Ping)
	switch err := who.check(c.start); {
	case isLogin(req):
		x.Go(func() { c.finish(n.logIn(req)) })
	case hello || ping && err != nil:
		n.translated.Submit(req, c.finish)
	case err != nil:
		c.finish(refuseStranger(err))
	default:
		n.account = n.server.quotas.Account(n.account, who.rights.User(), n.translated.ClientID())
		if c.account = n.account; !c.meter(who.rights, req) {
			return
		}
		c.timedWhole = waitsForNothing(req)
		if c.execute(who.rights, req); !c.timedWhole {
			c.account.ChargeTime(quota.Native, c.start)
		}
	}
}

// chargeRecords accounts for the decoded records and headers of a batch.
func chargeRecords(x *transport.Exchange, batch *nativewire.PublishBatch) bool {
	const itemBytes, few = 128, 16
	items := len(batch.Records)
	for i := range batch.Records {
		items += len(batch.Records[i].Headers)
	}
	return items <= few || x.Charge(items*itemBytes)
}

// nativeCall is one request, from its frame to its reply.
type nativeCall struct {
	client   *nativeClient
	exchange *transport.Exchange
	name     string
	start    time.Time

	// account and group are nil if no quota applies.
	account, group *quota.Account
	reads          bool
	// timedWhole is set if all the time until the reply is the server's work.
	timedWhole bool
}

// execute starts a request that has a login and is within its quotas.
func (c *nativeCall) execute(rights *acl.Rights, req nativewire.Request) {
	switch req.(type) {
	case *nativewire.DescribeQuotas, *nativewire.AlterQuotas:
		c.exchange.Go(func() { c.finish(c.client.manageQuotas(rights, req)) })
	case *nativewire.RegisterSchema, *nativewire.GetSchema:
		c.exchange.Go(func() { c.finish(c.client.serveSchemas(rights, req)) })
	default:
		c.client.translated.Submit(req, c.finish)
	}
}

func (c *nativeCall) finish(resp nativewire.Response) {
	working := c.start
	if !c.timedWhole && c.account.Limits(quota.Time) {
		working = time.Now()
	}
	reply := transport.Reply{Data: encodeNative(resp), Close: c.client.translated.Err()}
	if c.account.ChargeTime(quota.Native, working); c.reads {
		c.account.Charge(quota.Native, quota.Consume, len(reply.Data))
		c.group.Charge(quota.Native, quota.Consume, len(reply.Data))
	}
	if failure, ok := resp.(*nativewire.Error); ok {
		code, _ := failure.Split()
		c.client.server.metrics.Native.Failed(cmp.Or(string(code), "OTHER"))
	}
	c.client.server.metrics.Native.Served(c.name, c.start, len(c.exchange.Frame), len(reply.Data))
	c.exchange.Reply(reply)
}
