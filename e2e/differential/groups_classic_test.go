//go:build interop

package differential

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestJoinGroup(t *testing.T) {
	compareVersions(t, kmsg.JoinGroup, func(c *Conversation, version int16) {
		events := createTopic(c, "events", 2)
		a, b := newGroupMember(c, "group", events), newGroupMember(c, "group", events)
		refusals := func() {
			for _, spoil := range []func(*kmsg.JoinGroupRequest){
				func(r *kmsg.JoinGroupRequest) { r.Group = "" },
				func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 5999 },
				func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 1_800_001 },
				func(r *kmsg.JoinGroupRequest) { r.MemberID = "stranger" },
				func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "" },
				func(r *kmsg.JoinGroupRequest) { r.Protocols = nil },
			} {
				req := a.joinRequest()
				spoil(req)
				Ask(c.Conn, version, req)
			}
			a.describe()
		}
		refusals()
		a.protocols = []string{"sticky", "range"}
		a.startJoin(version)()
		a.startJoin(version)() // Unchanged, while the assignment is awaited.
		refusals()
		Ask(c.Conn, version, b.but(func(m *groupMember) { m.protocols = []string{"other"} }).joinRequest())
		otherType := b.joinRequest()
		otherType.ProtocolType = "connect"
		Ask(c.Conn, version, otherType)

		waitB := b.startJoin(version)
		b.awaitState("PreparingRebalance", 2)
		a.startJoin(version)()
		waitB()
		a.sync(a, b)
		b.startJoin(version)() // An unchanged follower of a stable group.
		waitA := a.startJoin(version)
		a.awaitState("PreparingRebalance", 2)
		b.topics = nil
		b.startJoin(version)()
		waitA()
		a.describe()
	})
}

func TestJoinGroupWithOpaqueProtocols(t *testing.T) {
	compare(t, func(c *Conversation) {
		for i, protocols := range [][]kmsg.JoinGroupRequestProtocol{
			{{Name: "v0", Metadata: []byte{0xff, 0}}},
			{{Name: ""}},
		} {
			m := newGroupMember(c, fmt.Sprint("group", i)).static("only")
			req := m.joinRequest()
			req.ProtocolType, req.Protocols = "sr", protocols
			joined := Ask(c.Conn, 5, req)
			Ask(c.Conn, 4, &kmsg.SyncGroupRequest{
				Group: m.group, MemberID: joined.MemberID, Generation: joined.Generation,
				GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: []byte("{}")}},
			})
			m.describe()
			m.deleteOffsets()
		}
	})
}

func TestStaticClassicMembers(t *testing.T) {
	compareFrom(t, kmsg.JoinGroup, 5, func(c *Conversation, version int16) {
		events := createTopic(c, "events", 2)
		a, b := newGroupMember(c, "group", events).static("a"), newGroupMember(c, "group", events).static("b")
		a.protocols = []string{"range", "sticky"}
		b.protocols = a.protocols
		formClassicGroup(a, b)
		for _, m := range []*groupMember{b, a} {
			fenced := *m
			m.id = ""
			m.startJoin(version)()
			m.sync()
			fenced.heartbeat(newest(kmsg.Heartbeat))
			fenced.startJoin(version)()
			fenced.sync()
			fenced.commit(newest(kmsg.OffsetCommit), events.partitions(0))
			fenced.leave(newest(kmsg.LeaveGroup))
			m.describe()
		}
		// One that changes the group's protocol starts a rebalance, and its
		// successor fences the join that waits.
		b.id, b.protocols = "", []string{"sticky"}
		waitFirst := b.startJoin(version)
		b.awaitState("PreparingRebalance", 2)
		successor := b.but(func(m *groupMember) { m.conn = c.Dial() })
		waitSecond := successor.startJoin(version)
		waitFirst()
		a.startJoin(version)()
		waitSecond()

		// An id that was given to a dynamic member is of no use to a static one.
		invited := Ask(c.Conn, version, a.but(func(m *groupMember) { m.id, m.instance = "", nil }).joinRequest())
		a.but(func(m *groupMember) { m.id, m.instance = invited.MemberID, new("c") }).startJoin(version)()
	})
}

func TestSyncGroup(t *testing.T) {
	compareVersions(t, kmsg.SyncGroup, func(c *Conversation, version int16) {
		events := createTopic(c, "events", 2)
		a, b := newGroupMember(c, "group", events).static("a"), newGroupMember(c, "group", events)
		formClassicGroup(a, b)
		for _, m := range append(a.impostors(), a.but(func(m *groupMember) { m.group = "" })) {
			Ask(c.Conn, version, m.syncRequest(b, a))
		}
		for _, names := range [][2]*string{{nil, nil}, {new("consumer"), nil}, {new("connect"), new("range")}, {new("consumer"), new("other")}} {
			req := b.syncRequest()
			req.ProtocolType, req.Protocol = names[0], names[1]
			Ask(c.Conn, version, req)
		}
		waitA := a.startJoin(9)
		a.awaitState("PreparingRebalance", 2)
		Ask(c.Conn, version, b.syncRequest())
		b.join()
		waitA()
		// The follower waits for the leader, who leaves it out and names a stranger.
		follower := Start(b.conn, version, b.syncRequest())
		Ask(a.conn, version, a.syncRequest(&groupMember{id: "stranger"}, a))
		follower.Wait()
		a.describe()
	})
}

