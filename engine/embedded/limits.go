package embedded

import (
	"slices"

	"github.com/sluice/sluice/internal/limit"
)

// engineLimits are those that the engine enforces itself.
type engineLimits struct{ partitions, fetchSessions, groupConfigs *limit.Limit }

func (e *Engine) newLimits() engineLimits {
	return engineLimits{
		partitions:    limit.New("limits.max_partitions", e.opts.MaxPartitions, e.catalog.partitionCount),
		fetchSessions: limit.New("fetch_session_partitions", maxCachedPartitions, e.cachedPartitions.count),
		groupConfigs:  limit.New("group_config_bytes", maxGroupConfigBytes, e.configs.bytesOfGroups),
	}
}

// Limits returns the limits that all clients share, with the store's and the coordinators'.
func (e *Engine) Limits() []*limit.Limit {
	own := []*limit.Limit{e.limits.partitions, e.limits.fetchSessions, e.limits.groupConfigs, e.txns.Limit(), e.shares.Limit()}
	return slices.Concat(own, e.groups.Limits(), e.store.Limits())
}
