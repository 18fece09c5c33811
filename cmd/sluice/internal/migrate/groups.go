package migrate

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

const (
	// listsTypes is the first version of ListGroups that gives the groups' types.
	listsTypes = 5
	hasMembers = "it has members on the cluster; stop them, and run this again"
)

type group struct {
	name string
	// isShare is set for a share group that has positions.
	isShare   bool
	positions []*position
	configs   map[string]*string
}

// position is a group's next record in a partition. new is how many committed
// records come before old, and is known once the partition has been copied.
type position struct {
	partition *partition
	old, new  int64
	metadata  *string
}

func (s *source) findGroups(ctx context.Context) error {
	byName, topics := map[string]*group{}, map[string]*topic{}
	for _, t := range s.topics {
		topics[t.name] = t
	}
	named := func(name string) *group {
		if byName[name] == nil {
			byName[name] = &group{name: name, configs: map[string]*string{}}
			s.groups = append(s.groups, byName[name])
		}
		return byName[name]
	}

	var listed []kmsg.ListGroupsResponseGroup
	err := ask(ctx, s, &kmsg.ListGroupsRequest{Version: listsTypes}, func(resp *kmsg.ListGroupsResponse) error {
		listed = resp.Groups
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	for i := 0; err == nil && i < len(listed); i++ {
		isShare, eachOffset := strings.EqualFold(listed[i].GroupType, "share"), eachCommit
		if isShare {
			eachOffset = eachStartOffset
		}
		err = eachOffset(ctx, s, listed[i].Group, func(topic string, index int32, offset int64, metadata *string) {
			if t := topics[topic]; t != nil && int(index) < len(t.partitions) {
				g, p := named(listed[i].Group), &position{partition: t.partitions[index], old: offset, metadata: metadata}
				g.isShare = isShare
				g.positions, p.partition.positions = append(g.positions, p), append(p.partition.positions, p)
			}
		})
	}
	if err != nil {
		return err
	}

	req := &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(kmsg.ConfigResourceTypeGroupConfig)}}
	return ask(ctx, s, req, func(resp *kmsg.ListConfigResourcesResponse) error {
		for _, r := range resp.ConfigResources {
			configs, err := describeConfigs(ctx, s, kmsg.ConfigResourceTypeGroupConfig, r.Name)
			if err != nil {
				return err
			}
			for _, c := range configs {
				if c.Source == kmsg.ConfigSourceGroupConfig {
					named(r.Name).configs[c.Name] = c.Value
				}
			}
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
}

// visitOffset is shown a group's offset in one partition.
type visitOffset func(topic string, partition int32, offset int64, metadata *string)

func eachCommit(ctx context.Context, e engine.Engine, group string, visit visitOffset) error {
	return ask(ctx, e, &kmsg.OffsetFetchRequest{Group: group}, func(resp *kmsg.OffsetFetchResponse) error {
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if p.Offset >= 0 {
					visit(t.Topic, p.Partition, p.Offset, p.Metadata)
				}
			}
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
}

func (m *migration) copyGroup(ctx context.Context, g *group) error {
	m.alterGroup(ctx, g)
	if len(g.positions) == 0 {
		return nil
	}
	if g.isShare {
		return m.copyStartOffsets(ctx, g)
	}
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group = g.name
	for i, p := range g.positions {
		if i == 0 || p.partition.topic != g.positions[i-1].partition.topic {
			req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: p.partition.topic.name})
		}
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: p.partition.index, Offset: p.new, LeaderEpoch: -1, Metadata: p.metadata})
	}
	err := ask(ctx, m.target, req, func(resp *kmsg.OffsetCommitResponse) error {
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode != 0 {
					return kerr.ErrorForCode(p.ErrorCode)
				}
			}
		}
		return nil
	})
	if errors.Is(err, kerr.UnknownMemberID) {
		return fmt.Errorf("%s: %w", hasMembers, err)
	}
	return err
}
