package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/gap"
	"github.com/sluice/sluice/internal/typed"
)

// parsePosition returns the zero Position for a flag that is not given.
func parsePosition(flag, text string) (typed.Position, error) {
	if text == "" {
		return typed.Position{}, nil
	}
	position, err := typed.ParsePosition(text, time.Now())
	if err != nil {
		return position, usagef("%s: %w", flag, err)
	}
	return position, nil
}

// neededPosition is parsePosition for a --to that must be given.
func neededPosition(text string) (typed.Position, error) {
	if text == "" {
		return typed.Position{}, usagef("--to is needed: %s", typed.PositionHelp)
	}
	return parsePosition("--to", text)
}

func isRelative(p typed.Position) bool { return p.Kind == typed.Back || p.Kind == typed.Forward }

// partitionLog is a partition, in which positions are to be found.
type partitionLog struct {
	topic kadm.TopicDetail
	index int32
	first int64
	end   kadm.ListedOffset
	// backFrom and forwardFrom are what -N and +N count from. They start as end and first.
	backFrom, forwardFrom int64
}

// logs finds positions in the partitions of some topics.
type logs struct {
	kafka *kgo.Client
	// partitions is sorted.
	partitions []*partitionLog
	// uncommitted also counts the records of open and aborted transactions.
	uncommitted bool
}

// offsetsOf fails unless every partition was listed.
func offsetsOf(listed kadm.ListedOffsets, err error) (kadm.ListedOffsets, error) {
	listed.Each(func(o kadm.ListedOffset) { err = cmp.Or(err, refused("topic "+printable(o.Topic), o.Err, "")) })
	return listed, err
}

// openLogs takes the given partitions of each topic, or all. Each must be in some topic.
func openLogs(ctx context.Context, kafka *kgo.Client, topics []string, only []int32) (*logs, error) {
	l, admin := &logs{kafka: kafka}, kadm.NewClient(kafka)
	if len(topics) == 0 { // To the library, that would mean all.
		return l, nil
	}
	starts, startErr := offsetsOf(admin.ListStartOffsets(ctx, topics...))
	ends, endErr := offsetsOf(admin.ListEndOffsets(ctx, topics...))
	described, err := admin.Metadata(ctx, topics...)
	if err := cmp.Or(startErr, endErr, err); err != nil {
		return nil, err
	}
	for _, start := range starts.Offsets().Sorted() {
		end, listed := ends.Lookup(start.Topic, start.Partition)
		if listed && (len(only) == 0 || slices.Contains(only, start.Partition)) {
			l.partitions = append(l.partitions, &partitionLog{
				topic: described.Topics[start.Topic], index: start.Partition, first: start.At, end: end, backFrom: end.Offset, forwardFrom: start.At,
			})
		}
	}
	for _, index := range only {
		if !slices.ContainsFunc(l.partitions, func(p *partitionLog) bool { return p.index == index }) {
			return nil, refused(fmt.Sprint("partition ", index), kerr.UnknownTopicOrPartition, "")
		}
	}
	return l, nil
}

func (p *partitionLog) String() string { return fmt.Sprintf("%s/%d", p.end.Topic, p.index) }

func (p *partitionLog) clamp(offset int64) int64 { return max(min(offset, p.end.Offset), p.first) }

// locate returns a position's offset in each partition, from its first to its end.
func (l *logs) locate(ctx context.Context, position typed.Position) (offsets []int64, err error) {
	if len(l.partitions) == 0 {
		return nil, nil
	}
	admin := kadm.NewClient(l.kafka)
	var byTime kadm.ListedOffsets
	var gaps gap.Gaps
	switch position.Kind {
	case typed.Time:
		byTime, err = offsetsOf(admin.ListOffsetsAfterMilli(ctx, position.At.UnixMilli(), l.topics()...))
	case typed.Back:
		gaps, err = gap.Find(ctx, admin, l.stretches())
	default:
	}
	if err != nil {
		return nil, err
	}
	for _, p := range l.partitions {
		var at int64
		switch position.Kind {
		case typed.First:
			at = p.first
		case typed.End:
			at = p.end.Offset
		case typed.Offset:
			at = position.N
		case typed.Time:
			at = byTime[p.end.Topic][p.index].Offset
		case typed.Back:
			at, err = l.back(ctx, p, p.clamp(p.backFrom), position.N, gaps[gap.Partition{Topic: p.end.Topic, Index: p.index}])
		case typed.Forward:
			at, _, err = l.forward(ctx, p, p.clamp(p.forwardFrom), p.end.Offset, position.N)
		}
		if err != nil {
			return nil, fmt.Errorf("count the records of %v: %w", p, err)
		}
		offsets = append(offsets, p.clamp(at))
	}
	return offsets, nil
}

func (l *logs) topics() (names []string) {
	for _, p := range l.partitions {
		names = append(names, p.end.Topic)
	}
	return slices.Compact(names)
}

func (l *logs) stretches() (all []gap.Stretch) {
	for _, p := range l.partitions {
		all = append(all, gap.Stretch{Start: p.first, End: p.end, First: p.first})
	}
	return all
}
