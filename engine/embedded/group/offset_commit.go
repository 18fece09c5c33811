package group

// OffsetCommit, versions 2 to 10, and TxnOffsetCommit, versions 0 to 6.

import (
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
)

// committer is the sender of either kind of commit.
type committer struct {
	group, memberID string
	instanceID      *string
	generation      int32
	// producer is noProducer unless the commit is transactional.
	producer int64
	// knowsEpochs says that the request's version has the errors of KIP-848.
	knowsEpochs bool
}

func (c committer) transactional() bool { return c.producer != noProducer }

func (s *machine) offsetCommit(req *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	expiresAt := int64(noExpiry)
	if req.Version <= 4 && req.RetentionTimeMillis != -1 {
		expiresAt = max(s.now.UnixMilli()+min(req.RetentionTimeMillis, 1<<62), 0)
	}
	var list offsetList
	for _, t := range req.Topics {
		list.addTopic(s.topics, t.Topic, t.TopicID, api.ByID(req))
		for _, p := range t.Partitions {
			list.add(p.Partition, s.newOffset(p.Offset, p.LeaderEpoch, p.Metadata, expiresAt))
		}
	}
	s.commit(committer{req.Group, req.MemberID, req.InstanceID, req.Generation, noProducer, req.Version >= 9}, &list)
	resp := new(kmsg.OffsetCommitResponse)
	for _, t := range list.inReplyOrder() {
		topic := kmsg.OffsetCommitResponseTopic{Topic: t.Name, TopicID: t.ID}
		for _, e := range t.entries {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: e.index, ErrorCode: code(e.err)})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (s *machine) txnOffsetCommit(req *kmsg.TxnOffsetCommitRequest) *kmsg.TxnOffsetCommitResponse {
	var list offsetList
	for _, t := range req.Topics {
		list.addTopic(s.topics, t.Topic, t.TopicID, api.ByID(req))
		for _, p := range t.Partitions {
			list.add(p.Partition, s.newOffset(p.Offset, p.LeaderEpoch, p.Metadata, noExpiry))
		}
	}
	switch {
	case req.Group == "":
		list.refuse(kerr.InvalidGroupID)
	case req.ProducerID < 0:
		list.refuse(kerr.InvalidProducerIDMapping)
	default:
		s.commit(committer{req.Group, req.MemberID, req.InstanceID, req.Generation, req.ProducerID, req.Version >= 6}, &list)
	}
	resp := new(kmsg.TxnOffsetCommitResponse)
	for _, t := range list.inReplyOrder() {
		topic := kmsg.TxnOffsetCommitResponseTopic{Topic: t.Name, TopicID: t.ID}
		for _, e := range t.entries {
			topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{Partition: e.index, ErrorCode: code(e.err)})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (s *machine) newOffset(at int64, leaderEpoch int32, metadata *string, expiresAt int64) *offset {
	s.sequence++
	return &offset{
		offset: at, leaderEpoch: leaderEpoch, metadata: s.share(orEmpty(metadata)),
		committedAt: s.now.UnixMilli(), expiresAt: expiresAt, sequence: s.sequence,
	}
}

// commit writes the list's offsets, or marks each with why not.
func (s *machine) commit(c committer, list *offsetList) {
	if len(list.known) == 0 {
		return
	}
	g, behind, err := s.checkCommitter(c)
	if err != nil {
		list.refuse(err)
		return
	}
	growth := 0
	for p, e := range list.all() {
		if s.metadataTooLong(*e.offset.metadata) {
			e.err = kerr.OffsetMetadataTooLarge
			continue
		}
		if behind != nil && !behind.heldSince(p, c.generation) {
			list.refuse(c.wrongEpoch(behind))
			return
		}
		key := offsetKey{g.id, p, c.producer}
		growth += key.size(e.offset) - key.size(g.offset(p, c.producer))
	}
	// A transaction needs room for a second copy, but one that only moves
	// offsets forward must be able to go on at the limit.
	exempt := c.transactional() && s.onlyAdvances(g, list)
	if !exempt && s.checkRoom(g.id, growth) != nil {
		list.refuse(kerr.InvalidCommitOffsetSize)
		return
	}
	for p, e := range list.all() {
		if e.err == nil {
			s.write(offsetKey{g.id, p, c.producer}, e.offset)
		}
	}
}

// onlyAdvances reports whether each entry is the first that is pending for an
// offset that exists, and no larger than that one.
func (s *machine) onlyAdvances(g *group, list *offsetList) bool {
	for p, e := range list.all() {
		if e.err != nil {
			continue
		}
		current := g.offsets[p]
		if current == nil || len(g.pending[p]) > 0 || len(*e.offset.metadata) > len(*current.metadata) {
			return false
		}
	}
	return true
}

// metadataTooLong counts as Java does, so that the same strings pass.
func (s *machine) metadataTooLong(metadata string) bool {
	if len(metadata) <= min(s.config.MaxOffsetMetadata, maxString) {
		return false
	}
	units := 0
	for _, r := range metadata {
		units += utf16.RuneLen(r)
	}
	return units > s.config.MaxOffsetMetadata || tooLong(&metadata)
}

// checkCommitter finds the group, or makes it for a sender that is no member.
// It returns the member too if its epoch is behind: such a one may still commit
// the partitions that it has held since that epoch (KIP-1251).
func (s *machine) checkCommitter(c committer) (g *group, behind *member, err *kerr.Error) {
	g = s.groups[c.group]
	switch {
	case g != nil && g.isShare:
		return nil, nil, kerr.GroupIDNotFound
	case g != nil:
	case c.generation >= 0 && c.knowsEpochs:
		return nil, nil, kerr.GroupIDNotFound
	case c.generation >= 0:
		return nil, nil, kerr.IllegalGeneration
	case tooLong(&c.group):
		return nil, nil, kerr.InvalidGroupID
	case s.checkRoomForGroup(c.group) != nil:
		return nil, nil, kerr.InvalidCommitOffsetSize
	default:
		g = s.addGroup(c.group)
	}
	switch {
	case c.generation < 0 && g.isEmpty():
		return g, nil, nil
	case c.transactional() && c.memberID == "" && c.instanceID == nil && (c.generation == -1 || c.generation < 0 && !g.isConsumer):
		// Producers from before KIP-447 do not say whose offsets they send.
		return g, nil, nil
	case !g.isConsumer:
		return g, nil, s.checkClassicCommitter(g, c)
	}
	m := g.members[c.memberID]
	switch {
	case m == nil:
		return nil, nil, kerr.UnknownMemberID
	case !c.transactional() && !m.isClassic() && !c.knowsEpochs:
		return nil, nil, kerr.UnsupportedVersion
	case c.generation > m.epoch:
		return nil, nil, c.wrongEpoch(m)
	case c.generation < m.epoch:
		return g, m, nil
	}
	return g, nil, nil
}

func (s *machine) checkClassicCommitter(g *group, c committer) *kerr.Error {
	m, err := g.identify(c.memberID, c.instanceID)
	switch {
	case err != nil:
		return err
	case c.generation != g.epoch:
		return kerr.IllegalGeneration
	case c.transactional():
		return nil
	case g.state == completing:
		return kerr.RebalanceInProgress
	}
	s.keepAlive(g, m)
	return nil
}

func (c committer) wrongEpoch(m *member) *kerr.Error {
	if m.isClassic() || !c.knowsEpochs {
		return kerr.IllegalGeneration
	}
	return kerr.StaleMemberEpoch
}

func (m *member) heldSince(p partition, epoch int32) bool {
	since, ok := m.assigned[p]
	if !ok {
		since, ok = m.revoking[p]
	}
	return ok && since <= epoch
}
