package group

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// request builds what a directive asks for. Unless arguments say otherwise, it
// is for group g, at the newest version, with the client's latest id and epoch.
// A partition is written t0, and an offset t0:5.
func (s *script) request(command string, c *client, a args) kmsg.Request {
	group, id, instance := a.text("group", "g"), s.memberID(c, a), a.optional("instance")
	epoch := int32(a.number("epoch", int(c.epoch)))
	groups := strings.Split(group, ",")
	ms := func(key string, fallback time.Duration) int32 { return int32(a.duration(key, fallback).Milliseconds()) }
	switch command {
	case "join":
		req := &kmsg.JoinGroupRequest{
			Group: group, MemberID: id, InstanceID: instance, ProtocolType: a.text("type", consumerProtocolType),
			SessionTimeoutMillis: ms("session", 10*time.Second), RebalanceTimeoutMillis: ms("rebalance", 30*time.Second),
		}
		for name := range strings.SplitSeq(a.text("protocols", "range"), ",") {
			req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: subscription(a)})
		}
		return req
	case "sync":
		req := &kmsg.SyncGroupRequest{
			Group: group, MemberID: id, InstanceID: instance, Generation: epoch,
			ProtocolType: new(a.text("type", consumerProtocolType)), Protocol: new(a.text("protocol", "range")),
		}
		for _, entry := range a.list("assign") {
			name, what, _ := strings.Cut(entry, ":")
			req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: s.idNamed(name), MemberAssignment: assignment(what, a)})
		}
		return req
	case "heartbeat":
		return &kmsg.HeartbeatRequest{Group: group, MemberID: id, InstanceID: instance, Generation: epoch}
	case "leave":
		return &kmsg.LeaveGroupRequest{Group: group, MemberID: id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: id, InstanceID: instance}}}
	case "consumer-join", "consumer-heartbeat":
		req := &kmsg.ConsumerGroupHeartbeatRequest{
			Group: group, MemberID: id, InstanceID: instance, MemberEpoch: epoch, RebalanceTimeoutMillis: ms("rebalance", -time.Millisecond),
			SubscribedTopicNames: a.list("topics"), SubscribedTopicRegex: a.optional("regex"), ServerAssignor: a.optional("assignor"), RackID: a.optional("rack"),
		}
		if command == "consumer-join" || a.has("owned") {
			req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		}
		for _, p := range parsePartitions(a.list("owned")) {
			req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: s.topicID(p.topic), Partitions: []int32{p.index}})
		}
		if command == "consumer-join" {
			req.MemberEpoch, req.RebalanceTimeoutMillis = 0, ms("rebalance", 30*time.Second)
			if !a.has("id") {
				req.MemberID = cmp.Or(id, c.name)
			}
			if !a.has("topics") && !a.has("regex") {
				req.SubscribedTopicNames = []string{"t"}
			}
		}
		return req
	case "commit":
		req := &kmsg.OffsetCommitRequest{Group: group, MemberID: id, InstanceID: instance, Generation: epoch, RetentionTimeMillis: int64(ms("retention", -time.Millisecond))}
		for _, p := range parsePartitions(a.list("offsets")) {
			req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: p.topic, TopicID: s.topicID(p.topic), Partitions: []kmsg.OffsetCommitRequestTopicPartition{
				{Partition: p.index, Offset: p.offset, LeaderEpoch: int32(a.number("leader-epoch", -1)), Metadata: a.optional("metadata")},
			}})
		}
		return req
	case "txn-commit":
		req := &kmsg.TxnOffsetCommitRequest{Group: group, MemberID: id, InstanceID: instance, Generation: epoch, ProducerID: int64(a.number("producer", 1))}
		for _, p := range parsePartitions(a.list("offsets")) {
			req.Topics = append(req.Topics, kmsg.TxnOffsetCommitRequestTopic{Topic: p.topic, TopicID: s.topicID(p.topic), Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{
				{Partition: p.index, Offset: p.offset, LeaderEpoch: -1},
			}})
		}
		return req
	case "fetch":
		req := &kmsg.OffsetFetchRequest{Group: group, RequireStable: a.has("stable")}
		asked := kmsg.OffsetFetchRequestGroup{Group: group, MemberID: orNull(id), MemberEpoch: epoch}
		for _, p := range parsePartitions(a.list("partitions")) {
			req.Topics = append(req.Topics, kmsg.OffsetFetchRequestTopic{Topic: p.topic, Partitions: []int32{p.index}})
			asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: p.topic, TopicID: s.topicID(p.topic), Partitions: []int32{p.index}})
		}
		req.Groups = append(req.Groups, asked)
		return req
	case "delete-offsets":
		req := &kmsg.OffsetDeleteRequest{Group: group}
		for _, p := range parsePartitions(a.list("partitions")) {
			req.Topics = append(req.Topics, kmsg.OffsetDeleteRequestTopic{Topic: p.topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: p.index}}})
		}
		return req
	case "list":
		return &kmsg.ListGroupsRequest{StatesFilter: a.list("states"), TypesFilter: a.list("types")}
	case "describe":
		return &kmsg.DescribeGroupsRequest{Groups: groups}
	case "consumer-describe":
		return &kmsg.ConsumerGroupDescribeRequest{Groups: groups}
	case "delete":
		return &kmsg.DeleteGroupsRequest{Groups: groups}
	}
	s.t.Fatalf("unknown directive %q", command)
	return nil
}

