package embedded

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/store"
)

// The configs of a broker or a group are one entry of the store's table: a
// version byte, then a JSON object. A topic's are stored with the topic.
const (
	clusterConfigKey  = "c/cluster"
	nodeConfigKey     = "c/node"
	groupConfigPrefix = "c/group/"
	configFormat      = 1
)

// maxGroupConfigBytes bounds the entries of all groups together.
const maxGroupConfigBytes = 16 << 20

// configs holds the durable configs of the broker and of groups. Writers hold
// adminMu too. The maps in it are replaced, and never modified.
type configs struct {
	mu            sync.RWMutex
	broker        settings.Broker
	topicDefaults map[string]string
	groups        map[string]map[string]string
	groupBytes    int
}

func (c *configs) ofBroker() settings.Broker {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.broker
}

func (c *configs) bytesOfGroups() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.groupBytes
}

func (c *configs) ofEveryTopic() map[string]string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.topicDefaults
}

func (c *configs) ofGroup(name string) map[string]string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.groups[name]
}

func (c *configs) inForceForGroup(name string) map[string]string {
	return c.ofBroker().GroupValues(c.ofGroup(name))
}

func (c *configs) groupNames() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Sorted(maps.Keys(c.groups))
}

func (c *configs) setBroker(b settings.Broker) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.broker, c.topicDefaults = b, b.TopicDefaults()
}

func (c *configs) setGroup(name string, own map[string]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.groupBytes += groupConfigBytes(name, own) - groupConfigBytes(name, c.groups[name])
	c.groups[name] = own
	if len(own) == 0 {
		delete(c.groups, name)
	}
}

// groupConfigBytes estimates the memory of a group's entry.
func groupConfigBytes(name string, own map[string]string) int {
	if len(own) == 0 {
		return 0
	}
	bytes := 2*len(name) + 384
	for key, value := range own {
		bytes += 2 * (len(key) + len(value))
	}
	return bytes
}

func (e *Engine) loadConfigs() (err error) {
	b := settings.Broker{Static: e.staticConfigs(), Bucket: e.opts.Store.Bucket.Bucket != nil}
	if b.Cluster, err = decodeConfigs(clusterConfigKey, e.store.Get(clusterConfigKey)); err != nil {
		return err
	}
	if b.Node, err = decodeConfigs(nodeConfigKey, e.store.Get(nodeConfigKey)); err != nil {
		return err
	}
	e.configs.setBroker(b)
	e.configs.groups = map[string]map[string]string{}
	for key, value := range e.store.Scan(groupConfigPrefix) {
		own, err := decodeConfigs(key, value)
		if err != nil {
			return err
		}
		e.configs.setGroup(strings.TrimPrefix(key, groupConfigPrefix), own)
	}
	return nil
}

// staticConfigs gives the options their Kafka names, leaving out those at their defaults.
func (e *Engine) staticConfigs() map[string]string {
	static := settings.StaticTopicDefaults(e.opts.TopicDefaults)
	groups, txns := &e.opts.Groups, &e.opts.Transactions
	for name, value := range map[string]any{
		"node.id":                                          e.node.id,
		"broker.id":                                        e.node.id,
		"log.dirs":                                         e.logDir(),
		"auto.create.topics.enable":                        e.opts.AutoCreateTopics,
		"num.partitions":                                   e.opts.DefaultPartitions,
		"group.min.session.timeout.ms":                     groups.MinSessionTimeout.Milliseconds(),
		"group.max.session.timeout.ms":                     groups.MaxSessionTimeout.Milliseconds(),
		"group.initial.rebalance.delay.ms":                 groups.InitialRebalanceDelay.Milliseconds(),
		"group.consumer.session.timeout.ms":                groups.ConsumerSessionTimeout.Milliseconds(),
		"group.consumer.heartbeat.interval.ms":             groups.ConsumerHeartbeatInterval.Milliseconds(),
		"group.consumer.assignment.interval.ms":            groups.ConsumerAssignmentInterval.Milliseconds(),
		"offsets.retention.minutes":                        int64(groups.OffsetRetention.Minutes()),
		"offset.metadata.max.bytes":                        groups.MaxOffsetMetadata,
		"process.roles":                                    "broker,controller",
		"offsets.topic.replication.factor":                 1,
		"offsets.topic.num.partitions":                     1,
		"offsets.topic.segment.bytes":                      offsetsSegmentBytes,
		"offsets.retention.check.interval.ms":              groups.OffsetRetentionCheckInterval.Milliseconds(),
		"transaction.state.log.replication.factor":         1,
		"transaction.state.log.min.isr":                    1,
		"share.coordinator.state.topic.replication.factor": 1,
		"share.coordinator.state.topic.min.isr":            1,
		"producer.id.expiration.ms":                        min(e.opts.Store.ProducerExpiry.Milliseconds(), math.MaxInt32),
		"group.max.size":                                   groups.MaxGroupSize,
		"group.consumer.max.size":                          groups.MaxGroupSize,
		"log.retention.check.interval.ms":                  e.opts.Store.RetentionInterval.Milliseconds(),
		"remote.log.storage.system.enable":                 e.opts.Store.Bucket.Bucket != nil,
		"fetch.max.bytes":                                  maxFetchBytes,
		"transaction.max.timeout.ms":                       txns.MaxTimeout.Milliseconds(),
		"transactional.id.expiration.ms":                   txns.IDExpiration.Milliseconds(),
		"group.share.session.timeout.ms":                   groups.ShareSessionTimeout.Milliseconds(),
		"group.share.heartbeat.interval.ms":                groups.ShareHeartbeatInterval.Milliseconds(),
		"group.share.record.lock.duration.ms":              e.opts.ShareLockDuration.Milliseconds(),
		"group.share.max.size":                             groups.MaxShareGroupSize,
	} {
		if d, _ := settings.Brokers.Lookup(name); d.Default != fmt.Sprint(value) {
			static[name] = fmt.Sprint(value)
		}
	}
	return static
}

func decodeConfigs(key string, value []byte) (own map[string]string, err error) {
	switch {
	case value == nil:
		return nil, nil
	case len(value) == 0 || value[0] != configFormat:
		err = store.ErrNewerFormat
	default:
		err = json.Unmarshal(value[1:], &own)
	}
	if err != nil {
		return nil, fmt.Errorf("stored configs %q: %w", key, err)
	}
	return own, nil
}

func (e *Engine) storeConfigs(key string, own map[string]string, with ...store.Record) error {
	record := store.Record{Key: key}
	if len(own) > 0 {
		object, err := json.Marshal(own)
		if err != nil {
			return err
		}
		record.Value = append([]byte{configFormat}, object...)
	}
	return e.store.Apply(context.Background(), &store.Change{Records: append(with, record)})
}

// checkBrokerName accepts this broker's id, and the empty name of all brokers.
func (e *Engine) checkBrokerName(name string) error {
	if name != "" && name != e.node.name {
		return engine.Errorf(kerr.InvalidRequest, "the only broker is %s, not %q", e.node.name, name)
	}
	return nil
}
