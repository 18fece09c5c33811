package client

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sluice/sluice/nativewire"
)

// The kinds of failure, for [errors.Is].
var (
	// ErrInvalid marks a call that is wrong in itself, or at this moment.
	ErrInvalid = errors.New("invalid")
	// ErrClosed marks the use of something that has been closed. It is also ErrInvalid.
	ErrClosed = fmt.Errorf("%w: closed", ErrInvalid)
	// ErrEnd ends the records of a consumer with StopAtEnd. It is also ErrClosed.
	ErrEnd = fmt.Errorf("%w: no more records", ErrClosed)
	// ErrTimeout says that no record came within the wait.
	ErrTimeout = errors.New("no record within the wait")
	// ErrUnavailable says that the server could not be reached or could not do the
	// work in time. What was asked may or may not have happened.
	ErrUnavailable = errors.New("server unavailable")
	// ErrNotFound marks an unknown topic, partition, group or schema.
	ErrNotFound = errors.New("not found")
	// ErrExists marks a topic that is already there.
	ErrExists = errors.New("already exists")
	// ErrUnauthorized marks a missing login or right.
	ErrUnauthorized = errors.New("not authorized")
	// ErrTooLarge marks a record or request above the server's or topic's limit.
	ErrTooLarge = errors.New("too large")
	// ErrOffsetOutOfRange marks an offset that the partition does not have.
	ErrOffsetOutOfRange = errors.New("offset out of range")
	// ErrUnsupported marks a request that this server does not offer.
	ErrUnsupported = errors.New("not supported")
	// ErrIncompatible marks a schema that conflicts with its subject's earlier ones.
	ErrIncompatible = errors.New("incompatible schema")
	// ErrGroupActive says that a group's live members are in the way.
	ErrGroupActive = errors.New("group has live members")
	// ErrFenced says that a newer producer took the transactional id, or that the
	// transaction ran out of time. The producer can only be closed.
	ErrFenced = errors.New("producer fenced")
	// ErrRevoked says that records came from a partition that the consumer no
	// longer holds. They will be delivered again, here or elsewhere.
	ErrRevoked = errors.New("partition revoked")
	// ErrLockLost says that a job is no longer this worker's, and may be delivered again.
	ErrLockLost = errors.New("lock lost")
	// ErrRecordsLost matches a [*LossError].
	ErrRecordsLost = errors.New("acknowledged records were lost")
	// ErrReset matches a [*ResetError].
	ErrReset = errors.New("position reset")
)

var kinds = map[nativewire.Code]error{
	nativewire.CodeInvalidRequest:          ErrInvalid,
	nativewire.CodeInvalidTopicName:        ErrInvalid,
	nativewire.CodeInvalidPartitionCount:   ErrInvalid,
	nativewire.CodeInvalidPartitions:       ErrInvalid,
	nativewire.CodeInvalidConsumerGroup:    ErrInvalid,
	nativewire.CodeInvalidGroupID:          ErrInvalid,
	nativewire.CodeInvalidConfig:           ErrInvalid,
	nativewire.CodeInvalidRecord:           ErrInvalid,
	nativewire.CodeInvalidTxnID:            ErrInvalid,
	nativewire.CodeInvalidTxnState:         ErrInvalid,
	nativewire.CodeTransactionError:        ErrInvalid,
	nativewire.CodePolicyViolation:         ErrInvalid,
	nativewire.CodeInvalidSchema:           ErrInvalid,
	nativewire.CodeIncompatibleSchema:      ErrIncompatible,
	nativewire.CodeSchemaNotFound:          ErrNotFound,
	nativewire.CodeUnavailable:             ErrUnavailable,
	nativewire.CodeInvalidPartition:        ErrNotFound,
	nativewire.CodeUnknownTopicOrPartition: ErrNotFound,
	nativewire.CodeUnknownTopicID:          ErrNotFound,
	nativewire.CodeGroupNotFound:           ErrNotFound,
	nativewire.CodeTopicAlreadyExists:      ErrExists,
	nativewire.CodeAuthenticationRequired:  ErrUnauthorized,
	nativewire.CodeAuthenticationFailed:    ErrUnauthorized,
	nativewire.CodeAuthorizationFailed:     ErrUnauthorized,
	nativewire.CodeSessionExpired:          ErrUnauthorized,
	nativewire.CodeInvalidSession:          ErrUnauthorized,
	nativewire.CodeRequestTooLarge:         ErrTooLarge,
	nativewire.CodeMessageTooLarge:         ErrTooLarge,
	nativewire.CodeOffsetOutOfRange:        ErrOffsetOutOfRange,
	nativewire.CodeUnsupported:             ErrUnsupported,
	nativewire.CodeGroupNotEmpty:           ErrGroupActive,
	nativewire.CodeProducerFenced:          ErrFenced,
	nativewire.CodeLockLost:                ErrLockLost,
	nativewire.CodeMemberFenced:            ErrRevoked,
	nativewire.CodeStaleMemberEpoch:        ErrRevoked,
}

// Error is a refusal by the server. It matches the Err value of its kind.
type Error struct {
	Code   nativewire.Code
	Detail string
}

func (e *Error) Error() string {
	if e.Code == "" {
		return e.Detail
	}
	return string(e.Code) + ": " + e.Detail
}

// Unwrap returns the Err value that the code belongs to, if any.
func (e *Error) Unwrap() error { return kinds[e.Code] }

func serverError(message string) error {
	code, detail := (&nativewire.Error{Message: message}).Split()
	if code == nativewire.CodeInvalidRequest && strings.HasPrefix(detail, "malformed message: unknown tag") {
		return &Error{Code: nativewire.CodeUnsupported, Detail: "the server is too old for this request; upgrade it (" + detail + ")"}
	}
	return &Error{Code: code, Detail: detail}
}

func hasCode(err error, code nativewire.Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// LossError reports that a partition no longer has records that it acknowledged,
// as when power fails before Buffered records reach the disk.
type LossError struct {
	TopicPartition
	// From is the offset after the last record acknowledged as Sync or Batched.
	// This producer's acknowledged records from there on may be gone.
	From uint64
}

func (e *LossError) Error() string {
	return fmt.Sprintf("%v: in %v, at or after offset %d", ErrRecordsLost, e.TopicPartition, e.From)
}

// Unwrap returns ErrRecordsLost.
func (e *LossError) Unwrap() error { return ErrRecordsLost }

// ResetError tells that a consumer could not go on where it was, and goes on
// from the first record there is.
type ResetError struct {
	Topic string
	// Replaced says that the topic was deleted and created again, which resets all
	// its partitions. The other fields are then zero.
	Replaced bool
	// Partition does not have offset From, and now starts at To.
	Partition uint32
	From, To  uint64
}

func (e *ResetError) Error() string {
	if e.Replaced {
		return fmt.Sprintf("%v: topic %s was deleted and created again", ErrReset, e.Topic)
	}
	return fmt.Sprintf("%v: %v has no offset %d; going on from %d", ErrReset, TopicPartition{e.Topic, e.Partition}, e.From, e.To)
}

// Unwrap returns ErrReset.
func (e *ResetError) Unwrap() error { return ErrReset }
