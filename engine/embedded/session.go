package embedded

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/share"
	"github.com/sluice/sluice/internal/lane"
)

type session struct {
	engine *Engine
	peer   engine.Peer
	ctx    context.Context
	cancel context.CancelCauseFunc
	// slowProduces keeps order between produces that may run on an event loop
	// and those that may not.
	slowProduces  lane.Lane
	fetches       fetchSessions
	shareSessions share.Connection
	// bridged says that the last fetch was given the empty batch at the end of a gap.
	// KafkaJS takes that for one offset, so the next is not worth cutting a poll short.
	bridged bool
	// dismissed says that a fetch has been answered since the engine was discarded.
	dismissed bool
}

// Open implements engine.Engine.
func (e *Engine) Open(peer engine.Peer) engine.Session {
	s := &session{engine: e, peer: peer}
	s.fetches = fetchSessions{all: &e.cachedPartitions, limit: e.limits.fetchSessions, peer: &s.peer}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	return s
}

func (s *session) Close() {
	s.cancel(engine.ErrClosed)
	s.fetches.close()
	s.engine.shares.Disconnect(&s.shareSessions, !s.engine.closing.Load())
}

func (s *session) Submit(r *engine.Request) {
	key, version := kmsg.Key(r.Body.Key()), r.Body.GetVersion()
	req, isProduce := r.Body.(*kmsg.ProduceRequest)
	switch {
	case !s.engine.versions.Serves(key, version) || isProduce && version < 3:
		r.Done(engine.Result{Err: fmt.Errorf("%s v%d is not supported", key.Name(), version)})
	case key == kmsg.OffsetCommit && s.tryCommit(r):
	case !isProduce:
		lane.Go(s.engine.opts.Logger, func() {
			lane.GrowStack()
			r.Done(s.serve(apis[key], r))
		}, r.Fail)
	case !r.LowPriority && s.engine.isQuick(req) && s.slowProduces.Idle():
		s.engine.produce(r, req, s.peer.Holder(), false)
	default:
		s.slowProduces.Go(s.engine.opts.Logger, func() { s.engine.produce(r, req, s.peer.Holder(), true) }, r.Fail)
	}
}

func (s *session) serve(a handler, r *engine.Request) engine.Result {
	c := &call{Engine: s.engine, Request: r, session: s, ctx: s.ctx}
	if !c.reserve(c.replyBytes(), true) {
		return engine.Result{Err: engine.ErrClosed}
	}
	resp, err := a.serve(c)
	if err != nil {
		if s.ctx.Err() != nil {
			err = engine.ErrClosed
		}
		return engine.Result{Err: err}
	}
	resp.SetVersion(r.Body.GetVersion())
	return engine.Result{Response: resp, Spans: c.spans, Reason: c.damage()}
}
