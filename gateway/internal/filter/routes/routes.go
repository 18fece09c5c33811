// Package routes is the filter that reports a change in the number of a topic's
// partitions, so that native publishes are not routed by the old number.
//
// All users share that cache, and refilling it slows their writes. So only a change
// that has happened is reported, and no refused request can have it emptied.
package routes

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/gateway/internal/filter"
)

// New returns the filter. changed must not block.
func New(changed func()) *filter.Filter {
	return &filter.Filter{Wrap: func(_ *filter.Client, next engine.Session) engine.Session {
		return &session{next, changed}
	}}
}

type session struct {
	engine.Session
	changed func()
}

func (s *session) Submit(r *engine.Request) {
	if !api.For(r.Body).ChangesPartitions() {
		s.Session.Submit(r)
		return
	}
	next := *r
	next.Done = func(result engine.Result) {
		if mayHaveChanged(r.Body, result.Response) {
			s.changed()
		}
		r.Done(result)
	}
	s.Session.Submit(&next)
}

func mayHaveChanged(req kmsg.Request, resp kmsg.Response) bool {
	switch resp := resp.(type) {
	case *kmsg.CreateTopicsResponse:
		return !req.(*kmsg.CreateTopicsRequest).ValidateOnly &&
			slices.ContainsFunc(resp.Topics, func(t kmsg.CreateTopicsResponseTopic) bool { return mayBeDone(t.ErrorCode) })
	case *kmsg.CreatePartitionsResponse:
		return !req.(*kmsg.CreatePartitionsRequest).ValidateOnly &&
			slices.ContainsFunc(resp.Topics, func(t kmsg.CreatePartitionsResponseTopic) bool { return mayBeDone(t.ErrorCode) })
	case *kmsg.DeleteTopicsResponse:
		return slices.ContainsFunc(resp.Topics, func(t kmsg.DeleteTopicsResponseTopic) bool { return mayBeDone(t.ErrorCode) })
	}
	return true // There is no reply to tell by.
}

// mayBeDone includes a timeout, after which a cluster carries on with the change.
func mayBeDone(code int16) bool { return code == 0 || code == kerr.RequestTimedOut.Code }
