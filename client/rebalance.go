package client

import (
	"context"
	"slices"
	"time"
)

// revokedTime is how long OnRevoked is given. The rest of
// revokeSlack is for the last commit.
const revokedTime = 20 * time.Second

// PartitionsFunc is told of a change in the partitions that c holds, which are sorted.
//
// A consumer calls these functions one at a time, on a goroutine of its own, while
// its heartbeats and the deliveries from other partitions go on. A partition's
// OnAssigned is followed by exactly one OnRevoked or OnLost, and that comes before
// its next OnAssigned. They may commit, seek, pause and resume, but must not ask
// for records, and should return when ctx ends. Shutdown and Close wait for a call
// until its time is up, even if they are made within it.
type PartitionsFunc func(ctx context.Context, c *Consumer, partitions []TopicPartition)

// stage is how far the callbacks have got with a partition.
type stage int

const (
	// unwatched is the only stage in a consumer with no callbacks.
	unwatched stage = iota
	// arriving has yet to find its starting offset.
	arriving
	// unannounced waits for OnAssigned. Until then, a partition may go without any call.
	unannounced
	// announcing is within OnAssigned.
	announcing
	// announced is the only other stage in which the partition is read.
	announced
	// revoking is within OnRevoked.
	revoking
	// revoked may be handed over.
	revoked
)

// tenure is what lasts for as long as a partition is held, through seeks and rewinds.
type tenure struct {
	stage  stage
	paused bool
}

// owesFarewell reports whether OnRevoked or OnLost has yet to be called.
func (t *tenure) owesFarewell() bool { return t.stage == announcing || t.stage == announced }

func (c *Consumer) watched() bool {
	return c.config.OnAssigned != nil || c.config.OnRevoked != nil || c.config.OnLost != nil
}

// notePlaced follows a round of placing, so that one call of OnAssigned covers all of it.
func (c *Consumer) notePlaced() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cur := range c.cursors {
		if cur.stage == arriving && cur.phase != unplaced {
			cur.stage = unannounced
			c.wakeNotifier.raise()
		}
	}
}

// notifyLoop makes the calls. Its last ones are for all that the consumer still holds.
func (c *Consumer) notifyLoop() {
	defer close(c.notified)
	for c.ctx.Err() == nil {
		if !c.tellLost() && !c.tellRevoked() && !c.tellAssigned() {
			c.wakeNotifier.waitFor(c.ctx, time.Hour)
		}
	}
	if c.control.ctx.Err() != nil { // The client was closed, so nothing can be committed.
		c.mu.Lock()
		c.drop(func(*cursor) bool { return true })
		c.mu.Unlock()
	}
	for c.tellLost() || c.tellRevoked() {
	}
}

func (c *Consumer) tellLost() bool {
	c.mu.Lock()
	lost := c.lost
	c.lost = nil
	c.mu.Unlock()
	c.call(c.callbacks, c.config.OnLost, lost)
	return len(lost) > 0
}

func (c *Consumer) tellRevoked() bool {
	now, ending := time.Now(), c.ctx.Err() != nil
	going := func(cur *cursor) bool {
		if cur.stage != announced || ending {
			return cur.stage == announced
		}
		// The caller of Next may be at work on the last delivery, which the call is to cover.
		busy := c.outstanding > 0 && !c.last.dropped && c.last.leaving() && !c.last.done(now)
		return cur.leaving() && !busy
	}
	ctx, cancel := context.WithTimeout(c.callbacks, revokedTime)
	defer cancel()
	return c.tell(ctx, c.config.OnRevoked, going, revoking, revoked)
}

func (c *Consumer) tellAssigned() bool {
	due := func(cur *cursor) bool {
		// One that was lost since tellLost looked, and has come back, must be told as lost first.
		return cur.stage == unannounced && !cur.leaving() && len(c.lost) == 0
	}
	return c.tell(c.ctx, c.config.OnAssigned, due, announcing, announced)
}

// tell takes the partitions that match through a call, and reports whether there were any.
// match runs with mu held.
func (c *Consumer) tell(ctx context.Context, f PartitionsFunc, match func(*cursor) bool, during, after stage) bool {
	var partitions []TopicPartition
	var tenures []*tenure
	c.mu.Lock()
	for _, cur := range c.cursors {
		if match(cur) {
			cur.stage = during
			partitions, tenures = append(partitions, cur.TopicPartition), append(tenures, cur.tenure)
		}
	}
	c.mu.Unlock()
	if len(partitions) == 0 {
		return false
	}
	c.call(ctx, f, partitions)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range tenures {
		t.stage = after
	}
	if after == announced {
		c.reread()
	}
	c.wakeKeeper.raise()
	return true
}

func (c *Consumer) call(ctx context.Context, f PartitionsFunc, partitions []TopicPartition) {
	if f != nil && len(partitions) > 0 {
		slices.SortFunc(partitions, TopicPartition.compare)
		f(ctx, c, partitions)
	}
}
