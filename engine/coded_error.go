package engine

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// CodedError is a Kafka error with a message of our own.
type CodedError struct {
	Err     *kerr.Error
	Message string
}

func (e *CodedError) Error() string { return e.Message }
func (e *CodedError) Unwrap() error { return e.Err }

// Errorf returns err with a formatted message.
func Errorf(err *kerr.Error, format string, args ...any) *CodedError {
	return &CodedError{err, fmt.Sprintf(format, args...)}
}
