package cli

import (
	"context"
	"errors"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/gap"
	"github.com/sluice/sluice/kafkawire"
)

// -N and +N count records, and not offsets. Compaction, transactions and restores all
// leave offsets that hold no record, so the only way to count is to read.

const (
	countFetchBytes = 1 << 20
	// maxBatchBytes bounds what a batch may decompress to.
	maxBatchBytes = 256 << 20
)

// cannotRead is how a server looks that has the records, but not at hand.
const cannotRead = "the server's bucket or disk may be unreachable"

// forward passes n records from an offset, and returns that of the next. If there is
// none before end, it returns where the readable records end, and how many it passed.
func (l *logs) forward(ctx context.Context, p *partitionLog, at, end, n int64) (offset, passed int64, err error) {
	for found := false; at < end && !found; {
		fetched, err := l.fetch(ctx, p, at)
		if err != nil {
			return 0, 0, err
		}
		if !l.uncommitted {
			end = max(min(end, fetched.LastStableOffset), at)
		}
		next, err := kafkawire.Visible(fetched, at, maxBatchBytes, func(r kafkawire.Record) bool {
			found = passed == n || r.Offset >= end
			if !found {
				passed++
			}
			return !found
		})
		if err != nil {
			return 0, 0, err
		}
		if next == at && at < end && !found {
			return 0, 0, unreachablef("none came in time; %s", cannotRead)
		}
		at = next
	}
	return min(at, end), passed, nil
}

// back returns the offset of the nth record before one, or the partition's first. A log
// can be read only forward, so it counts the records in ever wider windows, none of
// which spans a gap, until it finds the window that holds the answer.
func (l *logs) back(ctx context.Context, p *partitionLog, from, n int64, gaps []gap.Range) (int64, error) {
	if n >= from-p.first {
		return p.first, nil
	}
	for to, width := from, n; n > 0; width = 2 * min(width, math.MaxInt64/4) {
		start := max(to-width, p.first)
		for _, g := range gaps { // They are listed from the last to the first.
			if g.Start < to && to <= g.End {
				to = max(g.Start, p.first)
				start = max(to-width, p.first)
			} else if g.End < to {
				start = max(start, g.End)
			}
		}
		_, count, err := l.forward(ctx, p, start, to, math.MaxInt64)
		switch {
		case err != nil:
			return 0, err
		case count >= n:
			offset, _, err := l.forward(ctx, p, start, to, count-n)
			return offset, err
		case start == p.first:
			return p.first, nil
		}
		to, n = start, n-count
	}
	return from, nil
}

func (l *logs) fetch(ctx context.Context, p *partitionLog, offset int64) (*kmsg.FetchResponseTopicPartition, error) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = p.index, offset, countFetchBytes
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.SessionEpoch, req.MinBytes, req.MaxBytes = -1, -1, 1, countFetchBytes
	req.Topics = []kmsg.FetchRequestTopic{{Topic: p.topic.Topic, TopicID: p.topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	if !l.uncommitted {
		req.IsolationLevel = 1
	}
	resp, err := req.RequestWith(ctx, l.kafka.Broker(int(p.topic.Partitions[p.index].Leader)))
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return nil, err
	}
	var fetched *kmsg.FetchResponseTopicPartition
	if len(resp.Topics) > 0 && len(resp.Topics[0].Partitions) > 0 {
		fetched = &resp.Topics[0].Partitions[0]
	}
	switch {
	case resp.ThrottleMillis > 0 && (fetched == nil || fetched.ErrorCode == 0 && len(fetched.RecordBatches) == 0):
		return l.fetch(ctx, p, offset) // The library first waits as long as it was told to.
	case fetched == nil:
		return nil, errors.New("the server's answer lacks the partition")
	case fetched.ErrorCode == kerr.KafkaStorageError.Code:
		return nil, unreachablef("%s (%s)", cannotRead, kerr.KafkaStorageError.Message)
	}
	return fetched, kerr.ErrorForCode(fetched.ErrorCode)
}
