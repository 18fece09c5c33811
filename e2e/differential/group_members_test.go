//go:build interop

package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// groupMember is a client of a group, under either protocol, that remembers its
// id and epoch from one request to the next.
type groupMember struct {
	c *Conversation
	// conn is for the requests that may wait.
	conn     *Conn
	group    string
	id       string
	instance *string
	epoch    int32
	topics   []topic
	// protocols and owned go into a classic member's joins.
	protocols []string
	owned     []kmsg.ConsumerMemberMetadataOwnedPartition
	// assigned is what a KIP-848 member was last given.
	assigned []kmsg.ConsumerGroupHeartbeatRequestTopic
}

// groupPatience is a timeout that no conversation reaches.
const groupPatience = 300_000

func newGroupMember(c *Conversation, group string, topics ...topic) *groupMember {
	return &groupMember{c: c, conn: c.Dial(), group: c.Name(group), epoch: -1, topics: topics, protocols: []string{"range"}}
}

// outsider sends no member id and no epoch, as tools do.
func outsider(c *Conversation, group string) *groupMember {
	return &groupMember{c: c, conn: c.Conn, group: c.Name(group), epoch: -1}
}

func (m *groupMember) static(instance string) *groupMember {
	m.instance = &instance
	return m
}

// but returns a copy of the member with something changed.
func (m *groupMember) but(change func(*groupMember)) *groupMember {
	other := *m
	change(&other)
	return &other
}

// impostors are the member itself, and the ways to get its identity wrong.
func (m *groupMember) impostors() []*groupMember {
	return []*groupMember{
		m,
		m.but(func(m *groupMember) { m.epoch++ }),
		m.but(func(m *groupMember) { m.epoch-- }),
		m.but(func(m *groupMember) { m.epoch = -1 }),
		m.but(func(m *groupMember) { m.id = "stranger" }),
		m.but(func(m *groupMember) { m.id = "" }),
		m.but(func(m *groupMember) { m.instance = nil }),
		m.but(func(m *groupMember) { m.instance = new("stranger") }),
		m.but(func(m *groupMember) { m.id, m.instance, m.epoch = "", nil, -1 }),
		m.but(func(m *groupMember) { m.group = m.c.Name("missing") }),
	}
}

func (m *groupMember) topicNames() []string {
	names := []string{}
	for _, t := range m.topics {
		names = append(names, t.name)
	}
	return names
}

func (m *groupMember) joinRequest() *kmsg.JoinGroupRequest {
	req := &kmsg.JoinGroupRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, ProtocolType: "consumer",
		SessionTimeoutMillis: groupPatience, RebalanceTimeoutMillis: groupPatience,
	}
	subscription := kmsg.ConsumerMemberMetadata{Version: 1, Topics: m.topicNames(), OwnedPartitions: m.owned}
	for _, name := range m.protocols {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: subscription.AppendTo(nil)})
	}
	return req
}

// startJoin gets a member id first if the version asks for that, and returns a
// function that waits for the answer to the join itself.
func (m *groupMember) startJoin(version int16) func() *kmsg.JoinGroupResponse {
	if m.id == "" && version >= 4 && (m.instance == nil || version < 5) {
		resp := Ask(m.conn, version, m.joinRequest())
		if resp.ErrorCode != kerr.MemberIDRequired.Code {
			return func() *kmsg.JoinGroupResponse { return resp }
		}
		m.id = resp.MemberID
	}
	pending := Start(m.conn, version, m.joinRequest())
	return func() *kmsg.JoinGroupResponse {
		resp := pending.Wait()
		if resp.ErrorCode == 0 {
			m.id, m.epoch = resp.MemberID, resp.Generation
		}
		return resp
	}
}

func (m *groupMember) join() *kmsg.JoinGroupResponse { return m.startJoin(newest(kmsg.JoinGroup))() }

// syncRequest deals out the partitions of the member's first topic, one each.
func (m *groupMember) syncRequest(to ...*groupMember) *kmsg.SyncGroupRequest {
	req := &kmsg.SyncGroupRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.epoch, ProtocolType: new("consumer"), Protocol: new("range"),
	}
	for i, each := range to {
		assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: m.topics[0].name, Partitions: []int32{int32(i)}}}}
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: each.id, MemberAssignment: assignment.AppendTo(nil)})
	}
	return req
}