// topicID makes up an id for a topic that does not exist.
func (s *script) topicID(name string) (id [16]byte) {
	if t, ok := s.catalog[name]; ok {
		return t.ID
	}
	copy(id[:], name)
	s.topicNames[id] = name
	return id
}

type scriptPartition struct {
	topic  string
	index  int32
	offset int64
}

func parsePartitions(words []string) (partitions []scriptPartition) {
	for _, word := range words {
		name, offset, _ := strings.Cut(word, ":")
		topic := strings.TrimRight(name, "0123456789")
		partitions = append(partitions, scriptPartition{topic, int32(must(strconv.Atoi(name[len(topic):]))), int64(must(strconv.Atoi("0" + offset)))})
	}
	return partitions
}

// subscription is in the consumer protocol, unless metadata= gives raw bytes.
func subscription(a args) []byte {
	if a.has("metadata") {
		return []byte(a.text("metadata", ""))
	}
	sub := kmsg.ConsumerMemberMetadata{Version: 1, Topics: strings.Split(a.text("topics", "t"), ",")}
	for _, p := range parsePartitions(a.list("owned")) {
		sub.OwnedPartitions = append(sub.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: p.topic, Partitions: []int32{p.index}})
	}
	return sub.AppendTo(nil)
}

// assignment turns t0+t1 into the consumer protocol, and leaves a word raw.
func assignment(what string, a args) []byte {
	if !strings.ContainsAny(what, "0123456789") {
		return []byte(what)
	}
	assigned := kmsg.ConsumerMemberAssignment{UserData: []byte(a.text("user-data", ""))}
	for _, p := range parsePartitions(strings.Split(what, "+")) {
		assigned.Topics = append(assigned.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: p.topic, Partitions: []int32{p.index}})
	}
	return assigned.AppendTo(nil)
}

func showPartitions(topic string, indexes []int32) (words []string) {
	for _, index := range indexes {
		words = append(words, fmt.Sprint(topic, index))
	}
	return words
}

func showAssignment(raw []byte) string {
	var assigned kmsg.ConsumerMemberAssignment
	if assigned.ReadFrom(raw) != nil {
		return strconv.Quote(string(raw))
	}
	var words []string
	for _, t := range assigned.Topics {
		words = append(words, showPartitions(t.Topic, t.Partitions)...)
	}
	return fmt.Sprint(words)
}

func showDescribed(a kmsg.Assignment) (words []string) {
	for _, t := range a.TopicPartitions {
		words = append(words, showPartitions(t.Topic, t.Partitions)...)
	}
	return words
}

func outcome(code int16) string {
	if code == 0 {
		return "ok"
	}
	return kerr.TypedErrorForCode(code).Message
}

func (s *script) name(memberID string) string {
	// A classic member that has not been answered yet is known by its client id.
	prefix, _, _ := strings.Cut(memberID, "-")
	return cmp.Or(s.names[memberID], prefix)
}

