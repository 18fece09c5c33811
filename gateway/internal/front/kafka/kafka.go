// Package kafka is the front end for Kafka's protocol. It answers ApiVersions and
// SASL itself, and hands every other request to the filters as it came.
//
// Kafka has no reply for a request that it cannot read or does not serve, so those
// end the connection.
package kafka

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/gateway/internal/front"
	"github.com/sluice/sluice/gateway/transport"
	"github.com/sluice/sluice/internal/greeting"
	"github.com/sluice/sluice/kafkawire"
)

// loginAPIs are the requests that come before a login.
var loginAPIs = map[kmsg.Key]kafkawire.Range{
	kmsg.ApiVersions:      {Min: 0, Max: 5},
	kmsg.SASLHandshake:    {Min: 0, Max: 1},
	kmsg.SASLAuthenticate: {Min: 0, Max: 2},
}

// handler serves one connection.
type handler struct {
	*front.Connection
	session engine.Session
	limits  api.Limits
	// sasl is the login under way, and bareTokens tells Admit if it has no headers.
	sasl       *saslExchange
	bareTokens atomic.Bool
	// joinsTooSoon is set if the next JoinGroup is to wait for firstJoinDelay.
	joinsTooSoon bool
	// staleAnswers counts the Metadata requests since a reset.
	staleAnswers int
}

// NewHandler returns the handler of a connection that speaks Kafka's protocol.
func NewHandler(c *front.Connection) transport.Handler {
	c.Backend.Metrics.Kafka.Connections.Inc()
	limits := &c.Backend.Config.Limits
	return &handler{Connection: c, session: c.Backend.Filters.Open(&c.Client), limits: api.Limits{
		ProduceBytes: int(limits.MaxProduceRequestBytes),
		Names:        max(limits.MaxPartitions, limits.MaxGroups, limits.MaxTransactionalIDs),
	}}
}

func (h *handler) Close() {
	h.Backend.Metrics.Kafka.Connections.Dec()
	h.session.Close()
}

func (h *handler) versions() kafkawire.Versions { return h.Backend.Filters.Versions().With(loginAPIs) }

func (h *handler) Admit(size int, head []byte) (pipelined bool, refusal *transport.Reply) {
	unauthenticated := h.Client.Principal() == nil || h.bareTokens.Load()
	if unauthenticated && size > front.MaxUnauthenticatedBytes {
		return false, &transport.Reply{Close: fmt.Errorf("%w, and a request of %d bytes needs a login by SASL", front.ErrNoLogin, size)}
	}
	if unauthenticated || size < kafkawire.MinRequestBytes {
		return false, nil
	}
	key := kmsg.Key(binary.BigEndian.Uint16(head))
	row := api.Of(key)
	if limit := row.MaxRequestBytes(h.limits); size > limit {
		why := fmt.Errorf("%w: %s has %d bytes, and the limit is %d%s", front.ErrOversized, key.Name(), size, limit, row.SizeHint())
		return false, &transport.Reply{Close: why}
	}
	return key == kmsg.Produce, nil
}

func (h *handler) Serve(x *transport.Exchange) {
	if h.sasl != nil && h.sasl.bare {
		x.Go(func() { h.authenticateBare(x) })
		return
	}
	if len(x.Frame) < kafkawire.MinRequestBytes {
		x.Fail(fmt.Errorf("%w: %d bytes cannot hold a header", kafkawire.ErrMalformed, len(x.Frame)))
		return
	}
	c := &call{handler: h, exchange: x, header: kafkawire.PeekHeader(x.Frame), start: time.Now()}
	if c.header.Key != kmsg.Produce { // A write is spared the look-up.
		if versions, beforeLogin := loginAPIs[c.header.Key]; beforeLogin {
			h.serveLoginAPI(c, versions)
			return
		}
	}
	if err := h.check(c); err != nil {
		x.Fail(err)
		return
	}
	c.serve()
}

func unsupported(h kafkawire.Header) error {
	return fmt.Errorf("%w: %s (key %d) v%d", front.ErrUnsupported, h.Key.Name(), h.Key, h.Version)
}

// check says why a request that needs a login cannot be served, or returns nil.
func (h *handler) check(c *call) error {
	if !h.Backend.Filters.Serves(c.header.Key, c.header.Version) {
		return unsupported(c.header)
	}
	if h.sasl != nil {
		return fmt.Errorf("%w: %s came in the middle of it", front.ErrLogin, c.header.Key.Name())
	}
	if err := h.CheckLogin(c.start); err != nil {
		return fmt.Errorf("%w, and %s needs a login by SASL", err, c.header.Key.Name())
	}
	return nil
}

func (h *handler) serveLoginAPI(c *call, versions kafkawire.Range) {
	switch {
	case versions.Contains(c.header.Version):
	case c.header.Key == kmsg.ApiVersions: // Its refusal says which version to ask with.
		c.finish(engine.Result{Response: h.versions().Response(c.header.Version)})
		return
	default:
		c.exchange.Fail(unsupported(c.header))
		return
	}
	clientID, body, err := kafkawire.DecodeRequest(c.exchange.Frame)
	if err != nil {
		c.exchange.Fail(err)
		return
	}
	h.Count(clientID)
	switch req := body.(type) {
	case *kmsg.ApiVersionsRequest:
		h.noteSoftware(req.ClientSoftwareName)
		versions := h.versions()
		resp := versions.Answer(req, cmp.Or(versions.NodeID, engine.NodeID))
		if req.ClientSoftwareName == greeting.Software {
			h.Backend.Greeting().AddTo(resp)
		}
		c.finish(engine.Result{Response: resp})
	case *kmsg.SASLHandshakeRequest:
		c.finish(h.handshake(req))
	case *kmsg.SASLAuthenticateRequest:
		c.exchange.Go(func() { c.finish(h.authenticate(req)) })
	}
}