// sync takes on the assignment, as a cooperative client does.
func (m *groupMember) sync(to ...*groupMember) {
	var assignment kmsg.ConsumerMemberAssignment
	if assignment.ReadFrom(Ask(m.conn, newest(kmsg.SyncGroup), m.syncRequest(to...)).MemberAssignment) != nil {
		return
	}
	m.owned = nil
	for _, t := range assignment.Topics {
		m.owned = append(m.owned, kmsg.ConsumerMemberMetadataOwnedPartition(t))
	}
}

func (m *groupMember) heartbeat(version int16) int16 {
	return Ask(m.c.Conn, version, &kmsg.HeartbeatRequest{Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.epoch}).ErrorCode
}

func (m *groupMember) leave(version int16) {
	Ask(m.c.Conn, version, &kmsg.LeaveGroupRequest{
		Group: m.group, MemberID: m.id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: m.instance, Reason: new("done")}},
	})
}

// awaitState returns once a request that is still waiting has had its effect.
func (m *groupMember) awaitState(state string, members int) {
	PeekUntil(m.c.Conn, 5, &kmsg.DescribeGroupsRequest{Groups: []string{m.group}}, func(resp *kmsg.DescribeGroupsResponse) bool {
		return resp.Groups[0].State == state && len(resp.Groups[0].Members) == members
	})
}

// formClassicGroup brings members into a stable group, which the first leads.
func formClassicGroup(members ...*groupMember) {
	for n, newcomer := range members {
		waits := []func() *kmsg.JoinGroupResponse{newcomer.startJoin(newest(kmsg.JoinGroup))}
		if n > 0 {
			newcomer.awaitState("PreparingRebalance", n+1)
		}
		for _, m := range members[:n] {
			waits = append(waits, m.startJoin(newest(kmsg.JoinGroup)))
		}
		for _, wait := range waits {
			wait()
		}
	}
	members[0].sync(members...)
	for _, m := range members[1:] {
		m.sync()
	}
}

// consumerRequest is a KIP-848 heartbeat that says nothing new.
func (m *groupMember) consumerRequest() *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{Group: m.group, MemberID: m.id, InstanceID: m.instance, MemberEpoch: m.epoch, RebalanceTimeoutMillis: -1}
}

// fullRequest is a KIP-848 heartbeat that says everything. It asks for the range
// assignor, whose result is fixed by the members' ids.
func (m *groupMember) fullRequest() *kmsg.ConsumerGroupHeartbeatRequest {
	req := m.consumerRequest()
	req.RebalanceTimeoutMillis, req.ServerAssignor, req.SubscribedTopicNames = groupPatience, new("range"), m.topicNames()
	req.Topics = append([]kmsg.ConsumerGroupHeartbeatRequestTopic{}, m.assigned...)
	return req
}

func (m *groupMember) consumerJoinRequest(id string) *kmsg.ConsumerGroupHeartbeatRequest {
	m.id, m.epoch, m.assigned = id, 0, nil
	return m.fullRequest()
}

func (m *groupMember) consumerSend(version int16, req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	return m.absorb(Ask(m.c.Conn, version, req))
}

func (m *groupMember) absorb(resp *kmsg.ConsumerGroupHeartbeatResponse) *kmsg.ConsumerGroupHeartbeatResponse {
	if resp.ErrorCode == 0 {
		m.id, m.epoch = *resp.MemberID, resp.MemberEpoch
	}
	if resp.Assignment != nil {
		m.assigned = nil
		for _, t := range resp.Assignment.Topics {
			m.assigned = append(m.assigned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: t.TopicID, Partitions: t.Partitions})
		}
	}
	return resp
}

func (m *groupMember) consumerJoin(id string) { m.consumerSend(1, m.consumerJoinRequest(id)) }
func (m *groupMember) consumerHeartbeat()     { m.consumerSend(1, m.fullRequest()) }

func (m *groupMember) consumerLeave(epoch int32) {
	req := m.consumerRequest()
	req.MemberEpoch = epoch
	m.consumerSend(1, req)
}

// describe asks for the group through both APIs.
func (m *groupMember) describe() {
	Ask(m.c.Conn, newest(kmsg.DescribeGroups), &kmsg.DescribeGroupsRequest{Groups: []string{m.group}})
	Ask(m.c.Conn, newest(kmsg.ConsumerGroupDescribe), &kmsg.ConsumerGroupDescribeRequest{Groups: []string{m.group}})
}

