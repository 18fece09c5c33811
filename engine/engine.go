// Package engine is the seam between the gateway and whatever keeps the
// partition logs. An engine always looks like one Kafka broker, and its
// vocabulary is kmsg: the Kafka front end hands requests through, and the
// native front end translates into them.
package engine

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/kafkawire"
)

// NodeID is the broker id that an engine presents, unless its Versions give another.
const NodeID = 1

// ReservedPrefix starts the names of the gateway's own topics and
// transactional ids, which are closed to clients.
const ReservedPrefix = "__sluice_"

// StateName is the topic of the gateway's state, and the transactional id of its
// writers. No limit that clients can use up keeps it from being written.
const StateName = ReservedPrefix + "state"

// ProducersName is the topic of the native base protocol's producers.
const ProducersName = ReservedPrefix + "producers"

// AuditName starts the names of the audit trail's topics. They do not count toward
// the limit on partitions, so no client can keep its changes out of them.
const AuditName = ReservedPrefix + "audit"

// Engine keeps partition logs and coordinates groups and transactions.
type Engine interface {
	// Versions says which requests sessions take. The gateway answers
	// ApiVersions from it, and submits nothing outside it.
	Versions() kafkawire.Versions
	// Open starts a session. It does not block.
	Open(Peer) Session
	// Ready returns nil while the engine takes writes, and the reason otherwise.
	Ready() error
	// Close makes everything acknowledged durable and stops the engine. Its
	// sessions must have been closed and their requests finished.
	Close() error
}

// Address is what a client is told to dial.
type Address struct {
	Host string
	Port int32
}

// Peer describes the connection behind a session.
type Peer struct {
	// Own marks a session of the gateway itself, as opposed to one that works for
	// a client. Its owner waits for each answer before it sends again, and the
	// memory that clients have used up does not hold it back.
	Own bool
	// Remote is the client's address.
	Remote netip.AddrPort
	// Advertised is the broker address that this client sees in replies.
	Advertised Address
	// Reserve, if set, is asked for the memory that a request's reply will take,
	// in all, before it is built. It reports false if there is no room now or,
	// with wait, if the connection ends first. It is not for a Produce.
	Reserve func(bytes int, wait bool) bool
	// InputEnded, if set, returns a channel that is closed once the client can send no more,
	// which can be seconds before its session is closed. A ShareFetch then answers without
	// acquiring records, since nobody could acknowledge them.
	InputEnded func() <-chan struct{}
	// SetDelayed, if set, is told while the session's requests wait on purpose. Writes that
	// wait for the disk may keep their memory and their connection, and these may not.
	SetDelayed func(bool)
	// Identity says whose requests the session carries now, which a login changes.
	// It is nil for the gateway's own sessions. It does not block or allocate.
	Identity func() Identity
}

// Gone returns the channel of InputEnded, or nil, which never delivers.
func (p *Peer) Gone() <-chan struct{} {
	if p.InputEnded == nil {
		return nil
	}
	return p.InputEnded()
}

// Identity is who is behind a session. It is zero before a login.
type Identity struct {
	// User is a full name, which no other user has in any tenant.
	User string
	// Tenant is "" for a user outside all tenants.
	Tenant string
	// Owner says that the user has every right within its tenant.
	Owner bool
}

// Anonymous is the user of every client while logins are off.
const Anonymous = "ANONYMOUS"

// Holder returns who the shared limits count the identity's use against.
func (i Identity) Holder() limit.Holder {
	if i.User == Anonymous {
		return limit.Holder{}
	}
	return limit.Holder{User: i.User, Tenant: i.Tenant}
}

// Holder returns that of the peer's identity, or nobody if it has none.
func (p *Peer) Holder() limit.Holder {
	if p.Identity == nil {
		return limit.Holder{}
	}
	return p.Identity().Holder()
}

