package translate

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/lane"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/nativewire"
)

// Session serves the native requests of one connection.
type Session struct {
	caller
	cancel context.CancelFunc
	peer   engine.Peer
	// user, tenant, prefix, extended, readLimit and the client id change only while the session is idle.
	user, tenant, prefix string
	extended             bool
	// readLimit bounds the records of one response.
	readLimit int
	// share is used only by the lane, or while the session is idle.
	share shareSession

	// lane runs everything that may wait.
	lane      lane.Lane
	numbering numbering
	// submitted numbers the publishes. Only Submit uses it.
	submitted uint64

	mu sync.Mutex
	// queued counts the lane's jobs that may yet use the engine session. While
	// there are any, a new publish lines up behind them.
	queued int
	// inFlight counts the publishes that the engine has not answered.
	inFlight int
	drained  sync.Cond
	// toRetry holds the publishes that the fast path has left to the slow path.
	toRetry []*publish
	// lastAppended is the number of the last publish appended to each partition. It
	// is kept only while an earlier publish could still be retried.
	lastAppended map[nativewire.TopicPartition]uint64
}

// Open starts a session over s, the connection's own engine session.
func (t *Translator) Open(s engine.Session, peer engine.Peer) *Session {
	ctx, cancel := context.WithCancel(context.Background())
	session := &Session{caller: t.newCaller(ctx, s, ""), cancel: cancel, peer: peer, readLimit: math.MaxInt}
	session.drained.L = &session.mu
	return session
}

// SetUser names the owner of the base-protocol producers that the session makes
// and may use, and the tenant whose topics its names mean, with that tenant's prefix.
// The session must be idle.
func (s *Session) SetUser(name, tenant, prefix string) {
	if name != s.user || tenant != s.tenant {
		s.share = shareSession{} // Jobs that were taken for one user are not sent to another.
	}
	s.user, s.tenant, s.prefix = name, tenant, prefix
}

// holder returns who the session's producers count against.
func (s *Session) holder() limit.Holder {
	return limit.Holder{User: s.user, Tenant: s.tenant}
}

// SetReadLimit bounds the bytes of records in each later response, which still
// holds at least one. The session must be idle.
func (s *Session) SetReadLimit(bytes int) { s.readLimit = bytes }

// ClientID returns the client id sent in Hello, or "".
func (s *Session) ClientID() string { return s.client.ID }

// Extended reports whether the client has sent Hello.
func (s *Session) Extended() bool { return s.extended }

// Close closes the engine session and ends any wait. Every request still gets
// its response.
func (s *Session) Close() {
	s.cancel()
	s.client.Session.Close()
	s.giveBackNumberer()
}

// Submit starts a request and never blocks, so an event loop may call it.
//
// A publish may be submitted behind unfinished publishes, and they reach each
// partition in that order. Any other request must have the session to itself.
// Calls must not be concurrent. req is borrowed until done is called, which
// happens once, on any goroutine, perhaps before Submit returns. done must not
// block, and may submit the next request. The records in a response are lent to
// done only until it returns.
func (s *Session) Submit(req nativewire.Request, done func(nativewire.Response)) {
	switch req := req.(type) {
	case *nativewire.Publish, *nativewire.IdempotentPublish, *nativewire.TransactionalPublish, *nativewire.PublishBatch, *nativewire.PublishCompressed:
		s.submitPublish(req, done)
	case *nativewire.Ping:
		done(&nativewire.Pong{})
	case *nativewire.Hello:
		done(s.hello(req))
	default:
		s.onLane(done, func() {
			defer s.releaseFetched()
			s.client.Native = nativewire.RequestName(req)
			resp := s.respond(func() (nativewire.Response, error) { return s.serve(req) })
			s.client.Native = ""
			done(resp)
		})
	}
}

// onLane queues a job that leads to a call of done. If the job panics, done is told.
func (s *Session) onLane(done func(nativewire.Response), job func()) {
	s.lane.Go(s.t.options.Logger, job, func(err error) { done(s.breakOff(err)) })
}

// breakOff makes the session unusable, and returns the response that says why.
func (s *Session) breakOff(err error) nativewire.Response {
	s.client.Fail(err)
	return s.refusal(err)
}

// respond runs a handler. A panic in it costs only its own connection.
func (s *Session) respond(handler func() (nativewire.Response, error)) (resp nativewire.Response) {
	var err error
	lane.Do(s.t.options.Logger, func() { resp, err = handler() }, func(failure error) { resp = s.breakOff(failure) })
	if throttled, ok := errors.AsType[*engine.ThrottledError](err); ok {
		return throttledFor(throttled.Wait)
	}
	if err != nil {
		return s.refusal(err)
	}
	return resp
}

