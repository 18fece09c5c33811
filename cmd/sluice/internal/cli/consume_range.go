package cli

import (
	"context"
	"math"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/offsets"
	"github.com/sluice/sluice/internal/typed"
)

// bound gives a consumer its --from and --to.
func (c *consuming) bound(cmd *cobra.Command, args []string, config *client.ConsumerConfig) error {
	from, err := parsePosition("--from", c.from)
	if err != nil {
		return err
	}
	to, err := parsePosition("--to", c.to)
	if err != nil {
		return err
	}
	if c.to != "" && c.follow {
		return usagef("--to does not go with --follow")
	}
	switch from.Kind {
	case typed.First:
		config.Start = client.StartFirst()
	case typed.End:
		config.Start = client.StartEnd()
	case typed.Offset:
		config.Start = client.StartOffset(uint64(from.N))
	case typed.Time:
		config.Start = client.StartTime(from.At)
	default:
	}
	if !isRelative(from) && c.to == "" {
		return nil
	}
	return c.withKafka(cmd, func(ctx context.Context, kafka *kgo.Client) error {
		l, err := c.logsOf(ctx, kafka, args)
		if err != nil {
			return err
		}
		if isRelative(from) || to.Kind == typed.Forward {
			if err := c.findStarts(ctx, l, from); err != nil {
				return err
			}
		}
		if isRelative(from) {
			config.Start = client.StartAt(byPartition(l, func(i int) int64 { return l.partitions[i].forwardFrom }))
		}
		if c.to == "" {
			return nil
		}
		stops, err := l.locate(ctx, to)
		if err == nil {
			config.StopBefore = byPartition(l, func(i int) int64 { return stops[i] })
		}
		return err
	})
}

func (c *consuming) logsOf(ctx context.Context, kafka *kgo.Client, args []string) (*logs, error) {
	topics, err := c.matchingTopics(ctx, kadm.NewClient(kafka), args)
	if err != nil {
		return nil, err
	}
	var only []int32
	for _, p := range c.partitions {
		only = append(only, int32(min(p, math.MaxInt32)))
	}
	l, err := openLogs(ctx, kafka, topics, only)
	if err == nil {
		l.uncommitted = c.uncommitted
	}
	return l, err
}

// findStarts sets each partition's forwardFrom to where the consumer starts.
func (c *consuming) findStarts(ctx context.Context, l *logs, from typed.Position) error {
	if c.from != "" {
		starts, err := l.locate(ctx, from)
		for i, start := range starts {
			l.partitions[i].forwardFrom = start
		}
		return err
	}
	if c.group == "" {
		return nil
	}
	stored, err := offsets.Group{Name: c.group}.Read(ctx, kadm.NewClient(l.kafka))
	if err != nil && ExitCode(err) != ExitNotFound {
		return refused("group "+printable(c.group), err, "")
	}
	for _, p := range l.partitions {
		if o, ok := stored.Lookup(p.end.Topic, p.index); ok {
			p.forwardFrom = o.At
		}
	}
	return nil
}

func byPartition(l *logs, offsetOf func(i int) int64) map[client.TopicPartition]uint64 {
	offsets := map[client.TopicPartition]uint64{}
	for i, p := range l.partitions {
		offsets[client.TopicPartition{Topic: p.end.Topic, Partition: uint32(p.index)}] = uint64(offsetOf(i))
	}
	return offsets
}