// inEachClassicState visits a group of a static leader and a dynamic follower
// while it is stable, gathers joins, awaits its assignment and is empty.
func inEachClassicState(c *Conversation, events topic, visit func(leader, follower *groupMember)) {
	a, b := newGroupMember(c, "group", events).static("a"), newGroupMember(c, "group", events)
	formClassicGroup(a, b)
	visit(a, b)
	waitA := a.startJoin(9)
	a.awaitState("PreparingRebalance", 2)
	visit(a, b)
	b.join()
	waitA()
	visit(a, b)
	a.leave(5)
	b.leave(5)
	visit(a, b)
}

func TestHeartbeat(t *testing.T) {
	compareVersions(t, kmsg.Heartbeat, func(c *Conversation, version int16) {
		inEachClassicState(c, createTopic(c, "events", 2), func(a, b *groupMember) {
			for _, m := range append(a.impostors(), b, b.but(func(m *groupMember) { m.group = "" })) {
				m.heartbeat(version)
			}
		})
	})
}

func TestLeaveGroup(t *testing.T) {
	compareVersions(t, kmsg.LeaveGroup, func(c *Conversation, version int16) {
		events := createTopic(c, "events", 3)
		a, b, d := newGroupMember(c, "group", events), newGroupMember(c, "group", events).static("b"), newGroupMember(c, "group", events)
		formClassicGroup(a, b, d)
		a.but(func(m *groupMember) { m.group = "" }).leave(version)
		a.but(func(m *groupMember) { m.group = c.Name("missing") }).leave(version)
		a.but(func(m *groupMember) { m.id = "" }).leave(version)
		b.but(func(m *groupMember) { m.id = "stranger" }).leave(version)
		Ask(c.Conn, version, &kmsg.LeaveGroupRequest{Group: a.group})
		a.describe()

		// An id that was only given out may leave too, which starts a rebalance.
		invited := Ask(c.Conn, 9, a.but(func(m *groupMember) { m.id = "" }).joinRequest())
		a.but(func(m *groupMember) { m.id = invited.MemberID }).leave(version)
		a.describe()
		Ask(c.Conn, version, &kmsg.LeaveGroupRequest{Group: a.group, MemberID: b.id, Members: []kmsg.LeaveGroupRequestMember{
			{InstanceID: b.instance}, {InstanceID: b.instance}, {MemberID: a.id, InstanceID: new("stranger")}, {},
		}})
		d.leave(version)
		d.leave(version)
		a.join()
		a.leave(version)
		a.describe()
	})
}

func TestClassicTimeouts(t *testing.T) {
	compare(t, func(c *Conversation) {
		events := createTopic(c, "events", 2)
		hasty := func(m *groupMember) *kmsg.JoinGroupRequest {
			req := m.joinRequest()
			req.SessionTimeoutMillis, req.RebalanceTimeoutMillis = 6000, 3000
			return req
		}
		silent, unsynced, absent := outsider(c, "silent"), outsider(c, "unsynced"), outsider(c, "absent")
		for _, m := range []*groupMember{silent, unsynced, absent} {
			m.protocols = []string{"range"}
			m.topics = []topic{events}
			joined := Ask(c.Conn, 3, hasty(m))
			m.id, m.epoch = joined.MemberID, joined.Generation
			if m != unsynced {
				m.sync(m)
			}
		}
		Ask(c.Conn, 3, hasty(absent.but(func(m *groupMember) { m.id = "" })))
		for _, m := range []*groupMember{silent, unsynced, absent} {
			m.awaitState("Empty", 0)
			m.heartbeat(4)
			m.id = ""
			m.join()
		}
	})
}

// TestRandomClassicGroups changes a group's members again and again, and probes
// it in every phase of each rebalance. The leader stays, since Kafka's choice
// of the next one is arbitrary.
func TestRandomClassicGroups(t *testing.T) {
	t.Parallel()
	for run := range 6 {
		t.Run(fmt.Sprint(run), func(t *testing.T) {
			compare(t, func(c *Conversation) {
				topics := []topic{createTopic(c, "events", 6), createTopic(c, "other", 2), missingTopic(c)}
				introduce(c, topics...)
				leader := newGroupMember(c, "group", topics[0]).static("leader")
				formClassicGroup(leader)
				members := []*groupMember{leader}
				for round := range 12 {
					waits := map[*groupMember]func() *kmsg.JoinGroupResponse{}
					join := func(m *groupMember) {
						lowest := int16(0)
						if m.instance != nil {
							lowest = 5
						}
						waits[m] = m.startJoin(anyVersion(c, kmsg.JoinGroup, lowest))
					}
					var newcomer []*groupMember
					switch i := c.Rand.IntN(len(members)); {
					case len(members) == 1 || len(members) < 5 && c.Rand.IntN(3) == 0:
						m := newGroupMember(c, "group", topics[0])
						m.instance = oneOf(c, nil, new(fmt.Sprint("instance", round)))
						newcomer = append(newcomer, m)
						join(m)
					case i == 0:
						leader.topics = topics[:1+c.Rand.IntN(2)]
						join(leader)
					default:
						members[i].leave(anyVersion(c, kmsg.LeaveGroup, 0))
						members = slices.Delete(members, i, i+1)
					}
					leader.awaitState("PreparingRebalance", len(members)+len(newcomer))
					probe(c, members, topics...)
					for _, m := range members {
						if waits[m] == nil {
							join(m)
						}
					}
					members = append(members, newcomer...)
					for _, m := range members {
						waits[m]()
					}
					probe(c, members, topics...)
					leader.sync(members...)
					for _, m := range members[1:] {
						Ask(m.conn, anyVersion(c, kmsg.SyncGroup, 0), m.syncRequest())
					}
					if m := oneOf(c, members...); m.instance != nil {
						m.id = ""
						join(m)
						waits[m]()
					}
					probe(c, members, topics...)
				}
			})
		})
	}
}
