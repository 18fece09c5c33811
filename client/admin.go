package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/nativewire"
)

// Ping checks that a server answers.
func (c *Client) Ping(ctx context.Context) error {
	return tell[*nativewire.Pong](ctx, c.admin, &nativewire.Ping{})
}

// CreateTopic makes a topic. With 0 partitions it gets the server's default.
func (c *Client) CreateTopic(ctx context.Context, topic string, partitions uint32) error {
	req := &nativewire.CreateTopic{Name: topic, Partitions: nativewire.Option[uint32]{Value: partitions, Valid: partitions > 0}}
	return tell[*nativewire.TopicCreated](ctx, c.admin, req)
}

// DeleteTopic removes a topic, its records and the offsets stored for it.
func (c *Client) DeleteTopic(ctx context.Context, topic string) error {
	return tell[*nativewire.TopicDeleted](ctx, c.admin, &nativewire.DeleteTopic{Name: topic})
}

// ListTopics returns the topics' names.
func (c *Client) ListTopics(ctx context.Context) ([]string, error) { return listTopics(ctx, c.admin) }

func listTopics(ctx context.Context, l *link) ([]string, error) {
	resp, err := ask[*nativewire.Topics](ctx, l, &nativewire.ListTopics{})
	if err != nil {
		return nil, err
	}
	return resp.Topics, nil
}

// Topic describes a topic.
type Topic struct {
	// ID changes if the topic is deleted and created again.
	ID         nativewire.TopicID
	Partitions uint32
}

// DescribeTopic returns a topic's identity and partition count.
func (c *Client) DescribeTopic(ctx context.Context, topic string) (Topic, error) {
	return describeTopic(ctx, c.admin, topic, false)
}

func describeTopic(ctx context.Context, l *link, topic string, create bool) (Topic, error) {
	resp, err := ask[*nativewire.TopicDescribed](ctx, l, &nativewire.DescribeTopic{Topic: topic, Create: create})
	if err != nil {
		return Topic{}, err
	}
	return Topic{ID: resp.TopicID, Partitions: resp.Partitions}, nil
}

// ClusterMetadata is the gateway's advertised address and its topics.
type ClusterMetadata = nativewire.ClusterMetadata

// DescribeCluster describes the gateway and the given topics, or all of them.
func (c *Client) DescribeCluster(ctx context.Context, topics ...string) (*ClusterMetadata, error) {
	return ask[*ClusterMetadata](ctx, c.admin, &nativewire.GetClusterMetadata{Topics: topics})
}

// CreatePartitions raises a topic's partition count to total.
func (c *Client) CreatePartitions(ctx context.Context, topic string, total uint32) error {
	return tell[*nativewire.PartitionsCreated](ctx, c.admin, &nativewire.CreatePartitions{Topic: topic, NewPartitionCount: total})
}

// DeleteRecords drops everything below an offset in each given partition, and
// returns where they now start. One partition's failure does not stop the rest.
func (c *Client) DeleteRecords(ctx context.Context, topic string, below map[uint32]uint64) (map[uint32]uint64, error) {
	req := &nativewire.DeleteRecords{Topic: topic}
	for _, partition := range slices.Sorted(maps.Keys(below)) {
		req.PartitionOffsets = append(req.PartitionOffsets, nativewire.PartitionOffset{Partition: partition, Offset: below[partition]})
	}
	resp, err := ask[*nativewire.RecordsDeleted](ctx, c.admin, req)
	if err != nil {
		return nil, err
	}
	starts := map[uint32]uint64{}
	var failures []error
	for _, r := range resp.Results {
		if r.Error.Valid {
			failures = append(failures, serverError(r.Error.Value))
		} else {
			starts[r.Partition] = r.LowWatermark
		}
	}
	return starts, errors.Join(failures...)
}

