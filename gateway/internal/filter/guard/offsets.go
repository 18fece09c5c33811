package guard

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/api"
)

// offsetDelete asks the engine even if no topic is left, since an error about the
// group comes before those about its topics.
func (c check) offsetDelete() {
	s := c.split(c.needing(read))
	passAndAmend(c, s.Rest, func(resp *kmsg.OffsetDeleteResponse) {
		if resp.ErrorCode == 0 {
			s.AddRefusals(resp)
		}
	})
}

// offsetFetch has two forms: one group up to v7, and several from v8. In both,
// null in place of the topics asks for all, so the reply is judged too.
func (c check) offsetFetch(req *kmsg.OffsetFetchRequest) {
	if req.Version >= 8 {
		c.offsetFetchGroups()
		return
	}
	if code := c.group(describe, req.Group); code != 0 {
		c.refuse(code)
		return
	}
	passAllowedAndAmend(c, c.needing(describe), func(resp *kmsg.OffsetFetchResponse) {
		resp.Topics = slices.DeleteFunc(resp.Topics, func(t kmsg.OffsetFetchResponseTopic) bool { return c.hidden(t.Topic) })
	})
}

func (c check) offsetFetchGroups() {
	s := c.split(c.needing(describe))
	if s.Kept == 0 && s.Refused > 0 {
		c.answer(c.onlyRefusals(s))
		return
	}
	c.submit(s.Rest, func(r engine.Result) {
		resp, ok := r.Response.(*kmsg.OffsetFetchResponse)
		if !ok {
			c.request.Done(r)
			return
		}
		finish := func() {
			for i := range resp.Groups {
				resp.Groups[i].Topics = slices.DeleteFunc(resp.Groups[i].Topics, c.hiddenOffsets)
			}
			s.AddRefusals(resp)
			c.request.Done(r)
		}
		var unknown []api.TopicID
		if api.ByID(c.request.Body) && !c.rights.Super() {
			c.row.ReplyNames(resp, c.session.guard.names.collectUnknown(&unknown))
		}
		if len(unknown) == 0 {
			finish()
			return
		}
		c.afterLookup(unknown, finish)
	})
}

func (c check) hiddenOffsets(t kmsg.OffsetFetchResponseGroupTopic) bool {
	if !api.ByID(c.request.Body) {
		return c.hidden(t.Topic)
	}
	if name, known := c.session.guard.names.Name(t.TopicID); known {
		return c.hidden(name)
	}
	return !c.rights.Super()
}
