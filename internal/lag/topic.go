package lag

import "github.com/sluice/sluice/internal/gap"

// Partition is the offsets that a partition holds.
type Partition struct {
	Start, End int64
	// Gaps are the offsets that a restore has skipped. They are no lag.
	Gaps []gap.Range
	// Err is set if the offsets are unknown.
	Err error
}

// Lag returns how far behind a commit is. A negative offset stands for no commit.
func (p Partition) Lag(committed int64) int64 {
	if committed < 0 {
		committed = p.Start
	}
	if p.Err != nil || committed >= p.End {
		return 0
	}
	return p.End - committed - gap.Overlap(p.Gaps, gap.Range{Start: committed, End: p.End})
}

// Topic is the offsets that a topic holds.
//
// A group's lag in it is Backlog, less Consumed for each of the group's commits. So
// the work for a group follows its commits, and not the topic's partitions.
type Topic struct {
	// Partitions is indexed by partition.
	Partitions []Partition
	// Backlog is the lag of a group that has committed nothing.
	Backlog int64
}

// NewTopic takes over partitions.
func NewTopic(partitions []Partition) Topic {
	t := Topic{Partitions: partitions}
	for _, p := range partitions {
		t.Backlog += p.Lag(-1)
	}
	return t
}

// Consumed returns how much of the backlog a commit has dealt with. That is negative
// for one from before the partition's start.
func (t Topic) Consumed(partition int32, committed int64) int64 {
	if partition < 0 || int(partition) >= len(t.Partitions) {
		return 0
	}
	p := t.Partitions[partition]
	return p.Lag(-1) - p.Lag(committed)
}
