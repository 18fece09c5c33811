package embedded

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/engine/embedded/group"
	"github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/engine/embedded/txn"
	"github.com/sluice/sluice/internal/descriptors"
	"github.com/sluice/sluice/store"
)

// Options configure an engine. Start from OptionsFrom or DefaultOptions.
type Options struct {
	// AutoCreateTopics lets a Metadata request create the topics that it names.
	AutoCreateTopics bool
	// DefaultPartitions is for topics created without a count.
	DefaultPartitions int32
	// TopicDefaults holds topic configs for the topics that do not set them.
	TopicDefaults map[string]string
	// AcceptReplication accepts replication factors above 1, although there is
	// one copy of each record.
	AcceptReplication bool
	// MaxPartitions bounds the partitions of all topics together.
	MaxPartitions int
	// MaxDecompressedBytes bounds the records of one compressed batch.
	MaxDecompressedBytes int
	// ShareLockDuration is for the share groups that do not set their own.
	ShareLockDuration time.Duration
	// ShareMemory bounds the estimated memory of share groups' deliveries and sessions.
	ShareMemory int64

	// Address tells this server from the others that take turns to lead its bucket. It is
	// empty if there are none.
	Address string

	// Lineage is nil unless the engine is an ephemeral server's.
	Lineage *Lineage

	// Inspect is for a directory that is only being looked at, through an overlay. Nothing
	// expires or is compacted, and the offsets stay as they are even after a restore.
	Inspect bool

	Store        store.Options
	Groups       group.Config
	Transactions txn.Config
	Logger       *slog.Logger
}

// DefaultOptions returns the settings of an unconfigured server.
func DefaultOptions() Options { return OptionsFrom(new(config.Default())) }

// OptionsFrom returns the engine's share of a configuration.
func OptionsFrom(c *config.Config) Options {
	return Options{
		AutoCreateTopics:     c.Topics.AutoCreate,
		DefaultPartitions:    c.Topics.Partitions,
		TopicDefaults:        c.Topics.Defaults.Flat(),
		AcceptReplication:    c.Topics.AcceptReplication,
		MaxPartitions:        c.Limits.MaxPartitions,
		MaxDecompressedBytes: int(c.Limits.MaxDecompressedBytes),
		ShareLockDuration:    time.Duration(c.Groups.ShareLockDuration),
		ShareMemory:          int64(c.Limits.ShareMemory),
		Store: store.Options{
			JournalBytes:      int64(c.Storage.JournalBytes),
			RetentionInterval: time.Duration(c.Storage.RetentionInterval),
			ProducerExpiry:    time.Duration(c.Transactions.ProducerExpiry),
			MaxProducers:      c.Limits.MaxProducers,
			MaxAborted:        c.Limits.MaxAbortedTransactions,
			OpenFiles:         descriptors.ForSegments(),
		},
		Groups:       group.ConfigFrom(c),
		Transactions: txn.ConfigFrom(c),
	}
}

// CheckConfig reports what config.Validate leaves to the engine: the names and
// values of Kafka's topic configs.
func CheckConfig(c *config.Config) error {
	defaults := c.Topics.Defaults.Flat()
	_, err := settings.ResolveTopic(defaults)
	if err == nil {
		err = settings.Broker{Static: settings.StaticTopicDefaults(defaults), Bucket: c.Bucket.URL != ""}.CheckDefaults(settings.Broker{})
	}
	if err != nil {
		return fmt.Errorf("topics.defaults: %w", err)
	}
	return nil
}
