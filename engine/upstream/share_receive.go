package upstream

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// recordLimitMode makes MaxRecords strict. In the other mode a leader rounds it up to whole batches.
const recordLimitMode int8 = 1

// receive takes in a poll that has arrived. One from an earlier fetch counts only for its records.
func (g *shareGather) receive(p *sharePoll) {
	t := &shareTarget{} // The broker may no longer lead any of the session's partitions.
	if i := slices.IndexFunc(g.targets, func(t *shareTarget) bool { return t.leaderSession == p.leader }); i >= 0 {
		t = g.targets[i]
	}
	own := t.own == p
	records, bytes, partitions := p.acquired()
	taken := own || records > 0 && g.fits(p, t, records, bytes, partitions)
	p.taken <- taken
	if !taken {
		return
	}
	defer g.memory.release(p.cost)
	t.own, t.poll = nil, nil
	t.pause = min(max(2*t.pause, minPollPause), maxPollPause)
	t.pollAt = time.Now().Add(t.pause)
	switch {
	case p.err != nil:
		t.failed = true
		for key := range t.wanted {
			g.refuse(key, noLeader.code, nil, leader{-1, -1})
		}
	case p.resp.ErrorCode == kerr.ShareSessionLimitReached.Code: // The other leaders may still serve.
		t.failed, t.full = true, true
	case p.resp.ErrorCode != 0:
		g.fail(p.resp.ErrorCode, p.resp.ErrorMessage)
	default:
		g.place(t, p.resp)
	}
	if records > 0 {
		t.pause = 0
		t.waiter.woken.Store(true) // There may be more, so the next waiter is woken when this one leaves.
		g.done, g.share.lastLeader, g.share.lastBytes = true, t.broker.id, bytes
		g.reserveReply(bytes) // It fails only if the connection has ended, which releases the records.
	}
}

// fits reports whether this fetch could have acquired what an earlier one's poll did.
func (g *shareGather) fits(p *sharePoll, t *shareTarget, records int64, bytes int, partitions []partitionKey) bool {
	tooMany := g.req.ShareAcquireMode == recordLimitMode && records > int64(g.req.MaxRecords)
	tooLarge := bytes > int(g.req.MaxBytes) && p.req.MaxBytes > g.req.MaxBytes
	unwanted := slices.ContainsFunc(partitions, func(key partitionKey) bool { return !t.wanted[key] })
	return !tooMany && !tooLarge && !unwanted && g.mayReadAll(t.wanted)
}

// place copies only the fields that name no broker.
func (g *shareGather) place(t *shareTarget, resp *kmsg.ShareFetchResponse) {
	g.share.lockMillis = cmp.Or(resp.AcquisitionLockTimeoutMillis, g.share.lockMillis)
	g.noteThrottle(resp.ThrottleMillis)
	for _, topic := range resp.Topics {
		for _, got := range topic.Partitions {
			key := partitionKey{topicKey{id: topic.TopicID}, got.Partition}
			if !t.wanted[key] {
				continue
			}
			g.refuse(key, got.ErrorCode, got.ErrorMessage, leader{got.CurrentLeader.LeaderID, got.CurrentLeader.LeaderEpoch})
			if got.ErrorCode != 0 {
				g.answerWithin(failurePause)
			}
			if len(got.AcquiredRecords) > 0 {
				a := g.answer(key)
				a.Records, a.AcquiredRecords = got.Records, got.AcquiredRecords
			}
		}
	}
}

// reserveReply charges the client's connection for the records, as they were read and as they are encoded.
func (g *shareGather) reserveReply(bytes int) bool {
	reserve := g.session.peer.Reserve
	return reserve == nil || bytes <= eagerBytes || reserve(2*bytes, true)
}
