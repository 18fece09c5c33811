package client

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/nativewire"
)

type phase int

const (
	// unplaced cursors have yet to find their starting offset.
	unplaced phase = iota
	reading
	// doubted cursors were refused a read, and wait for a look at the partition.
	doubted
)

// cursor is one spell of reading one partition. It only delivers forward: a seek, a rewind
// or regaining a partition makes a new one, so records from an earlier spell are
// known by their cursor. The consumer's mu guards it. Offsets here are
// next-to-read, and start <= handled <= delivered <= fetched.
type cursor struct {
	TopicPartition
	*tenure
	consumer *Consumer
	topicID  nativewire.TopicID
	phase    phase
	retryAt  time.Time
	// resume is the cursor that this one takes over from, until it is placed.
	resume *cursor

	start, fetched, delivered, handled uint64
	// early maps the start of each record handled out of turn to its end.
	early map[uint64]uint64
	// unsaved says that handled has moved since it was last stored.
	unsaved bool
	// promised is what CommitOnPoll has stored ahead of delivery.
	promised uint64
	// offered is what the latest transaction was given to store.
	offered nativewire.Option[uint64]
	stored  nativewire.Option[uint64]
	// sought says that start comes from a Seek, and that no transaction has stored it.
	sought bool
	// consumed is the offset of the last record delivered.
	consumed nativewire.Option[uint64]

	// asked says that a read is under way, and behind that the last left records unread.
	asked, behind bool
	// askedFrom is where the latest read began. A pause may have taken fetched back since.
	askedFrom uint64

	// readableEnd is how far the partition could be read when the cursor was placed.
	readableEnd uint64
	// end is where a consumer with StopAtEnd stops, from its first read on.
	end nativewire.Option[uint64]

	// leaveBy is set once the group wants the partition back.
	leaveBy time.Time
	dropped bool
}

func (cur *cursor) leaving() bool { return !cur.leaveBy.IsZero() }

func (cur *cursor) unfinished() bool { return !cur.end.Valid || cur.fetched < cur.end.Value }

func (cur *cursor) readable() bool {
	return cur.phase == reading && (cur.stage == unwatched || cur.stage == announced) && !cur.paused && !cur.leaving() && cur.unfinished()
}

// done reports whether a leaving cursor's deliveries have been handled, or their time is up.
func (cur *cursor) done(now time.Time) bool {
	return cur.handled == cur.delivered || now.After(cur.leaveBy)
}

func (cur *cursor) position(offset uint64) nativewire.Position {
	return nativewire.Position{Topic: cur.Topic, TopicID: cur.topicID, Partition: cur.Partition, Offset: offset}
}

func (cur *cursor) place(offset uint64) {
	cur.phase, cur.resume = reading, nil
	cur.start, cur.fetched, cur.delivered, cur.handled = offset, offset, offset, offset
}

// handle notes that the span of one record has been handled.
func (cur *cursor) handle(from, to uint64) {
	if from > cur.handled {
		if cur.early == nil {
			cur.early = map[uint64]uint64{}
		}
		cur.early[from] = to
		return
	}
	for ok := to > cur.handled; ok; to, ok = cur.early[to] {
		delete(cur.early, cur.handled)
		cur.handled, cur.unsaved = to, true
	}
}

// handleThrough notes that everything below to has been handled.
func (cur *cursor) handleThrough(to uint64) {
	if len(cur.early) > 0 {
		maps.DeleteFunc(cur.early, func(from, _ uint64) bool { return from < to })
	}
	cur.handle(0, to)
}

// noteTopic ends the cursors on a topic's predecessor, and queues the news.
func (c *Consumer) noteTopic(name string, id nativewire.TopicID) {
	if known, ok := c.topicIDs[name]; ok && known != id {
		c.drop(func(cur *cursor) bool { return cur.Topic == name })
		c.push(&chunk{reset: &ResetError{Topic: name, Replaced: true}})
	}
	c.topicIDs[name] = id
}

// add starts a cursor on a partition.
func (c *Consumer) add(p TopicPartition, id nativewire.TopicID) {
	t := &tenure{paused: c.isPaused(p)}
	if c.watched() {
		t.stage = arriving
	}
	c.cursors = append(c.cursors, &cursor{TopicPartition: p, tenure: t, consumer: c, topicID: id})
	c.wakePlacer.raise()
}

// drop ends the cursors that match.
func (c *Consumer) drop(match func(*cursor) bool) {
	c.cursors = slices.DeleteFunc(c.cursors, func(cur *cursor) bool {
		cur.dropped = match(cur)
		if cur.dropped && cur.delivered > cur.handled {
			c.abandoned = true
		}
		if cur.dropped && cur.owesFarewell() {
			c.lost = append(c.lost, cur.TopicPartition)
			c.wakeNotifier.raise()
		}
		return cur.dropped
	})
	c.unpark()
	c.front()
}

// reread makes the reader take in a change to the cursors.
func (c *Consumer) reread() {
	if c.interrupt != nil {
		c.interrupt()
	}
	c.wakeReader.raise()
}

// restart replaces the cursor at an index with one that goes on from what it
// has handled.
func (c *Consumer) restart(i int) *cursor {
	old := c.cursors[i]
	old.dropped = true
	c.cursors[i] = &cursor{
		TopicPartition: old.TopicPartition, tenure: old.tenure, consumer: c, topicID: old.topicID, resume: old.resume,
		stored: old.stored, consumed: old.consumed, leaveBy: old.leaveBy,
	}
	if old.phase != unplaced {
		c.cursors[i].resume = old
	}
	c.unpark()
	c.wakePlacer.raise()
	return c.cursors[i]
}

// rewind has everything that is not committed delivered again.
func (c *Consumer) rewind() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, cur := range c.cursors {
		if cur.delivered > cur.handled {
			c.restart(i)
		}
	}
	c.abandoned = false
	c.front()
	c.wakeKeeper.raise()
}
