package guard

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
	"github.com/sluice/sluice/gateway/acl"
)

// Both requests here reach the engine even if no topic is left, since each one moves
// its share session to the next epoch.

// refusesNullGroup stops a request that the rule's right to the group had no name for.
func (c check) refusesNullGroup(group *string) bool {
	if group == nil {
		c.answer(c.row.Refuse(c.request.Body, api.Refusal{Code: kerr.InvalidRequest.Code, Message: new("the group id is null")}))
	}
	return group == nil
}

func (c check) shareAcknowledge(req *kmsg.ShareAcknowledgeRequest) {
	if !c.refusesNullGroup(req.GroupID) {
		passReadable(c, func(resp *kmsg.ShareAcknowledgeResponse) int16 { return resp.ErrorCode })
	}
}

// shareFetch lets a refused topic join the session, without its acknowledgements: a client
// names a partition only once, and expects its records when the right has been granted. The
// engine asks Allows about each partition of the session before it acquires any record.
func (c check) shareFetch(req *kmsg.ShareFetchRequest) {
	if c.refusesNullGroup(req.GroupID) {
		return
	}
	joining := map[api.TopicID]bool{}
	s := c.split(func(name api.Name) int16 {
		code := c.named(read, name)
		if code != 0 && c.mayBecomeReadable(name.ID) {
			joining[name.ID] = true
		}
		return code
	})
	rest := s.Rest.(*kmsg.ShareFetchRequest)
	for _, t := range req.Topics {
		if joining[t.TopicID] {
			rest.Topics = append(rest.Topics, api.WithoutAcknowledgements(t))
		}
	}
	passAndAmendByID(c, rest, func(resp *kmsg.ShareFetchResponse) {
		if !c.rights.Super() {
			c.withholdAcquired(resp)
		}
		s.AddRefusals(resp)
	})
}

// mayBecomeReadable is false for the gateway's own topics and for other tenants'.
func (c check) mayBecomeReadable(id api.TopicID) bool {
	name, known := c.session.guard.names.Name(id)
	return !known || !acl.Reserved(name) && c.rights.Tenant().Holds(name)
}

// withholdAcquired takes out the records that the user lost the right to just after the engine
// had asked. They return to the group when their locks expire. Another tenant's topic, which
// an outsider has put in the session, is left out altogether.
func (c check) withholdAcquired(resp *kmsg.ShareFetchResponse) {
	resp.Topics = slices.DeleteFunc(resp.Topics, func(t kmsg.ShareFetchResponseTopic) bool { return c.foreignTopic(t.TopicID) })
	for _, t := range resp.Topics {
		if !slices.ContainsFunc(t.Partitions, func(p kmsg.ShareFetchResponseTopicPartition) bool { return len(p.Records) > 0 }) {
			continue
		}
		code := c.topicOrID(read, "", t.TopicID)
		if name, _ := c.topicName(t.TopicID); code == 0 && !c.allowsUnscreened(read, name) {
			code = kerr.TopicAuthorizationFailed.Code
		}
		if code == 0 {
			continue
		}
		for i, p := range t.Partitions {
			refused := api.RefusedShareFetchPartition(p.Partition, refusal(code))
			refused.AcknowledgeErrorCode, refused.AcknowledgeErrorMessage = p.AcknowledgeErrorCode, p.AcknowledgeErrorMessage
			t.Partitions[i] = refused
		}
	}
}
