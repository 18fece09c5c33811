package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/nativewire"
)

// lookAgain spaces the looks at a partition that is missing.
const lookAgain = 200 * time.Millisecond

// open learns the topics, and joins the group or places the cursors.
func (c *Consumer) open(ctx context.Context) error {
	if err := c.refreshTopics(ctx, c.control); err != nil {
		return err
	}
	for _, name := range c.topics {
		named := c.wanted.names(name)
		topic, err := describeTopic(ctx, c.control, name, false)
		if errors.Is(err, ErrNotFound) && (c.inGroup() || !named) {
			continue
		}
		if err != nil {
			return err
		}
		if n := len(c.config.Partitions); named && n > 0 && c.config.Partitions[n-1] >= topic.Partitions {
			return fmt.Errorf("%w: topic %s has no partition %d", ErrNotFound, name, c.config.Partitions[n-1])
		}
		c.opened[name], c.topicIDs[name] = topic, topic.ID
		if !c.inGroup() {
			c.follow(name, topic)
		}
	}
	if c.inGroup() {
		return c.heartbeat(ctx)
	}
	for _, name := range c.topics {
		err := c.placeTopic(ctx, c.control, name)
		if err != nil && (c.wanted.names(name) || !errors.Is(err, ErrNotFound)) {
			return err
		}
	}
	return nil
}

// refreshTopics matches the pattern afresh, and forgets the topics that are gone. Only it
// changes the list, so it and its callers may read that without the lock.
func (c *Consumer) refreshTopics(ctx context.Context, l *link) error {
	topics, err := c.wanted.resolve(ctx, l, c.topics)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range without(c.topics, topics) {
		c.drop(func(cur *cursor) bool { return cur.Topic == name })
		delete(c.topicIDs, name)
		delete(c.opened, name)
		c.wakeNext.raise() // With StopAtEnd, that may have been the last.
	}
	c.topics = topics
	return nil
}

// follow gives a standalone consumer a cursor on each of its partitions.
func (c *Consumer) follow(name string, topic Topic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.noteTopic(name, topic.ID)
	held := map[uint32]bool{}
	for _, cur := range c.cursors {
		held[cur.Partition] = held[cur.Partition] || cur.Topic == name
	}
	for partition := range topic.Partitions {
		if _, chosen := slices.BinarySearch(c.config.Partitions, partition); !held[partition] && (chosen || len(c.config.Partitions) == 0) {
			c.add(TopicPartition{name, partition}, topic.ID)
		}
	}
}

// placeLoop finds where cursors are to read. It has a connection of its own,
// since waiting for a transaction's offsets must hold up nothing else.
func (c *Consumer) placeLoop() {
	l := c.client.newLink(c.ctx)
	described := time.Now()
	for c.ctx.Err() == nil {
		describeAll := time.Since(described) >= c.config.RefreshInterval
		if describeAll {
			c.report(c.refreshTopics(c.ctx, l))
			described = time.Now()
		}
		wait := c.config.RefreshInterval - time.Since(described)
		for _, name := range c.topics {
			if !c.inGroup() && (describeAll || len(c.dueCursors(name, time.Now())) > 0) {
				if topic, err := describeTopic(c.ctx, l, name, false); err == nil {
					c.follow(name, topic)
				}
			}
			// A transaction's pending offsets are waited for. So is a missing topic, unless
			// the caller expects an end.
			err := c.placeTopic(c.ctx, l, name)
			if (c.config.StopAtEnd || !errors.Is(err, ErrNotFound)) && !hasCode(err, nativewire.CodeUnavailable) {
				c.report(err)
			}
			if len(c.dueCursors(name, time.Now().Add(time.Hour))) > 0 {
				wait = min(wait, lookAgain)
			}
		}
		c.notePlaced()
		c.wakePlacer.waitFor(c.ctx, wait)
	}
}

// dueCursors returns a topic's cursors that are due for a look by the given time.
func (c *Consumer) dueCursors(topic string, by time.Time) (due []*cursor) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cur := range c.cursors {
		if cur.Topic == topic && cur.phase != reading && !cur.leaving() && !cur.retryAt.After(by) {
			due = append(due, cur)
		}
	}
	return due
}

// placeTopic starts a topic's due cursors reading. Only it changes the phase
// of such a cursor, so it may read them without the lock.
func (c *Consumer) placeTopic(ctx context.Context, l *link, topic string) error {
	cursors := c.dueCursors(topic, time.Now())
	if len(cursors) == 0 {
		return nil
	}
	req := &nativewire.FetchOffsets{Stable: true}
	for _, cur := range cursors {
		req.Partitions = append(req.Partitions, nativewire.TopicPartition(cur.TopicPartition))
		if cur.phase == unplaced && c.owner != "" {
			req.Group = nativewire.Some(c.owner)
		}
	}
	found, err := fetchOffsets(ctx, l, req)
	if err != nil {
		return err
	}
	for i, cur := range cursors {
		if found[i].TopicID != cur.topicID {
			continue // The topic's successor gets cursors of its own.
		}
		if cur.phase == doubted {
			c.recheck(cur, found[i])
			continue
		}
		start, err := c.startOf(ctx, l, cur, found[i])
		if err != nil {
			return err
		}
		c.mu.Lock()
		if old := cur.resume; old != nil {
			cur.unsaved, cur.sought = old.unsaved, old.sought
		}
		cur.stored, cur.readableEnd = found[i].Stored, found[i].Stable
		cur.place(start)
		// Stored at once, a start that depends on the moment holds for the next owner too.
		if c.inGroup() && !cur.stored.Valid && c.config.Start.origin > atFirst {
			c.storeStart(cur)
		}
		c.reread()
		c.mu.Unlock()
	}
	return nil
}

func (c *Consumer) startOf(ctx context.Context, l *link, cur *cursor, found nativewire.PartitionOffsets) (uint64, error) {
	start := c.config.Start
	opened, wasThere := c.opened[cur.Topic]
	// All of a partition that came after the consumer is new to it.
	newer := opened.ID != cur.topicID || cur.Partition >= opened.Partitions
	switch old := cur.resume; {
	case old != nil && old.offered.Valid && old.offered == found.Stored && old.offered != old.stored:
		// The transaction did commit. An offset that was stored before it, as after a Seek, shows nothing.
		return max(old.offered.Value, old.handled), nil
	case old != nil:
		return old.handled, nil
	case found.Stored.Valid && c.inGroup():
		return found.Stored.Value, nil
	case found.Stored.Valid && !wasThere && start.origin == atNext:
		return found.Stored.Value, nil // A pattern finds an old topic late if it was hidden from the user.
	case newer:
		return found.Earliest, nil
	case c.inGroup():
		start.offset = min(start.offset, found.Latest)
	}
	return c.locate(ctx, l, cur, start, found)
}

// recheck resumes a cursor, from the partition's start if its offset is not there.
func (c *Consumer) recheck(cur *cursor, found nativewire.PartitionOffsets) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := slices.Index(c.cursors, cur)
	if at < 0 {
		return
	}
	defer c.reread()
	cur.phase = reading
	if found.Earliest <= cur.fetched && cur.fetched <= found.Latest {
		return
	}
	c.push(&chunk{reset: &ResetError{Topic: cur.Topic, Partition: cur.Partition, From: cur.fetched, To: found.Earliest}})
	if cur.fetched < found.Earliest {
		cur.fetched = found.Earliest
		return
	}
	fresh := c.restart(at)
	fresh.place(found.Earliest)
	fresh.readableEnd = found.Stable
	// Left as it is, the stored offset would skip records once the log reached it.
	c.storeStart(fresh)
}
