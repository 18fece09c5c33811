package group

// The "consumer" protocol type is the only one whose bytes are looked into: to
// learn which offsets are in use, and to serve classic members of KIP-848 groups.

import (
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	consumerProtocolType = "consumer"
	// latestConsumerProtocol is the newest version of subscriptions and assignments.
	latestConsumerProtocol = 3
)

// protocolVersion reads the version that starts a subscription or an assignment.
func protocolVersion(data []byte) (version int16, ok bool) {
	if len(data) < 2 {
		return 0, false
	}
	version = int16(binary.BigEndian.Uint16(data))
	return min(version, latestConsumerProtocol), version >= 0
}

func parseSubscription(metadata []byte) (sub kmsg.ConsumerMemberMetadata, ok bool) {
	if _, ok := protocolVersion(metadata); !ok {
		return sub, false
	}
	err := sub.ReadFrom(metadata)
	return sub, err == nil
}

func (s *machine) noteSubscription(g *group) {
	topics := g.readSubscription()
	s.charge(g, subscriptionSize(topics)-subscriptionSize(g.subscription))
	g.subscription = topics
}

// readSubscription returns the topics that a classic group's members consume,
// or nil if that cannot be told. It reads every subscription as version 0,
// whose fields all later versions start with.
func (g *group) readSubscription() map[string]bool {
	if g.protocolType != consumerProtocolType {
		return nil
	}
	topics := map[string]bool{}
	for _, m := range g.members {
		metadata := m.metadata(g.protocol)
		if len(metadata) < 2 {
			return nil
		}
		sub, ok := parseSubscription(slices.Concat([]byte{0, 0}, metadata[2:]))
		if !ok {
			return nil
		}
		for _, topic := range sub.Topics {
			topics[topic] = true
		}
	}
	return topics
}

// consumes reports whether the group's members may be reading a topic.
func (g *group) consumes(topic string) bool {
	switch {
	case g.isConsumer:
		return g.subscribers[topic] > 0
	case g.subscription != nil:
		return g.subscription[topic]
	}
	return g.protocolType == consumerProtocolType
}

// encodeAssignment writes sorted partitions for the sender of a subscription.
func (s *machine) encodeAssignment(subscription []byte, partitions []partition) []byte {
	var a kmsg.ConsumerMemberAssignment
	a.Version, _ = protocolVersion(subscription)
	for id, indexes := range byTopic(partitions) {
		if t, ok := s.topics.ByID(id); ok {
			a.Topics = append(a.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: t.Name, Partitions: indexes})
		}
	}
	return a.AppendTo(nil)
}

// appendNamed appends partitions of a topic given by name, if it exists.
func (s *machine) appendNamed(to []partition, topic string, indexes []int32) []partition {
	if t, ok := s.topics.ByName(topic); ok {
		return appendPartitions(to, t.ID, indexes)
	}
	return to
}
