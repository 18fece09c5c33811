//go:build interop

package differential

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestConsumerGroupHeartbeat(t *testing.T) {
	compareVersions(t, kmsg.ConsumerGroupHeartbeat, func(c *Conversation, version int16) {
		events := createTopic(c, "events", 4)
		configureGroup(c, "group", "consumer.heartbeat.interval.ms=7000")
		a, b := newGroupMember(c, "group", events), newGroupMember(c, "group", events)
		send := func(m *groupMember, req *kmsg.ConsumerGroupHeartbeatRequest) { m.consumerSend(version, req) }
		send(a, a.consumerJoinRequest("a"))
		send(a, a.consumerRequest())
		send(b, b.consumerJoinRequest("b"))
		a.describe()

		// b gets nothing until a stops reporting what it was told to give up.
		stubborn := a.fullRequest()
		send(a, a.consumerRequest())
		send(a, a.consumerRequest())
		send(a, stubborn)
		send(b, b.consumerRequest())
		a.describe()
		lost := a.fullRequest()
		send(a, a.fullRequest())
		send(b, b.consumerRequest())
		a.describe()

		// The previous epoch passes only with a report of nothing foreign.
		send(a, lost)
		send(a, stubborn)
		lost.Topics = nil
		send(a, lost)
		for _, m := range a.impostors()[:3] {
			send(m, m.fullRequest())
		}
		for _, m := range a.impostors()[4:] {
			send(m, m.fullRequest())
		}
		send(a, a.consumerJoinRequest("a"))

		change := b.consumerRequest()
		change.RackID, change.SubscribedTopicNames = new("rack"), []string{}
		send(b, change)
		b.describe()
		b.consumerLeave(-1)
		b.consumerLeave(-1)
		send(a, a.consumerRequest())
		a.consumerLeave(-1)
		a.describe()
		send(a, a.consumerJoinRequest(""))
	})
}

func TestInvalidConsumerGroupHeartbeats(t *testing.T) {
	type request = kmsg.ConsumerGroupHeartbeatRequest
	compareVersions(t, kmsg.ConsumerGroupHeartbeat, func(c *Conversation, version int16) {
		m := newGroupMember(c, "group", createTopic(c, "events", 1))
		for _, spoil := range []func(*request){
			func(r *request) { r.Group = "" },
			func(r *request) { r.Group = " " },
			func(r *request) { r.InstanceID = new("") },
			func(r *request) { r.RackID = new(" \t") },
			func(r *request) { r.RebalanceTimeoutMillis = -1 },
			func(r *request) { r.Topics = nil },
			func(r *request) { r.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{{TopicID: m.topics[0].id}} },
			func(r *request) { r.SubscribedTopicNames = nil },
			func(r *request) { r.SubscribedTopicNames, r.SubscribedTopicRegex = nil, new("[") },
			func(r *request) { r.SubscribedTopicNames, r.SubscribedTopicRegex = nil, new("(?=ahead)") },
			func(r *request) { r.ServerAssignor = new("sticky") },
			func(r *request) { r.ServerAssignor = new("") },
			func(r *request) { r.MemberEpoch = 1 },
			func(r *request) { r.MemberEpoch, r.MemberID = 1, "" },
			func(r *request) { r.MemberEpoch = -1 },
			func(r *request) { r.MemberEpoch, r.MemberID = -1, "" },
			func(r *request) { r.MemberEpoch = -2 },
			func(r *request) { r.MemberEpoch, r.MemberID, r.InstanceID = -2, "", new("instance") },
			func(r *request) { r.MemberEpoch = -3 },
		} {
			req := m.consumerJoinRequest("m")
			spoil(req)
			Ask(c.Conn, version, req)
		}
		m.describe()
	})
}

func TestStaticConsumerGroupMembers(t *testing.T) {
	compare(t, func(c *Conversation) {
		events := createTopic(c, "events", 2)
		configureGroup(c, "group")
		a, b := newGroupMember(c, "group", events).static("a"), newGroupMember(c, "group", events).static("b")
		a.consumerJoin("a")
		b.consumerJoin("b")
		for _, m := range []*groupMember{a, a, b} {
			m.consumerHeartbeat()
		}
		successor := *b
		successor.consumerJoin("b2")
		fenced := *b
		b.consumerLeave(-2)
		b.describe()
		fenced.consumerHeartbeat()
		fenced.commit(9, events.partitions(1))
		successor.consumerJoin("b2")
		successor.but(func(m *groupMember) { m.epoch = 1 }).commit(9, events.partitions(1))
		fenced.consumerHeartbeat()
		fenced.consumerLeave(-1)
		a.consumerHeartbeat()
		a.describe()
		successor.consumerLeave(-1)
		a.consumerHeartbeat()
		// Tools remove a static member with the classic request.
		a.but(func(m *groupMember) { m.id = "" }).leave(5)
		a.describe()
	})
}

