package auditing

import (
	"hash/maphash"
	"iter"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
)

const (
	// After firstCommits that each moved a partition forwards within commitGap of the
	// last, a connection is taken for a consumer of it.
	firstCommits = 5
	commitGap    = 5 * time.Minute
	// maxPositions bounds what one connection's commits hold.
	maxPositions = 4096
)

// isAdminClient knows Java's admin client by its default id. It never consumes, and a
// console may keep its connection for many resets.
func isAdminClient(clientID string) bool { return strings.HasPrefix(clientID, "adminclient-") }

// position is a group's place in a partition. The topic has a name or an id.
type position struct {
	group, topic string
	id           api.TopicID
	partition    int32
}

// commits tells resets from progress among one connection's commits from outside a
// group. The protocol does not: a consumer that picks its own partitions commits just as
// a tool does, but all day long, and must not wait for the trail or fill it.
type commits struct {
	// streaks are by the hashes of positions, whose names may be part of a frame.
	streaks map[uint64]streak
}

type streak struct {
	offset int64
	count  int
	last   time.Time
}

var positionSeed = maphash.MakeSeed()

func (c *commits) isReset(offsets iter.Seq2[position, int64]) (reset bool) {
	now := time.Now()
	if c.streaks == nil || len(c.streaks) > maxPositions {
		c.streaks = map[uint64]streak{}
	}
	for at, offset := range offsets {
		key := maphash.Comparable(positionSeed, at)
		s := c.streaks[key]
		if offset < s.offset || now.Sub(s.last) > commitGap {
			s.count = 0
		}
		reset = reset || s.count < firstCommits
		if len(c.streaks) <= maxPositions {
			c.streaks[key] = streak{offset, min(s.count+1, firstCommits), now}
		}
	}
	return reset
}

func committedOffsets(req *kmsg.OffsetCommitRequest) iter.Seq2[position, int64] {
	return func(yield func(position, int64) bool) {
		for _, t := range req.Topics {
			for _, p := range t.Partitions {
				if !yield(position{req.Group, t.Topic, t.TopicID, p.Partition}, p.Offset) {
					return
				}
			}
		}
	}
}

func transactionalOffsets(req *kmsg.TxnOffsetCommitRequest) iter.Seq2[position, int64] {
	return func(yield func(position, int64) bool) {
		for _, t := range req.Topics {
			for _, p := range t.Partitions {
				if !yield(position{req.Group, t.Topic, t.TopicID, p.Partition}, p.Offset) {
					return
				}
			}
		}
	}
}

func (r *report) offsetCommit(req *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse) {
	var codes partitionCodes
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			codes.set(r.topicName(t.Topic, t.TopicID), p.Partition, p.ErrorCode)
		}
	}
	r.addResets("offsets.reset", req.Group, committedOffsets(req), &codes)
}

func (r *report) txnOffsetCommit(req *kmsg.TxnOffsetCommitRequest, resp *kmsg.TxnOffsetCommitResponse) {
	var codes partitionCodes
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			codes.set(r.topicName(t.Topic, t.TopicID), p.Partition, p.ErrorCode)
		}
	}
	r.addResets("offsets.stage", req.Group, transactionalOffsets(req), &codes)
}

func (r *report) addResets(action, group string, offsets iter.Seq2[position, int64], codes *partitionCodes) {
	var asked []partition
	for at, offset := range offsets {
		asked = append(asked, codes.of(r.topicName(at.topic, at.id), at.partition, offset))
	}
	r.addOffsets(action, group, "offsets", asked)
}

// addOffsets shows a tenant nothing about another's topic that an outsider stored in its group.
func (r *report) addOffsets(action, group, detail string, partitions []partition) {
	byTopic(partitions, func(topic, list string, o outcome) {
		r.addFor(r.tenantOfBoth(group, topic), action, "group", group, details{"topic": topic, detail: list}, o)
	})
}

func (r *report) offsetDelete(req *kmsg.OffsetDeleteRequest, resp *kmsg.OffsetDeleteResponse) {
	codes := partitionCodes{whole: resp.ErrorCode}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			codes.set(t.Topic, p.Partition, p.ErrorCode)
		}
	}
	var asked []partition
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			asked = append(asked, codes.of(t.Topic, p.Partition, ""))
		}
	}
	r.addOffsets("offsets.delete", req.Group, "partitions", asked)
}

func (r *report) deleteGroups(_ *kmsg.DeleteGroupsRequest, resp *kmsg.DeleteGroupsResponse) {
	for _, g := range resp.Groups {
		r.add("group.delete", "group", g.Group, nil, outcome{code: g.ErrorCode})
	}
}
