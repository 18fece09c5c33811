// Package bounded is the filter that holds requests to the limits and topic rules of
// package bounds, and answers those about the settings of users outside all tenants.
// It takes requests as authorized, and their names as full.
package bounded

import (
	"context"
	"errors"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/gateway/bounds"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/refusal"
	"github.com/sluice/sluice/internal/lane"
	"github.com/sluice/sluice/internal/limit"
)

// Options are all required.
type Options struct {
	Bounds *bounds.Table
	Engine engine.Engine
	// TopicName resolves the id of a topic that a client has been let through to.
	TopicName func(api.TopicID) (string, bool)
	// AutoCreates reports whether topics are created on first use.
	AutoCreates func() bool
	Logger      *slog.Logger
}

// New returns the filter.
func New(o Options) *filter.Filter {
	return &filter.Filter{Wrap: func(client *filter.Client, next engine.Session) engine.Session {
		return &session{Options: &o, client: client, next: next}
	}}
}

type session struct {
	*Options
	client *filter.Client
	next   engine.Session
}

func (s *session) Close() { s.next.Close() }

func (s *session) actor() limit.Holder { return s.client.Identity().Holder() }

// boundsOf returns those that hold for the client's use of a topic or a group, or nil.
func (s *session) boundsOf(name string) *bounds.Bounds { return s.Bounds.For(name, s.actor()) }

func (s *session) Submit(r *engine.Request) {
	switch req := r.Body.(type) {
	case *kmsg.ProduceRequest:
		s.produce(r, req)
	case *kmsg.MetadataRequest:
		s.metadata(r, req)
	case *kmsg.CreateTopicsRequest:
		s.slowly(r, func(c *call) engine.Result { return c.createTopics(req) })
	case *kmsg.CreatePartitionsRequest:
		s.slowly(r, func(c *call) engine.Result { return c.createPartitions(req) })
	case *kmsg.AlterConfigsRequest:
		s.slowly(r, func(c *call) engine.Result { return c.alterConfigs(req) })
	case *kmsg.IncrementalAlterConfigsRequest:
		s.slowly(r, func(c *call) engine.Result { return c.editConfigs(req) })
	case *kmsg.DescribeConfigsRequest:
		s.describeConfigs(r, req)
	case *kmsg.DeleteTopicsRequest, *kmsg.DeleteGroupsRequest:
		s.slowly(r, (*call).delete)
	case *kmsg.JoinGroupRequest:
		s.useGroup(r, req.Group, req.MemberID == "")
	case *kmsg.ConsumerGroupHeartbeatRequest:
		s.useGroup(r, req.Group, req.MemberEpoch == 0)
	case *kmsg.ShareGroupHeartbeatRequest:
		s.useGroup(r, req.GroupID, req.MemberEpoch == 0)
	case *kmsg.AlterShareGroupOffsetsRequest:
		s.useGroup(r, req.GroupID, true)
	case *kmsg.OffsetCommitRequest:
		s.useGroup(r, req.Group, req.Generation < 0)
	case *kmsg.TxnOffsetCommitRequest:
		s.useGroup(r, req.Group, req.Generation < 0)
	default:
		s.next.Submit(r)
	}
}

// call is a request that is served on a goroutine of its own. It has the session to
// itself, as every request but a Produce does, so it may make others on it.
type call struct {
	*session
	request *engine.Request
	// ctx is for the state and for listings, which have their own time limits.
	ctx context.Context
	// defaults is nil until serverDefault has asked.
	defaults map[string]string
}

func (s *session) slowly(r *engine.Request, serve func(*call) engine.Result) {
	lane.Go(s.Logger, func() { r.Done(serve(&call{session: s, request: r, ctx: context.Background()})) }, r.Fail)
}

// send submits a body on the client's behalf, and waits.
func (c *call) send(body kmsg.Request) engine.Result {
	return c.await(func(r *engine.Request) {
		r.Body = body
		c.next.Submit(r)
	})
}

// await gives submit a copy of the client's request, and waits for its result.
func (c *call) await(submit func(*engine.Request)) engine.Result {
	done := make(chan engine.Result, 2) // Done is called again after a panic.
	next := *c.request
	next.Done = func(result engine.Result) { done <- result }
	submit(&next)
	return <-done
}

// setVersion readies a request that the filter has written itself.
func (c *call) setVersion(req kmsg.Request) error {
	client := engine.Client{Engine: c.Engine}
	return client.SetVersion(req)
}

// ask is send for a request that the filter has written itself.
func ask[R kmsg.Response](c *call, req kmsg.Request) (none R, err error) {
	if err := c.setVersion(req); err != nil {
		return none, err
	}
	result := c.send(req)
	if result.Err != nil {
		return none, result.Err
	}
	return result.Response.(R), nil
}

// sendAllowed sends the parts of a request that have no refusal, and answers the others.
// refusals has an element for each part.
func (c *call) sendAllowed(req kmsg.Request, refusals []error) engine.Result {
	split := splitBy(req, refusals)
	result := engine.Result{Response: api.EmptyReply(req)}
	if split.Kept > 0 || split.Refused == 0 {
		result = c.send(split.Rest)
	}
	if result.Response != nil {
		split.AddRefusals(result.Response)
	}
	return result
}

// splitBy goes by the parts' places, since a request may name a thing twice.
func splitBy(req kmsg.Request, refusals []error) api.Split {
	place := -1
	return api.For(req).Split(req, func(api.Name) api.Refusal {
		place++
		return onWire(refusals[place])
	})
}

func onWire(err error) api.Refusal {
	code, message := refusal.Wire(err)
	return api.Refusal{Code: code, Message: message}
}

// unchecked refuses what a limit could not be checked for, with a code that clients retry.
func unchecked(code *kerr.Error, err error) error {
	return refusal.New(code, "the limits could not be checked: %v", err)
}

var errUnacked = errors.New("a write with acks=0 was refused")
