package embedded

// DescribeShareGroupOffsets, versions 0 and 1; AlterShareGroupOffsets and DeleteShareGroupOffsets, version 0.

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/share"
)

// maxListedShareOffsets bounds a reply, since a request can name one group many times.
const maxListedShareOffsets = 500_000

func (c *call) describeShareGroupOffsets(req *kmsg.DescribeShareGroupOffsetsRequest) (*kmsg.DescribeShareGroupOffsetsResponse, error) {
	resp := kmsg.NewPtrDescribeShareGroupOffsetsResponse()
	listed := 0
	for _, g := range req.Groups {
		described := kmsg.DescribeShareGroupOffsetsResponseGroup{GroupID: g.GroupID}
		topics := g.Topics
		if topics == nil && listed <= maxListedShareOffsets {
			topics = c.sharedTopics(g.GroupID)
		}
		for _, t := range topics {
			listed += len(t.Partitions)
		}
		if listed > maxListedShareOffsets {
			err := engine.Errorf(kerr.InvalidRequest, "one request describes at most %d partitions", maxListedShareOffsets)
			described.ErrorCode, described.ErrorMessage, topics = codeOf(err), messageOf(err), nil
		} else if !c.reserve(listed*listedPartitionBytes, true) {
			return nil, engine.ErrClosed
		}
		for _, t := range topics {
			topic, err := c.describeSharedTopic(g.GroupID, t)
			if err != nil {
				return nil, err
			}
			described.Topics = append(described.Topics, topic)
		}
		resp.Groups = append(resp.Groups, described)
	}
	return resp, nil
}

// sharedTopics names the partitions in which a group has state, in order.
func (e *Engine) sharedTopics(group string) (topics []kmsg.DescribeShareGroupOffsetsRequestGroupTopic) {
	for id, states := range byTopicID(e.shares.Partitions(group), topicOfState) {
		t := e.catalog.identified(id)
		if t == nil {
			continue
		}
		named := kmsg.DescribeShareGroupOffsetsRequestGroupTopic{Topic: t.Name}
		for _, state := range states {
			named.Partitions = append(named.Partitions, state.Place().Partition)
		}
		slices.Sort(named.Partitions)
		topics = append(topics, named)
	}
	slices.SortFunc(topics, func(a, b kmsg.DescribeShareGroupOffsetsRequestGroupTopic) int { return cmp.Compare(a.Topic, b.Topic) })
	return topics
}

func (c *call) describeSharedTopic(group string, asked kmsg.DescribeShareGroupOffsetsRequestGroupTopic) (kmsg.DescribeShareGroupOffsetsResponseGroupTopic, error) {
	described := kmsg.DescribeShareGroupOffsetsResponseGroupTopic{Topic: asked.Topic}
	t := c.catalog.named(asked.Topic)
	if t != nil {
		described.TopicID = t.ID
	}
	for _, index := range asked.Partitions {
		p := kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition{Partition: index, StartOffset: share.Unstarted, Lag: -1}
		if state := c.shares.Find(share.Key{Group: group, Place: share.Place{Topic: described.TopicID, Partition: index}}); state != nil {
			if err := c.awaitDurable(state.Log()); err != nil {
				return described, err
			}
			progress, err := state.Progress()
			p.StartOffset, p.Lag, p.ErrorCode, p.ErrorMessage = progress.Start, progress.Lag, codeOf(err), messageOf(err)
			if progress.Start != share.Unstarted {
				p.LeaderEpoch = c.leaderEpoch()
			}
		}
		described.Partitions = append(described.Partitions, p)
	}
	return described, nil
}

func (c *call) alterShareGroupOffsets(req *kmsg.AlterShareGroupOffsetsRequest) (*kmsg.AlterShareGroupOffsetsResponse, error) {
	resp := kmsg.NewPtrAlterShareGroupOffsetsResponse()
	c.shareAdminMu.Lock()
	defer c.shareAdminMu.Unlock()
	if err := c.groups.CheckIdleShareGroup(c.session.peer.Holder(), req.GroupID, true); err != nil {
		resp.ErrorCode, resp.ErrorMessage = codeOf(err), messageOf(err)
		return resp, nil
	}
	var pending sync.WaitGroup
	resp.Topics = make([]kmsg.AlterShareGroupOffsetsResponseTopic, len(req.Topics))
	for i, rt := range req.Topics {
		answers, t := &resp.Topics[i], c.catalog.named(rt.Topic)
		answers.Topic, answers.Partitions = rt.Topic, make([]kmsg.AlterShareGroupOffsetsResponseTopicPartition, len(rt.Partitions))
		if t != nil {
			answers.TopicID = t.ID
		}
		for j, rp := range rt.Partitions {
			pending.Add(1)
			done := func(err error) {
				answers.Partitions[j] = kmsg.AlterShareGroupOffsetsResponseTopicPartition{Partition: rp.Partition, ErrorCode: codeOf(err), ErrorMessage: messageOf(err)}
				pending.Done()
			}
			switch _, err := t.log(rp.Partition); {
			case err != nil:
				done(err)
			case rp.StartOffset < share.Unstarted:
				done(engine.Errorf(kerr.InvalidRequest, "start offset %d has no meaning", rp.StartOffset))
			default:
				c.shares.Reset(share.Key{Group: req.GroupID, Place: share.Place{Topic: t.ID, Partition: rp.Partition}}, rp.StartOffset, done)
			}
		}
	}
	pending.Wait()
	return resp, nil
}

func (c *call) deleteShareGroupOffsets(req *kmsg.DeleteShareGroupOffsetsRequest) (*kmsg.DeleteShareGroupOffsetsResponse, error) {
	resp := kmsg.NewPtrDeleteShareGroupOffsetsResponse()
	c.shareAdminMu.Lock()
	defer c.shareAdminMu.Unlock()
	err := c.groups.CheckIdleShareGroup(c.session.peer.Holder(), req.GroupID, false)
	if err == nil {
		var doomed []*share.Partition
		resp.Topics, doomed = c.findDeletedShares(req)
		err = c.shares.Delete(doomed)
	}
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage, resp.Topics = codeOf(err), messageOf(err), nil
	}
	return resp, nil
}

func (e *Engine) findDeletedShares(req *kmsg.DeleteShareGroupOffsetsRequest) (answers []kmsg.DeleteShareGroupOffsetsResponseTopic, doomed []*share.Partition) {
	states := maps.Collect(byTopicID(e.shares.Partitions(req.GroupID), topicOfState))
	for _, rt := range req.Topics {
		answer := kmsg.DeleteShareGroupOffsetsResponseTopic{Topic: rt.Topic}
		var err error
		switch t := e.catalog.named(rt.Topic); {
		case t == nil:
			err = kerr.UnknownTopicOrPartition
		case states[t.ID] == nil:
			err = engine.Errorf(kerr.UnknownTopicOrPartition, "the group has no offsets in this topic")
		default:
			answer.TopicID = t.ID
			doomed = append(doomed, states[t.ID]...)
			delete(states, t.ID)
		}
		answer.ErrorCode, answer.ErrorMessage = codeOf(err), messageOf(err)
		answers = append(answers, answer)
	}
	return answers, doomed
}
