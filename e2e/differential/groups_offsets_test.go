//go:build interop

package differential

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestOffsetCommit(t *testing.T) {
	compareVersions(t, kmsg.OffsetCommit, func(c *Conversation, version int16) {
		events, other, missing := createTopic(c, "events", 3), createTopic(c, "other", 1), missingTopic(c)
		introduce(c, events, other)
		tool := outsider(c, "manual")
		tool.commit(version)
		tool.commit(version, missing.partitions(0), events.partitions(3, -1), other.partitions())
		tool.describe()
		tool.commit(version, events.partitions(0, 1, 1), other.partitions(0), events.partitions(2))
		tool.commit(version, events.partitions(0, 7), missing.partitions(), other.partitions(0), events.partitions(1), topic{}.partitions(0))
		tool.fetchOffsets(9)
		for _, metadata := range []string{strings.Repeat("é", 4096), strings.Repeat("x", 4097), strings.Repeat("😀", 2049)} {
			req := tool.commitRequest(events.partitions(0, 1))
			req.Topics[0].Partitions[0].Metadata = &metadata
			Ask(c.Conn, version, req)
		}
		tool.fetchOffsets(9)
		tool.but(func(m *groupMember) { m.id, m.epoch = "stranger", -5 }).commit(version, events.partitions(0))
		tool.but(func(m *groupMember) { m.epoch = 0 }).commit(version, events.partitions(0))

		inEachClassicState(c, events, func(a, b *groupMember) {
			for _, m := range append(a.impostors(), b) {
				m.commit(version, events.partitions(0), missing.partitions(0))
			}
			a.fetchOffsets(9)
		})

		configureGroup(c, "modern")
		x, y := newGroupMember(c, "modern", events), newGroupMember(c, "modern", events)
		x.consumerJoin("x")
		y.consumerJoin("y")
		for _, next := range []*groupMember{x, x, y} {
			next.consumerHeartbeat()
			for _, m := range append(x.impostors(), y.impostors()[2]) {
				m.commit(version, events.partitions(0))
				m.commit(version, events.partitions(1, 2))
			}
			x.fetchOffsets(9)
		}
	})
}

func TestOffsetFetch(t *testing.T) {
	compareVersions(t, kmsg.OffsetFetch, func(c *Conversation, version int16) {
		events, other, missing := createTopic(c, "events", 3), createTopic(c, "other", 1), missingTopic(c)
		introduce(c, events, other)
		tool := outsider(c, "manual")
		fetchEveryWay := func() {
			tool.fetchOffsets(version, events.partitions(0, 1, 1, 2, 9, -1), missing.partitions(0), other.partitions(), other.partitions(0))
			tool.fetchOffsets(version, topic{}.partitions(0))
			tool.fetchOffsets(version)
			req := tool.offsetFetchRequest()
			req.RequireStable, req.Topics, req.Groups[0].Topics = false, []kmsg.OffsetFetchRequestTopic{}, []kmsg.OffsetFetchRequestGroupTopic{}
			req.Groups = append(req.Groups, tool.offsetFetchRequest().Groups[0], kmsg.OffsetFetchRequestGroup{Group: c.Name("missing")})
			Ask(c.Conn, version, req)
		}
		fetchEveryWay()
		tool.commit(9, events.partitions(0, 1), other.partitions(0))
		fetchEveryWay()
		deleteTopic(c, events)
		fetchEveryWay()
		events = createTopic(c, "events", 3)
		fetchEveryWay()

		x := newGroupMember(c, "modern", events)
		x.consumerJoin("x")
		x.commit(9, events.partitions(0))
		for _, m := range x.impostors() {
			m.fetchOffsets(version, events.partitions(0), missing.partitions(0))
		}
	})
}

// Old consumers that assign partitions themselves commit under the empty group id.
func TestOffsetsOfTheEmptyGroupID(t *testing.T) {
	servers.Compare(t, func(c *Conversation) {
		events := createTopic(c, "events", 1)
		tool := outsider(c, "").but(func(m *groupMember) { m.group = "" })
		tool.commit(9, events.partitions(0))
		tool.fetchOffsets(9, events.partitions(0))
		tool.describe()
		tool.deleteOffsets(events.partitions(0))
		Ask(c.Conn, 2, &kmsg.DeleteGroupsRequest{Groups: []string{""}})
		tool.describe()
	})
}

func TestOffsetDelete(t *testing.T) {
	compare(t, func(c *Conversation) {
		events, other, missing := createTopic(c, "events", 3), createTopic(c, "other", 2), missingTopic(c)
		deleteSome := func(m *groupMember) {
			m.commit(9, events.partitions(0, 1), other.partitions(0, 1))
			m.deleteOffsets(events.partitions(0, 2, 5), other.partitions(1), missing.partitions(0))
			m.deleteOffsets(events.partitions())
			m.fetchOffsets(9)
		}
		outsider(c, "missing").deleteOffsets(events.partitions(0), missing.partitions(0))
		deleteSome(outsider(c, "manual"))
		inEachClassicState(c, events, func(a, _ *groupMember) { deleteSome(a) })
		x := newGroupMember(c, "modern", events)
		x.consumerJoin("x")
		deleteSome(x)
		x.consumerLeave(-1)
		deleteSome(x)
	})
}

