package gateway

import (
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/internal/front"
	"github.com/sluice/sluice/gateway/metrics"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/gateway/transport"
	"github.com/sluice/sluice/internal/buffers"
	"github.com/sluice/sluice/kafkawire"
)

// Decoding can take a hundred times a frame's size, so each API gets no more
// room than its clients need. Produce has a setting of its own.
const (
	smallRequestBytes   = 64 << 10
	defaultRequestBytes = 1 << 20
	largeRequestBytes   = 4 << 20
)

var requestLimits = map[kmsg.Key]int{
	kmsg.ApiVersions: smallRequestBytes,
	// These grow with a consumer's partitions, or with a group's members.
	kmsg.Fetch: largeRequestBytes, kmsg.ListOffsets: largeRequestBytes, kmsg.OffsetForLeaderEpoch: largeRequestBytes,
	kmsg.OffsetCommit: largeRequestBytes, kmsg.TxnOffsetCommit: largeRequestBytes,
	kmsg.JoinGroup: largeRequestBytes, kmsg.SyncGroup: largeRequestBytes,
}

// kafkaClient speaks Kafka's protocol. Kafka has no reply for a request that it
// cannot read or does not serve, so those end the connection.
type kafkaClient struct {
	*client
	// sasl is the login under way, and bareTokens tells Admit if it has no headers.
	sasl       *saslExchange
	bareTokens atomic.Bool
}

func newKafkaClient(c *client) *kafkaClient {
	c.server.metrics.Kafka.Connections.Inc()
	c.openSession(quota.Kafka)
	return &kafkaClient{client: c}
}

func (k *kafkaClient) Close() {
	k.server.metrics.Kafka.Connections.Dec()
	k.session.Close()
}

func (k *kafkaClient) Admit(size int, head []byte) (bool, *transport.Reply) {
	if stranger := k.login.Load() == nil || k.bareTokens.Load(); stranger && size > strangerBytes {
		return false, &transport.Reply{Close: fmt.Errorf("%w, and a request of %d bytes needs a login by SASL", front.ErrNoLogin, size)}
	} else if stranger || size < kafkawire.MinRequestBytes {
		return false, nil
	}
	key := kmsg.Key(binary.BigEndian.Uint16(head))
	limit, hint := int(k.server.config.Limits.MaxProduceRequestBytes), " (limits.max_produce_request_bytes)"
	if key != kmsg.Produce {
		if limit, hint = requestLimits[key], ""; limit == 0 {
			limit = defaultRequestBytes
		}
	}
	if size > limit {
		return false, &transport.Reply{Close: fmt.Errorf("%w: %s has %d bytes, and the limit is %d%s", front.ErrOversized, key.Name(), size, limit, hint)}
	}
	return key == kmsg.Produce, nil
}

func (k *kafkaClient) Serve(x *transport.Exchange) {
	if k.sasl != nil && k.sasl.bare {
		x.Go(func() { k.authenticateBare(x) })
		return
	}
	if len(x.Frame) < kafkawire.MinRequestBytes {
		x.Reply(transport.Reply{Close: fmt.Errorf("%w: %d bytes cannot hold a header", kafkawire.ErrMalformed, len(x.Frame))})
		return
	}
	call := &kafkaCall{client: k, exchange: x, header: kafkawire.PeekHeader(x.Frame), start: time.Now()}
	h, who := call.header, k.login.Load()
	own, ours := ownAPIs[h.Key]
	if h.Key == kmsg.ApiVersions && !own.Contains(h.Version) {
		call.finish(engine.Result{Response: k.server.versions().Response(h.Version)})
		return
	}
	err := who.check(call.start)
	switch {
	case ours && !own.Contains(h.Version) || !ours && !k.server.engine.Versions().Serves(h.Key, h.Version):
		err = fmt.Errorf("%w: %s (key %d) v%d", front.ErrUnsupported, h.Key.Name(), h.Key, h.Version)
	case ours && own.serve == nil:
		err = nil
	case k.sasl != nil:
		err = fmt.Errorf("%w: %s came in the middle of it", front.ErrLogin, h.Key.Name())
	case err != nil:
		err = fmt.Errorf("%w, and %s needs a login by SASL", err, h.Key.Name())
	}
	if err == nil {
		call.ClientID, call.Body, err = kafkawire.DecodeRequest(x.Frame)
	}
	if err != nil {
		x.Reply(transport.Reply{Close: err})
		return
	}
	if req, ok := call.Body.(*kmsg.ProduceRequest); ok && !chargePartitions(x, req) {
		x.Reply(transport.Reply{})
		return
	}
	k.count(call.ClientID)
	switch req := call.Body.(type) {
	case *kmsg.ApiVersionsRequest:
		call.finish(engine.Result{Response: k.server.versions().Answer(req, engine.NodeID)})
	case *kmsg.SASLHandshakeRequest:
		call.finish(k.handshake(req))
	case *kmsg.SASLAuthenticateRequest:
		x.Go(func() { call.finish(k.authenticate(req)) })
	default:
		call.WantSpans, call.Done = true, call.finish
		if k.account = k.server.quotas.Account(k.account, who.rights.User(), call.ClientID); k.account != nil {
			call.submitMetered(k.account)
		} else {
			k.session.Submit(&call.Request)
		}
	}
}

// chargePartitions accounts for a Produce's topics and partitions, which can take
// a few bytes each on the wire and hundreds until they are answered.
func chargePartitions(x *transport.Exchange, req *kmsg.ProduceRequest) bool {
	const elementBytes, few = 400, 4
	elements := 0
	for i := range req.Topics {
		elements += 1 + len(req.Topics[i].Partitions)
	}
	return elements <= few || x.Charge(elements*elementBytes)
}

// kafkaCall is one request, from its frame to its reply.
type kafkaCall struct {
	engine.Request
	client   *kafkaClient
	exchange *transport.Exchange
	header   kafkawire.Header
	start    time.Time

	// account is nil if no quota applies. emptied marks a fetch that is to get no records.
	account  *quota.Account
	throttle quota.Throttle
	emptied  bool
}

func (c *kafkaCall) finish(r engine.Result) {
	if key := c.header.Key; key == kmsg.CreatePartitions || key == kmsg.DeleteTopics {
		c.client.server.translator.TopicsChanged()
	}
	var encoding time.Time
	if c.account != nil {
		encoding = time.Now()
		c.reportWait(&r)
	}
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
	if c.account.ChargeTime(quota.Kafka, encoding); c.header.Key == kmsg.Fetch && !c.emptied {
		c.account.Charge(quota.Kafka, quota.Consume, reply.Size())
	}
	countFailures(c.client.server.metrics.Kafka, r.Response)
	c.client.server.metrics.Kafka.Served(c.header.Key.Name(), c.start, len(c.exchange.Frame), reply.Size())
	c.exchange.Reply(reply)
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
	}
}
