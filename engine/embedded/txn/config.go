package txn

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/config"
)

// Config holds the coordinator's limits.
type Config struct {
	// MaxTimeout is the longest transaction timeout that a producer may ask
	// for, and so the longest that one can hold up read_committed consumers.
	// It is Kafka's transaction.max.timeout.ms.
	MaxTimeout time.Duration
	// IDExpiration is how long a transactional id with no open transaction is
	// remembered. It is Kafka's transactional.id.expiration.ms.
	IDExpiration time.Duration
	// MaxTransactionalIDs bounds the ids remembered at once; an id counts once
	// for every 256 bytes, or part of them, in its name. Past the limit a new id
	// gets POLICY_VIOLATION.
	MaxTransactionalIDs int
}

// ConfigFrom returns the coordinator's share of a configuration.
func ConfigFrom(c *config.Config) Config {
	return Config{
		MaxTimeout:          time.Duration(c.Transactions.MaxTimeout),
		IDExpiration:        time.Duration(c.Transactions.IDExpiry),
		MaxTransactionalIDs: c.Limits.MaxTransactionalIDs,
	}
}

func (c Config) validate() error {
	if c.MaxTimeout < time.Millisecond || c.IDExpiration < time.Millisecond || c.MaxTransactionalIDs < 1 {
		return fmt.Errorf("every transaction limit must be positive, but they are %+v", c)
	}
	return nil
}
