package embedded

// ShareAcknowledge, versions 1 and 2. Acknowledgements are durable when they are answered.

import (
	"iter"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/group"
	"github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/engine/embedded/share"
)

// placeAcks is a request's acknowledgements in one partition, and their outcome.
type placeAcks struct {
	share.Place
	acks []share.Acknowledgement
	err  error
}

func (c *call) shareAcknowledge(req *kmsg.ShareAcknowledgeRequest) (*kmsg.ShareAcknowledgeResponse, error) {
	resp := kmsg.NewPtrShareAcknowledgeResponse()
	session, err := c.acknowledgeSession(req)
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = codeOf(err), messageOf(err)
		return resp, nil
	}
	var acks []*placeAcks
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			a := &placeAcks{Place: share.Place{Topic: t.TopicID, Partition: p.Partition}}
			for _, b := range p.AcknowledgementBatches {
				a.acks = append(a.acks, share.Acknowledgement{First: b.FirstOffset, Last: b.LastOffset, Types: b.AcknowledgeTypes})
			}
			acks = append(acks, a)
		}
	}
	acks = mergeAcks(acks)
	config := c.shareSettings(*req.GroupID)
	c.acknowledge(*req.GroupID, session, acks, req.IsRenewAck, &config)
	if req.ShareSessionEpoch == share.CloseEpoch {
		session.Close()
	}

	resp.AcquisitionLockTimeoutMillis = int32(config.LockDuration.Milliseconds())
	for id, ofTopic := range byTopicID(acks, func(a *placeAcks) [16]byte { return a.Topic }) {
		t := kmsg.ShareAcknowledgeResponseTopic{TopicID: id}
		for _, a := range ofTopic {
			t.Partitions = append(t.Partitions, kmsg.ShareAcknowledgeResponseTopicPartition{Partition: a.Partition, ErrorCode: codeOf(a.err), ErrorMessage: messageOf(a.err)})
		}
		resp.Topics = append(resp.Topics, t)
	}
	return resp, nil
}

func (c *call) acknowledgeSession(req *kmsg.ShareAcknowledgeRequest) (*share.Session, error) {
	if err := checkShareMember(req.GroupID, req.MemberID); err != nil {
		return nil, err
	}
	if req.ShareSessionEpoch == share.OpenEpoch {
		return nil, engine.Errorf(kerr.InvalidShareSessionEpoch, "only a ShareFetch opens a share session")
	}
	return c.shares.ContinueSession(*req.GroupID, *req.MemberID, req.ShareSessionEpoch)
}

func checkShareMember(groupID, memberID *string) error {
	switch {
	case groupID == nil:
		return engine.Errorf(kerr.InvalidRequest, "the group id is null")
	case memberID == nil || *memberID == "" || len(*memberID) > group.MaxShareMemberID:
		return engine.Errorf(kerr.InvalidRequest, "the member id is missing, or longer than %d bytes", group.MaxShareMemberID)
	}
	return nil
}

// mergeAcks joins the entries of a partition that a request names twice, since it gets one answer.
func mergeAcks(all []*placeAcks) (merged []*placeAcks) {
	first := make(map[share.Place]*placeAcks, len(all))
	for _, a := range all {
		if known := first[a.Place]; known != nil {
			known.acks = append(known.acks, a.acks...)
			continue
		}
		first[a.Place] = a
		merged = append(merged, a)
	}
	return merged
}

// acknowledge applies each partition's acknowledgements, and waits for their outcomes.
func (c *call) acknowledge(groupID string, session *share.Session, all []*placeAcks, mayRenew bool, config *settings.Share) {
	var pending sync.WaitGroup
	for _, a := range all {
		a.err = c.checkShareRead(a.Place)
		if a.err == nil {
			a.err = share.CheckAcknowledgements(a.acks, mayRenew)
		}
		if a.err != nil || len(a.acks) == 0 {
			continue
		}
		state := c.shares.Find(share.Key{Group: groupID, Place: a.Place})
		if state == nil {
			a.err = engine.Errorf(kerr.UnknownTopicOrPartition, "the group has not fetched from this partition")
			continue
		}
		pending.Add(1)
		state.Acknowledge(session.Worker(), a.acks, config, func(err error) {
			a.err = err
			pending.Done()
		})
	}
	pending.Wait()
}

// checkShareRead says why the client cannot use a partition. Its session may hold one that it no longer names.
func (c *call) checkShareRead(place share.Place) error {
	t, _, err := c.catalog.partition(true, place.Topic, "", place.Partition)
	if t != nil && c.Allows != nil && !c.Allows(kmsg.ACLOperationRead, t.Name) {
		return kerr.TopicAuthorizationFailed
	}
	return err
}

// byTopicID yields each topic once, in the order of its first item, with all of its items.
func byTopicID[T any](items []T, idOf func(T) [16]byte) iter.Seq2[[16]byte, []T] {
	var ids [][16]byte
	grouped := map[[16]byte][]T{}
	for _, item := range items {
		id := idOf(item)
		if grouped[id] == nil {
			ids = append(ids, id)
		}
		grouped[id] = append(grouped[id], item)
	}
	return func(yield func([16]byte, []T) bool) {
		for _, id := range ids {
			if !yield(id, grouped[id]) {
				return
			}
		}
	}
}
