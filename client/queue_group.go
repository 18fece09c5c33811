package client

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/nativewire"
)

// shortestBeat is the first wait of a member that has no partitions yet. It doubles
// from there, since Kafka assigns those of a new group only when it has prepared them.
const shortestBeat = 25 * time.Millisecond

// beatLoop keeps the queue in its group. It has a connection of its own, so that a
// coordinator that is away costs no lock.
func (q *Queue) beatLoop(interval time.Duration) {
	soon := shortestBeat
	for {
		wait := interval
		if len(q.assignment()) == 0 {
			wait = min(soon, interval)
			soon = min(2*soon, longestBeat)
		}
		q.wakeBeater.waitFor(q.open, wait)
		if q.open.Err() != nil {
			return
		}
		q.report(q.refreshTopics(q.open))
		var err error
		interval, err = q.heartbeat(q.open)
		q.report(err)
	}
}

func (q *Queue) assignment() []nativewire.Assignment {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.assigned
}

func (q *Queue) heartbeatRequest(epoch int32) *nativewire.QueueHeartbeat {
	return &nativewire.QueueHeartbeat{
		Group: q.config.Group, Topics: q.topics,
		Member: nativewire.Member{MemberID: q.memberID, MemberEpoch: epoch},
	}
}

// heartbeat takes in the assignment, and returns the time until the next heartbeat.
// Locks do not depend on membership, so a member that has to join again keeps its jobs.
func (q *Queue) heartbeat(ctx context.Context) (time.Duration, error) {
	if q.waitsToJoin() {
		return longestBeat, nil
	}
	resp, err := ask[*nativewire.GroupAssigned](ctx, q.control, q.heartbeatRequest(q.memberEpoch))
	if q.memberEpoch > 0 && (errors.Is(err, ErrRevoked) || hasCode(err, nativewire.CodeGroupNotFound)) {
		q.log.Warn("the group has dropped this member, which joins again")
		q.memberEpoch = 0
		return 0, nil
	}
	if err != nil {
		return longestBeat, err
	}
	q.memberEpoch = resp.MemberEpoch
	if resp.Assigned.Valid {
		q.mu.Lock()
		q.assigned = resp.Assigned.Value
		q.mu.Unlock()
		q.wakeWorker.raise()
	}
	return beatInterval(resp), nil
}

// waitsToJoin reports whether the queue has no topic yet, without which a share group takes no member.
func (q *Queue) waitsToJoin() bool { return q.memberEpoch == 0 && len(q.topics) == 0 }

func (q *Queue) refreshTopics(ctx context.Context) error {
	if time.Now().Before(q.refreshAt) {
		return nil
	}
	q.refreshAt = time.Now().Add(q.config.RefreshInterval)
	topics, err := q.wanted.resolve(ctx, q.control, q.topics)
	if err == nil {
		q.topics = topics
	}
	return err
}

func (q *Queue) leave() error {
	if q.waitsToJoin() {
		return nil
	}
	return unlessGone(tell[*nativewire.GroupAssigned](q.ctx, q.control, q.heartbeatRequest(-1)))
}
