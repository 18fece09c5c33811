package gateway

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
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
	session engine.Session
}

func newKafkaClient(c *client) *kafkaClient {
	c.server.metrics.Kafka.Connections.Inc()
	return &kafkaClient{client: c, session: c.openSession()}
}

func (k *kafkaClient) Close() {
	k.server.metrics.Kafka.Connections.Dec()
	k.session.Close()
}

func (k *kafkaClient) Admit(size int, head []byte) (bool, *transport.Reply) {
	if size < kafkawire.MinRequestBytes {
		return false, &transport.Reply{Close: fmt.Errorf("%w: %d bytes cannot hold a header", kafkawire.ErrMalformed, size)}
	}
	key := kmsg.Key(binary.BigEndian.Uint16(head))
	limit, hint := int(k.server.config.Limits.MaxProduceRequestBytes), " (limits.max_produce_request_bytes)"
	if key != kmsg.Produce {
		if limit, hint = requestLimits[key], ""; limit == 0 {
			limit = defaultRequestBytes
		}
	}
	if size > limit {
		return false, &transport.Reply{Close: fmt.Errorf("%w: %s has %d bytes, and the limit is %d%s", errOversized, key.Name(), size, limit, hint)}
	}
	return key == kmsg.Produce, nil
}

func (k *kafkaClient) Serve(x *transport.Exchange) {
	call := &kafkaCall{client: k, exchange: x, header: kafkawire.PeekHeader(x.Frame), start: time.Now()}
	h, versions := call.header, k.server.engine.Versions()
	own, ours := gatewayAPIs[h.Key]
	switch {
	case h.Key == kmsg.ApiVersions && !own.Contains(h.Version):
		call.finish(engine.Result{Response: versions.With(gatewayAPIs).Response(h.Version)})
		return
	case ours && !own.Contains(h.Version) || !ours && !versions.Serves(h.Key, h.Version):
		x.Reply(transport.Reply{Close: fmt.Errorf("%w: %s (key %d) v%d", errUnsupported, h.Key.Name(), h.Key, h.Version)})
		return
	}
	clientID, body, err := kafkawire.DecodeRequest(x.Frame)
	if err != nil {
		x.Reply(transport.Reply{Close: err})
		return
	}
	if req, ok := body.(*kmsg.ApiVersionsRequest); ok {
		call.finish(engine.Result{Response: versions.With(gatewayAPIs).Answer(req, engine.NodeID)})
		return
	}
	call.Request = engine.Request{Body: body, ClientID: clientID, WantSpans: true, Done: call.finish}
	k.session.Submit(&call.Request)
}

// kafkaCall is one request, from its frame to its reply.
type kafkaCall struct {
	engine.Request
	client   *kafkaClient
	exchange *transport.Exchange
	header   kafkawire.Header
	start    time.Time
}

func (c *kafkaCall) finish(r engine.Result) {
	if key := c.header.Key; key == kmsg.CreatePartitions || key == kmsg.DeleteTopics {
		c.client.server.translator.TopicsChanged()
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
	c.client.server.metrics.Kafka.Served(c.header.Key.Name(), c.start, len(c.exchange.Frame), reply.Size())
	c.exchange.Reply(reply)
}