// configureGroup sets name=value pairs, and turns off the pause between
// assignments, which would make answers depend on timing.
func configureGroup(c *Conversation, group string, configs ...string) {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: c.Name(group)}
	for _, config := range append(configs, "consumer.assignment.interval.ms=0") {
		name, value := splitConfig(config)
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: value})
	}
	resp := Peek(c.Conn, 1, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}})
	if code := resp.Resources[0].ErrorCode; code != 0 {
		c.Fatalf("configure group %s: error code %d", group, code)
	}
}

// introduce puts topics in the transcript one by one, so that the ordinals of
// their ids do not depend on the order in which a server lists them.
func introduce(c *Conversation, topics ...topic) {
	for _, t := range topics {
		Ask(c.Conn, newest(kmsg.Metadata), metadataRequest(t.name))
	}
}

// partitionsOf is part of a request about offsets.
type partitionsOf struct {
	topic
	indexes []int32
}

func (t topic) partitions(indexes ...int32) partitionsOf { return partitionsOf{t, indexes} }

func (m *groupMember) commitRequest(topics ...partitionsOf) *kmsg.OffsetCommitRequest {
	req := &kmsg.OffsetCommitRequest{Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.epoch, RetentionTimeMillis: -1}
	for _, t := range topics {
		entry := kmsg.OffsetCommitRequestTopic{Topic: t.name, TopicID: t.id}
		for _, index := range t.indexes {
			entry.Partitions = append(entry.Partitions, kmsg.OffsetCommitRequestTopicPartition{
				Partition: index, Offset: m.c.Rand.Int64N(100) - 2, LeaderEpoch: m.c.Rand.Int32N(5) - 2, Metadata: oneOf(m.c, nil, new(""), new("note")),
			})
		}
		req.Topics = append(req.Topics, entry)
	}
	return req
}

func (m *groupMember) commit(version int16, topics ...partitionsOf) {
	Ask(m.c.Conn, version, m.commitRequest(topics...))
}

// offsetFetchRequest asks for all offsets if it is given no topics.
func (m *groupMember) offsetFetchRequest(topics ...partitionsOf) *kmsg.OffsetFetchRequest {
	req := &kmsg.OffsetFetchRequest{Group: m.group, RequireStable: true}
	group := kmsg.OffsetFetchRequestGroup{Group: m.group, MemberEpoch: m.epoch}
	if m.id != "" || m.epoch >= 0 {
		group.MemberID = new(m.id)
	}
	for _, t := range topics {
		req.Topics = append(req.Topics, kmsg.OffsetFetchRequestTopic{Topic: t.name, Partitions: t.indexes})
		group.Topics = append(group.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: t.name, TopicID: t.id, Partitions: t.indexes})
	}
	req.Groups = append(req.Groups, group)
	return req
}

func (m *groupMember) fetchOffsets(version int16, topics ...partitionsOf) {
	Ask(m.c.Conn, version, m.offsetFetchRequest(topics...))
}

func (m *groupMember) deleteOffsets(topics ...partitionsOf) {
	req := &kmsg.OffsetDeleteRequest{Group: m.group}
	for _, t := range topics {
		entry := kmsg.OffsetDeleteRequestTopic{Topic: t.name}
		for _, index := range t.indexes {
			entry.Partitions = append(entry.Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: index})
		}
		req.Topics = append(req.Topics, entry)
	}
	Ask(m.c.Conn, 0, req)
}

// probe sends a few random requests that leave the group's members as they are.
func probe(c *Conversation, members []*groupMember, topics ...topic) {
	for range 3 {
		m := oneOf(c, members...)
		m = oneOf(c, m, oneOf(c, m.impostors()...))
		some := oneOf(c, topics...).partitions(slices.Compact([]int32{c.Rand.Int32N(3), c.Rand.Int32N(7)})...)
		switch c.Rand.IntN(8) {
		case 0, 1:
			m.heartbeat(anyVersion(c, kmsg.Heartbeat, 0))
		case 2, 3, 4:
			m.commit(anyVersion(c, kmsg.OffsetCommit, oneOf[int16](c, 0, 9)), some)
		case 5:
			m.fetchOffsets(anyVersion(c, kmsg.OffsetFetch, oneOf[int16](c, 2, 9)), oneOf(c, nil, []partitionsOf{some})...)
		case 6:
			m.deleteOffsets(some)
		default:
			m.describe()
		}
	}
}
