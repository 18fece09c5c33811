package client

import (
	"errors"
	"time"
)

// Hooks are told what a client and its producers, consumers and queues do, for metrics.
// Any of them may be nil. They run on the SDK's goroutines, several at a time, so they
// must be quick and safe for concurrent use, and must not call the SDK.
type Hooks struct {
	// OnConnect follows each attempt to connect and log in that its caller did not give up.
	OnConnect func(ConnectEvent)
	// OnDisconnect follows each OnConnect that had no error, when that connection ends.
	OnDisconnect func(DisconnectEvent)
	// OnRequest follows each request, once it is answered or its connection has ended.
	OnRequest func(RequestEvent)
	// OnProduce follows each batch that is stored or has failed for good, before its callbacks.
	OnProduce func(ProduceEvent)
	// OnConsume follows what one read or take brings from one partition, before that is delivered.
	OnConsume func(ConsumeEvent)
	// OnRetry comes before the pause after which something is tried again.
	OnRetry func(RetryEvent)
	// OnThrottle follows each request that a quota has turned away.
	OnThrottle func(ThrottleEvent)
}

// ConnectEvent is an attempt to connect.
type ConnectEvent struct {
	Address string
	Took    time.Duration
	Err     error
}

// DisconnectEvent is the end of a connection.
type DisconnectEvent struct {
	Address string
	// Err is nil if the SDK had no more use for the connection.
	Err error
}

// RequestEvent is one request and its answer.
type RequestEvent struct {
	Address string
	// Request is its name in the protocol, such as "Read".
	Request string
	// BytesSent and BytesReceived count whole frames, without TLS.
	BytesSent, BytesReceived int
	// Took includes the time for which a read waited for records.
	Took time.Duration
	Err  error
}

// ProduceEvent is the outcome of a batch.
type ProduceEvent struct {
	TopicPartition
	// Bytes counts the records' keys, values and headers.
	Records, Bytes int
	// WireBytes and Compression are those of the last attempt, if there was one.
	WireBytes   int
	Compression Compression
	// Took runs from when the first record was accepted.
	Took time.Duration
	Err  error
}

// ConsumeEvent is some records that have come from the server.
type ConsumeEvent struct {
	TopicPartition
	// Bytes counts the records' keys, values and headers.
	Records, Bytes int
	// Lag is how many offsets of the partition come after these, or -1 if that is
	// unknown, as it is to a queue.
	Lag int64
}

// RetryEvent is a failure that the SDK tries to get past.
type RetryEvent struct {
	// Request is the name of the request that failed, or could not be sent.
	Request string
	Wait    time.Duration
	Err     error
}

// ThrottleEvent is a request that was over a quota.
type ThrottleEvent struct {
	Request string
	// Quota is a key such as "produce_bytes_rate", and Entity is whose it is.
	Quota, Entity string
	Wait          time.Duration
}

func payloadBytes(key, value []byte, headers []Header) int {
	bytes := len(key) + len(value)
	for _, h := range headers {
		bytes += len(h.Key) + len(h.Value)
	}
	return bytes
}

func (config *Config) noteConnect(e ConnectEvent) {
	if e.Err == nil {
		config.Logger.Debug("connected", "address", e.Address)
	} else {
		config.Logger.Warn("cannot connect", "address", e.Address, "error", e.Err)
	}
	if hook := config.Hooks.OnConnect; hook != nil {
		hook(e)
	}
}

// noteDisconnect waits for the connection's end.
func (c *conn) noteDisconnect() {
	<-c.gone
	config, e := c.config, DisconnectEvent{Address: c.address, Err: c.failure()}
	if e.Err == nil {
		config.Logger.Debug("disconnected", "address", e.Address)
	} else {
		config.Logger.Warn("lost a connection", "address", e.Address, "error", e.Err)
	}
	if hook := config.Hooks.OnDisconnect; hook != nil {
		hook(e)
	}
}

func (config *Config) noteRetry(e RetryEvent) {
	config.Logger.Debug("will try again", "request", e.Request, "wait", e.Wait, "error", e.Err)
	if hook := config.Hooks.OnRetry; hook != nil {
		hook(e)
	}
}

// noteAnswer follows each request. received is the size of its response, if there was one.
func (c *conn) noteAnswer(w *waiter, received int, err error) {
	hooks := &c.config.Hooks
	if hooks.OnRequest != nil {
		hooks.OnRequest(RequestEvent{Address: c.address, Request: w.request, BytesSent: w.bytes, BytesReceived: received, Took: time.Since(w.sentAt), Err: err})
	}
	if err == nil || hooks.OnThrottle == nil {
		return
	}
	if t, ok := errors.AsType[*throttled](err); ok {
		hooks.OnThrottle(ThrottleEvent{Request: w.request, Quota: t.QuotaType, Entity: t.Entity, Wait: t.wait()})
	}
}
