package gateway

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/gateway/transport"
	"github.com/sluice/sluice/internal/buffers"
	"github.com/sluice/sluice/nativewire"
	"github.com/sluice/sluice/translate"
)

// nativeClient speaks the native protocol, in which every frame gets a reply.
type nativeClient struct {
	*client
	session *translate.Session
}

func newNativeClient(c *client) *nativeClient {
	c.server.metrics.Native.Connections.Inc()
	// Pooling clients of this protocol fail a call on a closed connection
	// instead of dialling again. TCP keep-alives find the dead ones.
	c.conn.SetIdleTimeout(0)
	return &nativeClient{client: c, session: c.server.translator.Open(c.openSession(), c.peer)}
}

func (n *nativeClient) Close() {
	n.server.metrics.Native.Connections.Dec()
	n.session.Close()
}

func encodeNative(resp nativewire.Response) []byte {
	return nativewire.AppendResponse(buffers.Get(nativewire.SizeHint(resp)), resp)
}

func (n *nativeClient) Admit(size int, head []byte) (bool, *transport.Reply) {
	if limit := int(n.server.config.Limits.MaxNativeRequestBytes); size > limit {
		detail := fmt.Sprintf("the request has %d bytes, and the limit is %d (limits.max_native_request_bytes)", size, limit)
		return false, &transport.Reply{
			Data:  encodeNative(nativewire.Errorf(nativewire.CodeRequestTooLarge, "%s", detail)),
			Close: fmt.Errorf("%w: %s", errOversized, detail),
		}
	}
	return nativewire.IsPublish(head), nil
}

func (n *nativeClient) Serve(x *transport.Exchange) {
	start, name := time.Now(), "Invalid"
	finish := func(resp nativewire.Response) {
		reply := transport.Reply{Data: encodeNative(resp), Close: n.session.Err()}
		n.server.metrics.Native.Served(name, start, len(x.Frame), len(reply.Data))
		x.Reply(reply)
	}
	req, err := nativewire.DecodeRequest(x.Frame)
	if err != nil {
		finish(nativewire.Errorf(nativewire.CodeInvalidRequest, "%v", err))
		return
	}
	name = nativewire.RequestName(req)
	n.session.Submit(req, finish)
}