func TestConsumerGroupsFollowTopics(t *testing.T) {
	compare(t, func(c *Conversation) {
		configureGroup(c, "group")
		m := newGroupMember(c, "group", topic{name: c.Name("events")})
		heartbeatTwice := func() {
			m.consumerHeartbeat()
			m.consumerHeartbeat()
			m.describe()
		}
		m.consumerJoin("m")
		events := createTopic(c, "events", 2)
		heartbeatTwice()
		Peek(c.Conn, 3, &kmsg.CreatePartitionsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: events.name, Count: 3}}})
		heartbeatTwice()
		deleteTopic(c, events)
		m.describe()
		heartbeatTwice()
		createTopic(c, "events", 1)
		heartbeatTwice()
	})
}

// Which member gets which partition is arbitrary in Kafka; how many is not.
func TestUniformAssignor(t *testing.T) {
	compare(t, func(c *Conversation) {
		topics := []topic{createTopic(c, "events", 7), createTopic(c, "other", 4)}
		configureGroup(c, "group")
		join := func(id string, topics ...topic) {
			req := newGroupMember(c, "group", topics...).consumerJoinRequest(id)
			req.ServerAssignor = nil
			Peek(c.Conn, 1, req)
			group := Peek(c.Conn, 1, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{req.Group}}).Groups[0]
			var sizes []int
			for _, m := range group.Members {
				size := 0
				for _, t := range m.TargetAssignment.TopicPartitions {
					size += len(t.Partitions)
				}
				sizes = append(sizes, size)
			}
			slices.Sort(sizes)
			c.Note("%s at epoch %d gives %v", group.AssignorName, group.AssignmentEpoch, sizes)
		}
		join("a", topics...)
		join("b", topics...)
		join("c", topics...)
		join("d", topics[1])
		join("e", topics[0])

		m := newGroupMember(c, "lone", topics[0])
		configureGroup(c, "lone")
		m.consumerJoin("m")
		change := m.consumerRequest()
		change.ServerAssignor = new("uniform")
		m.consumerSend(1, change)
		m.describe()
	})
}

// Kafka matches a regex in the background, so only where the group ends up is compared.
func TestRegexSubscriptions(t *testing.T) {
	compare(t, func(c *Conversation) {
		for _, name := range []string{"log", "logs", "blog", "logbook"} {
			introduce(c, createTopic(c, name, 1))
		}
		configureGroup(c, "group")
		m := newGroupMember(c, "group")
		req := m.consumerJoinRequest("m")
		req.SubscribedTopicNames, req.SubscribedTopicRegex = nil, new(regexp.QuoteMeta(c.Name(""))+"(log|lo.s)")
		req.ServerAssignor = nil
		m.absorb(Peek(c.Conn, 1, req))
		req.MemberEpoch = m.epoch
		m.absorb(Until(c.Conn, 1, req, func(resp *kmsg.ConsumerGroupHeartbeatResponse) bool {
			return resp.Assignment != nil && len(resp.Assignment.Topics) > 0
		}))
		m.describe()
		for _, regex := range []string{"*", ""} {
			req := m.consumerRequest()
			req.SubscribedTopicRegex = &regex
			m.consumerSend(1, req)
			m.describe()
		}
	})
}

func TestGroupMigration(t *testing.T) {
	compare(t, func(c *Conversation) {
		events := createTopic(c, "events", 3)
		configureGroup(c, "group")
		a, b, n := newGroupMember(c, "group", events).static("a"), newGroupMember(c, "group", events).static("b"), newGroupMember(c, "group", events).static("a2")
		formClassicGroup(a, b)
		n.consumerJoin("n")
		for range 3 {
			for _, m := range []*groupMember{a, b} {
				if m.heartbeat(4) != 0 {
					m.sync()
					m.join()
					m.sync()
				}
			}
			n.consumerHeartbeat()
			n.describe()
		}
		for _, m := range append(a.impostors(), n) {
			m.heartbeat(4)
			m.sync()
			m.commit(8, events.partitions(0))
			m.fetchOffsets(9)
		}
		for _, spoil := range []func(*kmsg.JoinGroupRequest){
			func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" },
			func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Name = "other" },
			func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Metadata = []byte{0} },
			func(r *kmsg.JoinGroupRequest) { r.MemberID = "stranger" },
			func(r *kmsg.JoinGroupRequest) { r.InstanceID = new("stranger") },
			func(r *kmsg.JoinGroupRequest) { r.MemberID, r.InstanceID = "", nil },
		} {
			req := a.joinRequest()
			spoil(req)
			Ask(c.Conn, 9, req)
		}
		b.leave(5)
		n.consumerLeave(-1)
		a.describe()
		a.heartbeat(4)
		a.join()
		a.sync(a)

		// A lone static member changes protocol, both ways.
		a.consumerJoin("a")
		a.describe()
		a.consumerLeave(-2)
		a.id = ""
		a.join()
		a.sync()
		a.describe()
	})
}

