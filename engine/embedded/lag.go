package embedded

import (
	"github.com/sluice/sluice/internal/lag"
)

// EachLag shows visit how far each group is behind in each topic that it consumes
// or has offsets in. It gives what lag.EachGroup does through requests, but makes
// next to no garbage, which suits a caller that asks again and again.
func (e *Engine) EachLag(visit func(group, topic string, lag int64)) {
	e.eachShareLag(visit)
	measured := map[*topic]lag.Topic{}
	behind := map[*topic]int64{}
	// begin notes that the current group uses a topic.
	begin := func(t *topic) {
		if _, known := measured[t]; !known {
			measured[t] = t.offsets()
		}
		if _, begun := behind[t]; !begun {
			behind[t] = measured[t].Backlog
		}
	}
	for progress := range e.groups.EachProgress {
		for _, name := range progress.Subscribed {
			if t := e.catalog.named(name); t != nil {
				begin(t)
			}
		}
		for _, commit := range progress.Commits {
			if t := e.catalog.identified(commit.Topic); t != nil {
				begin(t)
				behind[t] -= measured[t].Consumed(commit.Partition, commit.Offset)
			}
		}
		for t, offsets := range behind {
			visit(progress.Group, t.Name, offsets)
		}
		// Clearing costs as much as the map has ever held.
		if len(behind) > 8 {
			behind = map[*topic]int64{}
		}
		clear(behind)
	}
}

// EachShareGroup shows visit how many members each share group has.
func (e *Engine) EachShareGroup(visit func(group string, members int)) {
	for group, members := range e.groups.ShareGroupSizes() {
		visit(group, members)
	}
}

func (t *topic) offsets() lag.Topic {
	partitions := make([]lag.Partition, len(t.Logs))
	for i, l := range t.Logs {
		bounds, err := l.Bounds()
		partitions[i] = lag.Partition{Start: bounds.Start, End: bounds.End, Gaps: l.Gaps(), Err: err}
	}
	return lag.NewTopic(partitions)
}