// Session runs the requests of one connection, in order.
type Session interface {
	// Submit starts a request and never blocks, so an event loop may call it.
	//
	// A Produce may be submitted behind unfinished Produces, and they reach
	// each partition in that order. Any other request must have the session to
	// itself, from its Submit until its Done. Calls must not be concurrent.
	Submit(*Request)
	// Close ends any wait for records or for a rebalance. Writes already
	// submitted still run, and every request still gets its Done.
	Close()
}

// Request is one Kafka request on its way through a session.
type Request struct {
	// Body has its version set. It is borrowed until Done is called, and the
	// engine may write to the record batches in it.
	Body     kmsg.Request
	ClientID string
	// Native names the native request that this one is made for, unless that is a publish.
	Native string
	// WantSpans lets a Fetch answer with Result.Spans in place of bytes.
	WantSpans bool
	// Reserved says that the gateway chose the request's transactional id, which
	// may then start with ReservedPrefix and needs no rights of its own. Rights
	// to the topics and groups in the request are still needed.
	Reserved bool
	// HandlesRetries says that the submitter deals with a Produce that was refused
	// with a retriable error: it holds back what follows, and makes a request of
	// another kind before it sends anything again. Its connection can then stay open.
	HandlesRetries bool
	// ResendsInDoubt adds that the submitter numbered the batch itself, and sends it
	// again if it is told that the batch may or may not have been appended.
	ResendsInDoubt bool
	// LowPriority lets a Produce take longer, if that spares other clients a wait.
	LowPriority bool
	// Allows, if set, says whether the client has a right to a topic that the
	// request reaches without naming it: through a regex subscription, a fetch
	// session or a share session. A ShareFetch must ask it before it acquires any
	// record, also of a topic that it names. It does not block.
	Allows func(op kmsg.ACLOperation, topic string) bool
	// Boundaries is set beside Allows for a regex subscription. It returns the sorted names
	// at which Allows can change: if none starts with some text, all topics that do are alike.
	Boundaries func() []string
	// Done is called exactly once, on any goroutine, perhaps before Submit
	// returns. It must not block. It may submit the session's next request.
	// If it panics, it is called once more, with that as the error.
	Done func(Result)
}

// Fail ends the request with no response, which closes its connection.
func (r *Request) Fail(err error) { r.Done(Result{Err: err}) }

// Result is a response, and what Kafka has no field for.
type Result struct {
	// Response has the version of the request. It is nil only if Err is set.
	Response kmsg.Response
	// Spans stand in for the RecordBatches of some Fetch partitions. The
	// receiver releases them.
	Spans []kafkawire.PartitionSpan
	// NoReply marks the response to an acks=0 Produce, which is not sent.
	NoReply bool
	// Duplicate reports that a Produce repeated a batch that the log already
	// held. An engine that cannot tell leaves it false.
	Duplicate bool
	// Reason, if set, says why something was refused in a response that has no room for that.
	// With a KAFKA_STORAGE_ERROR it is about the first, and says that the data is damaged.
	Reason string
	// Injected says that the errors in Response are a fault that was asked for. The client
	// is to see them, so the gateway does not try again for it.
	Injected bool
	// Throttle, if set, says that a native client's request was not run, and how long it is to wait.
	Throttle time.Duration
	// Err, if set, says why the client's connection must be closed once
	// Response, if there is one, has been sent.
	Err error
}

// ErrClosed is the Result.Err of a request that its session's Close cut short.
var ErrClosed = errors.New("session closed")

// ErrInjected is the Result.Err of a fault that closes the connection, with no reply in either protocol.
var ErrInjected = errors.New("a fault was injected")

// Call submits a request and waits for its result. If ctx ends first, Call
// closes the session, which cuts a long poll short; a write may still take effect.
func Call(ctx context.Context, s Session, clientID string, body kmsg.Request) (Result, error) {
	done := make(chan Result, 1)
	s.Submit(&Request{Body: body, ClientID: clientID, Done: func(r Result) { done <- r }})
	select {
	case r := <-done:
		if r.Response == nil {
			return r, r.Err
		}
		return r, nil
	case <-ctx.Done():
		s.Close()
		<-done
		return Result{}, context.Cause(ctx)
	}
}
