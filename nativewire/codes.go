package nativewire

import (
	"fmt"
	"strings"
)

// Code is the part of an Error's message that a program can act on. A failure
// with no code here carries the name of Kafka's error.
type Code string

// Codes for bad input.
const (
	CodeInvalidRequest          Code = "INVALID_REQUEST"
	CodeRequestTooLarge         Code = "REQUEST_TOO_LARGE"
	CodeInvalidTopicName        Code = "INVALID_TOPIC_NAME"
	CodeInvalidPartition        Code = "INVALID_PARTITION"
	CodeInvalidPartitionCount   Code = "INVALID_PARTITION_COUNT"
	CodeInvalidPartitions       Code = "INVALID_PARTITIONS"
	CodeInvalidConsumerGroup    Code = "INVALID_CONSUMER_GROUP"
	CodeInvalidGroupID          Code = "INVALID_GROUP_ID"
	CodeInvalidConfig           Code = "INVALID_CONFIG"
	CodeInvalidRecord           Code = "INVALID_RECORD"
	CodeMessageTooLarge         Code = "MESSAGE_TOO_LARGE"
	CodeUnknownTopicOrPartition Code = "UNKNOWN_TOPIC_OR_PARTITION"
	CodeUnknownTopicID          Code = "UNKNOWN_TOPIC_ID"
	CodeTopicAlreadyExists      Code = "TOPIC_ALREADY_EXISTS"
	CodeOffsetOutOfRange        Code = "OFFSET_OUT_OF_RANGE"
	CodePolicyViolation         Code = "POLICY_VIOLATION"
	CodeUnsupported             Code = "UNSUPPORTED"
)

// Codes for logins.
const (
	CodeAuthenticationRequired Code = "AUTHENTICATION_REQUIRED"
	CodeAuthenticationFailed   Code = "AUTHENTICATION_FAILED"
	CodeAuthorizationFailed    Code = "AUTHORIZATION_FAILED"
	CodeSessionExpired         Code = "SESSION_EXPIRED"
	CodeInvalidSession         Code = "INVALID_SESSION"
	CodeUnsupportedMechanism   Code = "UNSUPPORTED_MECHANISM"
	CodeScramFailed            Code = "SCRAM_FAILED"
)

// Codes for producers.
const (
	CodeUnknownProducerID      Code = "UNKNOWN_PRODUCER_ID"
	CodeProducerFenced         Code = "PRODUCER_FENCED"
	CodeOutOfOrderSequence     Code = "OUT_OF_ORDER_SEQUENCE"
	CodeConcurrentTransactions Code = "CONCURRENT_TRANSACTIONS"
	CodeInvalidTxnID           Code = "INVALID_TXN_ID"
	CodeInvalidTxnState        Code = "INVALID_TXN_STATE"
	CodePartitionNotInTxn      Code = "PARTITION_NOT_IN_TXN"
	CodeTransactionTimedOut    Code = "TRANSACTION_TIMED_OUT"
	CodeTransactionError       Code = "TRANSACTION_ERROR"
)

// Codes for groups.
const (
	CodeGroupNotFound    Code = "GROUP_ID_NOT_FOUND"
	CodeGroupNotEmpty    Code = "NON_EMPTY_GROUP"
	CodeMemberFenced     Code = "MEMBER_FENCED"
	CodeStaleMemberEpoch Code = "STALE_MEMBER_EPOCH"
	CodeLockLost         Code = "LOCK_LOST"
)

// Codes for schemas.
const (
	CodeInvalidSchema      Code = "INVALID_SCHEMA"
	CodeIncompatibleSchema Code = "INCOMPATIBLE_SCHEMA"
	CodeSchemaNotFound     Code = "SCHEMA_NOT_FOUND"
)

// CodeUnavailable marks a retriable failure. The request may or may not have
// taken effect, and may be sent again.
const CodeUnavailable Code = "UNAVAILABLE"

// Errorf returns an Error of the form "CODE: detail".
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Message: string(code) + ": " + fmt.Sprintf(format, args...)}
}

// Split returns the code and the detail. The code is empty if there is none.
func (m *Error) Split() (Code, string) {
	code, detail, _ := strings.Cut(m.Message, ": ")
	if strings.ContainsFunc(code, func(r rune) bool { return r != '_' && (r < 'A' || r > 'Z') }) {
		return "", m.Message
	}
	return Code(code), detail
}
