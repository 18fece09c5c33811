package embedded

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/kafkawire"
	"github.com/sluice/sluice/store"
)

// codes gives the Kafka code of the errors that other packages return. The first match wins.
var codes = []struct {
	err  error
	code *kerr.Error
}{
	{kafkawire.ErrCorruptBatch, kerr.CorruptMessage},
	{kafkawire.ErrInvalidTimestamp, kerr.InvalidTimestamp},
	{kafkawire.ErrInvalidBatch, kerr.InvalidRecord},
	{kafkawire.ErrBatchTooLarge, kerr.MessageTooLarge},
	{settings.ErrInvalid, kerr.InvalidConfig},
	{store.ErrDeleted, kerr.UnknownTopicOrPartition},
	{store.ErrOutOfRange, kerr.OffsetOutOfRange},
	{store.ErrStaleEpoch, kerr.InvalidProducerEpoch},
	{store.ErrOutOfOrderSequence, kerr.OutOfOrderSequenceNumber},
	{store.ErrTransactionOpen, kerr.InvalidTxnState},
}

// codeOf returns 0 for nil. What is not a client's fault is the disk's.
func codeOf(err error) int16 {
	if err == nil {
		return 0
	}
	if known, ok := errors.AsType[*kerr.Error](err); ok {
		return known.Code
	}
	for _, c := range codes {
		if errors.Is(err, c.err) {
			return c.code.Code
		}
	}
	return kerr.KafkaStorageError.Code
}

// noteFailure is told each partition's outcome, in the order of the reply, whose codes do not tell damage from a full disk.
func (c *call) noteFailure(err error) {
	if c.storageErr == nil && codeOf(err) == kerr.KafkaStorageError.Code {
		c.storageErr = err
	}
}

// damage names what is damaged or missing, if that is why the reply has its first KAFKA_STORAGE_ERROR.
func (c *call) damage() string {
	if c.storageErr == nil || !store.IsDamage(c.storageErr) {
		return ""
	}
	return *messageOf(c.storageErr)
}

// codeForOldClient gives a client from before KAFKA_STORAGE_ERROR a code that it retries.
func codeForOldClient(code int16, old bool) int16 {
	if old && code == kerr.KafkaStorageError.Code {
		return kerr.NotLeaderForPartition.Code
	}
	return code
}

// maxMessageBytes keeps a message that quotes a client's text within a string field.
const maxMessageBytes = 1000

// messageOf returns nil for nil, and for a bare code, which speaks for itself.
func messageOf(err error) *string {
	if _, bare := err.(*kerr.Error); err == nil || bare { //nolint:errorlint // A wrapped code has a message.
		return nil
	}
	return new(fmt.Sprintf("%.*s", maxMessageBytes, err.Error()))
}