// groupsOfEveryKind makes groups in many states, each with an offset if it takes
// one, and returns their ids and one that does not exist.
func groupsOfEveryKind(c *Conversation) []string {
	events := createTopic(c, "events", 2)
	ids := []string{c.Name("missing")}
	member := func(group string) *groupMember {
		ids = append(ids, c.Name(group))
		outsider(c, group).commit(9, events.partitions(0))
		return newGroupMember(c, group, events)
	}
	member("manual")
	formClassicGroup(member("stable").static("instance"))
	member("completing").join()
	emptied := member("emptied")
	emptied.join()
	emptied.leave(5)
	preparing, leaver := member("preparing"), newGroupMember(c, "preparing", events)
	formClassicGroup(preparing, leaver)
	leaver.leave(5)

	modern := member("modern").static("instance")
	req := modern.consumerJoinRequest("m")
	req.RackID = new("rack")
	modern.consumerSend(1, req)
	vacated := member("vacated")
	vacated.consumerJoin("m")
	vacated.consumerLeave(-1)
	for _, group := range []string{"reconciling", "assigning"} {
		configureGroup(c, group)
		member(group).consumerJoin("first")
		second := newGroupMember(c, group, events)
		second.consumerJoin("second")
		if group == "assigning" {
			second.consumerLeave(-1)
		}
	}
	return ids
}

func TestListGroups(t *testing.T) {
	compareVersions(t, kmsg.ListGroups, func(c *Conversation, version int16) {
		groupsOfEveryKind(c)
		for _, states := range [][]string{nil, {"Stable"}, {" EMPTY ", "assigning", "PreparingRebalance"}, {"Dead"}, {""}} {
			for _, types := range [][]string{nil, {"Classic"}, {"CONSUMER", "share"}, {" classic"}} {
				Ask(c.Conn, version, &kmsg.ListGroupsRequest{StatesFilter: states, TypesFilter: types})
			}
		}
	})
}

func TestDescribeGroups(t *testing.T) {
	compareVersions(t, kmsg.DescribeGroups, func(c *Conversation, version int16) {
		ids := groupsOfEveryKind(c)
		Ask(c.Conn, version, &kmsg.DescribeGroupsRequest{})
		Ask(c.Conn, version, &kmsg.DescribeGroupsRequest{Groups: ids})
		Ask(c.Conn, version, &kmsg.DescribeGroupsRequest{Groups: append(ids, ids[2]), IncludeAuthorizedOperations: true})
	})
}

func TestConsumerGroupDescribe(t *testing.T) {
	compareVersions(t, kmsg.ConsumerGroupDescribe, func(c *Conversation, version int16) {
		ids := groupsOfEveryKind(c)
		Ask(c.Conn, version, &kmsg.ConsumerGroupDescribeRequest{})
		Ask(c.Conn, version, &kmsg.ConsumerGroupDescribeRequest{Groups: ids})
		Ask(c.Conn, version, &kmsg.ConsumerGroupDescribeRequest{Groups: append(ids, "", c.Name("modern")), IncludeAuthorizedOperations: true})
	})
}

func TestDeleteGroups(t *testing.T) {
	compareVersions(t, kmsg.DeleteGroups, func(c *Conversation, version int16) {
		ids := groupsOfEveryKind(c)
		Ask(c.Conn, version, &kmsg.DeleteGroupsRequest{})
		for range 2 {
			resp := Ask(c.Conn, version, &kmsg.DeleteGroupsRequest{Groups: append(ids, ids[1])})
			for _, g := range resp.Groups {
				if g.Group == ids[0] {
					c.Note("a missing group has a message: %v", g.ErrorMessage != nil)
				}
			}
		}
		Ask(c.Conn, 5, &kmsg.ListGroupsRequest{})
		for _, id := range ids {
			Ask(c.Conn, 7, &kmsg.OffsetFetchRequest{Group: id})
		}
	})
}

func TestTxnOffsetCommitOfMembers(t *testing.T) {
	compareEachAlone(t, kmsg.TxnOffsetCommit, 0, func(c *Conversation, version int16) {
		producer, events := veteran(c, "producer"), createTopic(c, "events", 2)
		commitAs := func(m *groupMember) {
			producer.addOffsets(3, m.group)
			req := producer.offsetsRequest(m.group, c.Rand.Int64N(100), events.at(c.Rand.Int32N(2)))
			req.MemberID, req.InstanceID, req.Generation = m.id, m.instance, m.epoch
			Ask(c.Conn, version, req)
		}
		commitAsImpostors := func(m, _ *groupMember) {
			for _, impostor := range append(m.impostors(), outsider(c, "").but(func(o *groupMember) { o.group, o.epoch = m.group, -2 })) {
				commitAs(impostor)
			}
			// A plain commit that comes later wins, and a deletion takes pending offsets too.
			m.commit(9, events.partitions(0))
			m.deleteOffsets(events.partitions(1))
			m.fetchOffsets(9, events.partitions(0, 1))
			producer.end(endTxnV1, true)
			stableAndUnstableOffsets(c, m.group, events, 0, 1)
		}
		inEachClassicState(c, events, commitAsImpostors)

		configureGroup(c, "modern")
		x, y := newGroupMember(c, "modern", events), newGroupMember(c, "modern", events)
		x.consumerJoin("x")
		y.consumerJoin("y")
		for range 2 {
			x.consumerHeartbeat()
			commitAsImpostors(x, y)
		}
	})
}