// AlterTopicConfig sets some of a topic's settings and restores the defaults of
// others, all or none.
func (c *Client) AlterTopicConfig(ctx context.Context, topic string, set map[string]string, restore ...string) error {
	return tell[*nativewire.TopicConfigAltered](ctx, c.admin, &nativewire.AlterTopicConfig{Topic: topic, Configs: configEntries(set, restore)})
}

// AlterGroupConfig is AlterTopicConfig for a group's settings, such as a queue's
// share.auto.offset.reset. The group need not exist yet.
func (c *Client) AlterGroupConfig(ctx context.Context, group string, set map[string]string, restore ...string) error {
	return tell[*nativewire.Ok](ctx, c.admin, &nativewire.AlterGroupConfig{Group: group, Configs: configEntries(set, restore)})
}

func configEntries(set map[string]string, restore []string) (entries []nativewire.TopicConfigEntry) {
	for _, key := range restore {
		entries = append(entries, nativewire.TopicConfigEntry{Key: key})
	}
	for _, key := range slices.Sorted(maps.Keys(set)) {
		entries = append(entries, nativewire.TopicConfigEntry{Key: key, Value: nativewire.Some(set[key])})
	}
	return entries
}

// Setting is the value of one topic setting.
type Setting = nativewire.TopicConfigValue

// DescribeTopicConfigs returns the settings of the given topics, or of all, by
// topic and key. Topics that do not exist are left out.
func (c *Client) DescribeTopicConfigs(ctx context.Context, topics ...string) (map[string]map[string]Setting, error) {
	resp, err := ask[*nativewire.TopicConfigsDescribed](ctx, c.admin, &nativewire.DescribeTopicConfigs{Topics: topics})
	if err != nil {
		return nil, err
	}
	settings := map[string]map[string]Setting{}
	for _, t := range resp.Configs {
		settings[t.Topic] = t.Configs
	}
	return settings, nil
}

// OffsetBounds returns a partition's first retained offset, and the next offset
// to be assigned.
func (c *Client) OffsetBounds(ctx context.Context, p TopicPartition) (earliest, next uint64, err error) {
	resp, err := ask[*nativewire.OffsetBounds](ctx, c.admin, new(nativewire.GetOffsetBounds(p)))
	if err != nil {
		return 0, 0, err
	}
	return resp.Earliest, resp.Latest, nil
}

// OffsetForTime returns the first offset stamped at or after t, if there is one.
func (c *Client) OffsetForTime(ctx context.Context, p TopicPartition, t time.Time) (offset uint64, ok bool, err error) {
	req := &nativewire.GetOffsetForTimestamp{Topic: p.Topic, Partition: p.Partition, TimestampMs: t.UnixMilli()}
	resp, err := ask[*nativewire.OffsetForTimestamp](ctx, c.admin, req)
	if err != nil {
		return 0, false, err
	}
	return resp.Offset.Value, resp.Offset.Valid, nil
}

// ListGroups returns the names of the groups and named standalone consumers.
func (c *Client) ListGroups(ctx context.Context) ([]string, error) {
	resp, err := ask[*nativewire.Groups](ctx, c.admin, &nativewire.ListGroups{})
	if err != nil {
		return nil, err
	}
	return resp.Groups, nil
}

// DescribeGroup returns the next offset that a group is to read in each partition
// where it has stored one.
func (c *Client) DescribeGroup(ctx context.Context, group string) (map[TopicPartition]uint64, error) {
	resp, err := ask[*nativewire.GroupDescription](ctx, c.admin, &nativewire.DescribeGroup{ConsumerGroup: group})
	if err != nil {
		return nil, err
	}
	offsets := map[TopicPartition]uint64{}
	for topic, partitions := range resp.Offsets {
		for partition, next := range partitions {
			offsets[TopicPartition{topic, partition}] = next
		}
	}
	return offsets, nil
}

// DeleteGroup removes a group that has no members, with its offsets.
func (c *Client) DeleteGroup(ctx context.Context, group string) error {
	return tell[*nativewire.GroupDeleted](ctx, c.admin, &nativewire.DeleteGroup{ConsumerGroup: group})
}

