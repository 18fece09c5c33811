package client

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/nativewire"
)

const (
	// longestBeat caps the server's heartbeat interval, since a member hears of a
	// new assignment only when it asks.
	longestBeat = time.Second
	// revokeSlack is the time for OnRevoked and the last commit, after RevokeTimeout.
	revokeSlack = 30 * time.Second
)

// keepLoop makes the heartbeats, the handovers and the commits on an interval.
func (c *Consumer) keepLoop() {
	nextStore := time.Now().Add(c.policy.interval)
	for c.talking.acquire(c.ctx) == nil {
		wait := time.Hour
		if c.policy.interval > 0 {
			if !time.Now().Before(nextStore) {
				nextStore = time.Now().Add(c.policy.interval)
				c.report(unlessGone(c.store(c.ctx, nil)))
			}
			wait = time.Until(nextStore)
		}
		if c.inGroup() {
			if c.handOver() || !time.Now().Before(c.nextBeat) {
				c.report(c.heartbeat(c.ctx))
			}
			wait = min(wait, time.Until(c.nextBeat))
		}
		c.talking.release()
		c.wakeKeeper.waitFor(c.ctx, wait)
	}
}

// handOver commits and gives up the revoked partitions whose deliveries have been
// handled, or whose time is up, once OnRevoked has returned. It reports whether there were any.
func (c *Consumer) handOver() bool {
	going := map[*cursor]bool{}
	now := time.Now()
	c.mu.Lock()
	for _, cur := range c.cursors {
		switch {
		case !cur.leaving() || cur.stage == revoking:
		case cur.owesFarewell():
			c.wakeNotifier.raise()
		case cur.done(now):
			going[cur] = true
		}
	}
	c.mu.Unlock()
	if len(going) == 0 {
		return false
	}
	isGoing := func(cur *cursor) bool { return going[cur] }
	c.report(unlessGone(c.store(c.ctx, isGoing)))
	if c.ctx.Err() != nil {
		return false // The commit was cut short, and the closing one makes up for it.
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(isGoing)
	return true
}

func (c *Consumer) heartbeatRequest() *nativewire.GroupHeartbeat {
	req := &nativewire.GroupHeartbeat{
		Group: c.config.Group, Member: c.member, RebalanceTimeoutMs: millis(c.config.RevokeTimeout + revokeSlack),
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	req.Topics = c.topics
	index := map[nativewire.TopicID]int{}
	for _, cur := range c.cursors {
		if _, ok := index[cur.topicID]; !ok {
			index[cur.topicID] = len(req.Owned)
			req.Owned = append(req.Owned, nativewire.Assignment{Topic: cur.Topic, TopicID: cur.topicID})
		}
		owned := &req.Owned[index[cur.topicID]]
		owned.Partitions = append(owned.Partitions, cur.Partition)
	}
	return req
}

// heartbeat reports what the member holds and takes in its assignment. The caller
// holds talking.
func (c *Consumer) heartbeat(ctx context.Context) error {
	resp, err := ask[*nativewire.GroupAssigned](ctx, c.control, c.heartbeatRequest())
	c.nextBeat = time.Now().Add(longestBeat)
	if c.member.MemberEpoch > 0 && (errors.Is(err, ErrRevoked) || hasCode(err, nativewire.CodeGroupNotFound)) {
		c.rejoin()
		return nil
	}
	if err != nil {
		return err
	}
	c.member.MemberEpoch = resp.MemberEpoch
	c.nextBeat = time.Now().Add(beatInterval(resp))
	if resp.Assigned.Valid {
		c.assign(resp.Assigned.Value)
	}
	return nil
}

func beatInterval(resp *nativewire.GroupAssigned) time.Duration {
	return min(max(fromMillis(resp.HeartbeatIntervalMs), 10*time.Millisecond), longestBeat)
}

// rejoin gives up everything, which others may hold by now, and joins again.
func (c *Consumer) rejoin() {
	c.log.Warn("the group has dropped this member, which joins again")
	c.member.MemberEpoch, c.nextBeat = 0, time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(func(*cursor) bool { return true })
	c.wakeKeeper.raise()
}

func (c *Consumer) assign(assigned []nativewire.Assignment) {
	type key struct {
		topic     nativewire.TopicID
		partition uint32
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	fresh := map[key]bool{}
	for _, a := range assigned {
		c.noteTopic(a.Topic, a.TopicID)
		for _, partition := range a.Partitions {
			fresh[key{a.TopicID, partition}] = true
		}
	}
	var gained, taken []TopicPartition
	for _, cur := range c.cursors {
		// One that is leaving and comes back is handed over first, and then added anew.
		if k := (key{cur.topicID, cur.Partition}); fresh[k] {
			delete(fresh, k)
		} else if !cur.leaving() {
			cur.leaveBy = time.Now().Add(c.config.RevokeTimeout)
			taken = append(taken, cur.TopicPartition)
			c.wakeKeeper.raise()
		}
	}
	for _, a := range assigned {
		for _, partition := range a.Partitions {
			if fresh[key{a.TopicID, partition}] {
				c.add(TopicPartition{a.Topic, partition}, a.TopicID)
				gained = append(gained, TopicPartition{a.Topic, partition})
			}
		}
	}
	if len(gained)+len(taken) > 0 {
		c.log.Info("the assignment has changed", "assigned", gained, "revoked", taken)
	}
}

func (c *Consumer) leave(ctx context.Context) error {
	if !c.inGroup() {
		return nil
	}
	c.mu.Lock()
	c.drop(func(*cursor) bool { return true })
	c.mu.Unlock()
	c.member.MemberEpoch = -1
	return unlessGone(tell[*nativewire.GroupAssigned](ctx, c.control, c.heartbeatRequest()))
}

// unlessGone hides the failures that only say that a partition or a membership
// has gone, which the consumer deals with by itself.
func unlessGone(err error) error {
	if errors.Is(err, ErrRevoked) || errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