func TestGroupsThatCannotMigrate(t *testing.T) {
	compare(t, func(c *Conversation) {
		events := createTopic(c, "events", 1)
		userData := kmsg.ConsumerMemberAssignment{UserData: []byte("custom")}
		for i, classic := range []struct {
			protocolType         string
			metadata, assignment []byte
		}{
			{protocolType: "connect"},
			{protocolType: "consumer", metadata: []byte{0}},
			{protocolType: "consumer", assignment: []byte{0, 0, 1}},
			{protocolType: "consumer", assignment: userData.AppendTo(nil)},
		} {
			m := newGroupMember(c, fmt.Sprint("group", i), events)
			req := m.joinRequest()
			req.ProtocolType = classic.protocolType
			if classic.metadata != nil {
				req.Protocols[0].Metadata = classic.metadata
			}
			joined := Ask(c.Conn, 3, req)
			m.id, m.epoch = joined.MemberID, joined.Generation
			sync := m.syncRequest(m)
			sync.GroupAssignment[0].MemberAssignment = classic.assignment
			Ask(c.Conn, 3, sync)
			newcomer := *m
			newcomer.consumerHeartbeat()
			newcomer.consumerJoin("new")
			m.describe()

			// Once empty, it changes protocol freely.
			m.leave(5)
			newcomer.consumerJoin("new")
			newcomer.consumerLeave(-1)
			m.id = ""
			m.join()
			m.describe()
		}
	})
}

// TestRandomConsumerGroups lets members of both protocols come, go and
// heartbeat, well or badly. One KIP-848 member stays, so no join ever waits.
func TestRandomConsumerGroups(t *testing.T) {
	t.Parallel()
	for run := range 8 {
		t.Run(fmt.Sprint(run), func(t *testing.T) {
			compare(t, func(c *Conversation) {
				topics := []topic{createTopic(c, "events", 4), createTopic(c, "other", 3), missingTopic(c)}
				introduce(c, topics...)
				configureGroup(c, "group", "consumer.session.timeout.ms=60000")
				anchor := newGroupMember(c, "group", topics[0])
				anchor.consumerJoin("anchor")
				modern := []*groupMember{anchor, newGroupMember(c, "group", topics[0]), newGroupMember(c, "group", topics[0]).static("x")}
				classic := []*groupMember{newGroupMember(c, "group", topics[0]), newGroupMember(c, "group", topics[0]).static("y")}
				for step := range 100 {
					if run%2 == 1 && c.Rand.IntN(3) == 0 {
						stepClassicInConsumerGroup(c, oneOf(c, classic...))
					} else {
						stepConsumer(c, oneOf(c, modern...), anchor, step, topics)
					}
					if c.Rand.IntN(3) == 0 {
						probe(c, slices.Concat(modern, classic[:run%2*2]), topics...)
					}
				}
				anchor.describe()
			})
		})
	}
}

func stepConsumer(c *Conversation, m, anchor *groupMember, step int, topics []topic) {
	version := anyVersion(c, kmsg.ConsumerGroupHeartbeat, 0)
	switch n := c.Rand.IntN(12); {
	case m.epoch < 0:
		m.consumerSend(version, m.consumerJoinRequest(fmt.Sprint("member", step)))
	case n == 0 && m != anchor:
		m.consumerLeave(oneOf[int32](c, -1, -2))
	case n == 1:
		m.consumerSend(version, m.but(func(*groupMember) {}).consumerJoinRequest(m.id))
	case n == 2:
		// Never none: Kafka misassigns when a member joins with no topics.
		m.topics = oneOf(c, topics, topics[:1], topics[1:], topics[2:])
		m.consumerSend(version, m.fullRequest())
	case n == 3:
		// The answer is lost.
		Ask(c.Conn, version, m.fullRequest())
	case n < 7:
		m.consumerSend(version, m.consumerRequest())
	default:
		m.consumerSend(version, m.fullRequest())
	}
}

func stepClassicInConsumerGroup(c *Conversation, m *groupMember) {
	switch n := c.Rand.IntN(8); {
	case n == 0:
		m.leave(anyVersion(c, kmsg.LeaveGroup, 0))
		m.id, m.owned = "", nil
	case n < 5:
		// An id of the client's choosing keeps the range assignor's order fixed.
		if m.instance == nil {
			m.id = "classic"
		}
		m.startJoin(anyVersion(c, kmsg.JoinGroup, 5))()
	default:
		m.sync()
	}
}
