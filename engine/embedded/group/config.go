package group

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/engine"
)

// Config holds the coordinator's settings. Where Kafka has the same setting,
// its name is given.
type Config struct {
	// InitialRebalanceDelay is how long an empty classic group waits for more
	// members after the first (group.initial.rebalance.delay.ms).
	// A delay saves rebalances when many members start together.
	InitialRebalanceDelay time.Duration
	// MinSessionTimeout and MaxSessionTimeout bound what a classic member may
	// ask for (group.min.session.timeout.ms, group.max.session.timeout.ms).
	MinSessionTimeout, MaxSessionTimeout time.Duration

	// ConsumerSessionTimeout is how long a KIP-848 member may stay silent
	// (group.consumer.session.timeout.ms).
	ConsumerSessionTimeout time.Duration
	// ConsumerHeartbeatInterval is how often a KIP-848 member is told to call
	// (group.consumer.heartbeat.interval.ms). A rebalance takes
	// up to two intervals.
	ConsumerHeartbeatInterval time.Duration
	// ConsumerAssignmentInterval is the least time between two assignments of
	// one group (group.consumer.assignment.interval.ms). Default 1 s.
	ConsumerAssignmentInterval time.Duration
	// RegexRefreshInterval is how often a regex subscription is matched again
	// although no topic changed, which is when a change of rights takes effect
	// (group.consumer.regex.refresh.interval.ms). Default 10 min.
	RegexRefreshInterval time.Duration

	// ShareSessionTimeout, ShareHeartbeatInterval and ShareAssignmentInterval are the
	// same three for share groups (group.share.session.timeout.ms and so on).
	ShareSessionTimeout, ShareHeartbeatInterval, ShareAssignmentInterval time.Duration

	// OffsetRetention is how long unused offsets are kept
	// (offsets.retention.minutes).
	OffsetRetention time.Duration
	// OffsetRetentionCheckInterval is how often expired offsets and empty
	// groups are dropped (offsets.retention.check.interval.ms). Default 10 min.
	OffsetRetentionCheckInterval time.Duration
	// MaxOffsetMetadata is the longest metadata string of a commit, in UTF-16
	// units (offset.metadata.max.bytes). Default 4,096.
	MaxOffsetMetadata int

	// MaxGroups is the most groups, empty ones included.
	MaxGroups int
	// MaxGroupSize is the most members of one group (group.max.size,
	// group.consumer.max.size). Default 10,000.
	MaxGroupSize int
	// MaxShareGroupSize is that of a share group (group.share.max.size). Default
	// 1,000, the most that Kafka can be set to.
	MaxShareGroupSize int
	// MaxMemberBytes is the largest subscription, and the largest classic
	// assignment, of one member. Default 1 MiB.
	MaxMemberBytes int
	// MaxStateBytes is the estimated memory of all groups, members and offsets
	// past which none is added or grown.
	MaxStateBytes int64

	// MayBeReset says that members can outlive their groups, which never happens in Kafka.
	MayBeReset bool
}

// ConfigFrom returns the coordinator's share of a configuration, with the
// fields that have no key at the values that they state.
func ConfigFrom(c *config.Config) Config {
	retention := time.Duration(c.Groups.OffsetRetention)
	return Config{
		InitialRebalanceDelay:        time.Duration(c.Groups.InitialRebalanceDelay),
		MinSessionTimeout:            time.Duration(c.Groups.MinSessionTimeout),
		MaxSessionTimeout:            time.Duration(c.Groups.MaxSessionTimeout),
		ConsumerSessionTimeout:       time.Duration(c.Groups.ConsumerSessionTimeout),
		ConsumerHeartbeatInterval:    time.Duration(c.Groups.ConsumerHeartbeatInterval),
		ConsumerAssignmentInterval:   time.Second,
		RegexRefreshInterval:         10 * time.Minute,
		ShareSessionTimeout:          time.Duration(c.Groups.ShareSessionTimeout),
		ShareHeartbeatInterval:       time.Duration(c.Groups.ShareHeartbeatInterval),
		ShareAssignmentInterval:      time.Second,
		OffsetRetention:              retention,
		OffsetRetentionCheckInterval: min(10*time.Minute, retention),
		MayBeReset:                   c.Ephemeral,
		MaxOffsetMetadata:            4096,
		MaxGroups:                    c.Limits.MaxGroups,
		MaxGroupSize:                 10_000,
		MaxShareGroupSize:            1000,
		MaxMemberBytes:               1 << 20,
		MaxStateBytes:                int64(c.Limits.GroupMemory),
	}
}

// Validate says what is wrong with c, or returns nil.
func (c Config) Validate() error {
	switch {
	case c.InitialRebalanceDelay < 0 || c.ConsumerAssignmentInterval < 0:
		return errors.New("the initial rebalance delay and the assignment interval cannot be negative")
	case c.MinSessionTimeout <= 0 || c.MinSessionTimeout > c.MaxSessionTimeout:
		return fmt.Errorf("the minimum session timeout is %v; it must be positive and at most the maximum, %v", c.MinSessionTimeout, c.MaxSessionTimeout)
	case c.ConsumerHeartbeatInterval <= 0 || c.ConsumerHeartbeatInterval >= c.ConsumerSessionTimeout:
		return fmt.Errorf("the consumer heartbeat interval is %v; it must be positive and below the consumer session timeout, %v", c.ConsumerHeartbeatInterval, c.ConsumerSessionTimeout)
	case c.RegexRefreshInterval <= 0 || c.OffsetRetention <= 0 || c.OffsetRetentionCheckInterval <= 0:
		return errors.New("the regex refresh interval, the offset retention and its check interval must be positive")
	case c.MaxOffsetMetadata < 0:
		return fmt.Errorf("the limit on offset metadata is %d; it cannot be negative", c.MaxOffsetMetadata)
	case c.MaxGroups <= 0 || c.MaxGroupSize <= 0 || c.MaxMemberBytes <= 0 || c.MaxStateBytes <= 0:
		return errors.New("the limits on groups, group size, member bytes and state bytes must be positive")
	}
	return nil
}

// memberTiming is a KIP-848 or share group's settings after its own overrides.
type memberTiming struct{ session, heartbeat, assignment time.Duration }

func (s *machine) timing(g *group) memberTiming {
	t := memberTiming{s.config.ConsumerSessionTimeout, s.config.ConsumerHeartbeatInterval, s.config.ConsumerAssignmentInterval}
	prefix := "consumer."
	if g.isShare {
		t = memberTiming{s.config.ShareSessionTimeout, s.config.ShareHeartbeatInterval, s.config.ShareAssignmentInterval}
		prefix = "share."
	}
	overrides := s.groupConfig(g.id)
	if len(overrides) == 0 {
		return t
	}
	setting := func(key string, fallback time.Duration) time.Duration {
		ms, err := strconv.ParseInt(strings.TrimSpace(overrides[prefix+key]), 10, 32)
		if err != nil || ms < 0 {
			return fallback
		}
		return engine.Millis(int32(ms))
	}
	return memberTiming{
		session:    setting("session.timeout.ms", t.session),
		heartbeat:  setting("heartbeat.interval.ms", t.heartbeat),
		assignment: setting("assignment.interval.ms", t.assignment),
	}
}