// FaultQuota stands for the quota and its entity in a Throttled response that an injected fault has caused.
const FaultQuota = "fault"

func throttledFor(wait time.Duration) *nativewire.Throttled {
	return &nativewire.Throttled{ThrottleTimeMs: uint64((wait + time.Millisecond - 1).Milliseconds()), QuotaType: FaultQuota, Entity: FaultQuota}
}

func (s *Session) hello(req *nativewire.Hello) nativewire.Response {
	switch {
	case req.Version == 0:
		return nativewire.Errorf(nativewire.CodeUnsupported, "wire versions start at 1")
	case len(req.ClientID) > math.MaxInt16:
		return nativewire.Errorf(nativewire.CodeInvalidRequest, "a client id has at most %d bytes", math.MaxInt16)
	}
	s.extended, s.client.ID = true, req.ClientID
	return &nativewire.Welcome{Version: min(req.Version, nativewire.Version), MaxRequestBytes: uint32(s.t.options.MaxRequestBytes)}
}

func (s *Session) serve(req nativewire.Request) (nativewire.Response, error) {
	switch req := req.(type) {
	case *nativewire.Consume:
		return s.consume(req)
	case *nativewire.Read:
		return s.read(req)

	case *nativewire.CreateTopic:
		return s.createTopic(req)
	case *nativewire.DeleteTopic:
		return s.deleteTopic(req)
	case *nativewire.ListTopics:
		return s.listTopics()
	case *nativewire.GetMetadata:
		return s.getMetadata(req)
	case *nativewire.DescribeTopic:
		return s.describeTopic(req)
	case *nativewire.GetClusterMetadata:
		return s.getClusterMetadata(req)
	case *nativewire.CreatePartitions:
		return s.createPartitions(req)
	case *nativewire.DeleteRecords:
		return s.deleteRecords(req)
	case *nativewire.AlterTopicConfig:
		return s.alterTopicConfig(req)
	case *nativewire.DescribeTopicConfigs:
		return s.describeTopicConfigs(req)

	case *nativewire.GetOffsetBounds:
		return s.getOffsetBounds(req)
	case *nativewire.GetOffsetForTimestamp:
		return s.getOffsetForTimestamp(req)
	case *nativewire.CommitOffset:
		return s.commitOffset(req)
	case *nativewire.StoreOffsets:
		return s.storeOffsets(req)
	case *nativewire.GetOffset:
		return s.getOffset(req)
	case *nativewire.FetchOffsets:
		return s.fetchOffsets(req)
	case *nativewire.DeleteOffset:
		return s.deleteOffset(req)

	case *nativewire.ListGroups:
		return s.listGroups()
	case *nativewire.DescribeGroup:
		return s.describeGroup(req)
	case *nativewire.DeleteGroup:
		return s.deleteGroup(req)
	case *nativewire.GroupHeartbeat:
		return s.groupHeartbeat(req)
	case *nativewire.AlterGroupConfig:
		return s.alterGroupConfig(req)

	case *nativewire.QueueHeartbeat:
		return s.queueHeartbeat(req)
	case *nativewire.TakeJobs:
		return s.takeJobs(req)
	case *nativewire.SettleJobs:
		return s.settleJobs(req)

	case *nativewire.InitProducer:
		return s.initProducer(req)
	case *nativewire.EnrolPartitions:
		return s.enrolPartitions(req)
	case *nativewire.EndTransaction:
		return s.endTransaction(req)

	case *nativewire.InitProducerID:
		return s.initProducerID(req)
	case *nativewire.BeginTransaction:
		return s.beginTransaction(req)
	case *nativewire.AddPartitionsToTxn:
		return s.addPartitionsToTxn(req)
	case *nativewire.AddOffsetsToTxn:
		return s.addOffsetsToTxn(req)
	case *nativewire.CommitTransaction:
		return &nativewire.TransactionCommitted{TxnID: req.TxnID}, s.finishTransaction(req.TxnID, req.ProducerID, req.ProducerEpoch, committed)
	case *nativewire.AbortTransaction:
		return &nativewire.TransactionAborted{TxnID: req.TxnID}, s.finishTransaction(req.TxnID, req.ProducerID, req.ProducerEpoch, aborted)
	}
	return nil, fail(nativewire.CodeUnsupported, "this server does not offer %s", nativewire.RequestName(req))
}
