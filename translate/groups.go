package translate

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/nativewire"
)

func aboutGroup(name string) string { return "group '" + name + "'" }

func groupNotFound(name string) error {
	return failBare(nativewire.CodeGroupNotFound, "Consumer group '%s' not found", name)
}

func (s *Session) listGroups() (*nativewire.Groups, error) {
	listed, err := call(&s.caller, &kmsg.ListGroupsRequest{}, func(resp *kmsg.ListGroupsResponse) error {
		return kafkaError(resp.ErrorCode, nil, "groups")
	})
	if err != nil {
		return nil, err
	}
	resp := &nativewire.Groups{}
	for _, g := range listed.Groups {
		resp.Groups = append(resp.Groups, g.Group)
	}
	slices.Sort(resp.Groups)
	return resp, nil
}

func (s *Session) describeGroup(req *nativewire.DescribeGroup) (nativewire.Response, error) {
	if err := checkGroup(nativewire.CodeInvalidGroupID, req.ConsumerGroup); err != nil {
		return nil, err
	}
	offsets, err := s.stored(req.ConsumerGroup, nil, false)
	if err != nil {
		return nil, err
	}
	if len(offsets) == 0 {
		if all, err := s.listGroups(); err != nil || !slices.Contains(all.Groups, req.ConsumerGroup) {
			return nil, cmp.Or(err, groupNotFound(req.ConsumerGroup))
		}
	}
	resp := &nativewire.GroupDescription{ConsumerGroup: req.ConsumerGroup, Offsets: map[string]map[uint32]uint64{}}
	for p, offset := range offsets {
		if resp.Offsets[p.Topic] == nil {
			resp.Offsets[p.Topic] = map[uint32]uint64{}
		}
		resp.Offsets[p.Topic][p.Partition] = uint64(offset)
	}
	return resp, nil
}

func (s *Session) deleteGroup(req *nativewire.DeleteGroup) (nativewire.Response, error) {
	if err := checkGroup(nativewire.CodeInvalidGroupID, req.ConsumerGroup); err != nil {
		return nil, err
	}
	_, err := call(&s.caller, &kmsg.DeleteGroupsRequest{Groups: []string{req.ConsumerGroup}}, func(resp *kmsg.DeleteGroupsResponse) error {
		for _, g := range resp.Groups {
			return kafkaError(g.ErrorCode, nil, aboutGroup(req.ConsumerGroup))
		}
		return engine.ErrUnanswered
	})
	if is(err, kerr.GroupIDNotFound) {
		err = groupNotFound(req.ConsumerGroup)
	}
	return &nativewire.GroupDeleted{}, err
}

// groupHeartbeat always makes a full KIP-848 heartbeat, to which the coordinator
// always gives the whole assignment. So a lost response needs no recovery.
func (s *Session) groupHeartbeat(req *nativewire.GroupHeartbeat) (nativewire.Response, error) {
	err := cmp.Or(checkGroup(nativewire.CodeInvalidGroupID, req.Group), checkName(nativewire.CodeInvalidRequest, "member id", req.Member.MemberID))
	for _, topic := range req.Topics {
		err = cmp.Or(err, checkTopic(topic))
	}
	if err != nil {
		return nil, err
	}
	kreq := &kmsg.ConsumerGroupHeartbeatRequest{
		Group: req.Group, MemberID: req.Member.MemberID, MemberEpoch: req.Member.MemberEpoch,
		RebalanceTimeoutMillis: clamp32(req.RebalanceTimeoutMs),
		SubscribedTopicNames:   append([]string{}, req.Topics...),
		Topics:                 []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	for _, owned := range req.Owned {
		topic := kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: owned.TopicID}
		for _, p := range owned.Partitions {
			topic.Partitions = append(topic.Partitions, clamp32(p))
		}
		kreq.Topics = append(kreq.Topics, topic)
	}
	beat, err := call(&s.caller, kreq, func(resp *kmsg.ConsumerGroupHeartbeatResponse) error {
		return kafkaError(resp.ErrorCode, resp.ErrorMessage, aboutGroup(req.Group))
	})
	if err != nil {
		return nil, err
	}
	resp := &nativewire.GroupAssigned{MemberEpoch: beat.MemberEpoch, HeartbeatIntervalMs: uint32(max(beat.HeartbeatIntervalMillis, 0))}
	if beat.Assignment != nil {
		resp.Assigned.Valid = true
		resp.Assigned.Value, err = s.nameAssignment(req.Topics, req.Owned, beat.Assignment.Topics)
	}
	return resp, err
}

// nameAssignment adds topic names, and leaves out topics that no longer exist.
func (s *Session) nameAssignment(subscribed []string, known []nativewire.Assignment, assignment []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic) ([]nativewire.Assignment, error) {
	names := map[nativewire.TopicID]string{}
	for _, a := range known {
		names[a.TopicID] = a.Topic
	}
	if slices.ContainsFunc(assignment, func(t kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic) bool { return names[t.TopicID] == "" }) {
		topics, err := s.topicsByName(subscribed)
		if err != nil {
			return nil, err
		}
		for name, t := range topics {
			names[t.TopicID] = name
		}
	}
	var assigned []nativewire.Assignment
	for _, t := range assignment {
		a := nativewire.Assignment{Topic: names[t.TopicID], TopicID: t.TopicID}
		for _, p := range t.Partitions {
			a.Partitions = append(a.Partitions, uint32(p))
		}
		if a.Topic != "" && len(a.Partitions) > 0 {
			assigned = append(assigned, a)
		}
	}
	return assigned, nil
}
