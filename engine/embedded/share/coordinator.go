package share

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/ledger"
	"github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/store"
)

// Options is what Open needs. Log and Group are called under the coordinator's lock.
type Options struct {
	Ledger ledger.Ledger
	// Log returns a partition, or the error that a client is to be given.
	Log func(Place) (*store.Log, error)
	// Group reports whether a share group exists, and who it counts against.
	Group func(name string) (limit.Holder, bool)
	// Settings returns a group's configs as they are now.
	Settings func(group string) settings.Share
	// Start returns the offset for a settings.Share.StartAge.
	Start func(l *store.Log, age time.Duration) (int64, error)
	// Bury writes dead letters, and returns for how many of the first records that
	// is durable or never will be. It is asked again for the rest.
	Bury func(Key, []DeadRecord) int
	// MaxBytes is the estimated memory past which the state does not grow.
	MaxBytes int64
	// ReadOnly leaves the ledger as it is found.
	ReadOnly bool
	Logger   *slog.Logger
}

// Coordinator holds every share group's partitions and sessions. It is safe for concurrent use.
type Coordinator struct {
	opts   Options
	memory memory
	// writers has the goroutines that write dead letters.
	writers  sync.WaitGroup
	sessions sessions

	mu      sync.RWMutex
	byGroup map[string]map[Place]*Partition
	byTopic map[[16]byte]map[*Partition]struct{}
}

// Open loads the stored state. That of groups and topics which are gone is removed:
// their deletion is durable before ours.
func Open(o Options) (*Coordinator, error) {
	c := &Coordinator{opts: o, byGroup: map[string]map[Place]*Partition{}, byTopic: map[[16]byte]map[*Partition]struct{}{}}
	c.memory.max = o.MaxBytes
	c.memory.limit = limit.New("limits.share_memory", o.MaxBytes, c.memory.inUse)
	c.sessions.byMember = map[sessionKey]*Session{}
	var orphans []ledger.Record
	for encoded, value := range o.Ledger.Scan(keyPrefix) {
		key, err := decodeKey(encoded)
		var w window
		if err == nil {
			w, err = decodeWindow(value)
		}
		if err != nil {
			return nil, fmt.Errorf("load share groups: entry %q: %w", encoded, err)
		}
		p, err := c.newPartition(key, w)
		if err != nil {
			orphans = append(orphans, ledger.Record{Key: encoded})
			continue
		}
		p.begun.Store(w.next != Unstarted)
		c.addLocked(p)
	}
	if len(orphans) > 0 && !o.ReadOnly {
		o.Ledger.Commit(orphans, func(error) {}) // After a failure, the next start finds them again.
	}
	return c, nil
}

// Limit returns the limit that all share groups have in common.
func (c *Coordinator) Limit() *limit.Limit { return c.memory.limit }

// Close stops the timers, and waits for dead letters that are being written, so the ledger must still be open.
func (c *Coordinator) Close() {
	c.mu.Lock()
	for _, partitions := range c.byGroup {
		for _, p := range partitions {
			p.drop()
		}
	}
	c.mu.Unlock()
	c.writers.Wait()
}

func (c *Coordinator) newPartition(key Key, w window) (*Partition, error) {
	l, err := c.opts.Log(key.Place)
	if err != nil {
		return nil, err
	}
	holder, exists := c.opts.Group(key.Group)
	if !exists {
		return nil, engine.Errorf(kerr.GroupIDNotFound, "there is no share group %q; a member joins it before it fetches", key.Group)
	}
	return &Partition{c: c, key: key, log: l, holder: holder, window: w}, nil
}

func (c *Coordinator) addLocked(p *Partition) {
	if c.byGroup[p.key.Group] == nil {
		c.byGroup[p.key.Group] = map[Place]*Partition{}
	}
	if c.byTopic[p.key.Topic] == nil {
		c.byTopic[p.key.Topic] = map[*Partition]struct{}{}
	}
	c.byGroup[p.key.Group][p.key.Place] = p
	c.byTopic[p.key.Topic][p] = struct{}{}
	c.memory.add(p.holder, p.key.cost())
	p.chargeLocked()
}

