package engine

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Explained returns the error for a response's code, with its message if it has one.
func Explained(code int16, message *string) error {
	err := kerr.ErrorForCode(code)
	if err != nil && message != nil {
		return fmt.Errorf("%w (%s)", err, *message)
	}
	return err
}

// Passing reports whether err is an engine's answer that asking again may change.
// Kafka calls damage retriable too, but it does not heal.
func Passing(err error) bool {
	damaged := errors.Is(err, kerr.KafkaStorageError) || errors.Is(err, kerr.CorruptMessage)
	return !damaged && kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions)
}