// GroupOffset returns the next offset that a group is to read, if it has stored one.
func (c *Client) GroupOffset(ctx context.Context, group string, p TopicPartition) (next uint64, ok bool, err error) {
	resp, err := ask[*nativewire.Offset](ctx, c.admin, &nativewire.GetOffset{ConsumerGroup: group, Topic: p.Topic, Partition: p.Partition})
	if err != nil {
		return 0, false, err
	}
	return resp.Offset.Value, resp.Offset.Valid, nil
}

// SetGroupOffset stores the next offset to read for a group that has no members.
func (c *Client) SetGroupOffset(ctx context.Context, group string, p TopicPartition, next uint64) error {
	req := &nativewire.CommitOffset{ConsumerGroup: group, Topic: p.Topic, Partition: p.Partition, Offset: next}
	return tell[*nativewire.OffsetCommitted](ctx, c.admin, req)
}

// DeleteGroupOffset removes an offset that none of the group's members is using.
func (c *Client) DeleteGroupOffset(ctx context.Context, group string, p TopicPartition) error {
	return tell[*nativewire.Ok](ctx, c.admin, &nativewire.DeleteOffset{Group: group, Topic: p.Topic, Partition: p.Partition})
}

// QuotaEntity is who a quota applies to.
type QuotaEntity struct {
	// Type is "user", "client-id", "consumer-group" or "default".
	Type string
	// Name is empty for the type's default.
	Name string
}

func (e QuotaEntity) wire() nativewire.QuotaEntity {
	return nativewire.QuotaEntity{EntityType: e.Type, EntityName: nativewire.Option[string]{Value: e.Name, Valid: e.Name != ""}}
}

// DescribeQuotas returns the quotas in force for the given entities, or all that
// are configured, by entity and key.
func (c *Client) DescribeQuotas(ctx context.Context, entities ...QuotaEntity) (map[QuotaEntity]map[string]uint64, error) {
	req := &nativewire.DescribeQuotas{}
	for _, e := range entities {
		req.Entities = append(req.Entities, e.wire())
	}
	resp, err := ask[*nativewire.QuotasDescribed](ctx, c.admin, req)
	if err != nil {
		return nil, err
	}
	quotas := map[QuotaEntity]map[string]uint64{}
	for _, e := range resp.Entries {
		quotas[QuotaEntity{e.EntityType, e.EntityName.Value}] = e.Quotas
	}
	return quotas, nil
}

// AlterQuotas sets some of an entity's quotas and removes others, all or none.
// The keys are produce_bytes_rate, consume_bytes_rate and request_rate.
func (c *Client) AlterQuotas(ctx context.Context, entity QuotaEntity, set map[string]uint64, remove ...string) error {
	req, e := &nativewire.AlterQuotas{}, entity.wire()
	for _, key := range append(slices.Sorted(maps.Keys(set)), remove...) {
		value, ok := set[key]
		req.Alterations = append(req.Alterations, nativewire.QuotaAlteration{
			EntityType: e.EntityType, EntityName: e.EntityName, QuotaKey: key, QuotaValue: nativewire.Option[uint64]{Value: value, Valid: ok},
		})
	}
	return tell[*nativewire.QuotasAltered](ctx, c.admin, req)
}

func fetchOffsets(ctx context.Context, l *link, req *nativewire.FetchOffsets) ([]nativewire.PartitionOffsets, error) {
	resp, err := ask[*nativewire.OffsetsFetched](ctx, l, req)
	if err != nil {
		return nil, err
	}
	return resp.Partitions, checkAnswers(len(resp.Partitions), len(req.Partitions))
}

func checkAnswers(got, asked int) error {
	if got != asked {
		return fmt.Errorf("the server answered for %d of %d partitions", got, asked)
	}
	return nil
}
