package upstream

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// Why a ShareFetch does not wait at the leaders. A long poll there cannot be taken back, and
// holds up the session's acknowledgements. What it acquires starts a lock and counts as a
// delivery, which a release does not undo: a few of those discard a record that no worker has seen.
//
// So the leaders are asked one at a time, without a wait, and the first that has records fills
// the reply. The client's limits then hold as that leader kept them, and nothing is out when the
// reply leaves. In between, the fetch waits in the gateway, until share_waiters.go wakes it or it is
// time to look again. Only a leader that is slow to answer is passed over while its poll is out.
// Its records go to the next fetch, or else share_poll.go releases them, and it is then waited for.

const (
	// After each poll in a row that finds nothing, the pause before the next one doubles.
	// Those polls find what wakes nobody here: expired locks, and releases made elsewhere.
	minPollPause = 20 * time.Millisecond
	maxPollPause = 500 * time.Millisecond
)

// shareTarget is a leader's part in one ShareFetch.
type shareTarget struct {
	*leaderSession
	wanted map[partitionKey]bool
	waiter *shareWaiter
	// own is the poll that this fetch has out there.
	own *sharePoll
	// asked says that this fetch has sent a poll, and failed that it is to send no more.
	asked, failed bool
	// full says that the broker has no room for another session.
	full bool
}

// acquire returns once the reply has records or an error, or its time is up.
func (g *shareGather) acquire(waiting context.Context) error {
	if g.req.MaxRecords <= 0 || g.req.MaxBytes == 0 {
		return nil
	}
	// A wait for memory should come before the locks start. The last reply is the best guess at this one.
	if !g.reserveReply(g.share.lastBytes) {
		return engine.ErrClosed
	}
	g.share.lastBytes = 0
	for _, t := range g.targets {
		t.waiter = t.broker.addShareWaiter(g.share, t.wanted)
		defer t.broker.shareWaiters.remove(t.waiter)
	}
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	gone := g.session.peer.Gone()
	for !g.done && waiting.Err() == nil && !isClosed(gone) {
		select {
		case p := <-g.share.arrivals: // What is already acquired comes before any new poll.
			g.receive(p)
			continue
		default:
		}
		next, more := g.step()
		if !more {
			break
		}
		timer.Reset(time.Until(next))
		select {
		case p := <-g.share.arrivals:
			g.receive(p)
		case <-g.share.wake:
		case <-timer.C:
		case <-waiting.Done():
		case <-gone:
		}
	}
	if g.session.waiting.Err() != nil {
		return engine.ErrClosed
	}
	hasRoom := func(t *shareTarget) bool { return !t.full }
	if len(g.targets) > 0 && len(g.answers) == 0 && !slices.ContainsFunc(g.targets, hasRoom) {
		g.fail(kerr.ShareSessionLimitReached.Code, nil)
	}
	return nil
}

// step starts a poll if one is due, and returns when to call it again. more is false when it is time to answer.
func (g *shareGather) step() (next time.Time, more bool) {
	now, end := time.Now(), g.deadline
	for _, t := range g.targets {
		// The wait for a slow leader is spread over as many empty replies as it takes. A client
		// that had none would hang up, or could not renew its locks, and so lose them at every leader.
		if t.isPolling() && !t.broker.mayBePassedOver() {
			return g.giveUp, now.Before(g.giveUp)
		}
		if t.own == nil || !t.isPolling() {
			continue
		}
		if passOver := t.own.due.Add(stragglerWait); now.Before(passOver) {
			return passOver, true
		}
		end = g.giveUp
	}
	if now.Add(stragglerWait).After(g.giveUp) { // There is no time for another poll.
		return end, now.Before(end)
	}
	next = end
	var due *shareTarget
	for _, t := range g.targets {
		at, ok := t.nextPollAt()
		switch {
		case !ok:
		case at.After(now):
			next = earlier(next, at)
		case t.asked && !now.Before(end): // Each leader is asked once, however short the wait.
		case due == nil || t.comesBefore(due):
			due = t
		}
	}
	if due == nil {
		return next, now.Before(end)
	}
	return g.startPoll(due)
}

// comesBefore keeps the order of the leaders that are yet to be asked. After them, the one longest due is first.
func (t *shareTarget) comesBefore(earlier *shareTarget) bool {
	return earlier.asked && (!t.asked || t.pollAt.Before(earlier.pollAt))
}

// nextPollAt reports false if no poll can be planned now.
func (t *shareTarget) nextPollAt() (at time.Time, ok bool) {
	if t.asked && !t.waiter.woken.Load() {
		at = t.pollAt
	}
	if muted := t.mutedUntil.Load(); muted != nil && muted.After(at) {
		at = *muted
	}
	return at, !t.failed && !t.isPolling()
}

// startPoll returns what step does.
func (g *shareGather) startPoll(t *shareTarget) (next time.Time, more bool) {
	if !g.mayReadAll(t.wanted) {
		return next, false // The next fetch says which right was lost.
	}
	req := &kmsg.ShareFetchRequest{
		Version: g.req.Version, MinBytes: 1, MaxBytes: min(g.req.MaxBytes, g.memory.pollBytes()),
		MaxRecords: g.req.MaxRecords, BatchSize: g.req.BatchSize, ShareAcquireMode: g.req.ShareAcquireMode,
	}
	if !g.session.isOwn() && !g.memory.hasRoom(int(req.MaxBytes)) {
		return time.Now().Add(minPollPause), time.Now().Before(g.deadline)
	}
	if len(g.targets) == 1 && g.req.MinBytes > 1 { // Only the leader can tell when there is enough.
		req.MinBytes, req.MaxWaitMillis = g.req.MinBytes, int32(max(time.Until(g.deadline), 0).Milliseconds())
	}
	t.waiter.woken.Store(false)
	t.own, t.asked = t.startPoll(g.sender(), req, t.wanted), true
	return t.own.due.Add(stragglerWait), true
}

func (g *shareGather) mayReadAll(partitions map[partitionKey]bool) bool {
	if g.Allows == nil {
		return true
	}
	checked := map[topicKey]bool{}
	for key := range partitions {
		if checked[key.topicKey] {
			continue
		}
		checked[key.topicKey] = true
		if known, _ := g.routes.find(key.topicKey); known == nil || !g.mayRead(known.name) {
			return false
		}
	}
	return true
}
