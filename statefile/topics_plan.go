package statefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/topicrules"
	"github.com/sluice/sluice/internal/tenancy"
)

const (
	// maxCreatedPartitions is the most that one request may ask for.
	maxCreatedPartitions = 10_000
	// topicTimeoutMillis is how long a cluster may take to create, grow or delete topics.
	topicTimeoutMillis = 30_000
)

func (p *Plan) planTopics(ctx context.Context) error {
	var created, grown []*topic
	changes := byName[edits]{}
	for name, want := range p.file.topics.sorted() {
		have := p.have.topics[name]
		if have == nil {
			created = append(created, want)
			p.change(Create, "topic", name, describeTopic(want)...)
			continue
		}
		if !p.canBecome(have, want) {
			continue
		}
		changed := p.configEdits(have, want)
		details := describeEdits(have.configs, changed)
		if len(changed) > 0 {
			changes[name] = changed
		}
		if want.partitions > have.partitions {
			grown = append(grown, want)
			details = slices.Insert(details, 0, fmt.Sprintf("%d partitions (was %d)", want.partitions, have.partitions))
		}
		if len(details) > 0 {
			p.change(Update, "topic", name, details...)
		}
	}
	p.checkNewLimits()
	return p.validateThen(ctx, func(ctx context.Context, validateOnly bool) error {
		refused := func(name string, err error) { p.topicRefused(p.file.topics[name], err, validateOnly) }
		if err := p.createTopics(ctx, created, validateOnly, refused); err != nil {
			return err
		}
		if err := p.growTopics(ctx, grown, validateOnly, refused); err != nil {
			return err
		}
		return p.alter(kmsg.ConfigResourceTypeTopic, changes, refused)(ctx, validateOnly)
	})
}

func describeTopic(t *topic) (details []string) {
	if t.partitions > 0 {
		details = append(details, english.Plural(int(t.partitions), "partition", ""))
	}
	if t.replicas > 0 {
		details = append(details, english.Plural(int(t.replicas), "replica", ""))
	}
	return append(details, describeEdits(nil, editsBetween(nil, t.configs))...)
}

func (p *Plan) canBecome(have, want *topic) bool {
	switch {
	case have.internal:
		p.addf(want.line, "%s is the server's own topic", want.name)
	case have.hidden != nil:
		p.addf(want.line, "this login may not see the configs of the topic %s: %w", want.name, have.hidden)
	case want.partitions > 0 && want.partitions < have.partitions:
		p.addf(want.partitionsLine, "the topic %s has %d partitions, and cannot have fewer; to start over with %d, delete it first",
			want.name, have.partitions, want.partitions)
	// The embedded engine keeps one copy, even where it accepts a higher factor.
	case want.replicas > 0 && want.replicas != have.replicas && !p.have.self.Embedded:
		p.addf(want.replicasLine, "the topic %s has a replication factor of %d, which cannot be changed here", want.name, have.replicas)
	default:
		return true
	}
	return false
}

// configEdits leaves a config that the file lacks if a rule would only put it back.
func (p *Plan) configEdits(have, want *topic) edits {
	changed := editsBetween(have.configs, want.configs)
	var rules limits
	if home := tenantOf(p.tenantsByPrefix, want.name); home != nil {
		rules = home.limits
	} else if caller := p.have.users[p.have.self.User]; caller != nil {
		rules = caller.limits
	}
	maps.DeleteFunc(changed, func(name string, value *string) bool {
		imposed, isImposed := rules.imposed(have, name)
		return value == nil && isImposed && imposed == have.configs[name].value
	})
	return changed
}

// checkNewLimits judges the topics of the tenants whose limits the server does not know yet.
func (p *Plan) checkNewLimits() {
	partitions := map[*tenant]int{}
	for name, have := range p.have.topics {
		partitions[tenantOf(p.tenantsByPrefix, name)] += int(have.partitions)
	}
	for name, want := range p.file.topics.sorted() {
		home, have := tenantOf(p.tenantsByPrefix, name), p.have.topics[name]
		if !p.newLimits[home] {
			continue
		}
		home.limits.breaches(strings.TrimPrefix(name, home.prefix), want, have, func(line int, breach *topicrules.Breach) {
			p.addf(line, "topic %q: %s, by the rule on line %d", name, breach.What, home.limits.settings[breach.Key].line)
		})
		added := int(want.partitions)
		if have != nil {
			added -= int(have.partitions)
		} else if added == 0 {
			usual, _ := home.limits.imposed(want, tenancy.Partitions)
			added, _ = strconv.Atoi(cmp.Or(usual, "1"))
		}
		partitions[home] += max(added, 0)
		if added > 0 && home.limits.exceeded(tenancy.Partitions, partitions[home]) {
			p.addf(want.partitionsLine, "topic %q: this would give the tenant %s %d partitions, over the limit on line %d",
				name, home.name, partitions[home], home.limits.settings[tenancy.Max+tenancy.Partitions].line)
		}
	}
}

