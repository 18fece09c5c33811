package txn

import (
	"fmt"
	"time"
)

// Config holds the coordinator's limits.
type Config struct {
	// MaxTimeout is the longest transaction timeout that a producer may ask
	// for, and so the longest that one can hold up read_committed consumers.
	// It is Kafka's transaction.max.timeout.ms. The default is 15 minutes.
	MaxTimeout time.Duration
	// IDExpiration is how long a transactional id with no open transaction is
	// remembered. It is Kafka's transactional.id.expiration.ms. The default is
	// 7 days.
	IDExpiration time.Duration
	// MaxTransactionalIDs bounds the ids remembered at once; an id counts once
	// for every 256 bytes, or part of them, in its name. Past the limit a new id
	// gets POLICY_VIOLATION. The default is 100,000.
	MaxTransactionalIDs int
}

// DefaultConfig returns the defaults given on Config's fields.
func DefaultConfig() Config {
	return Config{MaxTimeout: 15 * time.Minute, IDExpiration: 7 * 24 * time.Hour, MaxTransactionalIDs: 100_000}
}

func (c Config) validate() error {
	if c.MaxTimeout < time.Millisecond || c.IDExpiration < time.Millisecond || c.MaxTransactionalIDs < 1 {
		return fmt.Errorf("every transaction limit must be positive, but they are %+v", c)
	}
	return nil
}
