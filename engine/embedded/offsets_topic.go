package embedded

// Kafka's offsets topic shows the groups, which are kept in the store's table. Their
// commits carry the records for it. A tenant's topic of that name shows the tenant's
// groups, from the first time in each run that a member reads it.

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded/ledger"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/internal/offsetstopic"
	"github.com/sluice/sluice/internal/tenancy"
	"github.com/sluice/sluice/store"
)

const offsetsTopic = offsetstopic.Name

// offsetsSegmentBytes is far below Kafka's 100 MiB, since the open segment is not
// compacted, and this one partition takes what Kafka spreads over fifty.
const offsetsSegmentBytes = "8388608"

var offsetsTopicConfigs = map[string]string{"cleanup.policy": "compact", "compression.type": "producer", "segment.bytes": offsetsSegmentBytes}

var errInternalTopic = engine.Errorf(kerr.InvalidTopicException, "clients cannot change the records of %s", offsetsTopic)

// offsetsTopics is what this run knows of the topic and of tenants' own.
type offsetsTopics struct {
	// turn is held while one is brought up to date.
	turn chan struct{}
	// kept has the id of each tenant's topic that takes records, by the tenant's prefix.
	kept sync.Map
	// current says, by topicShape, that a topic lacks nothing. It is false while that is being seen to.
	current sync.Map
}

// topicShape changes when a topic grows, which moves groups to other partitions.
type topicShape struct {
	id         store.TopicID
	partitions int
}

// showsGroups reports whether t is the offsets topic, or a tenant's.
func (e *Engine) showsGroups(t *topic) bool {
	prefix, found := strings.CutSuffix(t.Name, offsetsTopic)
	return found && (prefix == "" || e.tenantPrefix != nil && prefix == e.tenantPrefix(t.Name))
}

// ensureOffsetsTopic may fail. Groups work without the topic, and the next call tries again.
func (e *Engine) ensureOffsetsTopic() {
	if e.catalog.named(offsetsTopic) == nil && !e.opts.Inspect {
		e.create(limit.Holder{}, []kmsg.CreateTopicsRequestTopic{defaultTopic(offsetsTopic)}, false)
	}
}

// openOffsetsTopic is for data from a release that left the topic empty, or never made it.
func (e *Engine) openOffsetsTopic() {
	e.offsetsTopics.turn = make(chan struct{}, 1)
	if len(e.groups.IDs("")) > 0 {
		e.ensureOffsetsTopic()
	}
	if !e.opts.Inspect {
		e.configureOffsetsTopic(offsetsTopic)
	}
}

// configureOffsetsTopic gives a topic those of offsetsTopicConfigs that it has not set.
func (e *Engine) configureOffsetsTopic(name string) {
	e.adminMu.Lock()
	defer e.adminMu.Unlock()
	t := e.catalog.named(name)
	if t == nil {
		return
	}
	spec := store.TopicSpec{ID: t.ID, Name: t.Name, Partitions: len(t.Logs), Config: maps.Clone(offsetsTopicConfigs)}
	maps.Copy(spec.Config, t.Config)
	if len(spec.Config) == len(t.Config) {
		return
	}
	err := e.configs.ofBroker().CheckTopic(t.Config, spec.Config)
	if err == nil {
		err = e.putTopics(nil, spec)
	}
	if err != nil {
		e.opts.Logger.Warn("could not set the configs of an offsets topic", "topic", name, "error", err)
	}
}

// tenantCopy returns the prefix of a group's tenant, if that tenant's topic takes records.
func (e *Engine) tenantCopy(group string) string {
	prefix := tenancy.PrefixOf(group)
	if prefix == "" || e.offsetsTopicOf(prefix) == nil {
		return ""
	}
	return prefix
}

// offsetsTopicOf returns nil unless there is a topic that takes records.
func (e *Engine) offsetsTopicOf(tenant string) *topic {
	if tenant == "" {
		return e.catalog.named(offsetsTopic)
	}
	id, kept := e.offsetsTopics.kept.Load(tenant)
	if !kept {
		return nil
	}
	return e.catalog.identified(id.(store.TopicID))
}

// splitShown takes the batches for the offsets topics out of a commit's records.
func (e *Engine) splitShown(records []ledger.Record) (entries []ledger.Record, appends []store.Append) {
	entries = records[:0]
	for _, r := range records {
		shown, ok := ledger.AsShown(r)
		if !ok {
			entries = append(entries, r)
		} else if t := e.offsetsTopicOf(shown.Tenant); t != nil {
			partition := offsetstopic.Partition(shown.Group[len(shown.Tenant):], len(t.Logs))
			appends = append(appends, store.Append{Log: t.Logs[partition], Batch: shown.Batch})
		}
	}
	return entries, appends
}

// noteShown has the topics compared with the groups again, unless a commit and all its appends were stored.
func (e *Engine) noteShown(appends []store.Append, err error) {
	if err != nil || slices.ContainsFunc(appends, func(a store.Append) bool { return a.Err != nil }) {
		e.offsetsTopics.current.Clear()
	}
}