func (p *Plan) topicRefused(t *topic, err error, validateOnly bool) {
	line := blame(err, t.configs, t.line)
	switch {
	case validateOnly && errors.Is(err, kerr.PolicyViolation) && p.newLimits[tenantOf(p.tenantsByPrefix, t.name)]:
		return // The server went by the old limits.
	case !validateOnly && errors.Is(err, kerr.TopicAlreadyExists):
		p.lostRace[t.name] = true
		return
	case errors.Is(err, kerr.InvalidPartitions):
		line = t.partitionsLine
	case errors.Is(err, kerr.InvalidReplicationFactor):
		line = t.replicasLine
	}
	p.addf(line, "topic %q: %w", t.name, err)
}

func (p *Plan) createTopics(ctx context.Context, topics []*topic, validateOnly bool, refused func(string, error)) error {
	for len(topics) > 0 {
		req := &kmsg.CreateTopicsRequest{TimeoutMillis: topicTimeoutMillis, ValidateOnly: validateOnly}
		partitions := 0
		for _, t := range topics[:min(len(topics), batchSize)] {
			partitions += int(t.partitions)
			if partitions > maxCreatedPartitions/2 && len(req.Topics) > 0 { // The other half is for topics that get a default.
				break
			}
			asked := kmsg.CreateTopicsRequestTopic{Topic: t.name, NumPartitions: cmp.Or(t.partitions, -1), ReplicationFactor: int16(cmp.Or(t.replicas, -1))}
			for name, c := range t.configs.sorted() {
				asked.Configs = append(asked.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &c.value})
			}
			req.Topics = append(req.Topics, asked)
		}
		topics = topics[len(req.Topics):]
		resp, err := req.RequestWith(ctx, p.have.Kafka)
		if err != nil {
			return err
		}
		for _, t := range resp.Topics {
			if err := refusalOf(t.ErrorCode, t.ErrorMessage); err != nil {
				refused(t.Topic, err)
			}
		}
	}
	return nil
}

func (p *Plan) growTopics(ctx context.Context, topics []*topic, validateOnly bool, refused func(string, error)) error {
	for batch := range slices.Chunk(topics, batchSize) {
		req := &kmsg.CreatePartitionsRequest{TimeoutMillis: topicTimeoutMillis, ValidateOnly: validateOnly}
		for _, t := range batch {
			req.Topics = append(req.Topics, kmsg.CreatePartitionsRequestTopic{Topic: t.name, Count: t.partitions})
		}
		resp, err := req.RequestWith(ctx, p.have.Kafka)
		if err != nil {
			return err
		}
		for _, t := range resp.Topics {
			if err := refusalOf(t.ErrorCode, t.ErrorMessage); err != nil {
				refused(t.Topic, err)
			}
		}
	}
	return nil
}

func (p *Plan) pruneTopics(context.Context) error {
	var doomed []string
	for name, have := range p.have.topics.sorted() {
		switch {
		case p.file.topics[name] != nil || have.internal || have.hidden != nil:
		case strings.HasPrefix(name, tenantOf(p.have.tenantsByPrefix, name).namePrefix()+"_") && p.keepsTenantOf(name):
			p.notef("The topic %s is kept, since a name that starts with _ marks a program's own state.", name)
		default:
			doomed = append(doomed, name)
			p.change(Delete, "topic", name, "with all its records")
			p.needOnTopic(name, kmsg.ACLOperationDelete, 0, "pruning")
		}
	}
	p.later(func(ctx context.Context) error {
		admin := kadm.NewClient(p.have.Kafka)
		for batch := range slices.Chunk(doomed, batchSize) {
			deleted, err := admin.DeleteTopics(ctx, batch...)
			if err != nil {
				return err
			}
			for _, t := range deleted.Sorted() {
				if t.Err != nil && !errors.Is(t.Err, kerr.UnknownTopicOrPartition) {
					p.cannotDelete("topic")(t.Topic, t.Err)
				}
			}
		}
		return nil
	})
	return nil
}
