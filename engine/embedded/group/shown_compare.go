package group

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/engine/embedded/ledger"
	"github.com/sluice/sluice/internal/offsetstopic"
)

// IDs lists the groups whose ids start with a prefix.
func (c *Coordinator) IDs(prefix string) (ids []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id := range c.machine.groups {
		if strings.HasPrefix(id, prefix) {
			ids = append(ids, id)
		}
	}
	return ids
}

// HasOffsetsOf reports whether any group has an offset of a topic. One that was committed
// while its topic was being deleted stays until it expires, and has no name to be shown under.
func (c *Coordinator) HasOffsetsOf(topic [16]byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.machine.topicUsers[topic]) > 0
}

// Reader is an offsets topic's content for one group, as ShowMissing needs it.
type Reader interface {
	// Has reports whether the key has that value, or any if value is nil. It borrows both.
	Has(key, value []byte) bool
	// Rest returns the keys that Has was not asked about.
	Rest() [][]byte
}

// ShowMissing makes the batches that bring an offsets topic up to date with one
// group, and calls submit with them under the coordinator's lock. So they take their
// place among the commits. tenant is the prefix of the topic's tenant, or empty.
func (c *Coordinator) ShowMissing(tenant, id string, topic Reader, submit func([]ledger.Record)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.machine.now = time.Now()
	d := c.display
	d.group, d.tenant, d.lastTopic = id, tenant, Topic{}
	d.put = func(key, value []byte) {
		if !topic.Has(key, value) {
			d.add(key, value)
		}
	}
	if g := c.machine.groups[id]; g != nil {
		for _, p := range sortedPartitions(g.offsets) {
			d.offset(p, g.offsets[p])
		}
		switch {
		case g.isConsumer:
			d.consumerGroup(g, slices.Sorted(maps.Keys(g.members)))
		case g.isRebalancing():
			topic.Has(d.keyOf(offsetstopic.ClassicGroup), nil) // It stays as it is.
		case g.storedAs() == storedClassic:
			d.classicGroup(g)
		}
	}
	d.put = d.add
	for _, key := range topic.Rest() {
		d.add(key, nil)
	}
	d.endBatch()
	submit(d.after(nil))
}
