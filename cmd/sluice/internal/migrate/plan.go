package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// plan finds what is in the way, and what will not carry over. It changes nothing.
func (m *migration) plan(ctx context.Context) (Report, error) {
	if err := m.findKnownConfigs(ctx); err != nil {
		return Report{}, fmt.Errorf("read the cluster's topic configs: %w", err)
	}
	done, err := m.tryClaim(ctx)
	if done || err != nil {
		return Report{AlreadyDone: done}, err
	}
	if err := m.checkShareGroups(); err != nil {
		return Report{}, err
	}
	report := Report{Topics: len(m.source.topics), Groups: len(m.source.groups), StateEntries: len(m.source.state)}
	for _, t := range m.source.topics {
		if err := m.planConfigs(ctx, t); err != nil {
			return Report{}, fmt.Errorf("create topic %s: %w", t.name, err)
		}
		report.Partitions += len(t.partitions)
	}
	if m.oneCopy {
		m.Logger.Warn("the cluster's default keeps one copy of each record; --replicas chooses more")
	}
	return report, nil
}

// alterGroup sets a group's configs or, in a dry run, asks whether it could. Which
// configs a group can have, and their bounds, differ between clusters.
func (m *migration) alterGroup(ctx context.Context, g *group) {
	if len(g.configs) == 0 {
		return
	}
	alter := func(configs map[string]*string) error {
		return alterConfigs(ctx, m.target, kmsg.ConfigResourceTypeGroupConfig, g.name, configs, m.DryRun)
	}
	if alter(g.configs) == nil {
		return
	}
	// One that is refused must not take the others along: without share.auto.offset.reset,
	// a share group would skip the records of the partitions that it has not started in.
	taken := map[string]*string{}
	for _, name := range slices.Sorted(maps.Keys(g.configs)) {
		taken[name] = g.configs[name]
		if err := alter(taken); err != nil {
			delete(taken, name)
			m.noteChange("group %q: %s is left to the cluster: %v", g.name, name, err)
		}
	}
}

func (m *migration) noteChange(format string, args ...any) {
	if m.OnChange != nil {
		m.OnChange(fmt.Sprintf(format, args...))
	}
}
