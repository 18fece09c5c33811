package upstream

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/lane"
	"github.com/sluice/sluice/kafkawire"
)

// closeGrace is how long a request may go on after its session is closed.
const closeGrace = 3 * time.Second

type session struct {
	engine *Engine
	peer   engine.Peer
	// waiting ends at Close, and working closeGrace later.
	waiting, working         context.Context
	stopWaiting, stopWorking context.CancelFunc

	producer producer
	fetcher  fetcher
	members  map[memberKey]*subscription
	// shares are the share sessions that end with this one. The lock of shareSessions guards it.
	shares map[*shareSession]bool
}

// Open implements engine.Engine.
func (e *Engine) Open(peer engine.Peer) engine.Session {
	s := &session{engine: e, peer: peer}
	s.working, s.stopWorking = context.WithCancel(e.ctx)
	s.waiting, s.stopWaiting = context.WithCancel(s.working)
	s.producer.session = s
	return s
}

// isOwn reports whether the gateway itself is the client.
func (s *session) isOwn() bool { return s.peer.Own }

func (s *session) Close() {
	s.stopWaiting()
	time.AfterFunc(closeGrace, s.stopWorking)
	s.producer.close()
	lane.Go(s.engine.opts.Logger, s.fetcher.abandon, nil)
}

func (s *session) Submit(r *engine.Request) {
	key, version := kmsg.Key(r.Body.Key()), r.Body.GetVersion()
	req, isProduce := r.Body.(*kmsg.ProduceRequest)
	switch {
	case !s.engine.Versions().Serves(key, version) || isProduce && version < 3:
		r.Done(engine.Result{Err: fmt.Errorf("%s v%d is not supported", key.Name(), version)})
	case isProduce:
		s.producer.submit(r, req)
	default:
		s.producer.interrupted()
		c := &call{Engine: s.engine, Request: r, session: s, ctx: s.working}
		lane.Go(c.opts.Logger, func() { r.Done(c.serve(apis[key])) }, r.Fail)
	}
}

// call is a request other than Produce, being served.
type call struct {
	*Engine
	*engine.Request
	session *session
	ctx     context.Context
	spans   []kafkawire.PartitionSpan
}

func (c *call) serve(a handler) engine.Result {
	resp, err := a.serve(c)
	switch {
	case err != nil && c.session.waiting.Err() != nil:
		return engine.Result{Err: engine.ErrClosed}
	case err != nil:
		c.opts.Logger.Debug("cannot forward a request", "api", kmsg.NameForKey(c.Body.Key()), "error", err)
		return engine.Result{Err: errUnreachable}
	}
	resp.SetVersion(c.Body.GetVersion())
	return engine.Result{Response: resp, Spans: c.spans}
}

// forward sends req to one broker, under the client's id.
func forward[R kmsg.Response](c *call, b *broker, req kmsg.Request) (resp R, err error) {
	ctx, timeout := c.ctx, answerTimeout
	switch req := req.(type) {
	case *kmsg.JoinGroupRequest, *kmsg.SyncGroupRequest:
		// These wait for other members, whose timeouts we do not know.
		ctx, timeout = c.session.waiting, 24*time.Hour
	case kmsg.TimeoutRequest:
		timeout += millis(req.Timeout())
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = b.with(ctx, c.session, func(conn *conn) error {
		resp, err = ask[R](conn, c.ClientID, req)
		return err
	})
	return resp, err
}

// query forwards a request that any broker can answer, and that may be repeated.
func query[R kmsg.Response](c *call, req kmsg.Request) (resp R, err error) {
	err = firstThatWorks(c.ctx, c.brokers.live(), always, func(b *broker) error {
		resp, err = forward[R](c, b, req)
		return err
	})
	return resp, err
}

// command forwards a change to the cluster, at most once.
func command[R kmsg.Response](c *call, req kmsg.Request) (resp R, err error) {
	err = firstThatWorks(c.ctx, c.brokers.controllerFirst(), wasNotSent, func(b *broker) error {
		resp, err = forward[R](c, b, req)
		return err
	})
	return resp, err
}

func millis(n int32) time.Duration { return time.Duration(max(n, 0)) * time.Millisecond }