func (c *Coordinator) removeLocked(p *Partition) {
	p.drop()
	c.memory.add(p.holder, -p.key.cost())
	delete(c.byGroup[p.key.Group], p.key.Place)
	if len(c.byGroup[p.key.Group]) == 0 {
		delete(c.byGroup, p.key.Group)
	}
	delete(c.byTopic[p.key.Topic], p)
	if len(c.byTopic[p.key.Topic]) == 0 {
		delete(c.byTopic, p.key.Topic)
	}
}

// Find returns nil if the group has no state in the partition.
func (c *Coordinator) Find(key Key) *Partition {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byGroup[key.Group][key.Place]
}

// FindOrAdd returns the group's state in one of a topic's count partitions. If it has none, it is given one
// in each that lacks it, and nothing waits for those to be stored. In a topic that is new to the group they are
// unstarted. In one that has grown they start at 0, as in Kafka, or what was written there so far would be skipped.
func (c *Coordinator) FindOrAdd(key Key, count int32) (*Partition, error) {
	if p := c.Find(key); p != nil {
		return p, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.byGroup[key.Group][key.Place]; p != nil {
		return p, nil
	}
	// A topic is entered whole or not at all, or the partitions that were left out would later pass for added ones.
	first, err := c.newPartition(key, window{})
	if err != nil {
		return nil, err
	}
	if err := c.memory.check(first.holder, key.Group, int(count)*key.cost()); err != nil {
		return nil, err
	}
	start := int64(Unstarted)
	var others []Key
	for index := range count {
		other := Key{key.Group, Place{key.Topic, index}}
		if c.byGroup[key.Group][other.Place] != nil {
			start = 0
		} else if other != key {
			others = append(others, other)
		}
	}
	p, err := c.putLocked(key, start, nil)
	if err != nil {
		return nil, err
	}
	for _, other := range others {
		_, _ = c.putLocked(other, start, nil) // Whoever fetches from it meets any failure again.
	}
	return p, nil
}

// putLocked replaces a group's state in a partition, if it has any, and stores the new one.
func (c *Coordinator) putLocked(key Key, start int64, done func(error)) (*Partition, error) {
	p, err := c.newPartition(key, window{next: start})
	if err != nil {
		return nil, err
	}
	if old := c.byGroup[key.Group][key.Place]; old != nil {
		c.removeLocked(old)
	} else if err := c.memory.check(p.holder, key.Group, key.cost()); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c.addLocked(p)
	p.storeLocked(done)
	return p, nil
}

// Reset makes a group start anew at an offset, which may be Unstarted. It does not
// block, and calls done once, when that is durable or has failed.
func (c *Coordinator) Reset(key Key, start int64, done func(error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, err := c.putLocked(key, start, done); err != nil {
		done(err)
	}
}

// Partitions returns those in which a group has state, in no order.
func (c *Coordinator) Partitions(group string) []*Partition {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.byGroup[group]))
}

// Groups returns the groups that have state.
func (c *Coordinator) Groups() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Keys(c.byGroup))
}

// OfTopic returns every group's state in a topic.
func (c *Coordinator) OfTopic(id [16]byte) []*Partition {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Keys(c.byTopic[id]))
}

// Delete removes states, and waits until that is durable.
func (c *Coordinator) Delete(partitions []*Partition) error {
	if len(partitions) == 0 {
		return nil
	}
	var records []ledger.Record
	stored := make(chan error, 1)
	c.mu.Lock()
	for _, p := range partitions {
		if c.byGroup[p.key.Group][p.key.Place] == p {
			c.removeLocked(p)
			records = append(records, ledger.Record{Key: p.key.encode()})
		}
	}
	c.opts.Ledger.Commit(records, func(err error) { stored <- err })
	c.mu.Unlock()
	return <-stored
}
