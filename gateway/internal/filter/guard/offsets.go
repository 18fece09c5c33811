package guard

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
)

func (c check) offsetDelete() {
	passReadable(c, func(resp *kmsg.OffsetDeleteResponse) int16 { return resp.ErrorCode })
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
	passAndAmendByID(c, s.Rest, func(resp *kmsg.OffsetFetchResponse) {
		for i := range resp.Groups {
			resp.Groups[i].Topics = slices.DeleteFunc(resp.Groups[i].Topics, c.hiddenOffsets)
		}
		s.AddRefusals(resp)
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
