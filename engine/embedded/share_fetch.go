package embedded

// ShareFetch, versions 1 and 2. Its acknowledgements are durable before it acquires
// anything, so that records go to idle members meanwhile and no lock runs down in the wait.

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/share"
)

const (
	// maxShareFetchBytes caps a reply, whose batches are copied, whatever the client asks for.
	maxShareFetchBytes = 8 << 20
	recordLimitMode    = 1
)

func (c *call) shareFetch(req *kmsg.ShareFetchRequest) (*kmsg.ShareFetchResponse, error) {
	resp := kmsg.NewPtrShareFetchResponse()
	named, acks := fetchAcknowledgements(req)
	session, err := c.shareFetchSession(req, named, acks)
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = codeOf(err), messageOf(err)
		if resp.ErrorCode == kerr.ShareSessionLimitReached.Code {
			c.pause(engine.Millis(req.MaxWaitMillis)) // Clients ask again at once.
		}
		return resp, nil
	}
	config := c.shareSettings(*req.GroupID)
	resp.AcquisitionLockTimeoutMillis = int32(config.LockDuration.Milliseconds())
	c.acknowledge(*req.GroupID, session, acks, req.IsRenewAck, &config)

	poll := &sharePoll{call: c, req: req, session: session, config: &config}
	if req.ShareSessionEpoch == share.CloseEpoch {
		session.Close()
	} else if !req.IsRenewAck {
		if err := poll.run(); err != nil {
			return nil, err
		}
	}
	poll.answer(resp, acks)
	return resp, nil
}

// fetchAcknowledgements returns the partitions that a request names, and their
// acknowledgements. As in Kafka, all are answered if any has some.
func fetchAcknowledgements(req *kmsg.ShareFetchRequest) (named []share.Place, acks []*placeAcks) {
	present := false
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			a := &placeAcks{Place: share.Place{Topic: t.TopicID, Partition: p.Partition}}
			for _, b := range p.AcknowledgementBatches {
				a.acks = append(a.acks, share.Acknowledgement{First: b.FirstOffset, Last: b.LastOffset, Types: b.AcknowledgeTypes})
			}
			named, acks, present = append(named, a.Place), append(acks, a), present || len(a.acks) > 0
		}
	}
	if !present {
		return named, nil
	}
	return named, mergeAcks(acks)
}

func (c *call) shareFetchSession(req *kmsg.ShareFetchRequest, named []share.Place, acks []*placeAcks) (*share.Session, error) {
	if err := checkShareMember(req.GroupID, req.MemberID); err != nil {
		return nil, err
	}
	switch {
	case req.IsRenewAck && (req.MaxBytes != 0 || req.MinBytes != 0 || req.MaxRecords != 0 || req.MaxWaitMillis != 0):
		return nil, engine.Errorf(kerr.InvalidRequest, "a request that renews locks must have 0 for its limits of bytes, records and time")
	case req.ShareAcquireMode < 0 || req.ShareAcquireMode > recordLimitMode:
		return nil, engine.Errorf(kerr.InvalidRequest, "acquire mode %d has no meaning", req.ShareAcquireMode)
	case req.ShareSessionEpoch == share.OpenEpoch && acks != nil:
		return nil, engine.Errorf(kerr.InvalidRequest, "the request that opens a share session cannot acknowledge records")
	case req.ShareSessionEpoch == share.OpenEpoch:
		return c.shares.OpenSession(&c.session.shareSessions, c.session.peer.Holder(), *req.GroupID, *req.MemberID, named)
	}
	session, err := c.shares.ContinueSession(*req.GroupID, *req.MemberID, req.ShareSessionEpoch)
	if err != nil || req.ShareSessionEpoch == share.CloseEpoch {
		return session, err
	}
	var forgotten []share.Place
	for _, t := range req.ForgottenTopicsData {
		for _, partition := range t.Partitions {
			forgotten = append(forgotten, share.Place{Topic: t.TopicID, Partition: partition})
		}
	}
	return session, session.Update(named, forgotten)
}

func (c *call) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-c.ctx.Done():
	}
}

// answer lists the partitions that have something to tell, and those that were acknowledged.
func (s *sharePoll) answer(resp *kmsg.ShareFetchResponse, acks []*placeAcks) {
	var places []share.Place
	answers := map[share.Place]*kmsg.ShareFetchResponseTopicPartition{}
	answerOf := func(place share.Place) *kmsg.ShareFetchResponseTopicPartition {
		if answers[place] == nil {
			answers[place] = &kmsg.ShareFetchResponseTopicPartition{Partition: place.Partition, Records: []byte{}}
			places = append(places, place)
		}
		return answers[place]
	}
	served, failures := map[share.Place]bool{}, map[share.Place]error{}
	for _, p := range s.places {
		if p.Full && p.err == nil || !s.session.Answered(p.Place, p.Count > 0, p.err != nil) {
			continue
		}
		a := answerOf(p.Place)
		a.ErrorCode, a.ErrorMessage, failures[p.Place] = codeOf(p.err), messageOf(p.err), p.err
		if a.ErrorCode == kerr.UnknownTopicID.Code && s.session.Found(p.Place) {
			a.ErrorCode = kerr.UnknownTopicOrPartition.Code // Kafka's session remembers the deleted topic's name.
		}
		if p.Count > 0 {
			a.Records, a.AcquiredRecords, served[p.Place] = p.Batches, p.Acquired, true
		}
	}
	s.session.Served(served)
	for _, acked := range acks {
		a := answerOf(acked.Place)
		a.AcknowledgeErrorCode, a.AcknowledgeErrorMessage = codeOf(acked.err), messageOf(acked.err)
	}
	for id, ofTopic := range byTopicID(places, func(p share.Place) [16]byte { return p.Topic }) {
		t := kmsg.ShareFetchResponseTopic{TopicID: id}
		for _, place := range ofTopic {
			t.Partitions = append(t.Partitions, *answers[place])
			s.noteFailure(failures[place])
		}
		resp.Topics = append(resp.Topics, t)
	}
}
