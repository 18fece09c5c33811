package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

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

// ErrUnanswered marks a response that leaves out what its request asked about.
var ErrUnanswered = errors.New("the engine's response does not answer the request")

// SessionError says that a request got no response, because its session ended.
// The request may have taken effect.
type SessionError struct{ Cause error }

func (e *SessionError) Error() string { return e.Cause.Error() }
func (e *SessionError) Unwrap() error { return e.Cause }

// ThrottledError is a Result's Throttle.
type ThrottledError struct{ Wait time.Duration }

func (e *ThrottledError) Error() string { return "throttled for " + e.Wait.String() }

// Retriable reports whether a request that failed with err may succeed if it is
// sent again. The first attempt may have taken effect all the same. Kafka's own
// list of retriable errors also has those for damage, but damage does not heal.
func Retriable(err error) bool {
	if errors.Is(err, kerr.KafkaStorageError) || errors.Is(err, kerr.CorruptMessage) {
		return false
	}
	return kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions) || errors.As(err, new(*SessionError))
}

var notReady = []*kerr.Error{
	kerr.LeaderNotAvailable, kerr.NotLeaderForPartition, kerr.OffsetNotAvailable, kerr.NotController,
	kerr.CoordinatorLoadInProgress, kerr.CoordinatorNotAvailable, kerr.NotCoordinator,
	kerr.ConcurrentTransactions, kerr.UnstableOffsetCommit,
}

// NotReady picks those Retriable errors by which an engine turns a request away
// until a leader or a coordinator is ready for it. It leaves out timeouts and lost
// sessions, whose requests may well have run, and an unknown topic, which for a
// client is an answer.
func NotReady(err error) bool {
	answer, ok := errors.AsType[*kerr.Error](err)
	return ok && slices.Contains(notReady, answer)
}

// ExplainedError is a refusal together with its Result's Reason.
type ExplainedError struct {
	Err    error
	Reason string
}

func (e *ExplainedError) Error() string { return e.Err.Error() + ": " + e.Reason }
func (e *ExplainedError) Unwrap() error { return e.Err }
