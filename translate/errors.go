package translate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/nativewire"
)

// failure is a refusal on its way to the client.
type failure struct {
	code   nativewire.Code
	detail string
	// bare marks the texts that the base protocol sends without a code.
	bare bool
	// kafka is the engine's error, if that is the cause.
	kafka *kerr.Error
	// subject is what that error is about.
	subject string
}

func (f *failure) Error() string { return string(f.code) + ": " + f.detail }

func (f *failure) Unwrap() error {
	if f.kafka == nil {
		return nil
	}
	return f.kafka
}

func fail(code nativewire.Code, format string, args ...any) error {
	return &failure{code: code, detail: fmt.Sprintf(format, args...)}
}

func failBare(code nativewire.Code, format string, args ...any) error {
	return &failure{code: code, detail: fmt.Sprintf(format, args...), bare: true}
}

func topicNotFound(topic string) error {
	return failBare(nativewire.CodeUnknownTopicOrPartition, "Topic not found: %s", topic)
}

// renamed holds the Kafka errors whose native code is not simply their name,
// or UNAVAILABLE for one that a Kafka client would send again.
var renamed = map[*kerr.Error]nativewire.Code{
	kerr.TopicAuthorizationFailed:           nativewire.CodeAuthorizationFailed,
	kerr.GroupAuthorizationFailed:           nativewire.CodeAuthorizationFailed,
	kerr.ClusterAuthorizationFailed:         nativewire.CodeAuthorizationFailed,
	kerr.TransactionalIDAuthorizationFailed: nativewire.CodeAuthorizationFailed,
	kerr.InvalidTopicException:              nativewire.CodeInvalidTopicName,
	kerr.UnknownTopicOrPartition:            nativewire.CodeUnknownTopicOrPartition,
	kerr.UnknownTopicID:                     nativewire.CodeUnknownTopicID,
	kerr.InconsistentTopicID:                nativewire.CodeUnknownTopicID,
	kerr.RecordListTooLarge:                 nativewire.CodeMessageTooLarge,
	kerr.InvalidTimestamp:                   nativewire.CodeInvalidRecord,
	kerr.CorruptMessage:                     nativewire.CodeInvalidRecord,
	kerr.InvalidProducerEpoch:               nativewire.CodeProducerFenced,
	kerr.InvalidProducerIDMapping:           nativewire.CodeProducerFenced,
	kerr.OutOfOrderSequenceNumber:           nativewire.CodeOutOfOrderSequence,
	kerr.DuplicateSequenceNumber:            nativewire.CodeOutOfOrderSequence,
	kerr.InvalidTransactionTimeout:          nativewire.CodeTransactionError,
	kerr.UnknownMemberID:                    nativewire.CodeMemberFenced,
	kerr.FencedMemberEpoch:                  nativewire.CodeMemberFenced,
	kerr.IllegalGeneration:                  nativewire.CodeStaleMemberEpoch,
	kerr.ConcurrentTransactions:             nativewire.CodeUnavailable,
}

// kafkaError turns an engine's error code, about subject, into a failure.
func kafkaError(code int16, message *string, subject string) error {
	if code == 0 {
		return nil
	}
	cause := kerr.TypedErrorForCode(code)
	f := &failure{code: renamed[cause], detail: cause.Description, kafka: cause, subject: subject}
	if message != nil && *message != "" {
		f.detail = *message
	}
	if f.code == "" && cause.Retriable {
		f.code = nativewire.CodeUnavailable
	}
	if f.code == nativewire.CodeUnavailable {
		f.detail += " (" + cause.Message + ")"
	}
	f.code, f.detail = cmp.Or(f.code, nativewire.Code(cause.Message)), subject+": "+f.detail
	return f
}

// partitionError is kafkaError about a partition.
func partitionError(code int16, message *string, topic string, partition int32) error {
	if code == 0 {
		return nil
	}
	return kafkaError(code, message, fmt.Sprintf("partition %d of topic '%s'", partition, topic))
}

