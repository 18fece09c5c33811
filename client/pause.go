package client

import (
	"maps"
	"slices"
)

// parkedReads is how many reads' worth of records are kept for paused partitions. It is
// all that a consumer reads ahead, so a single pause costs no second read.
const parkedReads = 4

// Pause holds back the records of partitions, also those that have been read ahead, until
// Resume. Nothing is lost or repeated, and a member stays in its group and keeps them. A
// pause goes by name: it may come before a partition is assigned, and outlasts a rebalance.
// A partition may be [CurrentPartition].
func (c *Consumer) Pause(partitions ...TopicPartition) { c.pausePartitions(partitions, true) }

// Resume undoes Pause. A partition stays paused while its topic is.
func (c *Consumer) Resume(partitions ...TopicPartition) { c.pausePartitions(partitions, false) }

// PauseTopics is Pause for all partitions of topics, including any that come later.
func (c *Consumer) PauseTopics(topics ...string) { c.pauseTopics(topics, true) }

// ResumeTopics undoes PauseTopics, but not Pause.
func (c *Consumer) ResumeTopics(topics ...string) { c.pauseTopics(topics, false) }

// Paused returns what PauseTopics and Pause have paused, sorted.
func (c *Consumer) Paused() (topics []string, partitions []TopicPartition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.pausedTopics)), slices.SortedFunc(maps.Keys(c.pausedPartitions), TopicPartition.compare)
}

func (c *Consumer) pausePartitions(partitions []TopicPartition, paused bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range partitions {
		if p, ok := c.meant(p); ok {
			setMember(c.pausedPartitions, p, paused)
		}
	}
	c.applyPauses()
}

func (c *Consumer) pauseTopics(topics []string, paused bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, topic := range topics {
		setMember(c.pausedTopics, topic, paused)
	}
	c.applyPauses()
}

func setMember[K comparable](set map[K]bool, key K, member bool) {
	if member {
		set[key] = true
	} else {
		delete(set, key)
	}
}

// The methods below need mu.

func (c *Consumer) isPaused(p TopicPartition) bool {
	return c.pausedTopics[p.Topic] || c.pausedPartitions[p]
}

func (c *Consumer) applyPauses() {
	resumed := false
	for _, cur := range c.cursors {
		paused := c.isPaused(cur.TopicPartition)
		// A read that is under way for it has the readers plan again when it ends.
		resumed = resumed || cur.paused && !paused && (!cur.asked || cur.askedFrom != cur.fetched)
		cur.paused = paused
	}
	c.unpark()
	if resumed {
		c.reread()
	}
	c.wakeReader.raise()
}

// park sets aside a paused partition's chunk, which has been popped, so that it holds up
// neither deliveries nor reads. With no room for it, the partition goes back to read it again.
func (c *Consumer) park(ch *chunk) {
	if c.parkedBytes/parkedReads < c.config.MaxBytes {
		c.parked, c.parkedBytes = append(c.parked, ch), c.parkedBytes+ch.bytes
		return
	}
	ch.cursor.fetched = ch.records[0].Offset
	c.ready = slices.DeleteFunc(c.ready, func(later *chunk) bool {
		if later.cursor == ch.cursor {
			c.readyBytes -= later.bytes
		}
		return later.cursor == ch.cursor
	})
}

// unpark puts back the chunks of partitions that are resumed or gone. They go first,
// since any others of their partitions were read later.
func (c *Consumer) unpark() {
	var freed []*chunk
	c.parked = slices.DeleteFunc(c.parked, func(ch *chunk) bool {
		if ch.cursor.paused && !ch.cursor.dropped {
			return false
		}
		freed = append(freed, ch)
		c.parkedBytes, c.readyBytes = c.parkedBytes-ch.bytes, c.readyBytes+ch.bytes
		return true
	})
	if len(freed) > 0 {
		c.ready = append(freed, c.ready...)
		c.wakeNext.raise()
	}
}
