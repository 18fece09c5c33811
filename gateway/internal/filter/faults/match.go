package faults

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
)

// matches reports whether a request has the rule's names, and can show its effect. A
// request that cannot must not count as a hit.
func (c *call) matches(r *rule) bool {
	switch {
	case r.group != "" && !c.names(api.Group, r.group):
	case r.topic != "" && !c.names(api.Topic, r.topic) && !c.implies(r.topic):
	case r.Rebalance && !c.table.canRebalance(c.request.Body):
	case r.code != 0 && !canCarry(c.request.Body, r.code):
	default:
		return true
	}
	return false
}

// is reports whether a name in a message is the wanted one, which is of that kind.
func (s *session) is(name api.Name, kind kmsg.ACLResourceType, wanted string) bool {
	if name.Kind != kind {
		return false
	}
	if name.Text != nil && *name.Text != "" {
		return *name.Text == wanted
	}
	topic, _ := s.topicName(name.ID)
	return topic == wanted
}

func (c *call) names(kind kmsg.ACLResourceType, wanted string) (found bool) {
	api.For(c.request.Body).RequestNames(c.request.Body, func(name api.Name) {
		found = found || c.is(name, kind, wanted)
	})
	return found
}

// implies reports whether a request is about a topic that it need not name.
func (c *call) implies(topic string) bool {
	switch req := c.request.Body.(type) {
	case *kmsg.MetadataRequest:
		return asksForAll(req)
	case *kmsg.ShareFetchRequest:
		for p := range c.shared {
			if name, _ := c.topicName(p.topic); name == topic {
				return true
			}
		}
	}
	return false
}

func asksForAll(req *kmsg.MetadataRequest) bool {
	return req.Topics == nil || req.Version == 0 && len(req.Topics) == 0
}

// canCarry reports whether the reply has a place for the error. One that has a code only
// for each thing that was named has none if nothing was.
func canCarry(body kmsg.Request, code int16) bool {
	if req, ok := body.(*kmsg.MetadataRequest); ok && asksForAll(req) || topLevel(body, code) != nil {
		return true
	}
	row := api.For(body)
	return !bytes.Equal(row.Refuse(body, api.Refusal{Code: code}).AppendTo(nil), row.Refuse(body, api.Refusal{}).AppendTo(nil))
}

type sharedPartition struct {
	topic     api.TopicID
	partition int32
}

// sharedPartitions are those of a connection's share session, whose requests name only what has changed.
type sharedPartitions map[sharedPartition]bool

func (s *sharedPartitions) note(req *kmsg.ShareFetchRequest) {
	if *s == nil || req.ShareSessionEpoch == 0 {
		*s = sharedPartitions{}
	}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			if len(*s) < maxRemembered {
				(*s)[sharedPartition{t.TopicID, p.Partition}] = true
			}
		}
	}
	for _, t := range req.ForgottenTopicsData {
		for _, partition := range t.Partitions {
			delete(*s, sharedPartition{t.TopicID, partition})
		}
	}
}
