package migrate

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// A share group's position is its start offset, before which it has finished every record.
// Kafka's protocol cannot carry what it has finished beyond that, so those records come again.

// eachStartOffset leaves out the partitions in which the group has not started.
func eachStartOffset(ctx context.Context, e engine.Engine, group string, visit visitOffset) error {
	req := &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: group}}}
	var described kmsg.DescribeShareGroupOffsetsResponseGroup
	err := ask(ctx, e, req, func(resp *kmsg.DescribeShareGroupOffsetsResponse) error {
		described = resp.Groups[0]
		for _, t := range described.Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode != 0 {
					return engine.Explained(p.ErrorCode, p.ErrorMessage)
				}
			}
		}
		return engine.Explained(described.ErrorCode, described.ErrorMessage)
	})
	if err != nil {
		return err
	}
	for _, t := range described.Topics {
		for _, p := range t.Partitions {
			if p.StartOffset >= 0 {
				visit(t.Topic, p.Partition, p.StartOffset, nil)
			}
		}
	}
	return nil
}

// checkShareGroups stops a migration that would lose a queue's place. Its workers would
// later start at the end, and skip what they had not finished.
func (m *migration) checkShareGroups() error {
	var names []string
	for _, g := range m.source.groups {
		if g.isShare {
			names = append(names, fmt.Sprintf("%q", g.name))
		}
	}
	if len(names) == 0 || m.target.Versions().Serves(kmsg.AlterShareGroupOffsets, 0) {
		return nil
	}
	return fmt.Errorf("the cluster has no share groups, and the source has %s; turn them on there, or delete those groups from the source", some(names))
}

func (m *migration) copyStartOffsets(ctx context.Context, g *group) error {
	req := &kmsg.AlterShareGroupOffsetsRequest{GroupID: g.name}
	for i, p := range g.positions {
		if i == 0 || p.partition.topic != g.positions[i-1].partition.topic {
			req.Topics = append(req.Topics, kmsg.AlterShareGroupOffsetsRequestTopic{Topic: p.partition.topic.name})
		}
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, kmsg.AlterShareGroupOffsetsRequestTopicPartition{Partition: p.partition.index, StartOffset: p.new})
	}
	err := ask(ctx, m.target, req, func(resp *kmsg.AlterShareGroupOffsetsResponse) error {
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode != 0 {
					return engine.Explained(p.ErrorCode, p.ErrorMessage)
				}
			}
		}
		return engine.Explained(resp.ErrorCode, resp.ErrorMessage)
	})
	if errors.Is(err, kerr.NonEmptyGroup) {
		return fmt.Errorf("%s: %w", hasMembers, err)
	}
	return err
}
