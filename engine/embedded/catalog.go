package embedded

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/store"
)

// topic is a stored topic with its configs resolved. It is never modified.
type topic struct {
	*store.Topic
	settings settings.Topic
}

// log returns a partition. It takes the nil of a failed lookup for an unknown topic.
func (t *topic) log(partition int32) (*store.Log, error) {
	if t == nil || partition < 0 || int(partition) >= len(t.Logs) {
		return nil, kerr.UnknownTopicOrPartition
	}
	return t.Logs[partition], nil
}

// catalog holds the topics as clients see them: a change enters it once durable.
type catalog struct {
	mu sync.RWMutex
	// byKey has the topics by collisionKey, and so at most one for each.
	byKey      map[string]*topic
	byID       map[store.TopicID]*topic
	partitions int
	// validated counts the topics that ask for schemas.
	validated atomic.Int64
}

// collisionKey is the same for names that Kafka does not let exist side by side.
func collisionKey(name string) string { return strings.ReplaceAll(name, ".", "_") }

// colliding returns the topic with that name or one too like it, or nil.
func (c *catalog) colliding(name string) *topic {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if t := c.byKey[name]; t != nil {
		return t
	}
	return c.byKey[collisionKey(name)]
}

// named returns nil for an unknown topic.
func (c *catalog) named(name string) *topic {
	if t := c.colliding(name); t != nil && t.Name == name {
		return t
	}
	return nil
}

// identified returns nil for an unknown topic.
func (c *catalog) identified(id store.TopicID) *topic {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byID[id]
}

// partition finds a log as a request names it: by the topic's id, or else its name.
func (c *catalog) partition(byID bool, id store.TopicID, name string, partition int32) (*topic, *store.Log, error) {
	var t *topic
	if !byID {
		t = c.named(name)
	} else {
		t = c.identified(id)
	}
	if byID && t == nil {
		return nil, nil, kerr.UnknownTopicID
	}
	l, err := t.log(partition)
	return t, l, err
}

func (c *catalog) unsorted() []*topic {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.byID))
}

// all returns the topics sorted by name.
func (c *catalog) all() []*topic {
	topics := c.unsorted()
	slices.SortFunc(topics, func(a, b *topic) int { return cmp.Compare(a.Name, b.Name) })
	return topics
}

// names returns the topics' names, sorted.
func (c *catalog) names() (names []string) {
	for _, t := range c.all() {
		names = append(names, t.Name)
	}
	return names
}

func (c *catalog) partitionCount() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.partitions
}

func isAuditTopic(name string) bool { return strings.HasPrefix(name, engine.AuditName) }

// countedPartitions are those that count toward the limit.
func (t *topic) countedPartitions() int {
	if isAuditTopic(t.Name) {
		return 0
	}
	return len(t.Logs)
}

// set adds or replaces the topic with that id, or removes it if t is nil.
func (c *catalog) set(id store.TopicID, t *topic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byID == nil {
		c.byID, c.byKey = map[store.TopicID]*topic{}, map[string]*topic{}
	}
	c.countValidated(c.byID[id], t)
	if old := c.byID[id]; old != nil {
		delete(c.byID, id)
		delete(c.byKey, collisionKey(old.Name))
		c.partitions -= old.countedPartitions()
	}
	if t != nil {
		c.byID[id], c.byKey[collisionKey(t.Name)] = t, t
		c.partitions += t.countedPartitions()
	}
}

// resolve gives a topic's own configs the server's defaults.
func (e *Engine) resolve(config map[string]string) (settings.Topic, error) {
	return settings.ResolveTopic(e.configs.ofEveryTopic(), config)
}

// publish puts a durable topic in the catalog, and its configs in force.
func (e *Engine) publish(t *store.Topic) error {
	s, err := e.resolve(t.Config)
	if err != nil {
		return err
	}
	policy := &store.Policy{
		SegmentBytes: s.SegmentBytes, SegmentAge: s.SegmentAge,
		Delete: s.Delete, Retention: s.Retention, RetentionBytes: s.RetentionBytes, ByArrival: !s.RetentionChosen,
		Compact: s.Compact, DeleteRetention: s.DeleteRetention, MinCleanableRatio: s.MinCleanableRatio,
		MinCompactionLag: s.MinCompactionLag, MaxCompactionLag: s.MaxCompactionLag,
		Evictable: s.Tiers.Evictable, LocalRetention: s.Tiers.LocalRetention, LocalRetentionBytes: s.Tiers.LocalRetentionBytes,
		Internal: t.Name == offsetsTopic || strings.HasPrefix(t.Name, engine.ReservedPrefix),
	}
	for _, l := range t.Logs {
		l.SetPolicy(policy)
	}
	e.catalog.set(t.ID, &topic{t, s})
	return nil
}

// putTopics creates or changes topics in one commit, with some records. The caller holds
// adminMu, and has checked the configs.
func (e *Engine) putTopics(with []store.Record, specs ...store.TopicSpec) error {
	if len(specs) == 0 {
		return nil
	}
	if err := e.store.Apply(context.Background(), &store.Change{PutTopics: specs, Records: with}); err != nil {
		return err
	}
	defer e.groups.TopicsChanged()
	for _, spec := range specs {
		if err := e.publish(e.store.Topic(spec.ID)); err != nil {
			return err
		}
	}
	return nil
}

// awaitDurable waits until the logs' acknowledged records are visible. If the disk
// fails instead, the reader goes on with what is durable.
func (c *call) awaitDurable(logs ...*store.Log) error {
	if slices.ContainsFunc(logs, func(l *store.Log) bool { return l != nil && l.HasUnsynced() }) {
		_ = c.store.Apply(c.ctx, &store.Change{})
		return c.ctx.Err()
	}
	return nil
}