// explain adds the engine's reason to err. A storage error that has one is damage, which unlike a
// full disk or an absent bucket does not pass, so the client must not take it for UNAVAILABLE.
func explain(err error, reason string) error {
	f, ok := errors.AsType[*failure](err)
	switch {
	case !ok || reason == "":
	case f.kafka == kerr.KafkaStorageError:
		f.code, f.detail = nativewire.Code(f.kafka.Message), f.subject+": "+reason
	default:
		f.detail = reason
	}
	return err
}

// is reports whether err is one of the given answers of the engine.
func is(err error, causes ...*kerr.Error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && slices.Contains(causes, f.kafka)
}

// recode gives err another code if it is the given answer of the engine.
func recode(err error, cause *kerr.Error, code nativewire.Code) error {
	if f, ok := errors.AsType[*failure](err); ok && f.kafka == cause {
		f.code = code
	}
	return err
}

// without keeps phrases out of err's text. Programs built on the base client
// look for them there, and would take the failure for an ordinary outcome.
func without(err error, phrases ...string) error {
	f, ok := errors.AsType[*failure](err)
	if ok && slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(strings.ToLower(f.detail), p) }) {
		f.detail = "the request was refused"
	}
	return err
}

func (s *Session) refusal(err error) *nativewire.Error {
	f, ok := errors.AsType[*failure](err)
	switch {
	case !ok:
		return nativewire.Errorf(nativewire.Code(kerr.UnknownServerError.Message), "%v", err)
	case f.bare && !s.extended:
		return &nativewire.Error{Message: f.detail}
	}
	return &nativewire.Error{Message: f.Error()}
}

func checkTopic(name string) error {
	if err := kafkawire.CheckTopicName(name); err != nil {
		return fail(nativewire.CodeInvalidTopicName, "%v", err)
	}
	if isReserved(name) {
		return fail(nativewire.CodeInvalidTopicName, "names that start with %s are the gateway's own", engine.ReservedPrefix)
	}
	return nil
}

// checkName applies Kafka's rule for group, member and transactional ids.
func checkName(code nativewire.Code, what, name string) error {
	if name == "" || len(name) > math.MaxInt16 {
		return fail(code, "a %s has 1 to %d bytes, and this one has %d", what, math.MaxInt16, len(name))
	}
	return nil
}

func checkGroup(code nativewire.Code, name string) error { return checkName(code, "group name", name) }

// checkPartitions refuses bad topic names, and a partition named twice.
func checkPartitions(partitions []nativewire.TopicPartition) error {
	seen := make(map[nativewire.TopicPartition]bool, len(partitions))
	for _, p := range partitions {
		if err := checkTopic(p.Topic); err != nil {
			return err
		}
		if seen[p] || p.Partition > math.MaxInt32 {
			return fail(nativewire.CodeInvalidPartition, "partition %d of topic '%s' is named twice, or is above %d", p.Partition, p.Topic, math.MaxInt32)
		}
		seen[p] = true
	}
	return nil
}

func checkPositions(positions []nativewire.Position) error {
	partitions := make([]nativewire.TopicPartition, len(positions))
	for i, p := range positions {
		partitions[i] = nativewire.TopicPartition{Topic: p.Topic, Partition: p.Partition}
	}
	return checkPartitions(partitions)
}

// clamp32 and clamp64 fit a native number into Kafka's signed field. One that
// is too large stays too large, and never becomes one of Kafka's negative marks.
func clamp32(v uint32) int32 { return int32(min(v, math.MaxInt32)) }
func clamp64(v uint64) int64 { return int64(min(v, math.MaxInt64)) }

// optional reads Kafka's -1 as none.
func optional(offset int64) nativewire.Option[uint64] {
	if offset < 0 {
		return nativewire.Option[uint64]{}
	}
	return nativewire.Some(uint64(offset))
}

// coded makes err carry its code to a base client too.
func coded(err error) error {
	if f, ok := errors.AsType[*failure](err); ok {
		f.bare = false
	}
	return err
}
