package faults

import (
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// An idle consumer nearly always has a fetch waiting. Whoever adds a fault and then
// writes a record expects the consumer to meet the fault before it gets the record.

// watchFetch drops the answer to a fetch if rules for it have been added since the
// number newest, and starts the fetch again under those. It has waited long enough by then.
func (s *session) watchFetch(r engine.Request, req *kmsg.FetchRequest, newest int) *engine.Request {
	watched := r
	watched.Done = func(result engine.Result) {
		rules, newest := s.table.concerning(s.client, &r, newest)
		if len(rules) == 0 || result.Err != nil {
			r.Done(result)
			return
		}
		for _, span := range result.Spans {
			go span.Release() // It may block.
		}
		again := *req
		again.MaxWaitMillis = 0
		r.Body = &again
		s.enqueue(&r, rules, newest)
	}
	return &watched
}

// watchShareFetch keeps a share fetch from acquiring records once a rule for them has been added, since
// it could not give them back. It ends with none, and the client's next one meets the rule.
func (s *session) watchShareFetch(r engine.Request, group *string) *engine.Request {
	_, newest := s.table.concerning(s.client, &r, 0)
	var withheld atomic.Bool
	watched := r
	watched.Allows = func(op kmsg.ACLOperation, topic string) bool {
		if r.Allows != nil && !r.Allows(op, topic) {
			return false
		}
		rules, _ := s.table.concerning(s.client, &r, newest)
		mayHit := slices.ContainsFunc(rules, func(added *rule) bool {
			return (added.topic == "" || added.topic == topic) && (added.group == "" || group != nil && added.group == *group)
		})
		if mayHit {
			withheld.Store(true)
		}
		return !mayHit
	}
	amend(&watched, func(result *engine.Result) {
		if resp, ok := result.Response.(*kmsg.ShareFetchResponse); ok && withheld.Load() {
			hideDenials(resp)
		}
	})
	return &watched
}

// hideDenials takes out what the engine made of being kept from a topic. A real denial comes again at the next fetch.
func hideDenials(resp *kmsg.ShareFetchResponse) {
	denied := kerr.TopicAuthorizationFailed.Code
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			if p.ErrorCode == denied {
				p.ErrorCode, p.ErrorMessage = 0, nil
			}
			if p.AcknowledgeErrorCode == denied { // The rule came in the moment before they were applied.
				p.AcknowledgeErrorCode, p.AcknowledgeErrorMessage = kerr.RequestTimedOut.Code, nil
			}
		}
	}
}
