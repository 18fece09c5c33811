package kafkawire

import (
	"cmp"
	"errors"
	"fmt"
)

// ErrInvalidTimestamp marks a record whose time the topic does not accept.
var ErrInvalidTimestamp = errors.New("timestamp out of range")

// maxRecordErrors bounds how many of a batch's bad records are reported.
const maxRecordErrors = 1000

// Rules is what a topic asks of the records that it is sent.
type Rules struct {
	// MaxDecompressedBytes bounds the records of a compressed batch.
	MaxDecompressedBytes int
	// MaxRecordBytes, unless 0, bounds each of them.
	MaxRecordBytes int
	// RequireKeys is set for compacted topics.
	RequireKeys bool
	// A timestamp other than -1 must lie between these two, inclusive.
	MinTimestamp, MaxTimestamp int64
}

// RecordError blames one record of a batch (KIP-467).
type RecordError struct {
	Index int32
	Err   error
}

// RecordErrors lists the records that made a batch unacceptable.
type RecordErrors []RecordError

func (e RecordErrors) Error() string {
	return fmt.Sprintf("the batch was refused for record %d: %v", e[0].Index, e[0].Err)
}

// Unwrap returns each record's error.
func (e RecordErrors) Unwrap() []error {
	errs := make([]error, len(e))
	for i := range e {
		errs[i] = e[i].Err
	}
	return errs
}

// SoleBatch returns the one batch that a partition of a Produce must carry.
func SoleBatch(data []byte) (Batch, error) {
	b, rest, err := NextBatch(data)
	switch {
	case err != nil:
		return nil, err
	case b == nil:
		return nil, fmt.Errorf("%w: %d bytes hold no whole batch", ErrInvalidBatch, len(data))
	case len(rest) > 0:
		return nil, fmt.Errorf("%w: a partition takes one batch per request, and %d bytes follow it", ErrInvalidBatch, len(rest))
	}
	return b, nil
}

// Validate checks everything about a batch from a client that does not depend
// on the log, and returns the latest timestamp among its records.
func (b Batch) Validate(rules Rules) (maxTimestamp int64, err error) {
	if err := b.CheckCRC(); err != nil {
		return 0, err
	}
	if problem := b.headerProblem(); problem != "" {
		return 0, fmt.Errorf("%w: %s", ErrInvalidBatch, problem)
	}
	if b.Codec() == Uncompressed {
		rules.MaxRecordBytes = 0
	}
	var refused RecordErrors
	var oversized error
	index := int32(0)
	maxTimestamp = -1
	err = b.scanKeys(rules.MaxDecompressedBytes, func(r *rawRecord) bool {
		if rules.MaxRecordBytes > 0 && r.size > rules.MaxRecordBytes {
			oversized = fmt.Errorf("%w: record %d has %d bytes decompressed, and the limit is %d", ErrInvalidBatch, index, r.size, rules.MaxRecordBytes)
			return false
		}
		timestamp := b.BaseTimestamp() + r.timestampDelta
		maxTimestamp = max(maxTimestamp, timestamp)
		if err := rules.check(r, index, timestamp); err != nil {
			refused = append(refused, RecordError{index, err})
		}
		index++
		return len(refused) < maxRecordErrors
	})
	if err = cmp.Or(err, oversized); err == nil && refused != nil {
		err = refused
	}
	return maxTimestamp, err
}

func (b Batch) headerProblem() string {
	switch {
	case b.BaseOffset() != 0:
		return fmt.Sprintf("its base offset must be 0, not %d", b.BaseOffset())
	case b.RecordCount() <= 0 || b.RecordCount()-1 != b.LastOffsetDelta():
		return fmt.Sprintf("it counts %d records, with a last offset delta of %d", b.RecordCount(), b.LastOffsetDelta())
	case b.Control():
		return "clients cannot write control batches"
	case b.HasDeleteHorizon():
		return "clients cannot set a delete horizon"
	case b.ProducerID() >= 0 && b.BaseSequence() < 0:
		return fmt.Sprintf("producer %d gave the negative sequence %d", b.ProducerID(), b.BaseSequence())
	case b.ProducerID() < 0 && b.Transactional():
		return "a transactional batch needs a producer id"
	}
	return ""
}

func (rules *Rules) check(r *rawRecord, index int32, timestamp int64) error {
	switch {
	case rules.RequireKeys && r.key == nil:
		return fmt.Errorf("%w: a compacted topic needs a key on every record", ErrInvalidBatch)
	case timestamp != -1 && (timestamp < rules.MinTimestamp || timestamp > rules.MaxTimestamp):
		return fmt.Errorf("%w: %d is not within [%d, %d]", ErrInvalidTimestamp, timestamp, rules.MinTimestamp, rules.MaxTimestamp)
	case r.offsetDelta != index:
		return fmt.Errorf("%w: the offset delta is %d, not %d", ErrInvalidBatch, r.offsetDelta, index)
	}
	return nil
}
