package guard

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
)

// judge returns the code to refuse a name with, or 0.
type judge func(api.Name) int16

// needing returns the judge that asks for one right to each name.
func (c check) needing(op kmsg.ACLOperation) judge {
	return func(name api.Name) int16 { return c.named(op, name) }
}

// firstRefusal judges the request's names until one is refused.
func (c check) firstRefusal(j judge) (code int16) {
	c.row.RequestNames(c.request.Body, func(name api.Name) {
		if code == 0 {
			code = j(name)
		}
	})
	return code
}

func refusal(code int16) api.Refusal {
	switch code {
	case 0:
		return api.Refusal{}
	case kerr.UnknownTopicID.Code:
		return api.Refusal{Code: code, Message: new("no topic has this id")}
	}
	return api.Refusal{Code: code, Message: new("not authorized")}
}

func (c check) split(j judge) api.Split {
	return c.row.Split(c.request.Body, func(name api.Name) api.Refusal { return refusal(j(name)) })
}

func (c check) answer(resp kmsg.Response) { c.request.Done(engine.Result{Response: resp}) }

// refuse answers that none of the request is allowed.
func (c check) refuse(code int16) { c.answer(c.row.Refuse(c.request.Body, refusal(code))) }

// onlyRefusals returns the reply to a request of which nothing is passed on.
func (c check) onlyRefusals(s api.Split) kmsg.Response {
	resp := api.EmptyReply(c.request.Body)
	s.AddRefusals(resp)
	return resp
}

// submit passes on body in place of the request's own.
func (c check) submit(body kmsg.Request, done func(engine.Result)) {
	next := *c.request
	next.Body, next.Allows, next.Done = body, c.rights.Topic, done
	switch body.(type) {
	case *kmsg.ConsumerGroupHeartbeatRequest:
		next.Boundaries = c.rights.TopicBoundaries
	case *kmsg.ShareFetchRequest:
		next.Allows = c.allowsUnscreened
	}
	c.session.next.Submit(&next)
}

// pass passes the request on whole.
func (c check) pass() { c.submit(c.request.Body, c.request.Done) }

// passUnless passes the request on whole if code is 0, and otherwise refuses it.
func (c check) passUnless(code int16) {
	if code != 0 {
		c.refuse(code)
		return
	}
	c.pass()
}

// passAllowed passes on the parts that j allows, and adds the others to the reply.
func (c check) passAllowed(j judge) { passAllowedAndAmend(c, j, func(kmsg.Response) {}) }

// passAllowedAndAmend lets amend change the engine's reply before the refusals are added.
func passAllowedAndAmend[R kmsg.Response](c check, j judge, amend func(R)) {
	passRestAndAmend(c, c.split(j), amend)
}

// passRestAndAmend is passAllowedAndAmend for a request that has been split.
func passRestAndAmend[R kmsg.Response](c check, s api.Split, amend func(R)) {
	if s.Kept == 0 && s.Refused > 0 {
		c.answer(c.onlyRefusals(s))
		return
	}
	passAndAmend(c, s.Rest, func(resp R) {
		amend(resp)
		s.AddRefusals(resp)
	})
}

// passAndAmend passes on body, and lets amend change the reply.
func passAndAmend[R kmsg.Response](c check, body kmsg.Request, amend func(R)) {
	c.submit(body, func(r engine.Result) {
		if r.Response != nil {
			amend(r.Response.(R))
		}
		c.request.Done(r)
	})
}

// passAndAmendByID is passAndAmend for a reply that may have the ids of topics which the
// request did not name. Their names are known when amend is called, unless the user is a superuser.
func passAndAmendByID[R kmsg.Response](c check, body kmsg.Request, amend func(R)) {
	c.submit(body, func(r engine.Result) {
		resp, ok := r.Response.(R)
		if !ok {
			c.request.Done(r)
			return
		}
		finish := func() {
			amend(resp)
			c.request.Done(r)
		}
		var unknown []api.TopicID
		if !c.rights.Super() {
			c.row.ReplyNames(resp, c.session.guard.names.collectUnknown(&unknown))
		}
		if len(unknown) == 0 {
			finish()
			return
		}
		c.afterLookup(unknown, finish)
	})
}

// passReadable passes on the topics that the user may read. It asks the engine even if none
// is left, since the error that groupCode finds in the reply comes before those about topics.
func passReadable[R kmsg.Response](c check, groupCode func(R) int16) {
	s := c.split(c.needing(read))
	passAndAmend(c, s.Rest, func(resp R) {
		if groupCode(resp) == 0 {
			s.AddRefusals(resp)
		}
	})
}