func (s *script) render(resp kmsg.Response) string {
	var words []string
	say := func(format string, args ...any) { words = append(words, fmt.Sprintf(format, args...)) }
	failed := func(code int16) bool {
		if code != 0 {
			say("%s", outcome(code))
		}
		return code != 0
	}
	result := func(topic string, id [16]byte, index int32, what string) {
		say("%s%d=%s", cmp.Or(topic, s.topicNames[id]), index, what)
	}
	fetched := func(topic string, id [16]byte, p kmsg.OffsetFetchResponseTopicPartition) {
		if p.ErrorCode != 0 {
			result(topic, id, p.Partition, outcome(p.ErrorCode))
			return
		}
		result(topic, id, p.Partition, fmt.Sprint(p.Offset))
		if p.LeaderEpoch != -1 || *p.Metadata != "" {
			say("(leader-epoch=%d metadata=%q)", p.LeaderEpoch, *p.Metadata)
		}
	}
	switch r := resp.(type) {
	case *kmsg.JoinGroupResponse:
		if !failed(r.ErrorCode) {
			say("joined generation=%d protocol=%s leader=%s", r.Generation, *r.Protocol, s.name(r.LeaderID))
		}
		say("id=%s", s.name(r.MemberID))
		for _, m := range r.Members {
			if sub, ok := parseSubscription(m.ProtocolMetadata); ok {
				say("%s%v", s.name(m.MemberID), sub.Topics)
			} else {
				say("%s%q", s.name(m.MemberID), m.ProtocolMetadata)
			}
		}
		if r.SkipAssignment {
			say("skip-assignment")
		}
	case *kmsg.SyncGroupResponse:
		if !failed(r.ErrorCode) {
			say("assigned %s", showAssignment(r.MemberAssignment))
		}
	case *kmsg.HeartbeatResponse:
		say("%s", outcome(r.ErrorCode))
	case *kmsg.LeaveGroupResponse:
		if !failed(r.ErrorCode) && (len(r.Members) == 0 || !failed(r.Members[0].ErrorCode)) {
			say("left")
		}
	case *kmsg.ConsumerGroupHeartbeatResponse:
		if failed(r.ErrorCode) {
			say("(%s)", orEmpty(r.ErrorMessage))
			break
		}
		say("epoch=%d", r.MemberEpoch)
		if r.MemberEpoch > 0 && r.HeartbeatIntervalMillis != 5000 {
			say("interval=%v", engine.Millis(r.HeartbeatIntervalMillis))
		}
		if r.Assignment != nil {
			var assigned []string
			for _, t := range r.Assignment.Topics {
				assigned = append(assigned, showPartitions(s.topicNames[t.TopicID], t.Partitions)...)
			}
			say("assigned %v", assigned)
		}
	case *kmsg.OffsetCommitResponse:
		for _, t := range r.Topics {
			for _, p := range t.Partitions {
				result(t.Topic, t.TopicID, p.Partition, outcome(p.ErrorCode))
			}
		}
	case *kmsg.TxnOffsetCommitResponse:
		for _, t := range r.Topics {
			for _, p := range t.Partitions {
				result(t.Topic, t.TopicID, p.Partition, outcome(p.ErrorCode))
			}
		}
	case *kmsg.OffsetDeleteResponse:
		failed(r.ErrorCode)
		for _, t := range r.Topics {
			for _, p := range t.Partitions {
				result(t.Topic, [16]byte{}, p.Partition, outcome(p.ErrorCode))
			}
		}
	case *kmsg.OffsetFetchResponse:
		failed(r.ErrorCode)
		for _, t := range r.Topics {
			for _, p := range t.Partitions {
				fetched(t.Topic, [16]byte{}, p)
			}
		}
		for _, g := range r.Groups {
			failed(g.ErrorCode)
			for _, t := range g.Topics {
				for _, p := range t.Partitions {
					fetched(t.Topic, t.TopicID, kmsg.OffsetFetchResponseTopicPartition(p))
				}
			}
		}
	case *kmsg.ListGroupsResponse:
		failed(r.ErrorCode)
		for _, g := range r.Groups {
			say("%s(%s %s %q)", g.Group, g.GroupType, g.GroupState, g.ProtocolType)
		}
	case *kmsg.DescribeGroupsResponse:
		for _, g := range r.Groups {
			if !failed(g.ErrorCode) {
				say("%s type=%q protocol=%q", g.State, g.ProtocolType, g.Protocol)
			}
			for _, m := range g.Members {
				say("%s=%s", s.name(m.MemberID), showAssignment(m.MemberAssignment))
			}
		}
	case *kmsg.ConsumerGroupDescribeResponse:
		for _, g := range r.Groups {
			if !failed(g.ErrorCode) {
				say("%s epoch=%d target-epoch=%d assignor=%s", g.State, g.Epoch, g.AssignmentEpoch, g.AssignorName)
			}
			for _, m := range g.Members {
				say("\n  %s %s epoch=%d holds=%v target=%v", s.name(m.MemberID), [...]string{"classic", "consumer"}[m.MemberType],
					m.MemberEpoch, showDescribed(m.Assignment), showDescribed(m.TargetAssignment))
			}
		}
	case *kmsg.DeleteGroupsResponse:
		for _, g := range r.Groups {
			say("%s=%s", g.Group, outcome(g.ErrorCode))
		}
	}
	return cmp.Or(strings.ReplaceAll(strings.Join(words, " "), " \n", "\n"), "none")
}
